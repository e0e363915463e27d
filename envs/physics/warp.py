"""MuJoCo Warp: the same models on a GPU, in float32."""

from collections.abc import Callable

import mujoco
import torch
from torch import Tensor

from skillgraft.envs.errors import UsageError
from skillgraft.envs.physics.base import Physics

try:
    import mujoco_warp
    import warp
except ImportError as error:
    raise UsageError("The warp back end needs skillgraft's `warp` extra: the package mujoco-warp.") from error

# Room for each geom to touch in two places, at four constraint rows each.
CONTACTS_PER_GEOM, ROWS_PER_CONTACT = 2, 4
UNSOUND = int(
    mujoco_warp.OverflowType.ALL & ~mujoco_warp.OverflowType.ITERATIONS & ~mujoco_warp.OverflowType.LS_ITERATIONS
)


class WarpPhysics(Physics):
    """On a GPU, a step is one CUDA graph, and nothing waits for the device. Warp's CPU device is for tests."""

    def __init__(self, model: mujoco.MjModel, num_envs: int, device: torch.device) -> None:
        warp.config.log_level = warp.LOG_WARNING
        warp.init()
        self.device = device
        self._device = warp.device_from_torch(device)
        contacts = CONTACTS_PER_GEOM * model.ngeom
        with warp.ScopedDevice(self._device):
            try:
                self._model = mujoco_warp.put_model(model)
            except NotImplementedError as error:
                raise UsageError(f"MuJoCo Warp cannot simulate this body: {error}") from error
            self._model.opt.warn_overflow = False  # Such a simulation counts as diverged instead.
            rows = ROWS_PER_CONTACT * contacts + model.nv
            self._data = data = mujoco_warp.make_data(model, num_envs, nconmax=contacts, njmax=rows)
            self._chosen = warp.zeros(num_envs, dtype=bool)
        self.qpos, self.qvel, self.xpos, self.cfrc_ext, self._control, self._overflow, self._mask = map(
            warp.to_torch, (data.qpos, data.qvel, data.xpos, data.cfrc_ext, data.ctrl, data.overflow, self._chosen)
        )
        self._graphs: dict[str, warp.Graph] = {}

    def step(self, control: Tensor, substeps: int) -> Tensor:
        def simulate() -> None:
            for _ in range(substeps):
                mujoco_warp.step(self._model, self._data)

        self._control.copy_(control)
        self._run(f"{substeps} steps", simulate)
        diverged = ((self._overflow & UNSOUND) != 0) | ~(self.qvel.abs().amax(-1) < mujoco.mjMAXVAL)
        for values in (self.qpos, self.qvel, self.xpos, self.cfrc_ext):
            values.nan_to_num_(0, 0, 0)
        return diverged

    def place(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        lagging_positions = self.xpos.clone()
        self._mask.copy_(mask)
        self._run("reset", lambda: mujoco_warp.reset_data(self._model, self._data, self._chosen))
        self._overflow.masked_fill_(mask, 0)
        self.qpos.copy_(torch.where(mask[:, None], qpos, self.qpos))
        self.qvel.copy_(torch.where(mask[:, None], qvel, self.qvel))
        self._run("kinematics", lambda: mujoco_warp.kinematics(self._model, self._data))
        self.xpos.copy_(torch.where(mask[:, None, None], self.xpos, lagging_positions))

    def state(self) -> list[Tensor]:
        arrays = (self._data.qacc_warmstart, self._data.time, self._data.act)
        return [self.qpos, self.qvel, *(warp.to_torch(array) for array in arrays if array.size)]

    def _run(self, name: str, kernels: Callable[[], None]) -> None:
        if self.device.type != "cuda":
            with warp.ScopedDevice(self._device):
                return kernels()
        if name not in self._graphs:
            with warp.ScopedDevice(self._device), warp.ScopedCapture() as capture:
                kernels()
            self._graphs[name] = capture.graph
        # On torch's stream, so that the two libraries' work stays in order.
        return warp.capture_launch(self._graphs[name], warp.stream_from_torch(self.device))
