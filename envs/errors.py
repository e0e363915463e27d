"""The two kinds of failure that are reported as a message, without a traceback."""

import math


class UsageError(ValueError):
    """A mistake in a command, a configuration or a file. The message names the cause."""


class TrainingError(RuntimeError):
    """Training cannot go on. The message names the place."""


def require_positive(**values: float | None) -> None:
    """Refuse, by name, any of `values` that is given and is not a finite number above zero."""
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"{name} must be a finite number above 0, not {value}.")


def require_within(low: float, high: float, /, **values: float | None) -> None:
    """Refuse, by name, any of `values` that is given and is not a finite number from `low` to `high`."""
    for name, value in values.items():
        if value is not None and not (low <= value <= high and math.isfinite(value)):
            allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise UsageError(f"{name} must be {allowed}, not {value}.")
