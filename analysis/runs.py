"""Finding run folders, finished or not, and reading what they hold."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from skillgraft.envs import UsageError

CONFIG_FILE, METRICS_FILE, SUMMARY_FILE, ARRAYS_FILE = "config.yaml", "metrics.csv", "summary.json", "evaluation.npz"
RECIPE_FILE = "recipe.json"


@dataclass
class Run:
    folder: Path

    @property
    def seed(self) -> str:
        if numbered := re.fullmatch(r"seed-(\d+)", self.folder.name):
            return numbered[1]
        return str(self.config.get("seed_everything", ""))

    @property
    def teacher(self) -> Path | None:
        """The folder of its one teacher, if it names one."""
        named = self.config.get("model", {}).get("init_args", {}).get("teacher")
        if not isinstance(named, str):
            return None
        in_recipe = self.folder.parent.parent.joinpath(*Path(named).parts[-2:])  # The recipe's folder may have moved.
        return (in_recipe if in_recipe.exists() else Path(named)).resolve()

    @cached_property
    def config(self) -> dict:
        path = self.folder / CONFIG_FILE
        return yaml.safe_load(path.read_bytes()) if path.exists() else {}

    @cached_property
    def curves(self) -> pd.DataFrame:
        """`metrics.csv`, indexed by frames. A line that is still being written is left out."""
        content = (self.folder / METRICS_FILE).read_bytes()
        try:
            return pd.read_csv(BytesIO(content[: content.rfind(b"\n") + 1]), index_col="frames").astype(float)
        except ValueError as error:
            raise UsageError(f"{self.folder / METRICS_FILE} is not a run's table of metrics: {error}") from error

    @cached_property
    def summary(self) -> dict[str, float]:
        """Empty until the run has finished."""
        return _read_json(self.folder / SUMMARY_FILE)

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        path = self.folder / ARRAYS_FILE
        return dict(np.load(path)) if self.summary and path.exists() else {}


@dataclass
class Stage:
    """Runs that differ only in their seed.

    Attributes:
        baseline: The name of the stage that this one is compared with.
        reference: The shipped recipe and stage whose curve belongs behind this one's.
    """

    name: str
    runs: list[Run]
    baseline: str | None = None
    reference: tuple[str, str] | None = None

    def values(self, metric: str) -> np.ndarray:
        return np.array([run.summary[metric] for run in self.runs if metric in run.summary], float)

    def typical_run(self) -> Run | None:
        """The finished run in the middle, by its main metric. Figures show this one, never the best."""
        finished = [run for run in self.runs if run.summary]
        metrics = ("cell_information", "coverage", "return")
        finished.sort(key=lambda run: next((run.summary[name] for name in metrics if name in run.summary), 0))
        return finished[(len(finished) - 1) // 2] if finished else None


def find_stages(places: Sequence[Path], baseline: str | None = None) -> list[Stage]:
    """The stages in run folders, stage folders and recipe folders. Equal names are told apart by their paths."""
    groups: dict[Path, dict[Path, Run]] = {}
    for place in places:
        root = (place.parent if place.is_file() else place).resolve()
        patterns = (METRICS_FILE, f"*/{METRICS_FILE}", f"*/seed-*/{METRICS_FILE}")
        found = sorted(path.parent for pattern in patterns for path in root.glob(pattern))
        if not found:
            raise UsageError(f"There are no runs in {place}: no {METRICS_FILE} is in it or in its stages' folders.")
        for folder in found:
            groups.setdefault(folder.parent if folder.name.startswith("seed-") else folder, {})[folder] = Run(folder)
    recipes = {parent: _read_json(parent / RECIPE_FILE) for parent in dict.fromkeys(home.parent for home in groups)}
    depth = next(n for n in range(1, 256) if len({home.parts[-n:] for home in groups}) == len(groups))
    names = {home: "/".join(home.parts[-depth:]) for home in groups}

    def position(home: Path) -> tuple[int, int]:
        order = [*recipes[home.parent].get("baselines", {}), home.name.split(",")[0]]
        return list(recipes).index(home.parent), order.index(order[-1])

    stages = []
    for home in sorted(groups, key=position):
        recipe = recipes[home.parent]
        theirs = recipe.get("baselines", {}).get(home.name.split(",")[0])
        reference = (recipe["name"], home.name) if recipe.get("as_shipped") else None
        runs = sorted(groups[home].values(), key=lambda run: int(run.seed or 0))
        stages.append(Stage(names[home], runs, baseline or (theirs and names.get(home.parent / theirs)), reference))
    if baseline and baseline not in names.values():
        raise UsageError(f"There is no stage {baseline!r} to be the baseline. There are {', '.join(names.values())}.")
    return stages


def _read_json(path: Path) -> dict:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}") from error
