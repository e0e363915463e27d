"""What MuJoCo tasks share: a body's model on a batched simulator, with resets and divergence handling."""

import pickle
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, Self

import gymnasium
import mujoco
import numpy as np
import torch
from torch import Tensor

from skillgraft.envs.base import Environment, Outcome
from skillgraft.envs.bodies.base import Body, motor_names
from skillgraft.envs.camera import Camera
from skillgraft.envs.errors import TrainingError, UsageError, require_positive
from skillgraft.envs.physics.base import Physics
from skillgraft.envs.physics.shortcuts import quick_model
from skillgraft.envs.physics.threads import ThreadedPhysics
from skillgraft.envs.spaces import Spaces

Integrator = Literal["RK4", "implicitfast", "implicit", "Euler"]
Backend = Literal["threads", "warp"]
MOST_START_DRAWS = 20_000


class MujocoTask(Environment):
    """A body times a task.

    Args:
        body: The robot.
        max_steps: The time limit.
        integrator: In place of the model's own, which is RK4 for the built-in bodies. Another is another task.
        backend: MuJoCo on CPU threads, or MuJoCo Warp on the trainer's device.
    """

    physics: Physics

    def __init__(self, body: Body, max_steps: int, integrator: Integrator | None, backend: Backend) -> None:
        require_positive(max_steps=max_steps)
        self.body, self.max_steps, self.integrator, self.backend = body, max_steps, integrator, backend
        self.model = self._spec().compile()
        if not self.model.nu:
            raise UsageError("The body has no actuators, so there is nothing to learn.")
        self.seconds_per_step = self.model.opt.timestep * body.substeps
        self.frames_per_second = 1 / self.seconds_per_step
        ranges = np.where(self.model.actuator_ctrllimited[:, None], self.model.actuator_ctrlrange, [-1, 1])
        self.action_space = gymnasium.spaces.Box(*ranges.T.astype(np.float32))
        self._camera: Camera | None = None

    @abstractmethod
    def adapt(self, spec: mujoco.MjSpec) -> None:
        """Change the body's model for this task."""

    @abstractmethod
    def begin(self, mask: Tensor) -> None:
        """Note that the copies in `mask` have just been placed."""

    @abstractmethod
    def score(self, action: Tensor) -> tuple[Tensor, Tensor]:
        """The reward and termination of the step just simulated."""

    def declare(self, space: gymnasium.Space, entry_names: Sequence[str], goal_keys: Sequence[str] = ()) -> None:
        self.observation_space = space
        self.spaces = Spaces.from_gymnasium(space, self.action_space, goal_keys, entry_names, motor_names(self.model))

    def on_cpu(self) -> Self:
        return self.replace(backend="threads") if self.backend == "warp" else self

    def open(self, num_envs: int, seed: int, device: torch.device, threads: int) -> None:
        if self.backend == "warp":
            from skillgraft.envs.physics.warp import WarpPhysics

            self.physics = WarpPhysics(self.model, num_envs, device)
        else:
            self.physics = ThreadedPhysics(self._quickest_model(), num_envs, threads)
        super().open(num_envs, seed, self.physics.device, threads)
        self._rest_pose = torch.tensor(self.model.qpos0).to(self.physics.qpos)

    def reset(self, mask: Tensor) -> None:
        pending = mask
        qpos, qvel = self.physics.qpos.clone(), self.physics.qvel.clone()
        for _ in range(MOST_START_DRAWS):
            self.body.start_noise(qpos, qvel, self.generator)
            self.physics.place(pending, self._rest_pose + qpos, qvel)
            if not self.body.may_start_fallen or not (pending := pending & ~self.body.healthy(self.physics)).any():
                return self.begin(mask)
        raise TrainingError(f"The body had fallen in each of {MOST_START_DRAWS} starts. Check its healthy range.")

    def set_state(self, qpos: Tensor, qvel: Tensor) -> None:
        """Put every copy in the given state, `[envs, size]` each."""
        everywhere = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        self.physics.place(everywhere, qpos.to(self.physics.qpos), qvel.to(self.physics.qvel))
        self.begin(everywhere)

    def step(self, action: Tensor) -> Outcome:
        diverged = self.physics.step(action, self.body.substeps)
        reward, terminated = self.score(action)
        self.divergences = self.divergences + diverged.sum()
        return Outcome(reward.masked_fill(diverged, 0), terminated | diverged)

    def render(self, index: int = 0) -> np.ndarray:
        self._camera = self._camera or Camera(self.model)
        return self._camera.photograph(self.physics.qpos[index].cpu().numpy())

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"physics": [part.clone() for part in self.physics.state()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        for part, saved in zip(self.physics.state(), state["physics"], strict=True):
            part.copy_(saved)

    def _spec(self) -> mujoco.MjSpec:
        spec = self.body.spec()
        if self.integrator:
            spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{self.integrator.upper()}")
        self.adapt(spec)
        return spec

    def _quickest_model(self) -> mujoco.MjModel:
        spec = self._spec()
        edited = pickle.dumps(self.model) != pickle.dumps(spec.compile())  # By a subclass, after it was compiled.
        return self.model if edited else quick_model(spec)


def unbounded(size: int) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32)
