"""The keys and shapes of every archive: result files, and what registration's tasks take and give.

These names are the formats. The fields of the classes that fill them may be renamed freely; these may not.
"""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

FORMAT_VERSION = 1

Arrays = dict[str, np.ndarray]
Text = Shaped[np.ndarray, ""]
Number = Float[np.ndarray, ""]


class ScanArrays(TypedDict):
    """A scan, as a request holds it. It may also have `colours`, and the keys of MarkArrays."""

    points: Float[np.ndarray, "points 3"]
    faces: Int[np.ndarray, "triangles 3"]


class MarkArrays(TypedDict, total=False):
    marked_scenery: Bool[np.ndarray, " points"]
    marked_uncut: Bool[np.ndarray, " points"]
    marked_rigid: Int[np.ndarray, " points"]
    marked_elsewhere: Bool[np.ndarray, " points"]


class PinArrays(TypedDict, total=False):
    """Each pin has a joint or a vertex, and -1 for the other."""

    pin_places: Float[np.ndarray, "pins 3"]
    pin_joints: Int[np.ndarray, " pins"]
    pin_vertices: Int[np.ndarray, " pins"]


class PeopleArrays(TypedDict, total=False):
    """An answer repeats its keys for each further person, after `person2_` and so on. A request to refine or
    to bind one person may hold the others' FitArrays and `body_hash`, after `other0_` and so on."""

    people: Int[np.ndarray, ""]
    keeps_scenery: Bool[np.ndarray, ""]


class FitArrays(TypedDict):
    """All that must be stored of one hypothesis: the rest of a result follows from these and the body."""

    poses: Float[np.ndarray, "joints 3"]
    betas: Float[np.ndarray, " betas"]
    offsets: Float[np.ndarray, "verts 3"]
    trans: Float[np.ndarray, " 3"]
    scale: Number
    confidence: Number
    part_confidence: Float[np.ndarray, " parts"]
    distances: Float[np.ndarray, " verts"]


class ResultArrays(FitArrays):
    """A result file. docs/scripting.md gives each key's meaning."""

    format_version: Int[np.ndarray, ""]
    body_name: Text
    body_hash: Text
    joint_names: Shaped[np.ndarray, " joints"]
    part_names: Shaped[np.ndarray, " parts"]
    unit: Text
    seconds: Number
    vertices: Float[np.ndarray, "verts 3"]
    faces: Int[np.ndarray, "faces 3"]
    joints: Float[np.ndarray, "joints 3"]
    joint_frames: Float[np.ndarray, "joints 4 4"]
    rest_joints: Float[np.ndarray, "joints 3"]
    hypothesis_poses: Float[np.ndarray, "hypotheses joints 3"]
    hypothesis_betas: Float[np.ndarray, "hypotheses betas"]
    hypothesis_offsets: Float[np.ndarray, "hypotheses verts 3"]
    hypothesis_trans: Float[np.ndarray, "hypotheses 3"]
    hypothesis_scale: Float[np.ndarray, " hypotheses"]
    hypothesis_confidence: Float[np.ndarray, " hypotheses"]
    hypothesis_part_confidence: Float[np.ndarray, "hypotheses parts"]
    hypothesis_distances: Float[np.ndarray, "hypotheses verts"]


class BareArrays(TypedDict, total=False):
    """The body under the clothes. A result from 0.2.0 has neither, and its betas describe the outfit."""

    bare_vertices: Float[np.ndarray, "verts 3"]
    girth_spreads_m: Float[np.ndarray, " 24"]


class BindingArrays(TypedDict, total=False):
    """What a result gains when the scan is bound. It has all of these, but colours only if the scan does."""

    scan_joints: Int[np.ndarray, "points 4"]
    scan_weights: Float[np.ndarray, "points 4"]
    scan_rest: Float[np.ndarray, "points 3"]
    scan_faces: Int[np.ndarray, "kept 3"]
    scan_face_kept: Bool[np.ndarray, " triangles"]
    character_rest: Float[np.ndarray, "character_verts 3"]
    character_correction: Float[np.ndarray, "character_verts 3"]
    character_joints: Int[np.ndarray, "character_verts 4"]
    character_weights: Float[np.ndarray, "character_verts 4"]
    character_faces: Int[np.ndarray, "character_faces 3"]
    character_source: Int[np.ndarray, " character_verts"]
    character_face_source: Int[np.ndarray, " character_faces"]
    character_donor: Int[np.ndarray, " character_verts"]
    character_colours: Float[np.ndarray, "character_verts 3"]
    scenery_vertices: Float[np.ndarray, "scenery_verts 3"]
    scenery_faces: Int[np.ndarray, "scenery_faces 3"]
    scenery_source: Int[np.ndarray, " scenery_verts"]
    scenery_face_source: Int[np.ndarray, " scenery_faces"]
    scenery_donor: Int[np.ndarray, " scenery_verts"]


class BodyArrays(TypedDict):
    """The body model itself, from which Blender builds shape keys, bones and weights."""

    body_name: Text
    body_hash: Text
    body_joint_names: Shaped[np.ndarray, " joints"]
    body_parents: Int[np.ndarray, " joints"]
    body_template: Float[np.ndarray, "verts 3"]
    body_shape_directions: Float[np.ndarray, "verts 3 betas"]
    body_pose_directions: Float[np.ndarray, "verts 3 correctives"]
    body_weights: Float[np.ndarray, "verts joints"]
    body_joint_template: Float[np.ndarray, "joints 3"]
    body_joint_directions: Float[np.ndarray, "joints 3 betas"]
    body_quads: Int[np.ndarray, "quads corners"]
    body_uvs: Float[np.ndarray, "uvs 2"]
    body_quad_uvs: Int[np.ndarray, "quads_with_uvs corners"]


class ClipArrays(TypedDict):
    """What a sequence's task gives beside its first frame's result."""

    clip_poses: Float[np.ndarray, "frames joints 3"]
    clip_pelvis_world: Float[np.ndarray, "frames 3"]
    clip_confidence: Float[np.ndarray, " frames"]
    clip_names: Shaped[np.ndarray, " frames"]


class FitAnswer(ResultArrays, BareArrays, BindingArrays, BodyArrays, PeopleArrays):
    """What the worker gives for a fit."""


class LoadedAnswer(FitAnswer):
    size_is_known: Bool[np.ndarray, ""]


class SequenceAnswer(FitAnswer, ClipArrays):
    """The fit is the first frame's."""


class MotionArrays(TypedDict):
    """What the worker gives for a clip, in the body's own axes."""

    poses: Float[np.ndarray, "frames joints 3"]
    pelvis_m: Float[np.ndarray, "frames 3"]


class ImportedMotionArrays(MotionArrays):
    rate: Number
    """0 where the file gives none."""
    lies_down: Bool[np.ndarray, ""]


class NaturalPoseArrays(TypedDict):
    rotations: Float[np.ndarray, "22 3 3"]
    shift_m: Float[np.ndarray, " 3"]


FIT_KEYS = tuple(FitArrays.__annotations__)


def merged(*groups: Mapping[str, Any]) -> Arrays:
    """Several groups of keys as one archive."""
    return {key: value for group in groups for key, value in group.items()}
