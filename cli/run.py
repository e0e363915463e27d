"""`skillgraft run`: every stage of a recipe for every seed, each as soon as its inputs are finished."""

import json
import logging
import signal
import time
from argparse import Namespace
from itertools import count
from pathlib import Path

from skillgraft.analysis.runs import RECIPE_FILE
from skillgraft.cli.commands import publish_report
from skillgraft.cli.executors import LocalExecutor, Running, SlurmExecutor
from skillgraft.cli.fit import Presentation
from skillgraft.cli.jobs import Job, plan
from skillgraft.cli.process import FAILED, MISTAKE, SIGNALLED
from skillgraft.cli.recipe import Recipe, shipped_recipes
from skillgraft.cli.run_folder import sole_use_of, write_whole
from skillgraft.cli.yaml_text import read_yaml
from skillgraft.envs.errors import require_positive, require_within

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.05


def run(arguments: Namespace) -> int:
    if arguments.recipe is None:
        print(f"{'recipe':24}{'minutes':>7}  (roughly, for one seed on two cores)")
        for name, path in shipped_recipes().items():
            about = read_yaml(path)
            print(f"{name:24}{about['minutes']:>7}  {about['description']}")
        return 0
    require_positive(jobs=arguments.jobs)
    for seed in arguments.seeds:
        require_within(0, 2**32 - 1, seeds=seed)
    recipe = Recipe(arguments.recipe, arguments.set, arguments.scale)
    out = Path(arguments.out or Path("runs", recipe.name)).expanduser()
    stages = recipe.select(arguments.only)
    jobs = plan(stages, arguments.seeds, out)
    for job in (job for job in jobs if not job.given):
        job.settings["wandb"] = arguments.wandb or job.settings["wandb"]
        job.settings["allow"] = [*(job.settings["allow"] or ()), *arguments.allow]
    local = arguments.executor == "local"
    executor = (
        LocalExecutor(arguments.jobs) if local else SlurmExecutor(arguments.jobs, out / ".slurm", arguments.slurm)
    )
    with sole_use_of(out):
        manifest = {
            "name": recipe.name,
            "as_shipped": recipe.as_shipped,
            "baselines": {name: recipe.baseline_of(name) for name in recipe.names()},
        }
        write_whole(out / RECIPE_FILE, json.dumps(manifest, indent=2))
        schedule = Schedule(jobs, executor, group=out.resolve().name)
        schedule.complete()
        if schedule.signal:
            logger.info("Stopped. The same command goes on from here.")
            return SIGNALLED + schedule.signal
        if 0 in schedule.statuses.values():
            publish_report([out], out / "report.html")
    if failed := {label: status for label, status in schedule.statuses.items() if status}:
        logger.error("Not finished: %s. The same command runs what is missing.", ", ".join(failed))
        return MISTAKE if MISTAKE in failed.values() else FAILED
    return 0


class Schedule:
    """A failure stops only the jobs that need the one that failed."""

    def __init__(self, jobs: list[Job], executor: LocalExecutor | SlurmExecutor, group: str) -> None:
        self.waiting, self.executor, self.group = list(jobs), executor, group
        self.running: dict[int, tuple[Job, Running]] = {}  # By the terminal line that each draws on.
        self.statuses: dict[str, int] = {}
        self.signal = 0

    def complete(self) -> None:
        before = {number: signal.signal(number, self._stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            while self.running or (self.waiting and not self.signal):
                self._start_what_is_ready()
                time.sleep(POLL_SECONDS * bool(self.running))
                for line, (job, running) in list(self.running.items()):
                    if (status := running.status()) is not None:
                        self.statuses[job.label] = status
                        del self.running[line]
        finally:
            self._stop(self.signal)
            for number, handler in before.items():
                signal.signal(number, handler)

    def _stop(self, number: int, _: object = None) -> None:
        self.signal = number
        for _job, running in self.running.values():
            running.stop()

    def _start_what_is_ready(self) -> None:
        ready = [job for job in self.waiting if all(need.label in self.statuses for need in job.needs)]
        # Jobs that others wait for go first, so that no core is left idle at the end.
        awaited = {need.label for job in self.waiting for need in job.needs}
        ready.sort(key=lambda job: job.label not in awaited)
        company = min(self.executor.capacity, len(self.running) + len(ready))
        for job in ready:
            if self.signal or len(self.running) >= self.executor.capacity:
                return
            self.waiting.remove(job)
            if any(self.statuses[need.label] for need in job.needs):
                self.statuses[job.label] = FAILED
            elif job.claim():
                self.statuses[job.label] = 0
            else:
                line = next(line for line in count() if line not in self.running)
                labels = {"name": job.label, "group": self.group, "job_type": job.stage}
                self.running[line] = (job, self.executor.start(job, Presentation(job.label, line, labels), company))
