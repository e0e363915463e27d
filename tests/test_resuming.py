import errno
import os
import random
import shutil
import signal
import time

import pytest
from conftest import ANT, GRID, PHASES, SKILLS, TINY, assert_same_weights, fit, rows, start, summary, weights
from lightning import Callback

from skillgraft.modules import load_policy


class SignalAt(Callback):
    def __init__(self, rollout: int, number: int = int(signal.SIGTERM), rank: int = 0):
        self.rollout, self.number, self.rank = rollout, number, rank

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        if (batch_idx, trainer.global_rank) == (self.rollout, self.rank):
            os.kill(os.getpid(), self.number)


def signal_at(rollout, number=signal.SIGTERM, rank=0):
    arguments = f"{{rollout: {rollout}, number: {int(number)}, rank: {rank}}}"
    return f"--trainer.callbacks={{class_path: test_resuming.SignalAt, init_args: {arguments}}}"


def assert_same_run(one, other):
    assert_same_weights(weights(one), weights(other))
    assert rows(one, timings=False) == rows(other, timings=False)
    assert summary(one) | {"seconds": 0} == summary(other) | {"seconds": 0}


def wait_until(condition, process):
    while not condition() and process.is_alive():
        time.sleep(0.002)


@pytest.mark.parametrize("phase", PHASES)
def test_a_stopped_and_resumed_run_is_identical(command, tmp_path, runs, phase):
    words = ["fit", *runs.words(phase), "--data.total_frames=1024", "--out", tmp_path]
    stopped = command(*words, signal_at(1))
    assert stopped.status == 128 + signal.SIGTERM and "Stopped by SIGTERM" in stopped.err
    assert len(rows(tmp_path)) == 2 and not (tmp_path / "summary.json").exists()
    assert command(*words).status == 0
    assert_same_run(tmp_path, runs(phase))


@pytest.mark.parametrize("objective", ["VALOR", "DADS", "METRA"])
def test_objectives_keep_their_memory_across_a_resume(command, tmp_path, objective):
    words = [*SKILLS, "--model.features=WholeState", f"--model.objective={objective}", *GRID, *TINY]
    command("fit", *words, "--data.total_frames=700", "--out", tmp_path / "a", signal_at(2))
    assert_same_run(*(fit(tmp_path / name, *words, frames=700) for name in "ab"))


@pytest.mark.slow
def test_a_compiled_loss_that_draws_noise_resumes_identically(command, tmp_path):
    words = [*SKILLS, "--model.features=WholeState", "--model.objective=DIAYN", "--model.objective.noise=0.5"]
    words += [*ANT, *TINY, "--model.compile=true"]
    command("fit", *words, "--data.total_frames=700", "--out", tmp_path / "a", signal_at(2))
    assert_same_run(*(fit(tmp_path / name, *words, frames=700) for name in "ab"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1])
def test_ctrl_c_and_slurms_warning_save_too(command, tmp_path, number):
    assert command("fit", *GRID, *TINY, "--out", tmp_path, signal_at(0, number)).status == 128 + number
    assert load_policy(tmp_path).checkpoint.frames == 128


@pytest.mark.parametrize("phase", PHASES)
def test_kills_at_random_moments_lose_nothing(tmp_path, runs, phase):
    """Three kills for each phase. A checkpoint follows every rollout, so many land inside a write."""
    words = [*runs.words(phase), "--checkpoint_seconds=0"]
    expected, chance = runs(phase), random.Random(phase)
    checkpoint = tmp_path / "last.ckpt"
    for kill in range(3):
        process = start("fit", *words, "--data.total_frames=1024", "--out", tmp_path)
        if kill == 0:
            wait_until(checkpoint.exists, process)
        else:
            goal = min(2 * kill - 1, len(rows(expected)))
            wait_until(lambda goal=goal: (tmp_path / "metrics.csv").exists() and len(rows(tmp_path)) >= goal, process)
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        process.join()
        load_policy(tmp_path)
    assert_same_run(fit(tmp_path, *words, frames=1024), expected)


