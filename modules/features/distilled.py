"""The bottleneck of a small, regularised copy of the critic."""

import math

import torch
from torch import Tensor, nn

from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.features.base import FeatureSpace, SourceData
from skillgraft.modules.networks.layers import minimise, perceptron
from skillgraft.modules.networks.normaliser import Normaliser

WIDTH = 64


class DistilledCritic(FeatureSpace):
    """Fits the critic's values through a narrow, noisy layer that comes before the goal enters.

    Args:
        size: The layer's width.
        noise: Deviation of the noise added to it while fitting.
        lasso: Weight of a group lasso on each entry's input weights, which drops the entries that matter little.
        steps: Gradient steps.
    """

    needs_source = True

    def __init__(self, size: int = 4, noise: float = 0.1, lasso: float = 0.02, steps: int = 3000) -> None:
        super().__init__()
        require_positive(size=size, steps=steps)
        require_within(0, math.inf, noise=noise, lasso=lasso)
        self.size, self.noise, self.lasso, self.steps = size, noise, lasso, steps

    def fit(self, source: SourceData) -> FeatureSpace:
        agent = source.trained_agent()
        bottleneck = Bottleneck(source.spaces.observation_size, self.size)
        bottleneck.normaliser.load_state_dict(agent.observation_normaliser.state_dict())
        context = agent.normalise(source.observation, source.context)[1]
        value = agent.value(source.observation, source.context)
        value = (value - value.mean()) / value.std().clamp_min(1e-8)
        head = perceptron(self.size + context.shape[-1], [WIDTH, WIDTH], 1, nn.ELU)

        def loss(rows: Tensor) -> Tensor:
            features = bottleneck(source.observation[rows])
            prediction = head(torch.cat([features + self.noise * torch.randn_like(features), context[rows]], -1))
            entry_norms = torch.linalg.vector_norm(bottleneck.get_parameter("layers.0.weight"), dim=0)
            return nn.functional.mse_loss(prediction, value[rows]) + self.lasso * entry_norms.sum()

        minimise(loss, [*bottleneck.parameters(), *head.parameters()], len(value), self.steps)
        return bottleneck


class Bottleneck(FeatureSpace):
    """A fitted `DistilledCritic`."""

    def __init__(self, entries: int, size: int) -> None:
        super().__init__()
        self.normaliser = Normaliser(entries)
        self.layers = perceptron(entries, [WIDTH], size, nn.ELU)

    def forward(self, observation: Tensor) -> Tensor:
        return self.layers(self.normaliser(observation))
