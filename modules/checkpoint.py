"""Reading checkpoints. They are plain data, and opening one runs no code from it."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from torch import nn

from skillgraft.envs import Environment, UsageError
from skillgraft.envs.description import Configurable, ConfigurableT, rebuild
from skillgraft.modules.networks.agent import Agent

FORMAT_VERSION = 1
FILE_NAME = "last.ckpt"
RunPath = str | os.PathLike[str]
PartT = TypeVar("PartT", bound=Configurable)


def pack(part: Any) -> dict[str, Any]:
    """A configurable module as plain data."""
    weights = {name: each.cpu() if torch.is_tensor(each) else each for name, each in part.state_dict().items()}
    return {"description": part.describe(), "weights": weights}


def unpack(packed: dict[str, Any], base: type[ConfigurableT], allow: Collection[str]) -> ConfigurableT:
    # Initialising weights that are about to be replaced must not disturb the caller's random stream.
    try:
        with torch.random.fork_rng(devices=[]):
            part = rebuild(packed["description"], base, allow)
        cast(nn.Module, part).load_state_dict(packed["weights"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise UsageError(f"The checkpoint is damaged, or a class that it names has changed: {error!s:.300}") from error
    return part


class Checkpoint:
    """A run's saved state.

    Args:
        contents: What `torch.load` returned.
        allow: The user's own modules that it may import.
        path: Where it came from, for messages.
    """

    def __init__(self, contents: dict[str, Any], allow: Collection[str] = (), path: RunPath = FILE_NAME) -> None:
        version = contents.get("format_version") if isinstance(contents, dict) else None
        if not isinstance(version, int) or "skillgraft" not in contents:
            raise UsageError(f"{path} is not a skillgraft checkpoint.")
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade skillgraft."
            )
        self.contents, self.allow, self.path = contents, allow, Path(path)
        self.saved: dict[str, Any] = contents["skillgraft"]

    @classmethod
    def open(cls, run: RunPath, allow: Collection[str] = ()) -> "Checkpoint":
        """Read a checkpoint file, or the one in a run folder."""
        path = Path(run).expanduser()
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise UsageError(f"There is no run at {run}: expected a checkpoint file, or a folder with {FILE_NAME}.")
        try:
            contents = torch.load(path, map_location="cpu", weights_only=True)
        except PermissionError:
            raise
        except Exception as error:  # A damaged file can fail anywhere in the zip and pickle readers.
            raise UsageError(
                f"{path} cannot be read as a checkpoint: it is cut short, or holds something other than plain data."
            ) from error
        return cls(contents, allow, path)

    @property
    def frames(self) -> int:
        return self.saved["frames"]

    def has(self, part: str) -> bool:
        return part in self.saved["parts"]

    def of_skills(self) -> "Checkpoint":
        """Itself, or an error if it is another kind of run."""
        if not self.has("objective"):
            raise UsageError(f"{self.path} holds no skills. Give a run of DiscriminatorSkillModule.")
        return self

    def part(self, name: str, base: type[PartT]) -> PartT:
        return unpack(self.saved["parts"][name], base, self.allow)

    def agent(self) -> Agent:
        """The trained agent, frozen, without any teacher that it has outgrown."""
        return self.part("agent", Agent).deployable().requires_grad_(False).eval()

    def env(self) -> Environment:
        """The run's task, to be played on the CPU."""
        return rebuild(self.saved["data"]["init_args"]["env"], Environment, self.allow).on_cpu()
