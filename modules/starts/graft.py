"""The default transfer. It always ends in a plain student."""

import logging
from collections.abc import Sequence

import torch
from tensordict import TensorDict
from torch import Tensor

from skillgraft.datamodules import ranks
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.checkpoint import RunPath, pack
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.layers import minimise
from skillgraft.modules.networks.mixed import MixedAgent
from skillgraft.modules.networks.network import Network
from skillgraft.modules.starts.alignment import alignments, transplant
from skillgraft.modules.starts.base import Learner, first_returns
from skillgraft.modules.starts.teachers import TaughtStart

logger = logging.getLogger(__name__)
TRIAL_ENVS = 16
LARGEST_TRIAL_SHARE = 0.1
STORED_STATES = 32_768
DISTILLATION_STEPS = 3000
# A teacher that is at least this much of the student is left whole, so that the student performs from the start.
CLOSE_SHARE = 2 / 3


class GraftStart(TaughtStart):
    """Starts as the teacher, laid over the student by name, if that beats a fresh start in a short trial.

    Otherwise it starts as MIKT, and is distilled into the student alone once `weaning` of the budget has gone.
    """

    def __init__(
        self,
        teacher: RunPath | Sequence[RunPath],
        untrained: bool = False,
        trial_steps: int = 128,
        weaning: float = 0.5,
        soften: bool = True,
    ) -> None:
        super().__init__(teacher, untrained)
        require_positive(trial_steps=trial_steps)
        require_within(0, 1, weaning=weaning)
        self.trial_steps, self.weaning, self.soften = trial_steps, weaning, soften

    def teach(self, phase: Learner, network: Network, teachers: list[Agent]) -> Agent:
        spaces = phase.agent_spaces()
        layouts = {
            f"{run}, {alignment.label}": (teacher, alignment)
            for run, teacher in zip(self.runs, teachers, strict=True)
            for alignment in alignments(teacher.spaces, spaces)
        }
        if layouts:
            candidates = {label: transplant(teacher, spaces, each) for label, (teacher, each) in layouts.items()}
            fresh = Agent(network, spaces)
            label, best, states = self._best_by_trial(phase, {"a fresh start": fresh} | candidates)
            if best is not fresh:
                logger.info("Starting from %s.", label)
                if self.soften and (share := layouts[label][1].uncopied_share) < CLOSE_SHARE:
                    # At full strength, the student would keep a gait that suits a much smaller body.
                    logger.info("Many motors are copies, so actions start at %.2f of the teacher's.", share)
                    for parameter in best.actor.head.parameters():
                        parameter.data.mul_(share)
                student = best if _same_shape(best.network, network) else _reshaped(best, fresh, states)
                # A trained teacher has too little noise left to explore a new body with.
                torch.nn.init.constant_(student.actions.log_std, network.initial_log_std)
                return student
        logger.info("No start by name beats a fresh one, so the student learns through mixed layers at first.")
        return MixedAgent(network, spaces, teachers)

    def after_update(self, phase: Learner, rollout: TensorDict) -> bool:
        agent, data = phase.agent, phase.data
        if not isinstance(agent, MixedAgent) or agent.independent:
            return False
        frames_to_go = self.weaning * data.total_frames - data.frames
        if frames_to_go > STORED_STATES:
            return False
        states = torch.cat([rollout["observation"], rollout["context"]], -1).flatten(0, 1)
        states = data.memory["states"] = torch.cat([data.memory.get("states", states[:0]), states])
        if frames_to_go > 0:
            return False
        del data.memory["states"]
        inputs = agent.normalise(*states.tensor_split([agent.spaces.observation_size], -1))
        targets = _outputs(agent, inputs)
        agent.independent = True
        _imitate(agent, inputs, targets)
        agent.load_state_dict(ranks.from_first(pack(agent)["weights"]))
        return True

    def _best_by_trial(self, phase: Learner, candidates: dict[str, Agent]) -> tuple[str, Agent, TensorDict]:
        affordable = LARGEST_TRIAL_SHARE * phase.data.total_frames / (len(candidates) * TRIAL_ENVS)
        results = {}
        for label, agent in candidates.items():
            rollout = phase.trial(agent, TRIAL_ENVS, max(min(self.trial_steps, int(affordable)), 1))
            with torch.no_grad():
                phase.relabel(rollout, learning=False)
            results[label] = (float(first_returns(rollout).mean()), rollout)
            logger.info("Trial return %.1f: %s", results[label][0], label)
        label = max(results, key=lambda label: results[label][0])
        return label, candidates[label], torch.cat([rollout for _, rollout in results.values()]).flatten()


def _same_shape(one: Network, other: Network) -> bool:
    same_start = {"initial_log_std": 0, "initial_gain": 1}
    return one.replace(**same_start).describe() == other.replace(**same_start).describe()


def _reshaped(mentor: Agent, student: Agent, states: TensorDict) -> Agent:
    """`student`, of other widths, taught to behave as `mentor` on `states`."""
    for name in ("observation_normaliser", "context_normaliser", "return_normaliser", "actions"):
        getattr(student, name).load_state_dict(getattr(mentor, name).state_dict())
    inputs = mentor.normalise(states["observation"], states["context"])
    _imitate(student, inputs, _outputs(mentor, inputs))
    return student


@torch.no_grad()
def _outputs(agent: Agent, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return agent.actor_output(*inputs), agent.critic_output(*inputs)


def _imitate(student: Agent, inputs: tuple[Tensor, Tensor], targets: tuple[Tensor, Tensor]) -> None:
    def error(rows: Tensor) -> Tensor:
        batch = [each[rows] for each in inputs]
        actor = torch.nn.functional.mse_loss(student.actor(*batch), targets[0][rows])
        return actor + torch.nn.functional.mse_loss(student.critic(*batch), targets[1][rows])

    rows = len(targets[0])
    minimise(
        error, [*student.actor.parameters(), *student.critic.parameters()], rows, min(DISTILLATION_STEPS, rows // 8)
    )
