"""A policy as a file that runs without this package."""

import contextlib
import importlib.util
import logging
import sys
import warnings
from collections.abc import Collection
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from skillgraft.envs import UsageError
from skillgraft.envs.spaces import encode
from skillgraft.modules import DiscreteSkills, load_policy
from skillgraft.modules.checkpoint import RunPath
from skillgraft.modules.policy import HierarchicalPolicy, Policy, SkillPolicy

EXAMPLE_BATCH = 3


class Deployed(nn.Module):
    """`act(deterministic=True)` on batched tensors: each observation group as float32, then the skill if any."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.agent = policy.agent
        self.prior = policy.prior if isinstance(policy, SkillPolicy) else None
        spaces = self.agent.spaces
        self.groups = spaces.observation + ([] if self.prior is not None else spaces.context)
        self.input_names = [group.name for group in self.groups] + ["skill"] * (self.prior is not None)

    def forward(self, *inputs: Tensor) -> object:
        spaces = self.agent.spaces
        vectors = encode(self.groups, inputs[: len(self.groups)])
        observation, context = vectors[:, : spaces.observation_size], vectors[:, spaces.observation_size :]
        if self.prior is not None:
            context = self.prior.from_action(inputs[-1].reshape(inputs[-1].shape[0], -1))
        return spaces.decode_action(self.agent.act(observation, context, deterministic=True)[1])

    def examples(self) -> tuple[Tensor, ...]:
        inputs = [torch.zeros(EXAMPLE_BATCH, *group.shape) for group in self.groups]
        if self.prior is not None:
            skills = torch.from_numpy(self.prior.spread(EXAMPLE_BATCH))
            inputs.append(skills.long() if isinstance(self.prior, DiscreteSkills) else skills)
        return tuple(inputs)


def export_policy(run: RunPath, to: RunPath, allow: Collection[str] = ()) -> str:
    """Write a `.pt2` or `.onnx` file, and return a line that names its inputs."""
    path = Path(to).expanduser()
    if path.suffix not in (".pt2", ".onnx"):
        raise UsageError(f"An exported policy's name must end in .pt2 or .onnx, not {path.name!r}.")
    if path.suffix == ".onnx" and not importlib.util.find_spec("onnxscript"):
        raise UsageError("Exporting to ONNX needs skillgraft's `onnx` extra: the packages onnx and onnxscript.")
    policy = load_policy(run, allow)
    if isinstance(policy, HierarchicalPolicy):
        raise UsageError("A meta-controller holds its choice between steps, so it is not one function to export.")
    module = Deployed(policy).eval()
    examples = module.examples()
    batch = torch.export.Dim("batch")
    program = torch.export.export(module, examples, dynamic_shapes=(tuple({0: batch} for _ in examples),))
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".pt2":
        torch.export.save(program, path)
    else:
        count = len(tree_leaves(module(*examples)))
        outputs = ["action"] if count == 1 else [f"action_{index}" for index in range(count)]
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
            torch.onnx.export(
                program,
                (),
                path,
                input_names=module.input_names,
                output_names=outputs,
                external_data=False,
                verbose=False,
            )
    shapes = (f"{name} {['batch', *each.shape[1:]]}" for name, each in zip(module.input_names, examples, strict=True))
    return f"{path} takes {', '.join(shapes)}".replace("'", "")
