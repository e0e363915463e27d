import math
import subprocess
import sys

import pytest
import yaml
from conftest import GRID, TINY, fit

from skillgraft.cli.configuration import SHIPPED, Configuration

CLEAN = """model:
  class_path: PPOModule
  init_args: {lr: 0.0003, minibatch_size: 1000}
data:
  env: {class_path: ShadowGrid}
  total_frames: 1000000
"""


def printed(command, path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    result = command("fit", "--config", path, "--print_config")
    assert result.status == 0, result.err
    return yaml.safe_load(result.out)


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.0003", "3e-4").replace("1000000", "1e6").replace("1000}", "1E3}"),
        CLEAN.replace("1000000", "1_000_000"),
        CLEAN.replace("1000000", "1.0e+6"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "# réglages\nmodel.lr: 3e-4\nmodel.minibatch_size: 1000\ndata.env: ShadowGrid",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved_or_typed(command, tmp_path, typed):
    expected = printed(command, tmp_path / "clean.yaml", CLEAN)
    assert expected["model"]["init_args"]["lr"] == 0.0003 and expected["data"]["total_frames"] == 1_000_000
    assert printed(command, tmp_path / "mes réglages.yaml", typed) == expected


@pytest.mark.parametrize("frames", ["2.56e2", "2_56"])
def test_frame_counts_and_awkward_folders_on_the_command_line(tmp_path, frames):
    source = fit(tmp_path / "été: run #1", *GRID, *TINY, frames=frames)
    skills = fit(tmp_path / "2027-01-03", "--model=DiscriminatorSkillModule", f"--model.source={source}", *GRID, *TINY)
    assert yaml.safe_load((source / "config.yaml").read_bytes())["data"]["total_frames"] == 256
    assert yaml.safe_load((skills / "config.yaml").read_bytes())["model"]["init_args"]["source"] == str(source)


def test_null_reaches_a_dotted_key_at_any_depth():
    words = ["--model=DiscriminatorSkillModule", "--model.objective=DIAYN", "--model.objective.noise=0.5"]
    words += ["--model.objective.skills=null", "--data.env=GymnasiumEnv", "--data.env.id=Pendulum-v1"]
    settings = Configuration().parse([*words, "--data.env.kwargs.g=9", "--data.env.kwargs.render_mode", "null"])
    objective = settings["model"]["init_args"]["objective"]["init_args"]
    assert (objective["skills"], objective["noise"]) == (None, 0.5)
    assert settings["data"]["env"]["init_args"]["kwargs"] == {"g": 9, "render_mode": None}


@pytest.mark.parametrize(
    "word", ["--data.env.kwargs.limits=%s", "--config={data: {env: {init_args: {kwargs: {limits: %s}}}}}"]
)
def test_a_list_or_mapping_arrives_unchanged(word):
    value = r"""{low: [null, -.inf, 1.0e-5, 2], names: [None, inf, Infinity, "it's", "a\nb"], "on": true}"""
    settings = Configuration().parse(["--data.env=GymnasiumEnv", "--data.env.id=Pendulum-v1", word % value])
    assert settings["data"]["env"]["init_args"]["kwargs"]["limits"] == {
        "low": [None, -math.inf, 1e-5, 2],
        "names": ["None", "inf", "Infinity", "it's", "a\nb"],
        "on": True,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "  total_frames: 5\n", "'total_frames' is given twice; the second is on line 7"),
        (CLEAN.replace("lr:", "learning_rate:"), "learning_rate"),
        (CLEAN.replace("total_frames", "frames"), "frames"),
        (CLEAN.replace("PPOModule", "PPOModel"), "named PPOModel. Did you mean PPOModule?"),
        (CLEAN.replace("0.0003", "-1"), "lr must be a finite number above 0"),
        (CLEAN.replace("0.0003", ".nan"), "lr"),
        (CLEAN.replace("0.0003", "fast"), "lr"),
        (CLEAN.replace("lr: 0.0003", "gamma: 1.5"), "gamma must be from 0 to 1"),
        (CLEAN.replace("1000000", "1,000,000"), "total_frames"),
        (CLEAN + "  num_envs: 0\n", "num_envs must be"),
        (CLEAN + "trainer: {precision: bf16-mixed}\n", "32-true"),
        (CLEAN.replace("  env", "\tenv"), "line 5"),
        (CLEAN + "x: !!python/object/apply:os.getcwd []\n", "python/object"),
        ("a: &a [*a]", "more than 100000 values"),
        ("", "must hold `key: value` lines"),
        ("model: PPOModule", "env"),
    ],
)
def test_a_mistake_is_named_in_a_few_lines(command, tmp_path, content, message):
    (tmp_path / "a.yaml").write_text(content)
    result = command("fit", "--config", tmp_path / "a.yaml", "--out", tmp_path / "run")
    assert result.status == 2 and message in result.err
    assert len(result.err.splitlines()) <= 10 and not (tmp_path / "run" / "last.ckpt").exists()


def test_a_runs_own_configuration_makes_the_same_run(tmp_path, runs):
    from test_resuming import assert_same_run

    assert_same_run(fit(tmp_path, "--config", runs("grid-skills") / "config.yaml", frames=1024), runs("grid-skills"))


@pytest.mark.parametrize("name", [path.stem for path in (SHIPPED / "phases").glob("*.yaml")])
def test_shipped_configurations_build(name):
    cli = Configuration()
    assert cli.parse(["--config", name])["data"]["total_frames"] == cli.build()[1].total_frames


def test_the_trainers_own_options_apply(command, tmp_path):
    logger = f"--trainer.logger={{class_path: CSVLogger, init_args: {{save_dir: {tmp_path / 'logs'}}}}}"
    result = command("fit", *GRID, *TINY, "--trainer.max_steps=3", logger, "--out", tmp_path)
    assert result.status == 0 and "stopped at 384 frames" in result.err
    assert "episode_return" in next((tmp_path / "logs").rglob("metrics.csv")).read_text()


def test_help_imports_no_heavy_library():
    words = [sys.executable, "-X", "importtime", "-m", "skillgraft.cli", "--help"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "evaluate" in result.stdout and "torch" not in result.stderr and "numpy" not in result.stderr
