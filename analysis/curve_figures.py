"""Figures of training: returns and mixing weights against frames."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from skillgraft.analysis.panels import panels, stage_colours
from skillgraft.analysis.runs import Stage
from skillgraft.analysis.statistics import CURVE_POINTS, aligned

MOST_PANELS, MOST_LEGEND_ENTRIES = 24, 20
MOST_ENTRIES_INSIDE = 3  # A longer legend would cover the curves.
LEGEND_INCHES = 1.8
REFERENCE_POINTS = 40


def learning_curves(stages: Sequence[Stage]) -> Figure | None:
    """Stages share a panel with their baseline. Other stages' rewards differ in kind, so each has its own."""
    groups: dict[str, list[Stage]] = {}
    for stage in stages:
        groups.setdefault(stage.baseline or stage.name.split(",")[0], []).append(stage)
    loose_runs = all(not stage.runs[0].folder.name.startswith("seed-") for stage in stages)
    if len(groups) > MOST_PANELS or loose_runs:
        groups = {"": list(stages)}
    crowded = max(map(len, groups.values()), default=0) > MOST_ENTRIES_INSIDE
    width, height = (5.5, 3.6) if len(groups) <= 2 else (3.7, 2.7)
    figure, axes = panels(len(groups), (width + LEGEND_INCHES * crowded, height), most_columns=2 if crowded else 3)
    for panel, (title, members) in zip(axes, groups.items(), strict=True):
        for stage, colour in zip(members, stage_colours(len(members)), strict=True):
            if (reference := _reference(stage)) is not None:
                panel.plot(reference["frames"], reference["episode_return"], ":", color=colour, alpha=0.6, zorder=1)
            _band(
                panel, aligned(stage.runs, "episode_return", CURVE_POINTS), colour, f"{stage.name} ({len(stage.runs)})"
            )
        _label(panel, title if len(members) == 1 else "", "episode return")
        if len(members) > 1 or not title:
            _legend(panel, beside=crowded)
    return figure


def mixing_weights(stages: Sequence[Stage]) -> Figure | None:
    columns = {stage.name: _mixing_columns(stage) for stage in stages}
    mixed = [stage for stage in stages if columns[stage.name]][:MOST_PANELS]
    if not mixed:
        return None
    figure, axes = panels(len(mixed), (3.4, 2.6), most_columns=3, sharey=True)
    for panel, stage in zip(axes, mixed, strict=True):
        names = columns[stage.name]
        for name, colour in zip(names, stage_colours(len(names)), strict=True):
            _band(panel, aligned(stage.runs, name, CURVE_POINTS), colour, name.split("/")[1])
        panel.set_ylim(0, 1.03)
        _label(panel, stage.name, "student's weight")
    _legend(axes[0], beside=False)
    return figure


def reference_table(stages: Sequence[Stage]) -> pd.DataFrame:
    """Mean curves, small enough to ship."""
    curves = {stage.name: aligned(stage.runs, "episode_return", REFERENCE_POINTS).mean(axis=1) for stage in stages}
    return pd.concat(curves, names=["stage", "frames"]).rename("episode_return").reset_index()


def _mixing_columns(stage: Stage) -> list[str]:
    """Those of any seed: a graft mixes only on the seeds where no start by name wins its trial."""
    names = dict.fromkeys(str(name) for run in stage.runs for name in run.curves)
    return [name for name in names if name.startswith("mixing_weight/")]


def _reference(stage: Stage) -> pd.DataFrame | None:
    table = _references().get(stage.reference[0]) if stage.reference else None
    return None if table is None or stage.reference is None else table[table["stage"] == stage.reference[1]]


@cache
def _references() -> dict[str, pd.DataFrame]:
    shipped = (files("skillgraft.configs") / "reference").iterdir()
    return {path.name.removesuffix(".csv"): pd.read_csv(str(path)) for path in shipped if path.name.endswith(".csv")}


def _band(panel: Axes, table: pd.DataFrame, colour: Any, label: str) -> None:
    if len(table):
        panel.plot(table.index, table.mean(axis=1), color=colour, label=f" {label}", marker="." * (len(table) == 1))
        panel.fill_between(table.index, table.min(axis=1), table.max(axis=1), color=colour, alpha=0.18, linewidth=0)


def _label(panel: Axes, title: str, quantity: str) -> None:
    panel.set(title=title, xlabel="frames", ylabel=quantity)
    panel.set_xlim(left=0)
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    panel.locator_params(nbins=5)


def _legend(panel: Axes, beside: bool) -> None:
    if 0 < len(panel.get_legend_handles_labels()[0]) <= MOST_LEGEND_ENTRIES:
        panel.legend(loc="upper left" if beside else "best", bbox_to_anchor=(1, 1) if beside else None)
