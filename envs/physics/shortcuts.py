"""Work that MuJoCo can be spared without changing a bit of the motion: about a quarter of a walker's."""

import ctypes
from pathlib import Path

import mujoco
import numpy as np

# MuJoCo blends or ranks these when two geoms differ in them.
BLENDED = ("geom_priority", "geom_solref", "geom_solimp", "geom_gap", "geom_adhesion")


def stop_profiler() -> None:
    """MuJoCo's Python bindings have it read the clock around every stage, and offer no switch."""
    for library in Path(mujoco.__file__).parent.glob("libmujoco.*"):
        ctypes.c_void_p.in_dll(ctypes.CDLL(str(library)), "mjcb_time").value = None


def quick_model(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """A model that moves as that of `spec` does. `spec` is changed."""
    model = _with_listed_contacts(spec)
    if model.ntree == 1 and not model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_SLEEP:
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # There can be only one.
    return model


def _with_listed_contacts(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """If the body can touch only the floor, name those contacts, so that MuJoCo need not search for them."""
    model = spec.compile()
    may_touch = (model.geom_contype[:, None] & model.geom_conaffinity) != 0
    pairs = np.argwhere(np.triu(may_touch | may_touch.T, 1))
    if not len(pairs) or model.npair or model.nexclude or model.nflex:
        return model
    floor, parts = pairs[0, 0], pairs[:, 1]
    one_floor = (pairs[:, 0] == floor).all() and model.geom_type[floor] == mujoco.mjtGeom.mjGEOM_PLANE
    all_move = model.geom_bodyid[floor] == 0 and model.body_dofnum[model.body_weldid[model.geom_bodyid[parts]]].all()
    alike = all((getattr(model, name)[parts] == getattr(model, name)[floor]).all() for name in BLENDED)
    if not (one_floor and all_move and alike) or model.geom_gap[floor] or model.geom_adhesion[floor]:
        return model
    geoms = {geom.id: geom for geom in spec.geoms}
    for index, geom in geoms.items():
        geom.name = geom.name or f"skillgraft_geom_{index}"
    for part in parts:
        both = [floor, part]
        sliding, spinning, rolling = model.geom_friction[both].max(0)
        spec.add_pair(
            geomname1=geoms[floor].name,
            geomname2=geoms[part].name,
            condim=model.geom_condim[both].max(),
            margin=model.geom_margin[both].sum(),
            friction=[sliding, sliding, spinning, rolling, rolling],
            solref=model.geom_solref[floor],
            solimp=model.geom_solimp[floor],
            solreffriction=[0, 0],
            gap=0,
            adhesion=0,
        )
    listed = spec.compile()
    for masks in (listed.geom_contype, listed.geom_conaffinity, listed.body_contype, listed.body_conaffinity):
        masks[:] = 0
    return listed
