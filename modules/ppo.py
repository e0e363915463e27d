"""Proximal policy optimisation: the one update that every phase uses."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import cast

import torch
from lightning.pytorch.core.optimizer import LightningOptimizer
from tensordict import TensorDict
from torch import Tensor, nn

from skillgraft.datamodules import ranks
from skillgraft.envs import TrainingError
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.gradients import Gradients
from skillgraft.modules.networks.agent import Metrics
from skillgraft.modules.networks.network import Network
from skillgraft.modules.phase import Phase
from skillgraft.modules.starts.base import Start
from skillgraft.modules.surrogate import Surrogate, estimate_advantages

# Replaying the loss freezes Python values in it, so it is done only where all the code is known to allow that.
REPLAYABLE_PACKAGES = ("skillgraft.", "torch.")
# Compiling saves about a millisecond on each.
STEPS_WORTH_COMPILING = 10_000


class PPOModule(Phase):
    """Trains an agent on the environment's reward. Other phases change `start`, `relabel` and `extra_loss`.

    Args:
        network: The agent's shape. By default 2 × 64, or that of a teacher.
        gamma: The discount for each frame.
        gae_lambda: GAE's trade of bias against variance.
        lr: Adam's learning rate.
        anneal_lr: Lower it linearly to zero over the budget.
        epochs: Passes over each rollout.
        minibatch_size: Rows for each gradient step, over all ranks. It is adjusted to divide the rollout evenly.
        clip_epsilon: How far the probability ratio may move from 1.
        entropy_coeff: Weight of the entropy bonus.
        anneal_entropy: Lower it linearly to zero over the budget.
        critic_coeff: Weight of the critic's squared error, in normalised units.
        max_grad_norm: The norm to which each part's gradient is clipped.
        compile: Compile the loss and its gradient. By default, on a CPU, if the budget holds 10,000 minibatches.
    """

    def __init__(
        self,
        network: Network | None = None,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        lr: float = 1e-3,
        anneal_lr: bool = True,
        epochs: int = 4,
        minibatch_size: int = 256,
        clip_epsilon: float = 0.2,
        entropy_coeff: float = 0.0,
        anneal_entropy: bool = False,
        critic_coeff: float = 0.5,
        max_grad_norm: float = 1.0,
        compile: bool | None = None,
    ) -> None:
        super().__init__()
        require_within(0, 1, gamma=gamma, gae_lambda=gae_lambda)
        require_within(0, math.inf, entropy_coeff=entropy_coeff)
        require_within(1e-6, 0.999, clip_epsilon=clip_epsilon)
        require_positive(lr=lr, epochs=epochs, minibatch_size=minibatch_size)
        require_positive(critic_coeff=critic_coeff, max_grad_norm=max_grad_norm)
        self.network, self.gamma, self.gae_lambda = network, gamma, gae_lambda
        self.lr, self.anneal_lr, self.epochs, self.minibatch_size = lr, anneal_lr, epochs, minibatch_size
        self.clip_epsilon, self.max_grad_norm = clip_epsilon, max_grad_norm
        self.entropy_coeff, self.anneal_entropy, self.critic_coeff = entropy_coeff, anneal_entropy, critic_coeff
        self.compile_update = compile
        self.start = Start()

    def build(self) -> None:
        self.agent = self.start.create(self)

    def relabel(self, rollout: TensorDict, learning: bool = True) -> dict[str, Tensor]:
        """Replace `("next", "reward")` in place, and return any `[envs, time, ...]` columns that `extra_loss` needs."""
        return {}

    def extra_loss(self, batch: TensorDict) -> tuple[Tensor | float, Metrics]:
        """What the phase adds to the loss, with its metrics."""
        return 0.0, {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(chain(*self._parameter_groups()), self.lr, eps=1e-5, fused=True)

    def on_train_start(self) -> None:
        surrogate = Surrogate(self.agent, self.clip_epsilon, self.critic_coeff, self.entropy_coeff)

        def loss(batch: TensorDict) -> tuple[Tensor, Metrics]:
            terms = surrogate(batch)
            agent_loss, agent_metrics = self.agent.extra_loss(batch["observation"], batch["context"])
            phase_loss, phase_metrics = self.extra_loss(batch)
            total = terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"] + agent_loss + phase_loss
            metrics = {name: terms[name] for name in ("loss_critic", "entropy", "kl_approx", "clip_fraction")}
            return total, metrics | agent_metrics | phase_metrics

        classes = [type(each) for each in (*self.modules(), self.agent.network)]
        replay = all(each.__module__.startswith(REPLAYABLE_PACKAGES) for each in classes)
        self._entropy_weight: Tensor = surrogate.entropy_coeff
        self._gradients = Gradients(loss, self._parameter_groups(), self.max_grad_norm, replay, self._compiles())

    def training_step(self, rollout: TensorDict) -> dict[str, float]:
        """One update from one rollout, `[envs, time]`. Returns the rollout's row of metrics."""
        with torch.no_grad():
            columns = self.relabel(rollout)
            buffer = self._fill_buffer(rollout).update(columns).flatten()
        idle = rollout.get(("next", "idle"), None)
        row = self._optimise(buffer, None if idle is None else (~idle.flatten()).nonzero().squeeze(-1))
        if self.start.after_update(self, rollout):
            self.on_train_start()  # The agent computes something else now.
        # Only now, so that the policy that was updated is the one that collected the rollout.
        self.agent.observation_normaliser.update(rollout["observation"])
        self.agent.context_normaliser.update(rollout["context"])
        row = {"frames": self.data.frames} | self.data.record(rollout) | row
        self.log("episode_return", row["episode_return"], logger=False, batch_size=1)
        return row

    def _compiles(self) -> bool:
        if self.compile_update is not None:
            return self.compile_update
        rows = self.data.num_envs * self.data.rollout_length
        steps = self.data.total_frames / self.data.frames_per_rollout * self.epochs * max(rows / self.minibatch_size, 1)
        return self.device.type == "cpu" and steps >= STEPS_WORTH_COMPILING

    def _fill_buffer(self, rollout: TensorDict) -> TensorDict:
        """What the loss needs, normalised once for all epochs."""
        agent = self.agent
        observation, context = agent.normalise(rollout["observation"], rollout["context"])
        value = agent.return_normaliser.invert(agent.critic_output(observation, context))
        next_value = agent.value(rollout["next", "observation"], rollout["next", "context"])
        advantage, target = estimate_advantages(rollout, value, next_value, self.gamma, self.gae_lambda)
        agent.track_returns(target)
        advantage = advantage - ranks.average_(advantage.mean())
        buffer = {
            "observation": observation,
            "context": context,
            "sample": rollout["sample"],
            "log_prob": agent.distribution(observation, context).log_prob(rollout["sample"]),
            "advantage": advantage / (ranks.average_(advantage.square().mean()).sqrt() + 1e-8),
            "value_target": agent.return_normaliser(target),
        }
        return TensorDict(buffer, rollout.batch_size)

    def _optimise(self, buffer: TensorDict, usable_rows: Tensor | None) -> dict[str, float]:
        optimiser = self.trainer.optimizers[0]
        spent = (self.data.frames - self.data.frames_per_rollout) / self.data.total_frames
        lr = optimiser.param_groups[0]["lr"] = self.lr * (1 - self.anneal_lr * spent)
        self._entropy_weight.fill_(self.entropy_coeff * (1 - self.anneal_entropy * spent))
        columns = dict(buffer.items())
        metrics = []
        for index in self._minibatches(len(buffer), usable_rows):
            metrics.append(self._gradients(columns, index))
            # Lightning's wrapper is slow, so it gets one step of each rollout: `global_step` counts rollouts.
            (optimiser if len(metrics) > 1 else cast(LightningOptimizer, self.optimizers())).step()
        means = ranks.average_(torch.stack(metrics).mean(0)).tolist()
        row = dict(zip(self._gradients.metric_names, means, strict=True))
        if broken := [name for name, mean in row.items() if not math.isfinite(mean)]:
            raise TrainingError(f"{', '.join(broken)} stopped being finite in the update at {self.data.frames} frames.")
        if not self._gradients.flat.isfinite().all():
            raise TrainingError(f"The gradient stopped being finite in the update at {self.data.frames} frames.")
        return row | {"lr": lr}

    def _minibatches(self, rows: int, usable_rows: Tensor | None) -> Iterator[Tensor]:
        """Indices of equal length, so that none is a noisy remainder. A few rows may come twice in an epoch."""
        count = min(max(round(rows * ranks.world_size() / self.minibatch_size), 1), rows)
        places = torch.arange(count * math.ceil(rows / count), device=self.device)
        for _ in range(self.epochs):
            if usable_rows is None or not len(usable_rows):
                order = torch.randperm(rows, device=self.device)
            else:
                order = usable_rows[torch.randperm(len(usable_rows), device=self.device)]
            yield from order[places % len(order)].view(count, -1)

    def _parameter_groups(self) -> list[list[nn.Parameter]]:
        groups = (
            [each for each in part.parameters() if each.requires_grad and each.numel()] for part in self.children()
        )
        return [group for group in groups if group]
