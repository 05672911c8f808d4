"""Splats drawn straight into a mesh's texture, each as it looks along the surface's normal.

That keeps their finest detail, which is lost to the vertices of any surface made through them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Mesh
from mathutils.bvhtree import BVHTree

from ..arrays import Array, read
from ..scene.charts import cells_of_boxes, covered
from ..work import Progress, Work
from .splat_views import LARGEST_SPLAT_M, Gaussians

_FAINTEST = 0.02
"""A splat is drawn out to where its opacity falls to this, and no more is drawn where so little shows."""
_BLUR_TEXELS = 0.45
"""The deviation that is added to each, so that none falls between texels."""
_LAYERS = 48
"""Splats at about one height are blended in no order, which spares sorting what lands on each texel."""
_FRAGMENTS_AT_ONCE, _TRIANGLES_AT_ONCE = 500_000, 1000
_NOWHERE = 1e3
"""In metres: the place of a texel that no face has."""
_WIDEST_TEXELS = 60
"""Half a splat's width. A sliver of the atlas could stretch it over everything."""


@dataclass(frozen=True)
class _Footprints:
    """A row for each splat, from the outermost in."""

    centres: Array
    frames: Array
    """(splats, 3, 3): from a step off the centre to deviations across the surface, and reaches along it."""
    opacities: Array
    colours: Array
    corners: Array
    spans: Array
    """The first texel of its box, and the box's size."""


