"""Variational intrinsic control (Gregor, Rezende and Wierstra, 2016), with a fixed prior."""

from tensordict import TensorDict
from torch import Tensor

from skillgraft.modules.networks.layers import perceptron
from skillgraft.modules.objectives.base import Memory
from skillgraft.modules.objectives.episodic import EpisodicObjective


class VIC(EpisodicObjective):
    """The final state should reveal the skill: ξ = ψ(s_T)."""

    def build(self, feature_size: int) -> None:
        self.discriminator = perceptron(feature_size, [self.width], self.prior.size)

    def statistic(self, steps: TensorDict, memory: Memory) -> Tensor:
        return steps["next_features"]

    def predict(self, statistic: Tensor) -> Tensor:
        return self.discriminator(statistic)
