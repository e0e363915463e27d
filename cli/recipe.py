"""Recipes: named stages, each a `fit` configuration that may name earlier ones as its source or teacher."""

import copy
import difflib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from skillgraft.cli.comparison import FREE_KEYS, RUN_KEYS
from skillgraft.cli.configuration import SHIPPED, Configuration, Settings, as_words
from skillgraft.cli.yaml_text import parse_yaml, read_yaml
from skillgraft.envs import UsageError
from skillgraft.modules.checkpoint import Checkpoint

RECIPE_KEYS = {"description", "minutes", "extends", "all", "stages"}
# What a stage may hold besides `fit` settings. `like` and `sweep` are not inherited; nor are `run` and `shared`.
STAGE_KEYS = {"like", "shared", "run", "baseline", "sweep"}
MOST_STAGES = 1000
SEED_MARK = "{seed}"


@dataclass
class Stage:
    """`settings` are complete, but for the seed, and name other stages where they use them."""

    name: str
    settings: Settings = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    shared: bool = False
    run: str | None = None
    baseline: str | None = None

    def with_runs(self, places: dict[str, str]) -> Settings:
        """The settings, with the names in `places` replaced."""
        settings = copy.deepcopy(self.settings)
        arguments = settings["model"]["init_args"]
        for key in RUN_KEYS:
            if isinstance(named := arguments.get(key), list):
                arguments[key] = [places.get(each, each) for each in named]
            elif named:
                arguments[key] = places.get(named, named)
        return settings


class Recipe:
    """Reading one checks every stage, so that a mistake in the last is found before the first has trained."""

    def __init__(self, name_or_path: str, overrides: Sequence[str] = (), scale: float = 1.0) -> None:
        if not 0 < scale < math.inf:
            raise UsageError(f"--scale must be above 0, not {scale}.")
        path = _locate(name_or_path, Path())
        self.name, self.scale = path.stem, scale
        self._files = _read_with_bases(path, [])
        self._declared = {name: each for file in self._files for name, each in file["stages"].items()}
        if not self.names():
            raise UsageError(f"{path} drops every stage.")
        self._overrides = [self._read_override(text) for text in overrides]
        self._parser = Configuration()
        self._variants: dict[str, list[str]] = {}
        self.stages: dict[str, Stage] = {}
        changed = {key for _, settings in self._overrides for key in settings} - {
            "run",
            *FREE_KEYS - {"data.total_frames"},
        }
        self.as_shipped = path.parent == SHIPPED / "recipes" and scale == 1 and not changed

    def select(self, only: Sequence[str]) -> list[Stage]:
        """The stages in `only` (all by default) with those that they need, each after its needs."""
        for name in only or self.names():
            self._resolve(self._known(name), [])
        return list(self.stages.values())

    def names(self) -> list[str]:
        return [name for name, each in self._declared.items() if each is not None]

    def baseline_of(self, name: str) -> str | None:
        return next((each["baseline"] for each in reversed(self._layers(name)) if "baseline" in each), None)

    def _known(self, name: str) -> str:
        if name not in self.names():
            raise UsageError(f"The recipe has no stage {name!r}. Its stages are {', '.join(self.names())}.")
        return name

    def _read_override(self, text: str) -> tuple[str, Settings]:
        place, equals, value = text.partition("=")
        name, dot, key = place.partition(".")
        if not (equals and dot):
            raise UsageError(f"--set takes STAGE.KEY=VALUE, such as source.model.lr=3e-4, not {text!r}.")
        parsed = value if key == "run" else parse_yaml(value, f"--set {place}")
        return name if name == "all" else self._known(name), {key: parsed}

    def _layers(self, name: str) -> list[Settings]:
        """Everything that applies to a stage, weakest first."""
        lineage = [name]
        while like := next(
            (
                f["stages"][lineage[0]]["like"]
                for f in self._files[::-1]
                if "like" in (f["stages"].get(lineage[0]) or {})
            ),
            None,
        ):
            if like in lineage or like not in self._declared:
                raise UsageError(f"Stage {lineage[0]} is like {like!r}, which is not an earlier stage.")
            lineage.insert(0, like)
        layers = []
        for file in self._files:
            layers.append(file.get("all") or {})
            for each in lineage:
                own = file["stages"].get(each) or {}
                layers.append(
                    own if each == name else {k: v for k, v in own.items() if k not in STAGE_KEYS - {"baseline"}}
                )
        return layers + [settings for target, settings in self._overrides if target in (name, "all")]

    def _resolve(self, name: str, waiting: list[str]) -> list[str]:
        """Add a stage, and return the names of its variants: several if it, or a stage it needs, is a sweep."""
        if name in waiting:
            raise UsageError(f"These stages need each other: {', '.join(waiting)}.")
        if name not in self._variants:
            try:
                stages = list(self._expand(name, waiting))
            except ValueError as error:
                raise UsageError(
                    f"In stage {name}: {error.__cause__ if isinstance(error.__cause__, UsageError) else error}"
                ) from None
            self._variants[name] = [stage.name for stage in stages]
            self.stages |= {stage.name: stage for stage in stages}
        return self._variants[name]

    def _expand(self, name: str, waiting: list[str]) -> Iterator[Stage]:
        layers = self._layers(name)
        options = {key: value for layer in layers for key, value in layer.items() if key in STAGE_KEYS}
        baseline = options.get("baseline") and self._known(options["baseline"])
        if options.get("run"):
            yield Stage(name, shared=SEED_MARK not in str(options["run"]), run=str(options["run"]))
            return
        words = [word for each in layers for word in as_words({k: v for k, v in each.items() if k not in STAGE_KEYS})]
        for label, choice in _combinations(options.get("sweep") or {}):
            settings = self._parser.parse([*words, *as_words(choice)])
            self._parser.build()
            settings["data"]["total_frames"] = math.ceil(round(settings["data"]["total_frames"] * self.scale, 3))
            named = [run for key in RUN_KEYS for run in _listed(settings["model"]["init_args"].get(key))]
            needs = [run for run in named if run in self.names()]
            for run in set(named) - set(needs):
                Checkpoint.open(run)
            for variants in product(*(self._resolve(need, [*waiting, name]) for need in needs)):
                if options.get("shared") and not all(self.stages[variant].shared for variant in variants):
                    raise UsageError("a shared stage can only need stages that are shared too.")
                suffix = "".join(
                    f",{variant}" for need, variant in zip(needs, variants, strict=True) if variant != need
                )
                renamed = Stage(name, settings).with_runs(dict(zip(needs, variants, strict=True)))
                yield Stage(name + label + suffix, renamed, list(variants), bool(options.get("shared")), None, baseline)


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED / "recipes").glob("*.yaml"), key=lambda path: path.stem)}


