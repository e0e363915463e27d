import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ANT, PHASES, SKILLS, TINY, centipede, fit, gym, summary

from skillgraft.modules import load_policy

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture
def trap(tmp_path, monkeypatch):
    """A module that leaves a file behind if it is imported."""
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w').close()\nclass Thing: ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "sprung"
    sys.modules.pop("trap", None)


def edited(run, path, change):
    contents = torch.load(run / "last.ckpt", weights_only=True)
    change(contents)
    torch.save(contents, path)
    return path


@pytest.mark.parametrize("phase", PHASES)
def test_the_file_alone_evaluates_as_the_run_did(command, tmp_path, runs, phase):
    sent = shutil.copy(runs(phase) / "last.ckpt", tmp_path / "sent.ckpt")
    printed = json.loads(command("evaluate", sent).out)
    assert printed.items() < summary(runs(phase)).items()


def test_the_file_alone_is_a_source_and_a_teacher_that_may_then_be_deleted(tmp_path, runs):
    sent = Path(shutil.copy(runs("ant") / "last.ckpt", tmp_path / "sent.ckpt"))
    commands = {
        "skills": [*SKILLS, f"--model.source={sent}", *ANT, *TINY],
        "student": ["--model=MIKTModule", f"--model.teacher={sent}", *centipede(4), *TINY],
    }
    for name, words in commands.items():
        fit(tmp_path / name, *words)
    sent.unlink()
    for name, words in commands.items():
        assert summary(fit(tmp_path / name, *words, frames=512))["frames"] >= 512


def test_a_senders_own_module_is_named_and_needs_permission(command, tmp_path):
    run = fit(tmp_path, *gym("Constant"), *TINY)
    refused = command("evaluate", run)
    assert refused.status == 2 and "--allow toy_envs" in refused.err
    assert json.loads(command("evaluate", run, "--allow", "toy_envs").out)["return"] == 5
    assert load_policy(run).act(np.ones(1)).shape == (1,)


@pytest.mark.parametrize(
    "change",
    [
        lambda saved: saved["parts"]["agent"]["description"].update(class_path="trap.Thing"),
        lambda saved: saved["parts"]["agent"]["description"]["init_args"].update(
            network={"class_path": "trap.Thing", "init_args": {}}
        ),
        lambda saved: saved["data"]["init_args"].update(
            env={"class_path": "skillgraft.envs.GymnasiumEnv", "init_args": {"id": "trap:Thing-v0"}}
        ),
        lambda saved: saved["data"]["init_args"].update(
            env={
                "class_path": "skillgraft.envs.GymnasiumEnv",
                "init_args": {"id": "CartPole-v1", "wrappers": ["trap.Thing"]},
            }
        ),
    ],
)
def test_no_name_in_a_checkpoint_is_imported_unasked(command, tmp_path, runs, trap, change):
    path = edited(runs("grid"), tmp_path / "a.ckpt", lambda contents: change(contents["skillgraft"]))
    for words in (
        ["evaluate", path],
        ["fit", "--ckpt_path", path, "--data.total_frames=2000", "--out", tmp_path / "out"],
    ):
        result = command(*words)
        assert result.status == 2 and "--allow trap" in result.err and not trap.exists()


def test_a_trusted_package_gives_no_way_to_call_anything(command, tmp_path, runs):
    call = {"class_path": "skillgraft.cli.run_folder.write_whole", "init_args": {"path": "x", "content": ""}}
    path = edited(
        runs("grid"), tmp_path / "a.ckpt", lambda c: c["skillgraft"]["parts"]["agent"].update(description=call)
    )
    assert "not a kind of Agent" in command("evaluate", path).err


def test_broken_and_foreign_files_are_refused(command, tmp_path, runs):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    whole = (runs("grid") / "last.ckpt").read_bytes()
    (tmp_path / "short").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty").touch()
    torch.save({"state_dict": {}}, tmp_path / "foreign")
    torch.save(Payload(), tmp_path / "pickle")
    edited(runs("grid"), tmp_path / "newer", lambda contents: contents.update(format_version=99))
    edited(
        runs("grid"), tmp_path / "gutted", lambda contents: contents["skillgraft"]["parts"]["agent"]["weights"].clear()
    )
    messages = {
        "short": "cut short",
        "empty": "cut short",
        "foreign": "not a skillgraft",
        "pickle": "plain data",
        "newer": "version 99",
        "gutted": "damaged",
        "absent": "no run at",
    }
    for name, message in messages.items():
        result = command("evaluate", tmp_path / name)
        assert result.status == 2 and message in result.err, name
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("run", sorted(STORED.glob("*/")), ids=lambda path: path.name)
def test_stored_runs_of_every_format_still_evaluate_and_resume(command, tmp_path, run):
    copy = shutil.copytree(run, tmp_path / "run")
    assert json.loads(command("evaluate", copy).out)["return"] == pytest.approx(
        summary(run)["return"], rel=1e-3, abs=1e-3
    )
    assert command("report", copy).status == 0
    assert summary(fit(copy, frames=summary(run)["frames"] + 1))["frames"] > summary(run)["frames"]
