"""Pictures of a MuJoCo body, without a display."""

import mujoco
import numpy as np

from skillgraft.envs.errors import UsageError

PICTURE_SIZE = 320


class Camera:
    """Follows the root body from above and behind."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        try:
            self._renderer = mujoco.Renderer(model, PICTURE_SIZE, PICTURE_SIZE)
        except Exception as error:  # Each OpenGL back end raises its own kind.
            raise UsageError(
                f"MuJoCo cannot draw here ({error}). Without a display, set MUJOCO_GL=egl and install EGL: "
                "on Debian or Ubuntu, the packages libegl1 and libgl1-mesa-dri."
            ) from error
        self._view = mujoco.MjvCamera()
        self._view.elevation = -35
        # Shadows and reflections take most of a software renderer's time.
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        mujoco.mj_kinematics(model, self._data)
        self._view.distance = 2.5 + np.ptp(self._data.xpos[1:], axis=0).max()

    def photograph(self, qpos: np.ndarray) -> np.ndarray:
        self._data.qpos[:] = qpos
        mujoco.mj_forward(self._model, self._data)
        self._view.lookat[:] = self._data.subtree_com[1]
        self._renderer.update_scene(self._data, self._view)
        return self._renderer.render()

    def close(self) -> None:
        self._renderer.close()
