"""Batched environments. Importing this registers the `skillgraft/…-v0` ids with Gymnasium."""

from skillgraft.envs.adapter import GymnasiumAdapter, register_ids
from skillgraft.envs.base import Environment, Outcome
from skillgraft.envs.batched import BatchedEnv
from skillgraft.envs.bodies.ant import Ant
from skillgraft.envs.bodies.base import Body
from skillgraft.envs.bodies.centipede import Centipede
from skillgraft.envs.bodies.hopper import Hopper
from skillgraft.envs.bodies.mjcf import Mjcf
from skillgraft.envs.errors import TrainingError, UsageError
from skillgraft.envs.gymnasium_env import GymnasiumEnv
from skillgraft.envs.locomotion import Locomotion
from skillgraft.envs.navigation import Navigation
from skillgraft.envs.posture import Posture
from skillgraft.envs.shadow_grid import ShadowGrid
from skillgraft.envs.spaces import Spaces

__all__ = [
    "Ant",
    "BatchedEnv",
    "Body",
    "Centipede",
    "Environment",
    "GymnasiumAdapter",
    "GymnasiumEnv",
    "Hopper",
    "Locomotion",
    "Mjcf",
    "Navigation",
    "Outcome",
    "Posture",
    "ShadowGrid",
    "Spaces",
    "TrainingError",
    "UsageError",
]

register_ids()
