"""Weights & Biases. The library is not even imported unless a project is named."""

import math
import secrets
import tempfile
from pathlib import Path
from typing import Any

from skillgraft.cli.run_folder import Row, RunFolder
from skillgraft.envs import UsageError


class Tracker:
    """Does nothing. It still carries the run's id, so that a later `--wandb` goes on with the same run."""

    def __init__(self, run_id: str | None) -> None:
        self.run_id = run_id or secrets.token_hex(8)

    def start(self, earlier_rows: list[Row]) -> None:
        """Begin or resume. `earlier_rows` are all that the folder holds, those after the checkpoint included."""

    def log(self, row: Row) -> None:
        """Record one rollout."""

    def publish(self, summary: Row) -> None:
        """Record the finished run's metrics, figures and checkpoint."""

    def close(self, status: int) -> None:
        """End this process's part of the run."""


class WandbTracker(Tracker):
    """`labels` are `wandb.init`'s `name`, `group` and `job_type`."""

    def __init__(
        self, run_id: str | None, project: str, folder: RunFolder, settings: dict[str, Any], labels: dict[str, str]
    ) -> None:
        super().__init__(run_id)
        self.project, self.folder, self.settings, self.labels = project, folder, settings, labels
        self._run: Any = None

    def start(self, earlier_rows: list[Row]) -> None:
        import wandb

        logged_before = any((self.folder.path / "wandb").glob(f"*-{self.run_id}"))
        try:
            self._run = wandb.init(
                project=self.project,
                id=self.run_id,
                resume="allow",
                dir=self.folder.path,
                config=self.settings,
                settings=wandb.Settings(console="off", silent=True),
                **self.labels,  # type: ignore[arg-type]
            )
        except wandb.errors.Error as error:
            raise UsageError(f"Weights & Biases: {error} To log without an account, set WANDB_MODE=offline.") from error
        self.run_id = self._run.id  # In a sweep, the agent chooses it.
        self._run.define_metric("*", step_metric="frames")
        # The server knows how far it got. Offline, the folder's rows have been handed over already.
        offline = self._run.offline and logged_before and earlier_rows
        self._sent = int(earlier_rows[-1]["frames"]) if offline else self._run.step - 1
        for row in earlier_rows:
            self.log({key: float(value) for key, value in row.items() if value})

    def log(self, row: Row) -> None:
        if row["frames"] > self._sent:
            self._sent = int(row["frames"])
            self._run.log(
                {key: each for key, each in row.items() if not math.isnan(each)}, step=self._sent, commit=True
            )

    def publish(self, summary: Row) -> None:
        import wandb

        from skillgraft.analysis.report import write_figures
        from skillgraft.analysis.runs import find_stages

        if self._run is None:
            self.start(self.folder.rows())
        self._run.summary.update({f"evaluation/{name}": value for name, value in summary.items()})
        with tempfile.TemporaryDirectory() as scratch:
            pictures = write_figures(find_stages([self.folder.path]), Path(scratch))
            self._run.log({f"figures/{name}": wandb.Image(str(path)) for name, path in pictures.items()})
        self._run.log_artifact(self.folder.checkpoint, name=f"checkpoint-{self.run_id}", type="model")

    def close(self, status: int) -> None:
        if self._run is not None:
            self._run.finish(exit_code=status)
