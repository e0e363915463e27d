"""Using skills through a meta-controller."""

from typing import Any

from torch import nn

from skillgraft.envs import BatchedEnv, Environment, Spaces
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.features.base import FrozenFeatures
from skillgraft.modules.networks.agent import Agent, FocusedAgent
from skillgraft.modules.networks.network import Network
from skillgraft.modules.networks.priors import SkillPrior
from skillgraft.modules.phase import require_fit
from skillgraft.modules.ppo import PPOModule
from skillgraft.modules.skill_envs import HoldEnv, controller_spaces


class MetaControllerModule(PPOModule):
    """Learns π(z | s) over frozen skills. `rollout_length` counts choices, and frames are the environment's.

    Args:
        skills: A run of `DiscriminatorSkillModule` on this body.
        hold: k, the frames for which each choice is kept.
        least_focus: The controller sees each entry as strongly as the skills' features depend on it, and at least
            this strongly. At 1 it sees all alike.
    """

    skills: Agent
    prior: SkillPrior

    def __init__(self, skills: str, hold: int = 10, least_focus: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(hold=hold)
        require_within(0, 1, least_focus=least_focus)
        self.run, self.hold, self.least_focus = skills, hold, least_focus

    def build(self) -> None:
        run = self.open_run(self.run).of_skills()
        self.skills, self.prior = run.agent(), run.part("prior", SkillPrior)
        require_fit(f"The skill run {self.run}", self.skills.spaces, self.data.env.spaces)
        dependence = run.part("features", FrozenFeatures).dependence
        self.agent = FocusedAgent(self.network or Network(), self.agent_spaces())
        if dependence.any():
            self.agent.focus.copy_((dependence / dependence.max()).sqrt().clamp_min(self.least_focus))

    def agent_spaces(self) -> Spaces:
        return controller_spaces(self.data.env, self.prior)

    def open_env(self, task: Environment, **options: Any) -> BatchedEnv:
        return HoldEnv(task, self.skills, self.prior, self.hold, self.gamma, **options)

    def restore_part(self, name: str, packed: dict[str, Any]) -> nn.Module:
        part = super().restore_part(name, packed)
        return part.requires_grad_(False) if name == "skills" else part
