import logging
import os
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from conftest import GRID, TINY, fit, gym, rows, summary
from hypothesis import given
from hypothesis import strategies as st
from lightning import Callback, Trainer
from tensordict import TensorDict

from skillgraft.datamodules import ExperienceDataModule
from skillgraft.envs import GymnasiumEnv, Navigation, ShadowGrid, Spaces, UsageError
from skillgraft.modules import Agent, Network, PPOModule, load_policy
from skillgraft.modules.surrogate import estimate_advantages


def train(module, data, *callbacks, accelerator="cpu"):
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    trainer = Trainer(accelerator=accelerator, max_epochs=1, callbacks=list(callbacks), **quiet)
    trainer.fit(module, datamodule=data)
    return trainer


class Spy(Callback):
    def __init__(self):
        self.rollouts, self.rows = [], []

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.rollouts.append(batch.clone())
        self.rows.append(outputs)


def column(*values):
    return torch.tensor(values)[None, :, None]


def test_advantages_worked_by_hand():
    """The second step meets a time limit and bootstraps from 8. The fourth terminates and ignores its 100."""
    after = {
        "reward": column(1.0, 2, 3, 4, 5),
        "done": column(False, True, False, True, False),
        "terminated": column(False, False, False, True, False),
    }
    value, next_value = column(1.0, 2, 3, 4, 5), column(2.0, 8, 4, 100, 6)
    advantage, target = estimate_advantages(TensorDict({"next": after}, [1, 5]), value, next_value, 0.5, 0.5)
    # The errors r + V′/2 − V are 1, 4, 2, 0 and 3, and each passes a quarter back within its episode.
    assert advantage.flatten().tolist() == [2, 4, 2, 0, 3]
    assert target.flatten().tolist() == [3, 6, 5, 4, 8]


def test_a_step_of_several_frames_is_discounted_for_each():
    after = {
        "reward": column(1.0, 1),
        "done": column(False, False),
        "terminated": column(False, False),
        "frames": column(3.0, 1),
    }
    advantage, _ = estimate_advantages(TensorDict({"next": after}, [1, 2]), column(0.0, 8), column(8.0, 22), 0.5, 1.0)
    assert advantage.flatten().tolist() == [1 + 8 / 8 + 4 / 8, 1 + 11 - 8]


@pytest.mark.parametrize(("env", "first", "expected"), [("Constant", 1, 10), ("Countdown", 0, 4.0951)])
def test_a_time_limit_bootstraps_and_a_termination_does_not(tmp_path, env, first, expected):
    run = fit(tmp_path, *gym(env), "--model.gamma=0.9", "--data.num_envs=8", "--data.rollout_length=16", frames=12_000)
    assert load_policy(run).value(np.float32([first])) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("workers", [0, 2])
def test_no_transition_joins_two_episodes_though_the_environment_reuses_its_array(workers):
    spy = Spy()
    train(PPOModule(), ExperienceDataModule(GymnasiumEnv("toy_envs:Counter-v0", workers=workers), 4, 16, 128), spy)
    rollout = torch.cat(spy.rollouts, 1)
    assert (rollout["next", "observation"] - rollout["observation"] == torch.tensor([0, 1])).all()
    assert ((rollout["observation"][:, 1:, 1] == 0) == rollout["next", "done"][:, :-1, 0]).all()
    lengths = rollout["next", "observation"][..., 1][rollout["next", "done"][..., 0]]
    assert spy.rows[-1]["episode_return"] == spy.rows[-1]["episode_length"] == pytest.approx(float(lengths.mean()))


def test_staggered_first_episodes_do_not_count():
    spy = Spy()
    train(PPOModule(), ExperienceDataModule(ShadowGrid(goals=()), 16, 8, 16 * 64), spy)
    assert spy.rollouts[0]["next", "done"].any() and np.isnan(spy.rows[0]["episode_length"])
    assert spy.rows[-1]["episode_length"] == 30


def test_every_rollout_comes_from_the_policy_that_is_updated():
    class Shifting(PPOModule):
        def training_step(self, rollout):
            means = self.agent.actor_output(*self.agent.normalise(rollout["observation"], rollout["context"]))
            errors.append(float((rollout["sample"] - means).abs().max()))
            row = super().training_step(rollout)
            self.agent.actor.head.bias.data += 1
            return row

    errors = []
    train(Shifting(Network(initial_log_std=-8), lr=1e-9), ExperienceDataModule(Navigation(), 4, 4, 64))
    assert len(errors) == 4 and max(errors) < 0.01


