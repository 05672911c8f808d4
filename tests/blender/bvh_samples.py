"""A small BVH file of a person who walks on the spot and waves, written in any naming and axes."""

import numpy as np

# Name, parent, and offset in centimetres with Y up.
MIDLINE = [
    ("Hips", None, (0, 0, 0)),
    ("Spine", "Hips", (0, 10, 0)),
    ("Spine1", "Spine", (0, 12, 0)),
    ("Spine2", "Spine1", (0, 12, 0)),
    ("Neck", "Spine2", (0, 16, 0)),
    ("Head", "Neck", (0, 9, 0)),
]
LEFT = [
    ("LeftShoulder", "Spine2", (5, 11, 0)),
    ("LeftArm", "LeftShoulder", (13, 0, 0)),
    ("LeftForeArm", "LeftArm", (19, -19, 0)),
    ("LeftHand", "LeftForeArm", (18, -18, 0)),
    ("LeftUpLeg", "Hips", (9, -5, 0)),
    ("LeftLeg", "LeftUpLeg", (0, -45, 0)),
    ("LeftFoot", "LeftLeg", (0, -45, 0)),
    ("LeftToeBase", "LeftFoot", (0, -7, 14)),
]
RIGHT = [(n.replace("Left", "Right"), p.replace("Left", "Right"), (-x, y, z)) for n, p, (x, y, z) in LEFT]
BONES = MIDLINE + LEFT + RIGHT
LEG_CM, TRAVEL_CM = 90, 150


def bvh_text(frames=13, rate=24, rename=lambda name: name, positions_everywhere=False):
    """The hips go TRAVEL_CM forward, and every joint sways by itself."""
    columns, rng, phase = [], np.random.default_rng(0), np.linspace(0, 1, frames)

    def block(name, parent, offset):
        channels = "Zrotation Xrotation Yrotation"
        if parent is None:
            columns.extend([0 * phase, 103 + 0 * phase, TRAVEL_CM * phase])
        elif positions_everywhere:
            columns.extend(part + 0 * phase for part in offset)
        if parent is None or positions_everywhere:
            channels = f"Xposition Yposition Zposition {channels}"
        columns.extend(sway * np.sin(3 * phase) for sway in rng.uniform(-25, 25, 3))
        inside = [line for bone in BONES if bone[1] == name for line in block(*bone)]
        return [
            f"{'JOINT' if parent else 'ROOT'} {rename(name)}",
            "{",
            f"OFFSET {' '.join(map(str, offset))}",
            f"CHANNELS {len(channels.split())} {channels}",
            *(inside or ["End Site", "{", "OFFSET 0 5 0", "}"]),
            "}",
        ]

    lines = ["HIERARCHY", *block(*BONES[0]), "MOTION", f"Frames: {frames}", f"Frame Time: {1 / rate:.7f}"]
    return (
        "\n".join(lines + [" ".join(f"{value:.4f}" for value in row) for row in np.transpose(columns)]) + "\n"
    )
