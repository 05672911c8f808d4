"""Triangles that close every rim.

Rims that face each other are joined by rungs, like a ladder. Whichever rungs are chosen, what is left is a
set of polygons, so a poor choice can cost smoothness but never leaves a hole.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import cKDTree

from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.rims import Rims
from odin_engine.rigging.triangles import Faces, Points, among, edge_keys

LONGEST_RUNG_M, RUNG_SPACING_M = 0.06, 0.008
"""Two of the body's largest quads; and about one of its smallest."""
HEADING_REACH_M, NORMAL_REACH_M = 0.012, 0.015
"""In pairing corners, headings or normals at a right angle count as about this much distance."""
STRAIGHTENING_M = 0.012
"""A rim's heading is taken over this length each way, past its teeth."""
THROUGH, UNLIKE = 0.6, 1.0
"""A rung goes through the surface if its cosines to the two inward normals sum to the first. Rims are unlike
if the logarithms of their lengths differ by the second."""
MOST_CORNERS = 28
"""The best triangulation takes cubic time, so a larger polygon is first cut into smaller ones."""
COMPACTNESS = 0.04
"""What a triangle's squared sides cost beside its area. It breaks ties in a flat polygon."""


def find_rungs(rims: Rims, points: Points, normals: Points, sides: np.ndarray) -> Int[np.ndarray, "rungs 2"]:
    """Pairs of corners that are each other's nearest among those that run the other way."""
    count = len(rims.vertex)
    places, along, perimeter = points[rims.vertex], np.empty(count), np.empty(count)
    headings = np.empty((count, 3))
    for corners in rims.loops():
        walked = np.cumsum(lengths(places[corners] - np.roll(places[corners], 1, 0)) + 1e-12)
        along[corners], perimeter[corners] = walked, walked[-1]
        reach = min(STRAIGHTENING_M, walked[-1] / 8)
        ahead, behind = (np.searchsorted(walked, (walked + step) % walked[-1]) for step in (reach, -reach))
        headings[corners] = unit(places[corners[ahead]] - places[corners[behind - 1]])
    spaced = np.unique(
        rims.loop.astype(np.int64) * 2**32 + (along / RUNG_SPACING_M).astype(int), return_index=True
    )[1]
    spaced = spaced[perimeter[spaced] > 5 * RUNG_SPACING_M]
    if len(spaced) < 2:
        return np.empty((0, 2), int)

    def features(way: int) -> np.ndarray:
        vertex, heading = rims.vertex[spaced], way * HEADING_REACH_M * headings[spaced]
        return np.column_stack([places[spaced], heading, NORMAL_REACH_M * normals[vertex], sides[vertex]])

    gaps, near = cKDTree(features(1)).query(features(-1), min(16, len(spaced)))
    ours, theirs = spaced[:, None], spaced[near]
    across = places[theirs] - places[ours]
    round_about = abs(along[ours] - along[theirs])
    round_about = np.minimum(round_about, perimeter[ours] - round_about)
    allowed = (rims.loop[ours] != rims.loop[theirs]) | (round_about > 4 * lengths(across) + 0.02)
    allowed &= (gaps < LONGEST_RUNG_M) & (dots(headings[ours], headings[theirs]) < 0.2)
    # Across the hole, and not back across the surface.
    inward = np.cross(normals[rims.vertex], headings)
    allowed &= dots(inward[ours] - inward[theirs], unit(across)) > -0.2
    # A small hole in one side of thin cloth and a large one in the other would make a tunnel.
    facing, ratios = normals[rims.vertex], perimeter[ours] / perimeter[theirs]
    is_through = dots(facing[ours] - facing[theirs], unit(across)) < -THROUGH
    allowed &= (dots(facing[ours], facing[theirs]) > -0.5) & ~(is_through & (abs(np.log(ratios)) > UNLIKE))
    own = np.arange(len(spaced))
    best = np.where(allowed.any(1), near[own, allowed.argmax(1)], own)
    mutual = (best[best] == own) & (own < best)
    return spaced[np.column_stack([own, best])[mutual]]


def triangulated(rims: Rims, points: Points, taken: Int[np.ndarray, " edges"]) -> Faces:
    """`taken` is the sorted keys of edges that exist already, and that a third face must not share."""
    by_size: dict[int, list[np.ndarray]] = defaultdict(list)
    waiting = [rims.vertex[corners] for corners in rims.loops()]
    while waiting:
        polygon = waiting.pop()
        if len(polygon) > MOST_CORNERS:
            anchors = np.linspace(0, len(polygon), min(MOST_CORNERS, len(polygon) // 3) + 1).astype(int)
            closed = np.append(polygon, polygon[0])
            waiting += [closed[start : end + 1] for start, end in pairwise(anchors)]
            polygon = polygon[anchors[:-1]]
        if len(polygon) > 2:
            by_size[len(polygon)].append(polygon)
    found = [_least_area(np.array(polygons), points, taken) for polygons in by_size.values()]
    faces = np.vstack([np.empty((0, 3), int), *found])
    return faces[(faces != np.roll(faces, 1, 1)).all(1)]


def _least_area(polygons: Int[np.ndarray, "polygons corners"], points: Points, taken: np.ndarray) -> Faces:
    """By dynamic programming over the chords, for all the polygons of one size at once."""
    count, size = polygons.shape
    places = points[polygons]
    squares = ((places[:, :, None] - places[:, None]) ** 2).sum(-1)
    keys = edge_keys(polygons[:, :, None], polygons[:, None])
    doubled = among(keys, taken)
    cost: Float[np.ndarray, "polygons corners corners"] = np.zeros((count, size, size))
    apex = np.zeros((count, size, size), int)
    for span in range(2, size):
        start = np.arange(size - span)[:, None]
        end, between = start + span, start + np.arange(1, span)
        a, b, c = squares[:, start, between], squares[:, between, end], squares[:, start, end]
        areas = np.sqrt((4 * a * b - (a + b - c) ** 2).clip(0)) / 4
        totals = cost[:, start, between] + cost[:, between, end] + areas + COMPACTNESS * (a + b + c)
        start, end = start[:, 0], end[:, 0]
        cost[:, start, end] = totals.min(-1) + doubled[:, start, end]
        apex[:, start, end] = start + 1 + totals.argmin(-1)
    faces, chords = [], np.column_stack([np.arange(count), np.zeros(count, int), np.full(count, size - 1)])
    while len(chords):
        polygon, start, end = chords.T
        middle = apex[polygon, start, end]
        faces.append(polygons[polygon[:, None], np.column_stack([start, middle, end])])
        chords = np.vstack(
            [np.column_stack([polygon, start, middle]), np.column_stack([polygon, middle, end])]
        )
        chords = chords[chords[:, 2] - chords[:, 1] > 1]
    return np.vstack(faces)
