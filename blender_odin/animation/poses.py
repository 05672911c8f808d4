"""Whole poses: rest, scanned, mirrored and upright."""

from math import cos, radians

import numpy as np
from bpy.types import Context, Object, PoseBone
from mathutils import Matrix, Vector

from ..arrays import Array, transform
from ..rig.bones import ROOT
from ..rig.members import body_of
from ..rig.placing import pose_on_scan
from ..rig.record import Record
from ..rig.skeleton import Skeleton
from ..scene.pieces import pieces
from .actions import find_curve, rotation_channel
from .bones import place, shown_pose
from .joints import Joints

MIRROR = np.diag([-1.0, 1, 1])
UNDER_THE_TRUNK, LEVEL_ALREADY = cos(radians(40)), cos(radians(10))
"""Cosines. A leg under load lies within the first angle of the trunk, and a stance leans by the second."""


def shown_rotations(context: Context, rig: Object, joints: Joints) -> tuple[Array, Array]:
    pose = shown_pose(context, rig)
    return joints.pose_of(np.array([pose[name] for name in joints.bones], np.float64))


def turn_to(posed: PoseBone, rotation: Matrix) -> None:
    posed.matrix_basis = Matrix.LocRotScale(posed.location, rotation, posed.scale)


def write_rotations(context: Context, rig: Object, joints: Joints, rotations: Array, pelvis_m: Array) -> None:
    """The inverse of `shown_rotations`, for as many leading joints as there are rotations."""
    bones, pelvis = rig.pose.bones, joints.rest[0].copy()
    pelvis[:3, :3], pelvis[:3, 3] = rotations[0] @ pelvis[:3, :3], pelvis_m
    matrix = Matrix((np.linalg.inv(joints.from_armature) @ pelvis).tolist())
    pose, name = shown_pose(context, rig), joints.names[0]
    place(
        bones[name],
        Matrix.LocRotScale(matrix.translation, matrix.to_quaternion(), pose[name].to_scale()),
        pose,
    )
    for name, axes, rotation in list(zip(joints.names, joints.axes, rotations, strict=False))[1:]:
        turn_to(bones[name], Matrix((axes.T @ rotation @ axes).tolist()))


def rest(context: Context, rig: Object) -> None:
    for name in (ROOT, *Record.load(rig).joint_names):
        rig.pose.bones[name].matrix_basis = Matrix()


def scanned(context: Context, rig: Object) -> None:
    """Back onto the scan, with the object's origin on the ground under the pelvis, as a new rig has it."""
    skeleton, body = Skeleton.of(Record.load(rig)), body_of(rig)
    pose_on_scan(rig, skeleton, skeleton.pelvis_world)
    ground = next(pieces(context, [body])).points()[:, 2].min()
    pose_on_scan(rig, skeleton, np.array([*skeleton.pelvis_world[:2], ground]))


def mirrored(context: Context, rig: Object) -> None:
    """About the person's own upright plane, so that they stay where they are and face the same way."""
    joints = Joints.of(rig)
    rotations, pelvis_m = shown_rotations(context, rig, joints)
    sideways = rotations[0, :, 0].copy()
    if abs(sideways[1]) < UNDER_THE_TRUNK:
        sideways[1] = 0
    reflection = np.eye(3) - 2 * np.outer(sideways, sideways) / (sideways @ sideways)
    opposite = [joints.names.index(_other_side(name)) for name in joints.names]
    flipped = MIRROR @ rotations[opposite] @ MIRROR
    flipped[0] = reflection @ rotations[0] @ MIRROR
    write_rotations(context, rig, joints, flipped, pelvis_m)


def _other_side(name: str) -> str:
    side, mark, rest_of_name = name.partition("_")
    return {"left": "right", "right": "left"}.get(side, side) + mark + rest_of_name


def upright(context: Context, rig: Object) -> None:
    """On the ground at the origin, facing -Y. An animated rig turns by its root, clip and all."""
    pose, bones = shown_pose(context, rig), rig.pose.bones
    up = np.array(_body_up(pose))
    left = np.array(pose["left_hip"].translation - pose["right_hip"].translation)
    back = np.cross(up, left) / np.linalg.norm(np.cross(up, left))
    move = Matrix(np.array([np.cross(back, up), back, up]).tolist()).to_4x4() @ Matrix.Translation(
        -pose["pelvis"].translation
    )
    lowest = transform(np.array(move), _skin(context, rig, body_of(rig)))[:, 2].min()
    paths = (
        bones["pelvis"].path_from_id(channel) for channel in ("location", rotation_channel(bones["pelvis"]))
    )
    moved = ROOT if any(find_curve(rig, path) for path in paths) else "pelvis"
    place(bones[moved], Matrix.Translation((0, 0, -lowest)) @ move @ pose[moved], pose)
    rig.matrix_world = Matrix.Diagonal(rig.matrix_world.to_scale()).to_4x4()


def _body_up(pose: dict[str, Matrix]) -> Vector:
    """From the feet that the person stands on, or else from the pelvis, to the neck."""
    pelvis, neck = pose["pelvis"].translation, pose["neck"].translation
    trunk = (neck - pelvis).normalized()
    ankles = [pose[f"{side}_ankle"].translation for side in ("left", "right")]
    under = [ankle for ankle in ankles if (pelvis - ankle).normalized().dot(trunk) > UNDER_THE_TRUNK] or [
        pelvis
    ]
    up = (neck - sum(under, Vector()) / len(under)).normalized()
    # A scanner that was level knows better than this estimate, whichever axis it took for up.
    axes = [Vector(axis) for axis in np.vstack([np.eye(3), -np.eye(3)]).tolist()]
    return next((axis for axis in axes if axis.dot(up) > LEVEL_ALREADY), up)


def _skin(context: Context, rig: Object, body: Object) -> Array:
    """The posed body's vertices, in the armature's space."""
    points = next(pieces(context, [body])).points()
    return transform(np.linalg.inv(np.array(rig.matrix_world, np.float64)), points)