def test_the_first_ratio_is_one_even_when_the_squashing_is_saturated():
    class Saturated(Callback):
        def on_train_start(self, trainer, module):
            module.agent.actor.head.bias.data = torch.tensor([10.0, -10] * 4)

    spy = Spy()
    train(PPOModule(epochs=1, minibatch_size=64), ExperienceDataModule(Navigation(), 4, 16, 192), Saturated(), spy)
    assert spy.rollouts[0]["action"].abs().min() > 0.999
    for row in spy.rows:
        assert abs(row["kl_approx"]) < 1e-5 and row["clip_fraction"] == 0 and np.isfinite(row["total_loss"])


def test_probabilities_and_samples_are_those_of_torchs_distributions():
    torch.manual_seed(0)
    agent = Agent(Network(), GymnasiumEnv("toy_envs:AnySpace-v0", {"actions": "nested"}).spaces).requires_grad_(False)
    agent.actor.head.bias.normal_()
    observation, context = torch.zeros(20_000, 2), torch.zeros(20_000, 0)
    sample, _ = agent.act(observation, context)
    means, *logits = agent.actor.head.bias.split([2, 4, 2, 2, 2, 2])
    normal = torch.distributions.Normal(means, np.exp(-0.5))
    choices = [torch.distributions.Categorical(logits=each) for each in logits]
    distribution = agent.distribution(observation, context)
    expected = normal.log_prob(sample[:, :2]).sum(-1) + sum(c.log_prob(sample[:, 2 + i]) for i, c in enumerate(choices))
    torch.testing.assert_close(distribution.log_prob(sample), expected)
    torch.testing.assert_close(distribution.entropy()[0], normal.entropy().sum() + sum(c.entropy() for c in choices))
    torch.testing.assert_close(sample[:, 2].long().bincount() / 20_000, choices[0].probs, atol=0.01, rtol=0)
    torch.testing.assert_close(sample[:, :2].std(0), normal.stddev, atol=0.01, rtol=0)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.sampled_from([0, 1e4]))
def test_the_normaliser_has_the_moments_of_all_that_it_saw(sizes, offset):
    normaliser = Agent(Network((1,)), GymnasiumEnv("toy_envs:Counter-v0").spaces).observation_normaliser
    batches = [
        offset + 3 * torch.randn(size, 2, generator=torch.Generator().manual_seed(i)) for i, size in enumerate(sizes)
    ]
    for batch in batches:
        normaliser.update(batch)
    everything = torch.cat(batches).double().numpy()
    np.testing.assert_allclose(normaliser.mean, everything.mean(0), atol=2e-3)
    np.testing.assert_allclose(normaliser.variance, everything.var(0), atol=0.02)


@pytest.mark.parametrize(("task", "compile"), [(ShadowGrid, False), (Navigation, False), (Navigation, True)])
def test_replaying_the_loss_trains_as_running_it_does(task, compile, caplog, monkeypatch):
    monkeypatch.setattr(
        logging.getLogger("skillgraft"), "propagate", True
    )  # An earlier command may have turned it off.
    caplog.set_level(logging.INFO, "skillgraft")

    class Yours(PPOModule):
        """A class from outside the package, whose loss is never replayed."""

    results = []
    for kind in (PPOModule, Yours):
        torch.manual_seed(0)
        module = kind(entropy_coeff=0.1, anneal_entropy=True, epochs=2, compile=compile)
        train(module, ExperienceDataModule(task(), 32, 16, 1024))
        results.append(module.state_dict())
    fused_rounding = {"rtol": 1e-5, "atol": 1e-5} if compile else {}
    torch.testing.assert_close(*results, **fused_rounding)
    assert "could not be compiled" not in caplog.text or not shutil.which("g++")


