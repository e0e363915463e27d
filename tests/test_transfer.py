import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import TINY, assert_same_weights, centipede, fit, gym, rows, summary, weights
from test_resuming import signal_at

from skillgraft.envs import Ant, Centipede, GymnasiumEnv, Locomotion
from skillgraft.modules import Agent, MixedAgent, Network, load_policy
from skillgraft.modules.starts.alignment import alignments, transplant


def spaces_of(body):
    return Locomotion(body).spaces


def randomised(agent):
    for name, parameter in agent.named_parameters():
        if "head" in name:
            parameter.data.normal_()
    return agent


@pytest.fixture
def student():
    torch.manual_seed(0)
    teacher = Agent(Network(activation="tanh"), spaces_of(Centipede(4)))
    return randomised(MixedAgent(Network(activation="tanh"), spaces_of(Ant()), [teacher]))


INPUTS = (torch.randn(5, 111, generator=torch.Generator().manual_seed(0)), torch.zeros(5, 0))


def reached_by(agent, loss):
    agent.zero_grad()
    loss.backward()
    names = [name for name, each in agent.named_parameters() if each.grad is not None and each.grad.any()]
    return {name.removeprefix("conduits.0.").split(".")[0].removesuffix("_log_std") for name in names}


def ppo_loss(agent):
    return agent.distribution(*INPUTS).log_prob(torch.ones(5, 8)).sum() + agent.critic_output(*INPUTS).sum()


def test_each_loss_reaches_the_parameters_that_the_slides_say(student):
    losses = student.extra_loss(*INPUTS)[1]
    assert reached_by(student, losses["information_loss"]) == {"encoder", "decoder"}
    assert reached_by(student, losses["coupling_loss"]) == {"mixing_logits"}
    assert reached_by(student, ppo_loss(student)) == {"actor", "actions", "critic", "encoder", "mixing_logits"}


def test_the_ablations_cut_one_path_each(student):
    without_rl = randomised(student.replace(rl_gradients_to_encoder=False))
    assert reached_by(without_rl, ppo_loss(without_rl)) == {"actor", "actions", "critic", "mixing_logits"}
    without_information = student.replace(information_coeff=0)
    assert reached_by(without_information, without_information.extra_loss(*INPUTS)[0]) == {"mixing_logits"}


def test_mixing_and_losses_are_the_slides_formulas(student):
    p = torch.tensor([[0.2, 0.7], [0.9, 0.4]])
    student.mixing_logits.data = torch.stack([p, 1 - p], -1).log()
    conduit = student.conduits[0]
    conduit.decoder_log_std.data.uniform_(-1, 1)
    embedded = conduit.encoder(INPUTS[0])
    assert embedded.shape == (5, 97)
    for tower, own_weights in zip(("actor", "critic"), p, strict=True):
        ours, theirs = INPUTS[0], embedded
        for weight, layer, taught in zip(
            own_weights, getattr(student, tower).layers, getattr(conduit.teacher, tower).layers, strict=True
        ):
            ours, theirs = torch.tanh(weight * layer(ours) + (1 - weight) * taught(theirs)), torch.tanh(taught(theirs))
        torch.testing.assert_close(getattr(student, f"{tower}_output")(*INPUTS), getattr(student, tower).head(ours))
    losses = student.extra_loss(*INPUTS)[1]
    decoder = torch.distributions.Normal(conduit.decoder(embedded), conduit.decoder_log_std.exp())
    torch.testing.assert_close(losses["information_loss"], -decoder.log_prob(INPUTS[0]).mean())
    assert losses["coupling_loss"].item() == pytest.approx(-np.log(0.2 * 0.7) / 2 - np.log(0.9 * 0.4) / 2)


def test_at_weight_1_the_student_does_not_depend_on_the_teacher(student):
    student.mixing_logits.data[..., 0] = 200
    torch.testing.assert_close(student.actor_output(*INPUTS), student.actor(*INPUTS))
    torch.testing.assert_close(student.critic_output(*INPUTS), student.critic(*INPUTS))
    assert reached_by(student, ppo_loss(student)) == {"actor", "actions", "critic"}


