"""PPO as TorchRL's own components give it, on a Gymnasium vector environment."""

import time

import gymnasium
import torch
from tensordict.nn import AddStateIndependentNormalScale, TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import DoubleToFloat, GymWrapper, TransformedEnv, VecNormV2
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE
from works import Work


def measure(work: Work, simulator: str) -> float:
    copies = gymnasium.make_vec(work.task, work.num_envs, "sync", vector_kwargs={"autoreset_mode": "SameStep"})
    env = TransformedEnv(GymWrapper(copies), DoubleToFloat())
    env.append_transform(VecNormV2(["observation"], reduce_batch_dims=True))
    inputs, outputs = env.observation_spec["observation"].shape[-1], env.action_spec.shape[-1]
    shape = {"num_cells": [64, 64], "activation_class": nn.ELU}
    body = nn.Sequential(MLP(inputs, outputs, **shape), AddStateIndependentNormalScale(outputs))
    parameters = TensorDictModule(body, ["observation"], ["loc", "scale"])
    actor = ProbabilisticActor(parameters, ["loc", "scale"], distribution_class=TanhNormal, return_log_prob=True)
    critic = ValueOperator(MLP(inputs, 1, **shape))
    loss = ClipPPOLoss(actor, critic, entropy_bonus=False, normalize_advantage=True, functional=False)
    advantage = GAE(gamma=0.99, lmbda=0.95, value_network=critic)
    optimiser = torch.optim.Adam(loss.parameters(), 3e-4, fused=True)
    rows = work.num_envs * work.rollout_length
    collector = Collector(
        env,
        actor,
        frames_per_batch=rows,
        total_frames=work.frames,
        track_traj_ids=False,
        auto_register_policy_transforms=False,
    )
    began = time.perf_counter()
    for rollout in collector:
        buffer = advantage(rollout).select("observation", "action", "action_log_prob", "advantage", "value_target")
        buffer = buffer.reshape(-1)
        for _ in range(work.epochs):
            for index in torch.randperm(rows).split(work.minibatch_size):
                terms = loss(buffer[index])
                optimiser.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"]).backward()
                nn.utils.clip_grad_norm_(loss.parameters(), 1.0)
                optimiser.step()
    return work.frames / (time.perf_counter() - began)
