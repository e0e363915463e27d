"""ShadowGrid's source task in MiniGrid itself, for peers."""

from typing import Any

import gymnasium
import numpy as np
from minigrid.envs import EmptyEnv

GOALS = [(1, 1), (5, 1)]


class MiniGridShadows(EmptyEnv):
    """It skips MiniGrid's partial view and encodes the room only once, so that peers pay for nothing unused."""

    def __init__(self) -> None:
        super().__init__(size=7, agent_start_pos=None, max_steps=30)
        self.action_space = gymnasium.spaces.Discrete(5)
        self.observation_space = gymnasium.spaces.Box(-10, 10, (7 * 7 * 3 + 4 + 4 + 2,))
        self._room: Any = None

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        self.grid.set(5, 5, None)
        self._room = self.grid.encode() if self._room is None else self._room
        self.goal, self.shadows = self.np_random.integers(2), self.np_random.integers(-10, 11, 4)

    def gen_obs(self) -> np.ndarray:
        grid = self._room.copy()
        grid[tuple(self.agent_pos)] = 10, 0, self.agent_dir
        parts = [
            grid.transpose(2, 0, 1).ravel(),
            np.arange(4) == self.agent_dir,
            self.shadows,
            np.arange(2) == self.goal,
        ]
        return np.concatenate(parts, dtype=np.float32)

    def step(self, action: Any) -> Any:
        if action > 2:
            self.shadows[self.agent_dir] = max(-10, min(10, self.shadows[self.agent_dir] + (1 if action == 3 else -1)))
        observation, _, _, truncated, info = super().step(action if action <= 2 else self.actions.done)
        reached = tuple(self.agent_pos) == GOALS[self.goal]
        return observation, float(reached), reached, truncated, info
