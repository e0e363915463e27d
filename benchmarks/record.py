"""Add a recipe's finished runs to `docs/results`, and redraw its figures and reference curves from all that is there.

Stages and seeds may be recorded at different times. After changing a recipe, delete its folder there first.
`--weights` keeps those stages' checkpoints too, so that others can start from the same teachers.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np

from skillgraft.analysis import tables
from skillgraft.analysis.curve_figures import reference_table
from skillgraft.analysis.report import write_figures
from skillgraft.analysis.runs import ARRAYS_FILE, METRICS_FILE, RECIPE_FILE, SUMMARY_FILE, Run, find_stages
from skillgraft.modules.checkpoint import FILE_NAME

ROOT = Path(__file__).parents[1]
KEPT_COLUMNS = "^(episode_return$|mixing_weight/)"


def store(run: Run, metrics: dict[str, float], folder: Path) -> None:
    """What a report needs of a run, without its weights."""
    folder.mkdir(parents=True, exist_ok=True)
    run.curves.filter(regex=KEPT_COLUMNS).to_csv(folder / METRICS_FILE, float_format="%.5g")
    (folder / SUMMARY_FILE).write_text(json.dumps(metrics, indent=2) + "\n")
    if run.arrays:
        halved = {name: each.astype(np.float16) if name == "traces" else each for name, each in run.arrays.items()}
        np.savez_compressed(folder / ARRAYS_FILE, **halved)


def record(folder: Path, with_weights: list[str]) -> None:
    recipe = json.loads((folder / RECIPE_FILE).read_bytes())
    if not recipe["as_shipped"]:
        raise SystemExit(f"{folder} is not a shipped recipe that was run unchanged.")
    home = ROOT / "docs" / "results" / recipe["name"]
    stages = find_stages([folder])
    runs = {(stage.name, run.seed): run for stage in stages for run in stage.runs}
    for (stage, seed), rows in tables.results(stages).groupby(["stage", "seed"]):
        run, place = runs[stage, seed], home / stage / f"seed-{seed}"
        if not (run.folder.is_symlink() and place.exists()):  # A run that was only lent must not replace a record.
            store(run, dict(zip(rows["metric"], rows["value"], strict=True)), place)
            if stage in with_weights:
                shutil.copy(run.folder / FILE_NAME, place)
    (home / RECIPE_FILE).write_text(json.dumps({"baselines": recipe["baselines"]}, indent=2) + "\n")
    stages = find_stages([home])
    reference_table(stages).to_csv(ROOT / "configs/reference" / f"{home.name}.csv", index=False, float_format="%.7g")
    for picture in write_figures(stages, home).values():
        picture.with_suffix(".pdf").unlink()
    print(tables.headline(tables.summary(tables.results(stages)), tables.comparisons(stages)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", nargs="+", default=[], metavar="STAGE")
    arguments = parser.parse_args()
    record(arguments.folder, arguments.weights)
