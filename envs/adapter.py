"""The built-in environments as ordinary Gymnasium environments."""

from typing import Any

import gymnasium
import numpy as np
import torch

from skillgraft.envs.base import Environment
from skillgraft.envs.batched import BatchedEnv
from skillgraft.envs.bodies.ant import Ant
from skillgraft.envs.bodies.centipede import Centipede
from skillgraft.envs.bodies.hopper import Hopper
from skillgraft.envs.locomotion import Locomotion
from skillgraft.envs.mujoco_task import MujocoTask
from skillgraft.envs.navigation import Navigation
from skillgraft.envs.posture import Posture
from skillgraft.envs.shadow_grid import ShadowGrid
from skillgraft.envs.spaces import nest


class GymnasiumAdapter(gymnasium.Env):
    """One copy of any `Environment`."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, task: Environment, render_mode: str | None = None) -> None:
        self.task = task
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": round(task.frames_per_second)}
        self.observation_space, self.action_space = task.observation_space, task.action_space
        self._env = BatchedEnv(task, num_envs=1)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.task.generator.manual_seed(int(self.np_random.integers(2**63)))
        return self._observation(*self._env.restart(torch.tensor([True]))), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = self._env.advance(torch.tensor(np.asarray(action, np.float32)).reshape(1, -1))
        observation = self._observation(result["observation"], result["context"])
        return observation, float(result["reward"]), bool(result["terminated"]), bool(result["truncated"]), self._info()

    def render(self) -> Any:
        return self.task.render() if self.render_mode else None

    def close(self) -> None:
        self._env.close()

    def _info(self) -> dict[str, Any]:
        return {name: value.item() for name, value in self.task.info().items()}

    def _observation(self, observation: torch.Tensor, goal: torch.Tensor) -> Any:
        groups = self.task.spaces.observation + self.task.spaces.context
        parts = torch.cat([observation, goal], -1).split([group.size for group in groups], -1)
        return nest([(group.path, group.decode(part).numpy()[0]) for group, part in zip(groups, parts, strict=True)])


class MujocoAdapter(GymnasiumAdapter):
    """Adds what Gymnasium's own MuJoCo environments offer."""

    task: MujocoTask

    def __init__(self, task: MujocoTask, render_mode: str | None = None) -> None:
        super().__init__(task, render_mode)
        self.model = task.model
        self.dt = task.seconds_per_step

    def set_state(self, qpos: np.ndarray, qvel: np.ndarray) -> None:
        self.task.set_state(torch.tensor(qpos)[None], torch.tensor(qvel)[None])

    def state_vector(self) -> np.ndarray:
        return torch.cat([self.task.physics.qpos[0], self.task.physics.qvel[0]]).numpy()


def make(task: str, render_mode: str | None = None, **kwargs: Any) -> GymnasiumAdapter:
    """The entry point behind every `skillgraft/…-v0` id."""
    if task == "ShadowGrid":
        return GymnasiumAdapter(ShadowGrid(**kwargs), render_mode)
    if task in PLANAR_TASKS:
        return MujocoAdapter(PLANAR_TASKS[task](**kwargs), render_mode)
    shape = {name: kwargs.pop(name) for name in ("legs", "crippled") if name in kwargs}
    return MujocoAdapter(Locomotion(BODIES[task](**shape), **kwargs), render_mode)


PLANAR_TASKS: dict[str, Any] = {"AntNavigation": Navigation, "AntPosture": Posture}
BODIES: dict[str, Any] = {"Ant": Ant, "Hopper": Hopper, "Centipede": Centipede}


def register_ids() -> None:
    ids: dict[str, dict[str, Any]] = {name: {"task": name} for name in ["ShadowGrid", *PLANAR_TASKS, *BODIES]}
    for word, legs in {"Four": 4, "Six": 6, "Eight": 8}.items():
        ids[f"Centipede{word}"] = {"task": "Centipede", "legs": legs}
        if legs > 4:
            ids[f"CpCentipede{word}"] = {"task": "Centipede", "legs": legs, "crippled": True}
    for name, kwargs in ids.items():
        gymnasium.register(f"skillgraft/{name}-v0", f"{__name__}:make", kwargs=kwargs)
