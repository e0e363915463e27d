"""`skillgraft fit`: train one phase in one folder, from wherever that folder had got to."""

import argparse
import logging
import signal
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment

from skillgraft.analysis.evaluation import evaluate
from skillgraft.cli.callbacks import FrameProgress, Recorder, WholeCheckpoints
from skillgraft.cli.comparison import differences
from skillgraft.cli.configuration import Configuration, as_words, tunable_keys
from skillgraft.cli.process import FAILED, SIGNALLED
from skillgraft.cli.run_folder import RunFolder, sole_use_of
from skillgraft.cli.tracking import Tracker, WandbTracker
from skillgraft.datamodules import ExperienceDataModule
from skillgraft.envs import UsageError
from skillgraft.envs.description import rebuild
from skillgraft.modules.checkpoint import FILE_NAME, Checkpoint
from skillgraft.modules.phase import Phase

logger = logging.getLogger(__name__)


@dataclass
class Presentation:
    """How a run appears among others: on the terminal, and in Weights & Biases."""

    label: str = ""
    line: int = 0
    wandb: dict[str, str] = field(default_factory=dict)


def fit(words: Sequence[str], presentation: Presentation | None = None) -> int:
    run = Fit(words, presentation or Presentation())
    with sole_use_of(run.folder.path) if run.trainer.is_global_zero else nullcontext():
        return run.go()


