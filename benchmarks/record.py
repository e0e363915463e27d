"""Store a finished recipe's results and figures in the docs, and its mean curves in the package."""

import argparse
import shutil
import tempfile
from pathlib import Path

from skillgraft.analysis import tables
from skillgraft.analysis.curve_figures import reference_table
from skillgraft.analysis.report import write_figures
from skillgraft.analysis.runs import find_stages

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "docs" / "results"


def record(folder: Path) -> None:
    stages = find_stages([folder])
    if not all(stage.reference and all(run.summary for run in stage.runs) for stage in stages):
        raise SystemExit(f"{folder} is unfinished, or is not a shipped recipe that was run unchanged.")
    name = stages[0].reference[0]
    reference_table(stages).to_csv(ROOT / "configs" / "reference" / f"{name}.csv", index=False, float_format="%.5g")
    results = tables.results(stages)
    (RESULTS / f"{name}.csv").write_text(tables.as_csv(results), encoding="utf-8")
    for stage in stages:
        stage.reference = None  # These curves are the reference.
    with tempfile.TemporaryDirectory() as scratch:
        for picture in write_figures(stages, Path(scratch), f"{name}-").values():
            shutil.copy(picture, RESULTS)
    print(tables.headline(tables.summary(results), tables.comparisons(stages)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    record(parser.parse_args().folder)
