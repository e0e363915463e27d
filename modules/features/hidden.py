"""A hidden layer of the source agent: the paper's method as written."""

from typing import Literal

from torch import Tensor

from skillgraft.envs import UsageError
from skillgraft.modules.features.base import FeatureSpace, SourceData
from skillgraft.modules.networks.agent import Agent


class HiddenLayer(FeatureSpace):
    """A layer's activations. One that comes after the goal enters is given the mean goal.

    Args:
        tower: Whose layer.
        layer: Its index, counting a picture embedding as the first. By default the last before the goal enters.
    """

    needs_source = True

    def __init__(self, tower: Literal["critic", "actor"] = "critic", layer: int | None = None) -> None:
        super().__init__()
        self.tower, self.layer = tower, layer

    def fit(self, source: SourceData) -> FeatureSpace:
        agent = source.trained_agent()
        tower = getattr(agent, self.tower)
        depth = len(tower.layers) + (tower.embedding is not None)
        layer = max(tower.layers_before_context() - 1, 0) if self.layer is None else self.layer
        if not -depth <= layer < depth:
            raise UsageError(f"layer is {layer}, but the source's {self.tower} has {depth} hidden layers.")
        features = AgentLayer(agent.replace(), self.tower, layer)
        features.agent.load_state_dict(agent.state_dict())
        return features


class AgentLayer(FeatureSpace):
    """A fitted `HiddenLayer`."""

    def __init__(self, agent: Agent, tower: str, layer: int) -> None:
        super().__init__()
        self.agent, self.tower, self.layer = agent, tower, layer

    def forward(self, observation: Tensor) -> Tensor:
        mean_goal = self.agent.context_normaliser.shift.expand(*observation.shape[:-1], -1)
        return getattr(self.agent, self.tower).hidden(*self.agent.normalise(observation, mean_goal))[self.layer]
