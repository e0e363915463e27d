"""LightningCLI, set up for the phases: it parses a `fit` configuration and builds what that names."""

import difflib
import inspect
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NoReturn

from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

import skillgraft.envs
import skillgraft.modules  # Short class names resolve among imported classes.
from skillgraft.cli.comparison import RUN_KEYS
from skillgraft.cli.process import quieten_lightning
from skillgraft.cli.yaml_text import one_line, parse_yaml, read_yaml, respell
from skillgraft.datamodules import ExperienceDataModule
from skillgraft.envs import UsageError
from skillgraft.modules.ppo import PPOModule

Settings = dict[str, Any]
SHIPPED = Path(str(files("skillgraft.configs")))
TRAINER_DEFAULTS = {
    "accelerator": "cpu",  # With small networks a GPU is slower, unless it also runs thousands of copies.
    "devices": 1,
    "max_epochs": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "enable_progress_bar": True,
}
LONGEST_MESSAGE = 8
RUN_OPTIONS = [f"--model.{key}" for key in RUN_KEYS]


class _Parser(LightningArgumentParser):
    def parse_args(self, args: Any = None, **options: Any) -> Any:  # type: ignore[override]
        if "namespace" in options:
            # jsonargparse hands a dotted key's value down to a class's parser as Python spells it, which is not YAML.
            args = [re.sub(r"(?s)^([^=]*=)(None|[\[{].*)$", lambda m: m[1] + respell(m[2]), word) for word in args]
        return super().parse_args(args, **options)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        message = re.sub(r"Expected a dot import path string: (.*)", _unknown_class, message)
        lines = [line.strip(" -") for line in message.splitlines()]
        noise = re.compile(r"Does not validate against|Subtypes:|Errors:|Given value type|Expected a <class 'NoneType")
        useful = [line[:200] for line in dict.fromkeys(lines) if line and not noise.match(line)][:LONGEST_MESSAGE]
        raise UsageError("\n  ".join([*useful, "`skillgraft fit --help` and `--model.help CLASS` list the keys."]))


def _unknown_class(match: re.Match[str]) -> str:
    known = {name.lower(): name for name in (*skillgraft.modules.__all__, *skillgraft.envs.__all__)}
    close = difflib.get_close_matches(match[1].lower(), known, 1)
    advice = f"Did you mean {known[close[0]]}?" if close else "Give one of your own as module.Class."
    return f"No built-in class is named {match[1]}. {advice}"


class Configuration(LightningCLI):
    """Parsing and building are separate steps here, because a run folder is inspected between them."""

    def __init__(self, command: str = "fit") -> None:
        quieten_lightning()
        super().__init__(
            PPOModule,
            ExperienceDataModule,
            subclass_mode_model=True,
            parser_class=_Parser,
            parser_kwargs={
                "prog": f"skillgraft {command}",
                "description": "See docs/configuration.md.",
                "dump_header": None,
            },
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            run=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--out", type=str | None, help="The run folder.")
        parser.add_argument("--ckpt_path", type=str | None, help="A checkpoint or run to go on from.")
        parser.add_argument("--wandb", type=str | None, help="Log to this Weights & Biases project.")
        parser.add_argument("--checkpoint_seconds", type=float, default=30.0, help="Time between checkpoints.")
        parser.add_argument("--allow", action="append", help="A module of yours that a checkpoint may import.")

    def parse(self, words: Sequence[str]) -> Settings:
        """Parse command-line words, and return the complete settings as plain data."""
        self.config = self.parser.parse_args(["--model=PPOModule", *_with_files_read(words)])
        if self.config.seed_everything is not False and not 0 <= self.config.seed_everything < 2**32:
            raise UsageError(f"seed_everything must be from 0 to {2**32 - 1}, not {self.config.seed_everything}.")
        LightningCLI._set_seed(self)
        return json.loads(self.parser.dump(self.config, format="json", skip_unset=False))

    def build(self) -> tuple[PPOModule, ExperienceDataModule]:
        """The phase and the datamodule that were last parsed."""
        self.config_init = self.parser.instantiate(self.config)
        return self.config_init.model, self.config_init.data

    # LightningCLI's constructor would do these at once.
    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = parser.get_defaults()

    def _set_seed(self) -> None:
        pass

    def instantiate_classes(self) -> None:
        pass


def as_words(settings: Settings) -> list[str]:
    """Settings as command-line words. Keys may be nested, or dotted as on the command line."""
    words = []
    for key, value in settings.items():
        if isinstance(value, str):
            words.append(f"--{key}={value}")
        elif "." in str(key):
            words.append(f"--{key}={one_line(value)}")
        else:
            words.append(f"--config={one_line({str(key): value})}")
    return words


def _with_files_read(words: Sequence[str]) -> list[str]:
    """Each `--config FILE` replaced by its settings, so that files are all read by the one strict reader."""
    result: list[str] = []
    remaining = iter(words)
    for word in remaining:
        option, equals, value = word.partition("=")
        if option not in ("--config", "-c", *RUN_OPTIONS):
            result.append(word)
            continue
        value = value if equals else next(remaining, "")
        if option in RUN_OPTIONS:
            # The parser would read a folder named `1e3` or `a: b` as a number or a mapping.
            named = as_words({"model": {"init_args": {option.rpartition(".")[2]: value}}})
            result += named if value and Path(value).exists() else [f"{option}={value}"]
            continue
        if value.lstrip().startswith("{"):
            result += as_words(parse_yaml(value, "--config"))
            continue
        places = [
            place for place in (Path(value).expanduser(), SHIPPED / "phases" / f"{value}.yaml") if place.is_file()
        ]
        if not places:
            shipped = ", ".join(sorted(path.stem for path in (SHIPPED / "phases").glob("*.yaml")))
            raise UsageError(f"There is no configuration file {value!r}. The shipped ones are {shipped}.")
        result += as_words(read_yaml(places[0]))
    return result


def tunable_keys() -> set[str]:
    """Settings that may differ from a checkpoint's when a new run starts from it."""
    model = {f"model.{name}" for name in inspect.signature(PPOModule.__init__).parameters if name != "network"}
    return model | {"data.num_envs", "data.rollout_length"}
