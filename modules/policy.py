"""Trained policies, for use in your own loop."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from skillgraft.envs import UsageError
from skillgraft.envs.spaces import Group, encode, pick
from skillgraft.modules.checkpoint import Checkpoint, RunPath
from skillgraft.modules.features.base import FrozenFeatures
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.priors import ContinuousSkills, SkillPrior
from skillgraft.modules.objectives.base import Objective


def load_policy(run: RunPath, allow: Collection[str] = ()) -> "Policy":
    """The policy in a run folder or a checkpoint file. `allow` lists your own modules that it may import."""
    return policy_of(Checkpoint.open(run, allow))


def policy_of(checkpoint: Checkpoint) -> "Policy":
    kind = HierarchicalPolicy if checkpoint.has("skills") else SkillPolicy if checkpoint.has("prior") else Policy
    return kind(checkpoint)


class Policy:
    """Takes observations as the Gymnasium environment gives them, one or a batch, and never learns from them."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.agent = self.driver = checkpoint.agent()  # The driver is the agent whose actions reach the body.

    @torch.inference_mode()
    def act(self, observation: Any, skill: Any = None, deterministic: bool = True) -> Any:
        """What the environment's `step` takes: the mode of the policy, or a sample."""
        vectors, context, single = self._inputs(observation, skill)
        action = self.driver.spaces.decode_action(self.drive(vectors, context, deterministic))
        if isinstance(action, Tensor):
            return action.numpy()[0] if single else action.numpy()
        return tree_map(lambda leaf: leaf.numpy()[0] if single else leaf.numpy(), action)

    @torch.inference_mode()
    def value(self, observation: Any, skill: Any = None) -> Any:
        """The critic's estimate, in the units of the reward that it was trained on."""
        vectors, context, single = self._inputs(observation, skill)
        values = self.agent.value(vectors, context)[:, 0].numpy()
        return float(values[0]) if single else values

    def skills(self, count: int) -> np.ndarray:
        """`count` skills spread evenly over the prior: indices, cycled, or unit vectors."""
        raise UsageError(f"{self.checkpoint.path} holds a policy for a task, and has no skills.")

    def reset(self) -> None:
        """Call between episodes. Only a meta-controller remembers anything."""

    def drive(self, observation: Tensor, context: Tensor, deterministic: bool | None = None) -> Tensor:
        """`act` on flat vectors. By default, as in evaluation: a continuous policy's mode, a discrete one's sample."""
        return self.agent.act(observation, context, self.agent.modal if deterministic is None else deterministic)[1]

    def _inputs(self, observation: Any, skill: Any) -> tuple[Tensor, Tensor, bool]:
        if skill is not None:
            raise UsageError(f"{self.checkpoint.path} holds a policy for a task, which takes no skill.")
        vectors, single = _flatten(observation, self.agent.spaces.observation + self.agent.spaces.context)
        size = self.agent.spaces.observation_size
        return vectors[:, :size], vectors[:, size:], single


class SkillPolicy(Policy):
    """π(a | s, z). It needs no goal entries."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.prior = checkpoint.part("prior", SkillPrior)

    @cached_property
    def features(self) -> FrozenFeatures:
        return self.checkpoint.part("features", FrozenFeatures)

    @cached_property
    def objective(self) -> Objective:
        return self.checkpoint.part("objective", Objective).requires_grad_(False)

    @property
    def steerable(self) -> bool:
        """Whether a skill is a direction of movement, as with `Directional` and `METRA`."""
        return isinstance(self.prior, ContinuousSkills) and hasattr(self.objective, "movement")

    def skills(self, count: int) -> np.ndarray:
        return self.prior.spread(count)

    def skill_toward(self, observation: Any, goal_observation: Any) -> np.ndarray:
        """The skill that moves from `observation` toward the features of `goal_observation`."""
        if not self.steerable:
            raise UsageError("Only continuous Directional or METRA skills can be steered toward a state.")
        (here, single), (there, _) = (
            _flatten(o, self.agent.spaces.observation) for o in (observation, goal_observation)
        )
        skills = self.steer(here, there).numpy()
        return skills[0] if single else skills

    def steer(self, here: Tensor, there: Tensor) -> Tensor:
        """`skill_toward` on flat vectors."""
        return self.prior.from_action(self.objective.movement(self.features(here), self.features(there)))  # type: ignore[operator]

    def _inputs(self, observation: Any, skill: Any) -> tuple[Tensor, Tensor, bool]:
        if skill is None:
            raise UsageError("This policy needs a skill, such as policy.skills(16)[0].")
        vectors, single = _flatten(observation, self.agent.spaces.observation)
        skills = self.prior.encode(skill)
        if len(skills) not in (1, len(vectors)):
            raise UsageError(f"There are {len(skills)} skills for {len(vectors)} observations.")
        return vectors, skills.expand(len(vectors), -1), single


class HierarchicalPolicy(Policy):
    """A meta-controller over its frozen skills. It chooses anew every `hold` calls, and after `reset`."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.driver = checkpoint.part("skills", Agent).requires_grad_(False)
        self.prior = checkpoint.part("prior", SkillPrior)
        self.hold: int = checkpoint.saved["model"]["init_args"]["hold"]
        self.reset()

    def reset(self) -> None:
        self._calls, self._skill = 0, torch.zeros(0)

    def drive(self, observation: Tensor, context: Tensor, deterministic: bool | None = None) -> Tensor:
        if self._calls % self.hold == 0 or len(self._skill) != len(observation):
            self._calls, self._skill = 0, self.prior.from_action(super().drive(observation, context, deterministic))
        self._calls += 1
        return self.driver.act(observation, self._skill, self.driver.modal)[1]


def _flatten(observation: Any, groups: Sequence[Group]) -> tuple[Tensor, bool]:
    """`[batch, size]`, and whether there was no batch axis."""
    leaves, batches = [], set()
    for group in groups:
        try:
            leaf = torch.from_numpy(np.asarray(pick(observation, group.path)).astype(np.float32))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise UsageError(f"The policy expects an array for {group.name}, and found none: {error!r}.") from error
        extra = leaf.ndim - len(group.shape)
        if extra not in (0, 1) or list(leaf.shape[extra:]) != group.shape:
            found, wanted = tuple(leaf.shape), tuple(group.shape)
            raise UsageError(f"{group.name} has shape {found}; the policy expects {wanted}, or a batch of them.")
        leaves.append(leaf)
        batches.add(leaf.shape[:extra])
    if len(batches) > 1:
        raise UsageError("The parts of the observation have different batch sizes.")
    return encode(groups, leaves), not batches.pop()