def draw_splats(mesh: Mesh, to_metres: float, splats: Gaussians, reach: float, under: Array) -> Work[Array]:
    """The image `under` with the splats over it that are within `reach` metres of the mesh. In sRGB."""
    size, loops = len(under), read(mesh.loop_triangles, "loops", 3, np.int32)
    faces = read(mesh.loop_triangles, "vertices", 3, np.int32)
    points, uvs = (
        to_metres * read(mesh.vertices, "co", 3),
        size * read(mesh.uv_layers[0].uv, "vector", 2)[loops],
    )
    places = np.full((3, size * size), _NOWHERE, np.float32)
    for start in range(0, len(faces), _TRIANGLES_AT_ONCE):
        batch = slice(start, start + _TRIANGLES_AT_ONCE)
        texels = covered(uvs[batch], size, margin=2)
        texel = size * texels.rows + texels.columns
        # A face's margin gives way to its neighbour.
        free = (texels.shares.min(axis=1) > 1e-6) | (places[0, texel] == _NOWHERE)
        places[:, texel[free]] = texels.blend(points[faces[batch]])[free].T
    yield Progress("Drawing the splats", 0.7)
    found = _footprints(splats, points, faces, read(mesh.vertex_normals, "vector", 3), uvs, reach, size)
    colours, showing = np.zeros((size * size, 3), np.float32), np.ones(size * size, np.float32)
    depths = np.zeros(size * size, np.float32)
    ends = np.cumsum(found.spans.prod(axis=1))
    step = min(_FRAGMENTS_AT_ONCE, ends[-1] // _LAYERS + 1) if len(ends) else 1
    for rows in np.split(np.arange(len(ends)), np.flatnonzero(np.diff(ends // step)) + 1):
        owners, texel, depth = _fragments(found, rows, places, showing, size)
        np.add.at(depths, texel, depth)
        total, shown = depths[texel], showing[texel]
        left = np.exp(-total)
        for channel, values in zip(colours.T, found.colours.T, strict=True):
            np.add.at(channel, texel, shown * (1 - left) * depth / total * values[owners])
        showing[texel], depths[texel] = shown * left, 0
    return (colours + showing[:, None] * under.reshape(-1, 3)).reshape(under.shape)


def _footprints(
    splats: Gaussians, points: Array, faces: Array, normals: Array, uvs: Array, reach: float, size: int
) -> _Footprints:
    tree: Any = BVHTree.FromPolygons(points.tolist(), faces.tolist(), all_triangles=True)
    widths = np.linalg.norm(splats.axes, axis=1).max(axis=1)
    rows = np.flatnonzero((splats.opacities > _FAINTEST) & (widths < LARGEST_SPLAT_M))
    hits = (tree.find_nearest(centre, reach)[2] for centre in splats.centres[rows].tolist())
    under = np.fromiter((-1 if face is None else face for face in hits), int, len(rows))
    rows, under = rows[under >= 0], under[under >= 0]
    centres, axes, opacities = splats.centres[rows], splats.axes[rows], splats.opacities[rows]

    # Along the smooth normal, so that splats over neighbouring faces meet as they do in space.
    corners = points[faces]
    sides = corners[:, 1:] - corners[:, :1]
    to_face = np.linalg.pinv(sides.swapaxes(1, 2), 1e-4)[under]
    offsets = centres - corners[under, 0]
    shares = np.einsum("nab,nb->na", to_face, offsets).clip(0, 1)
    up = np.einsum(
        "nk,nkc->nc", np.column_stack([(1 - shares.sum(axis=1)).clip(0), shares]), normals[faces[under]]
    )
    up /= np.linalg.norm(up, axis=1, keepdims=True).clip(1e-12)
    flat = np.cross(sides[:, 0], sides[:, 1])[under]
    flat /= np.linalg.norm(flat, axis=1, keepdims=True).clip(1e-20)
    rise = flat / np.einsum("nc,nc->n", flat, up).clip(0.3)[:, None]
    to_texels = (uvs[:, 1:] - uvs[:, :1]).swapaxes(1, 2)[under] @ to_face
    to_texels = to_texels - (to_texels @ up[..., None]) * rise[:, None]
    middles = uvs[under, 0] + np.einsum("nab,nb->na", to_texels, offsets)

    # The rows of the inverse of the covariance's Cholesky factor.
    u, v = (to_texels @ axes).swapaxes(0, 1)
    uu, uv, vv = ((a * b).sum(axis=1, keepdims=True) for a, b in ((u, u), (u, v), (v, v)))
    uu, vv = uu + _BLUR_TEXELS**2, vv + _BLUR_TEXELS**2
    second = (to_texels[:, 1] - uv / uu * to_texels[:, 0]) / np.sqrt((vv - uv**2 / uu).clip(1e-6))
    frames = np.stack([to_texels[:, 0] / np.sqrt(uu), second, up / reach], axis=1)
    radii = np.sqrt(np.hstack([uu, vv]) * 2 * np.log(opacities / _FAINTEST)[:, None]).clip(0, _WIDEST_TEXELS)
    low, high = (np.rint(middles + way * radii).clip(0, size).astype(np.int32) for way in (-1, 1))
    order = np.argsort(-np.einsum("nc,nc->n", offsets, rise))
    values = (each[order].astype(np.float32) for each in (centres, frames, opacities, splats.colours[rows]))
    return _Footprints(*values, *(each[order] for each in (low, high - low)))


def _fragments(
    found: _Footprints, rows: Array, places: Array, showing: Array, size: int
) -> tuple[Array, ...]:
    """Each splat that shows on a texel, that texel, and the splat's optical depth there."""
    owners, columns, lines = cells_of_boxes(found.spans[rows])
    texel = (found.corners[rows] @ np.array([1, size], np.int32))[owners] + columns + size * lines
    open_ = np.flatnonzero(showing[texel] > _FAINTEST)
    counts, texel = np.bincount(owners[open_], minlength=len(rows)), texel[open_]

    def each(values: Array) -> Array:
        return np.repeat(values, counts)

    # By the texel's own place, so that a splat does not spill onto the next island of the atlas.
    steps = [axis[texel] - each(centre) for axis, centre in zip(places, found.centres[rows].T, strict=True)]
    u, v, height = (
        sum(step * each(part) for step, part in zip(steps, row, strict=True))
        for row in found.frames[rows].transpose(1, 2, 0)
    )
    opacity = each(found.opacities[rows]) * np.exp(-(u * u + v * v) / 2)
    kept = np.flatnonzero((opacity > _FAINTEST / 2) & (np.abs(height) < 1.5))
    return each(rows)[kept], texel[kept], -np.log1p(-opacity[kept].clip(0, 0.99))
