"""The environment as skill discovery and the meta-controller meet it."""

from typing import Any

import torch
from torch import Tensor

from skillgraft.envs import BatchedEnv, Environment, Spaces
from skillgraft.envs.batched import Transition
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.priors import SkillPrior


def skill_spaces(task: Environment, prior: SkillPrior) -> Spaces:
    return task.spaces.with_context("skill", prior.size)


def controller_spaces(task: Environment, prior: SkillPrior) -> Spaces:
    choice = Spaces.from_gymnasium(prior.space, prior.space)
    return task.spaces.replace(action=choice.arguments()["action"])


class SkillEnv(BatchedEnv):
    """The context is a skill, drawn for each episode, and the goal is withheld.

    With `switch_every`, a skill is also replaced in mid-episode, after that many steps on average. To the learner a
    switch is a time limit: the old skill's value is bootstrapped, and the body is not reset.
    """

    state_names = (*BatchedEnv.state_names, "skill")

    def __init__(self, task: Environment, prior: SkillPrior, switch_every: int | None = None, **options: Any) -> None:
        self.__dict__.update(prior=prior, _spaces=skill_spaces(task, prior))
        super().__init__(task.reward_free(), **options)
        self.switch_every = switch_every
        self.skill = self._draw()

    @property
    def spaces(self) -> Spaces:
        return self._spaces

    def advance(self, action: Tensor) -> Transition:
        transition = super().advance(action) | {"context": self.skill}
        if self.switch_every:
            done = transition["episode_over"] = transition["done"]
            switch = (self.task.uniform(1).abs() < 1 / self.switch_every).to(self.device) & ~done
            transition |= {"done": done | switch, "truncated": transition["truncated"] | switch}
        return transition

    def carry_on(self, transition: Transition) -> tuple[Tensor, Tensor]:
        if self.switch_every:
            self._redraw(transition["done"])
            transition = transition | {"done": transition["episode_over"], "context": self.skill}
        return super().carry_on(transition)

    def restart(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        self._redraw(mask[:, None])
        return super().restart(mask)[0], self.skill

    def _redraw(self, mask: Tensor) -> None:
        self.__dict__["skill"] = torch.where(mask, self._draw(), self.skill)

    def _draw(self) -> Tensor:
        return self.prior.sample(self.num_envs, self.task.generator).to(self.device)


class HoldEnv(BatchedEnv):
    """An action chooses a skill, which then drives the body for `hold` frames.

    The reward is the discounted sum over those frames, and `frames` says how many there were. A copy whose episode
    ends early keeps that final observation. It idles through the rest of the hold, on frames that are still counted.
    """

    def __init__(
        self, task: Environment, skills: Agent, prior: SkillPrior, hold: int, gamma: float, **options: Any
    ) -> None:
        self.__dict__.update(skills=skills, prior=prior, _spaces=controller_spaces(task, prior))
        super().__init__(task.resettable(), **options)
        self.frames_per_step, self.gamma = hold, gamma

    @property
    def spaces(self) -> Spaces:
        return self._spaces

    def advance(self, action: Tensor) -> Transition:
        skill = self.prior.from_action(action)
        observation = self.observation
        for frame in range(self.frames_per_step):
            latest = super().advance(self.skills.act(observation, skill, deterministic=self.skills.modal)[1])
            observation = super().carry_on(latest)[0]
            if frame == 0:
                held = latest | {"undiscounted_reward": latest["reward"], "frames": torch.ones_like(latest["reward"])}
                continue
            latest = latest | {
                "reward": held["reward"] + self.gamma**frame * latest["reward"],
                "undiscounted_reward": held["undiscounted_reward"] + latest["reward"],
                "frames": held["frames"] + 1,
            }
            held = {name: torch.where(held["done"], held[name], latest[name]) for name in held}
        return held
