"""Walk to a goal in the plane."""

import math
from typing import Literal, Self

import torch
from torch import Tensor

from skillgraft.envs.bodies.ant import Ant
from skillgraft.envs.bodies.base import Body, has_free_root
from skillgraft.envs.errors import UsageError, require_positive, require_within
from skillgraft.envs.mujoco_task import Backend, Integrator
from skillgraft.envs.planar_task import PlanarTask

SOURCE_GOALS = tuple(
    (round(5 * math.cos(turn), 6), round(5 * math.sin(turn), 6)) for turn in (0, math.tau / 3, -math.tau / 3)
)
DISTANCE_EPSILON = 0.1
STEEPEST_TILT = math.radians(60)


class Navigation(PlanarTask):
    """Reach `goal`, a position in metres.

    Args:
        body: The robot. The Ant by default.
        reward: `dense` is −log(distance + 0.1), plus progress, less a control cost; it succeeds if it ends within
            `radius`. `sparse` is 1, and the end of the episode, within `radius`. `waypoints` is 1 for each of
            several goals in turn.
        goals: Positions to draw a `dense` or `sparse` goal from. By default three, 5 m away and 120° apart.
        radius: How near counts as reached: 1 m for `dense` and 1.5 m otherwise, by default.
        progress_weight: Weight of the speed toward a `dense` goal, in metres per second.
        control_cost: Weight of the squared action in the `dense` reward.
        waypoints: Number of goals in a `waypoints` episode.
        waypoint_range: Each waypoint is drawn within this many metres of the last, in x and in y.
        ends_on_fall: End an episode when the body tilts by 60°. It is meant for skill discovery: the `dense`
            reward is mostly negative, so there a fall would pay. `coverage` is measured without it.
        max_steps: The time limit: 600 for `waypoints` and 200 otherwise, by default.
        integrator: In place of the model's own, which is RK4 for the built-in bodies. Another is another task.
        backend: MuJoCo on CPU threads, or MuJoCo Warp on the trainer's device.
    """

    state_names = ("goal", "distance", "reached")

    def __init__(
        self,
        body: Body | None = None,
        reward: Literal["dense", "sparse", "waypoints"] = "dense",
        goals: tuple[tuple[float, float], ...] = SOURCE_GOALS,
        radius: float | None = None,
        progress_weight: float = 1.0,
        control_cost: float = 0.01,
        waypoints: int = 4,
        waypoint_range: float = 7.5,
        ends_on_fall: bool = False,
        max_steps: int | None = None,
        integrator: Integrator | None = None,
        backend: Backend = "threads",
    ) -> None:
        require_positive(radius=radius, waypoints=waypoints, waypoint_range=waypoint_range, max_steps=max_steps)
        require_within(0, math.inf, progress_weight=progress_weight, control_cost=control_cost)
        if not goals:
            raise UsageError("goals must hold at least one position.")
        super().__init__(body or Ant(), 2, max_steps or (600 if reward == "waypoints" else 200), integrator, backend)
        if ends_on_fall and not has_free_root(self.model):
            raise UsageError("ends_on_fall needs a body whose first joint is free.")
        self.reward, self.goals, self.ends_on_fall = reward, goals, ends_on_fall
        self.radius = radius or (1.0 if reward == "dense" else 1.5)
        self.progress_weight, self.control_cost = progress_weight, control_cost
        self.waypoint_range = waypoint_range
        self.goals_per_episode = waypoints if reward == "waypoints" else 1

    def reward_free(self) -> Self:
        """The dense task, in which no goal ends an episode."""
        return self.replace(reward="dense", max_steps=self.max_steps)

    def open(self, num_envs: int, seed: int, device: torch.device, threads: int) -> None:
        super().open(num_envs, seed, device, threads)
        self.distance = torch.zeros(num_envs, device=self.device)
        self.reached = torch.zeros(num_envs, device=self.device)
        self._goals = torch.tensor(self.goals, dtype=torch.float32, device=self.device)

    def begin(self, mask: Tensor) -> None:
        if self.reward == "waypoints":
            goal = self.waypoint_range * self.uniform(2)
        else:
            goal = self._goals[self.integers(0, len(self._goals))]
        self.goal = torch.where(mask[:, None], goal, self.goal)
        self.reached = self.reached.masked_fill(mask, 0)
        self.distance = self._distance()

    def score(self, action: Tensor) -> tuple[Tensor, Tensor]:
        before, self.distance = self.distance, self._distance()
        arrived = self.distance < self.radius
        if self.reward == "dense":
            self.reached = arrived.float()
            progress = (before - self.distance) * (self.progress_weight / self.seconds_per_step)
            cost = (self.distance + DISTANCE_EPSILON).log() + self.control_cost * action.square().sum(-1)
            return progress - cost, self._fallen()
        self.reached = self.reached + arrived
        finished = self.reached >= self.goals_per_episode
        if self.reward == "waypoints":
            self.goal = self.goal + (arrived & ~finished)[:, None] * self.waypoint_range * self.uniform(2)
        return arrived.float(), finished | self._fallen()

    def info(self) -> dict[str, Tensor]:
        return super().info() | {"success": self.reached / self.goals_per_episode}

    def _fallen(self) -> Tensor:
        if not self.ends_on_fall:
            return torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)
        tilt_cosine = 1 - 2 * self.physics.qpos[:, 4:6].square().sum(-1)
        return tilt_cosine < math.cos(STEEPEST_TILT)

    def _distance(self) -> Tensor:
        return torch.linalg.vector_norm(self.physics.qpos[:, :2] - self.goal, dim=-1).float()
