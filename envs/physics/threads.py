"""MuJoCo's own engine on a pool of native threads."""

import os
import warnings
import weakref

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from skillgraft.envs.errors import TrainingError
from skillgraft.envs.physics.base import Physics
from skillgraft.envs.physics.shortcuts import stop_profiler

DIVERGENCE_WARNINGS = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)

# A forked process has none of a pool's threads, and would wait for them for ever if it freed the pool.
_pools: weakref.WeakSet[Batch] = weakref.WeakSet()
_inherited_pools: list[Batch] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited_pools.extend(_pools))


class ThreadedPhysics(Physics):
    """Results are bit-identical at any number of threads."""

    def __init__(self, model: mujoco.MjModel, num_envs: int, threads: int) -> None:
        log = mujoco.MjLogConfig.get()
        log.logto_file = log.logto_console = False  # Divergences are counted instead.
        log.set()
        stop_profiler()
        self.device = torch.device("cpu")
        self._batch = Batch(model, num_envs, min(threads, num_envs))
        _pools.add(self._batch)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            self.qpos, self.qvel, self._control, self.xpos, self.cfrc_ext = (
                torch.from_numpy(self._batch.bind(name)) for name in ("qpos", "qvel", "ctrl", "xpos", "cfrc_ext")
            )

    def step(self, control: Tensor, substeps: int) -> Tensor:
        self._control.copy_(control)
        try:
            self._batch.step(nstep=substeps)
        except SimulationError as error:
            raise TrainingError(f"MuJoCo failed: {error}") from error
        # MuJoCo resets a diverged simulation by itself, and leaves a warning as the only trace.
        diverged = self._batch.warning[:, DIVERGENCE_WARNINGS, 1].any(-1)
        # It looks at the start of a substep, so it has not yet seen what the last one did.
        unseen = ~(np.abs(self._batch.qvel).max(-1) < mujoco.mjMAXVAL)
        if unseen.any():
            self._batch.reset(np.flatnonzero(unseen))
        return torch.from_numpy(diverged | unseen)

    def place(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        ids = np.flatnonzero(mask.numpy())
        self._batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self._batch.qpos[ids] = qpos.numpy()[ids]
        self._batch.qvel[ids] = qvel.numpy()[ids]
        self._batch.forward(ids, stage=mujoco.mjtStage.mjSTAGE_POS)

    def state(self) -> list[Tensor]:
        return [torch.from_numpy(self._batch.state)]
