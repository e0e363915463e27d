"""Seconds until the last 100 training episodes on Ant-v5 average a return of 3,000. Run it on an idle machine.

The clock starts at the first frame. A peer is stopped once it has had twice this project's time on that seed.
"""

import argparse
import contextlib
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import ours
import torch
from lightning import Callback
from works import OURS, Work

from skillgraft.cli.configuration import Configuration

TASK, TARGET, WINDOW = "Ant-v5", 3000, 100
PEERS_ALLOWANCE = 2
CONFIG = "--config=ant-locomotion"
# RL Baselines3 Zoo's tuned PPO settings for the Ant, which are for one environment.
ZOO = {
    "batch_size": 32,
    "n_steps": 512,
    "gamma": 0.98,
    "learning_rate": 1.90609e-5,
    "ent_coef": 4.9646e-7,
    "clip_range": 0.1,
    "n_epochs": 10,
    "gae_lambda": 0.8,
    "max_grad_norm": 0.6,
    "vf_coef": 0.677239,
}
# The best of three trials. It does not normalise returns, and with raw rewards its Ant learns to stand still.
RSL_RL = {"learning_rate": 5e-4, "desired_kl": 0.02, "use_clipped_value_loss": False}
RSL_RL_REWARD_SCALE = 0.05


class RaceOverError(Exception):
    pass


class Race(Callback):
    """Ends training, with `RaceOverError`, at the target or the time limit."""

    def __init__(self, limit: float) -> None:
        self.limit = limit

    def start(self) -> None:
        self.began = time.perf_counter()

    def report(self, frames: int, mean_return: float) -> None:
        self.standing = (time.perf_counter() - self.began, frames, mean_return)
        if mean_return >= TARGET or self.standing[0] > self.limit:
            raise RaceOverError

    def on_train_start(self, *_: Any) -> None:
        self.start()

    def on_train_batch_end(self, trainer: Any, module: Any, row: Any, *_: Any) -> None:
        self.report(int(row["frames"]), float(row["episode_return"]))


class ScoredPool:
    """An EnvPool that tells the race of its episodes, with their unscaled rewards."""

    def __init__(self, pool: Any, num_envs: int, race: Race, reward_scale: float = 1) -> None:
        self.pool, self.reset, self.race, self.reward_scale = pool, pool.reset, race, reward_scale
        self.running, self.latest, self.frames = np.zeros(num_envs), deque[float](maxlen=WINDOW), 0

    def step(self, actions: np.ndarray) -> Any:
        observation, reward, terminated, truncated, info = self.pool.step(actions)
        self.running += reward
        self.frames += len(reward)
        if (done := terminated | truncated).any():
            self.latest.extend(self.running[done])
            self.running[done] = 0
            self.race.report(self.frames, statistics.fmean(self.latest))
        return observation, reward * self.reward_scale, terminated, truncated, info


def skillgraft(race: Race, seed: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        words = [CONFIG, f"--seed_everything={seed}", "--trainer.enable_progress_bar=false"]
        ours.train(words, Path(scratch, "run"), race)


def rsl_rl(race: Race, seed: int) -> None:
    """It publishes no settings for this task, so it gets this project's sizes, noise and discounts."""
    import peer_rsl_rl

    settings = Configuration().parse([CONFIG])
    model, data = settings["model"]["init_args"], settings["data"]
    work = Work(TASK, (), 10**6, data["num_envs"], data["rollout_length"], model["epochs"], model["minibatch_size"])
    torch.manual_seed(seed)
    env = peer_rsl_rl.Pool(TASK, work.num_envs, seed * work.num_envs)
    env.pool = ScoredPool(env.pool, work.num_envs, race, RSL_RL_REWARD_SCALE)
    deviation = np.exp(model["network"]["init_args"]["initial_log_std"]).item()
    tuned = {"gamma": model["gamma"], "lam": model["gae_lambda"], **RSL_RL}
    runner = peer_rsl_rl.make_runner(env, work, deviation=deviation, **tuned)
    race.start()
    runner.learn(work.rollouts)


def sb3(race: Race, seed: int) -> None:
    import peer_sb3

    env = peer_sb3.Pool(TASK, 1, seed)
    env.pool = ScoredPool(env.pool, 1, race)
    torch.manual_seed(seed)
    np.random.seed(seed)
    model = peer_sb3.PPO("MlpPolicy", peer_sb3.VecNormalize(env, gamma=ZOO["gamma"]), device="cpu", **ZOO)
    race.start()
    model.learn(10**7)


PEERS = {"rsl_rl": rsl_rl, "sb3": sb3}


def contest(name: str, seed: int, limit: float) -> tuple[float, int, float]:
    torch.set_num_threads(1)
    race = Race(limit)
    with contextlib.suppress(RaceOverError), contextlib.redirect_stdout(sys.stderr if name == OURS else None):
        PEERS.get(name, skillgraft)(race, seed)
    return race.standing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    print("| Seed | Contestant | Seconds | Frames | Return |\n|---|---|---|---|---|")
    for seed in arguments.seeds:
        limit = float("inf")
        for name in (OURS, *arguments.peers):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, frames, reached = pool.submit(contest, name, seed, limit).result()
            limit = PEERS_ALLOWANCE * seconds if name == OURS else limit
            print(f"| {seed} | {name} | {seconds:.0f} | {frames:,} | {reached:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
