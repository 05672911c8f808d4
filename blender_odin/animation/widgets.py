"""How the controls look: shapes, colours and bone collections."""

import bpy
import numpy as np
from bpy.types import Object

from ..arrays import Array
from ..rig.bones import ROOT
from ..rig.record import armature_of
from .controls import follow_switch
from .joints import BODY_JOINTS
from .limbs import LIMBS

COLOURS = {"left": (0.2, 0.55, 1.0), "right": (1.0, 0.3, 0.3), "": (1.0, 0.75, 0.1)}
"""The themes' own blue and red are too dark for a thin line."""
RING_RADII = {
    **{"pelvis": 0.26, "spine1": 0.2, "spine2": 0.2, "spine3": 0.22, "neck": 0.09, "head": 0.13},
    **{"hip": 0.12, "knee": 0.08, "ankle": 0.07, "foot": 0.06},
    **{"collar": 0.1, "shoulder": 0.075, "elbow": 0.06, "wrist": 0.06, "hand": 0.055},
}
"""In heights of the pelvis, so that each ring lies just outside the skin."""
FINGER_RADIUS, ROOT_RADIUS, TARGET_RADIUS, POLE_RADIUS = 0.014, 0.5, 0.065, 0.035
"""In heights of the pelvis too, chosen by eye."""
TURN = np.linspace(0, 2 * np.pi, 25)
OUTLINES = {
    "Ring": np.column_stack([np.cos(TURN), 0 * TURN, np.sin(TURN)]),
    "Wheel": np.column_stack([0 * TURN, np.cos(TURN), np.sin(TURN)]),
    "Floor": np.column_stack([np.sin(TURN), -np.cos(TURN) - 0.25 * (np.cos(TURN) > 0.999), 0 * TURN]),
    "Box": np.array(
        [[2 * (corner >> axis & 1) - 1 for axis in range(3)] for corner in map(int, "0132045157376264")]
    ),
    "Diamond": np.vstack([np.eye(3), -np.eye(3)])[[0, 1, 3, 4, 0, 2, 1, 5, 4, 2, 3, 5, 0]],
}
"""Each is one unbroken line."""


def dress(rig: Object, joint_names: list[str]) -> None:
    """A bone that has a shape or colours already keeps them."""
    bones, armature = rig.pose.bones, armature_of(rig)
    size = (armature.bones[joint_names[0]].head_local - armature.bones[ROOT].head_local).length

    def style(name: str, collection: str, outline: str, radius: float, along: float = 0.0) -> None:
        posed = bones[name]
        _collect(rig, collection, name)
        if posed.custom_shape:
            return
        posed.custom_shape, posed.use_custom_shape_bone_size = _widget(outline, OUTLINES[outline]), False
        posed.custom_shape_scale_xyz = (size * radius,) * 3
        posed.custom_shape_translation = (0, along * posed.bone.length, 0)
        if posed.bone.color.palette != "DEFAULT":
            return
        normal, colours = COLOURS.get(name.partition("_")[0], COLOURS[""]), posed.bone.color.custom
        posed.bone.color.palette = "CUSTOM"
        colours.normal, colours.select, colours.active = (
            normal,
            [(1 + part) / 2 for part in normal],
            (1, 1, 1),
        )

    style(ROOT, "Body", "Floor", ROOT_RADIUS)
    for joint, name in enumerate(joint_names):
        radius = RING_RADII.get(name.rpartition("_")[2], FINGER_RADIUS)
        style(name, "Body" if joint < BODY_JOINTS else "Fingers", "Ring", radius, 0.5 * bool(joint))
        if joint:
            bones[name].lock_location = (True,) * 3
    for limb in LIMBS:
        shown = {limb.target: ("Box", TARGET_RADIUS), limb.pole: ("Diamond", POLE_RADIUS)}
        if limb.toes:
            shown[limb.roll] = "Wheel", POLE_RADIUS
        for name, (outline, radius) in shown.items():
            if bones[name].custom_shape:
                continue
            style(name, "IK", outline, radius)
            # In FK a control does nothing, so it shrinks out of the way.
            for axis in range(3):
                follow_switch(rig, limb, bones[name], "custom_shape_scale_xyz", axis, size * radius)
        for name in set(limb.controls(rig)) - set(shown):
            _collect(rig, "Mechanism", name)
    armature.collections_all["Mechanism"].is_visible = False


def _collect(rig: Object, collection: str, bone: str) -> None:
    armature = armature_of(rig)
    (armature.collections_all.get(collection) or armature.collections.new(collection)).assign(
        armature.bones[bone]
    )


def _widget(outline: str, line: Array) -> Object:
    """Shared by all rigs, and in no scene."""
    name = f"ODin {outline} Widget"
    existing: Object | None = bpy.data.objects.get((name, None))
    if existing:
        return existing
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(line.tolist(), [(start, start + 1) for start in range(len(line) - 1)], [])
    return bpy.data.objects.new(name, mesh)
