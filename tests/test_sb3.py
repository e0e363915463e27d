import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import SKILLS, TINY, fit, gym, summary
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from skillgraft.modules import load_policy


@pytest.mark.parametrize(
    ("env_id", "normalised", "policy_kwargs"),
    [
        ("Pendulum-v1", True, {}),
        ("CartPole-v1", False, {"net_arch": [32, 16, 8], "activation_fn": torch.nn.ReLU}),
        ("FrozenLake-v1", False, {"net_arch": {"pi": [16], "vf": [16]}}),
    ],
)
def test_an_imported_model_acts_and_values_as_the_original(command, tmp_path, env_id, normalised, policy_kwargs):
    env = make_vec_env(env_id, 4, seed=0)
    env = VecNormalize(env, clip_obs=2.0) if normalised else env
    model = PPO(
        "MlpPolicy", env, n_steps=64, n_epochs=2, learning_rate=1e-2, policy_kwargs=policy_kwargs, seed=0, device="cpu"
    )
    model.learn(512).save(tmp_path / "model.zip")
    words = ["import-sb3", tmp_path / "model.zip", "--env", env_id, "--out", tmp_path / "run"]
    if normalised:
        env.save(tmp_path / "stats.pkl")
        words += ["--normalize", tmp_path / "stats.pkl"]
    assert command(*words).status == 0 and summary(tmp_path / "run")["frames"] == 512
    env.observation_space.seed(0)
    raw = np.stack([env.observation_space.sample() for _ in range(50)])
    seen = env.normalize_obs(raw) if normalised else raw
    values = model.policy.predict_values(model.policy.obs_to_tensor(seen)[0]).detach().numpy()[:, 0]
    policy = load_policy(tmp_path / "run")
    np.testing.assert_allclose(policy.act(raw), model.predict(seen, deterministic=True)[0], atol=1e-4)
    np.testing.assert_allclose(
        policy.value(raw), env.unnormalize_reward(values) if normalised else values, rtol=1e-3, atol=1e-4
    )
    assert "holds a run already" in command(*words).err
    for name, uses in {
        "skills": [*SKILLS, "--model.source"],
        "student": ["--model=MIKTModule", "--model.teacher"],
    }.items():
        assert summary(fit(tmp_path / name, *uses, tmp_path / "run", *gym(env_id), *TINY))["pretraining_frames"] == 512


@pytest.mark.parametrize(
    ("make", "env_id", "message"),
    [
        (lambda: A2C("MlpPolicy", "Pendulum-v1"), "Pendulum-v1", "not trained by PPO"),
        (lambda: PPO("MlpPolicy", "Pendulum-v1", use_sde=True), "Pendulum-v1", "use_sde"),
        (
            lambda: PPO("MlpPolicy", "Pendulum-v1", policy_kwargs={"activation_fn": torch.nn.GELU}),
            "Pendulum-v1",
            "GELU",
        ),
        (
            lambda: PPO("MlpPolicy", "Pendulum-v1", policy_kwargs={"net_arch": {"pi": [8], "vf": [9]}}),
            "Pendulum-v1",
            "[9]",
        ),
        (lambda: PPO("MlpPolicy", "Pendulum-v1"), "CartPole-v1", "3 inputs and 1 outputs"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(command, tmp_path, make, env_id, message):
    make().save(tmp_path / "model.zip")
    result = command("import-sb3", tmp_path / "model.zip", "--env", env_id, "--out", tmp_path / "run")
    assert result.status == 2 and message in result.err


def test_a_statistics_file_runs_nothing(command, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    PPO("MlpPolicy", "Pendulum-v1").save(tmp_path / "model.zip")
    (tmp_path / "stats.pkl").write_bytes(pickle.dumps(Payload()))
    result = command(
        "import-sb3",
        tmp_path / "model.zip",
        "--env=Pendulum-v1",
        "--normalize",
        tmp_path / "stats.pkl",
        "--out",
        tmp_path / "run",
    )
    assert result.status == 2 and "VecNormalize.save" in result.err and not (tmp_path / "ran").exists()
