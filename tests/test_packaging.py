"""Installed copies, run from a user's own folder. They share this environment's libraries, to save time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import summary

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.mark.parametrize("way", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_runs_a_recipe_beside_the_users_own_folders(tmp_path, way):
    source = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        copy = shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "runs", "tests", "build"))
        subprocess.run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, copy], check=True)
        (source,) = tmp_path.glob("*.whl")
    site, home = tmp_path / "site", tmp_path / "home"
    subprocess.run([*PIP, "install", "--no-deps", "--target", site, source], check=True)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "skillgraft"}
    for name in ("envs", "modules"):
        (home / name).mkdir(parents=True)
        (home / name / "__init__.py").write_text("raise RuntimeError('the user’s own')", "utf-8")
    # Without `site`, Python does not load the checkout's editable install, which would hide a missing file.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    words = [sys.executable, "-S", site / "bin" / "skillgraft", "run", "gridworld", "--only=value", "--scale=0.01"]
    result = subprocess.run(words, cwd=home, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    assert "visitation.png" in result.stdout and "cell_information" in summary(home / "runs/gridworld/value/seed-0")
