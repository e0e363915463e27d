"""Results as tables."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from skillgraft.analysis import statistics
from skillgraft.analysis.metrics import heading_difference
from skillgraft.analysis.runs import Run, Stage

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
PRINTED = ("return", "success", "distance", "coverage", "cell_information", "distinct_cells", "zero_shot_success")


def results(stages: Sequence[Stage]) -> pd.DataFrame:
    """Every metric of every finished run."""
    finished = [(stage, run) for stage in stages for run in stage.runs if run.summary]
    by_folder: dict[Path | None, Run] = {run.folder.resolve(): run for _, run in finished}
    rows = []
    for stage, run in finished:
        metrics = run.summary | {"area_under_curve": statistics.area_under_curve(run)}
        teacher = by_folder.get(run.teacher) if "coverage" in metrics else None
        if teacher and "coverage" in teacher.summary:
            moves = (each.arrays["traces"][:, -1] - each.arrays["traces"][:, 0] for each in (run, teacher))
            metrics["heading_difference"] = heading_difference(*moves)
        rows += [(stage.name, run.seed, metric, value) for metric, value in metrics.items()]
    return pd.DataFrame(rows, columns=["stage", "seed", "metric", "value"]).dropna()


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Each metric over seeds: the median, and the interquartile mean with its interval."""
    rows = [
        (stage, metric, len(values), values.median(), *statistics.estimate(values.to_numpy(float)))
        for (stage, metric), values in results.groupby(["stage", "metric"], sort=False)["value"]
    ]
    return pd.DataFrame(rows, columns=["stage", "metric", "seeds", "median", "interquartile_mean", "low", "high"])


def comparisons(stages: Sequence[Stage]) -> pd.DataFrame:
    """Each stage that has a baseline, against it."""
    by_name = {stage.name: stage for stage in stages}
    rows = []
    for stage in stages:
        if stage.baseline in by_name and stage.baseline != stage.name:
            baseline = by_name[stage.baseline]
            level = statistics.final_return(baseline)
            reached = (statistics.frames_to_reach(stage, level), statistics.sooner(stage, baseline))
            rows.append((stage.name, baseline.name, statistics.final_return(stage), level, *reached))
    columns = ["stage", "baseline", "final_return", "baseline_final_return", "frames_to_baseline", "sooner"]
    return pd.DataFrame(rows, columns=columns).dropna()


def headline(summary: pd.DataFrame, comparisons: pd.DataFrame) -> str:
    """Medians of the main metrics, for the terminal."""
    if summary.empty:
        return "No run has finished yet."
    medians = summary.pivot_table("median", "stage", "metric", sort=False)
    table = medians[[name for name in (*PRINTED, "frames", "pretraining_frames") if name in medians]].copy()
    table.insert(0, "seeds", summary.groupby("stage")["seeds"].max())
    if len(comparisons):
        table["sooner"] = comparisons.set_index("stage")["sooner"]
    return "Medians over seeds:\n" + table.map(number).rename_axis(index=None, columns=None).to_string()


def number(value: float) -> str:
    if not np.isfinite(value):
        return "never" if value > 0 else ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def as_csv(table: pd.DataFrame) -> str:
    """A name that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell)
    text = io.StringIO()
    safe.to_csv(text, index=False, float_format="%.10g", lineterminator="\n")
    return text.getvalue()