def _locate(name_or_path: str, beside: Path) -> Path:
    path = shipped_recipes().get(name_or_path) or beside / Path(name_or_path).expanduser()
    if not path.is_file():
        raise UsageError(
            f"There is no recipe {name_or_path!r}. Give a YAML file, or one of {', '.join(shipped_recipes())}."
        )
    return path


def _read_with_bases(path: Path, extending: list[Path]) -> list[Settings]:
    if path.resolve() in extending:
        raise UsageError(f"{path} extends itself.")
    recipe = read_yaml(path)
    for key in recipe.keys() - RECIPE_KEYS:
        nearest = difflib.get_close_matches(str(key), RECIPE_KEYS, 1) or sorted(RECIPE_KEYS)
        raise UsageError(f"{path} has the unknown key {key!r}. Did you mean {' or '.join(nearest)}?")
    stages = recipe["stages"] = recipe.get("stages") or {}
    parts = [recipe.get("all"), *(stages.values() if isinstance(stages, dict) else [stages])]
    if not (stages or "extends" in recipe) or not all(isinstance(part, dict | None) for part in parts):
        raise UsageError(f"In {path}, `stages` must map names to settings, and `all` must hold settings.")
    for name in stages:
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w -]*", name)) or name in ("all", "superseded"):
            raise UsageError(f"{name!r} cannot name a stage. Use letters, digits, spaces and hyphens.")
    bases = []
    if "extends" in recipe:
        bases = _read_with_bases(_locate(str(recipe["extends"]), path.parent), [*extending, path.resolve()])
    for name, settings in stages.items():
        if settings is None and not any(name in base["stages"] for base in bases):
            raise UsageError(
                f"In {path}, stage {name} is empty, which drops a stage of an extended recipe, and there is no such "
                f"stage. For one with no settings of its own, write `{name}: {{}}`."
            )
    return [*bases, recipe]


def _combinations(sweep: Any) -> Iterator[tuple[str, Settings]]:
    if not (isinstance(sweep, dict) and all(isinstance(values, list) and values for values in sweep.values())):
        raise UsageError("sweep must map keys to lists of values, such as model.lr: [3e-4, 1e-3].")
    if math.prod(map(len, sweep.values())) > MOST_STAGES:
        raise UsageError(f"the sweep has more than {MOST_STAGES} combinations.")
    labels: set[str] = set()
    for values in product(*sweep.values()):
        choice = dict(zip(sweep, values, strict=True))
        words = {
            key.rpartition(".")[2]: re.sub(r"[^\w.+-]+", "_", str(value)).strip("_") for key, value in choice.items()
        }
        label = "".join(f",{key}={word}" for key, word in words.items())
        label += f",{len(labels)}" * (label in labels)
        labels.add(label)
        yield label, choice


def _listed(runs: str | list[str] | None) -> list[str]:
    return runs if isinstance(runs, list) else [runs] if runs else []
