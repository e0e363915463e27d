"""The commands that read finished runs. Each imports what it needs, to start quickly."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path


def evaluate(arguments: Namespace) -> None:
    import torch

    from skillgraft.analysis.evaluation import evaluate

    torch.set_num_threads(1)
    print(json.dumps(evaluate(arguments.run, arguments.episodes, arguments.seed, arguments.allow).metrics))


def report(arguments: Namespace) -> None:
    folders = [Path(folder).expanduser() for folder in arguments.folders]
    home = folders[0] if len(folders) == 1 and folders[0].is_dir() else Path()
    publish_report(
        folders, Path(arguments.out).expanduser() if arguments.out else home / "report.html", arguments.baseline
    )


def publish_report(folders: Sequence[Path], page: Path, baseline: str | None = None) -> None:
    from skillgraft.analysis.report import write_report

    written = write_report(folders, page, baseline)
    print(written.table, "", *(f"Figure: {path}" for path in written.figures), f"Report: {page}", sep="\n")


def render(arguments: Namespace) -> None:
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo reads this when it is imported.
    from skillgraft.analysis.video import write_video

    print(write_video(arguments.run, arguments.to, arguments.skill, arguments.steps, arguments.seed, arguments.allow))


def export(arguments: Namespace) -> None:
    from skillgraft.analysis.export import export_policy

    print(export_policy(arguments.run, arguments.to, arguments.allow))


def import_sb3(arguments: Namespace) -> None:
    from skillgraft.cli.sb3_run import write_imported_run

    print(write_imported_run(Path(arguments.model), arguments.env, arguments.normalize, Path(arguments.out)))
