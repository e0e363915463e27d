"""DIAYN (Eysenbach, Gupta, Ibarz and Levine, 2019)."""

import torch
from tensordict import TensorDict
from torch import Tensor

from skillgraft.modules.networks.agent import Metrics
from skillgraft.modules.networks.layers import perceptron
from skillgraft.modules.objectives.base import DiscriminatorObjective, Memory


class DIAYN(DiscriminatorObjective):
    """Each state should reveal the skill: r = log q(z | ψ(s′)) − log P(z), with loss −log q(z | ψ(s′))."""

    def build(self, feature_size: int) -> None:
        self.discriminator = perceptron(feature_size, [self.width], self.prior.size)

    def reward(self, steps: TensorDict, memory: Memory) -> Tensor:
        features = steps["next_features"]
        noisy = self.noisy(features)
        # The noise and its mirror image give the same expected reward as one draw, with far less variance.
        draws = [noisy, 2 * features - noisy] if self.noise else [features]
        return torch.stack([self.prior.information(self.discriminator(each), steps["skill"]) for each in draws]).mean(0)

    def loss(self, batch: TensorDict) -> tuple[Tensor, Metrics]:
        return self.prediction_loss(self.discriminator(self.noisy(batch["next_features"])), batch["skill"])
