"""Any Gymnasium environment."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

import gymnasium
import minigrid  # noqa: F401  (registers the MiniGrid-… ids)
import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from skillgraft.envs.base import Environment, Outcome
from skillgraft.envs.copies import INFO_KEYS, LocalCopies, NativeCopies, WorkerCopies
from skillgraft.envs.description import import_module
from skillgraft.envs.errors import UsageError, require_within
from skillgraft.envs.physics.shortcuts import stop_profiler
from skillgraft.envs.spaces import Spaces, encode

# Not `Any`, with which the configuration parser would import and call whatever a value names.
Plain = bool | int | float | str | list | dict | None
Wrapper = str | dict[str, dict[str, Plain]]
WORTH_A_WORKER_SECONDS = 1e-3
MOST_WAITING_SHARES = 16


class GymnasiumEnv(Environment):
    """A registered environment, with its own vector implementation or with worker processes where those are faster.

    Args:
        id: Its id. `module:Id-v0` imports the module first.
        kwargs: Arguments for `gymnasium.make`.
        wrappers: Wrapper classes, innermost first: each a path, or a mapping from one path to its arguments.
        goal_keys: Keys of a Dict observation that name the goal. Skills and features never see them.
        workers: Worker processes. By default a few steps are timed to choose. Results do not depend on it.
        native: Use the environment's own vector implementation, if it has one and there are no wrappers.
        envpool: Step EnvPool's C++ version of the environment instead. It needs `pip install envpool`.
    """

    def __init__(
        self,
        id: str,
        kwargs: dict[str, Plain] | None = None,
        wrappers: list[Wrapper] | None = None,
        goal_keys: list[str] | None = None,
        workers: int | None = None,
        native: bool = True,
        envpool: bool = False,
    ) -> None:
        require_within(0, 1024, workers=workers)
        if envpool and (wrappers or workers):
            raise UsageError("EnvPool takes neither wrappers nor workers.")
        self.id, self.kwargs, self.workers, self.envpool = id, kwargs or {}, workers, envpool
        self.make = partial(_make, id, self.kwargs, wrappers or [])
        with self.make() as env:
            self.observation_space, self.action_space, spec = env.observation_space, env.action_space, env.spec
            self.frames_per_second = env.metadata.get("render_fps") or 20
        self.spaces = Spaces.from_gymnasium(self.observation_space, self.action_space, goal_keys or ())
        self.groups = self.spaces.observation + self.spaces.context
        self.native = envpool or (native and not (wrappers or workers) and bool(spec and spec.vector_entry_point))
        self.max_steps = spec.max_episode_steps if spec and not self.native else None
        self._parts: list[Any] = []

    @classmethod
    def modules_named_by(cls, arguments: dict[str, Any]) -> Iterable[str]:
        paths = [path for path, _ in _wrapper_calls(arguments.get("wrappers") or [])]
        return [*arguments["id"].split(":")[:-1], *(path.rpartition(".")[0] for path in paths if "." in path)]

    def resettable(self) -> Self:
        return self.replace(native=False, envpool=False) if self.native else self

    def drawable(self) -> Self:
        return self.replace(kwargs=self.kwargs | {"render_mode": "rgb_array"}, workers=0, native=False, envpool=False)

    def open(self, num_envs: int, seed: int, device: torch.device, threads: int) -> None:
        super().open(num_envs, seed, torch.device("cpu"), threads)
        self._edges = [0, num_envs]
        if self.envpool:
            self._parts = [NativeCopies(self._pool(num_envs, seed, threads), self.groups, seed=None)]
            return
        if self.native:
            vector = gymnasium.make_vec(self.id, num_envs, "vector_entry_point", **self.kwargs)  # type: ignore[arg-type]
            if NativeCopies.accepts(vector):
                self._parts = [NativeCopies(vector, self.groups, seed)]
                return
            vector.close()
        seeds = np.random.SeedSequence(seed).generate_state(num_envs).tolist()
        stop_profiler()
        kinds = self._quickest_parts(threads) if self.workers is None else [WorkerCopies] * self.workers
        kinds = kinds[-num_envs:] or [LocalCopies]
        self._edges = np.linspace(0, num_envs, len(kinds) + 1).astype(int).tolist()
        shares = zip(kinds, pairwise(self._edges), strict=True)
        self._parts = [kind(self.make, self.groups, seeds[start:end], start) for kind, (start, end) in shares]

    def reset(self, mask: Tensor) -> None:
        self._keep(self._ask("reset", mask.numpy()))

    def step(self, action: Tensor) -> Outcome:
        actions = self.spaces.decode_action(action.clone())
        replies = self._ask("step", actions.numpy() if isinstance(actions, Tensor) else tree_map(Tensor.numpy, actions))
        self._keep(replies)
        signals = np.concatenate([reply.signals for reply in replies]).T
        terminated, truncated, idle = map(torch.from_numpy, signals[1:] != 0)
        return Outcome(torch.from_numpy(signals[0]), terminated, truncated, idle if self.native else None)

    def observe(self) -> tuple[Tensor, Tensor]:
        return self._observed[:, : self.spaces.observation_size], self._observed[:, self.spaces.observation_size :]

    def info(self) -> dict[str, Tensor]:
        return dict(zip(INFO_KEYS, torch.from_numpy(np.concatenate(self._ask("info"))).T, strict=True))

    def render(self, index: int = 0) -> np.ndarray:
        self._parts[0].request("render", index)
        picture = self._parts[0].reply()
        if not isinstance(picture, np.ndarray):
            raise UsageError(f"{self.id} gives no pictures in the render mode rgb_array.")
        return picture

    def close(self) -> None:
        while self._parts:
            self._parts.pop().close()

    def _ask(self, command: str, batch: Any = None) -> list[Any]:
        for part, (start, end) in zip(self._parts, pairwise(self._edges), strict=True):
            whole = batch is None or len(self._parts) == 1
            part.request(command, batch if whole else tree_map(lambda leaf: leaf[start:end], batch))  # noqa: B023
        return [part.reply() for part in self._parts]

    def _keep(self, replies: Sequence[Any]) -> None:
        leaves = zip(*(reply.leaves for reply in replies), strict=True)
        self._observed = encode(self.groups, [torch.from_numpy(np.concatenate(each)) for each in leaves])

    def _pool(self, num_envs: int, seed: int, threads: int) -> gymnasium.vector.VectorEnv:
        envpool = import_module("envpool")
        if self.id not in envpool.list_all_envs():
            raise UsageError(f"EnvPool has no {self.id}.")
        # Its seeds are 32-bit and signed, and each copy adds its index.
        pool = envpool.make_gymnasium(self.id, num_envs=num_envs, seed=seed % 2**30, num_threads=threads, **self.kwargs)
        theirs = Spaces.from_gymnasium(pool.observation_space, pool.action_space).summary()
        if theirs != (ours := Spaces.from_gymnasium(self.observation_space, self.action_space).summary()):
            raise UsageError(f"EnvPool's {self.id} has {theirs}. Gymnasium's has {ours}.")
        return pool

    def _quickest_parts(self, threads: int) -> list[Any]:
        """Who steps each share of the copies. This process comes last, so that the workers are busy meanwhile."""
        probe = LocalCopies(self.make, self.groups, [0], 0)
        probe.actions.seed(0)
        timings: list[tuple[float, float]] = []
        while len(timings) < 9 and sum(wall for wall, _ in timings) < 0.2:
            if not timings or probe.signals[0, 1:3].any():
                probe.request("reset", np.ones(1, bool))
            action, start = probe.actions.sample(), (time.perf_counter(), time.process_time())
            probe.request("step", action)
            timings.append((time.perf_counter() - start[0], time.process_time() - start[1]))
        probe.close()
        wall, busy = np.median(timings, axis=0)
        if wall * self.num_envs < WORTH_A_WORKER_SECONDS:
            return [LocalCopies]
        # An environment that mostly waits, on a socket or a device, gains from more workers than cores.
        return [WorkerCopies] * ((MOST_WAITING_SHARES if busy < wall / 4 else threads) - 1) + [LocalCopies]


def _wrapper_calls(wrappers: list[Wrapper]) -> list[tuple[str, dict[str, Plain]]]:
    return [call for each in wrappers for call in ([(each, {})] if isinstance(each, str) else each.items())]


def _make(id: str, kwargs: dict[str, Any], wrappers: list[Wrapper]) -> gymnasium.Env:
    for module in id.split(":")[:-1]:
        import_module(module)
    try:
        env = gymnasium.make(id, **({"disable_env_checker": True} | kwargs))
        for path, arguments in _wrapper_calls(wrappers):
            module, _, name = path.rpartition(".")
            wrapper = getattr(import_module(module or "gymnasium.wrappers"), name, None)
            if not (isinstance(wrapper, type) and issubclass(wrapper, gymnasium.Wrapper)):
                raise UsageError(f"{path} is not a Gymnasium wrapper class.")
            env = wrapper(env, **arguments)
    except (gymnasium.error.Error, TypeError) as error:
        raise UsageError(f"Cannot make {id}: {error}") from error
    return env
