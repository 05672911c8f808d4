"""What scanners do to a surface: occlusion, missing parts, holes, uneven density, noise and strays."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import cKDTree

from odin_engine.geometry.vectors import unit
from odin_engine.training.registration.cloud import SCENERY, LabelledCloud, axes_around, joined

_PIXEL_M, _DEPTH_SLACK_M = 0.035, 0.07
"""A pixel holds a few points, and a surface that slopes across it must not hide itself."""
_TOUCHING_M, _OTHER_PART_M = 0.035, 0.09
"""Points this near in the pose, whose skin is this far apart at rest, are of two parts that touch."""
_POCKET_M = 0.145
"""From the hip joint to the wrist."""
_MOST_UNEVEN = 40
"""The ratio of densities between a near and a far scanner, at about six times the distance."""


def _seen_from(
    cloud: LabelledCloud, towards_camera: Float[np.ndarray, " 3"], rng: np.random.Generator
) -> Bool[np.ndarray, " points"]:
    """The points that face the camera with nothing in front of them."""
    across, depth, down = (cloud.points @ axes_around(towards_camera, rng)).T
    columns, rows = (((axis - axis.min()) / _PIXEL_M).astype(int) for axis in (across, down))
    pixel = rows * (columns.max() + 1) + columns
    front = np.full(pixel.max() + 1, -np.inf)
    np.maximum.at(front, pixel, depth)
    return (cloud.normals @ towards_camera > 0) & (depth > front[pixel] - _DEPTH_SLACK_M)


def fused(cloud: LabelledCloud, rest: Float[np.ndarray, "verts 3"], gap_m: float) -> LabelledCloud:
    """A person's points, less those inside another part or within `gap_m` of one that faces them."""
    pairs = cKDTree(cloud.points, balanced_tree=False).query_pairs(_TOUCHING_M, output_type="ndarray")
    rest_places = rest[cloud.sources]
    apart = np.subtract(*rest_places[pairs.T])
    pairs = pairs[np.einsum("ni,ni->n", apart, apart) > _OTHER_PART_M**2]
    own, other = np.vstack([pairs, pairs[:, ::-1]]).T
    between = cloud.points[own] - cloud.points[other]
    order = np.argsort(np.linalg.norm(between, axis=1))
    nearest = order[np.unique(own[order], return_index=True)[1]]
    own, other, between = own[nearest], other[nearest], between[nearest]
    facing = -np.einsum("ni,ni->n", cloud.normals[own], cloud.normals[other])
    heights = np.einsum("ni,ni->n", between, cloud.normals[other])
    return cloud[np.delete(np.arange(len(cloud)), own[heights < gap_m * facing.clip(0)])]


def pocketed(
    cloud: LabelledCloud, joints: Float[np.ndarray, "joints 3"], rest: np.ndarray, rng: np.random.Generator
) -> LabelledCloud:
    """A person's points, with each hand that lies by its hip sunk into a bulge of the cloth there."""
    for hip, wrist, sign in ((1, 20, 1), (2, 21, -1)):
        if np.linalg.norm(joints[wrist] - joints[hip]) < _POCKET_M and rng.random() < 0.5:
            hand = sign * rest[cloud.sources, 0] > rest[:, 0].max() - rng.uniform(0.13, 0.22)
            away = np.linalg.norm(cloud.points - cloud.points[hand].sum(0) / max(hand.sum(), 1), axis=1)
            rise = rng.uniform(0, 0.025) * np.exp(-((away / 0.08) ** 2)) * (abs(rest[cloud.sources, 0]) < 0.3)
            points = cloud.points + rise[:, None] * cloud.normals
            cloud = LabelledCloud(points, cloud.normals, cloud.sources, cloud.depths + rise)[~hand]
    return cloud


def viewed(cloud: LabelledCloud, up: Float[np.ndarray, " 3"], rng: np.random.Generator) -> LabelledCloud:
    camera = unit(axes_around(up, rng)[:, 0] + up * rng.normal(0, 0.25))
    style = rng.random()
    if style < 0.11:
        return cloud[cloud.normals @ camera > 0]
    if style < 0.22:
        # A depth camera measures rays, so it gives few points where the surface is seen edge on.
        return cloud[_seen_from(cloud, camera, rng) & (cloud.normals @ camera > 0.6 * rng.random(len(cloud)))]
    if style < 0.55:
        # A booth sees everything but where the body touches itself.
        ring = axes_around(camera, rng).T
        return cloud[np.any([_seen_from(cloud, side, rng) for side in (*ring, *-ring)], 0)]
    return cloud


def cropped(
    cloud: LabelledCloud, rest: Float[np.ndarray, "verts 3"], rng: np.random.Generator
) -> LabelledCloud:
    """The cloud less a limb or two or its lower half, and with holes."""
    for chance in (0.17, 0.03):
        if rng.random() < chance:
            x, y, _ = rest[cloud.sources % len(rest)].T
            outward = x * rng.choice([-1, 1])
            arm = outward > rng.uniform(0.25, 0.68)
            leg = ((outward > 0) | (rng.random() < 0.15)) & (y < rng.uniform(-0.8, -0.25))
            lost = (arm, leg, y > 0.53)[rng.choice(3, p=(0.49, 0.47, 0.04))]
            cloud = cloud[~lost | (cloud.sources < 0)]
    if rng.random() < 0.025:  # from the waist or the thighs up
        cloud = cloud[(rest[cloud.sources % len(rest), 1] > rng.uniform(-0.3, 0.1)) | (cloud.sources < 0)]
    for _ in range(rng.integers(1, 7) if rng.random() < 0.15 else 0):
        centre = cloud.points[rng.integers(len(cloud))]
        cloud = cloud[np.linalg.norm(cloud.points - centre, axis=1) > rng.uniform(0.03, 0.13)]
    return cloud


def measured(cloud: LabelledCloud, count: int, rng: np.random.Generator) -> LabelledCloud:
    """Exactly `count` points, as a scanner would report them."""
    unevenness = rng.uniform(0, 1.2) * (rng.random() < 0.2)
    density = np.exp(unevenness * np.sin(cloud.points @ rng.normal(0, 4, 3) + rng.uniform(0, 7)))
    distinct = int(rng.uniform(0.25, 1) * count) if rng.random() < 0.08 else count
    if rng.random() < 0.09:  # one side was much further from the scanner
        heights = cloud.points @ rng.normal(size=3)
        density[heights < np.quantile(heights, rng.uniform(0.3, 0.7))] /= _MOST_UNEVEN ** rng.random()
    cloud = cloud[np.argsort(rng.exponential(size=len(cloud)) / density)[:distinct]]
    noise_m = rng.choice([0.0005, 0.003, 0.007, 0.011], p=(0.42, 0.33, 0.1, 0.15)) * rng.uniform(0.6, 1.3)
    cloud = replace(cloud, points=cloud.points + rng.normal(0, noise_m, cloud.points.shape))
    if rng.random() < 0.15:
        near = cloud[rng.integers(len(cloud), size=rng.integers(1, 12))]
        strays = near.points + rng.normal(0, 0.08, near.points.shape)
        cloud = joined([LabelledCloud.off_body(strays, near.normals, SCENERY), cloud])
    return cloud[np.resize(rng.permutation(len(cloud)), count)]
