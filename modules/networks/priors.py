"""Uniform priors over skills. A skill is a vector: one-hot, or of unit length."""

import math
from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from skillgraft.envs import UsageError
from skillgraft.envs.description import Configurable

SPHERE_ANCHORS = 32
SHOWN_DIRECTIONS = 16


class SkillPrior(Configurable, nn.Module, ABC):
    """P(z).

    Attributes:
        anchors: `[count, size]` skills that stand for the prior in sums over it. Exact for a discrete prior.
        space: The actions of a meta-controller that chooses among these skills.
    """

    anchors: Tensor
    space: gymnasium.Space

    def __init__(self, size: int, anchors: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("anchors", self.encode(self.spread(anchors)), persistent=False)

    @abstractmethod
    def spread(self, count: int) -> np.ndarray:
        """`count` skills, evenly over the prior, as users name them: indices or vectors."""

    @abstractmethod
    def encode(self, skills: Any) -> Tensor:
        """What users name, one or many, as `[count, size]`."""

    @abstractmethod
    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        """`[count, size]` on the generator's device."""

    @abstractmethod
    def from_action(self, action: Tensor) -> Tensor:
        """A meta-controller's actions as skills."""

    def shown(self) -> Tensor:
        """The skills that figures and films show, `[count, size]`."""
        return self.anchors

    def information(self, prediction: Tensor, skill: Tensor) -> Tensor:
        """log q(z) − log P(z), where q(z) ∝ P(z) exp(prediction · z): a softmax, or a von Mises-Fisher density."""
        log_mean = (prediction @ self.anchors.T).logsumexp(-1) - math.log(len(self.anchors))
        return (prediction * skill).sum(-1) - log_mean

    def accuracy(self, prediction: Tensor, skill: Tensor) -> Tensor:
        """Whether the likeliest anchor is the one nearest the skill."""
        return ((prediction @ self.anchors.T).argmax(-1) == (skill @ self.anchors.T).argmax(-1)).float()


class DiscreteSkills(SkillPrior):
    def __init__(self, count: int) -> None:
        super().__init__(count, anchors=count)
        self.space = gymnasium.spaces.Discrete(count)

    def spread(self, count: int) -> np.ndarray:
        return np.arange(count) % self.size

    def encode(self, skills: Any) -> Tensor:
        indices = np.atleast_1d(skills)
        if indices.ndim > 1 or indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= self.size:
            raise UsageError(f"A skill of this policy is an integer from 0 to {self.size - 1}, not {skills}.")
        return self.from_action(torch.tensor(indices.astype(np.int64))[:, None])

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        return self.from_action(torch.randint(self.size, (count, 1), generator=generator, device=generator.device))

    def from_action(self, action: Tensor) -> Tensor:
        return (action == torch.arange(self.size, device=action.device)).float()


class ContinuousSkills(SkillPrior):
    """The unit sphere."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions, anchors=2 if dimensions == 1 else SPHERE_ANCHORS * (dimensions - 1))
        self.space = gymnasium.spaces.Box(-np.inf, np.inf, (dimensions,))

    def spread(self, count: int) -> np.ndarray:
        if self.size <= 2:
            turns = np.arange(count) * (math.pi if self.size == 1 else math.tau / count)
            return np.stack([np.cos(turns), np.sin(turns)], -1)[:, : self.size].astype(np.float32)
        quantiles = torch.quasirandom.SobolEngine(self.size, scramble=True, seed=0).draw(count)
        return self.from_action(torch.special.ndtri(quantiles)).numpy()

    def encode(self, skills: Any) -> Tensor:
        vectors = torch.tensor(np.atleast_2d(np.asarray(skills, np.float32)))
        if vectors.shape[1:] != (self.size,) or not vectors.isfinite().all():
            raise UsageError(f"A skill of this policy is a vector of {self.size} numbers, not {skills}.")
        return self.from_action(vectors)

    def sample(self, count: int, generator: torch.Generator) -> Tensor:
        return self.from_action(torch.randn(count, self.size, generator=generator, device=generator.device))

    def shown(self) -> Tensor:
        return self.encode(self.spread(min(SHOWN_DIRECTIONS, len(self.anchors))))

    def from_action(self, action: Tensor) -> Tensor:
        return nn.functional.normalize(action, dim=-1)
