"""DIAYN (Eysenbach, Gupta, Ibarz and Levine, 2019)."""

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
        return self.prior.information(self.discriminator(self.noisy(steps["next_features"])), steps["skill"])

    def loss(self, batch: TensorDict) -> tuple[Tensor, Metrics]:
        return self.prediction_loss(self.discriminator(self.noisy(batch["next_features"])), batch["skill"])
