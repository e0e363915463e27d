"""The published ways to use a teacher: MIKT, and the MLPP baseline."""

import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from skillgraft.envs import UsageError
from skillgraft.modules.checkpoint import RunPath
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.mixed import MixedAgent, require_same_depth
from skillgraft.modules.networks.network import Network
from skillgraft.modules.starts.base import Learner, Start


class TaughtStart(Start):
    """Opens the teachers. An `untrained` one keeps its shape and has random weights, as a control."""

    def __init__(self, teacher: RunPath | Sequence[RunPath], untrained: bool = False) -> None:
        self.runs = [teacher] if isinstance(teacher, str | os.PathLike) else list(teacher)
        self.untrained = untrained
        if not self.runs:
            raise UsageError("teacher must name at least one run.")

    def create(self, phase: Learner) -> Agent:
        teachers = [phase.open_run(run).agent() for run in self.runs]
        if any(isinstance(teacher, MixedAgent) for teacher in teachers):
            raise UsageError(
                "That teacher still leans on a teacher of its own. Use a finished GraftModule run instead."
            )
        network = phase.network or teachers[0].network
        for teacher in teachers:
            require_same_depth(teacher.network, network)
        if self.untrained:
            teachers = [Agent(teacher.network, teacher.spaces) for teacher in teachers]
        return self.teach(phase, network, teachers)

    def teach(self, phase: Learner, network: Network, teachers: list[Agent]) -> Agent:
        raise NotImplementedError


class MixedStart(TaughtStart):
    """A fresh student whose layers are mixed with the teachers'. `options` go to `MixedAgent`."""

    def __init__(self, teacher: RunPath | Sequence[RunPath], untrained: bool = False, **options: Any) -> None:
        super().__init__(teacher, untrained)
        self.options = options

    def teach(self, phase: Learner, network: Network, teachers: list[Agent]) -> Agent:
        return MixedAgent(network, phase.agent_spaces(), teachers, **self.options)


class MiddleLayersStart(TaughtStart):
    """The teacher's middle layers between new input and output layers."""

    @torch.no_grad()
    def teach(self, phase: Learner, network: Network, teachers: list[Agent]) -> Agent:
        (teacher,) = teachers
        if teacher.network.hidden_sizes != network.hidden_sizes or len(network.hidden_sizes) < 2:
            raise UsageError(
                "MLPP needs the same hidden layers, at least two, in the teacher and the student. "
                f"They have {teacher.network.hidden_sizes} and {network.hidden_sizes}."
            )
        student = Agent(network, phase.agent_spaces())
        for ours, theirs in ((student.actor, teacher.actor), (student.critic, teacher.critic)):
            for index, inputs in enumerate(network.hidden_sizes[:-1], start=1):
                layer, original = ours.layers[index], theirs.layers[index]
                assert isinstance(layer, nn.Linear) and isinstance(original, nn.Linear)
                # Any further columns read the goal, which is the student's own.
                layer.weight[:, :inputs] = original.weight[:, :inputs]
                layer.bias.copy_(original.bias)
        return student
