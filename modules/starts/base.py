"""A fresh agent, and what the other starts may ask of the phase."""

from typing import Protocol

from tensordict import TensorDict
from torch import Tensor

from skillgraft.datamodules import ExperienceDataModule
from skillgraft.datamodules.collection import first_episodes
from skillgraft.envs import Spaces
from skillgraft.modules.checkpoint import Checkpoint, RunPath
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.network import Network


class Learner(Protocol):
    """`PPOModule`, as a start sees it."""

    agent: Agent
    data: ExperienceDataModule
    network: Network | None

    def agent_spaces(self) -> Spaces: ...
    def open_run(self, run: RunPath) -> Checkpoint: ...
    def relabel(self, rollout: TensorDict, learning: bool = True) -> dict[str, Tensor]: ...
    def trial(self, agent: Agent, num_envs: int, steps: int) -> TensorDict: ...


class Start:
    """Random weights."""

    def create(self, phase: Learner) -> Agent:
        return Agent(phase.network or Network(), phase.agent_spaces())

    def after_update(self, phase: Learner, rollout: TensorDict) -> bool:
        """Called after each update. Returns whether it changed what the agent computes, beyond its weights."""
        return False


def first_returns(rollout: TensorDict) -> Tensor:
    """Each copy's return in its first episode, as far as the rollout goes: `[envs]`."""
    return (rollout["next", "reward"].squeeze(-1) * first_episodes(rollout)).sum(-1)
