import math
import shutil

import gymnasium
import numpy as np
import pytest
import torch
from conftest import ANT, GRID, SKILLS, TINY, assert_same_weights, centipede, fit, gym, rows, summary, weights
from test_ppo import Spy, train

from skillgraft.analysis import metrics
from skillgraft.datamodules import ExperienceDataModule
from skillgraft.envs import GymnasiumEnv, Navigation, UsageError
from skillgraft.modules import (
    DIAYN,
    Agent,
    ChosenEntries,
    DiscriminatorSkillModule,
    Network,
    SourceData,
    ValueSensitivity,
    WholeState,
    load_policy,
)

POINT = gym(
    "Point", "--data.env.goal_keys=[goal]", "--data.env.workers=0", "--data.rollout_length=20", "--model.gamma=0.9"
)


@pytest.fixture(scope="module")
def point_source(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("source"), *POINT, "--model.lr=3e-3", frames=30_000)


@pytest.fixture(scope="module")
def point_skills(tmp_path_factory, point_source):
    return fit(
        tmp_path_factory.mktemp("skills"),
        *SKILLS,
        f"--model.source={point_source}",
        *POINT,
        "--model.lr=3e-3",
        frames=15_000,
    )


def test_default_skills_find_the_position_unaided_and_spread_over_it(point_skills):
    policy = load_policy(point_skills)
    assert policy.features.size == 2 and policy.features.dependence[:2].sum() > 0.95
    assert summary(point_skills)["distance"] > 4.5  # 5 along an axis is the limit.
    assert summary(point_skills)["skill_accuracy"] >= 4 / 16  # At best, each axis is at its bound: four corners.


def test_directional_skills_steer_to_a_state_without_training(point_skills):
    policy, env = load_policy(point_skills), gymnasium.make("toy_envs:Point-v0")
    for goal in ([3, -2], [-3, 1]):
        observation, _ = env.reset(seed=0)
        for _ in range(20):
            skill = policy.skill_toward(observation, {"state": np.float32([*goal, 0, 0, 0, 0])})
            observation = env.step(policy.act({"state": observation["state"]}, skill))[0]
        assert observation["state"][:2] == pytest.approx(goal, abs=0.6)


def test_a_meta_controller_learns_the_task_over_frozen_skills(tmp_path, point_skills):
    words = ["--model=MetaControllerModule", f"--model.skills={point_skills}", "--model.hold=3", "--model.lr=1e-2"]
    run = fit(tmp_path, *words, *POINT, "--data.rollout_length=8", frames=15_000)
    assert summary(run)["return"] > -22  # Standing still earns -40.
    assert_same_weights(weights(run, "skills"), weights(point_skills, "agent"))
    assert int(rows(run)[0]["frames"]) == 32 * 8 * 3 and float(rows(run)[-1]["episode_length"]) == 20


def test_fine_tuning_starts_as_the_best_skill_and_pays_for_the_trial(tmp_path, runs):
    words = [
        "--model=FineTuneModule",
        f"--model.skills={runs('ant-skills')}",
        "--model.candidates=4",
        "--model.lr=1e-12",
    ]
    run = fit(tmp_path, *words, *ANT, *TINY, frames=700)
    assert int(rows(run)[0]["frames"]) == 4 * 4 * 20 + 128
    tuned, skills = load_policy(run), load_policy(runs("ant-skills"))
    tuned.agent.observation_normaliser.load_state_dict(skills.agent.observation_normaliser.state_dict())
    observation = gymnasium.make("skillgraft/AntNavigation-v0").reset(seed=0)[0]
    assert (
        sum(np.allclose(tuned.act(observation), skills.act(observation, z), atol=1e-6) for z in skills.skills(4)) == 1
    )


def test_fine_tuning_picks_the_skill_that_reaches_the_goal(tmp_path, point_skills):
    words = ["--model=FineTuneModule", f"--model.skills={point_skills}", "--model.lr=1e-12", "--model.candidates=8"]
    run = fit(tmp_path, *words, *POINT, "--data.env.kwargs={angle: 3.14159, reach: 5}", frames=2000)
    observation = {"state": np.zeros(6), "goal": np.zeros(2)}
    x, y = load_policy(run).act(observation)[:2]
    assert x < -abs(y)


