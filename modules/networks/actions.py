"""From the actor's outputs to actions: a Gaussian over the continuous ones and a categorical for each choice.

A *sample* is what was drawn, before squashing. PPO scores samples, because the squashing's Jacobian cancels in its
ratio, and a saturated action could not be inverted.
"""

import math

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from skillgraft.envs import Spaces

LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class ActionHead(nn.Module):
    """Outputs are the continuous means, followed by each choice's logits."""

    low: Tensor
    high: Tensor
    centre: Tensor
    radius: Tensor
    bounded: Tensor

    def __init__(self, spaces: Spaces, initial_log_std: float, squash: bool) -> None:
        super().__init__()
        self.continuous, self.choices, self.squash = spaces.continuous_size, spaces.choices, squash
        self.outputs = self.continuous + sum(self.choices)
        self.log_std = nn.Parameter(torch.full((self.continuous,), float(initial_log_std)))
        low = torch.tensor([bound for group in spaces.continuous for bound in group.low])
        high = torch.tensor([bound for group in spaces.continuous for bound in group.high])
        bounded = (high - low).isfinite()
        self.all_bounded = bool(bounded.all())
        centre = torch.where(bounded, low / 2 + high / 2, torch.zeros_like(low).clamp(low, high))
        radius = torch.where(bounded, high / 2 - low / 2, 1)
        for name, value in {"low": low, "high": high, "centre": centre, "radius": radius, "bounded": bounded}.items():
            self.register_buffer(name, value, persistent=False)

    def split(self, outputs: Tensor) -> list[Tensor]:
        """The means, then each choice's logits."""
        return list(outputs.split([self.continuous, *self.choices], -1)) if self.choices else [outputs]

    def draw(self, outputs: Tensor, deterministic: bool = False) -> Tensor:
        mean, *logits = self.split(outputs)
        if not deterministic:
            mean = torch.addcmul(mean, self.log_std.exp(), torch.randn_like(mean)) if self.continuous else mean
            logits = [each - torch.rand_like(each).log().neg().log() for each in logits]  # Gumbel noise.
        return torch.cat([mean, *(each.argmax(-1, keepdim=True) for each in logits)], -1) if logits else mean

    def to_action(self, sample: Tensor) -> Tensor:
        """The sample in the environment's units and within its bounds."""
        if not self.continuous:
            return sample
        values = sample[..., : self.continuous] if self.choices else sample
        if self.squash:
            values = values.tanh() if self.all_bounded else torch.where(self.bounded, values.tanh(), values)
        values = torch.addcmul(self.centre, self.radius, values).clamp(self.low, self.high)
        return torch.cat([values, sample[..., self.continuous :]], -1) if self.choices else values


class SampleDistribution(Distribution):
    """The distribution that `ActionHead.draw` samples."""

    def __init__(self, head: ActionHead, outputs: Tensor) -> None:
        super().__init__(outputs.shape[:-1], validate_args=False)
        self.head = head
        self.means, *logits = head.split(outputs)
        self.log_probabilities = [each.log_softmax(-1) for each in logits]

    def log_prob(self, value: Tensor) -> Tensor:
        continuous, log_std = self.head.continuous, self.head.log_std
        terms = [
            each.gather(-1, value[..., continuous + index, None].long()).squeeze(-1)
            for index, each in enumerate(self.log_probabilities)
        ]
        if continuous:
            standardised = (value[..., :continuous] - self.means) * (-log_std).exp()
            terms.append(-0.5 * (standardised * standardised).sum(-1) - (log_std + LOG_SQRT_TAU).sum())
        return sum(terms[1:], terms[0])

    def entropy(self) -> Tensor:
        terms = [-(each.exp() * each).sum(-1) for each in self.log_probabilities]
        if self.head.continuous:
            terms.append((self.head.log_std + LOG_SQRT_TAU + 0.5).sum().expand(self.batch_shape))
        return sum(terms[1:], terms[0])
