"""Skinning a MakeHuman person from the A pose into SMPL's T pose, with a stylist's proportions."""

import re

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.geometry.rotations import frame_from, rotate, shortest_turn, to_matrix, to_rotvec

_COLLAR_LIFT = 0.17
"""Radians by which the collar follows the arm up from the A pose."""
_LEG_SPREAD = 0.02
"""Radians from the vertical, which keeps the legs apart."""
_STYLISED_SHARE = 0.3
"""Of the people, so that the shape space holds game characters' proportions."""

# Bones, the axis that they lie along in the T pose, and the spread of the log of length and girth.
_STYLES = (
    ("upperleg", 1, 0.12, 0.15),
    ("lowerleg", 1, 0.12, 0.15),
    ("foot|toe", 2, 0.12, 0.15),
    ("root|pelvis|spine0[45]", 1, 0.1, 0.1),
    ("spine03", 1, 0.12, 0.12),
    ("spine0[12]|clavicle|shoulder", 1, 0.1, 0.12),
    ("upperarm", 0, 0.1, 0.18),
    ("lowerarm", 0, 0.1, 0.18),
    ("wrist|finger|metacarpal", 0, 0.15, 0.15),
    ("neck0[12]", 1, 0.25, 0.15),
    ("neck03|head|eye", 1, 0.18, 0.18),
)


def _left_turns(head: dict[str, Tensor]) -> dict[str, Tensor]:
    """The whole rotation of each left bone that does not simply follow its parent."""
    x, y, z = torch.eye(3)
    upper_arm, forearm = head["lowerarm01.L"] - head["upperarm01.L"], head["wrist.L"] - head["lowerarm01.L"]
    # The elbow's hinge ends up along Y, and the palm faces down.
    upper = frame_from(upper_arm, forearm).T
    lower = frame_from(forearm, -upper_arm).T
    hand = frame_from(head["finger3-1.L"] - head["wrist.L"], head["finger2-1.L"] - head["finger5-1.L"]).T
    leg = head["foot.L"] - head["upperleg01.L"]
    turns = {
        "clavicle.L": to_matrix(z * _COLLAR_LIFT),
        "shoulder01.L": to_matrix(z * _COLLAR_LIFT * 1.6),
        "upperarm01.L": upper,
        "lowerarm01.L": lower,
        "lowerarm02.L": to_matrix(x * to_rotvec(hand @ lower.T)[0] / 2) @ lower,
        "wrist.L": hand,
        "upperleg01.L": to_matrix(shortest_turn(leg * (1 - z), x * _LEG_SPREAD - y)),
        "foot.L": torch.eye(3),
    }
    for finger in range(2, 6):
        for bone in (1, 2):
            along = hand @ (head[f"finger{finger}-{bone + 1}.L"] - head[f"finger{finger}-{bone}.L"])
            turns[f"finger{finger}-{bone}.L"] = to_matrix(shortest_turn(along, along * (1 - y))) @ hand
    return turns


def random_stretches(labels: list[str], rng: np.random.Generator) -> Float[Tensor, "bones 3"]:
    """How much each bone is scaled along X, Y and Z: a little for most people, a lot for some."""
    boldness = 1.0 if rng.random() < _STYLISED_SHARE else 0.15
    stretches = torch.ones(len(labels), 3)
    for pattern, axis, length_spread, girth_spread in _STYLES:
        size = rng.normal()
        logs = girth_spread * (0.8 * size + 0.3 * rng.normal(size=3))
        logs[axis] = length_spread * (size if length_spread == girth_spread else rng.normal())
        stretches[[bool(re.match(pattern, label)) for label in labels]] = (
            torch.tensor(boldness * logs).exp().float()
        )
    return stretches


def into_t_pose(
    vertices: Float[Tensor, "verts 3"],
    heads: Float[Tensor, "bones 3"],
    weights: Float[Tensor, "verts bones"],
    labels: list[str],
    parents: list[int],
    stretches: Float[Tensor, "bones 3"],
) -> tuple[Float[Tensor, "verts 3"], Float[Tensor, "bones 3"]]:
    """The vertices and bone heads in the T pose, with the root at the origin."""
    given = _left_turns(dict(zip(labels, heads, strict=True)))
    mirror = torch.diag(torch.tensor([-1.0, 1, 1]))
    given |= {label.replace(".L", ".R"): mirror @ turn @ mirror for label, turn in given.items()}
    turns, moved = [torch.eye(3)], [torch.zeros(3)]
    for bone, parent in enumerate(parents[1:], 1):
        turns.append(given.get(labels[bone], turns[parent]))
        moved.append(moved[parent] + stretches[parent] * (turns[parent] @ (heads[bone] - heads[parent])))
    linear, new_heads = stretches[..., None] * torch.stack(turns), torch.stack(moved)
    blended = (weights @ linear.flatten(1)).unflatten(1, (3, 3))
    return rotate(blended, vertices) + weights @ (new_heads - rotate(linear, heads)), new_heads