class Fit:
    def __init__(self, words: Sequence[str], presentation: Presentation) -> None:
        self.presentation = presentation
        self.cli = Configuration()
        self.settings = self.cli.parse([*_stored_settings(words), *words])
        if not self.settings["out"]:
            raise UsageError("Give --out, the folder for this run.")
        self.folder = RunFolder(Path(self.settings["out"]).expanduser())
        self.model, self.data = self.cli.build()
        self.model.allow |= set(self.settings["allow"] or ())
        self.trainer = self._make_trainer()

    def go(self) -> int:
        began = time.perf_counter()
        checkpoint = self._starting_point()
        saved = checkpoint.saved if checkpoint else {}
        in_place = checkpoint is not None and checkpoint.path == self.folder.checkpoint
        trained = checkpoint is not None and checkpoint.frames >= self.data.total_frames
        if trained and not in_place:
            raise UsageError(f"The checkpoint has had its {saved['frames']} frames. Give a larger --data.total_frames.")
        if trained and self.folder.summary.exists():
            logger.info("%s is finished. A larger --data.total_frames trains on.", self.folder.path)
            return 0
        self.model.prepare(self.data, checkpoint)
        tracker = self._make_tracker(saved.get("wandb_id") if in_place else None)
        recorder = Recorder(self.folder, self.data, self._config_text(), self.settings["checkpoint_seconds"], tracker)
        recorder.seconds = saved.get("seconds", time.perf_counter() - began)
        status = FAILED
        try:
            status = (0 if trained else self._train(recorder, checkpoint)) or self._conclude(tracker)
        finally:
            self.data.teardown("fit")
            tracker.close(status)
        return status

    def _train(self, recorder: Recorder, checkpoint: Checkpoint | None) -> int:
        if checkpoint:
            recorder.earlier_rows = (
                RunFolder(checkpoint.path.parent).rows() if checkpoint.path.name == FILE_NAME else []
            )
            if self.trainer.is_global_zero:
                logger.info("Resuming from %d frames.", checkpoint.frames)
        self.trainer.callbacks.append(recorder)  # type: ignore[attr-defined]
        path = checkpoint.path if checkpoint else None
        self.trainer.fit(self.model, datamodule=self.data, ckpt_path=path, weights_only=True)
        if not recorder.stopped_by:
            return 0
        if self.trainer.is_global_zero:
            name = signal.Signals(recorder.stopped_by).name
            logger.info("Stopped by %s, and saved at %d frames. The same command resumes.", name, self.data.frames)
        elif isinstance(getattr(self.trainer.strategy, "cluster_environment", None), LightningEnvironment):
            return 0  # Lightning kills the first rank if a process that it started fails.
        return SIGNALLED + recorder.stopped_by

    def _conclude(self, tracker: Tracker) -> int:
        if not self.trainer.is_global_zero:
            return 0
        saved = Checkpoint.open(self.folder.checkpoint).saved
        if saved["frames"] < self.data.total_frames:
            logger.info("The Trainer stopped at %d frames. The same command resumes.", saved["frames"])
            return 0
        evaluation = evaluate(self.folder.checkpoint, allow=self.model.allow, threads=self.data.threads)
        totals = {name: saved.get(name, 0) for name in ("frames", "pretraining_frames", "seconds")}
        self.folder.finish(evaluation, totals)
        tracker.publish(evaluation.metrics | totals)
        if not self.presentation.label:
            print(self.folder.summary.read_text(), end="")
        return 0

    def _starting_point(self) -> Checkpoint | None:
        """The folder's own checkpoint, or else `--ckpt_path`. Either must have been made with these settings."""
        origin = self.settings["ckpt_path"]
        if self.folder.checkpoint.exists():
            checkpoint = Checkpoint.open(self.folder.checkpoint, self.model.allow)
            problems = [line for _, line in self._differences(checkpoint)]
            if self.data.total_frames < (before := checkpoint.saved["data"]["init_args"]["total_frames"]) - 1:
                problems.append(f"data.total_frames: {before} there, {self.data.total_frames} here; it can only grow")
            ours = (self.folder.path.resolve(), self.folder.checkpoint.resolve())
            if origin and Path(origin).resolve() not in ours and origin != self._stored_origin():
                problems.append(f"ckpt_path: it did not start from {origin}")
            _refuse(f"{self.folder.path} holds a run with other settings. Choose another --out.", problems)
            return checkpoint
        others = [path.name for path in (self.folder.config, self.folder.metrics, self.folder.summary) if path.exists()]
        _refuse(f"{self.folder.path} has no {FILE_NAME}, and these would be overwritten. Choose another --out.", others)
        if not origin:
            return None
        checkpoint = Checkpoint.open(origin, self.model.allow)
        fixed = [line for key, line in self._differences(checkpoint) if key not in tunable_keys()]
        _refuse(f"These settings are fixed by the checkpoint {origin}.", fixed)
        return checkpoint

    def _differences(self, checkpoint: Checkpoint) -> list[tuple[str, str]]:
        return [
            *differences(checkpoint.saved["seed"], self.data.seed, "seed_everything"),
            *differences(checkpoint.saved["model"], self.model.describe(), "model"),
            *differences(checkpoint.saved["data"], self.data.describe(), "data"),
        ]

    def _stored_origin(self) -> str | None:
        if not self.folder.config.exists():  # Killed between the first checkpoint and this file.
            return self.settings["ckpt_path"]
        return yaml.safe_load(self.folder.config.read_bytes()).get("ckpt_path")

    def _config_text(self) -> str:
        settings = {key: value for key, value in self.settings.items() if key != "out"}
        return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)

    def _make_trainer(self) -> Trainer:
        options = self.cli.config_init.trainer
        callbacks, plugins = (
            [] if not each else each if isinstance(each, list) else [each]
            for each in (options.callbacks, options.plugins)
        )
        if options.enable_progress_bar and not any(isinstance(each, ProgressBar) for each in callbacks):
            callbacks.append(FrameProgress(self.data, self.presentation.label, self.presentation.line))
        try:
            return self.cli.instantiate_trainer(
                callbacks=callbacks,
                plugins=[*plugins, WholeCheckpoints()],
                default_root_dir=options.default_root_dir or self.folder.path,
            )
        except (MisconfigurationException, ValueError) as error:
            raise UsageError(f"trainer: {error}") from error

    def _make_tracker(self, run_id: str | None) -> Tracker:
        if not (self.settings["wandb"] and self.trainer.is_global_zero):
            return Tracker(run_id)
        labels = {"name": self.folder.path.resolve().name} | self.presentation.wandb
        return WandbTracker(run_id, self.settings["wandb"], self.folder, self.settings, labels)


def _stored_settings(words: Sequence[str]) -> list[str]:
    """A checkpoint's own settings, for a command that names the checkpoint or its folder and no configuration."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--out", "--ckpt_path", "--data.env"):
        parser.add_argument(option, nargs="?")
    parser.add_argument("--config", "-c", nargs="?")
    parser.add_argument("--allow", action="append", default=[])
    given = vars(parser.parse_known_args(words)[0])
    own = given["out"] and (Path(given["out"]).expanduser() / FILE_NAME).exists()
    if given["config"] or given["data.env"] or not (own or given["ckpt_path"]):
        return []
    saved = Checkpoint.open(given["out"] if own else given["ckpt_path"]).saved
    # Building them first holds the names in the file to what may be imported. The parser would import anything.
    model = rebuild(saved["model"], Phase, given["allow"])
    data = rebuild(saved["data"], ExperienceDataModule, given["allow"])
    return as_words(
        {"seed_everything": int(saved["seed"]), "model": model.describe(), "data": data.describe()["init_args"]}
    )


def _refuse(reason: str, details: list[str]) -> None:
    if details:
        raise UsageError("\n  ".join([reason, *details]))
