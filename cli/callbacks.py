"""What the Trainer does between rollouts: record, save, stop when told to, and show progress."""

import math
import signal
import sys
import time
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from skillgraft.cli.run_folder import Row, RunFolder, save_tensors, write_whole
from skillgraft.cli.tracking import Tracker
from skillgraft.datamodules import ExperienceDataModule, ranks

# Slurm warns of a requeue with SIGUSR1 by convention, and submitit with SIGUSR2.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)]
SECONDS_BETWEEN_LOG_LINES = 30


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own write is not atomic across file systems, and swallows permission errors."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save_tensors(Path(path), checkpoint)


class Recorder(Callback):
    """Keeps the run folder up to date. It saves at the start, every `interval` seconds, on a signal and at the end.

    Attributes:
        stopped_by: The signal that ended training early, or 0.
    """

    def __init__(
        self, folder: RunFolder, data: ExperienceDataModule, config: str, interval: float, tracker: Tracker
    ) -> None:
        self.folder, self.data, self.config, self.interval, self.tracker = folder, data, config, interval, tracker
        self.earlier_rows: list[Row] = []
        self.seconds = 0.0
        self.stopped_by = self._signal = 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for number in STOP_SIGNALS:
            # Only a flag: a handler that saved or talked to other ranks could do so in mid-update, or deadlock.
            # The Trainer puts the earlier handlers back.
            signal.signal(number, lambda number, _: setattr(self, "_signal", number))
        self._clock = time.perf_counter()
        if trainer.is_global_zero:
            self.folder.summary.unlink(missing_ok=True)
        self._save(trainer)
        if trainer.is_global_zero:
            write_whole(self.folder.config, self.config)
            self.tracker.start(self.earlier_rows)
            # Rows after the checkpoint are about to be made again.
            self.folder.set_rows([row for row in self.earlier_rows if int(row["frames"]) <= self.data.frames])
            self.earlier_rows = []

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        now = time.perf_counter()
        self.seconds, self._clock = self.seconds + now - self._clock, now
        if trainer.is_global_zero:
            row = outputs | {"seconds": round(self.seconds, 3)}
            self.folder.add_row(row)
            self.tracker.log(row)
            for logger in trainer.loggers:
                logger.log_metrics(row, step=row["frames"])
        signals, due = zip(*ranks.gather((self._signal, now - self._saved_at >= self.interval)), strict=True)
        if self.data.frames < self.data.total_frames and max(signals):
            self.stopped_by, trainer.should_stop = max(signals), True
        elif any(due):
            self._save(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint.setdefault("skillgraft", {}).update(seconds=self.seconds, wandb_id=self.tracker.run_id)

    def _save(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)
        self._saved_at = time.perf_counter()


class FrameProgress(ProgressBar):
    """Frames, speed, return and time left. Without a terminal, a line every half minute."""

    def __init__(self, data: ExperienceDataModule, label: str, line: int) -> None:
        super().__init__()
        self.data, self.label, self.line = data, label, line
        self._enabled = True
        self._bar: tqdm | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._began, self._first_frames, self._shown = time.perf_counter(), self.data.frames, 0.0
        if self._enabled and sys.stderr.isatty():
            self._bar = tqdm(bar_format="{desc}", position=self.line, leave=False, dynamic_ncols=True)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        elapsed = time.perf_counter() - self._began
        wait = SECONDS_BETWEEN_LOG_LINES if self._bar is None else 0.2
        if not self._enabled or (self._shown and elapsed - self._shown < wait and not trainer.is_last_batch):
            return
        self._shown = elapsed
        text = tqdm.format_meter(
            min(self.data.frames, self.data.total_frames),
            self.data.total_frames,
            elapsed,
            prefix=self.label,
            unit=" frames",
            unit_scale=True,
            initial=self._first_frames,
            postfix="" if math.isnan(outputs["episode_return"]) else f"return {outputs['episode_return']:.4g}",
        )
        if self._bar is None:
            print(text, file=sys.stderr, flush=True)
        else:
            self._bar.set_description_str(text)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if self._bar is not None:
            self._bar.close()
