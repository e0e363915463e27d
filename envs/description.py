"""Objects as plain data and back, so that a checkpoint can say what it holds without a pickle."""

import importlib
import inspect
import os
from collections.abc import Collection, Iterable
from typing import Any, Self, TypeVar

import numpy as np

from skillgraft.envs.errors import UsageError

Description = dict[str, Any]
TRUSTED_PACKAGES = ("skillgraft", "gymnasium", "minigrid")


class Configurable:
    """Remembers its constructor's arguments, which must be plain data or other `Configurable`s."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self.__dict__["_call"] = (args, kwargs)
        return self

    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments by name, defaults included."""
        args, kwargs = self.__dict__["_call"]
        parameters = list(inspect.signature(type(self).__init__).parameters.values())[1:]
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        return defaults | dict(zip((each.name for each in parameters), args, strict=False)) | kwargs

    def describe(self) -> Description:
        """The `class_path` and `init_args` from which `rebuild` makes an equal object."""
        cls = type(self)
        # The package's name for a class survives a move between the package's files.
        package = ".".join(cls.__module__.split(".")[:2])
        exported = package.startswith("skillgraft.") and hasattr(importlib.import_module(package), cls.__name__)
        return {
            "class_path": f"{package if exported else cls.__module__}.{cls.__name__}",
            "init_args": to_plain(self.arguments()),
        }

    def replace(self, **changes: Any) -> Self:
        """A new object with the same arguments, but for `changes`."""
        return type(self)(**(self.arguments() | changes))

    @classmethod
    def modules_named_by(cls, arguments: dict[str, Any]) -> Iterable[str]:
        """Modules that the constructor would import because `arguments` name them."""
        return ()


ConfigurableT = TypeVar("ConfigurableT", bound=Configurable)


def to_plain(value: Any) -> Any:
    """`value` in the types that `torch.load(weights_only=True)` reads."""
    if isinstance(value, Configurable):
        return value.describe()
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise UsageError(f"A checkpoint cannot store the argument {value!r}. Use numbers, text, lists and mappings.")


def rebuild(description: Description, base: type[ConfigurableT], allow: Collection[str] = ()) -> ConfigurableT:
    """Build a subclass of `base`, importing only trusted packages and the modules in `allow`."""
    path = str(description["class_path"])
    module, _, name = path.rpartition(".")
    _require_allowed(module, allow)
    cls = getattr(import_module(module), name, None)
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise UsageError(f"The checkpoint names {path}, which is not a kind of {base.__name__}.")
    for named in cls.modules_named_by(description["init_args"]):
        _require_allowed(named, allow)
    return cls(**{key: _rebuild_argument(value, allow) for key, value in description["init_args"].items()})


def import_module(name: str) -> Any:
    """Import a module that the user named."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UsageError(f"Cannot import {name}: {error}. Install it, or run from the folder that holds it.") from error


def _rebuild_argument(value: Any, allow: Collection[str]) -> Any:
    if isinstance(value, dict) and "class_path" in value:
        return rebuild(value, Configurable, allow)
    if isinstance(value, list):
        return [_rebuild_argument(item, allow) for item in value]
    return value


def _require_allowed(module: str, allow: Collection[str]) -> None:
    if not any(module == root or module.startswith(root + ".") for root in (*TRUSTED_PACKAGES, *allow)):
        raise UsageError(
            f"The checkpoint needs the module {module!r}, and importing it would run its code. "
            f"If you trust it, pass --allow {module} (in Python, allow=[{module!r}])."
        )
