"""Copies of a Gymnasium environment, stepped in this process, in a worker, or by its own vector implementation.

Each kind answers `request` with `reply`, so that workers can all be set going before any is waited for.
"""

import multiprocessing
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from skillgraft.envs.errors import TrainingError
from skillgraft.envs.spaces import Group, pick

INFO_KEYS = {"x_position": ("x_position",), "y_position": ("y_position",), "success": ("success", "is_success")}
# TorchRL makes "spawn" the default. A forked worker starts at once, and knows the ids that its parent registered.
PROCESSES: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Reply(NamedTuple):
    """`leaves` has an array for each group, and `signals` is reward, terminated, truncated and idle: `[copies, 4]`."""

    leaves: list[np.ndarray]
    signals: np.ndarray


class LocalCopies:
    """Values are copied out at once, because an environment may reuse its arrays."""

    def __init__(
        self, make: Callable[[], gymnasium.Env], groups: Sequence[Group], seeds: list[int], first: int
    ) -> None:
        self.envs = [make() for _ in seeds]
        self.groups, self.first = groups, first
        self.seeds: list[int | None] = list(seeds)
        self.actions = batch_space(self.envs[0].action_space, len(seeds))
        self.leaves = [np.zeros((len(seeds), *g.shape), np.uint8 if g.dtype == "uint8" else np.float32) for g in groups]
        self.signals = np.zeros((len(seeds), 4), np.float32)
        self.infos: list[dict[str, Any]] = [{} for _ in seeds]

    def request(self, command: str, argument: Any = None) -> None:
        try:
            self._reply = getattr(self, command)(argument)
        except Exception as error:
            raise TrainingError(
                f"The environment failed during {command} in copy {self.first + self._current}:\n"
                + "".join(traceback.format_exception(error, limit=-2)[1:]).rstrip()
            ) from error

    def reply(self) -> Any:
        return self._reply

    def reset(self, mask: np.ndarray) -> Reply:
        for self._current in np.flatnonzero(mask).tolist():
            index = self._current
            observation, self.infos[index] = self.envs[index].reset(seed=self.seeds[index])
            self.seeds[index] = None
            self._store(index, observation)
        return Reply(self.leaves, self.signals)

    def step(self, actions: Any) -> Reply:
        for index, action in enumerate(iterate(self.actions, actions)):
            self._current = index
            observation, reward, terminated, truncated, self.infos[index] = self.envs[index].step(action)
            self.signals[index, :3] = np.asarray(reward).item(), terminated, truncated
            self._store(index, observation)
        return Reply(self.leaves, self.signals)

    def info(self, _: None) -> np.ndarray:
        """`[copies, INFO_KEYS]`, not a number where the environment says nothing."""
        rows = [
            [next((info[k] for k in keys if k in info), np.nan) for keys in INFO_KEYS.values()] for info in self.infos
        ]
        return np.array(rows, np.float32)

    def render(self, index: int) -> Any:
        return self.envs[index].render()

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _store(self, index: int, observation: Any) -> None:
        for group, leaf in zip(self.groups, self.leaves, strict=True):
            leaf[index] = np.asarray(pick(observation, group.path)).reshape(group.shape)


class NativeCopies(LocalCopies):
    """A vector environment that resets a finished copy during its next step, as Gymnasium's own do."""

    def __init__(self, vector: VectorEnv, groups: Sequence[Group], seed: int | None) -> None:
        self.vector, self.groups, self.seed = vector, groups, seed
        self.first = self._current = 0
        self.signals = np.zeros((0, 4), np.float32)

    @staticmethod
    def accepts(vector: VectorEnv) -> bool:
        return vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP) == AutoresetMode.NEXT_STEP

    def reset(self, mask: np.ndarray) -> Reply:
        if not len(self.signals):
            self.signals = np.zeros((len(mask), 4), np.float32)
            self._keep(*self.vector.reset(seed=self.seed))
        return Reply(self.leaves, self.signals)

    def step(self, actions: Any) -> Reply:
        idle = self.signals[:, 1:3].any(-1)
        observation, reward, terminated, truncated, info = self.vector.step(actions)
        self.signals = np.array([reward, terminated, truncated, idle], np.float32).T
        self._keep(observation, info)
        return Reply(self.leaves, self.signals)

    def info(self, _: None) -> np.ndarray:
        missing = np.full(len(self.signals), np.nan)
        columns = [next((self._info[k] for k in keys if k in self._info), missing) for keys in INFO_KEYS.values()]
        return np.array(columns, np.float32).T

    def close(self) -> None:
        self.vector.close()

    def _keep(self, observation: Any, info: dict[str, Any]) -> None:
        self.leaves = [np.array(pick(observation, group.path), np.float32) for group in self.groups]
        self._info = info


class WorkerCopies:
    """`LocalCopies` in another process, which ends when this one does."""

    def __init__(
        self, make: Callable[[], gymnasium.Env], groups: Sequence[Group], seeds: list[int], first: int
    ) -> None:
        self.copies = f"copies {first} to {first + len(seeds) - 1}"
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = PROCESSES.Process(target=_serve, args=(theirs, self.pipe, make, groups, seeds, first))
        self.process.start()
        theirs.close()
        # At exit, Python waits for its children, and this one ignores SIGTERM.
        Finalize(self, self.process.kill, exitpriority=0)

    def request(self, command: str, argument: Any = None) -> None:
        try:
            self.pipe.send((command, argument))
        except OSError as error:
            raise self._death() from error

    def reply(self) -> Any:
        try:
            reply = self.pipe.recv()
        except (EOFError, OSError) as error:
            raise self._death() from error
        if isinstance(reply, TrainingError):
            raise reply
        return reply

    def close(self) -> None:
        try:
            self.request("close")
            self.process.join(5)
        except TrainingError:
            pass  # It has died already.
        self.process.kill()
        self.pipe.close()

    def _death(self) -> TrainingError:
        self.process.join(1)
        return TrainingError(f"The worker process for {self.copies} died, with exit code {self.process.exitcode}.")


def _serve(pipe: Connection, parents_end: Connection, *arguments: Any) -> None:
    parents_end.close()
    # Schedulers and Ctrl-C signal the whole process group, and the trainer still has a rollout to finish.
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    copies = LocalCopies(*arguments)
    try:
        while (message := pipe.recv())[0] != "close":
            try:
                copies.request(*message)
                pipe.send(copies.reply())
            except TrainingError as error:
                pipe.send(error)
    except (EOFError, OSError):
        pass  # The trainer has gone.
    copies.close()
