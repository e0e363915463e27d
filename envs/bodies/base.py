"""A body: a MuJoCo model, how it starts, when it has fallen, and what its parts are called."""

from abc import ABC, abstractmethod
from pathlib import Path

import gymnasium
import mujoco
import torch
from torch import Tensor

from skillgraft.envs.description import Configurable
from skillgraft.envs.physics.base import Physics

GYMNASIUM_MODELS = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
ORIENTATION = [f"orientation_{axis}" for axis in "wxyz"]
SPIN = [f"spin_{axis}" for axis in "xyz"]
CONTACT = [f"{kind}_{axis}" for kind in ("torque", "force") for axis in "xyz"]


class Body(Configurable, ABC):
    """A robot. The attributes are the settings that `Locomotion` takes from it.

    Attributes:
        substeps: Physics steps for each action.
        hidden_positions: Leading `qpos` entries that say only where the body is, and are not observed.
        observes_contacts: Whether the contact forces, clipped to ±1, are observed.
        speed_limit: Observed velocities are clipped to this.
        lead_body: The name or index of the body whose forward speed is rewarded.
        may_start_fallen: Whether a start must be checked, and drawn again if it is terminal.
    """

    substeps = 5
    hidden_positions = 2
    observes_contacts = True
    speed_limit = torch.inf
    lead_body: str | int = 1
    control_cost = 0.5
    contact_cost = 0.0
    reset_noise = 0.1
    may_start_fallen = False
    rewarded_when_falling = False

    @abstractmethod
    def spec(self) -> mujoco.MjSpec:
        """A new, editable model. Its first body is the root."""

    @abstractmethod
    def healthy(self, physics: Physics) -> Tensor:
        """Which copies have not fallen, `[envs]`."""

    def adapt_for_navigation(self, spec: mujoco.MjSpec) -> None:
        """Change the model for tasks in the plane."""

    def start_noise(self, qpos: Tensor, qvel: Tensor, generator: torch.Generator) -> None:
        """Fill `qpos` and `qvel`, `[envs, size]`, with offsets from the rest pose."""
        qpos.uniform_(-self.reset_noise, self.reset_noise, generator=generator)
        qvel.normal_(0, self.reset_noise, generator=generator)


def has_free_root(model: mujoco.MjModel) -> bool:
    return bool(model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE)


def state_names(model: mujoco.MjModel) -> list[str]:
    """A name for each entry of `qpos` and then `qvel`. A free root's are the same on every body."""
    positions: list[str] = []
    velocities: list[str] = []
    for index in range(model.njnt):
        name = model.joint(index).name or f"joint{index}"
        prefix = "" if index == 0 and has_free_root(model) else f"{name}."
        if model.jnt_type[index] == mujoco.mjtJoint.mjJNT_FREE:
            positions += [prefix + part for part in [*"xyz", *ORIENTATION]]
            velocities += [prefix + part for part in [*(f"velocity_{axis}" for axis in "xyz"), *SPIN]]
        elif model.jnt_type[index] == mujoco.mjtJoint.mjJNT_BALL:
            positions += [prefix + part for part in ORIENTATION]
            velocities += [prefix + part for part in SPIN]
        else:
            positions.append(name)
            velocities.append(f"{name}.velocity")
    return positions + velocities


def contact_names(model: mujoco.MjModel) -> list[str]:
    return [f"{model.body(index).name or f'body{index}'}.{part}" for index in range(model.nbody) for part in CONTACT]


def motor_names(model: mujoco.MjModel) -> list[str]:
    """Each motor's own name, or else its joint's."""
    names = []
    for index in range(model.nu):
        on_joint = model.actuator_trntype[index] == mujoco.mjtTrn.mjTRN_JOINT
        joint = model.joint(model.actuator_trnid[index, 0]).name if on_joint else ""
        names.append(model.actuator(index).name or joint or f"motor{index}")
    return names
