"""Films of a policy."""

import math
from collections.abc import Collection
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import torch
from PIL import Image, ImageDraw

from skillgraft.analysis.episodes import Episodes
from skillgraft.envs import Environment, UsageError
from skillgraft.envs.errors import require_positive, require_within
from skillgraft.modules import load_policy
from skillgraft.modules.checkpoint import RunPath
from skillgraft.modules.policy import SkillPolicy

GRID_WIDTH = 640
MOST_PICTURES_A_SECOND = {".gif": 10, ".mp4": 30}


def write_video(
    run: RunPath, to: RunPath, skill: int | None = None, steps: int = 200, seed: int = 0, allow: Collection[str] = ()
) -> Path:
    """One episode of the policy, or a grid with one of each skill. `skill` indexes the grid's tiles."""
    path = Path(to).expanduser()
    if path.suffix not in MOST_PICTURES_A_SECOND:
        raise UsageError(f"A video's name must end in .gif or .mp4, not {path.name!r}.")
    require_positive(steps=steps)
    policy = load_policy(run, allow)
    task, skills, labels = policy.checkpoint.env(), None, [""]
    if isinstance(policy, SkillPolicy):
        task, skills = task.reward_free(), policy.prior.shown()
        require_within(0, len(skills) - 1, skill=skill)
        chosen = list(range(len(skills))) if skill is None else [skill]
        skills, labels = skills[chosen], [f"skill {index}" for index in chosen]
    elif skill is not None:
        policy.skills(1)  # Refuses.
    stride = math.ceil(task.frames_per_second / MOST_PICTURES_A_SECOND[path.suffix])
    pictures: list[np.ndarray] = []
    taken = 0

    def film(task: Environment) -> None:
        nonlocal taken
        if taken % stride == 0 and taken < steps:
            pictures.append(_tile([task.render(index) for index in range(len(labels))], labels))
        taken += 1

    def drive(observation: torch.Tensor, goal: torch.Tensor) -> torch.Tensor:
        return policy.drive(observation, goal if skills is None else skills)

    played = Episodes(task.drawable(), drive, len(labels), seed, on_step=film, most_steps=steps)
    del pictures[math.ceil(int(played.lengths.max()) / stride) :]
    path.parent.mkdir(parents=True, exist_ok=True)
    rate = task.frames_per_second / stride
    options = {"duration": 1000 / rate, "loop": 0} if path.suffix == ".gif" else {"fps": rate, "macro_block_size": 2}
    imageio.imwrite(path, np.stack(pictures), **options)  # type: ignore[call-overload]
    return path


def _tile(pictures: list[np.ndarray], labels: list[str]) -> np.ndarray:
    columns = math.ceil(math.sqrt(len(pictures)))
    height, width = pictures[0].shape[:2]
    shrink = min(GRID_WIDTH / (columns * width), 1)
    width, height = (2 * math.ceil(length * shrink / 2) for length in (width, height))
    sheet = Image.new("RGB", (columns * width, math.ceil(len(pictures) / columns) * height), "white")
    for index, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        left, top = index % columns * width, index // columns * height
        sheet.paste(Image.fromarray(picture).resize((width, height)), (left, top))
        ImageDraw.Draw(sheet).text((left + 4, top + 2), label, "white", stroke_width=1, stroke_fill="black")
    return np.asarray(sheet)
