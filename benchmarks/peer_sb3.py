"""Stable-Baselines3, on EnvPool or on its own vector environments."""

import time
from typing import Any

import envpool
import numpy as np
import slow_env
import torch
from minigrid_shadows import MiniGridShadows
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv, VecNormalize
from torch import nn
from works import Work


class Pool(VecEnv):
    """EnvPool as Stable-Baselines3 expects it: finished copies are reset within the step."""

    def __init__(self, task: str, num_envs: int, seed: int = 0) -> None:
        self.pool = envpool.make_gymnasium(task, num_envs=num_envs, seed=seed)
        super().__init__(num_envs, self.pool.observation_space, self.pool.action_space)

    def reset(self) -> np.ndarray:
        return self.pool.reset()[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observation, reward, terminated, truncated, _ = self.pool.step(self.actions)
        infos: list[dict] = [{} for _ in range(self.num_envs)]
        if len(done := np.flatnonzero(terminated | truncated)):
            for index in done:
                infos[index] = {
                    "terminal_observation": observation[index].copy(),
                    "TimeLimit.truncated": truncated[index],
                }
            observation[done] = self.pool.reset(done.astype(np.int32))[0]
        return observation, reward, terminated | truncated, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list:
        return [None] * self.num_envs

    def _unused(self, *args: Any, **kwargs: Any) -> list:
        return []

    close = set_attr = env_method = env_is_wrapped = _unused


class GridEmbedding(BaseFeaturesExtractor):
    """The layers that this project puts in front of the gridworld's hidden layer."""

    def __init__(self, space: Any) -> None:
        super().__init__(space, 128)
        convolutions = [nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 2), nn.ReLU()]
        self.grid = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(128, 64))
        self.others, self.goal = nn.Linear(8, 32), nn.Linear(2, 32)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        grid, others, goal = observation.split([147, 8, 2], -1)
        parts = [self.grid(grid.reshape(-1, 3, 7, 7)), self.others(others), self.goal(goal)]
        return nn.functional.elu(torch.cat(parts, -1))


def measure(work: Work, simulator: str) -> float:
    policy: dict[str, Any] = {"activation_fn": nn.ELU}
    if work.task == "ShadowGrid":
        policy |= {"features_extractor_class": GridEmbedding, "share_features_extractor": False, "net_arch": [64]}
    if simulator == "envpool":
        env: VecEnv = Pool(work.task, work.num_envs)
    else:
        task = {"ShadowGrid": MiniGridShadows, "Slow-v0": slow_env.Slow}.get(work.task, work.task)
        processes = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
        env = make_vec_env(task, work.num_envs, **(processes if simulator == "processes" else {}))
    sizes = {"n_steps": work.rollout_length, "batch_size": work.minibatch_size, "n_epochs": work.epochs}
    model = PPO("MlpPolicy", VecNormalize(env), policy_kwargs=policy, device="cpu", **sizes)
    began = time.perf_counter()
    model.learn(work.frames)
    return work.frames / (time.perf_counter() - began)
