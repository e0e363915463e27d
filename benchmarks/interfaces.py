"""Seconds for what users call around training. Run it on an idle machine."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import gymnasium

from skillgraft.modules import load_policy

COMMAND = [sys.executable, "-m", "skillgraft.cli"]
RECORDED_RUN = Path(__file__).parents[1] / "docs/results/centipede/scratch/seed-0"
REPEATS = 3


def command_seconds(*words: object) -> float:
    began = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, words)], check=True, capture_output=True)
    return time.perf_counter() - began


def first_update_seconds(out: Path) -> float:
    """Until the first row of metrics, of a budget that is long enough to be compiled."""
    began, metrics = time.perf_counter(), out / "metrics.csv"
    words = ["fit", "--config=ant-locomotion", f"--out={out}"]
    with subprocess.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (metrics.exists() and metrics.read_text().count("\n") > 1):
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        process.terminate()
    return seconds


def many_runs(run: Path, home: Path, stages: int, seeds: int) -> Path:
    """Finished runs of 1M frames, each with a whole configuration. A single seed makes them loose runs."""
    for stage in range(stages):
        for seed in range(seeds):
            folder = home / f"stage-{stage}" / (f"seed-{seed}" if seeds > 1 else "")
            shutil.copytree(RECORDED_RUN, folder)
            shutil.copy(run / "config.yaml", folder)
    return home


def main(home: Path) -> None:
    first_update_seconds(run := home / "run")  # Warms the compiler's cache.
    policy = load_policy(run)
    observation = gymnasium.make("skillgraft.envs:skillgraft/Ant-v0").reset(seed=0)[0]
    grouped, loose = many_runs(run, home / "grouped", 20, 10), many_runs(run, home / "loose", 200, 1)
    timings = {
        "`skillgraft --help`": lambda _: command_seconds("--help"),
        "`fit`, to its first update": lambda repeat: first_update_seconds(home / f"again-{repeat}"),
        "`evaluate`": lambda _: command_seconds("evaluate", run),
        "`report`, 20 stages of 10 seeds": lambda _: command_seconds("report", grouped, "--out", home / "a.html"),
        "`report`, 200 separate runs": lambda _: command_seconds("report", loose, "--out", home / "b.html"),
        "`load_policy`": lambda _: timeit.timeit(lambda: load_policy(run), number=1),
        "One `act`": lambda _: timeit.timeit(lambda: policy.act(observation), number=1000) / 1000,
    }
    print("| Call | Seconds |\n|---|---|")
    for name, timing in timings.items():
        print(f"| {name} | {statistics.median(map(timing, range(REPEATS))):.2g} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
