"""Running means and deviations."""

import torch
from torch import Tensor, nn

from skillgraft.datamodules import ranks


class Normaliser(nn.Module):
    """Standardises each entry by the moments of everything passed to `update`, on all ranks.

    Args:
        size: Number of entries.
        variance_floor: Keeps entries that hardly vary from being magnified.
        pools: For each entry, a label. Entries with one label share moments, as a picture's pixels do by channel.
    """

    count: Tensor
    mean: Tensor
    variance: Tensor
    shift: Tensor
    gain: Tensor
    pools: Tensor | None

    def __init__(self, size: int, variance_floor: float = 0.01, pools: Tensor | None = None) -> None:
        super().__init__()
        self.variance_floor = variance_floor
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))
        self.register_buffer("shift", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))
        self.register_buffer("pools", pools, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.shift) * self.gain

    def invert(self, standardised: Tensor) -> Tensor:
        return standardised / self.gain + self.shift

    @torch.no_grad()
    def update(self, values: Tensor) -> None:
        """Add a batch, `[..., size]`, of the same length on every rank."""
        if not values.numel():
            return
        values = values.flatten(0, -2)
        # Measured from the batch's own mean, so that float32 loses nothing to a large offset.
        centre = values.mean(0)
        spread = (values - centre).square().mean(0).double()
        batch_mean = self._average(centre.double())
        batch_variance = self._average(spread + (centre - batch_mean).square())
        added = len(values) * ranks.world_size()
        share = added / (self.count + added)
        gap = batch_mean - self.mean
        variance = self.variance.lerp(batch_variance, share) + gap.square() * share * (1 - share)
        self.set(self.mean + gap * share, variance, self.count + added)

    def set(self, mean: Tensor, variance: Tensor, count: Tensor | float) -> None:
        self.mean.copy_(mean)
        self.variance.copy_(variance)
        self.count.copy_(torch.as_tensor(count))
        self.shift.copy_(mean)
        self.gain.copy_(variance.clamp_min(self.variance_floor).rsqrt())

    def _average(self, moment: Tensor) -> Tensor:
        if self.pools is not None:
            moment = torch.zeros_like(moment).scatter_reduce(0, self.pools, moment, "mean", include_self=False)
            moment = moment[self.pools]
        return ranks.average_(moment)
