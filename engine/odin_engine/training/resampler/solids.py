"""Random solids as signed distances: smooth creatures, sharp-edged parts and thin craft."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from jaxtyping import Float
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor

Solid = Callable[[Float[Tensor, "3 points"]], Float[Tensor, " points"]]
"""Negative inside, and near the surface roughly the distance to it."""


def column(values: np.ndarray) -> Float[Tensor, "3 1"]:
    return torch.tensor(values, dtype=torch.float32)[:, None]


def length(vectors: Float[Tensor, "dims points"]) -> Float[Tensor, " points"]:
    return (vectors.square().sum(0) + 1e-12).sqrt()


def between(rng: Generator, low: float, high: float) -> float:
    """A draw in which every octave is as likely as another."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def placed(solid: Solid, centre: np.ndarray, rng: Generator, square: bool = False) -> Solid:
    """The solid moved, and turned at random or, if `square`, by right angles."""
    turn = np.eye(3)[rng.permutation(3)] if square else Rotation.from_quat(rng.normal(size=4)).as_matrix()
    matrix, origin = torch.tensor(turn, dtype=torch.float32), column(centre)
    return lambda p: solid(matrix @ (p - origin))


def union(first: Solid, second: Solid, fillet: float = 0.0) -> Solid:
    def distance(p: Tensor) -> Tensor:
        a, b = first(p), second(p)
        least = torch.minimum(a, b)
        return least - (fillet - (a - b).abs()).relu().square() / (4 * fillet) if fillet else least

    return distance


def without(solid: Solid, tool: Solid) -> Solid:
    return lambda p: torch.maximum(solid(p), -tool(p))


def ellipsoid(radii: np.ndarray) -> Solid:
    inverse = column(1 / radii)

    def distance(p: Tensor) -> Tensor:
        level = length(p * inverse)
        return level * (level - 1) / length(p * inverse**2)

    return distance


def limb(start: np.ndarray, end: np.ndarray, start_radius: float, end_radius: float) -> Solid:
    origin, axis = column(start), column(end - start)

    def distance(p: Tensor) -> Tensor:
        along = (axis.T @ (p - origin) / axis.square().sum()).clamp(0, 1)
        return length(p - origin - axis * along) - start_radius - (end_radius - start_radius) * along[0]

    return distance


def prism(rng: Generator, half: np.ndarray) -> Solid:
    """A box, cylinder or polygonal prism, perhaps tapered, perhaps with rounded rims."""
    sides = int(rng.choice([0, 0, 0, 3, 4, 4, 4, 4, 6]))
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    walls = torch.tensor(np.stack([np.cos(angles), np.sin(angles)], 1), dtype=torch.float32)
    offsets = column(np.resize(half[:2], sides))
    taper = rng.uniform(0, 0.8) * min(1, half[0] / half[2]) * (rng.random() < 0.35)
    wedge = rng.uniform(0, 1) * min(1, half[2] / half[0]) * (rng.random() < 0.35)
    rounding = rng.uniform(0.1, 1) * min(half.min(), 0.06) * (rng.random() < 0.4)

    def distance(p: Tensor) -> Tensor:
        wall = (walls @ p[:2] - offsets).amax(0) if sides else length(p[:2]) - half[0]
        sunk = torch.stack([wall + taper * p[2], p[2].abs() - half[2] + wedge * p[0]]) + rounding
        return length(sunk.relu()) + sunk.amax(0).clamp_max(0) - rounding

    return distance


def ring(radius: float, thickness: float) -> Solid:
    return lambda p: length(torch.stack([length(p[:2]) - radius, p[2]])) - thickness


def bowl(solid: Solid, wall: float, rim: float) -> Solid:
    return lambda p: torch.maximum(solid(p).abs() - wall, p[2] - rim)


def warped(solid: Solid, rng: Generator, wavelength: float, strength: float) -> Solid:
    waves = torch.tensor(rng.normal(size=(5, 3)) * 3.6 / wavelength, dtype=torch.float32)
    pushes = torch.tensor(rng.normal(size=(3, 5)) * strength * wavelength / 20, dtype=torch.float32)
    phases = column(rng.uniform(0, 2 * np.pi, 5))
    return lambda p: solid(p + pushes @ torch.sin(waves @ p + phases))


