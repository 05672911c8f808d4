"""Meshes of some of a scan's own faces, with all their layers, and of rebuilt faces that continue them.

Rebuilt faces are painted in an image of their own. Where the scan's texture cannot be read, or is yet to be
found, each takes a speck of the atlas inside one of the scan's faces, and so shows one colour.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from bpy.types import Mesh

from ..arrays import Array
from ..work import Progress, Work
from .colours import SPOT_SHARES
from .drafts import draft
from .layers import Layer, read_integers
from .meshes import move_points, polygon_mesh
from .painting import Painted, paint_rebuilt
from .patchwork import Patchwork, share_out
from .polygons import Polygons, corner_of_vertices, turned_to
from .snapshot import Snapshot
from .welding import first_twins

SOURCE, REBUILT = "odin_source", "odin_rebuilt"
"""Attributes: each vertex's number in the scan's object, or -1, and whether a face was rebuilt."""
_SPECK_RADII = (2e-5, 2e-4)
"""In UV units: far above single precision's steps, so that tangents are sound, and under a texel at 4,096."""
_SPAN_M = 1.75
"""A person's height, which gives the scale closely enough to choose the size of a texel."""


@dataclass(frozen=True)
class Stitched:
    """What one piece of the scan has become."""

    piece: int
    mesh: Mesh
    rows: Array
    """For each of its vertices, the patchwork's."""
    donors: Array
    """For each of its vertices, the piece's that it is or continues."""


