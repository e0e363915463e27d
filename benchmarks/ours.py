"""This project's contestants, and the bare simulator replaying what they simulated."""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import slow_env  # noqa: F401
from lightning import Callback
from works import Work

from skillgraft.cli.fit import Fit, Presentation

ENVIRONMENTS = {
    "Ant-v5": ["Locomotion", "--data.env.body=Ant"],
    "CentipedeEight": ["Locomotion", "--data.env.body=Centipede"],
    "Centipede40": ["Locomotion", "--data.env.body=Centipede", "--data.env.body.legs=40"],
    "AntNavigation": ["Navigation"],
    "ShadowGrid": ["ShadowGrid", "--model.network.hidden_sizes=[64]"],
}
REPLAY_STRIDE = 5


class Stopwatch(Callback):
    """Times training through the real command, from the first frame on, and keeps some of the states stepped."""

    def __init__(self, keep_states: bool) -> None:
        self.keep_states = keep_states
        self.keeping = itertools.cycle([True] + [False] * (REPLAY_STRIDE - 1))
        self.steps: list[tuple[Any, Any]] = []

    def on_train_start(self, trainer: Any, module: Any) -> None:
        if self.keep_states:
            self.physics, self.substeps = module.data.env.physics, module.data.env.body.substeps
            step = self.physics.step

            def recording_step(control: Any, substeps: int) -> Any:
                if next(self.keeping):
                    self.steps.append((self.physics.state()[0].clone(), control.numpy()))
                return step(control, substeps)

            self.physics.step = recording_step
        self.began, self.first_frames = time.perf_counter(), module.data.frames

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self.speed = (module.data.frames - self.first_frames) / (time.perf_counter() - self.began)

    def bare_speed(self) -> float:
        batch, seconds = self.physics._batch, 0.0
        for state, control in self.steps:
            batch.state[:], batch.ctrl = state.numpy(), control
            began = time.perf_counter()
            batch.step(nstep=self.substeps)
            seconds += time.perf_counter() - began
        return len(self.steps) * batch.nsim / seconds


def fit_words(work: Work) -> list[str]:
    env, *options = ENVIRONMENTS.get(work.task, ["GymnasiumEnv", f"--data.env.id={work.task}"])
    sizes = {"data.num_envs": work.num_envs, "data.rollout_length": work.rollout_length, "model.epochs": work.epochs}
    sizes |= {"model.minibatch_size": work.minibatch_size, "data.total_frames": work.frames}
    words = [f"--data.env={env}", *options, *(f"--{key}={value}" for key, value in sizes.items())]
    return [*words, f"--trainer.accelerator={work.accelerator}", "--trainer.enable_progress_bar=false"]


def train(words: list[str], out: Path, *callbacks: Callback) -> None:
    run = Fit([*words, f"--out={out}"], Presentation("benchmark"))
    run.trainer.callbacks += callbacks
    out.mkdir()
    run.go()


def measure(name: str, work: Work) -> dict[str, float]:
    words, variant = fit_words(work), name.removeprefix("skillgraft").lstrip("-")
    with tempfile.TemporaryDirectory() as scratch:
        earlier = Path(scratch, "earlier")
        if variant in ("mikt", "diayn", "directional"):
            smaller = ["--data.env.body.legs=6"] * (variant == "mikt")
            train([*words, *smaller, "--data.total_frames=1", "--data.env.max_steps=50"], earlier)
        skills = ["--model=DiscriminatorSkillModule", f"--model.source={earlier}"]
        words += {
            "mikt": ["--model=MIKTModule", f"--model.teacher={earlier}"],
            "diayn": [*skills, "--model.objective=DIAYN", "--model.objective.noise=0.5"],
            "directional": skills,
            "envpool": ["--data.env.envpool=true"],
            "uncompiled": ["--model.compile=false"],
            "warp": ["--data.env.backend=warp"],
        }.get(variant, [])
        if variant == "warp":  # Its kernels are compiled once on a machine, and then cached.
            train([*words, "--data.total_frames=1", "--data.env.max_steps=2"], earlier)
        replayed = not variant and work.task in ("Ant-v5", "CentipedeEight")
        stopwatch = Stopwatch(replayed and work.accelerator == "cpu")
        busy = subprocess.Popen([sys.executable, "-c", "while True: pass"]) if "busy" in variant else None
        try:
            train(words, Path(scratch, "timed"), stopwatch)
        finally:
            if busy:
                busy.kill()
    return {name: stopwatch.speed} | ({"bare simulator": stopwatch.bare_speed()} if stopwatch.keep_states else {})
