"""Ways to lay a teacher's body over a student's, found from the names of their entries and motors.

The first number in a name, as in `left_hip_2`, is taken as a place along a repeated structure.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from skillgraft.envs import Spaces
from skillgraft.modules.networks.agent import Agent

UNMATCHED = -1
MOST_SHIFTS = 4
# The teacher's moments count for this many frames, so that the student's inputs drift slowly.
INHERITED_FRAMES = 100_000


@dataclass(frozen=True)
class Alignment:
    """Indices, or `UNMATCHED`."""

    entries: tuple[int, ...]  # For each of the teacher's entries, the student's that feeds it.
    motors: tuple[int, ...]  # For each of the student's actor outputs, the teacher's that drives it.
    likes: tuple[int, ...]  # For each of the student's entries, a teacher's entry on the same scale.
    label: str = field(compare=False)

    @property
    def uncopied_share(self) -> float:
        """The teacher's outputs in use, over the student's that they drive."""
        driven = [motor for motor in self.motors if motor != UNMATCHED]
        return len(set(driven)) / len(driven)


def alignments(teacher: Spaces, student: Spaces) -> list[Alignment]:
    """Each shift of the teacher along the student, with motors beyond its reach left idle or copied from others."""
    if teacher.context_size != student.context_size:
        return []
    if not (teacher.motor_names and student.motor_names):
        same = tuple(range(student.observation_size))
        outputs = tuple(range(student.continuous_size + sum(student.choices)))
        return [Alignment(same, outputs, same, "unchanged")] if teacher.summary() == student.summary() else []
    gap = _last_place(student.motor_names) - _last_place(teacher.motor_names)
    shifts = sorted({round(gap * step / (MOST_SHIFTS - 1)) for step in range(MOST_SHIFTS)})
    found = [
        Alignment(
            _match(teacher.entry_names, student.entry_names, shift, period=0),
            _match(student.motor_names, teacher.motor_names, -shift, period),
            _match(student.entry_names, teacher.entry_names, -shift, period=1),
            f"shifted by {shift}" + (f", other motors copied from {period} along" if period else ""),
        )
        for shift in shifts
        for period in (0, 1, 2)
    ]
    return [each for each in dict.fromkeys(found) if max(each.motors) != UNMATCHED]


@torch.no_grad()
def transplant(teacher: Agent, spaces: Spaces, alignment: Alignment) -> Agent:
    """A plain agent for `spaces`, of the teacher's shape, that computes what the teacher would through `alignment`."""
    student = Agent(teacher.network, spaces)
    weights = teacher.state_dict()
    if teacher.actor.embedding is None:
        feeds = _selection(alignment.entries, spaces.observation_size)
        for name in ("actor.layers.0.weight", "critic.layers.0.weight"):
            seen, context = weights[name].tensor_split([len(feeds)], 1)
            weights[name] = torch.cat([seen @ feeds, context], 1)
    drives = _selection(alignment.motors, teacher.actions.outputs)
    for name in ("actor.head.weight", "actor.head.bias"):
        weights[name] = drives @ weights[name]
    log_std = teacher.actions.log_std
    weights["actions.log_std"] = _gather(log_std, alignment.motors[: spaces.continuous_size], log_std.mean())
    student.load_state_dict(
        {name: each for name, each in weights.items() if not name.startswith("observation_normaliser")}, strict=False
    )
    moments = teacher.observation_normaliser
    mean, variance = _gather(moments.mean, alignment.likes, 0), _gather(moments.variance, alignment.likes, 1)
    student.observation_normaliser.set(mean, variance, INHERITED_FRAMES)
    student.return_normaliser.count.clamp_(max=INHERITED_FRAMES)
    return student


def _parse(name: str) -> tuple[str, int | None]:
    number = re.search(r"\d+", name)
    return (name.replace(number[0], "#", 1), int(number[0])) if number else (name, None)


def _last_place(names: Sequence[str]) -> int:
    return max(_parse(name)[1] or 0 for name in names)


def _match(wanted: Sequence[str], offered: Sequence[str], shift: int, period: int) -> tuple[int, ...]:
    """For each wanted name, the offered one `shift` further on, or else the nearest a multiple of `period` from it."""
    places: dict[str, dict[int | None, int]] = {}
    for index, name in enumerate(offered):
        stem, place = _parse(name)
        places.setdefault(stem, {})[place] = index

    def find(name: str) -> int:
        stem, place = _parse(name)
        options = places.get(stem, {})
        if place is None:
            return options.get(None, UNMATCHED)
        gaps = [(abs(other - place - shift), index) for other, index in options.items() if other is not None]
        usable = [(gap, index) for gap, index in gaps if gap == 0 or (period and gap % period == 0)]
        return min(usable, default=(0, UNMATCHED))[1]

    return tuple(map(find, wanted))


def _selection(indices: Sequence[int], size: int) -> Tensor:
    """A matrix with a one in each row at its index, and none for `UNMATCHED`."""
    return nn.functional.one_hot(torch.tensor(indices) + 1, size + 1)[:, 1:].float()


def _gather(values: Tensor, indices: Sequence[int], otherwise: Tensor | float) -> Tensor:
    index = torch.tensor(indices, dtype=torch.long)
    return torch.where(index == UNMATCHED, otherwise, values[index])
