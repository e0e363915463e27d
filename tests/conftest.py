import csv
import json
import multiprocessing
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import skillgraft.cli.run  # noqa: F401  (imported once, so that forked commands start at once)
from skillgraft.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
TESTS = Path(__file__).parent
os.environ["PYTHONPATH"] = os.pathsep.join([str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])])

TINY = ["--data.num_envs=8", "--data.rollout_length=16", "--model.epochs=1", "--model.minibatch_size=64"]
TINY += ["--model.compile=false"]  # Some tests interrupt a long budget.
GRID = ["--data.env=ShadowGrid"]
ANT = ["--data.env=Navigation", "--data.env.max_steps=20", "--data.threads=1"]
SKILLS = ["--model=DiscriminatorSkillModule"]


def centipede(legs):
    body = ["--data.env.body=Centipede", f"--data.env.body.legs={legs}"]
    return ["--data.env=Locomotion", *body, "--data.env.max_steps=20", "--data.threads=1"]


def gym(name, *options):
    """An environment of `toy_envs`, or any other id."""
    env_id = name if "-v" in name else f"toy_envs:{name}-v0"
    return ["--data.env=GymnasiumEnv", f"--data.env.id={env_id}", *options]


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def command(capfd):
    """Runs `skillgraft` in this process."""

    def run(*words):
        capfd.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capfd.readouterr())

    return run


def fit(out, *words, frames=256):
    assert main(["fit", *map(str, words), f"--data.total_frames={frames}", f"--out={out}"]) == 0
    return Path(out)


def _exit_with_status(words, prepare):
    if prepare:
        prepare()
    sys.exit(main(words))


def start(*words, prepare=None):
    """`skillgraft` in a child process, to be signalled."""
    process = multiprocessing.get_context("fork").Process(
        target=_exit_with_status, args=(list(map(str, words)), prepare)
    )
    process.start()
    return process


def summary(run):
    return json.loads((run / "summary.json").read_text())


def rows(run, timings=True):
    with (run / "metrics.csv").open() as file:
        return [{k: v for k, v in row.items() if timings or k != "seconds"} for row in csv.DictReader(file)]


def weights(run, part=None):
    saved = torch.load(run / "last.ckpt", weights_only=True)
    state = saved["skillgraft"]["parts"][part]["weights"] if part else saved["state_dict"]
    return {name: value for name, value in state.items() if torch.is_tensor(value)}


def assert_same_weights(one, other):
    assert one.keys() == other.keys()
    assert [name for name in one if not torch.equal(one[name], other[name])] == []


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Small finished runs by name, each trained when first asked for. Tests must not change them."""
    home = tmp_path_factory.mktemp("runs")

    def words(name):
        return {
            "grid": lambda: [*GRID],
            "grid-skills": lambda: [*SKILLS, f"--model.source={get('grid')}", *GRID],
            "ant": lambda: [*ANT],
            "ant-skills": lambda: [*SKILLS, f"--model.source={get('ant')}", "--model.switch_every=9", *ANT],
            "finetune": lambda: [
                "--model=FineTuneModule",
                f"--model.skills={get('ant-skills')}",
                "--model.candidates=2",
                "--model.episodes=1",
                *ANT,
            ],
            "meta": lambda: [
                "--model=MetaControllerModule",
                f"--model.skills={get('ant-skills')}",
                "--model.hold=2",
                *ANT,
            ],
            "four": lambda: centipede(4),
            "mikt": lambda: ["--model=MIKTModule", f"--model.teacher={get('four')}", *centipede(6)],
            "mlpp": lambda: ["--model=MLPPModule", f"--model.teacher={get('four')}", *centipede(6)],
            "graft": lambda: ["--model=GraftModule", f"--model.teacher={get('ant')}", *centipede(4)],
        }[name]() + TINY

    def get(name):
        return home / name if (home / name / "summary.json").exists() else fit(home / name, *words(name), frames=1024)

    get.words = words
    return get


PHASES = ["grid", "grid-skills", "ant", "ant-skills", "finetune", "meta", "mikt", "mlpp", "graft"]
