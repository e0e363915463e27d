"""The phases, their parts, and `load_policy`."""

from skillgraft.modules.features.base import FeatureSpace, FrozenFeatures, LinearFeatures, SourceData
from skillgraft.modules.features.distilled import Bottleneck, DistilledCritic
from skillgraft.modules.features.entries import ChosenEntries, GridPosition, ScaledEntries, WholeState
from skillgraft.modules.features.hidden import AgentLayer, HiddenLayer
from skillgraft.modules.features.sensitivity import ValueSensitivity
from skillgraft.modules.finetune import FineTuneModule
from skillgraft.modules.meta import MetaControllerModule
from skillgraft.modules.networks.agent import Agent, FocusedAgent
from skillgraft.modules.networks.mixed import MixedAgent
from skillgraft.modules.networks.network import Network
from skillgraft.modules.networks.priors import ContinuousSkills, DiscreteSkills
from skillgraft.modules.objectives.base import Objective
from skillgraft.modules.objectives.dads import DADS
from skillgraft.modules.objectives.diayn import DIAYN
from skillgraft.modules.objectives.directional import Directional
from skillgraft.modules.objectives.metra import METRA
from skillgraft.modules.objectives.valor import VALOR
from skillgraft.modules.objectives.vic import VIC
from skillgraft.modules.policy import Policy, load_policy
from skillgraft.modules.ppo import PPOModule
from skillgraft.modules.skills import DiscriminatorSkillModule
from skillgraft.modules.transfer import GraftModule, MIKTModule, MLPPModule

# Checkpoints name classes by their place here, so a name that has been released stays.
__all__ = [
    "DADS",
    "DIAYN",
    "METRA",
    "VALOR",
    "VIC",
    "Agent",
    "AgentLayer",
    "Bottleneck",
    "ChosenEntries",
    "ContinuousSkills",
    "Directional",
    "DiscreteSkills",
    "DiscriminatorSkillModule",
    "DistilledCritic",
    "FeatureSpace",
    "FineTuneModule",
    "FocusedAgent",
    "FrozenFeatures",
    "GraftModule",
    "GridPosition",
    "HiddenLayer",
    "LinearFeatures",
    "MIKTModule",
    "MLPPModule",
    "MetaControllerModule",
    "MixedAgent",
    "Network",
    "Objective",
    "PPOModule",
    "Policy",
    "ScaledEntries",
    "SourceData",
    "ValueSensitivity",
    "WholeState",
    "load_policy",
]
