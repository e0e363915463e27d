"""TorchRL's PPO loss and advantage estimator, connected to an agent."""

import torch
from tensordict import TensorDict
from torch import Tensor, nn
from torch.distributions import Distribution
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from skillgraft.modules.networks.agent import Agent


class _Heads(nn.Module):
    """The actor (`get_dist`) and the critic (`forward`) as TorchRL calls them, on normalised inputs."""

    in_keys = ("observation", "context")

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def get_dist(self, batch: TensorDict) -> Distribution:
        return self.agent.distribution(batch["observation"], batch["context"])

    def forward(self, batch: TensorDict) -> TensorDict:
        return batch.set("state_value", self.agent.critic_output(batch["observation"], batch["context"]))


class Surrogate(ClipPPOLoss):
    """The clipped objective, a squared-error critic loss and an entropy bonus."""

    def __init__(self, agent: Agent, clip_epsilon: float, critic_coeff: float, entropy_coeff: float) -> None:
        heads = _Heads(agent)
        super().__init__(
            heads,
            heads,
            clip_epsilon=clip_epsilon,
            critic_coeff=critic_coeff,
            entropy_coeff=entropy_coeff,
            loss_critic_type="l2",
            log_explained_variance=False,
            functional=False,
        )
        self.set_keys(action="sample", sample_log_prob="log_prob")

    def _get_entropy(self, dist: Distribution, adv_shape: torch.Size) -> Tensor:
        # TorchRL's own branches on whether the entropy is finite, which stalls a GPU and cannot be replayed.
        return dist.entropy().unsqueeze(-1)


def estimate_advantages(
    rollout: TensorDict, value: Tensor, next_value: Tensor, gamma: float, gae_lambda: float
) -> tuple[Tensor, Tensor]:
    """GAE's advantages and value targets, `[envs, time, 1]`. A time limit bootstraps; a termination does not.

    A step that lasted n `frames` is discounted by γⁿ.
    """
    after = rollout["next"]
    steps = TensorDict(
        {"state_value": value, "next": after.select("reward", "done", "terminated").set("state_value", next_value)},
        rollout.batch_size,
    )
    if "frames" in after:
        steps["steps_to_next_obs"] = after["frames"]
    GAE(gamma=gamma, lmbda=gae_lambda, value_network=None, vectorized=False, time_dim=1, device=value.device)(steps)
    return steps["advantage"], steps["value_target"]