def stitch(scan: list[Snapshot], patchwork: Patchwork, scan_colours: Array | None) -> Work[list[Stitched]]:
    """Drafts, for the pieces that have a share of the patchwork."""
    stitched, metre = [], np.ptp(patchwork.rest[:: 1 + len(patchwork.rest) // 10_000], axis=0).max() / _SPAN_M
    for share in share_out(scan, patchwork, scan_colours):
        yield Progress("Stitching the mesh", share.piece / len(scan))
        stitcher = _Stitcher(scan[share.piece], share.patchwork, share.face_donors)
        mesh = yield from stitcher.draft_mesh(float(metre))
        stitched.append(Stitched(share.piece, mesh, share.rows[stitcher.rows], stitcher.donors))
    return stitched


class _Stitcher:
    """Builds the mesh of one piece's share."""

    def __init__(self, piece: Snapshot, patchwork: Patchwork, face_donors: Array) -> None:
        own = len(patchwork.faces) - len(face_donors)
        source, donors, rebuilt = patchwork.source, patchwork.donor.copy(), patchwork.faces[own:]
        piece = piece.wound_as(patchwork.face_source[:own], source[patchwork.faces[:own, 0]])
        self.piece, self.patchwork, self.rebuilt, self.face_donors = piece, patchwork, rebuilt, face_donors
        self.corners, own_polygons = self._own_polygons(patchwork.face_source[:own], patchwork.faces[:own])
        self.own_count = len(own_polygons.sizes)
        polygons = Polygons(
            np.concatenate([own_polygons.vertices, rebuilt.ravel()]),
            np.concatenate([own_polygons.sizes, np.full(len(rebuilt), 3, np.int32)]),
        )
        # A rebuilt face may join this piece to another, whose layers are not these.
        foreign = (donors[rebuilt] < 0) | (donors[rebuilt] >= len(piece.points))
        donors[rebuilt[foreign]] = np.broadcast_to(face_donors[:, None], rebuilt.shape)[foreign]

        twins = self._twins(polygons, source)
        is_first, first_source = twins == np.arange(len(twins)), np.arange(len(piece.points))
        first_source[source[source >= 0]] = source[twins[source >= 0]]
        self.rows, self.is_welded = np.flatnonzero(is_first), not is_first.all()
        self.source, self.donors = source[self.rows], first_source[donors[self.rows]]
        numbers = (np.cumsum(is_first, dtype=np.int32) - 1)[twins]
        self.polygons = Polygons(numbers[polygons.vertices], polygons.sizes)

    def _own_polygons(self, triangles: Array, faces: Array) -> tuple[Array, Polygons]:
        """The piece's corner for each of theirs. What is left of a polygon that was cut is triangles."""
        polygons, corners = self.piece.polygons, self.piece.triangle_corners.take(triangles, 0)
        if len(polygons.vertices) == 3 * len(polygons.sizes):
            return corners.ravel(), Polygons(faces.ravel(), np.full(len(faces), 3, np.int32))
        vertices = np.zeros(len(polygons.vertices), faces.dtype)
        vertices[corners] = faces
        owners = polygons.polygon_of(corners[:, 0])
        agreeing = (vertices[corners] == faces).all(axis=1)
        whole = np.bincount(owners[agreeing], minlength=len(polygons.sizes)) == polygons.sizes - 2
        kept, left = np.flatnonzero(np.repeat(whole, polygons.sizes)), ~whole[owners]
        corners = np.concatenate([kept, corners[left].ravel()])
        vertices = np.concatenate([vertices[kept], faces[left].ravel()])
        sizes = np.concatenate([polygons.sizes[whole], np.full(left.sum(), 3, np.int32)])
        # In the scan's order, on which the meaning of its custom normals depends.
        owners = np.concatenate([np.flatnonzero(whole), owners[left]])
        order = np.argsort(np.repeat(owners, sizes), kind="stable")
        return corners[order], Polygons(vertices[order], sizes[np.argsort(owners, kind="stable")])

    def _twins(self, polygons: Polygons, source: Array) -> Array:
        piece = self.piece
        alone = np.flatnonzero(np.bincount(piece.corner_edges)[piece.corner_edges] == 1)
        on_border = np.zeros(len(piece.points), bool)
        on_border[piece.polygons.vertices[alone]] = True
        on_border = on_border[source] & (source >= 0)
        if not on_border.any():
            return np.arange(len(source), dtype=np.int32)
        layers = [layer.values[source] for layer in piece.layers if layer.domain == "POINT"]
        return first_twins(polygons, on_border, [self.patchwork.scanned, self.patchwork.rest, *layers])

    @cached_property
    def _places(self) -> Array:
        triangles = self.piece.polygons.vertices[self.piece.triangle_corners]
        return corner_of_vertices(triangles, len(self.piece.points))

    @cached_property
    def _donor_triangles(self) -> Array:
        """(rebuilt faces, 3): the corners of the triangle where each one's donor was sampled."""
        return turned_to(self.piece.triangle_corners, self._places[self.face_donors])

    @cached_property
    def _keeps_edge(self) -> Array:
        """For each of the piece's corners here, whether the next is the one that followed it there."""
        following = self.corners[self.polygons.next_corners[: len(self.corners)]]
        return following == self.piece.polygons.next_corners[self.corners]

    @property
    def _rebuilt_corners(self) -> Array:
        """The mesh's vertex at each corner of the rebuilt faces."""
        return self.polygons.vertices[len(self.corners) :]

    @property
    def _continues(self) -> bool:
        """Whether there are rebuilt faces, and faces of the piece for them to take after."""
        return len(self.rebuilt) > 0 and len(self.piece.triangle_corners) > 0

    def draft_mesh(self, metre: float) -> Work[Mesh]:
        piece, patchwork = self.piece, self.patchwork
        painted = None
        if self._continues:
            painted = yield from paint_rebuilt(piece, patchwork, self._donor_triangles[:, 0], metre)
        polygons = yield from self.polygons.with_edges()
        mesh = draft(polygon_mesh(piece.name, patchwork.rest.take(self.rows, 0), polygons))
        for material in (*piece.materials, *(painted.materials if painted else ())):
            mesh.materials.append(material)
        for place, layer in enumerate(piece.layers):
            yield Progress("Copying UVs and colours", place / len(piece.layers))
            if layer.domain == "POINT" or len(self.corners) or (self._continues and layer.domain != "EDGE"):
                layer.holding(self._values(layer, mesh, painted)).write(mesh)
        if painted:
            slots = read_integers(mesh, "material_index")
            slots = slots.clip(0, len(piece.materials) - 1) if len(slots) else np.zeros(len(mesh.polygons))
            slots[self.own_count + painted.faces] = painted.slots
            Layer("material_index", "FACE", "INT", slots).write(mesh)
        Layer(SOURCE, "POINT", "INT", self.source).write(mesh)
        if len(self.rebuilt):
            Layer(REBUILT, "FACE", "BOOLEAN", np.arange(len(mesh.polygons)) >= self.own_count).write(mesh)
        piece.active.choose_in(mesh)
        if piece.normals is not None and len(self.corners):
            yield Progress("Setting the normals", 0.0)
            self._set_normals(mesh, piece.normals)
        return mesh

    def _values(self, layer: Layer, mesh: Mesh, painted: Painted | None) -> Array:
        piece, values = self.piece, layer.values
        if layer.domain == "POINT":
            return self._painted_in(layer, values.take(self.donors, 0), np.arange(len(self.rows)))
        if layer.domain == "EDGE":
            return self._edge_values(values, mesh)
        if layer.domain == "FACE":
            corners = self.corners[self.polygons.starts[: self.own_count]]
            corners = np.concatenate([corners, self._donor_triangles[:, 0]]) if self._continues else corners
            return values[piece.polygons.polygon_of(corners)]
        if not self._continues:
            return values.take(self.corners, 0)
        if layer.is_uv_map:
            added = _specks(values[self._donor_triangles], self.patchwork.rest[self.rebuilt])
            if painted:
                added[painted.faces] = painted.uvs
            added = added.reshape(-1, 2)
        else:
            corners = piece.triangle_corners.ravel()[self._places[self.donors[self._rebuilt_corners]]]
            added = self._painted_in(layer, values[corners], self._rebuilt_corners)
        return np.concatenate([values.take(self.corners, 0), added.astype(values.dtype)])

    def _painted_in(self, layer: Layer, values: Array, vertices: Array) -> Array:
        if layer.name == self.piece.painted and self.patchwork.colours is not None:
            rebuilt = self.source[vertices] < 0
            values[rebuilt, :3] = self.patchwork.colours[self.rows[vertices[rebuilt]]]
        return values

    def _edge_values(self, values: Array, mesh: Mesh) -> Array:
        """Zero on the new edges: those of rebuilt faces, and the diagonals of polygons that were cut."""
        kept = np.flatnonzero(self._keeps_edge)
        copied = np.zeros((len(mesh.edges), values.shape[1]), values.dtype)
        copied[read_integers(mesh, ".corner_edge")[kept]] = values[
            self.piece.corner_edges[self.corners[kept]]
        ]
        return copied

    def _set_normals(self, mesh: Mesh, scan_normals: Array) -> None:
        """Blender stores custom normals relative to the faces, so they follow the mesh to its rest pose.

        A zero stands for Blender's own normal, which the rim of a rebuilt patch takes so as to show no seam.
        """
        at_rim = np.zeros(len(self.rows), bool)
        at_rim[self._rebuilt_corners] = True
        if (relative := self.piece.relative_normals) and not self.is_welded:
            # Many times as fast as setting them, and right wherever a vertex has the faces that it had.
            before = np.bincount(self.piece.polygons.vertices, minlength=len(self.piece.points))[self.donors]
            at_rim |= np.bincount(self.polygons.vertices, minlength=len(self.rows)) != before
            at_rim[self.polygons.vertices[: len(self.corners)][~self._keeps_edge]] = True
            relative.holding(self._off_the_rim(relative.values, at_rim)).write(mesh)
            return
        normals = self._off_the_rim(scan_normals, at_rim)
        normals /= np.sqrt(np.einsum("na,na->n", normals, normals)).clip(1e-12)[:, None]
        scanned = self.patchwork.scanned[self.rows]
        move_points(mesh, scanned - scanned[0])
        mesh.normals_split_custom_set(normals)
        move_points(mesh, self.patchwork.rest.take(self.rows, 0))

    def _off_the_rim(self, corner_values: Array, at_rim: Array) -> Array:
        values = np.pad(corner_values.take(self.corners, 0), ((0, self.rebuilt.size), (0, 0)))
        values[at_rim[self.polygons.vertices]] = 0
        return values


def _specks(donor_uvs: Array, faces: Array) -> Array:
    """(faces, 3, 2): equilateral triangles inside the donors', with V up the body so that tangents agree."""
    sides = np.roll(donor_uvs, -1, axis=1) - donor_uvs
    twice_area = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
    room = SPOT_SHARES.min() * twice_area / np.linalg.norm(sides, axis=2).max(axis=1).clip(1e-12)
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    outward = faces[:, 0] - faces.mean(axis=1)
    first = np.arctan2(outward[:, 2], np.cross(normals, outward)[:, 2])
    angles = first[:, None] + np.arange(3) * 2 * np.pi / 3
    around = room.clip(*_SPECK_RADII)[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], axis=2)
    return (SPOT_SHARES @ donor_uvs)[:, None] + around
