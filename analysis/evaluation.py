"""A run's metrics, and the arrays behind its figures."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from skillgraft.analysis import metrics
from skillgraft.analysis.episodes import Episodes
from skillgraft.envs import Environment, Navigation, ShadowGrid
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.envs.shadow_grid import SIZE
from skillgraft.modules import load_policy
from skillgraft.modules.checkpoint import RunPath
from skillgraft.modules.policy import Policy, SkillPolicy
from skillgraft.modules.skills import feature_steps

POSITION = ("x_position", "y_position")
TASK_EPISODES, GRID_EPISODES = 32, 1024
COVERAGE_EPISODES, COVERAGE_STEPS = 48, 200
JUDGED_EPISODES = 64
ZERO_SHOT_GOALS, ZERO_SHOT_RANGE, ZERO_SHOT_RADIUS = 50, 10.0, 1.5


@dataclass
class Evaluation:
    metrics: dict[str, float] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def evaluate(
    run: RunPath, episodes: int | None = None, seed: int = 0, allow: Collection[str] = (), threads: int | None = None
) -> Evaluation:
    """Play a run's policy in its own environment. `episodes` replaces the protocol's own number."""
    require_positive(episodes=episodes)
    require_within(0, float("inf"), seed=seed)
    policy = load_policy(run, allow)
    evaluator = SkillEvaluator if isinstance(policy, SkillPolicy) else Evaluator
    return evaluator(policy, seed, threads).run(episodes)  # type: ignore[arg-type]


class Evaluator:
    def __init__(self, policy: Policy, seed: int, threads: int | None) -> None:
        self.policy, self.seed, self.threads = policy, seed, threads
        self.result = Evaluation()

    def run(self, episodes: int | None) -> Evaluation:
        task = self.policy.checkpoint.env()
        played = Episodes(task, self.policy.drive, episodes or TASK_EPISODES, self.seed, self.threads)
        self.result.metrics["return"] = float(played.returns().mean())
        if played.has("success"):
            self.result.metrics["success"] = float(played.final("success").mean())
        self.measure_travel(played)
        return self.result

    def measure_travel(self, played: Episodes) -> None:
        self.result.metrics["length"] = float(played.lengths.double().mean())
        if all(map(played.has, POSITION)):
            trace = played.trace(*POSITION)
            self.result.metrics["distance"] = float((trace[:, -1] - trace[:, 0]).norm(dim=-1).mean())


class SkillEvaluator(Evaluator):
    policy: SkillPolicy

    def run(self, episodes: int | None) -> Evaluation:
        task = self.policy.checkpoint.env().reward_free()
        on_grid = isinstance(task, ShadowGrid)
        if isinstance(task, Navigation):
            task = task.replace(max_steps=COVERAGE_STEPS, ends_on_fall=False)
        count = episodes or (GRID_EPISODES if on_grid else COVERAGE_EPISODES)
        prior = self.policy.prior
        skills = prior.encode(prior.spread(count))
        shown = prior.shown()
        labels = (skills @ shown.T).argmax(-1).numpy()

        played = Episodes(task, lambda seen, _: self.policy.drive(seen, skills), count, self.seed, self.threads)
        self.result.metrics["return"] = float(played.returns().mean())
        self.measure_travel(played)
        if on_grid:
            self.measure_cells(played, labels)
        elif all(map(played.has, POSITION)):
            trace = played.trace(*POSITION).numpy()
            self.result.metrics["coverage"] = metrics.coverage(trace[:, : COVERAGE_STEPS + 1])
            self.result.arrays |= {"traces": trace, "trace_skills": labels}
        for name in filter(played.has, ("height", "heading")):
            self.result.metrics[f"{name}_spread"] = float(played.final(name).std())
        self.measure_confusion(played, labels, shown)
        self.result.arrays["dependence"] = self.policy.features.dependence.numpy()
        self.result.arrays["entry_names"] = np.array(task.spaces.entry_names)
        if isinstance(task, Navigation) and self.policy.steerable:
            self.result.metrics["zero_shot_success"] = self.zero_shot_success(task.replace())
        return self.result

    def measure_cells(self, played: Episodes, labels: np.ndarray) -> None:
        x, y, direction = played.trace(*POSITION, "direction").long().numpy().transpose(2, 0, 1)
        cells = x[:, -1] * SIZE + y[:, -1]
        self.result.metrics["cell_information"] = metrics.cell_information(labels, cells)
        self.result.metrics["distinct_cells"] = metrics.distinct_cells(labels, cells)
        visits = np.zeros((labels.max() + 1, SIZE, SIZE, 4))
        np.add.at(visits, (labels[:, None], x[:, 1:], y[:, 1:], direction[:, 1:]), 1)
        self.result.arrays["visitation"] = visits / visits.sum((1, 2, 3), keepdims=True).clip(1)

    def measure_confusion(self, played: Episodes, labels: np.ndarray, candidates: Tensor) -> None:
        """Which skill the objective would have paid most for each episode. For DIAYN, the discriminator's choice."""
        count = max(JUDGED_EPISODES, 2 * len(candidates))
        steps = feature_steps(self.policy.features, played.steps[:count, : int(played.lengths.max())])
        live, labels = played.live[:count, : steps.shape[1]], labels[:count]
        scores = []
        for skill in candidates:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(self.seed)
                reward = self.policy.objective.reward(steps.copy().set("skill", skill.expand(*steps.shape, -1)), {})
            scores.append((reward * live).sum(1))
        confusion = np.zeros((len(candidates), len(candidates)))
        np.add.at(confusion, (labels, torch.stack(scores).argmax(0).numpy()), 1)
        self.result.metrics["skill_accuracy"] = float(confusion.trace() / confusion.sum())
        self.result.arrays["confusion"] = confusion / confusion.sum(1, keepdims=True).clip(1)

    def zero_shot_success(self, task: Environment) -> float:
        """Steer, at every step, toward the starting state moved to a goal's x and y."""
        generator = torch.Generator().manual_seed(self.seed)
        goals = ZERO_SHOT_RANGE * (2 * torch.rand(ZERO_SHOT_GOALS, 2, generator=generator) - 1)
        goal_states: list[Tensor] = []

        def steer(observation: Tensor, _: Tensor) -> Tensor:
            if not goal_states:
                goal_states.append(torch.cat([goals, observation[:, 2:]], -1))
            return self.policy.drive(observation, self.policy.steer(observation, goal_states[0]))

        trace = Episodes(task, steer, ZERO_SHOT_GOALS, self.seed, self.threads).trace(*POSITION)
        return float(((trace - goals[:, None]).norm(dim=-1).amin(1) < ZERO_SHOT_RADIUS).float().mean())
