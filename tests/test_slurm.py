"""Against a real Slurm, wherever `sinfo` answers. docs/running-at-scale.md says how to start one on one machine."""

import shutil
import subprocess

import pytest
from conftest import assert_same_weights, rows, start, weights
from test_recipes import SMALL, written
from test_resuming import wait_until

needs_slurm = pytest.mark.skipif(
    not shutil.which("sinfo") or subprocess.run(["scontrol", "ping"], capture_output=True, check=False).returncode,
    reason="needs a running Slurm",
)


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "small.yaml").write_text(SMALL)
    return tmp_path / "small.yaml"


@pytest.mark.slow
@needs_slurm
def test_stages_on_slurm_give_the_runs_that_they_give_here(command, tmp_path, recipe):
    assert command("run", recipe, "--out", tmp_path / "here").status == 0
    words = ["--executor=slurm", "--slurm=cpus-per-task=1", "--slurm=time=10"]
    assert command("run", recipe, *words, "--out", tmp_path / "there").status == 0
    assert set(written(tmp_path / "there")) == {"first", "second", "apart"}
    assert_same_weights(*(weights(tmp_path / place / "second/seed-0") for place in ("here", "there")))


@pytest.mark.slow
@needs_slurm
def test_a_job_that_is_warned_saves_goes_back_in_the_queue_and_finishes(tmp_path, recipe):
    folder = tmp_path / "apart/seed-0"
    words = ["--executor=slurm", "--slurm=job-name=requeued", "--only=apart", "--scale=200"]
    process = start("run", recipe, *words, "--out", tmp_path)
    wait_until(lambda: (folder / "metrics.csv").exists() and rows(folder), process)
    subprocess.run(["scancel", "--signal=USR2", "--name=requeued"], check=True)
    process.join()
    log = "".join(path.read_text() for path in tmp_path.glob(".slurm/*.err"))
    assert process.exitcode == 0 and "Stopped by SIGUSR2" in log and "Resuming from" in log
    assert [int(row["frames"]) for row in rows(folder)] == list(range(128, 51_201, 128))


def test_without_slurm_the_cause_is_named(command, tmp_path, recipe, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = command("run", recipe, "--executor=slurm", "--out", tmp_path)
    assert result.status == 2 and "found no Slurm" in result.err
