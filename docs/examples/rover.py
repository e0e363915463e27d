"""An ordinary Gymnasium environment, as you might bring your own."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Rover(gymnasium.Env):
    """Drive to a goal 4 m away. The rover also has four lamps, which are easy to change and never matter."""

    observation_space = Dict(
        position=Box(-np.inf, np.inf, (2,)),
        lamps=Box(-1, 1, (4,)),
        goal=Box(-4, 4, (2,)),
    )
    action_space = Box(-1, 1, (6,))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        bearing = self.np_random.uniform(0, 2 * np.pi)
        self.goal = np.float32([4 * np.cos(bearing), 4 * np.sin(bearing)])
        self.position, self.lamps = np.zeros(2, np.float32), np.zeros(4, np.float32)
        return self.observation(), self.info()

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        self.position, self.lamps = self.position + 0.15 * action[:2], action[2:]
        return self.observation(), -self.distance(), False, False, self.info()

    def observation(self) -> dict:
        return {"position": self.position, "lamps": self.lamps, "goal": self.goal}

    def distance(self) -> float:
        return float(np.linalg.norm(self.goal - self.position))

    def info(self) -> dict:
        """Optional. With these keys, evaluation reports success and coverage, and draws traces."""
        return {"x_position": self.position[0], "y_position": self.position[1], "success": self.distance() < 0.5}


gymnasium.register("Rover-v0", Rover, max_episode_steps=50)
