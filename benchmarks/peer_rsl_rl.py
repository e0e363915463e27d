"""rsl_rl on EnvPool."""

import time
from typing import Any

import envpool
import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from works import Work


class Pool(VecEnv):
    def __init__(self, task: str, num_envs: int, seed: int = 0) -> None:
        self.pool = envpool.make_gymnasium(task, num_envs=num_envs, seed=seed)
        self.num_envs, self.num_actions = num_envs, self.pool.action_space.shape[0]
        self.max_episode_length, self.episode_length_buf = 1000, torch.zeros(num_envs, dtype=torch.long)
        self.device, self.cfg = "cpu", {}
        self.observation = self.pool.reset()[0]

    def get_observations(self) -> TensorDict:
        return TensorDict({"policy": torch.from_numpy(self.observation).float()}, [self.num_envs])

    def step(self, actions: torch.Tensor) -> Any:
        self.observation, reward, terminated, truncated, _ = self.pool.step(actions.clamp(-1, 1).numpy())
        done = terminated | truncated
        if done.any():
            self.observation[done] = self.pool.reset(done.nonzero()[0].astype("int32"))[0]
        extras = {"time_outs": torch.from_numpy(truncated)}
        return self.get_observations(), torch.from_numpy(reward).float(), torch.from_numpy(done), extras


def make_runner(
    env: Pool, work: Work, compile_mode: str | None = None, deviation: float = 0.4, **algorithm: float
) -> OnPolicyRunner:
    model = {"class_name": "MLPModel", "hidden_dims": [64, 64], "obs_normalization": True}
    minibatches = work.num_envs * work.rollout_length // work.minibatch_size
    settings = {
        "num_steps_per_env": work.rollout_length,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": deviation}},
        "critic": dict(model),
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": work.epochs,
            "num_mini_batches": minibatches,
            "entropy_coef": 0,
            **algorithm,
        },
        "torch_compile_mode": compile_mode,
    }
    return OnPolicyRunner(env, settings)


def measure(work: Work, compilation: str) -> float:
    runner = make_runner(Pool(work.task, work.num_envs), work, "default" if compilation == "compiled" else None)
    began = time.perf_counter()
    runner.learn(work.rollouts)
    return work.frames / (time.perf_counter() - began)
