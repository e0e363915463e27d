"""Run along x without falling."""

import mujoco
import torch
from torch import Tensor

from skillgraft.envs.bodies.base import Body, contact_names, state_names
from skillgraft.envs.mujoco_task import Backend, Integrator, MujocoTask, unbounded


class Locomotion(MujocoTask):
    """The reward is forward speed, plus 1 for being upright, less the body's control and contact costs.

    Args:
        body: The robot.
        max_steps: The time limit.
        integrator: In place of the model's own, which is RK4 for the built-in bodies. Another is another task.
        backend: MuJoCo on CPU threads, or MuJoCo Warp on the trainer's device.
    """

    state_names = ("lead_x", "contacts")

    def __init__(
        self, body: Body, max_steps: int = 1000, integrator: Integrator | None = None, backend: Backend = "threads"
    ) -> None:
        super().__init__(body, max_steps, integrator, backend)
        names = state_names(self.model)[body.hidden_positions :]
        names += contact_names(self.model) if body.observes_contacts else []
        self.declare(unbounded(len(names)), names)
        self._lead = self.model.body(body.lead_body).id

    def adapt(self, spec: mujoco.MjSpec) -> None:
        if self.body.observes_contacts:
            # MuJoCo computes contact forces on bodies only when a sensor needs them.
            site = spec.worldbody.first_body().add_site(name="skillgraft_sensor", rgba=(0, 0, 0, 0))
            spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FORCE, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site.name)

    def open(self, num_envs: int, seed: int, device: torch.device, threads: int) -> None:
        super().open(num_envs, seed, device, threads)
        self.lead_x = self.physics.qpos.new_zeros(num_envs)
        self.contacts = torch.zeros(num_envs, 6 * self.model.nbody * self.body.observes_contacts, device=self.device)
        self._no_goal = torch.zeros(num_envs, 0, device=self.device)

    def begin(self, mask: Tensor) -> None:
        self.lead_x = torch.where(mask, self._lead_x(), self.lead_x)
        self.contacts = self.contacts.masked_fill(mask[:, None], 0)

    def score(self, action: Tensor) -> tuple[Tensor, Tensor]:
        before, self.lead_x = self.lead_x, self._lead_x()
        healthy = self.body.healthy(self.physics)
        reward = (self.lead_x - before) / self.seconds_per_step + (1 if self.body.rewarded_when_falling else healthy)
        reward -= self.body.control_cost * action.square().sum(-1)
        if self.body.observes_contacts:
            self.contacts = self.physics.cfrc_ext.flatten(1).float().clamp(-1, 1)
            reward -= self.body.contact_cost * self.contacts.square().sum(-1)
        return reward, ~healthy

    def observe(self) -> tuple[Tensor, Tensor]:
        positions = self.physics.qpos[:, self.body.hidden_positions :].float()
        velocities = self.physics.qvel.float().clamp(-self.body.speed_limit, self.body.speed_limit)
        return torch.cat([positions, velocities, self.contacts], -1), self._no_goal

    def info(self) -> dict[str, Tensor]:
        x = self.physics.qpos[:, 0].clone()
        y = self.physics.qpos[:, 1].clone() if self.body.hidden_positions == 2 else torch.zeros_like(x)
        return {"x_position": x, "y_position": y}

    def _lead_x(self) -> Tensor:
        # A body on a rail is measured by its slide joint, as in Hopper-v5.
        on_rail = self.body.hidden_positions == 1
        return (self.physics.qpos[:, 0] if on_rail else self.physics.xpos[:, self._lead, 0]).clone()
