"""Playing whole episodes with a trained policy."""

from collections.abc import Callable

import torch
from tensordict import TensorDict
from torch import Tensor

from skillgraft.datamodules.collection import EVALUATION, derive_seed, first_episodes, make_collector
from skillgraft.envs import BatchedEnv, Environment

STEPS_AT_A_TIME = 50
LONGEST_EPISODE = 10_000


class Episodes:
    """One episode in each copy, on seeds that training never uses. One without a time limit ends at 10,000 steps.

    Args:
        task: The environment.
        drive: From observations and goals to actions.
        count: Number of episodes.
        seed: Chooses among evaluation's random streams.
        threads: Cores for the simulator.
        on_step: Called with the task before each action, to film it, say.
        most_steps: Where to stop if the task's own time limit has not come.

    Attributes:
        steps: `[episodes, time]`, with the task's `info` under `next`.
        live: `[episodes, time]`, false after an episode's end.
        start: The task's `info` before the first step.
    """

    def __init__(
        self,
        task: Environment,
        drive: Callable[[Tensor, Tensor], Tensor],
        count: int,
        seed: int = 0,
        threads: int | None = None,
        on_step: Callable[[Environment], None] | None = None,
        most_steps: int | None = None,
    ) -> None:
        most_steps = most_steps or task.max_steps or LONGEST_EPISODE

        def actor(observation: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
            if on_step:
                on_step(task)
            action = drive(observation, context)
            return action, action

        env = BatchedEnv(task, count, derive_seed(seed, EVALUATION, 0), threads=threads, record_info=True)
        try:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(derive_seed(seed, EVALUATION, 1))
                collector = make_collector(env, actor, min(STEPS_AT_A_TIME, most_steps))
                self.start = {name: value.float() for name, value in task.info().items()}
                pieces: list[TensorDict] = []
                finished = torch.zeros(count, 1, dtype=torch.bool)
                while not finished.all() and len(pieces) * STEPS_AT_A_TIME < most_steps:
                    pieces.append(collector.rollout())
                    finished |= pieces[-1]["next", "done"].any(1)
        finally:
            env.close()
        self.steps: TensorDict = torch.cat(pieces, 1)
        self.live = first_episodes(self.steps)
        self.lengths = self.live.sum(1)

    def has(self, name: str) -> bool:
        return name in self.steps["next"] and bool(self.steps["next", name].isfinite().any())

    def final(self, name: str) -> Tensor:
        """A quantity at each episode's last step, `[episodes]`."""
        return self.steps["next", name][torch.arange(len(self.lengths)), self.lengths - 1, 0].nan_to_num()

    def returns(self) -> Tensor:
        return (self.steps["next", "reward"].squeeze(-1).double() * self.live).sum(1)

    def trace(self, *names: str) -> Tensor:
        """Quantities from the start on, `[episodes, 1 + time, names]`. The last value stands after the end."""
        values = torch.cat([self.steps["next", name] for name in names], -1)
        values = torch.where(self.live[..., None], values, torch.stack([self.final(n) for n in names], -1)[:, None])
        return torch.cat([torch.stack([self.start[name] for name in names], -1)[:, None], values], 1).nan_to_num()
