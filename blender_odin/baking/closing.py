"""Making a mesh closed: every edge between two faces that agree on which side is out."""

from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import bmesh
from bpy.types import Mesh

LEAST_AREA_M2 = 1e-5
"""A piece under 3 by 3 mm is a speck that no player would see."""


def close(mesh: Mesh) -> None:
    """Cut out whatever branches, drop specks, and cap every hole. The mesh is of triangles, in metres."""
    edited: Any = bmesh.new()
    edited.from_mesh(mesh)
    bmesh.ops.delete(edited, geom=[edge for edge in edited.edges if edge.is_wire], context="EDGES")
    while tangled := _tangled_faces(edited):
        bmesh.ops.delete(edited, geom=tangled, context="FACES")
    bmesh.ops.delete(edited, geom=_specks(edited), context="VERTS")
    open_edges = [edge for edge in edited.edges if edge.is_boundary]
    caps = [edited.faces.new(_around(rim[0])) for rim in _connected(open_edges, _next_on_rim)]
    # Fans, because a diagonal might join two vertices that an edge joins already.
    bmesh.ops.poke(edited, faces=[cap for cap in caps if len(cap.verts) > 3])
    bmesh.ops.recalc_face_normals(edited, faces=edited.faces)
    edited.to_mesh(mesh)


def _next_on_rim(edge: Any) -> Iterable[Any]:
    return (other for vertex in edge.verts for other in vertex.link_edges if other.is_boundary)


def _around(edge: Any) -> list[Any]:
    """The vertices of the hole that an edge borders, in order."""
    rim = list(edge.verts)
    while True:
        edge = next(other for other in rim[-1].link_edges if other.is_boundary and other != edge)
        if (vertex := edge.other_vert(rim[-1])) == rim[0]:
            return rim
        rim.append(vertex)


def _tangled_faces(edited: Any) -> list[Any]:
    branching = {face for edge in edited.edges if len(edge.link_faces) > 2 for face in edge.link_faces}
    pinched = (vertex for vertex in edited.verts if not vertex.is_manifold)
    return list(branching or {face for vertex in pinched for face in _lesser_fans(vertex)})


def _lesser_fans(vertex: Any) -> list[Any]:
    """Where several fans of faces meet at a vertex: the faces of all but the largest."""
    fans = _connected(
        vertex.link_faces,
        lambda face: (other for edge in face.edges if vertex in edge.verts for other in edge.link_faces),
    )
    return [face for fan in sorted(fans, key=len)[:-1] for face in fan]


def _specks(edited: Any) -> list[Any]:
    pieces = _connected(edited.verts, lambda vertex: (edge.other_vert(vertex) for edge in vertex.link_edges))
    return [
        vertex
        for piece in pieces
        if len(piece) < 4
        or all(
            area < 3 * LEAST_AREA_M2
            for area in accumulate(face.calc_area() for each in piece for face in each.link_faces)
        )
        for vertex in piece
    ]


def _connected(items: Iterable[Any], neighbours: Callable[[Any], Iterable[Any]]) -> list[list[Any]]:
    groups, seen = [], set()
    for first in items:
        if first not in seen:
            seen.add(first)
            groups.append(group := [first])
            for item in group:
                for other in neighbours(item):
                    if other not in seen:
                        seen.add(other)
                        group.append(other)
    return groups
