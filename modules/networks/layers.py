"""Small building blocks."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"elu": nn.functional.elu, "relu": torch.relu, "tanh": torch.tanh}


def dense(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    """A linear layer with PPO's usual start: orthogonal weights and no bias."""
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def perceptron(
    inputs: int, hidden: Sequence[int], outputs: int, activation: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    layers = [part for sizes in pairwise([inputs, *hidden, outputs]) for part in (nn.Linear(*sizes), activation())]
    return nn.Sequential(*layers[:-1])


def minimise(
    loss: Callable[[Tensor], Tensor], parameters: Iterable[nn.Parameter], rows: int, steps: int, lr: float = 3e-3
) -> None:
    """Supervised fitting on stored data. `loss` takes the indices of a minibatch of `rows`."""
    optimiser = torch.optim.Adam(list(parameters), lr, fused=True)
    with torch.enable_grad():
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = lr * (1 - step / steps)
            optimiser.zero_grad()
            loss(torch.randint(rows, (256,))).backward()
            optimiser.step()
    optimiser.zero_grad()