def creature(rng: Generator) -> Solid:
    radii = np.array([between(rng, 0.25, 0.55), between(rng, 0.12, 0.35), between(rng, 0.08, 0.3)])
    spindly = rng.random() < 0.45
    radii *= 0.65 if spindly else 1
    solid, girth = ellipsoid(radii), between(rng, 0.018, 0.05) if spindly else between(rng, 0.04, 0.13)
    for _ in range(rng.integers(7, 13) if spindly else rng.integers(3, 8)):
        heading = rng.normal(size=3)
        joints = [0.8 * radii * heading / np.linalg.norm(heading)]
        for _ in range(2):
            heading = heading / np.linalg.norm(heading) + rng.normal(0, 0.5, 3)
            joints.append(joints[-1] + heading / np.linalg.norm(heading) * rng.uniform(0.1, 0.32))
        thickness = girth * between(rng, 0.6, 1.6) * np.cumprod([1, *rng.uniform(0.45, 1.05, 2)])
        for (start, end), ends in zip(pairwise(joints), pairwise(thickness), strict=True):
            solid = union(solid, limb(start, end, *ends), ends[0] * rng.uniform(0.1, 1.2))
        if rng.random() < 0.5:
            tip = ellipsoid(girth * np.array([between(rng, 0.4, 1.6), *rng.uniform(1, 2.2, 2)]))
            solid = union(solid, placed(tip, joints[-1], rng), girth * rng.uniform(0.1, 0.8))
    if rng.random() < 0.4:
        solid = warped(solid, rng, between(rng, 0.12, 0.4), rng.uniform(0.1, 0.4))
    return solid


def part(rng: Generator) -> Solid:
    solid = prism(rng, np.array([between(rng, 0.15, 0.55) for _ in range(3)]))
    for _ in range(rng.integers(2, 7)):
        half = np.array([between(rng, 0.08, 0.45), between(rng, 0.04, 0.45), between(rng, 0.025, 0.5)])
        kind = rng.random()
        piece = ring(half[0] + 0.1, between(rng, 0.02, 0.1)) if kind < 0.1 else prism(rng, half)
        piece = ellipsoid(half + 0.04) if kind > 0.88 else piece
        centre = rng.uniform(-0.45, 0.45, 3) * (rng.random(3) < 0.6)
        piece = placed(piece, centre, rng, square=rng.random() < 0.75)
        fillet = between(rng, 0.01, 0.08) * (rng.random() < 0.3)
        solid = without(solid, piece) if rng.random() < 0.25 else union(solid, piece, fillet)
    return solid


def craft(rng: Generator) -> Solid:
    girth = between(rng, 0.07, 0.3)
    solid = ellipsoid(np.array([rng.uniform(0.5, 0.95), girth, girth * rng.uniform(0.7, 1.3)]))
    style = rng.random()
    if style < 0.25:
        solid = bowl(solid, between(rng, 0.006, 0.03), girth * rng.uniform(-0.2, 0.5))
    elif style < 0.5:
        solid = without(solid, lambda p: 0.2 * girth - p[2])
    for _ in range(rng.integers(2, 7)):
        centre = rng.uniform(-1, 1, 3) * [0.6, girth, girth]
        half = np.array([between(rng, 0.08, 0.3), between(rng, 0.12, 0.7), between(rng, 0.005, 0.035)])
        kind = rng.random()
        if kind < 0.25:
            piece = limb(np.zeros(3), np.array([half[1], 0, 0]), *rng.uniform(0.008, 0.05, 2))
        else:
            piece = ellipsoid(half * [1, 1, 1.5]) if kind < 0.55 else prism(rng, half)
        piece = placed(piece, centre, rng, square=rng.random() < 0.6)
        solid = union(solid, piece, between(rng, 0.005, 0.04) * (rng.random() < 0.5))
    return solid


def random_solid(rng: Generator) -> Solid:
    solid = (creature, part, craft)[rng.choice(3, p=[0.4, 0.28, 0.32])](rng)
    return warped(solid, rng, between(rng, 0.8, 2), rng.uniform(0.1, 0.6)) if rng.random() < 0.35 else solid
