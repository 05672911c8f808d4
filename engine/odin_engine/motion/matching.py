"""Which bone of another skeleton stands for each of SMPL's joints."""

import re
from collections import Counter

import numpy as np

from odin_engine.body.skeleton import FINGERS
from odin_engine.errors import OdinError
from odin_engine.motion.take import Take

SIDES = ("left", "right")
MIDLINE = {"pelvis": ("hips", "pelvis", "hip"), "head": ("head",)}
# A bone is matched once, in this order: Mixamo's "shoulder" is a collar, and SMPL's "foot" is the toes.
LIMBS = {
    "hip": ("upleg", "upperleg", "thigh", "femur", "hip"),
    "knee": ("knee", "lowerleg", "lowleg", "shin", "calf", "tibia", "leg"),
    "ankle": ("ankle", "foot"),
    "shoulder": ("upperarm", "uparm", "arm", "shldr", "humerus", "shoulder"),
    "elbow": ("forearm", "lowerarm", "lowarm", "elbow", "radius"),
    "wrist": ("wrist", "hand"),
}
OPTIONAL = {
    "foot": ("toebase", "toe", "toes", "toe0", "ball", "foot"),
    "collar": ("collar", "clavicle", "shoulder"),
}
PREFIX = re.compile(r"^(mixamorig\d*|bip0*1|def|character\d*|[fm]avg|ccbase)")
SERIAL = re.compile(r"_\d+$")
LISTED = 12
"""Bones that a message names, to keep it to a few lines."""


def _plain(name: str) -> str:
    """ "mixamorig:Left_Arm" is "leftarm", and "index_01_l" is "index1l"."""
    letters = re.sub(r"[^a-z0-9]", "", re.split(r"[:|]", name)[-1].lower())
    return re.sub(r"0(?=\d)", "", PREFIX.sub("", letters))


def _undecorated(bones: list[str]) -> list[str]:
    """Without the character's name in front, nor the serial number that Sketchfab puts after every bone."""
    # A root or a prop may go without either.
    spare = len(bones) // 10
    if len({number[0] for name in bones if (number := SERIAL.search(name))}) >= len(bones) - spare:
        bones = [SERIAL.sub("", name) for name in bones]
    leads = Counter(name[: mark.end()] for name in bones for mark in re.finditer("_", name))
    shared = max((lead for lead, count in leads.items() if count >= len(bones) - spare), key=len, default="")
    return [name.removeprefix(shared) for name in bones]


def _on_side(side: str, words: tuple[str, ...]) -> list[str]:
    return [name for word in words for mark in (side, side[0]) for name in (mark + word, word + mark)]


def match_bones(take: Take) -> dict[str, int]:
    free = {_plain(name): bone for bone, name in reversed(list(enumerate(_undecorated(take.bones))))}

    def claim(wanted: dict[str, list[str]]) -> dict[str, int]:
        found = {}
        for joint, names in wanted.items():
            if name := next((name for name in names if name in free), None):
                found[joint] = free.pop(name)
        return found

    needed = {joint: list(names) for joint, names in MIDLINE.items()} | _on_both_sides(LIMBS)
    matched = claim(needed)
    if missing := [joint for joint in needed if joint not in matched]:
        unknown = [take.bones[bone] for bone in sorted(free.values())]
        others = ", ".join(unknown[:LISTED]) + (
            f" and {len(unknown) - LISTED} more" if unknown[LISTED:] else ""
        )
        raise OdinError(
            f'"{take.name}" has no bone that ODin knows for: {", ".join(missing)}. '
            f"Its unmatched bones are: {others or 'none'}. Name them as Mixamo or CMU do."
        )
    matched |= claim(_on_both_sides(OPTIONAL)) | _trunk(take, matched)
    for side in SIDES:
        matched[f"{side}_wrist"] = _bending_wrist(take, matched[f"{side}_wrist"])
        for finger in FINGERS:
            words = {
                f"{side}_{finger}{bone}": _on_side(
                    side, tuple(f"{lead}{finger}{bone}" for lead in ("hand", "", "f"))
                )
                for bone in (1, 2, 3)
            }
            # CMU's lone finger joints were not captured, and hold noise.
            if len(joints := claim(words)) == 3:
                matched |= joints
    return matched


def _on_both_sides(table: dict[str, tuple[str, ...]]) -> dict[str, list[str]]:
    return {f"{side}_{joint}": _on_side(side, words) for side in SIDES for joint, words in table.items()}


def _trunk(take: Take, matched: dict[str, int]) -> dict[str, int]:
    """The spine and the neck go by the hierarchy, because skeletons differ in how many bones they have."""
    arms = [take.lineage(matched[f"{side}_shoulder"]) for side in SIDES]
    above_pelvis = take.lineage(matched["pelvis"])
    spine = [bone for bone in arms[0] if bone in arms[1] and bone not in above_pelvis] or above_pelvis[-1:]
    return {
        "spine1": spine[(len(spine) - 1) // 3],
        "spine2": spine[round(0.6 * (len(spine) - 1))],
        "spine3": spine[-1],
        "neck": take.lineage(matched["head"])[-2:][0],
    }


def _bending_wrist(take: Take, wrist: int) -> int:
    """CMU's skeletons twist the hand with one bone, and bend it with a second at the same place."""
    for child in take.children(wrist):
        if "thumb" not in _plain(take.bones[child]) and np.array_equal(take.rest[child], take.rest[wrist]):
            return child
    return wrist
