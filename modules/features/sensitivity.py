"""The directions of the observation in which the critic's value changes most."""

import logging

import torch

from skillgraft.envs import UsageError
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.features.base import FeatureSpace, LinearFeatures, SourceData
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.layers import dense

logger = logging.getLogger(__name__)
MOST_DIRECTIONS = 64


class ValueSensitivity(FeatureSpace):
    """The standardised observation, projected on the leading eigenvectors of E[∇V ∇Vᵀ].

    Each is weighted by the root of its eigenvalue. Being linear, they keep their meaning far from source states.

    Args:
        share: Keep the fewest directions that hold this share of the spectrum, and no more than 64.
        directions: Keep this many instead.
        untrained: Use a critic with random weights, as a control.
    """

    needs_source = True

    def __init__(self, share: float = 0.9, directions: int | None = None, untrained: bool = False) -> None:
        super().__init__()
        require_within(0, 1, share=share)
        require_positive(directions=directions)
        self.share, self.directions, self.untrained = share, directions, untrained

    def fit(self, source: SourceData) -> FeatureSpace:
        agent = _with_random_critic(source.trained_agent()) if self.untrained else source.trained_agent()
        observation = source.observation.clone().requires_grad_()
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(agent.value(observation, source.context).sum(), observation)
        # By the true deviation, so that an entry that never varies counts for nothing.
        gradient = gradient * source.observation.std(0)
        if not gradient.any():
            raise UsageError("The source's critic gives every state the same value. Train it until it finds reward.")
        _, roots, directions = torch.svd_lowrank(gradient, min(2 * MOST_DIRECTIONS, *gradient.shape), niter=4)
        held = roots.square().cumsum(0) / gradient.square().sum()
        count = min(self.directions or min(int((held < self.share).sum()) + 1, MOST_DIRECTIONS), len(roots))
        logger.info("Directions kept: %d, with %.0f%% of the value's sensitivity.", count, 100 * held[count - 1])
        deviation = source.deviation()
        return LinearFeatures.of((directions * roots / roots[0]).T[:count] / deviation, deviation)


def _with_random_critic(trained: Agent) -> Agent:
    agent = Agent(trained.network, trained.spaces)
    agent.observation_normaliser.load_state_dict(trained.observation_normaliser.state_dict())
    agent.context_normaliser.load_state_dict(trained.context_normaliser.state_dict())
    agent.critic.head = dense(agent.critic.head.in_features, 1)
    return agent
