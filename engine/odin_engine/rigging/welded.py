"""The scan as binding sees it, and the way back: one vertex to a place, and each face once and outward."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.errors import OdinError
from odin_engine.geometry.components import components
from odin_engine.geometry.vectors import dots
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import WELD_M, Graph, build_graph
from odin_engine.rigging.ground import ON_BODY_M
from odin_engine.rigging.triangles import Faces, Points, cube_of, group_means, mask_of
from odin_engine.rigging.winding import first_copies, wound_against
from odin_engine.scan import Scan
from odin_engine.schema.binding import Marks

PLAINLY_FACING = 0.5
"""A piece's normals point out of it, or into it, if they lean this far. A hair card's do neither."""
LEAST_MESHED = 0.5
"""A scan with a smaller share of its vertices in faces is a point cloud with a few faces in it."""


class Numbering(NamedTuple):
    """A part of the scan and what was added to it, with the scan's own vertices and faces first."""

    rows: Int[np.ndarray, " verts"]
    """Among the welded vertices, followed by the added ones."""
    faces: Faces
    source: Int[np.ndarray, " verts"]
    face_source: Int[np.ndarray, " faces"]
    donor: Int[np.ndarray, " verts"]


def _orientation(graph: Graph, body: FittedBody) -> tuple[bool, Float[np.ndarray, " nodes"]]:
    """Whether the scan as a whole is inside out, and for each node the sign that turns its normal outward."""
    gaps, nearest = body.nearest_bare(graph.places)
    votes = np.sign(dots(graph.normals, body.normals[nearest])) * graph.areas * (gaps < ON_BODY_M)
    inside_out, piece = bool(votes.sum() < 0), components(graph.edges, len(graph))
    centres = np.column_stack([group_means(column, piece, graph.areas) for column in graph.places.T])
    flux = dots(graph.normals, graph.places - centres)
    lean = group_means(flux, piece, graph.areas) / (group_means(abs(flux), piece, graph.areas) + 1e-3)
    is_plain = (abs(lean) > PLAINLY_FACING) & (piece != np.bincount(piece, abs(votes)).argmax())
    return inside_out, np.where(is_plain, np.sign(lean), -1 if inside_out else 1)


def _firsts(
    first_of: Int[np.ndarray, " rows"],
) -> tuple[Int[np.ndarray, " firsts"], Int[np.ndarray, " rows"]]:
    """The rows that are their own first copy, and each row's number among those."""
    is_first = mask_of(first_of, len(first_of))
    return np.flatnonzero(is_first), (np.cumsum(is_first, dtype=np.int32) - 1)[first_of]


@dataclass(frozen=True)
class WeldedScan:
    scan: Scan
    first: Int[np.ndarray, " points"]
    """The first of the scan's vertices at each place."""
    point_of: Int[np.ndarray, " verts"]
    points: Points
    face_of: Int[np.ndarray, " scan_faces"]
    """Faces that repeat another share its number."""
    face_source: Int[np.ndarray, " faces"]
    faces: Faces
    turned: Bool[np.ndarray, " faces"]
    """Wound the other way in the scan."""
    graph: Graph
    node_of: Int[np.ndarray, " points"]

    @classmethod
    def of(cls, scan: Scan, body: FittedBody) -> "WeldedScan":
        points = (scan.points - body.origin) / body.size
        _, first, place = np.unique(cube_of(points, WELD_M), return_index=True, return_inverse=True)
        first, point_of = _firsts(first[place])
        points, faces = points[first], point_of[scan.faces]
        face_source, face_of = _firsts(first_copies(points, faces))
        turned = wound_against(points, faces := faces[face_source], body)
        faces[turned] = faces[turned, ::-1]
        graph, node_of = build_graph(points, faces, body.posed)

        inside_out, signs = _orientation(graph, body)
        outward = slice(None, None, -1 if inside_out else 1)
        graph = replace(graph, normals=graph.normals * signs[:, None], faces=graph.faces[:, outward])
        faces, turned = faces[:, outward], turned ^ inside_out
        return cls(scan, first, point_of, points, face_of, face_source, faces, turned, graph, node_of)

    @cached_property
    def colours(self) -> Float[np.ndarray, "points 3"]:
        """Black where the scan has none."""
        return np.zeros_like(self.points) if self.scan.colours is None else self.scan.colours[self.first]

    @property
    def is_mesh(self) -> bool:
        return bool(self.graph.meshed.mean() >= LEAST_MESHED)

    def nodes_of(self, mark: Bool[np.ndarray, " verts"] | None) -> Bool[np.ndarray, " nodes"]:
        marked = self.point_of[:0] if mark is None else self.point_of[mark.astype(bool)]
        return mask_of(self.node_of[marked], len(self.graph))

    def node_marks(self, marks: Marks, joints: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each node: whether it is not this person's, whether it is uncut, and its rigid joint or -1."""
        count = len(self.point_of)
        for name, mark in vars(marks).items():
            if mark is not None and mark.shape != (count,):
                raise OdinError(f"The {name} marks must have one entry for each of the {count:,} vertices.")
        if marks.rigid is not None and marks.rigid.max() >= joints:
            raise OdinError(f"A vertex is marked as rigid on joint {marks.rigid.max()}, of only {joints}.")

        rigid = np.full(len(self.graph), -1)
        if marks.rigid is not None:
            rigid[self.node_of[self.point_of[marks.rigid >= 0]]] = marks.rigid[marks.rigid >= 0]
        foreign = self.nodes_of(marks.scenery) | self.nodes_of(marks.elsewhere)
        return foreign, self.nodes_of(marks.uncut) & ~foreign, np.where(foreign, -1, rigid)

    def numbered(
        self,
        points: Bool[np.ndarray, " points"],
        faces: Bool[np.ndarray, " faces"],
        new_faces: Faces,
        donors: Int[np.ndarray, " new"],
    ) -> Numbering:
        """Of these faces and the new ones, and of those of these points that never were in a face."""
        count, face_source = len(self.point_of), self.face_source[faces]
        new_faces = np.concatenate([self.first, count + np.arange(len(donors))])[new_faces]
        corners = np.vstack([self.scan.faces[face_source], new_faces])
        turned = np.flatnonzero(self.turned[faces])
        corners[turned] = corners[turned, ::-1]
        used = mask_of(corners, count + len(donors))
        used[:count] |= (points & ~mask_of(self.faces, len(points)))[self.point_of]
        source, added = np.flatnonzero(used[:count]), np.flatnonzero(used[count:])
        return Numbering(
            rows=np.concatenate([self.point_of[source], len(points) + added]),
            faces=(np.cumsum(used) - 1)[corners],
            source=np.pad(source, (0, len(added)), constant_values=-1),
            face_source=np.pad(face_source, (0, len(new_faces)), constant_values=-1),
            donor=np.concatenate([source, self.first[donors[added]]]),
        )
