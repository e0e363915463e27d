"""The pieces of work on which every contestant is timed."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Work:
    """PPO with separate 2 × 64 ELU actor and critic, normalised observations, and these sizes."""

    task: str
    contestants: tuple[str, ...]
    rollouts: int
    num_envs: int = 128
    rollout_length: int = 64
    epochs: int = 4
    minibatch_size: int = 512
    accelerator: str = "cpu"

    @property
    def frames(self) -> int:
        return self.rollouts * self.num_envs * self.rollout_length


OURS = "skillgraft"
SMALL = {"num_envs": 32, "minibatch_size": 256}
WORKS = {
    "ant": Work("Ant-v5", (OURS, "rsl_rl", "sb3", "torchrl"), 16),
    "centipede": Work("CentipedeEight", (OURS, "skillgraft-mikt"), 12),
    "navigation": Work("AntNavigation", (OURS, "skillgraft-diayn", "skillgraft-directional"), 16),
    "gridworld": Work("ShadowGrid", (OURS, "sb3"), 24, rollout_length=32),
    "cartpole": Work("CartPole-v1", (OURS, "sb3"), 100, **SMALL),
    "hopper": Work("Hopper-v5", (OURS, "skillgraft-envpool", "sb3"), 25, **SMALL),
}
# These run only when they are named.
EXTRA_WORKS = {
    "ant-shared": replace(WORKS["ant"], contestants=(OURS, "skillgraft-beside-a-busy-process")),
    "ant-long": replace(WORKS["ant"], contestants=(OURS, "skillgraft-uncompiled"), rollouts=160),
    "ant-1280": replace(WORKS["ant"], contestants=(OURS,), num_envs=1280, rollouts=2),
    "ant-4096": replace(WORKS["ant"], contestants=(OURS,), num_envs=4096, rollout_length=16, rollouts=2),
    "centipede-40": Work("Centipede40", (OURS,), 3, **SMALL),
    "slow-python": Work("Slow-v0", (OURS, "sb3"), 4, **SMALL),
    "gpu-gridworld": Work("ShadowGrid", (OURS,), 60, 4096, 32, minibatch_size=16384, accelerator="gpu"),
    "gpu-ant-128": replace(WORKS["ant"], contestants=(OURS, "skillgraft-warp"), accelerator="gpu"),
    "gpu-ant-4096": Work("Ant-v5", (OURS, "skillgraft-warp"), 10, 4096, 32, minibatch_size=16384, accelerator="gpu"),
}
