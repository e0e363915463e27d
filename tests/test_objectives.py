import math

import pytest
import torch
from conftest import SKILLS, fit, gym, summary
from tensordict import TensorDict

from skillgraft.modules import DADS, DIAYN, METRA, VALOR, VIC, Directional


def steps_through(path, skill, ends=()):
    """One copy that passes through `path`, `[time + 1, features]`."""
    path = torch.tensor(path, dtype=torch.float32)
    time = len(path) - 1
    ended = torch.tensor([step in ends for step in range(time)])
    steps = {"features": path[:-1], "next_features": path[1:], "skill": torch.tensor(skill).float().expand(time, -1)}
    return TensorDict(steps | {"ended": ended, "partial": torch.zeros_like(ended)}, [time]).unsqueeze(0)


def test_diayn_is_equations_2_and_3():
    objective = DIAYN(skills=2).built_for(2)
    objective.discriminator = torch.nn.Identity()
    steps = steps_through([[9, 9], [math.log(3), 0], [0, 0], [0, math.log(7)]], [1, 0])
    # The discriminator gives the true skill 3/4, 1/2 and 1/8, against a prior of 1/2.
    assert objective.reward(steps, {})[0].tolist() == pytest.approx([math.log(1.5), 0, math.log(0.25)], abs=1e-6)
    cross_entropy = -math.log(3 / 4 * 1 / 2 * 1 / 8) / 3
    assert float(objective.loss(steps[0])[0]) + math.log(2) == pytest.approx(cross_entropy)


def test_a_continuous_skill_has_a_von_mises_likelihood():
    objective = DIAYN(skills=None).built_for(2)
    objective.discriminator = torch.nn.Identity()
    reward = objective.reward(steps_through([[0, 0], [3, 0]], [math.cos(1), math.sin(1)]), {})
    expected = torch.distributions.VonMises(0.0, 3.0).log_prob(torch.tensor(1.0)) + math.log(math.tau)
    assert float(reward) == pytest.approx(float(expected), abs=1e-4)


@pytest.mark.parametrize(("progress", "deviation"), [(0.25, 0.5), (0.9, 1.0)])
def test_noise_is_in_units_of_the_total_deviation_and_ramps_up(progress, deviation):
    torch.manual_seed(0)
    objective = DIAYN(noise=0.5, noise_ramp=0.5).built_for(4)
    objective.progress.fill_(progress)
    assert float(objective.noisy(torch.zeros(10_000, 4)).std()) == pytest.approx(deviation, rel=0.02)


def test_directional_pays_for_movement_along_the_skill():
    steps = steps_through([[0, 0, 0], [1, 2, 50], [0, 2, 0]], [0.6, 0.8])
    objective = Directional().built_for(3)
    objective.rows.data = torch.tensor([[5.0, 0, 0], [3, 0.1, 0]])  # Its orthonormal basis is still x and y.
    assert objective.reward(steps, {})[0].tolist() == pytest.approx([2.2, -0.6])
    north = steps_through([[0, 0], [1, 2]], [0, 1, 0, 0])
    assert float(Directional(skills=4).built_for(2).reward(north, {})) == pytest.approx(2)
    assert not any(parameter.requires_grad for parameter in Directional().built_for(2).parameters())


def test_dads_contrasts_the_skill_with_all_skills():
    objective = DADS(skills=2, sees_state=False).built_for(2)
    objective.dynamics = torch.nn.Identity()
    # The step is exactly the first skill's prediction, and √2 from the second's.
    reward = objective.reward(steps_through([[0, 0], [1, 0]], [1, 0]), {})
    assert float(reward) == pytest.approx(-math.log((1 + math.exp(-1)) / 2))


@pytest.mark.parametrize(("length", "dual_gradient"), [(2.0, -3.0), (0.5, 1e-3)])
def test_metras_dual_rises_only_when_a_step_is_too_long(length, dual_gradient):
    objective = METRA().built_for(2)
    objective.embedding = torch.nn.Identity()
    steps = steps_through([[0, 0], [length, 0]], [1, 0])
    objective.loss(steps[0])[0].backward()
    assert float(objective.reward(steps, {})) == length
    assert float(objective.log_dual.grad) == pytest.approx(dual_gradient)


def test_vic_pays_an_episode_what_its_final_state_reveals():
    objective = VIC(skills=2).built_for(2)
    objective.discriminator = torch.nn.Identity()
    steps = steps_through([[0, 0], [5, 1], [math.log(3), 0], [2, 2], [0, math.log(7)]], [1, 0], ends=[1, 3])
    memory = {}
    rewards = objective.reward(steps, memory).view(2, 2)
    assert rewards.sum(1).tolist() == pytest.approx([math.log(1.5), math.log(0.25)], abs=1e-6)
    objective.learn_from(steps, memory)
    assert {tuple(each) for each in steps["example_statistic"][0].round().tolist()} <= {(1, 0), (0, 2)}


def test_valor_sees_every_kth_state_and_the_last():
    steps = steps_through([[value] for value in range(9)], [1, 0], ends=[5])
    statistic = VALOR(stride=2, points=3, skills=2).built_for(1).statistic(steps, {})[0, ..., 0]
    assert statistic[5].tolist() == [0, 2, 4, 6]
    assert statistic[7].tolist() == [6, 6, 6, 8]


@pytest.mark.parametrize("objective", [VIC(skills=2), VALOR(stride=2, skills=2)], ids=["VIC", "VALOR"])
@pytest.mark.parametrize("cut", [1, 4, 6])
def test_where_a_rollout_ends_makes_no_difference(objective, cut):
    torch.manual_seed(0)
    steps, memory = steps_through(torch.randn(11, 3).tolist(), [0, 1], ends=[5]), {}
    whole = objective.built_for(3).reward(steps.clone(), {})
    pieces = [objective.reward(piece.clone(), memory) for piece in (steps[:, :cut], steps[:, cut:])]
    torch.testing.assert_close(torch.cat(pieces, 1), whole)


@pytest.mark.parametrize(
    ("objective", "settings"),
    {
        "DIAYN": "{skills: 4, noise: 0.5}",
        "VIC": "{skills: 4, noise: 0.5}",
        "VALOR": "{skills: null, noise: 0.5, stride: 10, points: 2, width: 16}",
        "DADS": "{skills: 4, sees_state: false}",
        "METRA": "{initial_dual: 1}",
    }.items(),
)
def test_each_objective_learns_skills_that_travel_apart(tmp_path, objective, settings):
    env = gym("Point", "--data.env.kwargs={distractions: 0}", "--data.env.goal_keys=[goal]", "--data.env.workers=0")
    chosen = f"--model.objective={{class_path: {objective}, init_args: {settings}}}"
    sizes = ["--data.rollout_length=16", "--model.lr=5e-3", "--model.gamma=0.9"]
    result = summary(fit(tmp_path, *SKILLS, "--model.features=WholeState", chosen, *env, *sizes, frames=15_000))
    assert result["distance"] > 2 and result["coverage"] > 12  # An untrained policy stays within 4 cells.
