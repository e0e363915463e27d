"""Phases in which a teacher with another body speeds up a student."""

import math
from typing import Any

from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules.ppo import PPOModule
from skillgraft.modules.starts.graft import GraftStart
from skillgraft.modules.starts.teachers import MiddleLayersStart, MixedStart


class MIKTModule(PPOModule):
    """Mutual-information-based knowledge transfer (Wan, Gangwani and Peng, 2020).

    The student's policy stays a mixture with its teachers'. `GraftModule` ends in a plain one.

    Args:
        teacher: A run, or several.
        encoder_sizes: Hidden layers of the encoder and of the decoder.
        information_coeff: Weight of the information loss. 0 is the ablation without it.
        coupling_coeff: Weight of the loss that pushes the mixing weights toward the student.
        mixing_speed: The mixing weights' learning rate, as a multiple of `lr`.
        rl_gradients_to_encoder: Let PPO's loss train the encoder. False is the ablation without.
        untrained_teacher: Replace the teacher's weights with random ones, as a control.
    """

    def __init__(
        self,
        teacher: str | list[str],
        encoder_sizes: tuple[int, ...] = (64, 64),
        information_coeff: float = 1.0,
        coupling_coeff: float = 1e-3,
        mixing_speed: float = 1.0,
        rl_gradients_to_encoder: bool = True,
        untrained_teacher: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_within(0, math.inf, information_coeff=information_coeff, coupling_coeff=coupling_coeff)
        require_positive(mixing_speed=mixing_speed, encoder_sizes=min(encoder_sizes, default=1))
        self.start = MixedStart(
            teacher,
            untrained_teacher,
            encoder_sizes=encoder_sizes,
            information_coeff=information_coeff,
            coupling_coeff=coupling_coeff,
            mixing_speed=mixing_speed,
            rl_gradients_to_encoder=rl_gradients_to_encoder,
        )


class GraftModule(PPOModule):
    """The default transfer: start as the teacher where names allow, or else as MIKT, and end as a plain student.

    Args:
        teacher: A run, or several.
        trial_steps: Steps for which each possible start is tried, on 16 copies. Trials take at most a tenth of
            the budget.
        weaning: The share of the budget after which a student that started as MIKT is distilled and goes on alone.
        soften: Scale the teacher's actions down at the start, if over a third of the motors that it drives are copies.
        untrained_teacher: Replace the teacher's weights with random ones, as a control.
    """

    def __init__(
        self,
        teacher: str | list[str],
        trial_steps: int = 128,
        weaning: float = 0.5,
        soften: bool = True,
        untrained_teacher: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.start = GraftStart(teacher, untrained_teacher, trial_steps, weaning, soften)


class MLPPModule(PPOModule):
    """The baseline that reuses a teacher's middle layers between new input and output layers.

    Args:
        teacher: A run with the student's hidden sizes.
    """

    def __init__(self, teacher: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start = MiddleLayersStart(teacher)
