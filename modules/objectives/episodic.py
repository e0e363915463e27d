"""Objectives that judge a whole episode, wherever rollouts happen to end."""

from abc import abstractmethod

import torch
from tensordict import TensorDict
from torch import Tensor

from skillgraft.modules.networks.agent import Metrics
from skillgraft.modules.objectives.base import DiscriminatorObjective, Memory

REMEMBERED_EPISODES = 512
EPISODES_PER_MINIBATCH = 64


class EpisodicObjective(DiscriminatorObjective):
    """The discriminator learns from a statistic ξ of finished episodes only.

    An episode's rewards add up to log q(z | ξ) − log P(z). Each step is paid the change that it made to that
    quantity, which is easier to learn from than one payment at the end.
    """

    @abstractmethod
    def statistic(self, steps: TensorDict, memory: Memory) -> Tensor:
        """ξ for the episode so far, after each step: `[envs, time, ..., features]`."""

    @abstractmethod
    def predict(self, statistic: Tensor) -> Tensor:
        """The discriminator, from `[rows, ..., features]` to `[rows, skill size]`."""

    def reward(self, steps: TensorDict, memory: Memory) -> Tensor:
        steps["statistic"] = self.statistic(steps, memory)
        prediction = self.predict(steps["statistic"].flatten(0, 1)).unflatten(0, steps.shape)
        earned = self.prior.information(prediction, steps["skill"])
        paid = earned.masked_fill(steps["ended"], 0)
        paid = torch.cat([memory.get("paid", torch.zeros_like(paid[:, :1])), paid], 1)
        memory["paid"] = paid[:, -1:].clone()
        return earned - paid[:, :-1]

    def learn_from(self, steps: TensorDict, memory: Memory) -> None:
        finished = steps["ended"] & ~steps["partial"]
        for name in ("statistic", "skill"):
            new = steps[name][finished]
            memory[name] = torch.cat([memory.get(name, new[:0]), new])[-REMEMBERED_EPISODES:].clone()
        count = len(memory["skill"])
        steps["has_example"] = torch.full(steps.shape, float(count > 0), device=finished.device)
        picks = torch.randint(max(count, 1), steps.shape, device=finished.device)
        for name in ("statistic", "skill"):
            steps[f"example_{name}"] = memory[name][picks] if count else steps[name]

    def loss(self, batch: TensorDict) -> tuple[Tensor, Metrics]:
        batch = batch[:EPISODES_PER_MINIBATCH]
        prediction = self.predict(self.noisy(batch["example_statistic"]))
        loss, metrics = self.prediction_loss(prediction, batch["example_skill"])
        return loss * batch["has_example"].mean(), metrics
