"""Mixamo's names for SMPL's joints, which game engines map to their humanoid skeletons."""

from ..rig.volume import followed_joint

PREFIX = "mixamorig:"
MIDLINE = {
    "pelvis": "Hips",
    "spine1": "Spine",
    "spine2": "Spine1",
    "spine3": "Spine2",
    "neck": "Neck",
    "head": "Head",
}
FINGERS = {
    f"{finger}{bone}": f"Hand{finger.title()}{bone}"
    for finger in ("thumb", "index", "middle", "ring", "pinky")
    for bone in (1, 2, 3)
}
LIMBS = {
    **{"hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "foot": "ToeBase"},
    **{"collar": "Shoulder", "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand", "hand": "HandMiddle1"},
    **FINGERS,
}
MIXAMO = MIDLINE | {
    f"{side}_{part}": side.title() + name for side in ("left", "right") for part, name in LIMBS.items()
}


def mixamo_name(bone: str) -> str:
    """A bone that Mixamo lacks keeps its name."""
    followed = followed_joint(bone)
    if followed in MIXAMO:
        return f"{MIXAMO[followed]}Volume"
    return PREFIX + MIXAMO[bone] if bone in MIXAMO else bone
