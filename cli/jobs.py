"""One stage for one seed, and whether its folder already holds exactly that."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from skillgraft.analysis.runs import SUMMARY_FILE
from skillgraft.cli.comparison import RUN_KEYS
from skillgraft.cli.configuration import Settings
from skillgraft.cli.recipe import SEED_MARK, Stage
from skillgraft.cli.run_folder import sole_use_of, write_whole
from skillgraft.modules.checkpoint import FILE_NAME, Checkpoint

logger = logging.getLogger(__name__)
FINGERPRINT_FILE = ".fingerprint"
SHARED_SEED = 0


@dataclass
class Job:
    stage: str
    seed: int
    folder: Path
    settings: Settings
    needs: list["Job"] = field(default_factory=list)
    given: Path | None = None  # A finished run that stands in for training.

    @property
    def label(self) -> str:
        return f"{self.stage}/seed-{self.seed}"

    def claim(self) -> bool:
        """Make the folder this job's, and say whether it is finished. Call once its needs are.

        A run made with other settings or from other inputs is moved under `superseded`, and never deleted.
        """
        if self.folder.is_symlink():
            self.folder.unlink()
        if self.given:
            if self.given.is_dir() and self.given.resolve() != self.folder.resolve():
                self._set_aside()
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                self.folder.symlink_to(self.given.resolve())  # So that the report compares with it.
            return True
        marker, fingerprint = self.folder / FINGERPRINT_FILE, self._fingerprint()
        if marker.exists() and marker.read_text() == fingerprint:
            return (self.folder / SUMMARY_FILE).exists()
        if (self.folder / FILE_NAME).exists():
            self._set_aside()
        self.folder.mkdir(parents=True, exist_ok=True)
        write_whole(marker, fingerprint)
        return False

    def _set_aside(self) -> None:
        if not self.folder.exists():
            return
        places = (self.folder.parents[1] / "superseded" / self.stage / f"{self.folder.name}.{n}" for n in count(1))
        place = next(each for each in places if not each.exists())
        place.parent.mkdir(parents=True, exist_ok=True)
        with sole_use_of(self.folder):
            self.folder.rename(place)
        logger.info("%s has changed, or an input has. The earlier run is now in %s.", self.label, place)

    def _fingerprint(self) -> str:
        data = {key: value for key, value in self.settings["data"].items() if "threads" not in key}
        defining = [self.settings["model"], data, self.seed]
        return hashlib.sha256(json.dumps(list(_contents(defining))).encode()).hexdigest()


def plan(stages: Sequence[Stage], seeds: Sequence[int], out: Path) -> list[Job]:
    """Every job, each after those that it needs. Seeds come one after another, so that whole results arrive early."""
    jobs: dict[tuple[str, int], Job] = {}
    for seed in seeds:
        own: dict[str, Job] = {}
        for stage in stages:
            used = SHARED_SEED if stage.shared else seed
            job = Job(stage.name, used, out / stage.name / f"seed-{used}", {}, [own[name] for name in stage.needs])
            if stage.run:
                job.given = Path(stage.run.replace(SEED_MARK, str(seed))).expanduser()
                Checkpoint.open(job.given)
            else:
                places = {need.stage: str(need.given or need.folder) for need in job.needs}
                job.settings = stage.with_runs(places) | {"seed_everything": used}
            own[stage.name] = jobs.setdefault((stage.name, used), job)
    return list(jobs.values())


def _contents(value: Any, key: str = "") -> Iterator[Any]:
    """The settings, with each run or robot file that they name replaced by a hash of its bytes."""
    if isinstance(value, dict):
        for name in sorted(value):
            yield from (name, *_contents(value[name], name))
    elif isinstance(value, list):
        yield [part for item in value for part in _contents(item, key)]
    elif isinstance(value, str) and key in (*RUN_KEYS, "path") and Path(value).expanduser().exists():
        path = Path(value).expanduser()
        path = path / FILE_NAME if path.is_dir() else path
        yield hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else value
    else:
        yield value
