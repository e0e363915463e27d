import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from minigrid.envs import EmptyEnv
from minigrid.wrappers import FullyObsWrapper

ID = "skillgraft.envs:skillgraft/ShadowGrid-v0"


def minigrid_at(position, direction):
    env = FullyObsWrapper(EmptyEnv(size=7, agent_start_pos=position, agent_start_dir=direction))
    env.reset(seed=0)
    env.unwrapped.grid.set(5, 5, None)
    return env


@given(st.integers(0, 1000), st.lists(st.integers(0, 4), min_size=1, max_size=29))
def test_moves_and_encodings_are_minigrids(seed, actions):
    ours = gymnasium.make(ID, goals=())
    observation, info = ours.reset(seed=seed)
    theirs = minigrid_at((info["x_position"], info["y_position"]), int(observation["direction"]))
    shadows = observation["shadows"].copy()
    for action in actions:
        if action > 2:
            facing = theirs.unwrapped.agent_dir
            shadows[facing] = np.clip(shadows[facing] + (1 if action == 3 else -1), -10, 10)
        observation, reward, terminated, _, info = ours.step(action)
        expected = theirs.step(action if action <= 2 else theirs.unwrapped.actions.done)[0]
        assert (info["x_position"], info["y_position"]) == tuple(theirs.unwrapped.agent_pos)
        assert observation["direction"] == expected["direction"]
        np.testing.assert_array_equal(observation["grid"], expected["image"])
        np.testing.assert_array_equal(observation["shadows"], shadows)
        assert (reward, terminated) == (0, False)


def test_only_the_named_corner_pays_and_ends_the_episode():
    env = gymnasium.make(ID, start=(4, 1))
    outcomes = {}
    for seed in range(10):
        goal = int(env.reset(seed=seed)[0]["goal"])
        outcomes[goal] = env.step(2)[1:3]
    assert outcomes == {0: (0, False), 1: (1, True)}


def test_episodes_start_anywhere_but_on_the_goal():
    env = gymnasium.make(ID, goals=((2, 4),))
    starts = {(info["x_position"], info["y_position"]) for _, info in (env.reset(seed=seed) for seed in range(300))}
    assert starts == {(x, y) for x in range(1, 6) for y in range(1, 6)} - {(2, 4)}


def test_skills_start_in_the_middle_and_get_30_steps():
    from skillgraft.envs import GymnasiumAdapter, ShadowGrid

    env = GymnasiumAdapter(ShadowGrid().reward_free())
    observation, info = env.reset(seed=0)
    assert (info["x_position"], info["y_position"], observation["shadows"].tolist()) == (3, 3, [0] * 4)
    steps = [env.step(3) for _ in range(30)]
    assert [step[3] for step in steps] == [False] * 29 + [True]
    assert steps[-1][0]["shadows"].tolist() == [10, 0, 0, 0]


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker():
    check_env(gymnasium.make(ID).unwrapped)