def test_sensitivity_recovers_the_directions_of_a_known_critic():
    class Known(Agent):
        def value(self, observation, context):
            return (
                (3 * context[:, :1] * observation[:, :1])
                + context[:, 1:] * observation[:, 1:2]
                + 50 * observation[:, 5:]
            )

    torch.manual_seed(0)
    spaces = GymnasiumEnv("toy_envs:Point-v0", goal_keys=["goal"]).spaces
    observation = torch.randn(20_000, 6) * torch.tensor([1, 2, 1, 1, 1, 0.0])
    source = SourceData(spaces, observation, torch.randn(20_000, 2), Known(Network(), spaces))
    # In deviations the gradients are 3 and 2, so the spectrum is 9 : 4. The constant entry counts for nothing.
    expected = torch.tensor([[1, 0, 0, 0, 0, 0], [0, 2 / 3 / 2, 0, 0, 0, 0]])
    torch.testing.assert_close(ValueSensitivity().fit(source).weight.abs(), expected, atol=0.03, rtol=0)
    assert len(ValueSensitivity(share=0.6).fit(source).weight) == 1


def test_the_hidden_layer_is_the_critics_last_before_the_goal(tmp_path, runs):
    run = fit(tmp_path, *SKILLS, f"--model.source={runs('ant')}", "--model.features=HiddenLayer", *ANT, *TINY)
    source, state = weights(runs("ant"), "agent"), torch.rand(29)
    normalised = (state - source["observation_normaliser.shift"]) * source["observation_normaliser.gain"]
    layer = source["critic.layers.0.weight"] @ normalised.clamp(-10, 10) + source["critic.layers.0.bias"]
    torch.testing.assert_close(load_policy(run).features.space(state), torch.nn.functional.elu(layer))


def test_the_distilled_critic_drops_the_distractions(tmp_path, point_source):
    features = ["--model.features=DistilledCritic", "--model.features.steps=600"]
    run = fit(tmp_path, *SKILLS, f"--model.source={point_source}", *features, *POINT, "--model.epochs=1", frames=10_000)
    assert load_policy(run).features.dependence[:2].sum() > 0.95


@pytest.mark.parametrize("features", ["ValueSensitivity", "HiddenLayer", "GridPosition", "WholeState"])
def test_skill_training_leaves_the_features_as_they_were(runs, features):
    from skillgraft import modules
    from skillgraft.envs import ShadowGrid

    module = DiscriminatorSkillModule(str(runs("grid")), getattr(modules, features)(), epochs=1)
    data = ExperienceDataModule(ShadowGrid(), 16, 8, 1000)
    module.prepare(data)
    before = {name: value.clone() for name, value in module.state_dict().items() if torch.is_tensor(value)}
    train(module, data)
    changed = {
        name.split(".")[0] for name, value in before.items() if not torch.equal(value, module.state_dict()[name])
    }
    assert changed == {"agent", "objective"}


def test_a_last_step_keeps_its_own_skill_and_is_rewarded_on_its_true_final_state():
    class Flat(DIAYN):
        def reward(self, steps, memory):
            return steps["next_features"][..., 0]

    spy, module = Spy(), DiscriminatorSkillModule(features=ChosenEntries([1]), objective=Flat(1000))
    train(module, ExperienceDataModule(GymnasiumEnv("toy_envs:Counter-v0"), 4, 32, 128), spy)
    rollout = spy.rollouts[0]
    skill, done = rollout["context"].argmax(-1), rollout["next", "done"][..., 0]
    assert torch.equal(rollout["next", "context"], rollout["context"])
    assert torch.equal(skill[:, 1:] != skill[:, :-1], done[:, :-1])
    steps_taken = rollout["observation"][..., 1:] + 1
    torch.testing.assert_close(rollout["next", "reward"], (steps_taken - module.features.centre) * module.features.gain)


