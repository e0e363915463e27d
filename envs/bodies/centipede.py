"""The Centipede of NerveNet (Wang, Liao, Ba and Fidler, 2018), for any even number of legs."""

import mujoco
import torch
from torch import Tensor

from skillgraft.envs.bodies.base import Body
from skillgraft.envs.errors import UsageError
from skillgraft.envs.physics.base import Physics

MOST_LEGS = 64
BODIES_PER_SEGMENT = 5
SIDES = {"right": -1, "left": 1}


class Centipede(Body):
    """A chain of torsos with two legs each. Parts are numbered by torso, from the rear.

    Args:
        legs: An even number from 4 to 64. Longer bodies almost never draw a start that is upright.
        crippled: Remove the rear torso's four leg motors, as in the Cp variants.
    """

    may_start_fallen = True
    rewarded_when_falling = True

    def __init__(self, legs: int = 8, crippled: bool = False) -> None:
        if legs % 2 or not 4 <= legs <= MOST_LEGS:
            raise UsageError(f"legs must be an even number from 4 to {MOST_LEGS}, not {legs}.")
        self.segments = legs // 2
        self.crippled = crippled
        self.lead_body = f"torso_{self.segments - 1}"
        self.control_cost = 2 / legs
        self.contact_cost = 0.002 / legs

    def spec(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec()
        spec.option.timestep = 0.01
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4
        spec.default.joint.armature = 1
        spec.default.joint.damping[0] = 1
        geom = spec.default.geom
        geom.density, geom.friction, geom.margin, geom.conaffinity = 25, (1.5, 0.1, 0.1), 0.01, 0
        geom.rgba = (0.8, 0.6, 0.4, 1)
        _add_floor(spec)
        torso = spec.worldbody
        for segment in range(self.segments):
            torso = torso.add_body(name=f"torso_{segment}", pos=(0.5, 0, 0) if segment else (0, 0, 0.75))
            torso.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=(0.25, 0, 0), density=100)
            if segment:
                torso.add_joint(name=f"yaw_{segment}", pos=(-0.25, 0, 0), axis=(0, 0, 1), range=(-20, 20))
                torso.add_joint(name=f"pitch_{segment}", pos=(-0.25, 0, 0), axis=(0, 1, 0), range=(-10, 30))
            else:
                torso.add_freejoint(name="root")
            for side in SIDES:
                _add_leg(torso, side, segment)
            motors = {f"{side}_{joint}_{segment}": 150 for side in SIDES for joint in ("hip", "ankle")}
            if segment:
                motors |= {f"yaw_{segment}": 100, f"pitch_{segment}": 100}
            for joint, gear in motors.items() if segment or not self.crippled else ():
                motor = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
                motor.gear[0], motor.ctrlrange = gear, (-1, 1)
        return spec

    def healthy(self, physics: Physics) -> Tensor:
        torsos = physics.xpos[:, 1::BODIES_PER_SEGMENT]
        upright = ((torsos[..., 2] - 0.75).abs() < 0.4).all(-1)
        return upright & (torsos[..., 1].diff().abs() < 0.45).all(-1)

    def start_noise(self, qpos: Tensor, qvel: Tensor, generator: torch.Generator) -> None:
        super().start_noise(qpos, qvel, generator)
        # The root's pitch and the spine's yaws add up along the body.
        qpos[:, 5] /= self.segments - 1
        qpos[:, 11::6] /= self.segments - 1


def _add_leg(torso: mujoco.MjsBody, side: str, segment: int) -> None:
    out = SIDES[side]
    capsule = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "size": (0.08, 0, 0)}
    leg = torso.add_body(name=f"{side}_leg_{segment}", pos=(0, 0.28 * out, 0))
    leg.add_joint(name=f"{side}_hip_{segment}", axis=(0, 0, 1), range=(-40, 40))
    leg.add_geom(fromto=(0, 0, 0, 0, 0.28 * out, 0), **capsule)
    foot = leg.add_body(name=f"{side}_foot_{segment}", pos=(0, 0.28 * out, 0))
    foot.add_joint(name=f"{side}_ankle_{segment}", axis=(-out, 0, 0), range=(30, 100))
    foot.add_geom(fromto=(0, 0, 0, 0, 0.6 * out, 0), **capsule)


def _add_floor(spec: mujoco.MjSpec) -> None:
    spec.add_texture(
        name="floor",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=(0.25, 0.3, 0.35),
        rgb2=(0.7, 0.75, 0.8),
        width=64,
        height=64,
    )
    material = spec.add_material(name="floor", texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "floor"
    plane = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": (0, 0, 1), "rgba": (1, 1, 1, 1)}
    spec.worldbody.add_geom(name="floor", conaffinity=1, material="floor", **plane)
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=(0, 0, -1), castshadow=False)
