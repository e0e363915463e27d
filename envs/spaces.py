"""Gymnasium spaces as flat float vectors with named parts.

Everything past an environment sees three vectors: the observation, the context (a goal or a skill) and the action.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from operator import getitem
from typing import Any

import numpy as np
import torch
from gymnasium import spaces as gym_spaces
from torch import Tensor

from skillgraft.envs.description import Configurable
from skillgraft.envs.errors import UsageError

logger = logging.getLogger(__name__)
Path = list[str | int]
SMALLEST_IMAGE = 5


@dataclass
class Group:
    """One leaf of a space: real numbers between `low` and `high`, or `choices` counted from `low`.

    `variants`, if not zero, promises that a picture only ever takes that many forms.
    """

    path: Path
    shape: list[int]
    dtype: str = "float32"
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    choices: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    variants: int = 0

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path)) or "observation"

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def size(self) -> int:
        """Entries in an observation vector, where choices are one-hot."""
        return sum(self.choices) or self.count

    @cached_property
    def channels_last(self) -> bool:
        return len(self.shape) == 4 or (len(self.shape) == 3 and self.shape[2] <= max(self.shape[0] - 1, 4))

    @cached_property
    def image(self) -> tuple[int, int, int] | None:
        """Channels, height and width, if this is a picture: three axes, or bytes on two or four."""
        if self.choices or not (len(self.shape) == 3 or (len(self.shape) in (2, 4) and self.dtype == "uint8")):
            return None
        height, width = self.shape[-3:-1] if self.channels_last else self.shape[-2:]
        return (self.count // (height * width), height, width) if min(height, width) >= SMALLEST_IMAGE else None

    def entry_names(self) -> list[str]:
        if self.names:
            return self.names
        cells = [f"{self.name}{list(index) or ''}" for index in np.ndindex(*self.shape)]
        if self.choices:
            parts = zip(cells, self.low, self.choices, strict=True)
            return [f"{cell}={int(low) + choice}" for cell, low, count in parts for choice in range(count)]
        if self.image and self.channels_last:
            return np.moveaxis(np.reshape(cells, self.shape), -1, -3).ravel().tolist()
        return cells

    def encode(self, values: Tensor) -> Tensor:
        """`[batch, *shape]` to `[batch, size]`. Pictures come out channel by channel."""
        if self.image and self.channels_last:
            values = values.movedim(-1, -3)
        values = values.reshape(-1, self.count)
        if self.choices:
            column, value = self._one_hot_table
            values = values[:, column] == value.to(values.device)
        return values.float()

    def decode(self, flat: Tensor) -> Tensor:
        """The inverse of `encode`."""
        if self.choices:
            parts = zip(flat.split(self.choices, -1), self.low, strict=True)
            flat = torch.stack([part.argmax(-1) + int(low) for part, low in parts], -1)
        elif self.image and self.channels_last:
            flat = flat.reshape(-1, *self.shape[:-3], self.shape[-1], *self.shape[-3:-1]).movedim(-3, -1)
        return flat.reshape(-1, *self.shape).to(getattr(torch, self.dtype))

    def __post_init__(self) -> None:
        parts = list(enumerate(self.choices))
        self._one_hot_table = (
            torch.tensor([column for column, count in parts for _ in range(count)], dtype=torch.long),
            torch.tensor([int(self.low[column]) + choice for column, count in parts for choice in range(count)]),
        )


class Spaces(Configurable):
    """The groups that make up the observation, context and action vectors.

    An action vector holds the continuous groups, in the environment's units, and then one index for each choice.
    """

    def __init__(self, observation: list[dict], context: list[dict], action: list[dict]) -> None:
        self.observation = [Group(**group) for group in observation]
        self.context = [Group(**group) for group in context]
        self.action = [Group(**group) for group in action]
        self.observation_size = sum(group.size for group in self.observation)
        self.context_size = sum(group.size for group in self.context)
        self.continuous = [group for group in self.action if not group.choices]
        self.discrete = [group for group in self.action if group.choices]
        self.continuous_size = sum(group.count for group in self.continuous)
        self.choices = [count for group in self.discrete for count in group.choices]
        self.action_size = self.continuous_size + len(self.choices)

    @classmethod
    def from_gymnasium(
        cls,
        observation_space: gym_spaces.Space,
        action_space: gym_spaces.Space,
        goal_keys: Sequence[str] = (),
        entry_names: Sequence[str] = (),
        motor_names: Sequence[str] = (),
    ) -> "Spaces":
        """`goal_keys` go to the context. The names, if any, are those of the first observation and action group."""
        observed = list(_groups(observation_space, [], "observation"))
        known = {".".join(map(str, each["path"][: end + 1])) for each in observed for end in range(len(each["path"]))}
        if unknown := [key for key in goal_keys if key not in known]:
            raise UsageError(f"goal_keys names {unknown}, but the observation's keys are {sorted(known)}.")
        goals = [each for each in observed if any(f"{Group(**each).name}.".startswith(f"{k}.") for k in goal_keys)]
        observed = [each for each in observed if each not in goals]
        actions = list(_groups(action_space, [], "action"))
        if not observed or not actions:
            raise UsageError(f"Nothing to learn from: observations {observation_space}, actions {action_space}.")
        observed[0]["names"], actions[0]["names"] = list(entry_names), list(motor_names)
        return cls(observed, goals, actions)

    @cached_property
    def entry_names(self) -> list[str]:
        return [name for group in self.observation for name in group.entry_names()]

    @cached_property
    def motor_names(self) -> list[str]:
        """Names of the continuous actions, or nothing if the body gives none."""
        return [name for group in self.continuous for name in group.names]

    def slices(self) -> list[tuple[Group, slice]]:
        """Where each group lies in the observation vector."""
        ends = np.cumsum([group.size for group in self.observation]).tolist()
        return [(group, slice(end - group.size, end)) for group, end in zip(self.observation, ends, strict=True)]

    def with_context(self, name: str, size: int) -> "Spaces":
        return self.replace(context=[{"path": [name], "shape": [size]}])

    def summary(self, context: bool = False) -> str:
        """Shapes for a message. Two spaces with the same summary fit the same networks."""
        observed = [*self.observation, *self.context] if context else self.observation
        observations = ", ".join(f"{group.name} {tuple(group.choices or group.shape)}" for group in observed)
        actions = [f"{self.continuous_size} continuous"] * bool(self.continuous)
        return f"{observations}; actions: {', '.join(actions + [f'{count} choices' for count in self.choices])}"

    def decode_action(self, action: Tensor) -> Any:
        """`[batch, action_size]` to a batch in the structure and types of the Gymnasium action space."""
        groups = self.continuous + self.discrete
        leaves = []
        for group, values in zip(groups, action.split([group.count for group in groups], -1), strict=True):
            dtype = getattr(torch, group.dtype)
            if group.choices:
                values = values.long() + torch.tensor(group.low, dtype=torch.long) if any(group.low) else values
            elif dtype != torch.float32:
                # A float32 bound can round to just outside the space's own.
                low, high = (torch.tensor(bound, dtype=torch.float64) for bound in (group.low, group.high))
                values = (values if dtype.is_floating_point else values.round()).double().clamp(low, high)
            leaves.append((group.path, values.reshape(-1, *group.shape).to(dtype)))
        return nest(leaves)


def pick(tree: Any, path: Path) -> Any:
    """The leaf of nested dicts and tuples at `path`."""
    return reduce(getitem, path, tree)


def nest(leaves: list[tuple[Path, Any]]) -> Any:
    """Nested dicts (text keys) and tuples (integer keys) from paths and their values."""
    if not leaves[0][0]:
        return leaves[0][1]
    keys = list(dict.fromkeys(path[0] for path, _ in leaves))
    children = {key: nest([(path[1:], value) for path, value in leaves if path[0] == key]) for key in keys}
    positions = set(keys) == set(range(len(keys)))
    return tuple(children[index] for index in range(len(keys))) if positions else children


def encode(groups: Sequence[Group], leaves: Sequence[Tensor]) -> Tensor:
    """A batch of each group's values as one new `[batch, size]` tensor."""
    return torch.cat([group.encode(values) for group, values in zip(groups, leaves, strict=True)], -1)