def test_a_switched_skill_ends_for_the_learner_but_the_body_goes_on():
    spy = Spy()
    module = DiscriminatorSkillModule(features=WholeState(), switch_every=4)
    train(module, ExperienceDataModule(Navigation(max_steps=10**6), 8, 64, 512), spy)
    rollout = spy.rollouts[0]
    done = rollout["next", "done"][:, :-1, 0]
    assert torch.equal((rollout["context"][:, 1:] != rollout["context"][:, :-1]).any(-1), done)
    assert torch.equal(rollout["observation"][:, 1:], rollout["next", "observation"][:, :-1])
    assert done.float().mean() == pytest.approx(0.25, abs=0.06) and not rollout["next", "terminated"].any()


def test_a_held_skill_sums_discounted_rewards_and_stops_at_the_episodes_end(tmp_path):
    from skillgraft.modules import MetaControllerModule

    skills = fit(tmp_path, *SKILLS, "--model.features=WholeState", "--model.objective=DIAYN", *gym("Countdown"), *TINY)
    spy = Spy()
    module = MetaControllerModule(str(skills), hold=3, gamma=0.5)
    train(module, ExperienceDataModule(GymnasiumEnv("toy_envs:Countdown-v0"), 2, 4, 24), spy)
    rollout = spy.rollouts[0][0]
    assert rollout["observation"].flatten().tolist() == [0, 3, 0, 3]
    assert rollout["next", "observation"].flatten().tolist() == [3, 5, 3, 5]
    assert rollout["next", "reward"].flatten().tolist() == [1.75, 1.5] * 2
    assert rollout["next", "frames"].flatten().tolist() == [3, 2] * 2
    assert rollout["next", "terminated"].flatten().tolist() == [False, True] * 2
    assert (spy.rows[0]["frames"], spy.rows[0]["episode_return"]) == (24, 5)


def test_a_termination_costs_a_skill_its_penalty():
    rewards = []
    for penalty in (0, 2.5):
        torch.manual_seed(0)
        spy, data = Spy(), ExperienceDataModule(GymnasiumEnv("toy_envs:Countdown-v0"), 2, 10, 100)
        data.seed = 0
        train(DiscriminatorSkillModule(None, WholeState(), DIAYN(), termination_penalty=penalty), data, spy)
        rewards.append(spy.rollouts[0][0]["next", "reward"].flatten())
    assert (rewards[0] - rewards[1]).tolist() == pytest.approx([0, 0, 0, 0, 2.5] * 2, abs=1e-6)


def test_a_meta_controller_sees_most_what_the_features_depend_on(tmp_path):
    skills = fit(tmp_path / "a", *SKILLS, "--model.features=ChosenEntries", *ANT, *TINY)
    run = fit(tmp_path / "b", "--model=MetaControllerModule", f"--model.skills={skills}", "--model.hold=2", *ANT, *TINY)
    focus = load_policy(run).agent.focus
    assert focus.max() == 1 and focus[:2].min() > 0.3 and focus[2:].tolist() == pytest.approx([0.1] * 27)


def test_collapsed_skills_are_reported_and_a_constant_entry_stays_finite(command, tmp_path):
    words = [*SKILLS, "--model.features=WholeState", "--model.objective=DIAYN", *gym("Constant"), *TINY]
    result = command("fit", *words, "--data.total_frames=1024", "--out", tmp_path)
    assert result.err.count("The skills have collapsed") == 1
    assert all(value.isfinite().all() for value in weights(tmp_path).values())


