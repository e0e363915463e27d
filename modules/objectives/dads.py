"""DADS (Sharma, Gu, Levine, Kumar and Hausman, 2020)."""

import math
from collections.abc import Iterable

import torch
from tensordict import TensorDict
from torch import Tensor

from skillgraft.envs.errors import require_positive
from skillgraft.modules.networks.agent import Metrics
from skillgraft.modules.networks.layers import perceptron
from skillgraft.modules.networks.normaliser import Normaliser
from skillgraft.modules.objectives.base import Memory, Objective


class DADS(Objective):
    """The skill should predict the step: r = log q(Δψ | ψ, z) − log mean_z′ q(Δψ | ψ, z′).

    q is one Gaussian of fixed deviation over the standardised change Δψ.

    Args:
        deviation: q's deviation. A wider one asks for larger differences between skills.
        width: The dynamics model's hidden size.
        sees_state: Give q the features ψ as well as the skill. The paper withholds x and y, which give the skill away.
    """

    def __init__(
        self,
        skills: int | None = None,
        dimensions: int = 2,
        deviation: float = 1.0,
        width: int = 64,
        sees_state: bool = True,
    ) -> None:
        super().__init__(skills, dimensions)
        require_positive(deviation=deviation, width=width)
        self.deviation, self.width, self.sees_state = deviation, width, sees_state

    def build(self, feature_size: int) -> None:
        self.dynamics = perceptron(feature_size * self.sees_state + self.prior.size, [self.width], feature_size)
        self.changes = Normaliser(feature_size, variance_floor=1e-8)

    def log_likelihoods(self, steps: TensorDict, skills: Iterable[Tensor]) -> Tensor:
        """Of each step under each of `skills`, up to a constant: `[skills, ...]`."""
        features = steps["features"]
        change = self.changes(steps["next_features"] - features)
        results = []
        for skill in skills:
            inputs = torch.cat([features, skill.expand(*steps.shape, -1)], -1) if self.sees_state else skill
            error = change - self.dynamics(inputs)
            results.append((error * error).sum(-1))
        return torch.stack(results) / (-2 * self.deviation**2)

    def reward(self, steps: TensorDict, memory: Memory) -> Tensor:
        scores = self.log_likelihoods(steps, [steps["skill"], *self.prior.anchors])
        return scores[0] - scores[1:].logsumexp(0) + math.log(len(scores) - 1)

    def learn_from(self, steps: TensorDict, memory: Memory) -> None:
        self.changes.update(steps["next_features"] - steps["features"])

    def loss(self, batch: TensorDict) -> tuple[Tensor, Metrics]:
        loss = -self.log_likelihoods(batch, [batch["skill"]]).mean() / self.feature_size
        return loss, {"dynamics_loss": loss}
