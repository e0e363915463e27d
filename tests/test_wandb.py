"""The real client, offline. What it wrote is read back from its own log files."""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import GRID, TINY, rows, start, summary
from test_resuming import signal_at
from wandb.proto.wandb_internal_pb2 import Record

FILE_HEADER, BLOCK, CHUNK_HEADER = 7, 32768, 7
WHOLE, LAST = 1, 4
SWEEP = Path(__file__).parents[1] / "docs" / "examples" / "wandb-sweep.yaml"


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))


def records(run, kind):
    """The files are in LevelDB's log format: records cut into chunks that never cross a block."""
    found = []
    for path in sorted(run.glob("wandb/offline-run-*/*.wandb")):
        content, place, pending = path.read_bytes(), FILE_HEADER, b""
        while place + CHUNK_HEADER <= len(content):
            _, length, part = struct.unpack_from("<IHB", content, place)
            place += CHUNK_HEADER + length
            pending += content[place - length : place]
            if part in (WHOLE, LAST):
                found.append(Record.FromString(pending))
                pending = b""
            place += (left := -place % BLOCK) * (left < CHUNK_HEADER)
    return [getattr(record, kind) for record in found if record.WhichOneof("record_type") == kind]


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def status_of(*words):
    process = start(*words)
    process.join()
    return process.exitcode


def test_a_resumed_run_is_one_run_with_its_settings_curve_figures_and_checkpoint(tmp_path):
    run = tmp_path / "run"
    words = ["fit", *GRID, *TINY, "--data.total_frames=640", "--wandb=robots", "--out", run]
    assert status_of(*words, signal_at(1)) == 143 and status_of(*words) == 0
    first, second = records(run, "run")
    assert first.run_id == second.run_id and first.project == "robots"
    assert as_dict(first.config.update)["data"]["total_frames"] == 640
    *curve, figures = (as_dict(each.item) for each in records(run, "history"))
    assert [(row["frames"], row["entropy"]) for row in curve] == [
        (int(row["frames"]), float(row["entropy"])) for row in rows(run)
    ]
    assert {metric.step_metric for metric in records(run, "metric") if metric.glob_name} == {"frames"}
    assert any(key.startswith("figures/curves") for key in figures) and list(run.glob("wandb/**/curves*.png"))
    final = as_dict(item for each in records(run, "summary") for item in each.update)
    assert final["evaluation/return"] == summary(run)["return"]
    (artifact,) = records(run, "artifact")
    assert [(each.path, each.size) for each in artifact.manifest.contents] == [
        ("last.ckpt", (run / "last.ckpt").stat().st_size)
    ]


def test_a_recipes_stages_and_seeds_are_grouped(tmp_path):
    out = tmp_path / "study"
    words = ["--only=source", "--scale=0.001", "--seeds", 0, 1, "--wandb=robots", "--out", out]
    assert status_of("run", "gridworld", *words) == 0
    logged = [records(out / "source" / f"seed-{seed}", "run")[0] for seed in (0, 1)]
    assert [(each.run_group, each.job_type, each.display_name) for each in logged] == [
        ("study", "source", f"source/seed-{seed}") for seed in (0, 1)
    ]
    assert logged[0].run_id != logged[1].run_id


def test_without_the_flag_the_client_is_never_started(runs):
    assert not list(runs("grid").glob("wandb*"))


def test_the_example_sweeps_command_trains_as_an_agent_calls_it(tmp_path):
    *command, macro = yaml.safe_load(SWEEP.read_bytes())["command"]
    assert macro == "${args}"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"WANDB_RUN_ID": "chosen", "WANDB_SWEEP_ID": "sweep", "PATH": path}
    arguments = ["--model.lr=0.0002", "--seed_everything=101", "--data.total_frames=1"]
    subprocess.run([*command, *arguments], cwd=tmp_path, env=environment, check=True)
    run = tmp_path / "runs" / "sweep" / "chosen"
    assert records(run, "run")[0].run_id == "chosen" and float(rows(run)[0]["lr"]) == 0.0002