def test_a_constant_entry_leaves_the_decoder_finite(student):
    student.conduits[0].decoder_log_std.data.fill_(-1000)
    assert student.extra_loss(*INPUTS)[0].isfinite()


def test_training_leaves_the_teacher_frozen_and_logs_each_layer(runs):
    prefix = "conduits.0.teacher."
    inside = {k.removeprefix(prefix): v for k, v in weights(runs("mikt"), "agent").items() if k.startswith(prefix)}
    assert_same_weights(inside, weights(runs("four"), "agent"))
    last = rows(runs("mikt"))[-1]
    assert all(0.45 < float(last[f"mixing_weight/{tower}_{n}"]) < 0.55 for tower in ("actor", "critic") for n in (0, 1))
    assert summary(runs("mikt"))["pretraining_frames"] == summary(runs("four"))["frames"]


def test_mlpp_keeps_the_middle_layers_only(tmp_path, runs):
    run = fit(
        tmp_path,
        "--model=MLPPModule",
        f"--model.teacher={runs('four')}",
        "--model.lr=1e-20",
        *centipede(4),
        *TINY,
        "--seed_everything=1",
    )
    ours, theirs = weights(run, "agent"), weights(runs("four"), "agent")
    same = {name for name in ours if name.endswith("weight") and torch.allclose(ours[name], theirs[name])}
    assert same == {"actor.layers.1.weight", "critic.layers.1.weight"}


def test_a_teacher_is_laid_over_the_student_by_name():
    torch.manual_seed(0)
    four, eight = spaces_of(Centipede(4)), spaces_of(Centipede(8))
    teacher = randomised(Agent(Network(), four))
    teacher.observation_normaliser.update(3 * torch.randn(50, 97) + 1)
    options = {each.label: each for each in alignments(four, eight)}
    student = transplant(teacher, eight, options["shifted by 2, other motors copied from 2 along"])
    seen = dict(zip(eight.entry_names, torch.randn(181), strict=True))
    front = [name.replace("_1", "_3").replace("_0", "_2") for name in four.entry_names]
    nothing = torch.zeros(0)
    taught = dict(
        zip(
            four.motor_names, teacher.act(torch.stack([seen[n] for n in front]), nothing, True)[1].tolist(), strict=True
        )
    )
    done = dict(
        zip(eight.motor_names, student.act(torch.stack([*seen.values()]), nothing, True)[1].tolist(), strict=True)
    )
    for ours, theirs in {
        "left_hip_3": "left_hip_1",
        "yaw_3": "yaw_1",
        "left_hip_0": "left_hip_0",
        "yaw_1": "yaw_1",
    }.items():
        assert done[ours] == pytest.approx(taught[theirs], abs=1e-5)
    assert done["yaw_2"] == 0  # The teacher has no spine joint at an even place.
    assert alignments(four, spaces_of(Ant())) == []


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    words = ["--data.rollout_length=32", "--model.epochs=8", "--model.gamma=0.98", "--model.anneal_lr=false"]
    return fit(tmp_path_factory.mktemp("teacher"), *gym("CartPole-v1"), *words, frames=50_000)


@pytest.mark.parametrize("widths", ["[64, 64]", "[32, 48]"])
def test_graft_starts_as_a_teacher_that_wins_the_trial_at_any_width(tmp_path, cartpole, widths):
    words = [
        "--model=GraftModule",
        f"--model.teacher={cartpole}",
        f"--model.network.hidden_sizes={widths}",
        "--model.lr=1e-6",
    ]
    run = fit(tmp_path, *words, *gym("CartPole-v1"), "--model.epochs=1", frames=42_000)
    assert summary(run)["return"] > 0.7 * summary(cartpole)["return"] > 150
    assert int(rows(run)[0]["frames"]) == 2 * 16 * 128 + 2048


