"""Which MakeHuman bones make each of SMPL-H's joints."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.skeleton import SMPLH_NAMES

# A joint lies at the mean of the heads of its bones. It takes their skin, and that of their
# descendants down to the next joint.
_BONES_OF_JOINT = {
    "pelvis": ("root",),
    "spine1": ("spine04", "spine03"),
    "spine2": ("spine02",),
    "spine3": ("spine01",),
    "neck": ("neck01",),
    "head": ("neck03",),
    "hip": ("upperleg01",),
    "knee": ("lowerleg01",),
    "ankle": ("foot",),
    "foot": tuple(f"toe{toe}-1" for toe in range(1, 6)),
    "collar": ("clavicle", "shoulder01"),
    "shoulder": ("upperarm01",),
    "elbow": ("lowerarm01",),
    "wrist": ("wrist",),
} | {
    f"{finger}{bone}": (f"finger{number}-{bone}",)
    for number, finger in enumerate(("thumb", "index", "middle", "ring", "pinky"), 1)
    for bone in (1, 2, 3)
}


def skeleton_map(
    labels: list[str], parents: list[int]
) -> tuple[Float[Tensor, "joints bones"], Float[Tensor, "bones joints"]]:
    """Matrices that turn bone heads into joints, and bone weights into joint weights."""
    places = torch.zeros(len(SMPLH_NAMES), len(labels))
    for joint, name in enumerate(SMPLH_NAMES):
        side, _, kind = name.rpartition("_")
        suffix = {"left": ".L", "right": ".R", "": ""}[side]
        places[joint, [labels.index(bone + suffix) for bone in _BONES_OF_JOINT[kind]]] = 1
    owners = places.T.clone()
    for bone, parent in enumerate(parents):
        if not owners[bone].any():
            owners[bone] = owners[parent]
    # MakeHuman's root is level with the hips. SMPL's pelvis is above them.
    places[0, labels.index("spine04")] = 1
    return places / places.sum(1, keepdim=True), owners
