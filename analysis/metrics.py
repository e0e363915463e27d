"""Measures of how far and how differently skills go."""

import numpy as np
from scipy.stats import entropy
from scipy.stats.contingency import crosstab


def coverage(positions: np.ndarray) -> int:
    """Distinct 1 m × 1 m floor cells among `positions`, `[..., 2]`."""
    return len(np.unique(np.floor(positions).reshape(-1, 2), axis=0))


def cell_information(skills: np.ndarray, cells: np.ndarray) -> float:
    """Bits of mutual information between each episode's skill and its final cell."""
    counts = crosstab(skills, cells).count
    return float(entropy(counts.sum(0), base=2) + entropy(counts.sum(1), base=2) - entropy(counts.ravel(), base=2))


def distinct_cells(skills: np.ndarray, cells: np.ndarray) -> int:
    """How many different cells are some skill's most frequent final cell."""
    return len(set(crosstab(skills, cells).count.argmax(1)))


def heading_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Mean angle, in degrees, between matching displacements, `[skills, 2]` each."""
    turns = np.angle((ours[:, 0] + 1j * ours[:, 1]) * (theirs[:, 0] - 1j * theirs[:, 1]), deg=True)
    return float(np.abs(turns).mean())
