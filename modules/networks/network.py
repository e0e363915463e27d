"""The shape of an agent's actor and critic."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from skillgraft.envs import Spaces, UsageError
from skillgraft.envs.description import Configurable
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.networks.layers import ACTIVATIONS, dense
from skillgraft.modules.networks.pictures import PictureEmbedding

# From a hidden layer's index and pre-activations to those that are used in their place.
Blend = Callable[[int, Tensor], Tensor]


class Network(Configurable):
    """Separate actor and critic towers. To read observations in another way, override `embedding`.

    Args:
        hidden_sizes: Widths of the hidden layers.
        activation: Their non-linearity.
        initial_log_std: The starting log deviation of continuous actions, on a scale where the bounds are ±1.
        squash: Bring continuous actions within bounds with tanh. Otherwise they are clipped.
        goal_layer: The critic's hidden layer at which the goal enters. Those before it see the state alone.
        channels: Channels of the convolutions on pictures.
        observation_clip: Normalised observations are clipped to this many deviations, if any.
        initial_gain: The scale of the hidden layers' orthogonal starting weights. Smaller ones can learn gaits sooner.
    """

    def __init__(
        self,
        hidden_sizes: tuple[int, ...] = (64, 64),
        activation: Literal["elu", "relu", "tanh"] = "elu",
        initial_log_std: float = -0.5,
        squash: bool = True,
        goal_layer: int = -1,
        channels: tuple[int, ...] = (16, 32),
        observation_clip: float | None = 10.0,
        initial_gain: float = math.sqrt(2),
    ) -> None:
        if not hidden_sizes or not channels:
            raise UsageError("hidden_sizes and channels each need at least one layer.")
        require_positive(hidden_sizes=min(hidden_sizes), channels=min(channels), observation_clip=observation_clip)
        require_positive(initial_gain=initial_gain)
        require_within(-len(hidden_sizes), len(hidden_sizes) - 1, goal_layer=goal_layer)
        require_within(-10, 5, initial_log_std=initial_log_std)
        self.hidden_sizes, self.activation = list(hidden_sizes), ACTIVATIONS[activation]
        self.initial_log_std, self.initial_gain, self.squash = initial_log_std, initial_gain, squash
        self.observation_clip = observation_clip or math.inf
        self.goal_layer, self.channels = goal_layer % len(hidden_sizes), channels

    def embedding(self, spaces: Spaces) -> tuple[nn.Module, int] | None:
        """A module that turns the normalised observation into the first layer's input, and that input's size."""
        if not any(group.image for group in spaces.observation):
            return None
        pictures = PictureEmbedding(spaces, self.channels, self.hidden_sizes[0], self.activation)
        return pictures, pictures.size


class Tower(nn.Module):
    """An embedding if there is one, hidden layers that the context joins at `context_layer`, and a linear head."""

    def __init__(self, network: Network, spaces: Spaces, outputs: int, context_layer: int, head_gain: float) -> None:
        super().__init__()
        self.activation = network.activation
        self.embedding: nn.Module | None
        self.embedding, inputs = network.embedding(spaces) or (None, spaces.observation_size)
        context_size = spaces.context_size
        self.context_layer = context_layer if context_size else None
        self.context_embedding = None
        if self.embedding is not None and context_size:
            self.context_embedding = dense(context_size, math.ceil(network.hidden_sizes[0] / 2))
            context_size = self.context_embedding.out_features
        self.layers = nn.ModuleList()
        for index, width in enumerate(network.hidden_sizes):
            self.layers.append(dense(inputs + context_size * (index == context_layer), width, network.initial_gain))
            inputs = width
        self.head = dense(inputs, outputs, head_gain)

    def forward(self, observation: Tensor, context: Tensor, blend: Blend | None = None) -> Tensor:
        return self.head(self.hidden(observation, context, blend)[-1])

    def hidden(self, observation: Tensor, context: Tensor, blend: Blend | None = None) -> list[Tensor]:
        """The embedding's output, if there is one, and each hidden layer's."""
        outputs = [] if self.embedding is None else [self.embedding(observation)]
        values = outputs[0] if outputs else observation
        if self.context_embedding is not None:
            context = self.activation(self.context_embedding(context))
        for index, layer in enumerate(self.layers):
            values = layer(torch.cat([values, context], -1) if index == self.context_layer else values)
            values = self.activation(blend(index, values) if blend else values)
            outputs.append(values)
        return outputs

    def preactivations(self, observation: Tensor, context: Tensor) -> list[Tensor]:
        found: list[Tensor] = []

        def keep(index: int, values: Tensor) -> Tensor:
            found.append(values)
            return values

        self.hidden(observation, context, keep)
        return found

    def layers_before_context(self) -> int:
        """How many of `hidden`'s outputs depend on the observation alone."""
        return (self.embedding is not None) + (len(self.layers) if self.context_layer is None else self.context_layer)
