import shutil
import signal

import pandas as pd
import pytest
from conftest import rows, start, summary
from test_resuming import wait_until

from skillgraft.cli.recipe import Recipe, shipped_recipes
from skillgraft.modules import load_policy

SMALL = """
all: {data.env: ShadowGrid, data.num_envs: 8, data.rollout_length: 16, data.total_frames: 256, model.epochs: 1}
stages:
  first: {}
  second: {model: MLPPModule, model.teacher: first, baseline: apart}
  apart: {}
"""
PROMISED = {
    "gridworld": "source diayn diayn-xy hidden value",
    "ant": "source diayn diayn-xy hidden distilled value",
    "ant-objectives": "source vic valor dads directional vic-state valor-state dads-state "
    "metra diayn-xy directional-xy random-features",
    "ant-downstream": "source skills diayn "
    + " ".join(f"{t}-{m}" for t in ("far-goal", "waypoints") for m in ("scratch", "diayn", "finetune", "meta")),
    "centipede": "teacher scratch mlpp mikt untrained-teacher graft",
}


@pytest.fixture
def run(command, tmp_path):
    def go(*words, recipe=SMALL):
        (tmp_path / "small.yaml").write_text(recipe)
        return command("run", tmp_path / "small.yaml", "--out", tmp_path / "out", *words)

    return go


def written(folder):
    return {path.parent.parent.name: path.stat().st_mtime_ns for path in folder.glob("*/seed-0/summary.json")}


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_is_sound(name):
    stages = {stage.name for stage in Recipe(name).select([])}
    assert stages == set(PROMISED[name].split()) if name in PROMISED else len(stages) > 2


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_runs_at_a_small_scale(command, tmp_path, name):
    words = ["--scale=0.001", "--set=all.data.env.max_steps=10"]
    if name == "skills-across-bodies":  # So young a critic depends on the Ant's joints, which cannot carry over.
        words.append("--set=ant-teacher.model.features=ChosenEntries")
    assert command("run", name, *words, "--out", tmp_path).status == 0
    assert set(written(tmp_path)) == set(Recipe(name).names())


def test_recipes_are_listed_with_their_times(command):
    assert all(name in command("run").out for name in PROMISED)


def test_stages_run_for_each_seed_and_are_kept(run, tmp_path):
    result, out = run("--seeds", 0, 3, "--jobs", 2), tmp_path / "out"
    assert result.status == 0 and "Medians over seeds" in result.out and str(out / "curves.png") in result.out
    table = pd.read_csv(out / "results.csv")
    assert list(table) == ["stage", "seed", "metric", "value"]
    assert (
        table.query("stage == 'second' and seed == 3 and metric == 'return'").value.item()
        == summary(out / "second/seed-3")["return"]
    )
    assert "first/seed-3" in (out / "second/seed-3/config.yaml").read_text()
    before = written(out)
    assert run("--seeds", 0, 3, "--jobs", 1).status == 0 and written(out) == before


def test_a_changed_stage_and_those_after_it_run_again_and_the_old_are_kept(run, tmp_path):
    run()
    before, old = written(tmp_path / "out"), rows(tmp_path / "out/first/seed-0")
    assert run("--set", "first.model.lr=5e-3").status == 0
    assert {name for name, time in written(tmp_path / "out").items() if time != before[name]} == {"first", "second"}
    assert rows(tmp_path / "out/superseded/first/seed-0.1") == old


def test_only_and_scale(run, tmp_path):
    assert run("--only", "second", "--scale", 0.5).status == 0
    assert (
        set(written(tmp_path / "out")) == {"first", "second"}
        and summary(tmp_path / "out/first/seed-0")["frames"] == 128
    )


