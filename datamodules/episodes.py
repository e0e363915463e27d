"""Returns and lengths of the latest episodes."""

import torch
from tensordict import TensorDict
from torch import Tensor

WINDOW = 100


class EpisodeLog:
    """Sums rewards across rollouts, and keeps the last 100 whole episodes."""

    def __init__(self, num_envs: int) -> None:
        self.running = torch.zeros(num_envs, 2, dtype=torch.float64)
        self.latest = torch.zeros(0, 2, dtype=torch.float64)

    def finished_in(self, rollout: TensorDict) -> Tensor:
        """When each whole episode of this rollout ended, its return and its length: `[episodes, 3]`."""
        after = rollout["next"]
        reward = after.get("undiscounted_reward", after["reward"])
        frames = after.get("frames", torch.ones_like(reward))
        totals = torch.cat([reward, frames], -1).cpu().double().cumsum(1) + self.running[:, None]
        done, partial = (after[key].squeeze(-1).cpu() for key in ("done", "partial"))
        # What each copy's totals were when its latest episode began, before and after each step.
        padded = torch.nn.functional.pad(totals, (0, 0, 1, 0))
        marks = torch.nn.functional.pad(done * torch.arange(1, done.shape[1] + 1), (1, 0)).cummax(1).values
        at_start = padded.gather(1, marks[..., None].expand_as(padded))
        self.running = totals[:, -1] - at_start[:, -1]
        copy, time = (done & ~partial).nonzero().unbind(-1)
        return torch.cat([time[:, None], (totals - at_start[:, :-1])[copy, time]], -1)

    def add(self, episodes: Tensor) -> None:
        in_order = episodes[episodes[:, 0].argsort(stable=True), 1:]
        self.latest = torch.cat([self.latest, in_order])[-WINDOW:].clone()

    def means(self) -> dict[str, float]:
        """Not a number until an episode has ended."""
        return dict(zip(("episode_return", "episode_length"), self.latest.mean(0).tolist(), strict=True))
