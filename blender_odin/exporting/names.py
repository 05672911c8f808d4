"""The names that game engines map to their humanoid skeletons, for each of SMPL's joints."""

FINGERS = [(finger, bone) for finger in ("thumb", "index", "middle", "ring", "pinky") for bone in (1, 2, 3)]
MIDLINE = {
    "pelvis": ("Hips", "pelvis"),
    "spine1": ("Spine", "spine_01"),
    "spine2": ("Spine1", "spine_02"),
    "spine3": ("Spine2", "spine_03"),
    "neck": ("Neck", "neck_01"),
    "head": ("Head", "head"),
}
LIMBS = {
    "hip": ("UpLeg", "thigh"),
    "knee": ("Leg", "calf"),
    "ankle": ("Foot", "foot"),
    "foot": ("ToeBase", "ball"),
    "collar": ("Shoulder", "clavicle"),
    "shoulder": ("Arm", "upperarm"),
    "elbow": ("ForeArm", "lowerarm"),
    "wrist": ("Hand", "hand"),
    "hand": ("HandMiddle1", "middle_01"),
    **{f"{name}{bone}": (f"Hand{name.title()}{bone}", f"{name}_{bone:02}") for name, bone in FINGERS},
}
JOINTS = MIDLINE | {
    f"{side}_{part}": (side.title() + mixamo, f"{unreal}_{side[0]}")
    for side in ("left", "right")
    for part, (mixamo, unreal) in LIMBS.items()
}
NAMINGS: dict[str, dict[str, str]] = {
    "SMPL": {},
    "MIXAMO": {joint: f"mixamorig:{mixamo}" for joint, (mixamo, _) in JOINTS.items()},
    "UNREAL": {joint: unreal for joint, (_, unreal) in JOINTS.items()},
}
"""A bone that a naming lacks keeps its name."""
