"""Features that need no critic."""

import difflib

import torch
from torch import Tensor

from skillgraft.envs import UsageError
from skillgraft.modules.features.base import FeatureSpace, LinearFeatures, SourceData


class WholeState(FeatureSpace):
    """Every entry, standardised, as in plain DIAYN."""

    def fit(self, source: SourceData) -> FeatureSpace:
        scaled = ScaledEntries(source.spaces.observation_size)
        scaled.deviation.copy_(source.deviation())
        return scaled


class ScaledEntries(FeatureSpace):
    """A fitted `WholeState`."""

    deviation: Tensor

    def __init__(self, entries: int) -> None:
        super().__init__()
        self.register_buffer("deviation", torch.ones(entries))

    def forward(self, observation: Tensor) -> Tensor:
        return observation / self.deviation


class ChosenEntries(FeatureSpace):
    """Entries picked by hand, in their own units: the x-y prior.

    Args:
        entries: Names of entries or of whole groups, or indices. `skillgraft check` lists the names.
    """

    def __init__(self, entries: tuple[int | str, ...] = ("x", "y")) -> None:
        super().__init__()
        if not entries:
            raise UsageError("entries must name at least one entry.")
        self.entries = entries

    def fit(self, source: SourceData) -> FeatureSpace:
        names = source.spaces.entry_names
        known: dict[int | str, list[int]] = {
            group.name: list(range(where.start, where.stop)) for group, where in source.spaces.slices()
        }
        known |= {key: [index] for index, name in enumerate(names) for key in (index, name)}
        for entry in self.entries:
            if entry not in known:
                nearest = difflib.get_close_matches(str(entry), names, n=5, cutoff=0)
                raise UsageError(f"The observation has no entry {entry!r}. It has {len(names)}, such as {nearest}.")
        indices = torch.tensor([index for entry in self.entries for index in known[entry]])
        return LinearFeatures.of(torch.nn.functional.one_hot(indices, len(names)).float(), source.deviation())


class GridPosition(FeatureSpace):
    """The agent's cell (x, y) in a MiniGrid encoding of the whole room: the x-y prior for gridworlds."""

    def __init__(self, size: int = 7) -> None:
        super().__init__()
        self.size = size

    def fit(self, source: SourceData) -> FeatureSpace:
        if source.spaces.observation[0].image != (3, self.size, self.size):
            raise UsageError(f"GridPosition needs a {self.size} × {self.size} grid, not {source.spaces.summary()}.")
        # The first channel holds object types, and only the agent's moves.
        weight = torch.zeros(2, source.spaces.observation_size)
        weight[:, : self.size**2] = torch.cartesian_prod(torch.arange(self.size), torch.arange(self.size)).T
        return LinearFeatures.of(weight, source.deviation())