def test_skills_are_spread_evenly_and_checked(runs):
    discrete, continuous = load_policy(runs("grid-skills")), load_policy(runs("ant-skills"))
    assert discrete.skills(18).tolist() == [*range(16), 0, 1]
    np.testing.assert_allclose(continuous.skills(4), [[1, 0], [0, 1], [-1, 0], [0, -1]], atol=1e-7)
    observation = gymnasium.make("skillgraft/ShadowGrid-v0").reset(seed=0)[0]
    for skill, message in [(None, "needs a skill"), (16, "from 0 to 15"), ([0, 1], "2 skills for 1")]:
        with pytest.raises(UsageError, match=message):
            discrete.act(observation, skill)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (lambda runs: GRID, "need a source"),
        (lambda runs: ["--model.source=nowhere", *GRID], "no run at nowhere"),
        (lambda runs: [f"--model.source={runs('ant')}", *GRID], "state (29,); actions: 8 continuous"),
        (lambda runs: [f"--model.source={runs('ant')}", *GRID], "grid (7, 7, 3)"),
        (lambda runs: ["--model.features=ChosenEntries", "--model.features.entries=[hip1]", *ANT], "hip_1"),
        (lambda runs: [f"--model.teacher={runs('ant')}", *ANT], "holds no skills"),
        (lambda runs: [f"--model.teacher={runs('ant-skills')}", *centipede(4)], "It lacks"),
    ],
)
def test_what_does_not_fit_is_refused_before_training(command, tmp_path, runs, words, message):
    result = command("fit", *SKILLS, *words(runs), "--data.total_frames=1000", "--out", tmp_path)
    assert result.status == 2 and message in result.err and "Traceback" not in result.err
    assert not (tmp_path / "last.ckpt").exists()


def test_skills_carry_to_another_body_and_outlive_their_teacher(command, tmp_path):
    def navigation(legs):
        return [*ANT, "--data.env.body=Centipede", f"--data.env.body.legs={legs}", *TINY]

    teacher = fit(tmp_path / "teacher", *SKILLS, "--model.features=ChosenEntries", *navigation(4))
    theirs = load_policy(teacher).features
    student = fit(tmp_path / "student", *SKILLS, f"--model.teacher={teacher}", *navigation(6), frames=1500)
    shutil.rmtree(teacher)
    fit(student, frames=2000)
    policy, state = load_policy(student), torch.rand(45)
    torch.testing.assert_close(policy.features(state), theirs(torch.cat([state[:2], torch.rand(31)])))
    assert type(policy.agent) is Agent and policy.act({"state": state}, policy.skills(1)[0]).shape == (16,)
    assert command("export", student, "--to", tmp_path / "student.pt2").status == 0
    exported, skill = torch.export.load(tmp_path / "student.pt2").module(), policy.skills(1)[0]
    actions = exported(state.repeat(2, 1), torch.as_tensor(skill).repeat(2, 1)).detach()
    np.testing.assert_allclose(actions[0], policy.act({"state": state}, skill), atol=1e-5)


def test_a_new_source_keeps_the_teachers_sense_of_direction(tmp_path, point_skills):
    wider = [*POINT, "--data.env.kwargs={distractions: 5}", "--seed_everything=1"]
    source = fit(tmp_path / "source", *wider, "--model.lr=3e-3", frames=20_000)
    student = fit(
        tmp_path / "student",
        *SKILLS,
        f"--model.source={source}",
        f"--model.teacher={point_skills}",
        *wider,
        "--model.lr=3e-3",
        frames=15_000,
    )
    moves = []
    for run, size in ((point_skills, 6), (student, 7)):
        policy = load_policy(run)
        moves.append(policy.act({"state": np.zeros((8, size))}, policy.skills(8))[:, :2])
    assert metrics.heading_difference(*moves) < 30 and type(policy.agent) is Agent


def test_metrics_worked_by_hand():
    assert metrics.coverage(np.array([[0.1, 0.1], [0.9, 0.5], [-0.1, 0.5], [2.5, -3]])) == 3
    skills, cells = np.repeat(range(4), 2), np.array([7, 7, 7, 7, 8, 8, 9, 9])
    assert metrics.cell_information(skills, cells) == pytest.approx(1.5)
    assert metrics.cell_information(skills, np.tile([1, 2], 4)) == pytest.approx(0)
    assert metrics.distinct_cells(skills, cells) == 3
    across_the_cut = np.array([[[-1, 1], [1, 0]], [[-1, -1], [math.sqrt(3), 1]]])
    assert metrics.heading_difference(*across_the_cut) == pytest.approx((90 + 30) / 2)
