"""Cloth and hair that hang free of the skin."""

import numpy as np
from jaxtyping import Float
from scipy.spatial import cKDTree

from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.geometry.vectors import unit
from odin_engine.training.registration.cloud import HELD, LOOSE, LabelledCloud, axes_around, joined
from odin_engine.training.registration.dress import POINTS_PER_M2, SyntheticPerson

_LOOSE_FROM_M = 0.05
"""Cloth further than this from the skin says nothing of which skin it covers."""
# The joints that a drape hangs between: a shawl, a held skirt, a wide sleeve, a cape.
_DRAPES = (
    *(("wrist", "wrist"), ("wrist", "hip"), ("wrist", "hip"), ("elbow", "hip")),
    *(("wrist", "shoulder"), ("shoulder", "shoulder")),
)


def _ripples(u: np.ndarray, v: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Folds that run mostly along `v`, of about unit spread, with a period of one in `u`."""
    rates = zip(rng.integers(1, 14, 4), rng.normal(0, 3, 4), rng.uniform(0, 7, 4), strict=True)
    return 0.7 * np.sum(
        [np.sin(2 * np.pi * across * u + down * v + phase) for across, down, phase in rates], 0
    )


def over_skin(cloud: LabelledCloud, person: LabelledCloud) -> LabelledCloud:
    """The cloud with each loose point that lies close to the person tied to the skin under it."""
    loose = np.flatnonzero(cloud.sources == LOOSE)
    gaps, nearest = cKDTree(person.points).query(cloud.points[loose], distance_upper_bound=_LOOSE_FROM_M)
    close, under = loose[np.isfinite(gaps)], person[nearest[np.isfinite(gaps)]]
    sources, depths = cloud.sources.copy(), cloud.depths.copy()
    sources[close] = under.sources
    depths[close] = under.depths + np.einsum("ni,ni->n", cloud.points[close] - under.points, under.normals)
    return LabelledCloud(cloud.points, cloud.normals, sources, depths)


def with_skirt(
    cloud: LabelledCloud, person: SyntheticPerson, length: float, rng: np.random.Generator
) -> LabelledCloud:
    """A tube around both legs. Its `length` is 1 at the knees and 2 at the ankles."""
    flare = rng.uniform(0, 0.12)
    count = int((0.45 + 2.5 * flare) * length * POINTS_PER_M2)
    down, around = rng.uniform(-0.25, length, count), rng.random(count)
    left, right = (
        np.stack([np.interp(down, (-0.3, 0, 1, 2), axis) for axis in person.joints[chain].T], 1)
        for chain in ([3, 1, 4, 7], [3, 2, 5, 8])
    )
    sideways = person.turns[0][:, 0]
    forward = np.cross(sideways, unit(person.joints[4:6].mean(0) - person.joints[1:3].mean(0)))
    outward = unit(
        np.outer(np.cos(2 * np.pi * around), sideways) + np.outer(np.sin(2 * np.pi * around), forward)
    )
    leftness = (0.5 + 1.2 * np.einsum("ni,ni->n", outward, unit(left - right))).clip(0, 1)[:, None]
    bustle = rng.exponential(0.025) * np.sin(np.pi * (down + 0.25).clip(0, 1.2) / 1.2)
    radius = rng.uniform(0.1, 0.135) + down * (flare - 0.02) + bustle
    radius += rng.uniform(0, 0.02) * (down + 0.25).clip(max=1) * _ripples(around, down, rng)
    points = right + leftness * (left - right) + radius[:, None] * outward

    covered = np.flatnonzero(down < length - 0.25)[:60]
    in_legs = np.isin(cloud.sources, person.leg_vertices)
    hidden = in_legs & (cKDTree(np.vstack([left[covered], right[covered]])).query(cloud.points)[0] < 0.125)
    gap, nearest = cKDTree(cloud.points[in_legs]).query(points)
    under = cloud[in_legs][nearest]
    heights = np.einsum("ni,ni->n", points - under.points, under.normals)
    skirt = LabelledCloud(
        points, outward, np.where(gap < _LOOSE_FROM_M, under.sources, LOOSE), under.depths + heights
    )
    return joined([cloud[~hidden], skirt])


def with_drape(
    cloud: LabelledCloud, person: SyntheticPerson, up: Float[np.ndarray, " 3"], rng: np.random.Generator
) -> LabelledCloud:
    """A folded sheet, with two sides, that hangs from a line between two joints."""
    kinds = _DRAPES[rng.integers(len(_DRAPES))]
    sides = rng.permutation(["left", "right"])[[0, int(kinds[0] == kinds[1])]]
    start, end = (
        person.joints[SMPLH_NAMES.index(f"{side}_{kind}")] for side, kind in zip(sides, kinds, strict=True)
    )
    drop = rng.uniform(0.15, 0.9 if "shoulder" in kinds else 0.55)
    count = int(2 * drop * (np.linalg.norm(end - start) + 0.1) * POINTS_PER_M2)
    along, down, side = rng.random(count), rng.random(count), rng.choice([-1, 1], count)
    normal = unit(np.cross(end - start, up))
    belly = -person.turns[6][:, 2] * (0.17 if kinds[0] == kinds[1] else rng.normal(0, 0.06))
    sag = np.sin(np.pi * along) ** 0.5
    points = start + np.outer(along, end - start) + np.outer(sag, belly)
    points -= np.outer(drop * down * (0.6 + 0.4 * sag) + rng.uniform(0, 0.15) * sag, up)
    points += np.outer(0.015 * _ripples(along / 2, down, rng) + side * rng.uniform(0, 0.03), normal)
    return joined([cloud, LabelledCloud.off_body(points, np.outer(side, normal), LOOSE)])


def with_carried(
    cloud: LabelledCloud, person: SyntheticPerson, up: Float[np.ndarray, " 3"], rng: np.random.Generator
) -> LabelledCloud:
    """A coat, a towel or gathered cloth that hangs from a hand or a forearm, and looks much like more arm."""
    side = rng.choice(["left", "right"])
    elbow, wrist = (person.joints[SMPLH_NAMES.index(f"{side}_{kind}")] for kind in ("elbow", "wrist"))
    top = elbow + (wrist - elbow) * rng.uniform(0.5, 1.4) - up * 0.03
    drop, wide, thick = rng.uniform(0.2, 0.8), rng.uniform(0.035, 0.14), rng.uniform(0.02, 0.05)
    count = int(4.5 * (wide + thick) * drop * POINTS_PER_M2)
    down, around = rng.random(count), rng.random(count)
    across, _, through = axes_around(up, rng).T
    outward = np.outer(np.cos(2 * np.pi * around), across) + np.outer(np.sin(2 * np.pi * around), through)
    swell = (
        (0.3 + 4 * down).clip(max=1) * (1 - rng.random() * down**2) * (1 + 0.2 * _ripples(around, down, rng))
    )
    points = top + np.outer(down, rng.normal(0, 0.07, 3) - drop * up)
    points += np.outer(np.sin(np.pi * down), rng.normal(0, 0.04, 3))
    points += swell[:, None] * (thick * outward + np.outer((wide - thick) * (outward @ across), across))
    return joined([cloud, LabelledCloud.off_body(points, outward, HELD)])


def with_strands(cloud: LabelledCloud, person: SyntheticPerson, rng: np.random.Generator) -> LabelledCloud:
    """Hair as characters have it: layers of cards, with several times the scalp's area."""
    count = int(rng.uniform(0.15, 0.7) * POINTS_PER_M2)
    outward = unit(rng.normal((0, 0.4, -0.6), 1, (count, 3)))
    local = (0, 0.08, 0) + outward * rng.uniform(0.085, rng.uniform(0.1, 0.15), (count, 1))
    turn = person.turns[15]
    return joined(
        [cloud, LabelledCloud.off_body(person.joints[15] + local @ turn.T, outward @ turn.T, LOOSE)]
    )
