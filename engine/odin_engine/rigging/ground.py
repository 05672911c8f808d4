"""Floors, walls and the tops of plinths, found with the fitted body's help."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import ConvexHull

from odin_engine.geometry.planes import Slab, fullest_slab
from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.geometry.vectors import lengths, unit
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.recognition import Recognition
from odin_engine.rigging.triangles import Points

ON_BODY_M, CLEAR_OF_BODY_M = 0.035, 0.07
"""Most clothes lie within the first of the bare skin, and all but loose ones within the second."""
PLANES, SAMPLES, FEWEST_SAMPLES = 5, 2000, 30
"""How many flat things are looked at (a plinth's top and underside, a floor and two walls), and on how many
points."""
LEAST_PLINTH_M2, LEAST_WALL_M2 = 0.04, 0.3
"""What shows around two feet on a small plinth; and more than the flat side of a bag."""
LEVEL = 0.75
"""The cosine within which a plinth faces as the feet stand."""
FLAT = 0.9
"""The cosine within which a surface lies in a plane."""
STANDING_M = 0.06
"""A thing that comes this near the ground stands on it. The fitted feet may sink as far into it."""
BURIED_M = 0.2
"""A leg that is guessed under a gown may sink less far than this. One under a bust sinks further."""
ROUGHNESS_M = 0.004
"""How far a floor may rise above its slab."""


@dataclass(frozen=True)
class Ground:
    nodes: Bool[np.ndarray, " nodes"]
    up: Float[np.ndarray, " 3"]
    height: float

    def bears(self, points: Points) -> bool:
        return bool((points @ self.up).min() < self.height + STANDING_M)

    def buries(self, points: Points) -> bool:
        return bool(self.nodes.any() and (points @ self.up).min() < self.height - BURIED_M)


def find_ground(graph: Graph, body: FittedBody) -> Ground:
    """With no floor in the scan, the ground is where the body's lowest point is."""
    gaps = body.nearest_bare(graph.places)[0]
    ankles = [body.joint(f"{side}_ankle") for side in SIDES]
    spine = unit(body.pose.joints[body.joint("neck")] - body.pose.joints[ankles].mean(0))
    stance = unit(spine + body.pose.turns[ankles, :, 1].mean(0))
    supports, nodes = _supports(graph, body, gaps > CLEAR_OF_BODY_M, stance), np.zeros(len(graph), bool)
    # The back of a wide skirt or of a cape can be as flat as a wall.
    recognised = Recognition(graph, gaps)
    supports = [
        slab
        for slab in supports
        if slab.normal @ stance > LEVEL
        or not recognised.is_person(slab.holds(graph.places) & (gaps > ON_BODY_M))
    ]
    for slab in supports:
        # A sole is flush with the floor too, but faces the other way.
        facing = graph.normals @ slab.normal
        facing *= np.sign((graph.areas * facing)[slab.holds(graph.places) & (gaps > ON_BODY_M)].sum() + 1e-9)
        flush = np.where(graph.meshed, facing > FLAT, gaps > ON_BODY_M / 2)
        beneath = (graph.places - slab.point) @ slab.normal < slab.half_thickness + ROUGHNESS_M
        nodes |= beneath & (flush | (gaps > ON_BODY_M))
    if floors := [slab for slab in supports if slab.heights(body.bare_posed).min() < STANDING_M]:
        floor = max(floors, key=lambda slab: slab.normal @ stance)
        return Ground(nodes, floor.normal, float(floor.point @ floor.normal))
    up = _resting_side(graph, body, stance)
    return Ground(nodes, up, float((body.bare_posed @ up).min()))


def _resting_side(graph: Graph, body: FittedBody, stance: np.ndarray) -> Float[np.ndarray, " 3"]:
    """Up, for a scan that would stand on the side of its hull below the pelvis, as on a chair's legs."""
    planes = ConvexHull(
        np.vstack([graph.places[:: len(graph) // SAMPLES + 1], body.bare_posed[::8]])
    ).equations
    below = planes[planes[:, :3] @ stance < 0]
    *down, depth = below[np.argmin(below[:, 3] / (below[:, :3] @ stance))]
    up = -np.array(down)
    return up if up @ stance > FLAT and (body.bare_posed @ up).min() < depth + STANDING_M else stance


def _believed(body: FittedBody) -> Points:
    return body.bare_posed[~body.doubted | body.in_part("trunk")]


def _sample(graph: Graph, clear: np.ndarray, rng: np.random.Generator) -> tuple[Points, Points, float]:
    """Points clear of the body, their normals, and the area that each stands for."""
    if not len(graph.faces):
        areas = graph.areas * clear
        points = rng.permutation(graph.places[np.unique(pick_by_weight(areas, SAMPLES, rng))])
        return points, np.zeros_like(points), areas.sum() / len(points)
    # On the faces, since a plinth may be a dozen triangles, whose corners say little of their planes.
    corners = graph.places[graph.faces]
    areas = lengths(face_normals(corners)) / 2 * clear[graph.faces].any(1)
    corners = corners[pick_by_weight(areas, SAMPLES, rng)]
    return points_in(corners, rng), unit(face_normals(corners)), areas.sum() / SAMPLES


def _supports(graph: Graph, body: FittedBody, clear: np.ndarray, stance: np.ndarray) -> list[Slab]:
    """Planes that have the whole person on one side, each with its normal toward them."""
    rng, found = np.random.default_rng(0), []
    points, normals, each = _sample(graph, clear, rng)
    for _ in range(PLANES):
        if len(points) < FEWEST_SAMPLES or each * len(points) < LEAST_PLINTH_M2:
            break
        slab = fullest_slab(points, rng)
        flat, heights = slab.holds(points), (_believed(body) - slab.point) @ slab.normal
        side = np.sign(np.median(heights))
        slab = Slab(slab.point, side * slab.normal, min(slab.half_thickness, ON_BODY_M / 2))
        least = LEAST_PLINTH_M2 if slab.normal @ stance > LEVEL else LEAST_WALL_M2
        # The underside of a robe is flat too, but it faces away, and it is no wider than a plinth.
        is_top = np.mean(normals[flat] @ slab.normal > -0.5) > 0.4 or each * flat.sum() > 3 * LEAST_WALL_M2
        # A slice through another person or a prop is no sheet.
        beside = np.sum(slab.heights(points) < 3 * slab.half_thickness) - np.sum(slab.holds(points))
        is_sheet = np.mean(abs(normals[flat] @ slab.normal) > FLAT) > 0.6 or beside < flat.sum() / 3
        if (
            is_top
            and is_sheet
            and each * flat.sum() > least
            and np.quantile(side * heights, 0.01) > -STANDING_M
        ):
            found.append(slab)
        points, normals = points[~flat], normals[~flat]
    return found