@cache
def _mention_text(where: str) -> None:
    logger.info("%s is text, and is left out.", where)


def _groups(space: gym_spaces.Space, path: Path, role: str) -> Iterator[dict[str, Any]]:
    if isinstance(space, gym_spaces.Dict | gym_spaces.Tuple):
        for key, child in space.items() if isinstance(space, gym_spaces.Dict) else enumerate(space):
            yield from _groups(child, [*path, key], role)
        return
    where = ".".join(map(str, [role, *path]))
    if role == "observation" and path and (isinstance(space, gym_spaces.Text) or space.dtype == np.dtype(str)):
        _mention_text(where)
        return
    group: dict[str, Any] = {"path": path, "shape": [int(n) for n in space.shape or ()], "dtype": str(space.dtype)}
    if isinstance(space, gym_spaces.Discrete | gym_spaces.MultiDiscrete):
        counts = space.n if isinstance(space, gym_spaces.Discrete) else space.nvec
        group |= {"choices": np.ravel(counts).tolist(), "low": np.ravel(space.start).tolist()}
    elif not isinstance(space, gym_spaces.Box | gym_spaces.MultiBinary):
        raise UsageError(
            f"{where} is a {type(space).__name__} space, which is not supported. "
            "Use Box, Discrete, MultiDiscrete or MultiBinary, alone or in a Dict or Tuple."
        )
    elif role == "action" and isinstance(space, gym_spaces.Box):
        group |= {"low": space.low.astype(float).ravel().tolist(), "high": space.high.astype(float).ravel().tolist()}
    elif role == "action":
        group |= {"choices": [2] * math.prod(group["shape"]), "low": [0] * math.prod(group["shape"])}
    if math.prod(group["shape"]):
        yield group
