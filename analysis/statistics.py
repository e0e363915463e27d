"""Summaries over seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skillgraft.analysis.runs import Run, Stage

FEWEST_SEEDS_FOR_INTERVAL = 3
RESAMPLES = 2000
FINAL_SHARE = 0.05
CURVE_POINTS = 200


class Estimate(NamedTuple):
    """The interquartile mean and its 95% bootstrap interval, which is not a number if there are too few seeds."""

    centre: float
    low: float
    high: float


def interquartile_mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    return stats.trim_mean(values, 0.25, axis=axis)


def estimate(values: np.ndarray) -> Estimate:
    centre = float(interquartile_mean(values))
    if len(values) < FEWEST_SEEDS_FOR_INTERVAL:
        return Estimate(centre, np.nan, np.nan)
    if np.ptp(values) == 0:
        return Estimate(centre, centre, centre)
    result = stats.bootstrap((values,), interquartile_mean, n_resamples=RESAMPLES, method="percentile", rng=0)
    return Estimate(centre, *map(float, result.confidence_interval))


def aligned(runs: Sequence[Run], column: str, points: int | None = None) -> pd.DataFrame:
    """Each run's `column` at common frame counts, `[frames, runs]`, and not a number outside its own span."""
    curves = [curve for run in runs if column in run.curves and len(curve := run.curves[column].dropna())]
    if not curves:
        return pd.DataFrame()
    frames = np.unique(np.concatenate([curve.index for curve in curves]))
    if points and len(frames) > points:
        frames = frames[np.linspace(0, len(frames) - 1, points).round().astype(int)]
    columns = [np.interp(frames, curve.index, curve, left=np.nan, right=np.nan) for curve in curves]
    return pd.DataFrame(np.stack(columns, -1), index=frames)


def area_under_curve(run: Run) -> float:
    """`episode_return` averaged over frames, from the first finished episode on."""
    curve = run.curves["episode_return"].dropna()
    if len(curve) < 2:
        return float(curve.mean())
    return float(np.trapezoid(curve, curve.index) / (curve.index[-1] - curve.index[0]))


def mean_curve(stage: Stage) -> pd.Series:
    """`episode_return` averaged over the finished runs, wherever all of them have one."""
    table = aligned([run for run in stage.runs if run.summary], "episode_return").dropna()
    return table.mean(axis=1) if len(table) else pd.Series(dtype=float)


def final_return(stage: Stage) -> float:
    """The mean curve over the last 5% of training."""
    curve = mean_curve(stage)
    return float(curve[curve.index >= (1 - FINAL_SHARE) * curve.index[-1]].mean()) if len(curve) else np.nan


def frames_to_reach(stage: Stage, level: float) -> float:
    """When the mean curve first reaches `level`. Infinite if it never does."""
    curve = mean_curve(stage)
    if not len(curve) or np.isnan(level):
        return np.nan
    return float(curve.index[curve >= level][0]) if (curve >= level).any() else np.inf


def sooner(stage: Stage, baseline: Stage) -> float:
    """The baseline's frames over the frames that `stage` takes to reach its final return. Zero means never."""
    curve, level = mean_curve(baseline), final_return(baseline)
    if not level > curve.min():  # Anything would at once reach a baseline that learned nothing.
        return np.nan
    return float(curve.index[-1] / frames_to_reach(stage, level))
