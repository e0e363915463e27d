"""The files of one run."""

import csv
import io
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout

from skillgraft.analysis.evaluation import Evaluation
from skillgraft.analysis.runs import ARRAYS_FILE, CONFIG_FILE, METRICS_FILE, SUMMARY_FILE
from skillgraft.envs import TrainingError, UsageError
from skillgraft.modules.checkpoint import FILE_NAME

Row = dict[str, Any]
LOCK_PATIENCE_SECONDS = 1


def write_whole(path: Path, content: str | bytes) -> None:
    """Afterwards `path` holds all of `content`, or what it held before, whatever stopped the write."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        with temporary.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if temporary.is_file():
            temporary.unlink()
        raise _cannot_write(path, error) from error


def save_tensors(path: Path, contents: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    write_whole(path, buffer.getvalue())


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    """The operating system drops the lock when the process ends, so a kill leaves none behind."""
    lock = FileLock(folder / ".lock", timeout=LOCK_PATIENCE_SECONDS)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UsageError(f"Another process is using {folder}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
    try:
        yield
    finally:
        lock.release()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint, self.config = path / FILE_NAME, path / CONFIG_FILE
        self.metrics, self.summary, self.arrays = path / METRICS_FILE, path / SUMMARY_FILE, path / ARRAYS_FILE
        self._columns: list[str] = []

    def rows(self) -> list[Row]:
        """The rows of `metrics.csv`, less a last line that was cut short."""
        text = self.metrics.read_text() if self.metrics.exists() else ""
        return list(csv.DictReader(text[: text.rfind("\n") + 1].splitlines()))

    def set_rows(self, rows: list[Row]) -> None:
        self._columns = list(
            dict.fromkeys(["frames", "seconds", "episode_return", *(key for row in rows for key in row)])
        )
        write_whole(self.metrics, self._as_csv(rows, header=True))

    def add_row(self, row: Row) -> None:
        if not row.keys() <= set(self._columns):
            return self.set_rows([*self.rows(), row])
        try:
            with self.metrics.open("a", newline="") as file:
                file.write(self._as_csv([row], header=False))
        except OSError as error:
            raise _cannot_write(self.metrics, error) from error

    def finish(self, evaluation: Evaluation, totals: Row) -> None:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **evaluation.arrays)
        write_whole(self.arrays, buffer.getvalue())
        write_whole(self.summary, json.dumps(evaluation.metrics | totals, indent=2) + "\n")

    def _as_csv(self, rows: list[Row], header: bool) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, self._columns, lineterminator="\n")
        if header:
            writer.writeheader()
        writer.writerows({key: value for key, value in row.items() if not _is_nan(value)} for row in rows)
        return text.getvalue()


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _cannot_write(path: Path, error: OSError) -> TrainingError:
    return TrainingError(f"Cannot write {path}: {error.strerror}. The last good checkpoint is untouched.")
