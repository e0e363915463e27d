"""What tasks in the plane share: the whole state is observed, beside a goal, and the body may fall over."""

import gymnasium
import mujoco
import torch
from torch import Tensor

from skillgraft.envs.bodies.base import Body, has_free_root, state_names
from skillgraft.envs.errors import UsageError
from skillgraft.envs.mujoco_task import Backend, Integrator, MujocoTask, unbounded


class PlanarTask(MujocoTask):
    """The observation is `state` (`qpos` then `qvel`, x and y included) and `goal`."""

    def __init__(
        self, body: Body, goal_size: int, max_steps: int, integrator: Integrator | None, backend: Backend
    ) -> None:
        super().__init__(body, max_steps, integrator, backend)
        model = self.model
        slides = model.njnt >= 2 and (model.jnt_type[:2] == mujoco.mjtJoint.mjJNT_SLIDE).all()
        if not (has_free_root(model) or (slides and (model.jnt_axis[:2] == [[1, 0, 0], [0, 1, 0]]).all())):
            raise UsageError(
                f"{type(body).__name__} cannot move in the plane: {type(self).__name__} needs a body whose "
                "first joint is free, or whose first two slide along x and y."
            )
        names = ["x", "y", *state_names(model)[2:]]
        self.declare(gymnasium.spaces.Dict(state=unbounded(len(names)), goal=unbounded(goal_size)), names, ["goal"])

    def adapt(self, spec: mujoco.MjSpec) -> None:
        self.body.adapt_for_navigation(spec)

    def open(self, num_envs: int, seed: int, device: torch.device, threads: int) -> None:
        super().open(num_envs, seed, device, threads)
        self.goal = torch.zeros(num_envs, self.spaces.context_size, device=self.device)

    def observe(self) -> tuple[Tensor, Tensor]:
        return torch.cat([self.physics.qpos, self.physics.qvel], -1).float(), self.goal

    def info(self) -> dict[str, Tensor]:
        x, y = self.physics.qpos[:, :2].clone().unbind(-1)
        return {"x_position": x, "y_position": y}
