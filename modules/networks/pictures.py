"""The embedding of observations that contain pictures."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from skillgraft.envs import Spaces
from skillgraft.modules.networks.layers import dense


class PictureEmbedding(nn.Module):
    """Convolutions on each picture and a dense layer on the other entries, side by side."""

    def __init__(
        self, spaces: Spaces, channels: Sequence[int], width: int, activation: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.activation = activation
        self.pictures = [(where, group.image) for group, where in spaces.slices() if group.image]
        self.others = [where for group, where in spaces.slices() if not group.image]
        self.convolutions = nn.ModuleList(_convolutions(shape, channels, width) for _, shape in self.pictures)
        other_size = sum(where.stop - where.start for where in self.others)
        self.dense = dense(other_size, width // 2 or 1) if other_size else None
        self.size = width * len(self.pictures) + (self.dense.out_features if self.dense else 0)

    def forward(self, observation: Tensor) -> Tensor:
        parts = [
            network(observation[..., where].reshape(-1, *shape)).reshape(*observation.shape[:-1], -1)
            for network, (where, shape) in zip(self.convolutions, self.pictures, strict=True)
        ]
        if self.dense is not None:
            parts.append(self.dense(torch.cat([observation[..., where] for where in self.others], -1)))
        return self.activation(torch.cat(parts, -1))


def _convolutions(shape: tuple[int, int, int], channels: Sequence[int], outputs: int) -> nn.Sequential:
    """Strided layers until the picture is small, then a linear one. The last of `channels` repeats if need be."""
    depth, height, width = shape
    layers: list[nn.Module] = []
    while min(height, width) > 1 and (len(layers) < 2 * len(channels) or max(height, width) > 8):
        side = min(height, width)
        kernel, stride = (8, 4) if side >= 64 else (3, 2) if side >= 5 else (2, 1)
        # Pad only if the last row or column would otherwise go unseen.
        padding = tuple((-(length - kernel) % stride + 1) // 2 for length in (height, width))
        wide = channels[min(len(layers) // 2, len(channels) - 1)]
        layers += [nn.Conv2d(depth, wide, kernel, stride, (padding[0], padding[1])), nn.ReLU()]
        height, width = ((n + 2 * pad - kernel) // stride + 1 for n, pad in zip((height, width), padding, strict=True))
        depth = wide
    for layer in layers[::2]:
        nn.init.orthogonal_(layer.get_parameter("weight"), nn.init.calculate_gain("relu"))
    return nn.Sequential(*layers, nn.Flatten(), dense(depth * height * width, outputs))
