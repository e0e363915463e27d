import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from conftest import ANT, GRID, PHASES, TINY, assert_same_weights, fit, rows, summary, weights
from lightning import Callback
from test_resuming import assert_same_run, signal_at

TWO = ["--trainer.accelerator=cpu", "--trainer.devices=2"]
DUMP = "--trainer.callbacks+=test_distributed.DumpEachRank"


class DumpEachRank(Callback):
    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        state = {name: value for name, value in module.state_dict().items() if torch.is_tensor(value)}
        torch.save(
            {"weights": state, "sample": batch["sample"], "observation": batch["observation"]},
            Path(trainer.default_root_dir) / f"rank-{trainer.global_rank}",
        )


def launch(out, *words, frames=1024, through=("-m",)):
    words = ["fit", *map(str, words), f"--data.total_frames={frames}", f"--out={out}"]
    return subprocess.Popen([sys.executable, *through, "skillgraft.cli", *words])


def assert_ranks_agree(run):
    first, second = (torch.load(run / f"rank-{rank}", map_location="cpu") for rank in (0, 1))
    assert_same_weights(first["weights"], second["weights"])
    assert_same_weights(first["weights"], weights(run))
    for name in ("sample", "observation"):
        assert not any(torch.equal(ours, theirs) for ours in first[name] for theirs in second[name])


@pytest.mark.parametrize("phase", [p if p == "graft" else pytest.param(p, marks=pytest.mark.slow) for p in PHASES])
def test_ranks_share_weights_and_normalisers_but_no_stream(tmp_path, runs, phase):
    assert launch(tmp_path, *runs.words(phase), *TWO, DUMP).wait(300) == 0
    assert_ranks_agree(tmp_path)
    assert [row["frames"] for row in rows(tmp_path)] == [row["frames"] for row in rows(runs(phase))]


def test_a_signal_to_one_rank_stops_both_and_the_run_resumes_exactly(command, tmp_path, runs):
    words = [*runs.words("ant-skills"), *TWO]
    assert launch(tmp_path / "whole", *words, DUMP).wait(300) == 0
    assert_ranks_agree(tmp_path / "whole")
    assert launch(tmp_path / "parts", *words, signal_at(2, rank=1)).wait(300) == 128 + signal.SIGTERM
    assert launch(tmp_path / "parts", *words).wait(300) == 0
    assert_same_run(tmp_path / "parts", tmp_path / "whole")
    alone = command("fit", *runs.words("ant-skills"), "--data.total_frames=1300", "--out", tmp_path / "parts")
    assert alone.status == 0 and "the number of ranks or copies has changed" in alone.err


def test_two_torchrun_nodes_learn_as_one_process_does(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    words = [*GRID, "--data.num_envs=64", "--data.rollout_length=32", "--model.minibatch_size=512", "--model.gamma=0.9"]
    words += [
        "--model.lr=3e-3",
        "--model.entropy_coeff=0.03",
        "--trainer.num_nodes=2",
        "--trainer.accelerator=cpu",
        DUMP,
    ]
    torchrun = ["-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    nodes = [launch(tmp_path, *words, frames=50_000, through=[*torchrun, f"--node-rank={n}", "-m"]) for n in (0, 1)]
    assert [node.wait(600) for node in nodes] == [0, 0]
    assert_ranks_agree(tmp_path)
    assert summary(tmp_path)["success"] == 1 and summary(tmp_path)["length"] < 9


@pytest.mark.slow
def test_one_process_resumes_on_two_ranks(tmp_path):
    fit(tmp_path, *ANT, *TINY)
    assert launch(tmp_path, *ANT, *TINY, *TWO, DUMP).wait(300) == 0
    assert_ranks_agree(tmp_path)


@pytest.mark.slow
def test_a_fault_on_a_rank_ends_the_run(tmp_path):
    from conftest import gym

    assert (
        launch(tmp_path, *gym("Faulty", "--data.env.kwargs={fault: raises}"), *TINY, *TWO, frames=5000).wait(120) != 0
    )


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus(tmp_path):
    assert launch(tmp_path, *GRID, *TINY, "--trainer.accelerator=gpu", "--trainer.devices=2", DUMP).wait(300) == 0
    assert_ranks_agree(tmp_path)
