"""MiniGrid's empty room with four "shadow" values that are easy to change and never matter."""

from typing import Self

import numpy as np
import torch
from gymnasium import spaces
from minigrid.core.constants import COLOR_TO_IDX, DIR_TO_VEC, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from torch import Tensor

from skillgraft.envs.base import Environment, Outcome
from skillgraft.envs.errors import UsageError, require_positive
from skillgraft.envs.spaces import Spaces

SIZE = 7
SHADOW_LIMIT = 10
LEFT, RIGHT, FORWARD, RAISE, LOWER = range(5)


def empty_room() -> Grid:
    room = Grid(SIZE, SIZE)
    room.wall_rect(0, 0, SIZE, SIZE)
    return room


class ShadowGrid(Environment):
    """Reach the cell that `goal` names, for a reward of 1, in a 7 × 7 room.

    Actions: turn left, turn right, step forward, and raise or lower the shadow of the direction faced.

    Args:
        goals: Cells (x, y) to draw the goal from. The default corners are adjacent because distances to opposite
            ones would reveal only x + y. With none, there is no reward.
        start: The cell where episodes start, facing east with zero shadows. By default all three are random.
        max_steps: The time limit.
    """

    state_names = ("pose", "shadows", "goal")
    frames_per_second = 5

    def __init__(
        self,
        goals: tuple[tuple[int, int], ...] = ((1, 1), (5, 1)),
        start: tuple[int, int] | None = None,
        max_steps: int = 30,
    ) -> None:
        require_positive(max_steps=max_steps)
        for cell in [*goals, *([start] if start else [])]:
            if len(cell) != 2 or not all(0 < coordinate < SIZE - 1 for coordinate in cell):
                raise UsageError(f"The cell {cell} is outside the room, where x and y run from 1 to {SIZE - 2}.")
        self.goals, self.start, self.max_steps = goals, start, max_steps
        self.observation_space = spaces.Dict(
            grid=spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8),
            direction=spaces.Discrete(4),
            shadows=spaces.Box(-SHADOW_LIMIT, SHADOW_LIMIT, (4,), np.int64),
            goal=spaces.Discrete(max(len(goals), 1)),
        )
        self.action_space = spaces.Discrete(5)
        groups = Spaces.from_gymnasium(self.observation_space, self.action_space, goal_keys=["goal"]).arguments()
        groups["observation"][0]["variants"] = (SIZE - 2) ** 2 * 4
        self.spaces = Spaces(**groups)

    def reward_free(self) -> Self:
        return self.replace(goals=(), start=self.start or (SIZE // 2, SIZE // 2))

    def open(self, num_envs: int, seed: int, device: torch.device, threads: int) -> None:
        super().open(num_envs, seed, device, threads)
        # A pose is (x · SIZE + y) · 4 + direction, so that moving and observing are table look-ups.
        self.pose = torch.zeros(num_envs, dtype=torch.long, device=device)
        self.goal = torch.zeros_like(self.pose)
        self.shadows = torch.zeros(num_envs, 4, device=device)
        self._moves, self._shadow_changes, self._views = (table.to(device) for table in self._tables())
        self._goal_cells = torch.tensor([x * SIZE + y for x, y in self.goals] or [-1], device=device)
        self._goal_codes = torch.eye(len(self._goal_cells), device=device)
        inside = torch.arange(1, SIZE - 1)
        self._floor = (inside[:, None] * SIZE + inside).flatten().to(device)

    def reset(self, mask: Tensor) -> None:
        self.goal = torch.where(mask, self.integers(0, len(self._goal_cells)), self.goal)
        if self.start:
            self.pose = self.pose.masked_fill(mask, (self.start[0] * SIZE + self.start[1]) * 4)
            self.shadows = self.shadows.masked_fill(mask[:, None], 0)
            return
        draw = self.integers(0, len(self._floor) - bool(self.goals))
        if self.goals:  # Step over the goal's own cell.
            draw += self._floor[draw] >= self._goal_cells[self.goal]
        self.pose = torch.where(mask, self._floor[draw] * 4 + self.integers(0, 4), self.pose)
        self.shadows = torch.where(mask[:, None], self.integers(-SHADOW_LIMIT, SHADOW_LIMIT + 1, 4), self.shadows)

    def step(self, action: Tensor) -> Outcome:
        move = self.pose * 5 + action[:, 0].long()
        self.shadows = (self.shadows + self._shadow_changes.index_select(0, move)).clamp(-SHADOW_LIMIT, SHADOW_LIMIT)
        self.pose = self._moves.index_select(0, move)
        reached = self._reached()
        return Outcome(reached.float(), reached)

    def observe(self) -> tuple[Tensor, Tensor]:
        observation = torch.cat([self._views.index_select(0, self.pose), self.shadows], -1)
        return observation, self._goal_codes.index_select(0, self.goal)

    def info(self) -> dict[str, Tensor]:
        cell = self.pose // 4
        info = {"x_position": cell // SIZE, "y_position": cell % SIZE, "direction": self.pose % 4}
        return info | ({"success": self._reached()} if self.goals else {})

    def render(self, index: int = 0) -> np.ndarray:
        cell, direction = divmod(int(self.pose[index]), 4)
        return empty_room().render(32, divmod(cell, SIZE), direction)

    def _reached(self) -> Tensor:
        return self.pose // 4 == self._goal_cells.index_select(0, self.goal)

    def _tables(self) -> tuple[Tensor, Tensor, Tensor]:
        """The next pose and the shadows' change for each pose and action, and each pose's grid and direction."""
        room = empty_room()
        poses = SIZE * SIZE * 4
        moves = np.arange(poses).repeat(5).reshape(poses, 5)
        changes = np.zeros((poses, 5, 4), np.float32)
        grids = np.tile(room.encode(), (poses, 1, 1, 1))
        for pose, (x, y, direction) in enumerate(np.ndindex(SIZE, SIZE, 4)):
            if room.get(x, y) is not None:
                continue
            moves[pose, LEFT] += (direction - 1) % 4 - direction
            moves[pose, RIGHT] += (direction + 1) % 4 - direction
            dx, dy = DIR_TO_VEC[direction]
            if room.get(x + dx, y + dy) is None:
                moves[pose, FORWARD] += (dx * SIZE + dy) * 4
            changes[pose, [RAISE, LOWER], direction] = 1, -1
            grids[pose, x, y] = OBJECT_TO_IDX["agent"], COLOR_TO_IDX["red"], direction
        grid, direction_group = self.spaces.observation[:2]
        views = torch.cat([grid.encode(torch.from_numpy(grids)), direction_group.encode(torch.arange(poses) % 4)], -1)
        return torch.from_numpy(moves).flatten(), torch.from_numpy(changes).flatten(0, 1), views
