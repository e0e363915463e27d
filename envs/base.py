"""What every environment provides: many copies of one task, stepped in one call."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np
import torch
from torch import Tensor

from skillgraft.envs.description import Configurable
from skillgraft.envs.errors import UsageError
from skillgraft.envs.spaces import Spaces


class Outcome(NamedTuple):
    """What a step did to each copy, each `[envs]`. `max_steps` truncates episodes without the task's help.

    `idle` marks a copy that ignored its action and only started a new episode. Nothing is learned from that step.
    """

    reward: Tensor
    terminated: Tensor
    truncated: Tensor | None = None
    idle: Tensor | None = None


class Environment(Configurable, ABC):
    """A task. Constructing one is cheap; `open` creates its copies.

    Attributes:
        max_steps: The time limit, if the task leaves the counting to `BatchedEnv`.
        state_names: The tensor attributes that, with `generator`, are its exact state. None if it cannot be saved.
        divergences: How many simulations have blown up since the count was last taken.
    """

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    spaces: Spaces
    max_steps: int | None = None
    state_names: ClassVar[tuple[str, ...] | None] = None
    divergences: Tensor | int = 0
    frames_per_second: float = 20

    def open(self, num_envs: int, seed: int, device: torch.device, threads: int) -> None:
        """Create `num_envs` copies, on `device` if the task can run there, using at most `threads` cores."""
        self.num_envs = num_envs
        self.device = device
        self.generator = torch.Generator(device).manual_seed(seed)

    @abstractmethod
    def reset(self, mask: Tensor) -> None:
        """Start a new episode in the copies where `mask`, `[envs]`, is true."""

    @abstractmethod
    def step(self, action: Tensor) -> Outcome:
        """Apply `action`, `[envs, action_size]`, without resetting."""

    @abstractmethod
    def observe(self) -> tuple[Tensor, Tensor]:
        """The observation and the goal, `[envs, size]` each, as float32 tensors that are never written again."""

    def info(self) -> dict[str, Tensor]:
        """Quantities for evaluation, `[envs]` each: `x_position`, `y_position` and `success` where they apply."""
        return {}

    def reward_free(self) -> Self:
        """The variant in which skills are discovered."""
        return self

    def resettable(self) -> Self:
        """A variant that never has `idle` steps, and can reset any copy at any time."""
        return self

    def on_cpu(self) -> Self:
        """The variant for trials and evaluation, which run a few copies on the CPU."""
        return self

    def spare(self) -> Self:
        """An unopened copy on the CPU, to be played while this one is left as it is."""
        return self.replace().on_cpu()

    def drawable(self) -> Self:
        """A variant that can `render`."""
        return self

    def render(self, index: int = 0) -> np.ndarray:
        """A picture of one copy, `[height, width, 3]` bytes."""
        raise UsageError(f"{type(self).__name__} cannot be drawn: it has no render method.")

    def close(self) -> None:
        """Release threads, processes and graphics contexts."""

    def uniform(self, *shape: int) -> Tensor:
        """`[envs, *shape]` draws from -1 to 1."""
        return torch.empty(self.num_envs, *shape, device=self.device).uniform_(-1, 1, generator=self.generator)

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        """`[envs, *shape]` draws from `low` up to but excluding `high`."""
        return torch.randint(low, high, (self.num_envs, *shape), generator=self.generator, device=self.device)

    def state_dict(self) -> dict[str, Any]:
        state = {name: getattr(self, name).clone() for name in self.state_names or ()}
        return state | {"generator": self.generator.get_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generator.set_state(state["generator"])
        for name in self.state_names or ():
            setattr(self, name, state[name].to(self.device))
