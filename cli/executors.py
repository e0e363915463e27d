"""Where a recipe's jobs run: in child processes here, or on a Slurm cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import torch

from skillgraft.cli.configuration import as_words
from skillgraft.cli.fit import Presentation, fit
from skillgraft.cli.jobs import Job
from skillgraft.cli.process import FAILED, SIGNALLED, configure_process, reporting_errors
from skillgraft.envs import UsageError
from skillgraft.envs.batched import available_cores
from skillgraft.envs.copies import PROCESSES

logger = logging.getLogger(__name__)
MOST_REQUEUES = 100


class Running(Protocol):
    def status(self) -> int | None:
        """The exit status, once there is one."""

    def stop(self) -> None:
        """Ask it to save and end."""


def run_stage(words: list[str], presentation: Presentation) -> int:
    configure_process(f"{presentation.label}: ")
    sys.argv[1:] = ["fit", *words]  # Lightning starts further ranks by repeating the command line.
    return reporting_errors(lambda: fit(words, presentation))


class LocalExecutor:
    """Shares the cores among at most `capacity` processes."""

    def __init__(self, jobs: int | None) -> None:
        self.capacity = jobs or available_cores()

    def start(self, job: Job, presentation: Presentation, company: int) -> Running:
        """`company` is how many jobs will be running, this one included."""
        threads = job.settings["data"]["threads"] or max(available_cores() // company, 1)
        return _Child([*as_words(job.settings), f"--data.threads={threads}", f"--out={job.folder}"], presentation)


class _Child:
    def __init__(self, words: list[str], presentation: Presentation) -> None:
        # A fork saves seconds of imports, but CUDA does not survive one.
        processes = multiprocessing.get_context("spawn") if torch.cuda.is_available() else PROCESSES
        self.process = processes.Process(target=_child_main, args=(words, presentation))
        self.process.start()

    def status(self) -> int | None:
        return self.process.exitcode

    def stop(self) -> None:
        self.process.terminate()


def _child_main(words: list[str], presentation: Presentation) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    sys.exit(run_stage(words, presentation))


def _stop_when_orphaned() -> None:
    """Otherwise a killed `run` would leave its stages holding their folders against the next one."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


class SlurmExecutor:
    """Submits each job through submitit. `options` are sbatch's, as `KEY=VALUE`."""

    def __init__(self, jobs: int | None, folder: Path, options: Sequence[str]) -> None:
        try:
            import submitit
        except ImportError as error:
            raise UsageError("--executor slurm needs submitit: install skillgraft's `slurm` extra.") from error
        if not all("=" in option for option in options):
            raise UsageError("--slurm takes KEY=VALUE, such as partition=short or time=120.")
        given = {key.replace("-", "_"): value for key, value in (option.split("=", 1) for option in options)}
        self.capacity = jobs or sys.maxsize
        try:
            self.executor = submitit.SlurmExecutor(folder, max_num_timeout=MOST_REQUEUES)
        except RuntimeError as error:
            raise UsageError(f"--executor slurm found no Slurm here: {error}") from error
        self.executor.update_parameters(time=60, cpus_per_task=2, additional_parameters=given)

    def start(self, job: Job, presentation: Presentation, company: int) -> Running:
        self.executor.update_parameters(job_name=job.label)
        words = [*as_words(job.settings), f"--out={job.folder}"]
        return _Submitted(self.executor.submit(run_requeueing, words, presentation), job.label)


def run_requeueing(words: list[str], presentation: Presentation) -> int:
    """A stage on Slurm. When its time is nearly up or it is pre-empted, it saves and goes back in the queue."""
    import submitit

    status = run_stage(words, presentation)
    if status in (SIGNALLED + signal.SIGUSR2, SIGNALLED + signal.SIGUSR1):
        submitit.JobEnvironment()._requeue(countdown=MOST_REQUEUES)
        time.sleep(60)  # Slurm ends this process. Returning would report the job as done.
    return status


class _Submitted:
    def __init__(self, job: Any, label: str) -> None:
        self.job, self.label = job, label
        self._cancelled = False
        logger.info("%s is Slurm job %s.", label, job.job_id)

    def status(self) -> int | None:
        if self._cancelled:
            return SIGNALLED + signal.SIGTERM
        if not self.job.done():
            return None
        status = FAILED if self.job.exception() else self.job.result()
        if status:
            logger.error("%s: see %s", self.label, self.job.paths.stderr)
        return status

    def stop(self) -> None:
        self._cancelled = True
        self.job.cancel(check=False)
