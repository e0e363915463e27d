"""The datamodule behind every phase."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from typing import Any, Protocol, cast

import torch
from lightning import LightningDataModule
from lightning.pytorch.utilities import move_data_to_device
from tensordict import TensorDict
from torch import Tensor

from skillgraft.datamodules import ranks
from skillgraft.datamodules.collection import POLICY, TRAINING, TRIALS, Actor, derive_seed, make_collector
from skillgraft.datamodules.episodes import EpisodeLog
from skillgraft.envs import BatchedEnv, Environment, UsageError
from skillgraft.envs.batched import available_cores
from skillgraft.envs.description import Configurable
from skillgraft.envs.errors import require_positive

logger = logging.getLogger(__name__)


class Phase(Protocol):
    """What the datamodule asks of the LightningModule."""

    device: torch.device
    explore: Actor

    def open_env(self, task: Environment, **options: Any) -> BatchedEnv: ...


class ExperienceDataModule(Configurable, LightningDataModule):
    """Yields one rollout at a time, a TensorDict `[envs, time]`, always from the current policy.

    Args:
        env: The environment.
        num_envs: Its copies, over all ranks.
        rollout_length: Steps of each copy between updates.
        total_frames: The budget, over all ranks, trials included. It is rounded up to whole rollouts.
        threads: Cores for each rank's simulator. By default the machine's are shared among its ranks.
        torch_threads: Threads for the networks. Idle ones spin and slow the simulator, so raise it only for large
            networks.
    """

    def __init__(
        self,
        env: Environment,
        num_envs: int = 32,
        rollout_length: int = 64,
        total_frames: int | float = 1_000_000,
        threads: int | None = None,
        torch_threads: int = 1,
    ) -> None:
        super().__init__()
        require_positive(torch_threads=torch_threads)
        require_positive(num_envs=num_envs, rollout_length=rollout_length, total_frames=total_frames, threads=threads)
        if num_envs * rollout_length < 2:
            raise UsageError("A rollout needs at least 2 steps in all: raise num_envs or rollout_length.")
        self.env, self.num_envs, self.rollout_length = env, num_envs, rollout_length
        self.total_frames, self.threads = math.ceil(total_frames), threads
        self.torch_threads = torch_threads
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", torch.initial_seed()))
        self.frames = 0
        self.memory: dict[str, Tensor] = {}  # What a phase carries between rollouts on this rank.
        self._trials = 0
        self._saved: dict[str, Any] | None = None
        self._batched: BatchedEnv | None = None

    @property
    def progress(self) -> float:
        return min(self.frames / self.total_frames, 1.0)

    def trial(self, open_env: Callable[..., BatchedEnv], actor: Actor, num_envs: int, steps: int) -> TensorDict:
        """A rollout from fresh copies, on the CPU, outside training. Its frames are taken from the budget."""
        self._trials += 1
        env = open_env(num_envs=num_envs, seed=derive_seed(self.seed, TRIALS, self._trials), threads=self.threads)
        try:
            rollout = make_collector(env, actor, steps).rollout()
        finally:
            env.close()
        self.frames += rollout.numel() * env.frames_per_step
        return rollout

    def train_dataloader(self) -> "Rollouts":
        assert self.trainer is not None
        phase = cast(Phase, self.trainer.lightning_module)
        if self.num_envs % ranks.world_size():
            raise UsageError(f"num_envs ({self.num_envs}) must be a multiple of the ranks ({ranks.world_size()}).")
        self.teardown("fit")
        # Streams depend on the frame count so that restarted episodes do not repeat the first ones.
        place = (ranks.rank(), self.frames)
        env = self._batched = phase.open_env(
            self.env,
            num_envs=self.num_envs // ranks.world_size(),
            seed=derive_seed(self.seed, TRAINING, *place),
            device=phase.device,
            threads=self.threads or max(available_cores() // self.trainer.num_devices, 1),
            stagger=True,
        )
        self.episodes = EpisodeLog(env.num_envs)
        mine = self._resume(env)
        collector = make_collector(env, phase.explore, self.rollout_length)
        torch.manual_seed(derive_seed(self.seed, POLICY, *place))
        if mine:
            torch.set_rng_state(mine["generator"])
            if env.device.type == "cuda":
                torch.cuda.set_rng_state(mine["cuda_generator"], env.device)
        self.frames_per_rollout = self.num_envs * self.rollout_length * env.frames_per_step

        def collect() -> TensorDict:
            rollout = collector.rollout()
            self.frames += self.frames_per_rollout
            return rollout

        return Rollouts(collect, math.ceil(max(self.total_frames - self.frames, 0) / self.frames_per_rollout))

    def record(self, rollout: TensorDict) -> dict[str, float]:
        """Log the episodes of a relabelled rollout, and return statistics over all ranks."""
        assert self._batched is not None
        task = self._batched.task
        episodes, divergences = zip(
            *ranks.gather((self.episodes.finished_in(rollout), int(task.divergences))), strict=True
        )
        task.divergences = 0
        self.episodes.add(torch.cat(episodes))
        return self.episodes.means() | {"divergences": sum(divergences)}

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch

    def teardown(self, stage: str) -> None:
        if self._batched is not None and not self._batched.is_closed:
            self._batched.close()

    def state_dict(self) -> dict[str, Any]:
        env = self._batched
        if env is None:
            return self._saved or {"frames": self.frames}
        mine = {
            "env": env.snapshot(),
            "running": self.episodes.running,
            "memory": self.memory,
            "generator": torch.get_rng_state(),
            "device": env.device.type,
        }
        if env.device.type == "cuda":
            mine["cuda_generator"] = torch.cuda.get_rng_state(env.device)
        everyone = ranks.gather(move_data_to_device(mine, "cpu"))
        return {"frames": self.frames, "episodes": self.episodes.latest, "ranks": everyone}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.frames, self._saved = state_dict["frames"], state_dict

    def _resume(self, env: BatchedEnv) -> dict[str, Any] | None:
        """Put back what a checkpoint holds for this rank, and return it if the episodes go on."""
        saved, self._saved = self._saved, None
        self.memory.clear()
        if not saved or "ranks" not in saved:
            return None
        self.episodes.latest = saved["episodes"]
        mine = saved["ranks"][ranks.rank() % len(saved["ranks"])]
        if mine["env"] is None:
            reason = "this environment cannot save its state"
        elif (len(saved["ranks"]), len(mine["running"])) != (ranks.world_size(), env.num_envs):
            reason = "the number of ranks or copies has changed"
        elif mine["device"] != env.device.type:
            reason = "the kind of device has changed"
        else:
            env.restore(mine["env"])
            self.episodes.running = mine["running"]
            self.memory.update(move_data_to_device(mine["memory"], env.device))
            return mine
        if ranks.rank() == 0:
            logger.info("Episodes restart from the beginning, because %s.", reason)
        return None


class Rollouts:
    """Lazy and sized. Lightning prefetches from a loader without a length, which would make each batch stale."""

    def __init__(self, collect: Callable[[], TensorDict], count: int) -> None:
        self._collect, self._count = collect, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[TensorDict]:
        return (self._collect() for _ in range(self._count))
