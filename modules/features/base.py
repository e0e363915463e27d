"""What a feature space is."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from skillgraft.envs import Spaces
from skillgraft.envs.description import Configurable
from skillgraft.modules.networks.agent import Agent

DEVIATION_FLOOR = 0.1
SMALLEST_EQUALISED_SHARE = 0.05


@dataclass
class SourceData:
    """Raw states, `[count, size]`, that the source agent visited, or that random actions did if there is none."""

    spaces: Spaces
    observation: Tensor
    context: Tensor
    agent: Agent | None

    def trained_agent(self) -> Agent:
        assert self.agent is not None, "A feature space that uses the agent sets needs_source."
        return self.agent

    def deviation(self) -> Tensor:
        """Each entry's, floored as in the agents' normalisers."""
        return self.observation.std(0).clamp_min(DEVIATION_FLOOR)


class FeatureSpace(Configurable, nn.Module):
    """`forward` maps raw observations, `[..., entries]`, to features, `[..., features]`."""

    needs_source: ClassVar[bool] = False

    def fit(self, source: SourceData) -> "FeatureSpace":
        """Learn from the source, once, and return the function to freeze: this one, or another."""
        return self


class LinearFeatures(FeatureSpace):
    """Weighted sums of the entries.

    Attributes:
        weight: `[features, entries]`, on raw entries.
        deviation: Each entry's deviation over source states, which makes the weights comparable.
    """

    weight: Tensor
    deviation: Tensor

    def __init__(self, entries: int, features: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(features, entries))
        self.register_buffer("deviation", torch.ones(entries))

    @classmethod
    def of(cls, weight: Tensor, deviation: Tensor) -> "LinearFeatures":
        features = cls(weight.shape[1], weight.shape[0])
        features.load_state_dict({"weight": weight, "deviation": deviation})
        return features

    def forward(self, observation: Tensor) -> Tensor:
        return observation @ self.weight.T


class FrozenFeatures(Configurable, nn.Module):
    """A fitted feature space, centred, and scaled to unit mean variance over source states.

    Attributes:
        dependence: The share of the features' squared gradient, per deviation, that falls on each entry.
    """

    centre: Tensor
    gain: Tensor
    dependence: Tensor

    def __init__(self, space: FeatureSpace, entries: int, size: int) -> None:
        super().__init__()
        self.space, self.size = space.requires_grad_(False), size
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))
        self.register_buffer("dependence", torch.zeros(entries))

    @classmethod
    def fit(cls, space: FeatureSpace, source: SourceData, equalise: bool = False) -> "FrozenFeatures":
        """With `equalise` each feature gets its own scale. Otherwise they keep their proportions."""
        space = space.fit(source)
        observation = source.observation.clone().requires_grad_()
        with torch.enable_grad():
            features = space(observation)
            # Random signs estimate the sum over features of each one's squared gradient in a single pass.
            signs = torch.randint_like(features, 2) * 2 - 1
            gradient = (
                torch.autograd.grad(features, observation, signs)[0] if features.requires_grad else 0 * observation
            )
        frozen = cls(space, observation.shape[-1], features.shape[-1])
        frozen.centre.copy_(features.detach().mean(0))
        variance = features.detach().var(0)
        floor = (SMALLEST_EQUALISED_SHARE * variance.mean()).clamp_min(1e-12)
        frozen.gain.copy_((variance if equalise else variance.mean()).clamp_min(floor).rsqrt())
        dependence = gradient.detach().square().mean(0) * source.observation.var(0)
        frozen.dependence.copy_(nn.functional.normalize(dependence, p=1, dim=0))
        return frozen

    def forward(self, observation: Tensor) -> Tensor:
        return (self.space(observation) - self.centre) * self.gain
