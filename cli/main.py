"""Arguments and dispatch. Nothing heavy is imported until a command runs, so that `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence

from skillgraft.cli.process import configure_process, import_quickly, reporting_errors

# These hand their arguments to LightningCLI.
CONFIGURED_COMMANDS = {
    "fit": "Train one phase. The same command again resumes it.",
    "check": "Step the configured environment briefly, and report its spaces, its speed and anything wrong.",
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="skillgraft", description="Transfer in reinforcement learning.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, of_run: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text)
        if of_run:
            added.add_argument("run", help="a run folder or a checkpoint file")
            added.add_argument("--allow", action="append", default=[], metavar="MODULE", help="a module it may import")
        return added

    for name, text in CONFIGURED_COMMANDS.items():
        command(name, text)

    run = command("run", "Run a recipe's stages for each seed, evaluate them and write the report.")
    run.add_argument("recipe", nargs="?", help="a shipped name or a YAML file; without one, they are listed")
    run.add_argument("--out", metavar="DIR", help="default: runs/RECIPE")
    run.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="N")
    run.add_argument("--only", nargs="+", default=[], metavar="STAGE", help="these stages, and those that they need")
    run.add_argument("--scale", type=float, default=1.0, metavar="X", help="multiply every frame budget")
    run.add_argument("--set", action="append", default=[], metavar="STAGE.KEY=VALUE", help="STAGE may be 'all'")
    run.add_argument("--jobs", type=int, metavar="N", help="stages at once; default: one for each core")
    run.add_argument("--wandb", metavar="PROJECT", help="log to Weights & Biases")
    run.add_argument("--allow", action="append", default=[], metavar="MODULE", help="a module a given run may import")
    run.add_argument("--executor", choices=["local", "slurm"], default="local")
    run.add_argument("--slurm", action="append", default=[], metavar="KEY=VALUE", help="an option for sbatch")

    evaluate = command("evaluate", "Print a run's metrics as one JSON object.", of_run=True)
    evaluate.add_argument("--episodes", type=int, metavar="N", help="default: the metric's own protocol")
    evaluate.add_argument("--seed", type=int, default=0, metavar="N")

    report = command("report", "Compare runs or recipe folders on one HTML page.")
    report.add_argument("folders", nargs="+", metavar="DIR")
    report.add_argument("--out", metavar="FILE", help="default: report.html, in the folder if there is only one")
    report.add_argument("--baseline", metavar="STAGE", help="what the other stages are 'sooner' than")

    render = command("render", "Write a video or GIF of a policy, or of all its skills.", of_run=True)
    render.add_argument("--to", required=True, metavar="FILE", help="a .gif or .mp4 file")
    render.add_argument("--skill", type=int, metavar="K", help="one skill; default: a grid of all")
    render.add_argument("--steps", type=int, default=200, metavar="N", help="the most steps to film")
    render.add_argument("--seed", type=int, default=0, metavar="N")

    export = command("export", "Write the policy, normaliser included, for use without this package.", of_run=True)
    export.add_argument("--to", required=True, metavar="FILE", help="a .pt2 or .onnx file")

    convert = command("import-sb3", "Make a run from a Stable-Baselines3 PPO MlpPolicy, to be a source or a teacher.")
    convert.add_argument("model", help="the .zip that model.save wrote")
    convert.add_argument("--env", required=True, metavar="ID", help="the Gymnasium id that it was trained on")
    convert.add_argument("--normalize", metavar="FILE", help="what VecNormalize.save wrote")
    convert.add_argument("--out", required=True, metavar="DIR")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] in CONFIGURED_COMMANDS:
        name, arguments = words[0], words[1:]
    else:
        arguments = make_parser().parse_args(words)  # type: ignore[assignment]
        name = words[0].replace("-", "_")
    configure_process()
    module = name if name in (*CONFIGURED_COMMANDS, "run") else "commands"
    return reporting_errors(lambda: getattr(import_quickly(f"skillgraft.cli.{module}"), name)(arguments))
