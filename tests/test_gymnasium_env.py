import multiprocessing

import gymnasium
import numpy as np
import pytest
import torch
from conftest import TINY, fit, gym, rows, summary
from test_ppo import Spy, train
from toy_envs import SPACES

from skillgraft.datamodules import ExperienceDataModule
from skillgraft.datamodules.collection import make_collector
from skillgraft.envs import BatchedEnv, GymnasiumEnv
from skillgraft.modules import PPOModule, load_policy

UNSUPPORTED = {"sequence": "Sequence", "graph": "Graph", "oneof": "OneOf", "text": "Text"}
PICTURES = ["picture", "planes", "grey", "stack"]
ORDINARY = [name for name in SPACES if name not in (*UNSUPPORTED, *PICTURES)]


@pytest.mark.parametrize(
    ("observations", "actions"), [*zip(ORDINARY, ORDINARY, strict=True), *((p, "box") for p in PICTURES)]
)
def test_every_ordinary_space_trains_and_acts(tmp_path, observations, actions):
    kwargs = f"--data.env.kwargs={{observations: {observations}, actions: {actions}}}"
    run = fit(
        tmp_path,
        *gym("AnySpace", kwargs, "--data.env.workers=0"),
        *TINY,
        "--model.network.initial_log_std=1",
        frames=128,
    )
    policy, env = load_policy(run), gymnasium.make("toy_envs:AnySpace-v0", observations=observations, actions=actions)
    assert np.isfinite(float(rows(run)[-1]["total_loss"]))
    assert (policy.agent.actor.embedding is not None) == (observations in PICTURES)
    for deterministic in (True, False):
        assert env.action_space.contains(policy.act(env.reset(seed=0)[0], deterministic=deterministic))


@pytest.mark.parametrize("name", ORDINARY)
def test_observations_flatten_as_in_gymnasium(name):
    env = BatchedEnv(GymnasiumEnv("toy_envs:AnySpace-v0", {"observations": name}, workers=0), 1, seed=3)
    seed = int(np.random.SeedSequence(3).generate_state(1)[0])
    theirs = gymnasium.make("toy_envs:AnySpace-v0", observations=name)
    expected = gymnasium.spaces.flatten(theirs.observation_space, theirs.reset(seed=seed)[0])
    np.testing.assert_allclose(env.reset()["observation"][0], expected, rtol=1e-6)
    assert len(set(env.spaces.entry_names)) == len(expected)


@pytest.mark.parametrize("role", ["observations", "actions"])
@pytest.mark.parametrize(("name", "kind"), UNSUPPORTED.items())
def test_any_other_space_is_refused_by_name(command, tmp_path, role, name, kind):
    result = command("fit", *gym("AnySpace", f"--data.env.kwargs={{{role}: {name}}}"), "--out", tmp_path)
    assert result.status == 2 and f"is a {kind} space" in result.err


def test_minigrid_trains_and_its_mission_is_mentioned_once(tmp_path):
    import subprocess
    import sys

    words = ["fit", *gym("MiniGrid-Empty-5x5-v0"), *TINY, "--data.total_frames=256", f"--out={tmp_path}"]
    result = subprocess.run(
        [sys.executable, "-m", "skillgraft.cli", *words], capture_output=True, text=True, check=True
    )
    assert result.stderr.count("mission is text, and is left out") == 1
    assert load_policy(tmp_path).act(gymnasium.make("MiniGrid-Empty-5x5-v0").reset()[0]) in range(7)


def test_workers_give_the_same_run_as_one_process(tmp_path):
    one, other = (fit(tmp_path / n, *gym("Pendulum-v1", f"--data.env.workers={n}"), *TINY) for n in "03")
    assert rows(one, timings=False) == rows(other, timings=False)
    assert summary(one)["return"] == summary(other)["return"]


def test_slow_copies_are_shared_between_a_worker_and_this_process_and_move_as_in_one():
    def walk(workers):
        before = set(multiprocessing.active_children())
        env = BatchedEnv(GymnasiumEnv("Hopper-v5", workers=workers), 64, threads=2)
        started = len(set(multiprocessing.active_children()) - before)
        steps = make_collector(env, lambda *_: (torch.ones(64, 3),) * 2, 30).rollout()
        env.close()
        return started, steps["next"]

    (started, shared), (_, alone) = walk(None), walk(0)
    assert started >= 1 and alone["done"].any()
    assert (shared == alone).all()


