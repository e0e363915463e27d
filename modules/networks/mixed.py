"""MIKT's student: an agent whose hidden layers are mixed with those of frozen teachers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from skillgraft.envs import Spaces, UsageError
from skillgraft.modules.networks.actions import LOG_SQRT_TAU
from skillgraft.modules.networks.agent import Agent, Metrics
from skillgraft.modules.networks.layers import perceptron
from skillgraft.modules.networks.network import Network

TOWERS = ("actor", "critic")
DECODER_LOG_STD_FLOOR = -2.0


def require_same_depth(teacher: Network, student: Network) -> None:
    if len(teacher.hidden_sizes) != len(student.hidden_sizes):
        raise UsageError(
            f"The teacher's hidden layers are {teacher.hidden_sizes} and the student's {student.hidden_sizes}. "
            "Their depths must match: change network.hidden_sizes."
        )


class Conduit(nn.Module):
    """One frozen teacher, the encoder φ into its normalised state space, and the decoder q_ω(s | φ(s))."""

    def __init__(self, teacher: Agent, network: Network, spaces: Spaces, encoder_sizes: Sequence[int]) -> None:
        super().__init__()
        require_same_depth(teacher.network, network)
        # Not `no_grad`: PPO's gradients pass through the teacher to the encoder.
        self.teacher = teacher.requires_grad_(False)
        self.shares_context = teacher.spaces.context_size == spaces.context_size
        self.embedded_sizes = [teacher.spaces.observation_size, teacher.spaces.context_size * (not self.shares_context)]
        inputs = spaces.observation_size + spaces.context_size * (not self.shares_context)
        self.encoder = perceptron(inputs, encoder_sizes, sum(self.embedded_sizes), nn.Tanh)
        self.decoder = perceptron(sum(self.embedded_sizes), encoder_sizes, spaces.observation_size, nn.Tanh)
        self.decoder_log_std = nn.Parameter(torch.zeros(spaces.observation_size))
        widths = list(zip(teacher.network.hidden_sizes, network.hidden_sizes, strict=True))
        self.adapters = nn.ModuleList(
            nn.Identity() if theirs == ours else nn.Linear(theirs, ours) for _ in TOWERS for theirs, ours in widths
        )

    def encode(self, observation: Tensor, context: Tensor) -> Tensor:
        return self.encoder(observation if self.shares_context else torch.cat([observation, context], -1))

    def preactivations(self, tower: str, embedded: Tensor, raw_context: Tensor) -> list[Tensor]:
        """The teacher's z′ at each layer, at the student's widths."""
        if self.shares_context:
            inputs = (embedded, self.teacher.context_normaliser(raw_context))
        else:
            inputs = embedded.split(self.embedded_sizes, -1)
        layers = getattr(self.teacher, tower).preactivations(*inputs)
        return [self.adapters[TOWERS.index(tower) * len(layers) + index](each) for index, each in enumerate(layers)]

    def information_loss(self, observation: Tensor, embedded: Tensor) -> Tensor:
        """L_MI = −log q_ω(s | φ(s)), averaged over entries. The floor keeps constant entries finite."""
        log_std = self.decoder_log_std.clamp_min(DECODER_LOG_STD_FLOOR)
        error = observation - self.decoder(embedded)
        return (0.5 * (error * error).flatten(0, -2).mean(0) * (-2 * log_std).exp() + log_std).mean() + LOG_SQRT_TAU


class MixedAgent(Agent):
    """Each hidden layer is h = σ(p z + (1 − p) z′), in the actor and the critic, with its own mixing weight p.

    Several teachers share the 1 − p through a softmax. The arguments are those of `MIKTModule`.
    """

    def __init__(
        self,
        network: Network,
        spaces: Spaces,
        teachers: Sequence[Agent],
        encoder_sizes: Sequence[int] = (64, 64),
        information_coeff: float = 1.0,
        coupling_coeff: float = 1e-3,
        mixing_speed: float = 1.0,
        rl_gradients_to_encoder: bool = True,
    ) -> None:
        super().__init__(network, spaces)
        self.conduits = nn.ModuleList(Conduit(teacher, network, spaces, encoder_sizes) for teacher in teachers)
        self.information_coeff, self.coupling_coeff = information_coeff, coupling_coeff
        self.mixing_speed, self.rl_gradients_to_encoder = mixing_speed, rl_gradients_to_encoder
        # The student starts with half of each layer, and the teachers share the rest.
        shares = torch.tensor([len(teachers), *[1.0] * len(teachers)]).log() / mixing_speed
        self.mixing_logits = nn.Parameter(shares.repeat(len(TOWERS), len(network.hidden_sizes), 1))
        self.independent = False

    def mixing_weights(self) -> Tensor:
        """`[tower, layer, 1 + teachers]`. The first of the last axis is the student's p."""
        # Under Adam, scaling a parameter scales its learning rate.
        return (self.mixing_speed * self.mixing_logits).softmax(-1)

    def actor_output(self, observation: Tensor, context: Tensor) -> Tensor:
        return self._mixed("actor", observation, context)

    def critic_output(self, observation: Tensor, context: Tensor) -> Tensor:
        return self._mixed("critic", observation, context)

    def extra_loss(self, observation: Tensor, context: Tensor) -> tuple[Tensor | float, Metrics]:
        """The information loss, and L_coupling = −mean log p over the actor's layers − the same for the critic's."""
        own = self.mixing_weights()[..., 0]
        own = torch.ones_like(own) if self.independent else own
        metrics = {
            f"mixing_weight/{tower}_{layer}": own[index, layer]
            for index, tower in enumerate(TOWERS)
            for layer in range(own.shape[1])
        }
        if self.independent:
            return 0.0, metrics
        loss = metrics["coupling_loss"] = -own.log().mean(-1).sum()
        loss = self.coupling_coeff * loss
        if self.information_coeff:
            each = [c.information_loss(observation, c.encode(observation, context)) for c in self._conduits()]
            metrics["information_loss"] = sum(each[1:], each[0])
            loss = loss + self.information_coeff * metrics["information_loss"]
        return loss, metrics

    def deployable(self) -> Agent:
        if not self.independent:
            return self
        with torch.random.fork_rng(devices=[]):
            student = Agent(self.network, self.spaces)
        student.load_state_dict(self.state_dict(), strict=False)
        return student

    def get_extra_state(self) -> dict[str, bool]:
        return {"independent": self.independent}

    def set_extra_state(self, state: dict[str, bool]) -> None:
        self.independent = state["independent"]

    def _conduits(self) -> list[Conduit]:
        return list(self.conduits)  # type: ignore[arg-type]

    def _mixed(self, tower: str, observation: Tensor, context: Tensor) -> Tensor:
        if self.independent:
            return getattr(self, tower)(observation, context)
        raw_context = self.context_normaliser.invert(context)
        taught = []
        for conduit in self._conduits():
            embedded = conduit.encode(observation, context)
            embedded = embedded if self.rl_gradients_to_encoder else embedded.detach()
            taught.append(conduit.preactivations(tower, embedded, raw_context))
        weights = self.mixing_weights()[TOWERS.index(tower)]

        def blend(layer: int, own: Tensor) -> Tensor:
            own_weight, *teacher_weights = weights[layer].unbind()
            mixed = own_weight * own
            for weight, layers in zip(teacher_weights, taught, strict=True):
                mixed = mixed + weight * layers[layer]
            return mixed

        return getattr(self, tower)(observation, context, blend)
