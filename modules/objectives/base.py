"""What a skill objective is."""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor, nn

from skillgraft.envs.description import Configurable
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.networks.agent import Metrics
from skillgraft.modules.networks.priors import ContinuousSkills, DiscreteSkills, SkillPrior

Memory = dict[str, Tensor]


class Objective(Configurable, nn.Module, ABC):
    """A prior over skills, a reward and a loss.

    `steps` is `[envs, time]` and a `batch` is `[rows]`. Both hold `features` and `next_features`, `[..., features]`;
    `skill`, `[..., skill size]`; and `ended`, which is true at a skill's last step.

    Args:
        skills: The number of discrete skills, or null for continuous ones.
        dimensions: Continuous skills are unit vectors of this size.
    """

    # Whether each feature is brought to the same scale, so that no direction pays better than another.
    equalises_features = False
    progress: Tensor  # The share of the budget that has been spent.

    def __init__(self, skills: int | None = 16, dimensions: int = 2) -> None:
        super().__init__()
        require_within(2, math.inf, skills=skills)
        require_positive(dimensions=dimensions)
        self.prior: SkillPrior = DiscreteSkills(skills) if skills else ContinuousSkills(dimensions)
        self.feature_size = 0
        self.register_buffer("progress", torch.ones(()))

    def build(self, feature_size: int) -> None:
        """Create the networks."""

    @abstractmethod
    def reward(self, steps: TensorDict, memory: Memory) -> Tensor:
        """`[envs, time]`. `memory` starts empty, lasts from one rollout to the next, and is saved in checkpoints."""

    def learn_from(self, steps: TensorDict, memory: Memory) -> None:
        """Called after `reward`, in training only. Entries added to `steps` appear in each `batch`."""

    def loss(self, batch: TensorDict) -> tuple[Tensor | float, Metrics]:
        """A scalar that is added to PPO's, and scalar metrics to log."""
        return 0.0, {}

    def built_for(self, feature_size: int) -> "Objective":
        """Itself, with networks for that many features. Those that it has already are kept if they fit."""
        if feature_size != self.feature_size:
            self.feature_size = feature_size
            self.build(feature_size)
        return self

    def get_extra_state(self) -> dict[str, int]:
        return {"feature_size": self.feature_size}

    def set_extra_state(self, state: dict[str, int]) -> None:
        """Already applied by `load_state_dict`, which must build the networks before it fills them."""

    def load_state_dict(self, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        self.built_for(state_dict["_extra_state"]["feature_size"])
        return super().load_state_dict(state_dict, *args, **kwargs)


class DiscriminatorObjective(Objective):
    """Objectives whose reward is log q(z | ·) − log P(z), for a learned discriminator q.

    Args:
        noise: Gaussian noise on the discriminator's input, in units of the features' total deviation over source
            states. Without it, skills stop moving as soon as they can be told apart.
        noise_ramp: The share of the budget over which the noise rises from zero. At full strength from the start,
            it can hide the first small differences between skills.
        width: The discriminator's hidden size.
    """

    def __init__(
        self, skills: int | None = 16, dimensions: int = 2, noise: float = 0.0, noise_ramp: float = 0.0, width: int = 64
    ) -> None:
        super().__init__(skills, dimensions)
        require_within(0, math.inf, noise=noise)
        require_within(0, 1, noise_ramp=noise_ramp)
        require_positive(width=width)
        self.noise, self.noise_ramp, self.width = noise, noise_ramp, width

    def noisy(self, features: Tensor) -> Tensor:
        if not self.noise:
            return features
        strength = (self.progress / self.noise_ramp).clamp_max(1) if self.noise_ramp else 1.0
        return features + self.noise * math.sqrt(self.feature_size) * strength * torch.randn_like(features)

    def prediction_loss(self, prediction: Tensor, skill: Tensor) -> tuple[Tensor, Metrics]:
        """−log q(z | ·), up to the constant log P(z)."""
        information = self.prior.information(prediction, skill).mean()
        accuracy = self.prior.accuracy(prediction, skill).mean()
        return -information, {"information": information, "discriminator_accuracy": accuracy}
