"""The embedding of observations that contain pictures."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from skillgraft.envs import Spaces
from skillgraft.modules.networks.layers import dense

# Up to this many entries, a CPU convolves a picture in half the time as products with its gathered patches.
SMALL_PICTURE = 512


class PictureEmbedding(nn.Module):
    """Convolutions on each picture and a dense layer on the other entries, side by side."""

    def __init__(
        self, spaces: Spaces, channels: Sequence[int], width: int, activation: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.activation = activation
        self.pictures = nn.ModuleList(
            Picture(where, group.image, group.variants, channels, width, activation)
            for group, where in spaces.slices()
            if group.image
        )
        self.others = [where for group, where in spaces.slices() if not group.image]
        other_size = sum(where.stop - where.start for where in self.others)
        self.dense = dense(other_size, width // 2 or 1) if other_size else None
        self.size = width * len(self.pictures) + (self.dense.out_features if self.dense else 0)

    def forward(self, observation: Tensor) -> Tensor:
        parts = [picture(observation) for picture in self.pictures]
        if self.dense is not None:
            others = torch.cat([observation[..., where] for where in self.others], -1)
            parts.append(self.activation(self.dense(others)))
        return torch.cat(parts, -1)


class Picture(nn.Module):
    """Embeds one picture. In training, one with few `variants` is embedded once for each that a batch holds."""

    def __init__(
        self,
        where: slice,
        shape: tuple[int, int, int],
        variants: int,
        channels: Sequence[int],
        width: int,
        activation: Callable[[Tensor], Tensor],
    ) -> None:
        super().__init__()
        self.where, self.shape, self.variants, self.activation = where, shape, variants, activation
        self.layers = _convolutions(shape, channels, width)
        self._patches = _patches(self.layers, shape) if math.prod(shape) <= SMALL_PICTURE else []

    def forward(self, observation: Tensor) -> Tensor:
        rows = observation[..., self.where].reshape(-1, self.where.stop - self.where.start)
        if self.training and not rows.requires_grad and 0 < 2 * self.variants < len(rows):
            representatives, variant = self._distinct(rows)
            embedded = self._embed(rows.index_select(0, representatives)).index_select(0, variant)
        else:
            embedded = self._embed(rows)
        return embedded.reshape(*observation.shape[:-1], embedded.shape[-1])

    def _embed(self, rows: Tensor) -> Tensor:
        if not (self.training and rows.is_cpu and self._patches):
            return self.activation(self.layers(rows.reshape(-1, *self.shape)))
        # With the batch last, gathering a patch's entry copies one whole row.
        columns = rows.t()
        convolutions: list[Any] = list(self.layers)[:-2:2]
        for layer, patches in zip(convolutions, self._patches, strict=True):
            padded = nn.functional.pad(columns, (0, 0, 1, 0)).contiguous()
            gathered = padded.index_select(0, patches.flatten()).view(len(patches), -1)
            columns = torch.addmm(layer.bias[:, None], layer.weight.flatten(1), gathered).relu()
            columns = columns.unflatten(1, (patches.shape[1], len(rows))).flatten(0, 1)
        return self.activation(self.layers[-1](columns.t()))

    def _distinct(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """A row of each variant and each row's variant. Unlike `torch.unique`, shapes are fixed and can be replayed."""
        hashes, order = (rows.view(torch.int32) * _multipliers(rows.shape[1], rows.device)).sum(-1).sort()
        sorted_variant = (hashes.diff(prepend=hashes[:1]) != 0).cumsum(0)
        representatives = order.new_zeros(self.variants).scatter(0, sorted_variant, order)
        return representatives, torch.empty_like(order).scatter(0, order, sorted_variant)


@cache
def _multipliers(size: int, device: torch.device) -> Tensor:
    """One tensor for the actor and the critic, so that a recording of both hashes each batch once."""
    return torch.from_numpy(np.random.default_rng(0).integers(2**62, size=size)).to(device)


@torch.no_grad()
def _patches(layers: nn.Sequential, shape: tuple[int, int, int]) -> list[Tensor]:
    """For each convolution, the input entries under its kernel, `[kernel, places]`. They count from 1; 0 is padding."""
    found, picture = [], torch.zeros(1, *shape)
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            entries = torch.arange(1.0, picture.numel() + 1).view_as(picture)
            unfold = nn.Unfold(layer.kernel_size, 1, cast(tuple[int, ...], layer.padding), layer.stride)
            found.append(unfold(entries)[0].long())
            picture = layer(picture)
    return found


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