def test_a_finished_run_is_left_alone_and_a_larger_budget_trains_on(command, tmp_path, runs):
    run = shutil.copytree(runs("grid"), tmp_path / "moved")
    before = (run / "last.ckpt").read_bytes()
    assert "is finished" in command("fit", *GRID, *TINY, "--data.total_frames=1024", "--out", run).err
    assert (run / "last.ckpt").read_bytes() == before
    fit(run, *GRID, *TINY, frames=1280)
    assert rows(run)[:8] == rows(runs("grid")) and summary(run)["frames"] == 1280
    assert float(rows(run)[8]["lr"]) == pytest.approx(1e-3 * 256 / 1280)
    assert float(rows(run)[8]["seconds"]) > float(rows(run)[7]["seconds"])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--model.gamma=0.5", "--data.env.max_steps=9"], ["model.gamma: 0.99 there, 0.5 here", "data.env.max_steps"]),
        (["--seed_everything=3"], ["seed_everything"]),
        (["--data.total_frames=512"], ["data.total_frames"]),
        (ANT, ["ShadowGrid there"]),
    ],
)
def test_other_settings_are_refused_and_nothing_is_overwritten(command, tmp_path, runs, change, named):
    run = shutil.copytree(runs("grid"), tmp_path / "run")
    result = command("fit", *GRID, *TINY, "--data.total_frames=1024", *change, "--out", run)
    assert result.status == 2 and all(each in result.err for each in named)
    assert all(path.read_bytes() == (runs("grid") / path.name).read_bytes() for path in run.iterdir())


def test_a_users_own_file_in_the_folder_is_not_overwritten(command, tmp_path):
    (tmp_path / "config.yaml").write_text("data: {env: ShadowGrid}  # mine")
    result = command("fit", "--config", tmp_path / "config.yaml", "--out", tmp_path)
    assert result.status == 2 and (tmp_path / "config.yaml").read_text().endswith("# mine")


def test_ckpt_path_goes_on_in_another_folder(command, tmp_path, runs):
    command("fit", *GRID, *TINY, "--data.total_frames=1024", "--out", tmp_path / "a", signal_at(2))
    origin = f"--ckpt_path={tmp_path / 'a' / 'last.ckpt'}"
    for _ in range(2):
        assert command("fit", origin, "--out", tmp_path / "b").status == 0
    assert_same_run(tmp_path / "b", runs("grid"))
    assert command("fit", origin, "--model.lr=0.01", "--out", tmp_path / "c").status == 0
    assert float(rows(tmp_path / "c")[3]["lr"]) == pytest.approx(0.01 * 5 / 8)
    refused = command("fit", origin, "--model.network.hidden_sizes=[8]", "--out", tmp_path / "d")
    assert refused.status == 2 and "model.network" in refused.err


def test_a_second_process_on_a_folder_is_refused(command, tmp_path):
    words = ["fit", *GRID, *TINY, "--data.total_frames=1e9", "--out", tmp_path]
    first = start(*words)
    wait_until((tmp_path / "metrics.csv").exists, first)
    second = command(*words)
    first.terminate()
    first.join()
    assert second.status == 2 and "Another process is using" in second.err
    assert first.exitcode == 128 + signal.SIGTERM


def test_a_full_disk_leaves_the_last_good_checkpoint(command, tmp_path, monkeypatch):
    def fsync(descriptor):
        if (tmp_path / "metrics.csv").exists() and len(rows(tmp_path)) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    result = command("fit", *GRID, *TINY, "--checkpoint_seconds=0", "--out", tmp_path)
    assert result.status == 1 and "No space left on device" in result.err and "Traceback" not in result.err
    assert load_policy(tmp_path).checkpoint.frames == 256 and not list(tmp_path.glob("*partial"))


def test_an_unwritable_folder_is_refused_at_once(command, tmp_path):
    (tmp_path / "file").touch()
    result = command("fit", *GRID, "--out", tmp_path / "file" / "run")
    assert result.status == 2 and "Cannot write to" in result.err
