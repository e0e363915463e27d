"""A minibatch's gradients, without Python's overhead.

With networks this small, TensorDict, TorchRL and autograd take longer than the arithmetic. The loss and its
backward pass are therefore recorded once as a flat list of tensor operations, and replayed.
"""

from collections.abc import Callable, Sequence

import torch
from tensordict import TensorDict
from torch import Tensor, nn

from skillgraft.datamodules import ranks
from skillgraft.modules.recording import captured, compiled, record, replayed

Loss = Callable[[TensorDict], tuple[Tensor, dict[str, Tensor]]]


class Gradients:
    """Sets each parameter's `grad`, averaged over the ranks and clipped.

    Args:
        loss: From a minibatch to the loss and scalar metrics.
        groups: Parameters whose gradients are clipped together.
        max_norm: The norm to which each group is clipped.
        replay: Record and replay `loss`. It must then depend on nothing but tensors that change in place.
        compile: Compile that recording.
    """

    def __init__(
        self, loss: Loss, groups: Sequence[Sequence[nn.Parameter]], max_norm: float, replay: bool, compile: bool
    ) -> None:
        self.loss, self.max_norm, self.replay, self.compile = loss, max_norm, replay, compile
        self.parameters = [parameter for group in groups for parameter in group]
        sizes = [parameter.numel() for parameter in self.parameters]
        self.flat = self.parameters[0].new_zeros(sum(sizes))
        self.groups = self.flat.split([sum(parameter.numel() for parameter in group) for group in groups])
        for parameter, gradient in zip(self.parameters, self.flat.split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)
        self.metric_names: list[str] = []
        self._recording: Callable[..., tuple[Tensor, Tensor]] | None = None

    def __call__(self, columns: dict[str, Tensor], index: Tensor) -> Tensor:
        """Take the rows `index` of `columns`, and return the metrics in the order of `metric_names`."""

        def differentiate(index: Tensor, *values: Tensor) -> tuple[Tensor, Tensor]:
            rows = {name: value.index_select(0, index) for name, value in zip(columns, values, strict=True)}
            with torch.enable_grad():
                loss, metrics = self.loss(TensorDict(rows, [len(index)]))
                gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
            self.metric_names = ["total_loss", *metrics]
            return torch.cat([each.reshape(-1) for each in gradients]), torch.stack([loss, *metrics.values()])

        if self.replay and self._recording is None:
            module = record(differentiate, index, *columns.values())
            if self.compile:
                self._recording = compiled(module, index, *columns.values())
            elif index.is_cuda:
                self._recording = captured(module, index, *columns.values())
            else:
                self._recording = replayed(module)
        with torch.no_grad():
            gradients, metrics = (self._recording or differentiate)(index, *columns.values())
            ranks.average_(self.flat.copy_(gradients))
            for group in self.groups:
                group.mul_((self.max_norm / torch.linalg.vector_norm(group)).clamp_max_(1))
        return metrics.clone()
