"""The joints as a menu offers them."""

from ..rig.record import SHARED_JOINTS

JOINT_ITEMS = [
    (name, name.replace("_", " ").title(), "", SHARED_JOINTS.index(name) + 1)
    for side in ("", "left", "right")
    for name in SHARED_JOINTS
    if name.rpartition("_")[0] == side
]
"""The trunk's, and then each side's. The number 0 is left for another choice."""
