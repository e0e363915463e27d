"""A teacher's features on another body."""

import torch

from skillgraft.envs import Spaces, UsageError
from skillgraft.modules.features.base import FrozenFeatures, LinearFeatures

REQUIRED_SHARE = 0.9


def carry(features: FrozenFeatures, theirs: Spaces, ours: Spaces) -> FrozenFeatures:
    """The same weights on the entries that `ours` has by the same name."""
    if theirs.entry_names == ours.entry_names:
        return features
    if not isinstance(features.space, LinearFeatures):
        raise UsageError("Only linear features carry over to another body. Give a source that was trained on this one.")
    weight, deviation = _renamed(features.space, theirs, ours)
    squares = (features.space.weight * features.space.deviation).square().sum(0)
    shares = dict(zip(theirs.entry_names, (squares / squares.sum()).tolist(), strict=True))
    missing = sorted(set(shares) - set(ours.entry_names), key=lambda name: -shares[name])
    if (kept := 1 - sum(shares[name] for name in missing)) < REQUIRED_SHARE:
        listed = ", ".join(f"{name} ({shares[name]:.0%})" for name in missing[:10])
        raise UsageError(
            f"This body has entries for only {kept:.0%} of the teacher's features, and {REQUIRED_SHARE:.0%} is needed. "
            f"It lacks {listed}{', …' * (len(missing) > 10)}. Give a source that was trained on this body."
        )
    carried = FrozenFeatures(LinearFeatures.of(weight, deviation), ours.observation_size, features.size)
    dependence = torch.nn.functional.normalize((weight * deviation).square().sum(0), p=1, dim=0)
    carried.load_state_dict({"centre": features.centre, "gain": features.gain, "dependence": dependence}, strict=False)
    return carried


def turn_to_match(features: FrozenFeatures, ours: Spaces, teacher: FrozenFeatures, theirs: Spaces) -> None:
    """Rotate linear `features` in place to agree with the teacher's, so that a skill means the same on both bodies."""
    if not (isinstance(features.space, LinearFeatures) and isinstance(teacher.space, LinearFeatures)):
        return
    shared = min(features.size, teacher.size)
    weight, deviation = features.space.weight, features.space.deviation
    weight.mul_(features.gain[:, None])
    features.centre.mul_(features.gain)
    features.gain.fill_(1)
    target = (_renamed(teacher.space, theirs, ours)[0] * teacher.gain[:, None])[:shared]
    left, _, right = torch.linalg.svd((target * deviation) @ (weight[:shared] * deviation).T)
    for values in (weight, features.centre):
        values[:shared] = left @ right @ values[:shared]


def _renamed(space: LinearFeatures, theirs: Spaces, ours: Spaces) -> tuple[torch.Tensor, torch.Tensor]:
    place = {name: index for index, name in enumerate(theirs.entry_names)}
    index = torch.tensor([place.get(name, -1) for name in ours.entry_names])
    return space.weight[:, index] * (index >= 0), space.deviation[index].masked_fill(index < 0, 1)
