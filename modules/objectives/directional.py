"""Directional skills: the default for continuous control."""

import torch
from tensordict import TensorDict
from torch import Tensor, nn

from skillgraft.envs import UsageError
from skillgraft.modules.networks.agent import Metrics
from skillgraft.modules.networks.priors import ContinuousSkills
from skillgraft.modules.objectives.base import Memory, Objective


class Directional(Objective):
    """Move through the frozen features along the skill: r = (W ψ(s′) − W ψ(s)) · z, with orthonormal rows in W.

    W starts as the leading features. It is learned only if there are more features than dimensions. Discrete skills
    are directions spread evenly over the sphere.
    """

    equalises_features = True
    directions: Tensor

    def __init__(self, skills: int | None = None, dimensions: int = 2) -> None:
        super().__init__(skills, dimensions)
        self.dimensions = dimensions
        directions = torch.from_numpy(ContinuousSkills(dimensions).spread(skills)) if skills else torch.eye(dimensions)
        self.register_buffer("directions", directions, persistent=False)

    def build(self, feature_size: int) -> None:
        if feature_size < self.dimensions:
            raise UsageError(
                f"Directional skills of {self.dimensions} dimensions need as many features, and there are "
                f"{feature_size}. Lower the objective's dimensions."
            )
        self.rows = nn.Parameter(torch.eye(self.dimensions, feature_size), feature_size > self.dimensions)

    def movement(self, features: Tensor, next_features: Tensor) -> Tensor:
        basis: list[Tensor] = []
        for row in self.rows:  # Gram-Schmidt.
            basis.append(nn.functional.normalize(row - sum((row * other).sum() * other for other in basis), dim=0))
        return (next_features - features) @ torch.stack(basis, -1)

    def reward(self, steps: TensorDict, memory: Memory) -> Tensor:
        return (self.movement(steps["features"], steps["next_features"]) * (steps["skill"] @ self.directions)).sum(-1)

    def loss(self, batch: TensorDict) -> tuple[Tensor | float, Metrics]:
        return (-self.reward(batch, {}).mean() if self.rows.requires_grad else 0.0), {}
