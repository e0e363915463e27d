"""The life cycle that every phase shares: build or restore its parts, and save them as plain data."""

from collections.abc import Iterator
from typing import Any

import torch
from lightning import LightningModule
from tensordict import TensorDict
from torch import Tensor

from skillgraft.datamodules import ExperienceDataModule, ranks
from skillgraft.envs import BatchedEnv, Environment, Spaces, UsageError
from skillgraft.envs.description import Configurable
from skillgraft.modules.checkpoint import FORMAT_VERSION, Checkpoint, RunPath, pack, unpack
from skillgraft.modules.networks.agent import Agent


class Phase(Configurable, LightningModule):
    """A phase's *parts* are its child modules. A checkpoint describes each, so it never needs another run's files.

    Attributes:
        allow: Modules of the user's that a checkpoint, source or teacher may import.
        pretraining_frames: Frames that its sources and teachers took, and theirs in turn.
    """

    agent: Agent
    data: ExperienceDataModule

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.allow: set[str] = set()
        self.pretraining_frames = 0

    def build(self) -> None:
        """Create the parts for a new run on `self.data.env`."""
        raise NotImplementedError

    def open_env(self, task: Environment, **options: Any) -> BatchedEnv:
        """The environment as this phase's agent meets it."""
        return BatchedEnv(task, **options)

    def agent_spaces(self) -> Spaces:
        return self.data.env.spaces

    def explore(self, observation: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return self.agent.act(observation, context)

    def trial(self, agent: Agent, num_envs: int, steps: int) -> TensorDict:
        """Try `agent` before training, on frames from the budget."""
        task = self.data.env.spare()
        return self.data.trial(lambda **options: self.open_env(task, **options), agent.act, num_envs, steps)

    def open_run(self, run: RunPath) -> Checkpoint:
        """A source or a teacher."""
        checkpoint = Checkpoint.open(run, self.allow)
        self.pretraining_frames += checkpoint.frames + checkpoint.saved["pretraining_frames"]
        return checkpoint

    def prepare(self, data: ExperienceDataModule, checkpoint: Checkpoint | None = None) -> None:
        """Build the parts, or take them from `checkpoint`. Whatever does not fit is refused here."""
        self.data = data
        torch.set_num_threads(data.torch_threads)
        self.allow |= {*_modules_of(self), *_modules_of(data.env)}
        if checkpoint is None:
            self.build()
        else:
            self._adopt(checkpoint.saved)
            require_fit("The checkpoint", self.agent.spaces, self.agent_spaces(), context=True)

    def setup(self, stage: str) -> None:
        if self.trainer.precision != "32-true":
            raise UsageError(f"trainer.precision must be 32-true, not {self.trainer.precision}.")
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if getattr(self, "data", None) is not data:
            self.prepare(data)
        if ranks.world_size() > 1:
            saved = ranks.from_first(self._saved())
            self._adopt(saved)
            data.frames = saved["frames"]

    def on_train_epoch_end(self) -> None:
        self.trainer.should_stop = True  # The one epoch is the whole budget.

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["format_version"] = FORMAT_VERSION
        checkpoint.setdefault("skillgraft", {}).update(self._saved())
        # The frame count says where to go on from. Lightning's own counters would skip rollouts.
        checkpoint.pop("loops", None)
        checkpoint["epoch"] = 0

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.prepare(self.data, Checkpoint(checkpoint, self.allow))

    def _saved(self) -> dict[str, Any]:
        return {
            "model": self.describe(),
            "data": self.data.describe(),
            "parts": {name: pack(part) for name, part in self.named_children()},
            "frames": self.data.frames,
            "pretraining_frames": self.pretraining_frames,
            "seed": self.data.seed,
        }

    def _adopt(self, saved: dict[str, Any]) -> None:
        for name, packed in saved["parts"].items():
            setattr(self, name, self.restore_part(name, packed))
        self.pretraining_frames = saved["pretraining_frames"]

    def restore_part(self, name: str, packed: dict[str, Any]) -> torch.nn.Module:
        return unpack(packed, Configurable, self.allow)  # type: ignore[return-value]


def require_fit(role: str, theirs: Spaces, ours: Spaces, context: bool = False) -> None:
    if theirs.summary(context) != ours.summary(context):
        raise UsageError(
            f"{role} does not fit this environment.\n  It was trained on {theirs.summary(context)}.\n"
            f"  The environment has {ours.summary(context)}."
        )


def _modules_of(value: Any) -> Iterator[str]:
    """Modules that the user has named by configuring `value`."""
    if isinstance(value, Configurable):
        yield type(value).__module__
        yield from value.modules_named_by(value.arguments())
        for argument in value.arguments().values():
            yield from _modules_of(argument)