def test_a_native_vectors_reset_steps_are_neither_learned_from_nor_counted():
    class Watching(PPOModule):
        def relabel(self, rollout, learning=True):
            return {"idle": rollout["next", "idle"]}

        def extra_loss(self, batch):
            return 0.0, {"idle": batch["idle"].float().mean()}

    spy = Spy()
    train(Watching(), ExperienceDataModule(GymnasiumEnv("CartPole-v1"), 4, 128, 512), spy)
    after = spy.rollouts[0]["next"]
    assert torch.equal(after["idle"][:, 1:], after["terminated"][:, :-1]) and after["idle"].sum() > 10
    assert (after["done"] >= after["idle"]).all() and spy.rows[0]["idle"] == 0
    assert spy.rows[0]["episode_return"] == spy.rows[0]["episode_length"] > 12


def test_cartpole_is_learned_on_envpool(tmp_path):
    pytest.importorskip("envpool")
    assert summary(fit(tmp_path, *gym("CartPole-v1", "--data.env.envpool=true"), frames=40_000))["return"] > 150


def test_wrappers_and_kwargs_reach_the_environment(tmp_path):
    wrappers = "--data.env.wrappers=[{gymnasium.wrappers.ClipReward: {max_reward: 0.25}}, TimeAwareObservation]"
    run = fit(tmp_path, *gym("Constant", wrappers, "--data.env.kwargs={max_episode_steps: 3}"), *TINY)
    assert summary(run)["return"] == 0.75 and load_policy(run).agent.spaces.observation_size == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (gym("CartPole-v1", "--data.env.envpool=true", "--data.env.workers=2"), "neither wrappers nor workers"),
        (gym("CartPol-v1"), "Did you mean: `CartPole`"),
        (gym("no_such_module:Thing-v0"), "Cannot import no_such_module"),
        (gym("CartPole-v1", "--data.env.kwargs={gravity: 3}"), "gravity"),
        (gym("Point", "--data.env.goal_keys=[gaol]"), "['goal', 'state']"),
        (gym("CartPole-v1", "--data.env.wrappers=[os.system]"), "not a Gymnasium wrapper"),
    ],
)
def test_mistakes_are_named(command, tmp_path, words, message):
    result = command("fit", *words, "--out", tmp_path)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        ("observation", 0, "returned nan for observation[0] in copy 0"),
        ("reward", 2, "returned inf for the reward in copy 0"),
        ("huge", 0, "stopped being finite in the update at 896 frames"),
        ("raises", 0, "the gripper fell off"),
        ("raises", 2, "during step in copy 0"),
        ("dies", 2, "copies 0 to 3 died, with exit code 7"),
    ],
)
def test_a_fault_stops_the_run_and_leaves_the_last_good_checkpoint(command, tmp_path, fault, workers, message):
    (switch := tmp_path / "broken").touch()
    env = gym(
        "Faulty", f"--data.env.kwargs={{fault: {fault}, while_exists: {switch}}}", f"--data.env.workers={workers}"
    )
    words = ["fit", *env, *TINY, "--data.total_frames=1280", "--checkpoint_seconds=0", "--out", tmp_path / "run"]
    result = command(*words)
    assert result.status == 1 and message in result.err
    policy = load_policy(tmp_path / "run")
    assert policy.checkpoint.frames == 768 and np.isfinite(policy.value(np.ones(1)))
    switch.unlink()
    result = command(*words)
    assert result.status == 0 and "Episodes restart" in result.err
    assert [int(row["frames"]) for row in rows(tmp_path / "run")] == list(range(128, 1281, 128))


def test_check_reports_a_sound_environment_and_finds_broken_ones(command, monkeypatch):
    monkeypatch.setattr("skillgraft.cli.check.MOST_STEPS", 128)
    sound = command("check", "--data.env=Navigation", "--data.num_envs=2")
    assert sound.status == 0 and "Entries (29): x, y, z" in sound.out and "frames a second" in sound.out
    for words, message in [
        (gym("Liar"), "outside its space"),
        (gym("Faulty", "--data.env.kwargs={fault: reward}"), "inf for the reward"),
    ]:
        broken = command("check", *words)
        assert broken.status == 2 and message in broken.out
    assert command("check", "--model=GraftModule", "--model.teacher=nowhere", *gym("Constant")).status == 2


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow), pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("env", "frames", "score"),
    [
        ("CartPole-v1", 150_000, 475),
        pytest.param("Pendulum-v1", 300_000, -250, marks=pytest.mark.slow),
        pytest.param("MiniGrid-Empty-8x8-v0", 300_000, 0.9, marks=pytest.mark.slow),
    ],
)
def test_the_defaults_learn(tmp_path, env, frames, score, seed):
    assert summary(fit(tmp_path, *gym(env), f"--seed_everything={seed}", frames=frames))["return"] >= score
