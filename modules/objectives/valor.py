"""VALOR (Achiam, Edwards, Amodei and Abbeel, 2018)."""

from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor, nn

from skillgraft.envs.errors import require_positive
from skillgraft.modules.objectives.base import Memory
from skillgraft.modules.objectives.episodic import EpisodicObjective


class VALOR(EpisodicObjective):
    """A subsequence should reveal the skill: ξ = (ψ(s_0), ψ(s_k), …, ψ(s_T)). A GRU reads the changes along it.

    Args:
        stride: k, the steps between points.
        points: How many points before the last are kept. A longer episode loses its earliest.
    """

    def __init__(self, stride: int = 50, points: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(stride=stride, points=points)
        self.stride, self.points = stride, points

    def build(self, feature_size: int) -> None:
        self.reader = nn.GRUCell(feature_size, self.width)
        self.head = nn.Linear(self.width, self.prior.size)

    def statistic(self, steps: TensorDict, memory: Memory) -> Tensor:
        features = steps["features"]
        trail = memory.get("trail", features.new_zeros(len(features), self.points, self.feature_size))
        age = memory.get("age", features.new_zeros(len(features), 1, 1))
        trails = []
        for point, ended in zip(features[:, :, None].unbind(1), steps["ended"].unbind(1), strict=True):
            extended = torch.where(age % self.stride == 0, torch.cat([trail[:, 1:], point], 1), trail)
            trail = torch.where(age == 0, point, extended)
            age = (age + 1).masked_fill(ended[:, None, None], 0)
            trails.append(trail)
        memory.update(trail=trail, age=age)
        return torch.cat([torch.stack(trails, 1), steps["next_features"][:, :, None]], 2)

    def predict(self, statistic: Tensor) -> Tensor:
        state = None
        for change in statistic.diff(dim=1).unbind(1):
            state = self.reader(change, state)
        return self.head(state)
