"""METRA (Park, Rybkin and Levine, 2024)."""

import math

import torch
from tensordict import TensorDict
from torch import Tensor, nn

from skillgraft.envs.errors import require_positive
from skillgraft.modules.networks.agent import Metrics
from skillgraft.modules.networks.layers import perceptron
from skillgraft.modules.objectives.base import Memory, Objective


class METRA(Objective):
    """Move along the skill in a learned embedding φ: r = (φ(ψ′) − φ(ψ)) · z, where no step is longer than 1.

    Args:
        initial_dual: The constraint's Lagrange multiplier λ at the start.
        slack: ε in the penalty λ min(ε, 1 − ‖Δφ‖²).
        width: The embedding's hidden size.
    """

    def __init__(
        self,
        skills: int | None = None,
        dimensions: int = 2,
        initial_dual: float = 30.0,
        slack: float = 1e-3,
        width: int = 64,
    ) -> None:
        super().__init__(skills, dimensions)
        require_positive(initial_dual=initial_dual, slack=slack, width=width)
        self.slack, self.width = slack, width
        self.log_dual = nn.Parameter(torch.tensor(math.log(initial_dual)))
        self.offset = 1 / skills if skills else 0  # One-hot skills are centred, so that they pull apart.

    def build(self, feature_size: int) -> None:
        self.embedding = perceptron(feature_size, [self.width, self.width], self.prior.size)

    def movement(self, features: Tensor, next_features: Tensor) -> Tensor:
        return self.embedding(next_features) - self.embedding(features)

    def reward(self, steps: TensorDict, memory: Memory) -> Tensor:
        return (self.movement(steps["features"], steps["next_features"]) * (steps["skill"] - self.offset)).sum(-1)

    def loss(self, batch: TensorDict) -> tuple[Tensor, Metrics]:
        movement = self.movement(batch["features"], batch["next_features"])
        alignment = (movement * (batch["skill"] - self.offset)).sum(-1).mean()
        room = (1 - (movement * movement).sum(-1)).clamp_max(self.slack).mean()
        dual = self.log_dual.exp().detach()
        return -alignment - dual * room + self.log_dual * room.detach(), {"alignment": alignment, "dual": dual}
