import gc
import math
import multiprocessing

import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from torchrl.envs import check_env_specs

from skillgraft.envs import BatchedEnv, Centipede, Hopper, Locomotion, Navigation, UsageError


def make(name, **kwargs):
    return gymnasium.make(f"skillgraft.envs:skillgraft/{name}-v0", **kwargs)


def side_by_side(ours, theirs, steps):
    ours.reset(seed=0)
    theirs.reset(seed=0)
    ours.unwrapped.set_state(theirs.unwrapped.data.qpos.copy(), theirs.unwrapped.data.qvel.copy())
    theirs.action_space.seed(0)
    for _ in range(steps):
        action = theirs.action_space.sample()
        mine, expected = ours.step(action), theirs.step(action)
        np.testing.assert_array_equal(ours.unwrapped.state_vector(), theirs.unwrapped.state_vector())
        yield action, mine, expected


def put(env, x, y):
    """Stand the body at (x, y)."""
    qpos = env.unwrapped.model.qpos0.copy()
    qpos[:2] = x, y
    env.unwrapped.set_state(qpos, np.zeros(env.unwrapped.model.nv))


@pytest.mark.parametrize(
    ("name", "sizes"),
    {
        "Ant": (111, 8),
        "Hopper": (11, 3),
        "CentipedeFour": (97, 10),
        "CentipedeSix": (139, 16),
        "CentipedeEight": (181, 22),
        "CpCentipedeSix": (139, 12),
        "CpCentipedeEight": (181, 18),
    }.items(),
)
def test_sizes_are_the_published_ones(name, sizes):
    env = make(name)
    assert (env.reset(seed=0)[0].size, env.action_space.shape[0]) == sizes


def test_hopper_is_gymnasiums_until_it_falls():
    for _, mine, expected in side_by_side(make("Hopper"), gymnasium.make("Hopper-v5"), 100):
        np.testing.assert_allclose(mine[0], expected[0], rtol=1e-6)
        assert mine[1:3] == (pytest.approx(expected[1], abs=1e-5), expected[2])
        if mine[2]:
            break
    assert mine[2]


def test_ant_is_gymnasiums_but_for_when_contacts_are_measured():
    agreement = []
    for _, mine, expected in side_by_side(make("Ant"), gymnasium.make("Ant-v5"), 100):
        np.testing.assert_allclose(mine[0][:27], expected[0][:27], rtol=1e-6)
        contact_cost = 5e-4 * np.square(mine[0][27:]).sum()
        assert mine[1] + contact_cost == pytest.approx(expected[1] - expected[4]["reward_contact"], abs=1e-5)
        assert mine[2] == expected[2]
        agreement.append(np.mean((mine[0][33:] != 0) == (expected[0][27:] != 0)))
    assert 0.95 < np.mean(agreement) <= 1


def test_navigation_is_gymnasiums_ant_at_gear_30_with_the_stated_reward():
    theirs = gymnasium.make("Ant-v5")
    theirs.unwrapped.model.actuator_gear[:, 0] = 30
    before = None
    for step, (action, mine, _) in enumerate(side_by_side(make("AntNavigation"), theirs, 200), start=1):
        np.testing.assert_allclose(mine[0]["state"], theirs.unwrapped.state_vector(), rtol=1e-6)
        assert np.linalg.norm(mine[0]["goal"]) == pytest.approx(5)
        distance = np.linalg.norm(theirs.unwrapped.data.qpos[:2] - mine[0]["goal"])
        if before is not None:
            expected = -math.log(distance + 0.1) + (before - distance) / 0.05 - 0.01 * action @ action
            assert mine[1] == pytest.approx(expected, abs=1e-4)
        assert mine[2:4] == (False, step == 200)
        before = distance


def test_a_sparse_goal_pays_once_and_terminates():
    env = make("AntNavigation", reward="sparse", goals=((5, 8.66),))
    env.reset(seed=0)
    put(env, 5, 7.0)
    assert env.step(np.zeros(8))[1:3] == (0, False)
    put(env, 5, 7.3)
    _, reward, terminated, _, info = env.step(np.zeros(8))
    assert (reward, terminated, info["success"]) == (1, True, 1)


def test_waypoints_follow_each_other():
    task = Navigation(reward="waypoints")
    env = BatchedEnv(task, 16)
    goal = env.reset()["context"]
    assert task.max_steps == 600
    for reached in range(1, 5):
        task.physics.qpos[:, :2] = goal
        step = env.advance(torch.zeros(16, 8))
        assert (step["reward"] == 1).all() and (step["terminated"] == (reached == 4)).all()
        assert (task.info()["success"] == reached / 4).all()
        assert (step["context"] - goal).abs().max() <= 7.5
        assert (step["context"] != goal).all() == (reached < 4)
        goal = step["context"]


