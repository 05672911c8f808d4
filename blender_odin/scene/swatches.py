"""The weave and pattern of a garment, cut from the scan's texture, for rebuilt faces to wear."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..work import Progress, Work
from .charts import area_vectors, covered, facing, seen_from
from .colours import Texture, srgb_from_linear

_WIDTH_M, _TEXELS = 0.09, 96
"""Two repeats of a plaid, and no more than the front of a thigh shows."""
_REACH = 0.7
"""In widths from its middle. A triangle whose first corner is farther hardly shows."""
_TRIED, _CONSIDERED = 12, 4000
"""How many places are cut, and among how many faces they are chosen."""
_LEAST_FACING, _LEAST_COVER = 0.85, 0.9
_BLOCKS, _MOST_BLOTCH = 6, 0.06
"""A swatch is refused if one of its 6 by 6 blocks stands out by this much sRGB: a button, a hem or an eye."""
_TINT = 0.05
"""The pattern fades out between this difference of hue, in sRGB, and twice it: a hand wears no grey plaid."""
ALIKE = 0.12
"""Colours nearer than this in sRGB are one garment's."""


@dataclass(frozen=True)
class Swatch:
    colour: Array
    pattern: Array
    """What it adds to its shading, in sRGB."""
    texel: float

    def at(self, places: Array, colours: Array) -> Array:
        """What to add to these colours, at places as `seen_from` gives them. Mirrored, it tiles."""
        unlike: Array = colours - self.colour.astype(np.float32)
        tints = np.abs(unlike[:, 0] - unlike[:, 1]) + np.abs(unlike[:, 1] - unlike[:, 2])
        steps = np.floor(places / self.texel).astype(np.int32) % (2 * _TEXELS)
        columns, rows = np.minimum(steps, 2 * _TEXELS - 1 - steps).T
        return (2 - tints / _TINT).clip(0, 1)[:, None] * self.pattern[rows, columns]


@dataclass(frozen=True)
class Cloth:
    """The scan's own triangles that show one texture."""

    points: Array
    colours: Array
    """Of the points, in linear RGB."""
    faces: Array
    corners: Array
    """The rows of `uvs`."""
    uvs: Array
    texture: Texture
    metre: float

    def swatch(self, colour: Array, near: Array) -> Work[Swatch | None]:
        """The evenest of this colour, from around these points."""
        some = self.faces[:: 1 + len(self.faces) // _CONSIDERED]
        corners = self.points[some]
        middles, ways = corners.mean(axis=1), facing(area_vectors(corners))
        alike = np.linalg.norm(srgb_from_linear(self.colours[some]).mean(axis=1) - colour, axis=1) < ALIKE
        places = np.flatnonzero(alike & (ways.max(axis=1) > _LEAST_FACING))
        if not len(places):
            return None
        gaps = np.linalg.norm(middles[places, None] - near[:: 1 + len(near) // 50], axis=2).min(axis=1)
        places = places[np.argsort(gaps)[: 1 + len(places) // 2]]
        cuts: list[tuple[float, Array]] = []
        for place in places[:: 1 + len(places) // _TRIED]:
            yield Progress("Looking at the texture", len(cuts) / _TRIED)
            cuts.append(self._cut(middles[place], ways[place].argmax()))
        blotch, pattern = min(cuts, key=lambda cut: cut[0])
        return Swatch(colour, pattern, _WIDTH_M * self.metre / _TEXELS) if blotch < _MOST_BLOTCH else None

    @cached_property
    def _first_corners(self) -> Array:
        return np.ascontiguousarray(self.points.take(self.faces[:, 0], 0).T, np.float32)

    def _cut(self, middle: Array, way: Array) -> tuple[float, Array]:
        """How blotched it is there, and the pattern."""
        width, first = _WIDTH_M * self.metre, self._first_corners
        near = np.flatnonzero(np.abs(first[2] - np.float32(middle[2])) < _REACH * width)
        near = near[(np.abs(first[:2, near] - middle[:2, None]) < _REACH * width).all(axis=0)]
        corners = (self.points[self.faces[near]] - middle).astype(np.float32)
        shown = facing(area_vectors(corners))[:, way] > 0
        texels = covered(_TEXELS * (seen_from(way, corners[shown]) / width + 0.5), _TEXELS)
        known, pattern = np.zeros((_TEXELS, _TEXELS), bool), np.zeros((_TEXELS, _TEXELS, 3), np.float32)
        known[texels.rows, texels.columns] = True
        if known.mean() < _LEAST_COVER:
            return np.inf, pattern
        uvs = texels.blend(self.uvs[self.corners[near[shown]]])
        pattern[texels.rows, texels.columns] = srgb_from_linear(self.texture.colours_at(uvs).clip(0, 1))
        x, y = np.argwhere(known).T / _TEXELS
        shading = np.column_stack([x**0, x, y, x * x, x * y, y * y])
        pattern[known] -= shading @ np.linalg.lstsq(shading, pattern[known], rcond=None)[0]
        blocks = pattern.reshape(_BLOCKS, -1, _BLOCKS, _TEXELS // _BLOCKS, 3).mean(axis=(1, 3))
        return float(np.linalg.norm(blocks, axis=2).max() + (1 - known.mean()) * _MOST_BLOTCH), pattern
