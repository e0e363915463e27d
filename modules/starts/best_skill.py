"""Start from the skill that does best on the task."""

import logging
import math

import torch
from torch import Tensor, nn

from skillgraft.envs import BatchedEnv, Spaces, UsageError
from skillgraft.envs.errors import require_positive
from skillgraft.modules.checkpoint import RunPath
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.mixed import MixedAgent
from skillgraft.modules.networks.priors import SkillPrior
from skillgraft.modules.phase import require_fit
from skillgraft.modules.starts.base import Learner, Start, first_returns

logger = logging.getLogger(__name__)
STEPS_WITHOUT_LIMIT = 1000
LARGEST_TRIAL_SHARE = 0.5


class BestSkillStart(Start):
    """A plain agent with that skill's actor and a new critic."""

    def __init__(self, skills: RunPath, candidates: int, episodes: int) -> None:
        require_positive(candidates=candidates, episodes=episodes)
        self.run, self.candidates, self.episodes = skills, candidates, episodes

    def create(self, phase: Learner) -> Agent:
        run = phase.open_run(self.run).of_skills()
        skills, prior, data = run.agent(), run.part("prior", SkillPrior), phase.data
        require_fit(f"The skill run {self.run}", skills.spaces, data.env.spaces)
        if isinstance(skills, MixedAgent):
            raise UsageError(f"The skills in {self.run} still lean on their teacher. Let that run finish.")
        if phase.network is not None:
            raise UsageError("Fine-tuning keeps the skills' own network. Leave network out.")
        names = prior.spread(min(self.candidates, len(prior.anchors)))
        tried = prior.encode(names).repeat_interleave(self.episodes, 0)
        affordable = math.ceil(LARGEST_TRIAL_SHARE * data.total_frames / len(tried))
        rollout = data.trial(
            lambda **options: BatchedEnv(data.env.spare(), **options),
            lambda observation, _: skills.act(observation, tried),
            len(tried),
            min(data.env.max_steps or STEPS_WITHOUT_LIMIT, affordable),
        )
        returns = first_returns(rollout).view(len(names), -1).mean(-1)
        best = int(returns.argmax())
        logger.info("Fine-tuning skill %s, which returned %.3g.", names[best], returns[best])
        if len(returns) > 1 and returns.min() == returns.max():
            logger.warning(
                "Every skill returned the same, so that choice is arbitrary. A meta-controller may do better."
            )
        return fix_skill(skills, tried[best * self.episodes], phase.agent_spaces())


@torch.no_grad()
def fix_skill(skills: Agent, skill: Tensor, spaces: Spaces) -> Agent:
    """An agent that acts as `skill`, whatever its goal: the skill's effect on the first layer becomes a bias."""
    agent = Agent(skills.network, spaces)
    kept = ("actor.", "actions.", "observation_normaliser.")
    replaced = ("actor.layers.0.", "actor.context_embedding.")
    weights = {name: each for name, each in skills.state_dict().items() if name.startswith(kept)}
    agent.load_state_dict({name: each for name, each in weights.items() if not name.startswith(replaced)}, strict=False)
    context = skills.normalise(skills.observation_normaliser.shift, skill)[1]
    if skills.actor.context_embedding is not None:
        context = skills.actor.activation(skills.actor.context_embedding(context))
    old, new = skills.actor.layers[0], agent.actor.layers[0]
    assert isinstance(old, nn.Linear) and isinstance(new, nn.Linear)
    seen, skill_weight = old.weight.tensor_split([-len(context)], 1)
    new.weight.zero_()[:, : seen.shape[1]] = seen
    new.bias.copy_(old.bias + skill_weight @ context)
    return agent
