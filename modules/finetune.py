"""Using skills by fine-tuning the best one."""

from typing import Any

from skillgraft.modules.ppo import PPOModule
from skillgraft.modules.starts.best_skill import BestSkillStart


class FineTuneModule(PPOModule):
    """Tries each skill on the task, and trains the best one on with a new critic. The trials' frames count.

    Args:
        skills: A run of `DiscriminatorSkillModule` on this body.
        candidates: The most skills to try, spread evenly over the prior.
        episodes: Episodes for each.
    """

    def __init__(self, skills: str, candidates: int = 32, episodes: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start = BestSkillStart(skills, candidates, episodes)
