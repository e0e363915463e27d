"""An actor and a critic with the normalisers that they were trained behind."""

import torch
from torch import Tensor, nn

from skillgraft.envs import Spaces
from skillgraft.envs.description import Configurable
from skillgraft.modules.networks.actions import ActionHead, SampleDistribution
from skillgraft.modules.networks.network import Network, Tower
from skillgraft.modules.networks.normaliser import Normaliser

Metrics = dict[str, Tensor]


class Agent(Configurable, nn.Module):
    """`act` and `value` take raw vectors, `[..., size]`. The other methods take what `normalise` returns."""

    def __init__(self, network: Network, spaces: Spaces) -> None:
        super().__init__()
        self.network, self.spaces = network, spaces
        self.observation_normaliser = Normaliser(spaces.observation_size, pools=_channel_pools(spaces))
        self.context_normaliser = Normaliser(spaces.context_size)
        self.return_normaliser = Normaliser(1, variance_floor=1e-8)
        self.actions = ActionHead(spaces, network.initial_log_std, network.squash)
        self.actor = Tower(network, spaces, self.actions.outputs, context_layer=0, head_gain=0.01)
        # Values start at zero, so that small rewards are not drowned by the critic's initial noise.
        self.critic = Tower(network, spaces, 1, network.goal_layer, head_gain=0)

    @property
    def modal(self) -> bool:
        """Whether a trained policy is run at its mode. A discrete one is sampled, because its mode can get stuck."""
        return not self.spaces.choices

    def normalise(self, observation: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        clip = self.network.observation_clip
        if self.spaces.context_size:
            context = self.context_normaliser(context).clamp(-clip, clip)
        return self.observation_normaliser(observation).clamp(-clip, clip), context

    def actor_output(self, observation: Tensor, context: Tensor) -> Tensor:
        return self.actor(observation, context)

    def critic_output(self, observation: Tensor, context: Tensor) -> Tensor:
        """The value in normalised units, `[..., 1]`."""
        return self.critic(observation, context)

    def distribution(self, observation: Tensor, context: Tensor) -> SampleDistribution:
        return SampleDistribution(self.actions, self.actor_output(observation, context))

    def act(self, observation: Tensor, context: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor]:
        """The sample, and the action that it stands for."""
        sample = self.actions.draw(self.actor_output(*self.normalise(observation, context)), deterministic)
        return sample, self.actions.to_action(sample)

    def value(self, observation: Tensor, context: Tensor) -> Tensor:
        """The value in the reward's units, `[..., 1]`."""
        return self.return_normaliser.invert(self.critic_output(*self.normalise(observation, context)))

    @torch.no_grad()
    def track_returns(self, returns: Tensor) -> None:
        """Update the return normaliser, and rescale the critic's head so that no value changes (PopArt)."""
        head, normaliser = self.critic.head, self.return_normaliser
        old_gain, old_bias = normaliser.gain.clone(), normaliser.invert(head.bias)
        normaliser.update(returns)
        head.weight.mul_(normaliser.gain / old_gain)
        head.bias.copy_(normaliser(old_bias))

    def extra_loss(self, observation: Tensor, context: Tensor) -> tuple[Tensor | float, Metrics]:
        """What this kind of agent adds to PPO's loss."""
        return 0.0, {}

    def deployable(self) -> "Agent":
        """The agent that a finished run hands on."""
        return self


class FocusedAgent(Agent):
    """An agent whose normalised entries are each multiplied by `focus`, so that it learns from some sooner."""

    focus: Tensor

    def __init__(self, network: Network, spaces: Spaces) -> None:
        super().__init__(network, spaces)
        self.register_buffer("focus", torch.ones(spaces.observation_size))

    def normalise(self, observation: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        observation, context = super().normalise(observation, context)
        return observation * self.focus, context


def _channel_pools(spaces: Spaces) -> Tensor | None:
    pictures = [(group.image, where) for group, where in spaces.slices() if group.image]
    pools = torch.arange(spaces.observation_size)
    for (channels, height, width), where in pictures:
        pools[where] = where.start + torch.arange(channels).repeat_interleave(height * width)
    return pools if pictures else None