def test_a_failure_spares_independent_stages_and_the_command_again_finishes(run, tmp_path):
    (switch := tmp_path / "broken").touch()
    arguments = {"id": "toy_envs:Faulty-v0", "kwargs": {"fault": "raises", "while_exists": str(switch)}}
    env = {"class_path": "GymnasiumEnv", "init_args": arguments}
    recipe = SMALL.replace("first: {}", f"first: {{data.env: {env}, data.total_frames: 1024}}")
    result = run(recipe=recipe)
    assert result.status == 1 and "Not finished: first/seed-0, second/seed-0" in result.err
    assert set(written(tmp_path / "out")) == {"apart"}
    switch.unlink()
    assert run(recipe=recipe).status == 0 and len(written(tmp_path / "out")) == 3


def test_sweeps_and_shared_and_given_stages(run, tmp_path, runs):
    recipe = SMALL.replace("first: {}", "first: {shared: true, sweep: {model.lr: [1e-3, 1e-2]}}")
    shutil.copytree(runs("grid"), tmp_path / "given-1")
    shutil.copytree(runs("grid"), tmp_path / "given-2")
    assert run("--seeds", 1, 2, "--set", f"apart.run={tmp_path}/given-{{seed}}", recipe=recipe).status == 0
    assert {str(path.relative_to(tmp_path / "out")) for path in (tmp_path / "out").glob("*/seed-*")} == {
        *(f"first,lr={lr}/seed-0" for lr in (0.001, 0.01)),
        *(f"second,first,lr={lr}/seed-{seed}" for lr in (0.001, 0.01) for seed in (1, 2)),
        "apart/seed-1",
        "apart/seed-2",
    }
    assert summary(tmp_path / "out/apart/seed-2") == summary(runs("grid"))
    assert float(rows(tmp_path / "out/first,lr=0.01/seed-0")[0]["lr"]) == 0.01


def test_a_few_lines_change_a_shipped_recipe(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: ant\nall: {data.env: Posture}\nstages: {diayn: null, value: {model.lr: 1}}"
    )
    stages = {stage.name: stage.settings for stage in Recipe(str(tmp_path / "mine.yaml")).select([])}
    assert "diayn" not in stages and stages["hidden"]["data"]["env"]["class_path"].endswith("Posture")
    assert [stages[name]["model"]["init_args"]["lr"] for name in ("value", "hidden")] == [1, 0.002]


@pytest.mark.parametrize(
    ("words", "recipe", "message"),
    [
        ([], SMALL.replace("apart: {}", "apart: {model.gama: 0.5}"), "gama"),
        (["--seeds", 0, 2**32], SMALL, "seeds must be"),
        ([], SMALL.replace("apart: {}", "apart: {model.gamma: 5}"), "In stage apart: gamma must be"),
        ([], SMALL.replace("teacher: first", "teacher: frist"), "no run at frist"),
        ([], SMALL.replace("first: {}", "first: {model: MLPPModule, model.teacher: second}"), "need each other"),
        ([], SMALL.replace("stages", "stage"), "Did you mean stages"),
        ([], SMALL + "  apart: {}", "given twice"),
        ([], SMALL + "  plain:", "write `plain: {}`"),
        ([], SMALL.replace("  apart: {}", "  ../apart: {}"), "cannot name a stage"),
        (["--only", "third"], SMALL, "first, second, apart"),
        (["--set", "lr=1"], SMALL, "STAGE.KEY=VALUE"),
        (["--scale", "0"], SMALL, "--scale"),
    ],
)
def test_mistakes_are_refused_before_any_stage_trains(run, tmp_path, words, recipe, message):
    result = run(*words, recipe=recipe)
    assert result.status == 2 and message in result.err and not (tmp_path / "out").exists()


def test_a_signal_saves_the_running_stages(tmp_path):
    (tmp_path / "small.yaml").write_text(SMALL)
    process = start("run", tmp_path / "small.yaml", "--only=apart", "--scale=1e6", "--out", tmp_path)
    folder = tmp_path / "apart/seed-0"
    wait_until(lambda: (folder / "metrics.csv").exists() and rows(folder), process)
    process.terminate()
    process.join()
    assert process.exitcode == 128 + signal.SIGTERM
    assert load_policy(folder).checkpoint.frames == int(rows(folder)[-1]["frames"])
