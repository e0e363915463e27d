"""A minibatch's gradients, without Python's overhead.

With networks this small, TensorDict, TorchRL and autograd take longer than the arithmetic. The loss and its
backward pass are therefore recorded once as a flat list of tensor operations, and replayed.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.dialect.common.cse_pass import CSEPass

from skillgraft.datamodules import ranks

Loss = Callable[[TensorDict], tuple[Tensor, dict[str, Tensor]]]
# The same kernels, through bindings that are cheaper to call than `torch.ops`.
DIRECT_CALLS = {
    getattr(getattr(torch.ops.aten, name), overload): getattr(torch, name)
    for overload, names in {
        "default": "addmm cat clamp exp index_select mean mm neg stack sum t unsqueeze",
        "Tensor": "add div mul sub",
        "Scalar": "div mul",
        "dim_IntList": "sum",
        "dim": "squeeze",
        "self": "where",
    }.items()
    for name in names.split()
}
DIRECT_METHODS = {torch.ops.aten.view.default: "view", torch.ops.aten.expand.default: "expand"}


class Gradients:
    """Sets each parameter's `grad`, averaged over the ranks and clipped.

    Args:
        loss: From a minibatch to the loss and scalar metrics.
        groups: Parameters whose gradients are clipped together.
        max_norm: The norm to which each group is clipped.
        replay: Record and replay `loss`. It must then depend on nothing but tensors that change in place.
    """

    def __init__(self, loss: Loss, groups: Sequence[Sequence[nn.Parameter]], max_norm: float, replay: bool) -> None:
        self.loss, self.max_norm, self.replay = loss, max_norm, replay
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
            self._recording = record(differentiate, index, *columns.values())
        with torch.no_grad():
            gradients, metrics = (self._recording or differentiate)(index, *columns.values())
            ranks.average_(self.flat.copy_(gradients))
            for group in self.groups:
                group.mul_((self.max_norm / torch.linalg.vector_norm(group)).clamp_max_(1))
        return metrics


def record(function: Callable[..., Any], *examples: Tensor) -> Callable[..., Any]:
    """`function` as the operations that it ran on `examples`, less those that were repeated or unused."""
    device = examples[0].device
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        module: GraphModule = make_fx(function)(*examples)
    for node in list(module.graph.nodes):
        if node.target in (torch.ops.aten.detach.default, torch.ops.aten.alias.default):
            node.replace_all_uses_with(node.args[0])
    module.graph.eliminate_dead_code()
    module = CSEPass().call(module).graph_module
    for node in module.graph.nodes:
        if node.target in DIRECT_METHODS:
            node.op, node.target = "call_method", DIRECT_METHODS[node.target]
        else:
            node.target = DIRECT_CALLS.get(node.target, node.target)
    module.recompile()
    return torch.inference_mode()(module.forward)  # Even without gradients, autograd would track every view.
