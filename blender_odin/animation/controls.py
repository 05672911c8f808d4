"""IK for arms and legs, from Blender's own constraints and drivers.

Two hidden solver bones reach for the target. Their hinge has the joint's limits, and is bent at rest so that
it never folds the wrong way. A scanned or captured limb is no perfect hinge, so the deforming bones copy
guides instead: children of the solvers, in which a switch to IK stores the difference. A last IK, on the
deforming bones themselves, takes up what that difference would cost in reach once the limb has moved.

A leg's target carries a pivot at the heel, and that one at the ball. The roll control turns the first when it
leans back, and the second when it leans forward, while the toes turn back by as much.
"""

from math import radians
from typing import Any

from bpy.types import ArmatureEditBones, Context, EditBone, Object
from mathutils import Matrix, Vector

from ..rig.bones import ROOT
from ..rig.editing import editing
from .limbs import LIMBS, Limb, controlled_limbs

REST_BEND, MOST_BEND = radians(45), radians(160)
"""Any clear bend tells the solver which way to fold. No knee or elbow closes further than the second."""
POLE_ANGLE = radians(-90)
"""A joint bends toward its bone's Z axis, so it points to -Z."""
POLE_DISTANCE = 0.6
"""In lengths of the limb: clear of the skin and of loose clothes."""
HEEL_BEHIND = 0.22
"""Where a heel meets the floor behind the ankle, as a share of the way from the ankle to the ball."""
MOST_ROLL = radians(90)
"""The foot then stands on end."""
LOCAL = {"owner_space": "LOCAL", "target_space": "LOCAL"}


def add_controls(context: Context, rig: Object) -> None:
    """Nothing moves: a new limb starts in FK, and one that has controls only gains what it lacks."""
    with editing(context, rig) as bones:
        for limb in LIMBS:
            lay_out(bones, limb, rolls=bool(limb.toes))
    for limb in LIMBS:
        rig[limb.switch] = rig.get(limb.switch, 0.0)
        slider: Any = rig.id_properties_ui(limb.switch)  # type: ignore[func-returns-value]
        slider.update(min=0, max=1, description="0 is FK, and 1 is IK")
        rig.property_overridable_library_set(f'["{limb.switch}"]', True)
        _constrain(rig, limb)


def reset_controls(context: Context, rig: Object) -> None:
    """After a new fit, which has moved the joints and posed them in FK."""
    limbs = controlled_limbs(rig)
    # Laying out a limb that lacks a bone would add a second one beside the renamed one.
    whole = {
        limb: limb.rolls_in(rig) for limb in limbs if all(name in rig.pose.bones for name in limb.bones(rig))
    }
    if whole:
        with editing(context, rig) as bones:
            for limb, rolls in whole.items():
                lay_out(bones, limb, rolls)
    for limb in limbs:
        rig[limb.switch] = 0.0


