"""SMPL's and SMPL-H's joints. No torch here, so that any caller can read the names."""

SMPL_NAMES = (
    *("pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2"),
    *("left_ankle", "right_ankle", "spine3", "left_foot", "right_foot", "neck"),
    *("left_collar", "right_collar", "head", "left_shoulder", "right_shoulder"),
    *("left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hand", "right_hand"),
)
SMPL_PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)
BODY_JOINTS = 22
"""How many leading joints SMPL, SMPL-H and SMPL-X share."""

FINGERS = ("index", "middle", "pinky", "ring", "thumb")
SMPLH_NAMES = SMPL_NAMES[:BODY_JOINTS] + tuple(
    f"{side}_{finger}{bone}" for side in ("left", "right") for finger in FINGERS for bone in (1, 2, 3)
)
SMPLH_PARENTS = SMPL_PARENTS[:BODY_JOINTS] + tuple(
    SMPL_NAMES.index(f"{name.split('_')[0]}_wrist") if name.endswith("1") else joint - 1
    for joint, name in enumerate(SMPLH_NAMES)
    if joint >= BODY_JOINTS
)
SMPL_IN_SMPLH = [*range(BODY_JOINTS), SMPLH_NAMES.index("left_middle1"), SMPLH_NAMES.index("right_middle1")]
"""Which of SMPL-H's joints lie where SMPL's do."""


def other_side(name: str) -> str:
    """The name of the joint opposite; a joint on the midline is its own opposite."""
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


def opposites(names: tuple[str, ...]) -> list[int]:
    """For each joint, the index of the joint opposite."""
    return [names.index(other_side(name)) for name in names]


PART_NAMES = ("head", "trunk", "left_arm", "right_arm", "left_leg", "right_leg")


def part_of(name: str) -> int:
    """The index in PART_NAMES of the part that a joint's skin belongs to."""
    side, _, kind = name.rpartition("_")
    if kind in ("neck", "head", "jaw") or "eye" in name:
        return 0
    if not side or kind == "collar":
        return 1
    return PART_NAMES.index(f"{side}_leg" if kind in ("hip", "knee", "ankle", "foot") else f"{side}_arm")
