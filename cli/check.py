"""`skillgraft check`: find an environment's troubles before a long run does."""

import copy
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.utils.env_checker import data_equivalence

from skillgraft.cli.configuration import Configuration
from skillgraft.cli.process import MISTAKE
from skillgraft.datamodules.collection import make_collector
from skillgraft.envs import BatchedEnv, GymnasiumEnv, TrainingError
from skillgraft.modules import Agent, Network

MOST_STEPS, MOST_SECONDS = 1024, 3.0
LISTED_NAMES = 40


def check(words: Sequence[str]) -> int:
    """Exits with 2 if training would fail or go wrong. Notes alone do not fail it."""
    cli = Configuration("check")
    settings = cli.parse(words)
    model, data = cli.build()
    model.allow |= set(settings["allow"] or ())
    spaces = data.env.spaces
    print(f"Observations: {data.env.observation_space}\nActions: {data.env.action_space}")
    print(f"Entries ({spaces.observation_size}): {_listed(spaces.entry_names)}")
    print(f"Goal: {', '.join(group.name for group in spaces.context) or 'none'}")
    problems: list[str] = []
    try:
        problems += _contract_problems(data.env) if isinstance(data.env, GymnasiumEnv) else []
        for note in _step_randomly(BatchedEnv(data.env.spare(), data.num_envs, threads=data.threads)):
            print(note)
    except TrainingError as error:
        problems.append(str(error))
    if not problems:
        model.prepare(data)  # Refuses a source or teacher that is missing or does not fit.
    print("\n".join(f"Problem: {problem}" for problem in problems) or "No problems found.")
    return MISTAKE if problems else 0


def _step_randomly(env: BatchedEnv) -> Iterator[str]:
    try:
        collector = make_collector(env, Agent(Network(initial_log_std=0), env.spaces).act, steps=8)
        seen: list[tuple[Any, ...]] = []
        began = time.perf_counter()
        while len(seen) * 8 < MOST_STEPS and time.perf_counter() - began < MOST_SECONDS:
            rollout = collector.rollout()["next"]
            seen.append((rollout["reward"], rollout["done"], rollout["observation"].flatten(0, 1).aminmax(dim=0)))
        seconds = time.perf_counter() - began
    finally:
        env.close()
    rewards, done = (torch.cat([each[column] for each in seen], 1) for column in (0, 1))
    low, high = torch.stack([each[2].min for each in seen]).amin(0), torch.stack([each[2].max for each in seen]).amax(0)
    yield f"Speed: {rewards.numel() / seconds:,.0f} frames a second from {env.num_envs} copies, with random actions"
    yield f"Rewards: {rewards.min():.4g} to {rewards.max():.4g}; {int(done.sum())} episodes ended"
    if rewards.min() == rewards.max():
        yield "Note: the reward never changed. If it is sparse, PPO may need many frames, or skills, to find it."
    if not done.any():
        yield f"Note: no episode ended in {done.shape[1]} steps. Without a time limit, no return is ever logged."
    if constant := [name for name, same in zip(env.spaces.entry_names, low == high, strict=True) if same]:
        yield f"Note: {len(constant)} entries never changed: {_listed(constant, 8)}"
    if divergences := int(env.task.divergences):
        yield f"Note: the simulation diverged {divergences} times. Lower the time step or the gears."


def _contract_problems(task: GymnasiumEnv) -> list[str]:
    """Where one copy breaks Gymnasium's rules in a way that would spoil training."""
    problems = []
    with task.make() as env:
        env.action_space.seed(0)
        try:
            first = copy.deepcopy(env.reset(seed=0)[0])
            observation = env.reset(seed=0)[0]
            if not data_equivalence(first, observation):
                print("Note: reset(seed=0) gave two different observations, so runs cannot be repeated exactly.")
            began = time.perf_counter()
            for step in range(MOST_STEPS):
                if not _inside(env.observation_space, observation):
                    problems.append(f"At step {step} the observation is outside its space: {str(observation)[:200]}")
                if problems or time.perf_counter() - began > MOST_SECONDS / 3:
                    break
                observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
                observation = env.reset()[0] if terminated or truncated else observation
        except Exception as error:
            raise TrainingError(f"The environment raised {error!r}. See Gymnasium's API for reset and step.") from error
    return problems


def _inside(space: Any, observation: Any) -> bool:
    """As `space.contains`, but any numeric type will do, because training converts it."""
    if hasattr(space, "spaces"):
        parts = space.spaces.items() if isinstance(space.spaces, dict) else enumerate(space.spaces)
        return all(_inside(child, observation[key]) for key, child in parts)
    return bool(space.contains(np.asarray(observation, space.dtype) if hasattr(space, "low") else observation))


def _listed(names: Sequence[str], most: int = LISTED_NAMES) -> str:
    return ", ".join(names[:most]) + ", …" * (len(names) > most)
