"""TorchRL's collector, set up once for training, trials and evaluation."""

from collections.abc import Callable

import numpy as np
from tensordict import TensorDict
from torch import Tensor
from torchrl.collectors import Collector

from skillgraft.envs import BatchedEnv

# From the observation and context to the policy's raw sample and the environment's action.
Actor = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]

# Random streams that must never coincide, whatever the seeds.
TRAINING, POLICY, TRIALS, EVALUATION = range(4)


def derive_seed(seed: int, stream: int, *place: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *place)).generate_state(1)[0])


def make_collector(env: BatchedEnv, actor: Actor, steps: int) -> Collector:
    """Resets `env`. Each `rollout()` then gives `[envs, steps]` from the actor as it is at that moment."""

    def policy(step: TensorDict) -> TensorDict:
        sample, action = actor(step.get("observation"), step.get("context"))
        return step.set("sample", sample).set("action", action)

    # Otherwise the collector finds them out with a call of its own, which an actor that counts steps would count.
    policy.out_keys = ["sample", "action"]  # type: ignore[attr-defined]
    return Collector(
        env,
        policy,
        frames_per_batch=env.num_envs * steps,
        trust_policy=True,
        use_buffers=False,
        track_traj_ids=False,
        auto_register_policy_transforms=False,
        no_cuda_sync=True,
    )


def first_episodes(rollout: TensorDict) -> Tensor:
    """Which steps belong to each copy's first episode, `[envs, time]`."""
    done = rollout["next", "done"].squeeze(-1).long()
    return done.cumsum(-1) - done == 0
