"""What every command sets up in its process: logging, imports from the working folder, and exit statuses."""

import gc
import importlib
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

FAILED, MISTAKE, SIGNALLED = 1, 2, 128
logger = logging.getLogger("skillgraft")


def configure_process(label: str = "") -> None:
    """Call before importing Lightning or MuJoCo. `label` starts each line of the log."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # Last, so that a user's file never hides a library.
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(label.replace("%", "%%") + "%(message)s"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    for notice in (
        "`isinstance.treespec, LeafSpec",
        "GPU available but not used",
        "Found .* in eval mode",  # Frozen teachers and skills.
        "The `srun` command is available",
        r"\s*(Changing class_path from|By default only one Jsonargparse)",  # A stage keeps `all`'s settings on purpose.
        ".*contains no supported accelerator",
    ):
        warnings.filterwarnings("ignore", notice)


def import_quickly(name: str) -> ModuleType:
    """The libraries create a million lasting objects, which the garbage collector would otherwise keep visiting."""
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
        finally:
            gc.freeze()
            gc.enable()
    return sys.modules[name]


def quieten_lightning() -> None:
    """Lightning sets its own levels when it is imported, so call this afterwards."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)


def reporting_errors(command: Callable[[], int | None]) -> int:
    """Run `command`, and turn foreseen failures into a message and a status."""
    try:
        return command() or 0
    except KeyboardInterrupt:
        logger.error("Interrupted.")
        return SIGNALLED + signal.SIGINT
    except Exception as error:
        from skillgraft.envs import TrainingError, UsageError

        # The configuration parser wraps what a constructor raises.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, UsageError | TrainingError | OSError):
            cause = cause.__cause__
        if cause is None:
            raise
        logger.error("error: %s", cause)
        return FAILED if isinstance(cause, TrainingError) else MISTAKE
