"""What bodies and tasks need from a simulator."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor


class Physics(ABC):
    """Many simulations of one model. The tensors are live views, `[envs, ...]`: copy what you keep.

    Attributes:
        xpos: Body positions. As in MuJoCo, they lag the state by one substep after `step`.
        cfrc_ext: Contact forces on each body. Zero unless the model has a force sensor.
    """

    device: torch.device
    qpos: Tensor
    qvel: Tensor
    xpos: Tensor
    cfrc_ext: Tensor

    @abstractmethod
    def step(self, control: Tensor, substeps: int) -> Tensor:
        """Advance every simulation, and return which ones diverged, `[envs]`. Those are left in a finite state."""

    @abstractmethod
    def place(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        """Reset the simulations in `mask` to these states, and bring their `xpos` up to date."""

    @abstractmethod
    def state(self) -> list[Tensor]:
        """Live views of everything on which the next step depends."""
