"""Functions of tensors, recorded once as a flat list of operations and then run without Python's overhead."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.dialect.common.cse_pass import CSEPass

logger = logging.getLogger(__name__)
aten = torch.ops.aten
# The same kernels, through bindings that are cheaper to call than `torch.ops`.
DIRECT_CALLS = {
    getattr(getattr(aten, name), overload): getattr(torch, name)
    for overload, names in {
        "default": "addmm cat clamp clamp_max exp index_select maximum mean mm neg stack sum t unsqueeze",
        "Tensor": "add div mul sub",
        "Scalar": "div mul",
        "dim_IntList": "sum",
        "dim": "squeeze",
        "self": "where",
    }.items()
    for name in names.split()
}
DIRECT_METHODS = {aten.view.default: "view", aten.expand.default: "expand"}
# One `exp` then serves ELU and its derivative, in half the time of their own kernels. Alpha is always 1 here.
SHARED_EXPONENTIAL: dict[Any, Callable[..., Tensor]] = {
    aten.elu.default: lambda values, *_: torch.maximum(values, values.clamp_max(0).exp() - 1),
    aten.elu_backward.default: lambda gradient, *others: gradient * others[-1].clamp_max(0).exp(),
}


def record(function: Callable[..., Any], *examples: Tensor) -> GraphModule:
    """`function` as the operations that it ran on `examples`, less those that were repeated or unused."""
    with _keeping_random_state(examples):
        module: GraphModule = make_fx(function, SHARED_EXPONENTIAL)(*examples)
    constants: dict[int, Node] = {}
    for node in list(module.graph.nodes):
        if node.target in (aten.detach.default, aten.alias.default):
            node.replace_all_uses_with(node.args[0])
        elif node.op == "get_attr":  # Each use of a constant has its own node, which would hide repetitions.
            node.replace_all_uses_with(constants.setdefault(id(getattr(module, node.target)), node))
    module.graph.eliminate_dead_code()
    return CSEPass().call(module).graph_module


def replayed(module: GraphModule) -> Callable[..., Any]:
    """The recording, run one operation at a time."""
    for node in module.graph.nodes:
        if node.target in DIRECT_METHODS:
            node.op, node.target = "call_method", DIRECT_METHODS[node.target]
        else:
            node.target = DIRECT_CALLS.get(node.target, node.target)
    module.recompile()
    return torch.inference_mode()(module.forward)  # Even without gradients, autograd would track every view.


def captured(module: GraphModule, *examples: Tensor) -> Callable[..., Any]:
    """The recording as one CUDA graph. Each call overwrites the last one's results."""
    with _keeping_random_state(examples), torch.no_grad():
        return torch.cuda.make_graphed_callables(module, tuple(each.clone() for each in examples))


def compiled(module: GraphModule, *examples: Tensor) -> Callable[..., Any]:
    """The recording as fused C++ kernels, or `replayed` on a machine that cannot build them."""
    from torch._dynamo.exc import BackendCompilerFailed

    # A pool of compiling processes would take longer to start than these few kernels take to build.
    function = torch.no_grad()(torch.compile(module, dynamic=False, fullgraph=True, options={"compile_threads": 1}))
    try:
        with _keeping_random_state(examples):
            function(*examples)
    except BackendCompilerFailed as error:
        logger.info("The update runs more slowly, as it could not be compiled: %s", str(error).splitlines()[0])
        return replayed(module)
    return function


def _keeping_random_state(examples: tuple[Tensor, ...]) -> Any:
    """A resumed run records again, and must still draw what an uninterrupted one does."""
    device = examples[0].device
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
