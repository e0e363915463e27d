"""Reading a Stable-Baselines3 PPO `MlpPolicy`, without that library and without running its pickles."""

import io
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skillgraft.envs import Spaces, UsageError
from skillgraft.modules.networks.agent import Agent
from skillgraft.modules.networks.network import Network

ACTIVATIONS = {"Tanh": "tanh", "ReLU": "relu", "ELU": "elu"}
HARMLESS_POLICY_KWARGS = {
    "net_arch",
    "activation_fn",
    "ortho_init",
    "log_std_init",
    "optimizer_class",
    "optimizer_kwargs",
    "share_features_extractor",
    "full_std",
}


def read_sb3(model: Path, spaces: Spaces, normalize: Path | None = None) -> tuple[Agent, int]:
    """An agent with the model's actions and values, and the frames that it was trained on."""
    try:
        with zipfile.ZipFile(model) as archive:
            data = json.loads(archive.read("data"))
            weights = torch.load(io.BytesIO(archive.read("policy.pth")), map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, pickle.UnpicklingError) as error:
        raise UsageError(f"{model} is not a model saved by Stable-Baselines3: {error}") from error
    statistics = _read_statistics(normalize) if normalize else None
    observed = statistics if statistics and statistics.norm_obs else None
    network = _network(data, weights).replace(observation_clip=float(observed.clip_obs) if observed else None)
    agent = Agent(network, spaces)
    renamed = {_our_name(name): value for name, value in weights.items()}
    ours = agent.state_dict()
    if any(name not in ours or ours[name].shape != value.shape for name, value in renamed.items()):
        inputs, outputs = weights["mlp_extractor.policy_net.0.weight"].shape[1], len(weights["action_net.bias"])
        raise UsageError(
            f"The model has {inputs} inputs and {outputs} outputs, and the environment has {spaces.summary()}."
        )
    _to_unit_bounds(agent, renamed)
    agent.load_state_dict(renamed, strict=False)
    if observed:
        _take_moments(agent, observed)
    if statistics and statistics.norm_reward:
        moments = statistics.ret_rms
        agent.return_normaliser.set(torch.zeros(1), torch.tensor([moments.var + statistics.epsilon]), moments.count)
    return agent, int(data["num_timesteps"])


def _network(data: dict[str, Any], weights: dict[str, Tensor]) -> Network:
    options = {key: value for key, value in data.get("policy_kwargs", {}).items() if not key.startswith(":")}
    activation = re.findall(r"\w+", options.get("activation_fn", "Tanh"))[-1]
    actor, critic = (
        [len(value) for name, value in weights.items() if re.fullmatch(rf"mlp_extractor\.{tower}_net\.\d+\.bias", name)]
        for tower in ("policy", "value")
    )
    observation_type = data.get("observation_space", {}).get(":type:", "")
    reasons = {
        "it was not trained by PPO": "clip_range" not in data,
        "it uses state-dependent exploration (use_sde)": data.get("use_sde"),
        "it has a feature extractor, as CnnPolicy does": any("features_extractor" in name for name in weights),
        "it takes Dict observations (MultiInputPolicy)": "Dict" in observation_type,
        "it takes pictures": "uint8" in str(data.get("observation_space", {}).get("dtype")),
        f"its activation is {activation}, and not Tanh, ReLU or ELU": activation not in ACTIVATIONS,
        f"its actor's layers {actor} and critic's {critic} differ, or there are none": actor != critic or not actor,
        f"it has policy_kwargs {sorted(options.keys() - HARMLESS_POLICY_KWARGS)}": options.keys()
        - HARMLESS_POLICY_KWARGS,
    }
    if found := [reason for reason, applies in reasons.items() if applies]:
        raise UsageError(f"This model cannot be imported: {found[0]}.")
    return Network(tuple(actor), ACTIVATIONS[activation], squash=False)  # type: ignore[arg-type]


def _our_name(name: str) -> str:
    if layer := re.fullmatch(r"mlp_extractor\.(policy|value)_net\.(\d+)\.(\w+)", name):
        return f"{'actor' if layer[1] == 'policy' else 'critic'}.layers.{int(layer[2]) // 2}.{layer[3]}"
    return (
        name.replace("action_net", "actor.head")
        .replace("value_net", "critic.head")
        .replace("log_std", "actions.log_std")
    )


def _to_unit_bounds(agent: Agent, weights: dict[str, Tensor]) -> None:
    """Their actions are in the environment's units, and ours on a scale where its bounds are ±1."""
    if agent.actions.continuous:
        centre, radius = agent.actions.centre, agent.actions.radius
        weights["actor.head.weight"] = weights["actor.head.weight"] / radius[:, None]
        weights["actor.head.bias"] = (weights["actor.head.bias"] - centre) / radius
        weights["actions.log_std"] = weights["actions.log_std"] - radius.log()


def _take_moments(agent: Agent, statistics: Any) -> None:
    moments, normaliser = statistics.obs_rms, agent.observation_normaliser
    if np.size(getattr(moments, "mean", ())) != agent.spaces.observation_size:
        raise UsageError(f"The VecNormalize statistics do not fit observations of {agent.spaces.summary()}.")
    mean, variance = (torch.tensor(np.ravel(each)) for each in (moments.mean, moments.var))
    normaliser.set(mean, variance, moments.count)
    normaliser.gain.copy_((variance + statistics.epsilon).rsqrt())  # They have no variance floor.


class _Inert:
    """Stands in for every class and function that a pickle names, but for NumPy's arrays. It only holds attributes."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.__dict__.update(state if isinstance(state, dict) else {})

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


class _StatisticsReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        arrays = {
            "dtype": np.dtype,
            "ndarray": _Inert,
            "_reconstruct": lambda *_: np.empty(0),
            "_frombuffer": lambda buffer, dtype, shape, order: np.frombuffer(buffer, dtype).reshape(shape, order=order),
            "scalar": lambda dtype, buffer: np.frombuffer(buffer, dtype)[0],
        }
        return arrays.get(name, _Inert) if module.split(".")[0] == "numpy" else _Inert


def _read_statistics(path: Path) -> Any:
    content = path.read_bytes()
    try:
        statistics = _StatisticsReader(io.BytesIO(content)).load()
        _ = statistics.norm_obs, statistics.norm_reward, statistics.ret_rms
    except Exception as error:  # Another kind of file can fail anywhere in the reader.
        raise UsageError(f"{path} is not what VecNormalize.save writes.") from error
    return statistics
