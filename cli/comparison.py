"""Whether a configuration is the one that a checkpoint was made with."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The keys under `model` that name other runs.
RUN_KEYS = ("source", "teacher", "skills")
# These change how fast a run goes, or how far, and not what it is.
FREE_KEYS = {"model.compile", "data.total_frames", "data.threads", "data.torch_threads", "data.env.workers"}
LONGEST_VALUE = 60


def differences(saved: Any, given: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each differing key, with a line that says how. A key that the checkpoint predates is not a difference."""
    if isinstance(saved, dict) and isinstance(given, dict) and "class_path" in saved:
        if saved["class_path"] != given.get("class_path"):
            yield from differences(saved["class_path"], given.get("class_path"), key)
            return
        for name in sorted(saved["init_args"].keys() & given["init_args"].keys()):
            yield from differences(saved["init_args"][name], given["init_args"][name], f"{key}.{name}")
    elif saved != given and key not in FREE_KEYS and not _same_runs(key, saved, given):
        yield key, f"{key}: {_short(saved)} there, {_short(given)} here"


def _same_runs(key: str, saved: Any, given: Any) -> bool:
    """One run under two spellings, or a run that has since been moved, whose content the checkpoint holds anyway."""
    if key not in [f"model.{name}" for name in RUN_KEYS] or not saved or not given:
        return False
    before, now = ([Path(each) for each in (runs if isinstance(runs, list) else [runs])] for runs in (saved, given))
    return len(before) == len(now) and all(
        old.resolve() == new.resolve() or not old.exists() for old, new in zip(before, now, strict=True)
    )


def _short(value: Any) -> str:
    text = str(value["class_path"] if isinstance(value, dict) and "class_path" in value else value)
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "…"
