import shutil

import mujoco
import numpy as np
import pytest
import torch
from conftest import TINY, fit, summary

from skillgraft.envs import Ant, Centipede, Locomotion, Mjcf, UsageError

ROBOT = """<mujoco>
  <compiler meshdir="meshes"/>
  <asset><mesh name="hull" file="hull.obj"/></asset>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="hull" pos="0 0 0.3">
      <freejoint/>
      <geom type="mesh" mesh="hull"/>
      <include file="parts/tail.xml"/>
    </body>
  </worldbody>
  <actuator><position name="wag" joint="tail" kp="20" ctrlrange="-0.5 1.5"/></actuator>
</mujoco>"""
TAIL = """<mujoco><body name="tail">
  <joint name="tail" damping="1"/><geom type="capsule" size=".05" fromto="0 0 0 .4 0 0"/>
</body></mujoco>"""
HULL = "v 0 0 0\nv .2 0 0\nv 0 .2 0\nv 0 0 .2\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture
def robot(tmp_path):
    for name, text in {"robot.xml": ROBOT, "parts/tail.xml": TAIL, "meshes/hull.obj": HULL}.items():
        path = tmp_path / "mon modèle" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "mon modèle" / "robot.xml"


def test_parts_are_named_and_bounds_are_the_files(robot):
    task = Locomotion(Mjcf(str(robot)))
    assert task.spaces.motor_names == ["wag"] and task.spaces.entry_names[4:6] == ["orientation_z", "tail"]
    assert (task.action_space.low[0], task.action_space.high[0]) == (-0.5, 1.5)


@pytest.mark.parametrize("task", ["Locomotion", "Navigation"])
def test_it_trains_and_its_checkpoint_needs_no_files(command, tmp_path, robot, task):
    env = [f"--data.env={task}", "--data.env.body=Mjcf", f"--data.env.body.path={robot}", "--data.env.max_steps=10"]
    run = fit(tmp_path / "run", *env, *TINY)
    robot.write_text(ROBOT.replace('kp="20"', 'kp="30"'))
    assert "data.env.body.files" in command("fit", *env, *TINY, "--data.total_frames=512", "--out", run).err
    shutil.rmtree(robot.parent)
    assert f'"return": {summary(run)["return"]}' in command("evaluate", run).out
    assert summary(fit(run, frames=512))["frames"] == 512


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<freejoint/>", "", "cannot travel"),
        ("hull.obj", "gone.obj", "gone.obj"),
        ("</mujoco>", "", "Cannot load"),
        ('joint="tail"', 'joint="tale"', "tale"),
    ],
)
def test_a_bad_file_is_refused(robot, old, new, message):
    robot.write_text(ROBOT.replace(old, new))
    with pytest.raises(UsageError, match=message):
        Mjcf(str(robot))


def assert_moves_as_plain_mujoco(task):
    task.open(1, 0, torch.device("cpu"), 1)
    task.reset(torch.tensor([True]))
    data = mujoco.MjData(task.model)
    data.qpos, data.qvel = task.physics.qpos[0], task.physics.qvel[0]
    touched = 0
    for action in np.random.default_rng(0).uniform(-1, 1, (300, task.model.nu)):
        task.step(torch.tensor(action)[None])
        data.ctrl = action
        mujoco.mj_step(task.model, data, task.body.substeps)
        touched += data.ncon
    assert touched
    np.testing.assert_array_equal(task.physics.qpos[0], data.qpos)


@pytest.mark.parametrize(
    ("floor", "others"),
    [
        ("", ""),
        ('friction="0.2 0.5 0.1" condim="6" margin="0.02"', ""),
        ('friction="0.2" priority="1"', ""),
        ('solref="0.1 0.5"', ""),
        ('margin="0.05" gap="0.02"', ""),
        ("", '<geom type="box" size="1 1 0.1" conaffinity="1"/>'),
        ("", '<body pos="0.05 0.05 1"><freejoint/><geom size="0.1" conaffinity="1"/></body>'),
    ],
)
def test_shortcuts_leave_a_robots_motion_as_it_is(robot, floor, others):
    text = ROBOT.replace("<asset>", '<default><geom conaffinity="0"/></default><asset>')
    robot.write_text(
        text.replace('"plane"', f'"plane" conaffinity="1" {floor}').replace("</worldbody>", f"{others}</worldbody>")
    )
    assert_moves_as_plain_mujoco(Locomotion(Mjcf(str(robot))))


@pytest.mark.parametrize("body", [Ant(), Centipede(6)])
@pytest.mark.parametrize("icy", [False, True])
def test_shortcuts_leave_a_walkers_motion_as_it_is_even_if_its_model_was_edited(body, icy):
    task = Locomotion(body)
    if icy:
        task.model.geom_friction[:, 0] = 0.1
    assert_moves_as_plain_mujoco(task)
