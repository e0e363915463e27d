"""Gymnasium's Ant."""

import mujoco
from torch import Tensor

from skillgraft.envs.bodies.base import GYMNASIUM_MODELS, Body
from skillgraft.envs.physics.base import Physics

NAVIGATION_GEAR = 30


class Ant(Body):
    """The quadruped of Ant-v5. Tasks in the plane lower its gears from 150 to 30, as DIAYN does."""

    contact_cost = 5e-4

    def spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_file(str(GYMNASIUM_MODELS / "ant.xml"))

    def healthy(self, physics: Physics) -> Tensor:
        height = physics.qpos[:, 2]
        return (height >= 0.2) & (height <= 1.0)

    def adapt_for_navigation(self, spec: mujoco.MjSpec) -> None:
        for motor in spec.actuators:
            motor.gear[0] = NAVIGATION_GEAR