def test_graft_keeps_the_teachers_actor_and_restarts_its_noise(tmp_path):
    words = [*gym("Target"), "--model.gamma=0", "--data.num_envs=8", "--data.rollout_length=16"]
    teacher = fit(tmp_path / "teacher", *words, "--model.lr=1e-2", frames=2000)
    graft = ["--model=GraftModule", f"--model.teacher={teacher}", "--model.network.initial_log_std=0.25"]
    theirs, ours = weights(teacher, "agent"), weights(fit(tmp_path / "a", *graft, *words, "--model.lr=1e-12"), "agent")
    torch.testing.assert_close(ours["actor.head.weight"], theirs["actor.head.weight"])
    assert theirs["actions.log_std"].max() < 0 and ours["actions.log_std"].tolist() == pytest.approx([0.25, 0.25])


@pytest.mark.parametrize("teacher", ["centipede-two-teachers/four-teacher", "centipede/teacher"])
def test_graft_softens_a_teacher_with_four_legs_for_eight_and_not_one_with_six(command, tmp_path, teacher):
    teacher = Path(__file__).parents[1] / "docs/results" / teacher / "seed-0"
    words = ["--model=GraftModule", f"--model.teacher={teacher}", "--model.lr=1e-12", "--model.compile=false"]
    words += [*centipede(8), "--data.env.max_steps=64", "--model.trial_steps=64", "--data.rollout_length=2"]
    assert command("fit", *words, "--seed_everything=0", "--out", tmp_path, signal_at(1)).status == 143
    ours, theirs = (weights(run, "agent")["actor.head.weight"].norm(dim=1) for run in (tmp_path, teacher))
    driven = int((ours > 1e-6).sum())
    assert driven >= 20
    assert (ours.max() / theirs.max()).item() == pytest.approx({10: 10 / driven, 16: 1}[len(theirs)], rel=1e-4)


def test_graft_learns_through_mixed_layers_and_keeps_it_as_a_plain_student(tmp_path, cartpole):
    teachers = [
        shutil.copytree(cartpole, tmp_path / "one"),
        fit(tmp_path / "two", *gym("Target"), "--model.network.hidden_sizes=[8, 8]", *TINY),
    ]
    stacked = gym(
        "CartPole-v1", "--data.env.wrappers=[{FrameStackObservation: {stack_size: 2}}]", "--data.env.workers=0"
    )
    words = [
        "--model=GraftModule",
        f"--model.teacher=[{teachers[0]}, {teachers[1]}]",
        "--model.weaning=0.9",
        "--model.lr=3e-3",
    ]
    run = fit(tmp_path / "student", *words, *stacked, "--data.num_envs=16", frames=20_000)
    mixing = [float(row["mixing_weight/actor_0"]) for row in rows(run)]
    assert max(mixing[:-2]) < 0.9 and mixing[-1] == 1
    assert type(load_policy(run).agent) is Agent
    assert summary(run)["return"] > max(float(rows(run)[-3]["episode_return"]), 100)


def test_an_untrained_teacher_has_only_the_teachers_shape(tmp_path, runs):
    run = fit(tmp_path, *runs.words("mikt"), "--model.untrained_teacher=true", "--seed_everything=1")
    ours, theirs = (
        weights(run, "agent")["conduits.0.teacher.actor.layers.0.weight"],
        weights(runs("four"), "agent")["actor.layers.0.weight"],
    )
    assert ours.shape == theirs.shape and abs(np.corrcoef(ours.flatten(), theirs.flatten())[0, 1]) < 0.1


def test_a_teacher_with_another_goal_gets_it_from_the_encoder():
    point = GymnasiumEnv("toy_envs:Point-v0", goal_keys=["goal"]).spaces
    student = MixedAgent(Network(), spaces_of(Ant()), [Agent(Network(), point)])
    assert student.conduits[0].encode(*INPUTS).shape == (5, 6 + 2) and student.act(*INPUTS)[1].shape == (5, 8)


@pytest.mark.parametrize("phase", ["MIKTModule", "GraftModule", "MLPPModule"])
def test_another_depth_is_refused_with_both_shapes(command, tmp_path, runs, phase):
    words = [f"--model={phase}", f"--model.teacher={runs('four')}", "--model.network.hidden_sizes=[32, 32, 32]"]
    result = command("fit", *words, *centipede(6), "--out", tmp_path)
    assert result.status == 2 and "[64, 64]" in result.err and "[32, 32, 32]" in result.err