@pytest.mark.parametrize(
    ("degrees", "ends_on_fall", "ends"), [(50, True, False), (70, True, True), (170, False, False)]
)
def test_tipping_over_ends_navigation_only_when_asked(degrees, ends_on_fall, ends):
    env = gymnasium.make("skillgraft/AntNavigation-v0", ends_on_fall=ends_on_fall).unwrapped
    env.reset(seed=0)
    qpos, half = env.model.qpos0.copy(), np.radians(degrees) / 2
    qpos[2:] = 3, np.cos(half), 0, np.sin(half), 0, 0, 1, 0, -1, 0, -1, 0, 1  # In the air, ankles within range.
    env.set_state(qpos, np.zeros(env.model.nv))
    assert env.step(np.zeros(8))[2] == ends


def test_posture_pays_for_height_and_heading_wherever_the_body_is():
    env = make("AntPosture")
    env.reset(seed=0)
    qpos = env.unwrapped.model.qpos0.copy()
    qpos[:7] = 30, -20, 0.75, math.cos(0.25), 0, 0, math.sin(0.25)
    env.unwrapped.set_state(qpos, np.zeros(14))
    observation, reward, _, _, info = env.step(np.zeros(8))
    assert info["heading"] == pytest.approx(0.5, abs=0.01)
    height, heading = observation["goal"]
    assert -reward == pytest.approx(
        abs(info["height"] - height) / 0.05 + abs(info["heading"] - heading) / 0.25, rel=1e-5
    )


def test_centipede_reward_and_contacts_against_plain_mujoco():
    env = make("CentipedeFour")
    env.reset(seed=0)
    model = env.unwrapped.model
    data = mujoco.MjData(model)
    data.qpos, data.qvel = np.split(env.unwrapped.state_vector(), [model.nq])
    mujoco.mj_forward(model, data)
    touched = False
    for step in range(20):
        before = data.body("torso_1").xpos[0]
        data.ctrl = action = np.float32(0.2 * np.sin(step + np.arange(10)))
        mujoco.mj_step(model, data, 5)
        observation, reward, *_ = env.step(action)
        contacts = data.cfrc_ext.clip(-1, 1).ravel()
        np.testing.assert_allclose(observation, np.concatenate([data.qpos[2:], data.qvel, contacts]), atol=1e-5)
        speed = (data.body("torso_1").xpos[0] - before) / 0.05
        assert reward == pytest.approx(speed + 1 - 0.5 * action @ action - 5e-4 * contacts @ contacts, abs=1e-5)
        touched |= observation[31:].any()
    assert touched


def test_centipede_has_the_described_mass():
    sphere = 4 / 3 * math.pi * 0.25**3 * 100
    capsules = sum(math.pi * 0.08**2 * (length + 4 / 3 * 0.08) * 25 for length in (0.28, 0.6))
    assert make("Centipede", legs=12).unwrapped.model.body_mass.sum() == pytest.approx(6 * sphere + 12 * capsules)


def test_a_long_centipede_starts_upright():
    task = Locomotion(Centipede(40))
    assert BatchedEnv(task, 4).reset()["observation"].shape == (4, 21 * 40 + 13)
    heights = task.physics.xpos[:, 1::5, 2]
    assert heights.min() > 0.35 and heights.max() < 1.15


def test_a_diverged_copy_ends_its_episode_and_is_counted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = BatchedEnv(Navigation(), 3)
    env.reset()
    env.task.physics.qvel[1] = 1e11
    step = env.advance(torch.zeros(3, 8))
    assert step["terminated"].flatten().tolist() == [False, True, False]
    assert step["reward"][1] == 0 and env.task.divergences == 1
    env.carry_on(step)
    assert not env.advance(torch.zeros(3, 8))["done"].any()
    assert list(tmp_path.iterdir()) == []


def test_a_forked_process_can_drop_a_simulator_that_it_inherited():
    held = [BatchedEnv(Navigation(), 4, threads=2)]
    held[0].rollout(2)
    child = multiprocessing.get_context("fork").Process(target=lambda: (held.clear(), gc.collect()))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_it_is_a_sound_torchrl_environment():
    env = BatchedEnv(Navigation(max_steps=3), 2)
    check_env_specs(env)
    rollout = env.rollout(7, break_when_any_done=False)
    assert rollout["next", "truncated"][0].flatten().tolist() == [False, False, True] * 2 + [False]


@pytest.mark.parametrize(
    ("build", "message"),
    [(lambda: Centipede(5), "even number"), (lambda: Navigation(Hopper()), "cannot move in the plane")],
)
def test_impossible_bodies_are_refused(build, message):
    with pytest.raises(UsageError, match=message):
        build()
