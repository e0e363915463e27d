"""A user's own robot."""

import base64
import math
from pathlib import Path
from xml.etree import ElementTree

import mujoco
from torch import Tensor

from skillgraft.envs.bodies.base import Body, has_free_root
from skillgraft.envs.description import Description
from skillgraft.envs.errors import UsageError, require_positive, require_within
from skillgraft.envs.physics.base import Physics


class Mjcf(Body):
    """A robot and its floor from an MJCF file. Its first body is the root, and is free or slides along x first.

    Args:
        path: The file.
        substeps: Physics steps for each action.
        healthy_height: In `Locomotion`, the episode ends when the root's height leaves this range.
        control_cost: Weight of the squared action in `Locomotion`'s reward.
        contact_cost: Weight of the squared, clipped contact forces in it.
        observes_contacts: Whether `Locomotion` observes contact forces.
        lead_body: The body whose forward speed is rewarded. The root by default.
        reset_noise: Size of the noise on starting positions and velocities.
        files: The file and all that it refers to, in base64. Checkpoints fill this in, so that they need no file.
    """

    def __init__(
        self,
        path: str,
        substeps: int = 5,
        healthy_height: tuple[float, float] | None = None,
        control_cost: float = 0.1,
        contact_cost: float = 0.0,
        observes_contacts: bool = False,
        lead_body: str | None = None,
        reset_noise: float = 0.02,
        files: dict[str, str] | None = None,
    ) -> None:
        require_positive(substeps=substeps)
        require_within(0, math.inf, control_cost=control_cost, contact_cost=contact_cost, reset_noise=reset_noise)
        self.path, self.substeps, self.healthy_height = Path(path).expanduser(), substeps, healthy_height
        self.control_cost, self.contact_cost, self.observes_contacts = control_cost, contact_cost, observes_contacts
        self.lead_body, self.reset_noise = lead_body or 1, reset_noise
        try:
            self.files = {name: base64.b64decode(text) for name, text in files.items()} if files else _gather(self.path)
            model = self.spec().compile()
            model.body(self.lead_body)
        except (OSError, ValueError, KeyError, ElementTree.ParseError) as error:
            raise UsageError(f"Cannot load the robot in {path}: {error}") from error
        slides = [axis.tolist() for axis in model.jnt_axis[:2][model.jnt_type[:2] == mujoco.mjtJoint.mjJNT_SLIDE]]
        if not has_free_root(model) and not (
            slides[:1] == [[1, 0, 0]] and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_SLIDE
        ):
            raise UsageError(f"The robot in {path} cannot travel: its first joint must be free, or slide along x.")
        self.hidden_positions = 2 if has_free_root(model) or slides[1:] == [[0, 1, 0]] else 1

    def spec(self) -> mujoco.MjSpec:
        documents = {name: content for name, content in self.files.items() if name.endswith(".xml")}
        assets = {name: content for name, content in self.files.items() if name not in documents}
        return mujoco.MjSpec.from_string(self.files[self.path.name].decode("utf-8-sig"), documents, assets)

    def healthy(self, physics: Physics) -> Tensor:
        low, high = self.healthy_height or (-math.inf, math.inf)
        height = physics.xpos[:, 1, 2]
        return (height >= low) & (height <= high)

    def describe(self) -> Description:
        description = super().describe()
        description["init_args"]["files"] = {name: base64.b64encode(each).decode() for name, each in self.files.items()}
        return description


def _gather(path: Path) -> dict[str, bytes]:
    """The file, its includes and their assets, each by the name under which MuJoCo will ask for it."""
    files, documents, assets = {path.name: path.read_bytes()}, [path], []
    folders: dict[str, str] = {}
    for document in documents:
        for element in ElementTree.parse(document).iter():
            folders |= element.attrib if element.tag == "compiler" else {}
            names = [value for key, value in element.items() if key.startswith("file")]
            if element.tag not in ("include", "model"):
                assets += [(element.tag, name, document.parent) for name in names]
            elif names and names[0] not in files:
                found = _first_file(path.parent / names[0], document.parent / names[0])
                files[names[0]] = found.read_bytes()
                documents += [found] * (found.suffix == ".xml")
    for tag, name, beside in assets:
        folder = folders.get("texturedir" if tag == "texture" else "meshdir", folders.get("assetdir", ""))
        files[name] = _first_file(path.parent / folder / name, beside / folder / name, beside / name).read_bytes()
    return files


def _first_file(*places: Path) -> Path:
    return next((place for place in places if place.is_file()), places[0])
