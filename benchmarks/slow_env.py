"""A Python environment that computes for half a millisecond at each step."""

import time
from typing import Any

import gymnasium
from gymnasium.envs.classic_control import PendulumEnv


class Slow(PendulumEnv):
    def step(self, action: Any) -> Any:
        until = time.thread_time() + 5e-4
        while time.thread_time() < until:
            pass
        return super().step(action)


gymnasium.register("Slow-v0", Slow, max_episode_steps=200)
