"""Gymnasium's Hopper."""

import mujoco
import torch
from torch import Tensor

from skillgraft.envs.bodies.base import GYMNASIUM_MODELS, Body
from skillgraft.envs.physics.base import Physics


class Hopper(Body):
    """The one-legged robot of Hopper-v5. It moves along x only."""

    substeps = 4
    hidden_positions = 1
    observes_contacts = False
    speed_limit = 10.0
    control_cost = 1e-3
    reset_noise = 5e-3

    def spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_file(str(GYMNASIUM_MODELS / "hopper.xml"))

    def healthy(self, physics: Physics) -> Tensor:
        bounded = torch.cat([physics.qpos[:, 2:], physics.qvel], -1).abs().amax(-1) < 100
        return bounded & (physics.qpos[:, 1] > 0.7) & (physics.qpos[:, 2].abs() < 0.2)

    def start_noise(self, qpos: Tensor, qvel: Tensor, generator: torch.Generator) -> None:
        for part in (qpos, qvel):
            part.uniform_(-self.reset_noise, self.reset_noise, generator=generator)
