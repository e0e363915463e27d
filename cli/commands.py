"""The commands that read finished runs. Each imports what it needs, to start quickly."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from skillgraft.cli.process import import_quickly


def evaluate(arguments: Namespace) -> None:
    evaluation = import_quickly("skillgraft.analysis.evaluation")
    import_quickly("torch").set_num_threads(1)  # More would spin, and slow the simulator.
    print(json.dumps(evaluation.evaluate(arguments.run, arguments.episodes, arguments.seed, arguments.allow).metrics))


def report(arguments: Namespace) -> None:
    folders = [Path(folder).expanduser() for folder in arguments.folders]
    home = folders[0] if len(folders) == 1 and folders[0].is_dir() else Path()
    publish_report(
        folders, Path(arguments.out).expanduser() if arguments.out else home / "report.html", arguments.baseline
    )


def publish_report(folders: Sequence[Path], page: Path, baseline: str | None = None) -> None:
    written = import_quickly("skillgraft.analysis.report").write_report(folders, page, baseline)
    print(written.table, "", *(f"Figure: {path}" for path in written.figures), f"Report: {page}", sep="\n")


def render(arguments: Namespace) -> None:
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo reads this when it is imported.
    video = import_quickly("skillgraft.analysis.video")
    print(
        video.write_video(
            arguments.run, arguments.to, arguments.skill, arguments.steps, arguments.seed, arguments.allow
        )
    )


def export(arguments: Namespace) -> None:
    print(import_quickly("skillgraft.analysis.export").export_policy(arguments.run, arguments.to, arguments.allow))


def import_sb3(arguments: Namespace) -> None:
    converter = import_quickly("skillgraft.cli.sb3_run")
    print(converter.write_imported_run(Path(arguments.model), arguments.env, arguments.normalize, Path(arguments.out)))
