"""An `Environment` as a TorchRL environment, with time limits and resets."""

import os
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torch import Tensor
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from skillgraft.envs.base import Environment
from skillgraft.envs.errors import TrainingError
from skillgraft.envs.spaces import Spaces

Transition = dict[str, Tensor]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class BatchedEnv(EnvBase):
    """Opens `task` and steps all its copies. Phases subclass it to change the context or the meaning of a step.

    Besides TorchRL's usual keys, a step reports `partial`: what ended was not a whole episode, and should not count.

    Args:
        task: The environment to open.
        num_envs: Number of copies.
        seed: Seed of the copies' random streams.
        device: Where the tensors that it returns live.
        threads: Cores for the simulator. All of them by default.
        stagger: Shorten the first episodes at random, so that the copies do not all end together.
        record_info: Add the task's `info` to each step, for evaluation.
    """

    frames_per_step = 1
    state_names: tuple[str, ...] = ("steps", "staggered", "observation", "context")

    def __init__(
        self,
        task: Environment,
        num_envs: int,
        seed: int = 0,
        device: torch.device | str = "cpu",
        threads: int | None = None,
        stagger: bool = False,
        record_info: bool = False,
    ) -> None:
        super().__init__(device=device, batch_size=[num_envs])
        task.open(num_envs, seed, self.device, threads or available_cores())
        self.task = task
        self.num_envs = num_envs
        self.stagger = stagger
        self.record_info = record_info
        self.steps = torch.zeros(num_envs, dtype=torch.long, device=task.device)
        self.staggered = torch.zeros(num_envs, dtype=torch.bool, device=task.device)
        self._never = torch.zeros(num_envs, 1, dtype=torch.bool, device=self.device)
        self._restored = False
        self._make_specs()

    @property
    def spaces(self) -> Spaces:
        """The spaces as the agent sees them."""
        return self.task.spaces

    def advance(self, action: Tensor) -> Transition:
        """Step every copy, and return what follows, each entry `[envs, size]`."""
        reward, terminated, truncated, idle = self.task.step(action.to(self.task.device))
        self.steps.add_(1)
        out_of_time = self.steps >= (self.task.max_steps or torch.inf)
        truncated = (out_of_time if truncated is None else out_of_time | truncated) & ~terminated
        observation, context = self.task.observe()
        if reward.is_cpu:
            self._require_finite(observation, context, reward)
        transition = {
            "reward": reward.float(),
            "terminated": terminated,
            "truncated": truncated,
            "done": terminated | truncated,
            "partial": truncated & out_of_time & self.staggered,
        }
        if idle is not None:
            transition |= {"idle": idle, "partial": idle, "truncated": truncated | idle}
            transition["done"] = transition["done"] | idle
        if self.record_info:
            transition |= {name: value.float() for name, value in self.task.info().items()}
        transition = {name: value.unsqueeze(-1) for name, value in transition.items()}
        transition |= {"observation": observation, "context": context}
        if self.task.device == self.device:
            return transition
        return {name: value.to(self.device) for name, value in transition.items()}

    def restart(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Reset the copies in `mask`, `[envs]`, and return every copy's observation and context."""
        mask = mask.to(self.task.device)
        self.task.reset(mask)
        self.steps.masked_fill_(mask, 0)
        self.staggered.masked_fill_(mask, False)
        observation, context = self.task.observe()
        if observation.is_cpu:
            self._require_finite(observation, context)
        return observation.to(self.device), context.to(self.device)

    def carry_on(self, transition: Transition) -> tuple[Tensor, Tensor]:
        """The observation and context on which the next action is chosen."""
        done = transition["done"].squeeze(-1)
        # On a GPU, asking whether any episode has ended would wait for the device.
        if self.task.device.type != "cpu" or done.any():
            return self.restart(done)
        return transition["observation"], transition["context"]

    def step_and_maybe_reset(self, tensordict: TensorDict) -> tuple[TensorDict, TensorDict]:
        """The collector's step, without the generic key bookkeeping that would cost more than the policy."""
        transition = self.advance(tensordict.get("action"))
        tensordict.set("next", TensorDict(transition, self.batch_size, device=self.device))
        self._remember(*self.carry_on(transition))
        return tensordict, self._current()

    def snapshot(self) -> dict[str, Any] | None:
        """The exact state, if the task can save its own."""
        if self.task.state_names is None:
            return None
        return {name: getattr(self, name).clone() for name in self.state_names} | {"task": self.task.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        """Return to a `snapshot`. The next full reset reports that state instead of starting new episodes."""
        self.reset()
        self.task.load_state_dict(state["task"])
        for name in self.state_names:
            setattr(self, name, state[name].to(getattr(self, name).device))
        self._restored = True

    def close(self, *, raise_if_closed: bool = False) -> None:
        self.task.close()
        self.is_closed = True

    def _step(self, tensordict: TensorDict) -> TensorDict:
        transition = self.advance(tensordict.get("action"))
        self._remember(transition["observation"], transition["context"])
        return TensorDict(transition, self.batch_size, device=self.device)

    def _reset(self, tensordict: TensorDict | None = None, **kwargs: Any) -> TensorDict:
        mask = None if tensordict is None else tensordict.get("_reset", None)
        if mask is not None:
            self._remember(*self.restart(mask.squeeze(-1)))
        elif not self._restored:
            self._remember(*self.restart(~self._never.squeeze(-1)))
            if self.stagger and self.task.max_steps:
                self.steps = self.task.integers(0, self.task.max_steps)
                self.staggered = self.steps > 0
        self._restored = False
        return self._current()

    def _set_seed(self, seed: int | None) -> None:
        self.task.generator.manual_seed(seed or 0)

    def _remember(self, observation: Tensor, context: Tensor) -> None:
        # nn.Module's attribute hook is slow enough to show at this rate.
        self.__dict__.update(observation=observation, context=context)

    def _current(self) -> TensorDict:
        flags = dict.fromkeys(("done", "terminated", "truncated", "partial"), self._never)
        current = {"observation": self.observation, "context": self.context} | flags
        return TensorDict(current, self.batch_size, device=self.device)

    def _make_specs(self) -> None:
        def vector(size: int) -> Unbounded:
            return Unbounded((self.num_envs, size), device=self.device)

        flag = Categorical(2, (self.num_envs, 1), dtype=torch.bool, device=self.device)
        observed = {"observation": vector(self.spaces.observation_size), "context": vector(self.spaces.context_size)}
        self.observation_spec = Composite(
            observed | {"partial": flag.clone()}, shape=self.batch_size, device=self.device
        )
        self.action_spec = vector(self.spaces.action_size)
        self.reward_spec = vector(1)
        flags = {name: flag.clone() for name in ("done", "terminated", "truncated")}
        self.done_spec = Composite(flags, shape=self.batch_size, device=self.device)

    def _require_finite(self, observation: Tensor, context: Tensor, reward: Tensor | None = None) -> None:
        parts = [observation, context] if reward is None else [observation, context, reward.unsqueeze(-1)]
        if all(np.isfinite(part.numpy()).all() for part in parts):  # NumPy is quicker to call.
            return
        values = torch.cat(parts, -1)
        copy, entry = (~values.isfinite()).nonzero()[0].tolist()
        names = [*self.task.spaces.entry_names, *["the goal"] * context.shape[-1], "the reward"]
        raise TrainingError(
            f"The environment returned {values[copy, entry].item()} for {names[entry]} "
            f"in copy {copy}, at step {int(self.steps[copy])} of its episode."
        )
