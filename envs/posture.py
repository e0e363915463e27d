"""Hold a height and a heading: a task in which position does not matter."""

import math

import torch
from torch import Tensor

from skillgraft.envs.bodies.ant import Ant
from skillgraft.envs.bodies.base import Body, has_free_root
from skillgraft.envs.errors import UsageError
from skillgraft.envs.mujoco_task import Backend, Integrator
from skillgraft.envs.planar_task import PlanarTask

HEIGHT_TOLERANCE = 0.05
HEADING_TOLERANCE = 0.25


class Posture(PlanarTask):
    """`goal` is a torso height in metres and a heading in radians. The reward is minus the two errors.

    The errors are in units of their tolerances, 5 cm and 0.25 rad, and an episode succeeds if it ends within both.

    Args:
        body: The robot, which needs a free root. The Ant by default.
        heights: The range from which the goal's height is drawn.
        turn: The goal's heading is drawn within this angle of the start's, either way.
        max_steps: The time limit.
        integrator: In place of the model's own, which is RK4 for the built-in bodies. Another is another task.
        backend: MuJoCo on CPU threads, or MuJoCo Warp on the trainer's device.
    """

    state_names = ("goal",)

    def __init__(
        self,
        body: Body | None = None,
        heights: tuple[float, float] = (0.35, 0.6),
        turn: float = 1.0,
        max_steps: int = 100,
        integrator: Integrator | None = None,
        backend: Backend = "threads",
    ) -> None:
        super().__init__(body or Ant(), 2, max_steps, integrator, backend)
        if not has_free_root(self.model):
            raise UsageError("Posture needs a body whose first joint is free.")
        self.heights, self.turn = heights, turn

    def begin(self, mask: Tensor) -> None:
        low, high = self.heights
        goal = torch.stack([low + (high - low) * (self.uniform() + 1) / 2, self.turn * self.uniform()], -1)
        self.goal = torch.where(mask[:, None], goal, self.goal)

    def score(self, action: Tensor) -> tuple[Tensor, Tensor]:
        reward = -self._errors().sum(-1)
        return reward, torch.zeros_like(reward, dtype=torch.bool)

    def info(self) -> dict[str, Tensor]:
        posture = {"height": self.physics.qpos[:, 2].clone(), "heading": self._heading()}
        return super().info() | posture | {"success": (self._errors() < 1).all(-1)}

    def _heading(self) -> Tensor:
        w, x, y, z = self.physics.qpos[:, 3:7].unbind(-1)
        return torch.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)

    def _errors(self) -> Tensor:
        height = self.physics.qpos[:, 2] - self.goal[:, 0]
        heading = (self._heading() - self.goal[:, 1] + math.pi) % math.tau - math.pi
        return torch.stack([height / HEIGHT_TOLERANCE, heading / HEADING_TOLERANCE], -1).abs()
