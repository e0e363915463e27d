"""Environments whose right answers are known, and some that misbehave."""

import os
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

UNIT = spaces.Box(-1, 1, (1,))


class Toy(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = UNIT
    length = 5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.begin()
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        reward = self.act(action)
        return self.observe(), reward, False, self.steps >= self.length, {}

    def begin(self):
        pass

    def observe(self):
        return np.ones(1, np.float32)

    def act(self, action):
        return 1.0


class Countdown(Toy):
    """Terminates at step 5, and shows the step."""

    def observe(self):
        return np.array([self.steps], np.float32)

    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        return observation, reward, truncated, False, info


class Counter(Toy):
    """Shows a number that names the episode, and the step, in one array that it keeps rewriting."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)

    def __init__(self):
        self.array = np.zeros(2)

    def begin(self):
        self.array[0] = self.np_random.integers(10**6)
        self.length = int(self.np_random.integers(3, 8))

    def observe(self):
        self.array[1] = self.steps
        return self.array


class Target(Toy):
    """Pays for actions near the top of one range and the bottom of another."""

    action_space = spaces.Box(np.float32([2, -30]), np.float32([5, -10]))

    def act(self, action):
        return float((action[0] - 2) / 3 - (action[1] + 10) / 20)


class Point(Toy):
    """A point on a plane, beside distractions that are far easier to change. The goal is a side of the plane."""

    length = 20

    def __init__(self, distractions=4, angle=None, reach=2):
        self.angle, self.reach = angle, reach
        state = spaces.Box(-np.inf, np.inf, (2 + distractions,))
        self.observation_space = spaces.Dict(state=state, goal=spaces.Box(-1, 1, (2,)))
        self.action_space = spaces.Box(-1, 1, state.shape)

    def begin(self):
        self.state = np.zeros(self.action_space.shape, np.float32)
        angle = self.angle or self.np_random.uniform(0, 2 * np.pi)
        self.goal = np.float32([np.cos(angle), np.sin(angle)])

    def observe(self):
        return {"state": self.state.copy(), "goal": self.goal}

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {"x_position": self.state[0], "y_position": self.state[1]}

    def act(self, action):
        self.state[:2] += 0.25 * action[:2]
        self.state[2:] = action[2:]
        return -float(np.linalg.norm(self.state[:2] - self.reach * self.goal))


class Faulty(Toy):
    """Goes wrong after 100 steps, for as long as the file `while_exists` does."""

    def __init__(self, fault, while_exists=None):
        self.fault, self.while_exists, self.total = fault, while_exists, 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.total += 1
        if self.total > 100 and (self.while_exists is None or Path(self.while_exists).exists()):
            if self.fault == "raises":
                raise RuntimeError("the gripper fell off")
            if self.fault == "dies":
                os._exit(7)
            observation = observation * np.nan if self.fault == "observation" else observation
            reward = {"reward": np.inf, "huge": 3e38}.get(self.fault, reward)
        return observation, reward, *rest


class Liar(Toy):
    observation_space = spaces.Box(2, 3, (1,))


class AnySpace(Toy):
    def __init__(self, observations="box", actions="box"):
        self.observation_space, self.action_space = SPACES[observations](), SPACES[actions]()

    def begin(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))

    def observe(self):
        return self.observation_space.sample()


SPACES = {
    "box": lambda: spaces.Box(-1, 1, (2,)),
    "scalar": lambda: spaces.Box(0.1, 0.3, (), np.float64),
    "matrix": lambda: spaces.Box(-2, 7, (2, 3), np.float16),
    "unbounded": lambda: spaces.Box(np.float32([-np.inf, 0, -1, 4]), np.float32([np.inf, np.inf, 1, 4])),
    "integers": lambda: spaces.Box(-3, 9, (2,), np.int32),
    "bytes": lambda: spaces.Box(0, 255, (3,), np.uint8),
    "flags": lambda: spaces.Box(0, 1, (3,), np.bool_),
    "discrete": lambda: spaces.Discrete(4, start=-2, dtype=np.int32),
    "multidiscrete": lambda: spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, 0], [-1, 7]]),
    "multibinary": lambda: spaces.MultiBinary([2, 2]),
    "nested": lambda: spaces.Dict(
        arm=spaces.Tuple([SPACES["discrete"](), spaces.Dict(grip=SPACES["box"]())]), base=SPACES["multibinary"]()
    ),
    "picture": lambda: spaces.Box(0, 255, (20, 16, 3), np.uint8),
    "planes": lambda: spaces.Box(0, 1, (2, 9, 9)),
    "grey": lambda: spaces.Box(0, 255, (64, 64), np.uint8),
    "stack": lambda: spaces.Box(0, 255, (2, 8, 8, 3), np.uint8),
    "sequence": lambda: spaces.Dict(items=spaces.Sequence(UNIT)),
    "graph": lambda: spaces.Graph(UNIT, None),
    "oneof": lambda: spaces.OneOf([UNIT, UNIT]),
    "text": lambda: spaces.Text(5),
}

gymnasium.register("Constant-v0", Toy)
for kind in (Countdown, Counter, Target, Point, Faulty, Liar, AnySpace):
    gymnasium.register(f"{kind.__name__}-v0", kind)