def lay_out(bones: ArmatureEditBones, limb: Limb, rolls: bool) -> None:
    """Add the limb's control bones, or move them to where its joints now are."""

    def put(name: str, parent: EditBone, head: Vector, along: Vector, z_axis: Vector) -> EditBone:
        bone = bones.get(name) or bones.new(name)
        bone.head, bone.tail, bone.parent, bone.use_deform = head, head + along, parent, False
        bone.align_roll(z_axis)
        return bone

    upper, lower, end = (bones[joint] for joint in limb.joints)
    first = put(limb.solvers[0], upper.parent, upper.head, lower.head - upper.head, upper.z_axis)
    bend = Matrix.Rotation(REST_BEND, 3, first.x_axis)
    reach = (end.head - lower.head).length
    second = put(limb.solvers[1], first, lower.head, bend @ first.y_axis * reach, bend @ first.z_axis)
    for name, solver in zip(limb.guides, (first, second), strict=False):
        put(name, solver, solver.head, solver.vector / 2, solver.z_axis)
    # IK moves a bone's tail, and a change of shape leaves that a little way from the next joint.
    aside = second.matrix.to_3x3() @ lower.matrix.to_3x3().transposed() @ (lower.tail - end.head)
    put(limb.guides[2], second, second.tail + aside, second.vector / 4, second.z_axis)
    length = first.length + reach
    target = put(limb.target, bones[ROOT], end.head, end.y_axis * length / 6, end.z_axis)
    pole = lower.head - first.z_axis * length * POLE_DISTANCE
    put(limb.pole, bones[ROOT], pole, Vector((0, length / 10, 0)), Vector((0, 0, 1)))
    if rolls:
        toes, floor = bones[limb.toes], bones[ROOT]
        down = (floor.head - end.head).project(floor.z_axis)
        heel = end.head + down - toes.y_axis * HEEL_BEHIND * (toes.head - end.head).dot(toes.y_axis)
        # All lie as the toes do, so that one angle about X means the same to each.
        along = toes.y_axis * length / 12
        put(limb.roll, target, heel - down - 2 * along, along, toes.z_axis)
        on_heel = put(limb.pivots[0], target, heel, along, toes.z_axis)
        on_ball = put(limb.pivots[1], on_heel, toes.head, along, toes.z_axis)
        put(limb.pivots[2], on_ball, end.head, target.vector / 2, target.z_axis)


def _constrain(rig: Object, limb: Limb) -> None:
    def add(owner: str, kind: Any, subtarget: str, **settings: Any) -> None:
        constraints, name = rig.pose.bones[owner].constraints, f"ODin {kind.replace('_', ' ').title()}"
        constraint = constraints.get(name) or constraints.new(kind)
        for key, value in {"name": name, "target": rig, "subtarget": subtarget, **settings}.items():
            setattr(constraint, key, value)
        follow_switch(rig, limb, constraint, "influence")

    solving = {"chain_count": 2, "use_stretch": False}
    pole = {"pole_target": rig, "pole_subtarget": limb.pole, "pole_angle": POLE_ANGLE}
    goal = limb.pivots[2] if limb.toes else limb.target
    add(limb.solvers[1], "IK", goal, **solving, **pole)
    hinge = rig.pose.bones[limb.solvers[1]]
    hinge.lock_ik_y = hinge.lock_ik_z = hinge.use_ik_limit_x = True
    hinge.ik_min_x, hinge.ik_max_x = -REST_BEND, MOST_BEND - REST_BEND
    for joint, source in zip(limb.joints, (*limb.guides[:2], goal), strict=True):
        add(joint, "COPY_ROTATION", source, owner_space="POSE", target_space="POSE")
    add(limb.joints[1], "IK", limb.guides[2], **solving)
    if limb.toes:
        for pivot, (least, most) in zip(limb.pivots, ((-MOST_ROLL, 0), (0, MOST_ROLL)), strict=False):
            ranges = {
                "from_min_x_rot": least,
                "from_max_x_rot": most,
                "to_min_x_rot": least,
                "to_max_x_rot": most,
            }
            add(pivot, "TRANSFORM", limb.roll, map_from="ROTATION", map_to="ROTATION", **LOCAL, **ranges)
        add(limb.toes, "COPY_ROTATION", limb.pivots[1], invert_x=True, mix_mode="BEFORE", **LOCAL)
        roll = rig.pose.bones[limb.roll]
        roll.rotation_mode, roll.lock_rotation = "XYZ", (False, True, True)
        roll.lock_location = roll.lock_scale = (True,) * 3


def follow_switch(rig: Object, limb: Limb, owner: Any, path: str, index: int = -1, full: float = 1) -> None:
    """Blender evaluates so simple an expression without Python, so it works with scripts off."""
    owner.driver_remove(path, index)
    driver = owner.driver_add(path, index).driver
    variable = driver.variables.new()
    variable.targets[0].id, variable.targets[0].data_path = rig, f'["{limb.switch}"]'
    driver.expression = f"{variable.name} * {full:.6g}"
