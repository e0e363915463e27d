"""What the figures share: their style, and a grid of titled panels."""

import math
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A dollar sign in a name stays a dollar sign.
    "savefig.dpi": 130,
}


def panels(count: int, size: tuple[float, float], most_columns: int = 5, **sharing: bool) -> tuple[Figure, list[Axes]]:
    """`count` panels of `size` inches each, in rows of nearly equal length."""
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def skill_colours(count: int) -> np.ndarray:
    return matplotlib.colormaps["hsv"](np.arange(count) / count)[:, :3] * 0.85


def stage_colours(count: int) -> Sequence[tuple[float, ...]]:
    palette = matplotlib.colormaps["tab10" if count <= 10 else "tab20"]
    return [palette(index % palette.N) for index in range(count)]
