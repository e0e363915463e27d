"""Figures of skills. Each stage is shown by its median seed."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from skillgraft.analysis.panels import panels, skill_colours
from skillgraft.analysis.runs import Run, Stage
from skillgraft.envs.shadow_grid import SIZE, empty_room

MOST_STAGES, MOST_SKILLS = 15, 16
SHOWN_ENTRIES = 6
# MiniGrid's agent, facing east, about the centre of its cell.
AGENT_TRIANGLE = np.array([-0.38 - 0.31j, 0.37, -0.38 + 0.31j])


def traces(stages: Sequence[Stage]) -> Figure | None:
    """Where the skills walk, all on one scale, with a 2 m square."""
    shown = _with_array(stages, "traces")
    if not shown:
        return None
    figure, axes = panels(len(shown), (2.6, 3.2), sharex=True, sharey=True)
    reach = 1.05 * max(2.0, *(float(np.abs(run.arrays["traces"]).max()) for _, run in shown))
    for panel, (stage, run) in zip(axes, shown, strict=True):
        skills = run.arrays["trace_skills"]
        panel.add_patch(Rectangle((-1, -1), 2, 2, color="0.85", zorder=0))
        colours = skill_colours(skills.max() + 1)[skills]
        panel.add_collection(LineCollection(list(run.arrays["traces"]), colors=colours, linewidths=0.7))
        title = f"{stage.name}\n{run.summary['coverage']:.0f} cells"
        panel.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", title=title, xlabel="x (m)")
    axes[0].set_ylabel("y (m)")
    return figure


def visitation(stages: Sequence[Stage]) -> Figure | None:
    """A row for each stage and a room for each skill. The redder the agent, the longer it stays in that pose."""
    shown = _with_array(stages, "visitation")
    if not shown:
        return None
    room = empty_room().render(32, (0, 0), None)
    skills = min(max(len(run.arrays["visitation"]) for _, run in shown), MOST_SKILLS)
    figure, axes = panels(len(shown), (1.25 * skills, 1.45), most_columns=1)
    pitch = SIZE + 0.3
    for panel, (stage, run) in zip(axes, shown, strict=True):
        visits = run.arrays["visitation"][:skills]
        for place in range(len(visits)):
            panel.imshow(room, extent=(place * pitch, place * pitch + SIZE, SIZE, 0))
        skill, x, y, direction = visits.nonzero()
        corners = (skill * pitch + x + 0.5 + 1j * (y + 0.5))[:, None] + AGENT_TRIANGLE * 1j ** direction[:, None]
        strength = np.sqrt(visits / visits.max((1, 2, 3), keepdims=True).clip(1e-9))[visits.nonzero()]
        colours = np.column_stack([np.tile([1.0, 0.0, 0.0], (len(strength), 1)), strength])
        panel.add_collection(PolyCollection(list(np.stack([corners.real, corners.imag], -1)), facecolors=colours))
        measured = f"{run.summary['cell_information']:.2f} bits, {run.summary['distinct_cells']:.0f} distinct cells"
        panel.set_title(f"{stage.name}: {measured}", loc="left")
        panel.set(xlim=(0, skills * pitch), ylim=(SIZE, 0))
        panel.set_axis_off()
    return figure


def feature_dependence(stages: Sequence[Stage]) -> Figure | None:
    """The entries on which each stage's features depend most. A picture's entries are added up."""
    shown = _with_array(stages, "dependence")
    if not shown:
        return None
    figure, axes = panels(len(shown), (2.7, 1.9), sharex=True)
    for panel, (stage, run) in zip(axes, shown, strict=True):
        shares: dict[str, float] = {}
        for name, share in zip(run.arrays["entry_names"].tolist(), run.arrays["dependence"], strict=True):
            label = name.split("[")[0] if "," in name else name
            shares[label] = shares.get(label, 0) + share
        largest = sorted(shares, key=lambda label: -shares[label])[:SHOWN_ENTRIES][::-1]
        panel.barh(range(len(largest)), [shares[label] for label in largest], tick_label=largest)
        panel.set(title=stage.name, xlim=(0, 1), xlabel="share of sensitivity")
    return figure


def confusion(stages: Sequence[Stage]) -> Figure | None:
    shown = _with_array(stages, "confusion")
    if not shown:
        return None
    figure, axes = panels(len(shown), (2.3, 2.8))
    for panel, (stage, run) in zip(axes, shown, strict=True):
        panel.imshow(run.arrays["confusion"], vmin=0, vmax=1, cmap="Blues")
        panel.set(title=f"{stage.name}\n{run.summary['skill_accuracy']:.0%} recognised", xlabel="taken for")
        panel.locator_params(integer=True, nbins=4)
    axes[0].set_ylabel("skill")
    return figure


def _with_array(stages: Sequence[Stage], name: str) -> list[tuple[Stage, Run]]:
    return [(stage, run) for stage in stages if (run := stage.typical_run()) and name in run.arrays][:MOST_STAGES]