@pytest.mark.slow
def test_without_a_compiler_the_run_is_the_uncompiled_one(tmp_path):
    words = [*gym("CartPole-v1"), *TINY]
    command = [sys.executable, "-m", "skillgraft.cli", "fit", *words, "--model.compile=true", "--data.total_frames=256"]
    bare = os.environ | {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run([*command, f"--out={tmp_path / 'a'}"], env=bare, capture_output=True, text=True, check=True)
    assert "could not be compiled" in result.stderr
    assert rows(tmp_path / "a", timings=False) == rows(fit(tmp_path / "b", *words), timings=False)


def test_embedding_each_distinct_grid_once_changes_nothing(runs):
    from skillgraft.envs import BatchedEnv

    agent = load_policy(runs("grid")).agent
    step = BatchedEnv(ShadowGrid(), 1000).reset()
    values = [agent.train(mode).value(step["observation"], step["context"]) for mode in (True, False)]
    torch.testing.assert_close(*values)


@pytest.mark.parametrize("shape", [(7, 7, 3), (8, 6, 1), (12, 13, 3), (5, 5, 4)])
def test_small_pictures_train_as_their_convolutions_would(shape):
    spaces = Spaces.from_gymnasium(gymnasium.spaces.Box(0, 255, shape, np.uint8), gymnasium.spaces.Discrete(2))
    embedding = Network().embedding(spaces)[0]
    pictures = torch.randn(9, spaces.observation_size, generator=torch.Generator().manual_seed(0))
    outputs = [embedding.train(mode)(pictures) for mode in (True, False)]
    torch.testing.assert_close(*outputs)
    gradients = [torch.autograd.grad(each.square().mean(), list(embedding.parameters())) for each in outputs]
    torch.testing.assert_close(*gradients)


def test_hidden_layers_start_at_the_chosen_gain():
    agent = Agent(Network((32, 16), initial_gain=0.3), Navigation().spaces)
    for layer in (*agent.actor.layers, *agent.critic.layers):
        np.testing.assert_allclose(np.linalg.svdvals(layer.weight.detach().numpy()), 0.3, rtol=1e-4)


def test_actions_reach_the_ends_of_uneven_bounds(tmp_path):
    words = ["--model.lr=1e-2", "--model.gamma=0", "--model.entropy_coeff=0.1", "--model.anneal_lr=false"]
    run = fit(tmp_path, *gym("Target"), *words, "--data.num_envs=8", "--data.rollout_length=16", frames=12_000)
    assert load_policy(run).act(np.ones(1)) == pytest.approx([5, -30], rel=0.01)


@pytest.mark.parametrize(("envs", "length", "minibatch"), [(1, 2, 256), (3, 7, 1), (5, 13, 64)])
def test_any_sizes_train(tmp_path, envs, length, minibatch):
    sizes = [f"--data.num_envs={envs}", f"--data.rollout_length={length}", f"--model.minibatch_size={minibatch}"]
    run = fit(tmp_path, *gym("Target"), *sizes, "--model.lr=1e-2", frames=520)
    assert summary(run)["return"] > 5.5  # Doing nothing earns 5.


def test_it_learns_the_gridworld(tmp_path):
    sizes = ["--data.num_envs=64", "--data.rollout_length=32", "--model.minibatch_size=512"]
    run = fit(
        tmp_path, *GRID, *sizes, "--model.gamma=0.9", "--model.lr=3e-3", "--model.entropy_coeff=0.03", frames=50_000
    )
    assert summary(run)["success"] == 1 and summary(run)["length"] < 9
    assert [int(row["frames"]) for row in rows(run)] == list(range(2048, 52_000, 2048))


def test_a_new_process_gets_the_actions_of_the_end_of_training(tmp_path):
    module = PPOModule()
    train(module, ExperienceDataModule(Navigation(), 8, 8, 128)).save_checkpoint(
        tmp_path / "a.ckpt", weights_only=False
    )
    expected = module.agent.act(torch.full((1, 29), 0.3), torch.tensor([[5.0, 0]]), deterministic=True)[1][0]
    script = f"""from skillgraft.modules import load_policy
policy = load_policy({str(tmp_path / "a.ckpt")!r})
for value in (100, -7, 0.3):
    action = policy.act({{"state": [value] * 29, "goal": [5, 0]}})
print(*action.tolist())"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert list(map(float, printed.split())) == expected.tolist()


def test_a_policy_takes_one_observation_or_a_batch(runs):
    policy = load_policy(runs("grid"))
    envs = gymnasium.make_vec("skillgraft/ShadowGrid-v0", 3)
    batch, _ = envs.reset(seed=0)
    singles = [{key: value[index] for key, value in batch.items()} for index in range(3)]
    assert envs.action_space.contains(policy.act(batch, deterministic=False))
    assert policy.act(batch).tolist() == [policy.act(each) for each in singles]
    assert policy.value(batch) == pytest.approx([policy.value(each) for each in singles], abs=1e-6)
    with pytest.raises(UsageError, match=r"shadows has shape \(3,\); the policy expects \(4,\)"):
        policy.act(singles[0] | {"shadows": np.zeros(3)})
    with pytest.raises(UsageError, match="goal"):
        policy.act({key: value for key, value in singles[0].items() if key != "goal"})


def test_seeds_share_no_stream(tmp_path):
    starts = []
    for seed in (0, 1):
        run = fit(
            tmp_path / str(seed),
            "--data.env=Navigation",
            "--data.env.max_steps=50",
            *TINY,
            f"--seed_everything={seed}",
            frames=128,
        )
        state = torch.load(run / "last.ckpt")["ExperienceDataModule"]["ranks"][0]["env"]
        starts += state["observation"][:, 0].tolist()
    assert len(set(starts)) == 16
