"""`skillgraft import-sb3`: a Stable-Baselines3 model as a run folder."""

from pathlib import Path

from skillgraft.analysis.evaluation import evaluate
from skillgraft.cli.run_folder import RunFolder, save_tensors, sole_use_of
from skillgraft.datamodules import ExperienceDataModule
from skillgraft.envs import GymnasiumEnv, UsageError
from skillgraft.modules import PPOModule
from skillgraft.modules.sb3 import read_sb3


def write_imported_run(model: Path, env_id: str, normalize: str | None, out: Path) -> Path:
    env = GymnasiumEnv(env_id)
    agent, frames = read_sb3(model, env.spaces, Path(normalize) if normalize else None)
    phase = PPOModule(agent.network)
    phase.agent, phase.data = agent, ExperienceDataModule(env, total_frames=max(frames, 1))
    phase.data.frames, phase.data.seed = frames, 0
    contents: dict = {}
    phase.on_save_checkpoint(contents)
    folder = RunFolder(out)
    with sole_use_of(out):
        if any(path.exists() for path in (folder.checkpoint, folder.metrics, folder.summary)):
            raise UsageError(f"{out} holds a run already. Choose another --out.")
        save_tensors(folder.checkpoint, contents)
        folder.set_rows([])
        evaluation = evaluate(out, allow=env_id.split(":")[:-1])
        folder.finish(evaluation, {"frames": frames, "pretraining_frames": 0})
    return out
