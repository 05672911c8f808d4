"""Shape keys that put the smooth rest pose back on the scan, and fade as the joints leave the scanned pose.

Blender stores every key for every vertex, so neighbouring joints share a key: there are at most 16.
"""

from typing import Any

import numpy as np
from bpy.types import Object

from ..arrays import Array
from ..scene.meshes import add_shape_key, key_blocks
from ..work import Progress, Work, in_batches
from .blending import dense
from .correctives import CORRECTION, add_rest_variable, add_turn_variables, is_correction
from .skeleton import Skeleton, quaternion
from .skin import BATCH, Skin
from .volume import followed_joint

_SIDED = {"foot": "ankle", "collar": "shoulder"} | dict.fromkeys(
    ("index", "middle", "pinky", "ring", "thumb", "hand"), "fingers"
)
_SHARED = {"spine": "spine", "neck": "neck", "head": "neck", "jaw": "neck"}
_WATCHED = 3
"""How many of a region's joints its driver reads, the most bent first. An expression has 255 characters."""
_LEAST_BEND = 1e-3
"""In squared sines of half the angle: 3.6 degrees. Single precision cannot follow a fade over less."""
_NEGLIGIBLE = 1e-5
"""In heights of the pelvis, so about 0.01 mm."""


def add_corrections(
    target: Object, rest: Array, correction: Array, skin: Skin, skeleton: Skeleton
) -> Work[None]:
    """`skin` has no volume bones. The keys are not driven yet."""
    negligible = _NEGLIGIBLE * skeleton.rest_joints[0, 2]
    rows = np.flatnonzero(np.abs(correction).max(axis=1) > negligible)
    if not len(rows):
        return
    regions = _regions(skeleton)

    def share_out(batch: slice) -> Array:
        return _shares(rest[rows[batch]], skin.rows(rows[batch]), skeleton, list(regions.values()))

    shares = np.hstack((yield from in_batches("Adding the correction", len(rows), BATCH, share_out)))
    points, moves = rest.astype(np.float32), correction[rows].astype(np.float32)
    sizes = np.abs(moves).max(axis=1)
    target.shape_key_add(name="Basis", from_mix=False)
    for place, (region, share) in enumerate(zip(regions, shares, strict=True)):
        yield Progress("Adding shape keys", place / len(regions))
        moved = np.flatnonzero(share * sizes > negligible / len(regions))
        if len(moved):
            places = rows[moved]
            before = points[places]
            points[places] = before + share[moved, None] * moves[moved]
            add_shape_key(target, f"{CORRECTION}{region}", points, 1.0)
            points[places] = before


def drive_corrections(target: Object, rig: Object, skeleton: Skeleton) -> None:
    """Each key is 1 in the skeleton's pose, and 0 once its joints have turned from it as far as rest is."""
    regions, bends = _regions(skeleton), _bends(skeleton)
    for key in (key for key in key_blocks(target) if is_correction(key.name)):
        joints = sorted(regions[key.name.removeprefix(CORRECTION)], key=lambda joint: -bends[joint])
        driver: Any = key.driver_add("value").driver
        terms, scanned, at_rest = [], 0.0, 0.0
        for letters, joint in zip(("abcd", "fghi", "jklm"), joints[:_WATCHED], strict=False):
            bone = rig.pose.bones[skeleton.names[joint]].bone
            axes = np.array(bone.matrix_local.to_3x3())
            turn = np.array(quaternion(axes.T @ skeleton.rotations[joint] @ axes), np.float64)
            written = turn.round(4)
            add_turn_variables(driver, rig, bone.name, letters)
            cosine = "".join(f"{part:+.4f}*{letter}" for part, letter in zip(written, letters, strict=True))
            terms.append(f"-pow({cosine},2)")
            scanned, at_rest = scanned + float(written @ turn) ** 2, at_rest + written[0] ** 2
        add_rest_variable(driver, rig)
        away = f"sqrt(max(0,{scanned:.7f}{''.join(terms)})/{max(scanned - at_rest, _LEAST_BEND):.7f})"
        # Flat at both ends, so that rounding leaves neither pose inexact.
        driver.expression = f"(1-rest)*(1-smoothstep(.03,.97,{away}))"


def _regions(skeleton: Skeleton) -> dict[str, list[int]]:
    """The joints that share each key."""
    regions: dict[str, list[int]] = {}
    for joint, name in enumerate(skeleton.names):
        side, _, kind = name.rstrip("123").rpartition("_")
        if joint and not followed_joint(name):
            region = "neck" if "eye" in name else _SHARED.get(kind) or f"{side}_{_SIDED.get(kind, kind)}"
            regions.setdefault(region, []).append(joint)
    return regions


def _bends(skeleton: Skeleton) -> Array:
    return np.array([1 - quaternion(turn).w ** 2 for turn in skeleton.rotations])


def _shares(rest: Array, skin: Skin, skeleton: Skeleton, regions: list[list[int]]) -> Array:
    """(regions, points): a point's correction is put down to the bent joints that are near and move it."""
    bends, parents = _bends(skeleton), np.array(skeleton.parents)
    weights, size = dense(skin.joints, skin.weights, len(skeleton.names)), skeleton.rest_joints[0, 2]
    points, centres = (rest / size).astype(np.float32), (skeleton.rest_joints / size).astype(np.float32)
    around = np.zeros((len(regions), len(skeleton.names)), np.float32)
    for region, joints in enumerate(regions):
        # The chest and the belly are two bones from the shoulder and the hip, and still crease with them.
        above = np.flatnonzero(np.isin(np.arange(len(parents)), parents[joints]))
        around[region, parents[above].clip(0)] = 0.3
        around[region, np.isin(parents, above) & np.char.startswith(skeleton.names, "spine")] = 0.3
        around[region, [*joints, *above]] = 1
    middles = np.array([np.average(centres[joints], 0, bends[joints] + 1e-9) for joints in regions], "f")
    squares = (points**2).sum(axis=1) - 2 * middles @ points.T + (middles**2).sum(axis=1, keepdims=True)
    strengths = np.array([[bends[joints].max() + 1e-9] for joints in regions], np.float32)
    # The key of a joint that was scanned at rest could not be off at rest.
    strengths[strengths < min(_LEAST_BEND, strengths.max())] = 0
    claims = strengths * (around @ weights.T + np.float32(1e-12)) / (squares + np.float32(0.05**2)) ** 2
    return claims / claims.sum(axis=0)
