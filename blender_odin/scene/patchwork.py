"""A scan's own faces and rebuilt ones as the engine gives them, and which go to each of the scan's pieces."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from .snapshot import Snapshot


@dataclass(frozen=True)
class Patchwork:
    """The engine's character or scenery. Sources and donors count through all the scan's pieces."""

    scanned: Array
    """The vertices in world space, as the scan stands."""
    rest: Array
    """Where the mesh is to have them."""
    faces: Array
    source: Array
    face_source: Array
    donor: Array
    colours: Array | None = None
    """Linear RGB, painted in where it was rebuilt."""


@dataclass(frozen=True)
class Share:
    """What goes to one piece, numbered as that piece is. Its rebuilt faces come last."""

    piece: int
    patchwork: Patchwork
    rows: Array
    """For each of its vertices, the whole patchwork's."""
    face_donors: Array
    """For each rebuilt face, the piece's vertex whose look it takes."""


def share_out(scan: list[Snapshot], patchwork: Patchwork, scan_colours: Array | None) -> Iterator[Share]:
    """Among the pieces that have any of it. A rebuilt face goes to its donor's."""
    rebuilt = np.flatnonzero(patchwork.face_source < 0)
    if patchwork.colours is None and scan_colours is not None:
        patchwork = replace(patchwork, colours=scan_colours[patchwork.donor])
    face_donors = _face_donors(patchwork, patchwork.faces[rebuilt], scan_colours)
    if len(scan) == 1:
        yield Share(0, patchwork, np.arange(len(patchwork.source)), face_donors)
        return
    point_starts = np.cumsum([0, *(len(piece.points) for piece in scan)])
    triangle_starts = np.cumsum([0, *(len(piece.triangle_corners) for piece in scan)])
    by_piece = zip(
        _by_piece(patchwork.source, point_starts),
        _by_piece(patchwork.face_source, triangle_starts),
        _by_piece(face_donors, point_starts),
        strict=True,
    )
    for index, (own_rows, own_faces, patches) in enumerate(by_piece):
        faces, first_point = np.concatenate([own_faces, rebuilt[patches]]), point_starts[index]
        if len(own_rows) or len(faces):
            rows, part = _part_of(patchwork, own_rows, faces, first_point, triangle_starts[index])
            yield Share(index, part, rows, face_donors[patches] - first_point)


def _by_piece(numbers: Array, starts: Array) -> list[Array]:
    """For each piece, where these numbers lie in its range."""
    order = np.argsort(numbers, kind="stable")
    return [
        np.sort(rows, kind="stable")
        for rows in np.split(order, np.searchsorted(numbers[order], starts))[1:-1]
    ]


def _part_of(
    whole: Patchwork, own_rows: Array, faces: Array, first_point: int, first_triangle: int
) -> tuple[Array, Patchwork]:
    """These vertices and faces with the rows that they need, numbered as their piece of the scan is."""
    # Pages of these that are never touched cost nothing, so a scan in many pieces takes no longer.
    is_used, numbers = np.zeros(len(whole.source), bool), np.empty(len(whole.source), np.int32)
    corners = whole.faces[faces]
    is_used[own_rows] = True
    rows = np.concatenate([own_rows, np.unique(corners[~is_used[corners]])])
    numbers[rows] = np.arange(len(rows))
    source = np.concatenate([whole.source[own_rows] - first_point, np.full(len(rows) - len(own_rows), -1)])
    return rows, Patchwork(
        whole.scanned[rows],
        whole.rest[rows],
        numbers[corners],
        source,
        (whole.face_source[faces] - first_triangle).clip(-1),
        whole.donor[rows] - first_point,
        None if whole.colours is None else whole.colours[rows],
    )


def _face_donors(patchwork: Patchwork, faces: Array, scan_colours: Array | None) -> Array:
    """Of its corners' donors, the one nearest in colour to the face."""
    donors = patchwork.donor[faces]
    if patchwork.colours is None or scan_colours is None:
        return np.sort(donors, axis=1)[:, 1]
    errors = np.abs(scan_colours[donors] - patchwork.colours[faces].mean(axis=1, keepdims=True)).sum(axis=2)
    return donors[np.arange(len(faces)), errors.argmin(axis=1)]
