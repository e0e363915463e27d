import json
import re
import shutil

import pandas as pd
import pytest

from skillgraft.analysis.report import draw


def write_run(folder, returns, final=None, step=100):
    folder.mkdir(parents=True)
    lines = [f"{step * (index + 1)},1,{value}" for index, value in enumerate(returns)]
    (folder / "metrics.csv").write_text("\n".join(["frames,seconds,episode_return", *lines, ""]))
    if final is not None:
        (folder / "summary.json").write_text(json.dumps({"return": final, "frames": step * len(returns)}))


def test_statistics_worked_by_hand(command, tmp_path):
    for seed, final in enumerate([1, 2, 4, 100]):
        write_run(tmp_path / f"slow/seed-{seed}", ["", 0, 10, 20, 30], final)
    write_run(tmp_path / "quick/seed-0", [0, 50, 20, 50, 50], 7)
    write_run(tmp_path / "quick/seed-1", [0, 0, 40, 50, 50], 9)
    write_run(tmp_path / "stuck/seed-0", [1, 1], 1)
    assert command("report", tmp_path, "--baseline", "slow").status == 0
    summary = pd.read_csv(tmp_path / "summary.csv").set_index(["stage", "metric"])
    slow = summary.loc["slow", "return"]
    assert (slow["median"], slow["interquartile_mean"]) == (3, 3) and 1 <= slow["low"] < 3 < slow["high"] <= 100
    assert summary.loc["slow", "area_under_curve"]["median"] == 15
    assert summary.loc["quick", "return"][["low", "high"]].isna().all()
    # The mean of quick's seeds is 25 at 200 frames and 30 at 300, where it meets slow's final 30.
    comparisons = pd.read_csv(tmp_path / "comparisons.csv").set_index("stage")
    assert comparisons["sooner"].to_dict() == {"quick": pytest.approx(500 / 300), "stuck": 0}
    assert "Too few seeds for an interval, which needs 3: quick, stuck" in (tmp_path / "report.html").read_text()


def test_nothing_is_sooner_than_a_baseline_that_learned_nothing(command, tmp_path):
    write_run(tmp_path / "scratch/seed-0", [0, 0.01, 0, 0], 0)
    write_run(tmp_path / "as-bad/seed-0", [0, 0], 0)
    assert command("report", tmp_path, "--baseline", "scratch").status == 0
    assert "as-bad" in (tmp_path / "summary.csv").read_text()
    assert not (tmp_path / "comparisons.csv").exists()


def test_unfinished_runs_and_unequal_lengths(command, tmp_path):
    write_run(tmp_path / "a/seed-0", range(10), 9)
    write_run(tmp_path / "a/seed-1", range(3), step=70)
    write_run(tmp_path / "b/seed-0", [])
    with (tmp_path / "a/seed-1/metrics.csv").open("a") as file:
        file.write("28")
    assert command("report", tmp_path).status == 0
    assert "a (seed 1, 210 frames), b (seed 0, 0 frames)" in (tmp_path / "report.html").read_text()
    assert set(pd.read_csv(tmp_path / "results.csv")["seed"]) == {0}


def test_mixing_weights_are_drawn_even_if_the_first_seed_never_mixed(tmp_path):
    write_run(tmp_path / "graft/seed-0", [1, 2])
    write_run(mixed := tmp_path / "graft/seed-1", [])
    (mixed / "metrics.csv").write_text("frames,episode_return,mixing_weight/actor_0\n100,1,0.5\n200,2,0.75\n")
    ((line,),) = (panel.lines for panel in draw("mixing", tmp_path).axes)
    assert line.get_xydata().tolist() == [[100, 0.5], [200, 0.75]]


def test_names_stay_text(command, tmp_path):
    names = ["<img src=x onerror=alert(1)>", "=1+1", "$\\nothing$"]
    for name in names:
        write_run(tmp_path / "runs" / name, [1, 2], 2)
    assert command("report", tmp_path / "runs", "--out", tmp_path / "paper.html").status == 0
    page = (tmp_path / "paper.html").read_text()
    assert "<img src=x" not in page and "&lt;img src=x" in page
    assert "'=1+1" in set(pd.read_csv(tmp_path / "paper-results.csv")["stage"])


def test_each_figure_that_applies_is_in_the_page_and_beside_it(command, tmp_path, runs):
    folders = [runs(name) for name in ("grid-skills", "ant-skills", "mikt")]
    assert command("report", *folders, "--out", tmp_path / "report.html").status == 0
    figures = {"traces", "visitation", "curves", "features", "confusion", "mixing"}
    assert {path.stem for path in tmp_path.glob("*.png")} == {path.stem for path in tmp_path.glob("*.pdf")} == figures
    sources = re.findall(r'(?:src|href)="(.{22})', (tmp_path / "report.html").read_text())
    assert sources == ["data:image/png;base64,"] * 6


def test_a_shipped_recipe_is_drawn_over_its_reference(tmp_path, runs):
    from skillgraft.analysis.report import draw

    shutil.copytree(runs("grid"), tmp_path / "source/seed-0")
    for as_shipped, lines in ((True, 2), (False, 1)):
        (tmp_path / "recipe.json").write_text(json.dumps({"name": "gridworld", "as_shipped": as_shipped}))
        assert len(draw("curves", tmp_path).axes[0].lines) == lines


def test_a_folder_without_runs_is_refused(command, tmp_path):
    result = command("report", tmp_path)
    assert result.status == 2 and "no runs in" in result.err
