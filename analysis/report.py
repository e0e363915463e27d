"""One self-contained HTML page, with its figures and tables beside it as files."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from skillgraft.analysis import curve_figures, skill_figures, tables
from skillgraft.analysis.panels import STYLE
from skillgraft.analysis.runs import Stage, find_stages
from skillgraft.analysis.statistics import FEWEST_SEEDS_FOR_INTERVAL
from skillgraft.envs import UsageError

FIGURES: dict[str, tuple[Callable[[Sequence[Stage]], Figure | None], str]] = {
    "traces": (
        skill_figures.traces,
        "Where the skills go, coloured by skill, for each stage's median seed. The grey square is 2 m wide.",
    ),
    "visitation": (
        skill_figures.visitation,
        "Time spent at each position and direction: a room for each skill, for each stage's median seed.",
    ),
    "curves": (
        curve_figures.learning_curves,
        "Mean return of the last 100 training episodes: the mean over seeds, and a band from the lowest to the "
        "highest. A dotted line is the shipped reference for that stage. A skill stage's reward is its objective's.",
    ),
    "features": (skill_figures.feature_dependence, "The observation entries on which the features depend most."),
    "confusion": (skill_figures.confusion, "The skill for which the objective would have paid each episode most."),
    "mixing": (curve_figures.mixing_weights, "The student's share of each mixed layer. At 1 it needs no teacher."),
}


@dataclass
class Report:
    table: str
    figures: list[Path]


def draw(name: str, *folders: str | Path) -> Figure:
    """One of the report's figures, by the name of its file, for runs or recipe folders."""
    if name not in FIGURES:
        raise UsageError(f"There is no figure {name!r}. There are {', '.join(FIGURES)}.")
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = FIGURES[name][0](find_stages([Path(folder) for folder in folders]))
    if figure is None:
        raise UsageError(f"None of these runs has anything for the figure {name!r}.")
    return figure


def write_figures(stages: Sequence[Stage], folder: Path, prefix: str = "") -> dict[str, Path]:
    """Each figure that applies, as PNG and PDF. Returns the PNGs by name."""
    written = {}
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        for name, (make, _) in FIGURES.items():
            if (figure := make(stages)) is not None:
                written[name] = folder / f"{prefix}{name}.png"
                figure.savefig(written[name])
                figure.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
                figure.savefig(written[name].with_suffix(".pdf"), metadata={"CreationDate": None})
    return written


def write_report(folders: Sequence[Path], page: Path, baseline: str | None = None) -> Report:
    """Files beside `report.html` have plain names. Those beside another page start with its name."""
    if page.suffix not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so its name must end in .html, not {page.name!r}.")
    stages = find_stages(folders, baseline)
    prefix = "" if page.stem == "report" else f"{page.stem}-"
    page.parent.mkdir(parents=True, exist_ok=True)
    results, comparisons = tables.results(stages), tables.comparisons(stages)
    summary = tables.summary(results)
    for name, table in {"results": results, "summary": summary, "comparisons": comparisons}.items():
        if len(table) or name == "results":
            (page.parent / f"{prefix}{name}.csv").write_text(tables.as_csv(table), encoding="utf-8")
    figures = write_figures(stages, page.parent, prefix)

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["number"] = tables.number
    template = environment.from_string((files("skillgraft.analysis") / "report.html.jinja").read_text("utf-8"))
    html = template.render(
        title=", ".join(folder.resolve().name for folder in folders[:4]) + ", …" * (len(folders) > 4),
        stages=stages,
        metrics=list(summary["metric"].unique()),
        cells={(row.stage, row.metric): row for row in summary.itertuples()},
        comparisons=list(comparisons.itertuples()),
        figures=[
            (base64.b64encode(path.read_bytes()).decode(), name, FIGURES[name][1]) for name, path in figures.items()
        ],
        unfinished=[(stage.name, run) for stage in stages for run in stage.runs if not run.summary],
        too_few=[stage.name for stage in stages if 0 < len(stage.values("frames")) < FEWEST_SEEDS_FOR_INTERVAL],
        fewest=FEWEST_SEEDS_FOR_INTERVAL,
    )
    page.write_text(html, encoding="utf-8")
    return Report(tables.headline(summary, comparisons), list(figures.values()))
