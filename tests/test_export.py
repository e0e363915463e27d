import os
import pickle
import subprocess
import sys

import gymnasium
import imageio.v3 as imageio
import numpy as np
import pytest
from conftest import TINY, fit, gym
from torch.utils._pytree import tree_leaves

from skillgraft.modules import load_policy

IDS = {
    "grid-skills": "ShadowGrid",
    "ant": "AntNavigation",
    "ant-skills": "AntNavigation",
    "mikt": "CentipedeSix",
    "graft": "CentipedeFour",
}
WITHOUT_THE_PACKAGE = """
import pickle, sys
sys.modules["skillgraft"] = None
import numpy, onnxruntime, torch
from torch.utils._pytree import tree_leaves
for path, inputs, expected in pickle.load(sys.stdin.buffer):
    if path.endswith(".pt2"):
        actions = tree_leaves(torch.export.load(path).module()(*map(torch.from_numpy, inputs.values())))
    else:
        actions = onnxruntime.InferenceSession(path).run(None, inputs)
    for action, wanted in zip(actions, expected, strict=True):
        numpy.testing.assert_allclose(action, wanted, atol=1e-5, err_msg=path)
    print(path)
"""


def test_exports_act_as_the_policy_does_without_this_package(command, tmp_path, runs):
    nested = fit(
        tmp_path / "nested", *gym("AnySpace", "--data.env.kwargs={observations: multidiscrete, actions: nested}"), *TINY
    )
    subjects = [(runs(name), gymnasium.make_vec(f"skillgraft/{env}-v0", 5)) for name, env in IDS.items()]
    subjects.append((nested, gymnasium.make_vec("toy_envs:AnySpace-v0", 5, observations="multidiscrete")))
    cases = []
    for run, envs in subjects:
        policy, observation = load_policy(run), envs.reset(seed=0)[0]
        groups = observation if isinstance(observation, dict) else {"observation": observation}
        inputs, skills = {name: value.astype(np.float32) for name, value in groups.items()}, None
        if run.name.endswith("skills"):
            del inputs["goal"]
            inputs["skill"] = skills = policy.skills(5)
        for suffix in (".pt2", ".onnx"):
            result = command("export", run, "--to", path := tmp_path / (run.name + suffix))
            assert result.status == 0 and all(name in result.out for name in inputs)
            cases.append((str(path), inputs, tree_leaves(policy.act(observation, skills))))
    checked = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_PACKAGE], input=pickle.dumps(cases), stdout=subprocess.PIPE, check=True
    )
    assert len(checked.stdout.splitlines()) == 12


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["export", "meta", "--to=a.pt2"], "meta-controller"),
        (["export", "grid", "--to=a.pkl"], ".pt2 or .onnx"),
        (["render", "grid", "--to=a.avi"], ".gif or .mp4"),
        (["render", "grid", "--to=a.gif", "--skill=0"], "has no skills"),
        (["render", "grid-skills", "--to=a.gif", "--skill=16"], "from 0 to 15"),
    ],
)
def test_what_cannot_be_written_is_refused(command, runs, words, message):
    result = command(words[0], runs(words[1]), *words[2:])
    assert result.status == 2 and message in result.err


def test_a_grid_of_all_skills_and_a_film_of_one(command, tmp_path, runs):
    assert command("render", runs("grid-skills"), "--to", tmp_path / "all.gif", "--steps=6").status == 0
    assert imageio.imread(tmp_path / "all.gif").shape == (6, 640, 640, 3)
    assert command("render", runs("grid-skills"), "--to", tmp_path / "one.mp4", "--skill=3").status == 0
    assert imageio.imread(tmp_path / "one.mp4", plugin="FFMPEG").shape == (30, 224, 224, 3)


def test_without_a_display_a_film_is_written_or_the_package_is_named(tmp_path, runs):
    words = [sys.executable, "-m", "skillgraft.cli", "render", runs("ant"), "--to", tmp_path / "a.gif", "--steps=6"]
    environment = {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "MUJOCO_GL")}
    result = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        assert result.returncode == 2 and "libegl1" in result.stderr and "Traceback" not in result.stderr
    else:
        pictures = imageio.imread(tmp_path / "a.gif")
        assert pictures.shape == (3, 320, 320, 3) and (pictures[0] != pictures[-1]).mean() > 0.005
