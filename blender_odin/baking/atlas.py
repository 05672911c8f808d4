"""One UV atlas for a closed character, cut as an artist would: each part of the body in two halves."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object

from ..arrays import Array, read, write
from ..scene.editing import select_only

TRUNK, HEAD, ARM, HAND, LEG, FOOT = range(6)
PARTS = {
    **dict.fromkeys(("head", "jaw", "eye"), HEAD),
    **dict.fromkeys(("shoulder", "elbow"), ARM),
    **dict.fromkeys(("wrist", "hand", "thumb", "index", "middle", "ring", "pinky"), HAND),
    **dict.fromkeys(("hip", "knee"), LEG),
    **dict.fromkeys(("ankle", "foot"), FOOT),
}
FACE_SCALE, HAND_SCALE = 1.8, 1.3
"""Texels to a metre there, as a multiple of the rest's."""
FACE_WRAP = 0.35
"""How far past the sides of the head the face's island goes, as the cosine of a normal."""
LEAST_DENSITY = 0.25
"""A triangle that gets less than this share of the usual texels to its area is unwrapped again."""
GAP_TEXELS, MOST_GAP = 6, 0.006
"""Between islands. The second is a share of the width, so that a small atlas is not all gaps."""
USUAL_COVER = 0.65
FLATTENING: dict[str, Any] = (
    {"method": "MINIMUM_STRETCH", "iterations": 6} if bpy.app.version >= (4, 3) else {"method": "ANGLE_BASED"}
)
"""Keeping angles alone shrinks the nose and the fingertips."""


def part_of_joint(name: str) -> int:
    return next((part for word, part in PARTS.items() if word in name), TRUNK)


def unwrap(context: Context, target: Object, part_weights: Array, size: int) -> None:
    """`part_weights` is (vertices, parts). The mesh is of triangles, in the T pose, and has no UVs."""
    mesh: Any = target.data
    mesh.uv_layers.new(name="UVMap")
    select_only(context, [target])
    context.scene.tool_settings.use_uv_select_sync = True
    corners = read(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3)
    normals, across = read(mesh.polygon_normals, "vector", 3), _faces_across_edges(mesh)
    parts = _smoothed(part_weights[corners].mean(axis=1), across, 4).argmax(axis=1)
    facing = _smoothed(normals, across, 30)
    facing /= np.linalg.norm(facing, axis=1, keepdims=True).clip(1e-9)
    is_front = (
        np.where(np.isin(parts, (HAND, FOOT)), facing[:, 2], -facing[:, 1] + FACE_WRAP * (parts == HEAD)) > 0
    )
    is_left = (read(mesh.polygons, "center", 3)[:, 0] > 0) & (parts == LEG)
    charts = _tidied(4 * parts + 2 * is_left + is_front, across)
    scales = np.select([charts == 4 * HEAD + 1, charts // 4 == HAND], [FACE_SCALE, HAND_SCALE], 1)
    # What does not lie flat is cut out: first in patches that face one way, and at last triangle by triangle.
    ways, singly = _smoothed(np.hstack([normals, -normals]), across, 2).argmax(axis=1), np.arange(len(charts))
    _flatten(mesh, charts, across)
    for cuts in (ways, ways, singly, singly, singly):
        faulty = _faulty_faces(mesh)
        if not faulty.any():
            break
        if cuts is ways:
            faulty |= faulty[across].any(axis=1)
        labels = np.column_stack([charts, np.where(faulty, cuts, -1)])
        charts = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
        _flatten(mesh, charts, across)
    _pack(mesh, _uvs(mesh) * scales[:, None, None], size)


def _pack(mesh: Any, uvs: Array, size: int) -> None:
    # At about their final size, because an exact margin would have Blender pack ten times over.
    write(mesh.uv_layers[0].uv, "vector", uvs * np.sqrt(USUAL_COVER / np.abs(_areas(uvs)).sum()))
    margin = min(GAP_TEXELS / size, MOST_GAP) / 2
    _in_edit_mode(lambda: bpy.ops.uv.pack_islands(margin_method="ADD", margin=margin, shape_method="CONCAVE"))


def _areas(uvs: Array) -> Array:
    first, second = (uvs[:, 1:] - uvs[:, :1]).transpose(1, 2, 0)
    return (first[0] * second[1] - first[1] * second[0]) / 2


def _faces_across_edges(mesh: Mesh) -> Array:
    """(faces, 3), in the order of the corners' edges."""
    pairs = np.argsort(read(mesh.loops, "edge_index", 1, np.int32)[:, 0], kind="stable").reshape(-1, 2)
    across = np.empty(pairs.size, int)
    across[pairs] = pairs[:, ::-1] // 3
    return across.reshape(-1, 3)


def _smoothed(values: Array, across: Array, rounds: int) -> Array:
    for _ in range(rounds):
        values = (values + values[across].sum(axis=1)) / 4
    return values


def _tidied(charts: Array, across: Array) -> Array:
    """With short borders, and no crumbs."""
    for _ in range(3):
        charts = _smoothed(np.eye(charts.max() + 1, dtype=np.float32)[charts], across, 6).argmax(axis=1)
    return charts


def _flatten(mesh: Any, charts: Array, across: Array) -> None:
    seams = np.zeros(len(mesh.edges), bool)
    seams[read(mesh.loops, "edge_index", 1, np.int32).reshape(-1, 3)[charts[across] != charts[:, None]]] = (
        True
    )
    write(mesh.edges, "use_seam", seams, bool)
    _in_edit_mode(
        lambda: bpy.ops.uv.unwrap(**FLATTENING, fill_holes=True, correct_aspect=False, margin=0.001),
        bpy.ops.uv.select_overlap,
    )


def _faulty_faces(mesh: Mesh) -> Array:
    """Those that overlap, which `_flatten` leaves selected, are turned over, or are squeezed."""
    areas, surface = _areas(_uvs(mesh)), read(mesh.polygons, "area", 1)[:, 0]
    squeezed = areas < LEAST_DENSITY * surface * areas.sum() / surface.sum()
    return squeezed | read(mesh.polygons, "select", 1, bool)[:, 0]


def _uvs(mesh: Mesh) -> Array:
    return read(mesh.uv_layers[0].uv, "vector", 2).reshape(-1, 3, 2)


def _in_edit_mode(*operators: Any) -> None:
    """The first operator finds everything selected."""
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_mode(type="FACE")
    bpy.ops.mesh.reveal()
    bpy.ops.mesh.select_all(action="SELECT")
    for operator in operators:
        operator()
    bpy.ops.object.mode_set(mode="OBJECT")
