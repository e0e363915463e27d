"""Skill discovery in a frozen feature space."""

import logging
import math
from functools import partial
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor

from skillgraft.datamodules import ranks
from skillgraft.envs import BatchedEnv, Environment, Spaces, UsageError
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.checkpoint import Checkpoint
from skillgraft.modules.features.base import FeatureSpace, FrozenFeatures, SourceData
from skillgraft.modules.features.carried import carry, turn_to_match
from skillgraft.modules.features.sensitivity import ValueSensitivity
from skillgraft.modules.networks.agent import Agent, Metrics
from skillgraft.modules.networks.network import Network
from skillgraft.modules.networks.priors import SkillPrior
from skillgraft.modules.objectives.base import Objective
from skillgraft.modules.objectives.diayn import DIAYN
from skillgraft.modules.objectives.directional import Directional
from skillgraft.modules.phase import require_fit
from skillgraft.modules.ppo import PPOModule
from skillgraft.modules.skill_envs import SkillEnv, skill_spaces
from skillgraft.modules.starts.graft import GraftStart

logger = logging.getLogger(__name__)
SOURCE_ENVS, SOURCE_STEPS = 48, 200
LARGEST_SOURCE_SHARE = 0.1
COLLAPSED_SEPARATION = 0.05


class DiscriminatorSkillModule(PPOModule):
    """Discovers skills that differ in frozen features. The environment's reward and goal are never seen.

    Args:
        source: A run on this body. Features come from its critic, and their scale from the states that it visits.
        features: The feature space. By default `ValueSensitivity`, or the teacher's if there is no source.
        objective: By default the teacher's, or else `Directional` for continuous actions and `DIAYN` for discrete.
        teacher: A skill run, on any body, to be grafted onto this one.
        untrained_teacher: Replace the teacher's policy with a random one, as a control.
        switch_every: Replace the skill in mid-episode after this many steps on average, as a meta-controller will.
        termination_penalty: Taken from the objective's reward when the environment ends an episode, as by a fall.
    """

    features: FrozenFeatures
    objective: Objective
    prior: SkillPrior

    def __init__(
        self,
        source: str | None = None,
        features: FeatureSpace | None = None,
        objective: Objective | None = None,
        teacher: str | None = None,
        untrained_teacher: bool = False,
        switch_every: int | None = None,
        termination_penalty: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(switch_every=switch_every)
        require_within(0, math.inf, termination_penalty=termination_penalty)
        if source is None and (features.needs_source if features is not None else teacher is None):
            raise UsageError(
                f"{type(features or ValueSensitivity()).__name__} features need a source: train PPOModule on this "
                "body, and give its run as source. WholeState and ChosenEntries need none."
            )
        self.source, self.teacher, self.switch_every = source, teacher, switch_every
        self.termination_penalty = termination_penalty
        self._choices = (features, objective)  # In a tuple, so that they do not become parts before they are built.
        self._collapse_reported = False
        if teacher is not None:
            self.start = GraftStart(teacher, untrained_teacher, soften=False)  # The behaviours are to be kept.
        elif self.network is None:
            self.network = Network(goal_layer=0)  # No features are taken from this critic, so the skill enters early.

    def build(self) -> None:
        space, objective = self._choices
        spaces = self.data.env.spaces
        teacher = Checkpoint.open(self.teacher, self.allow).of_skills() if self.teacher else None
        by_default = objective is None and teacher is None
        if objective is None:
            objective = (
                teacher.part("objective", Objective) if teacher else DIAYN() if spaces.choices else Directional()
            )
        if teacher and self.source is None and space is None:
            self.features = carry(teacher.part("features", FrozenFeatures), teacher.agent().spaces, spaces)
        else:
            space = space or ValueSensitivity()
            self.features = FrozenFeatures.fit(space, self._source_data(), objective.equalises_features)
            if teacher:
                turn_to_match(self.features, spaces, teacher.part("features", FrozenFeatures), teacher.agent().spaces)
        if by_default and not spaces.choices:
            objective = Directional(dimensions=min(self.features.size, 2))
        self.objective = objective.built_for(self.features.size)
        self.prior = self.objective.prior
        if teacher and (theirs := teacher.part("prior", SkillPrior).describe()) != self.prior.describe():
            raise UsageError(f"The teacher's skills are {theirs}, and the objective's {self.prior.describe()}.")
        super().build()

    def agent_spaces(self) -> Spaces:
        return skill_spaces(self.data.env, self.prior)

    def open_env(self, task: Environment, **options: Any) -> BatchedEnv:
        return SkillEnv(task, self.prior, self.switch_every, **options)

    def relabel(self, rollout: TensorDict, learning: bool = True) -> dict[str, Tensor]:
        steps = feature_steps(self.features, rollout)
        self.objective.progress.fill_(self.data.progress)
        memory = self.data.memory if learning else {}
        penalty = self.termination_penalty * rollout["next", "terminated"]
        rollout["next", "reward"] = self.objective.reward(steps, memory).unsqueeze(-1) - penalty
        if learning:
            self.objective.learn_from(steps, memory)
            self._separation = float(ranks.average_(separation(steps)))
        return dict(steps.items())

    def extra_loss(self, batch: TensorDict) -> tuple[Tensor | float, Metrics]:
        return self.objective.loss(batch)

    def training_step(self, rollout: TensorDict) -> dict[str, float]:
        row = super().training_step(rollout) | {"separation": self._separation}
        if self.data.progress > 0.5 and self._separation < COLLAPSED_SEPARATION and not self._collapse_reported:
            self._collapse_reported = True
            logger.warning(
                "The skills have collapsed: after %d frames the skill explains %.1f%% of the features' variance. "
                "Try less noise, more entropy, or features that the agent can move.",
                self.data.frames,
                100 * self._separation,
            )
        return row

    def _source_data(self) -> SourceData:
        if self.source is None:
            task, agent = self.data.env.reward_free().spare(), None
        else:
            run = self.open_run(self.source)
            if run.has("prior"):
                raise UsageError(f"The source {self.source} is a run of skills. Give a run that was trained on a task.")
            agent = run.agent()
            require_fit(f"The source {self.source}", agent.spaces, self.data.env.spaces)
            task = run.env()
        actor = agent or Agent(Network(initial_log_std=0), task.spaces)
        steps = max(min(SOURCE_STEPS, int(LARGEST_SOURCE_SHARE * self.data.total_frames / SOURCE_ENVS)), 2)
        states = self.data.trial(partial(BatchedEnv, task), actor.act, SOURCE_ENVS, steps).flatten()
        return SourceData(task.spaces, states["observation"], states["context"], agent)


def feature_steps(features: FrozenFeatures, rollout: TensorDict) -> TensorDict:
    """A rollout as objectives see it."""
    steps = {
        "features": features(rollout["observation"]),
        "next_features": features(rollout["next", "observation"]),
        "skill": rollout["context"],
        "ended": rollout["next", "done"].squeeze(-1),
        "partial": rollout["next", "partial"].squeeze(-1),
    }
    return TensorDict(steps, rollout.batch_size)


def separation(steps: TensorDict) -> Tensor:
    """The share of variance, in the features or in their changes, that a linear function of the skill explains."""
    skill = steps["skill"].flatten(0, 1)
    skill = skill - skill.mean(0)
    # Centred one-hot skills are never independent, hence the ridge.
    gram = skill.T @ skill + 1e-4 * len(skill) * torch.eye(skill.shape[-1], device=skill.device) / skill.shape[-1]
    shares = []
    for values in (steps["next_features"], steps["next_features"] - steps["features"]):
        values = values.flatten(0, 1) - values.mean((0, 1))
        covariance = skill.T @ values
        shares.append(
            (covariance * torch.linalg.solve_ex(gram, covariance).result).sum() / values.square().sum().clamp_min(1e-12)
        )
    return torch.stack(shares).max()
