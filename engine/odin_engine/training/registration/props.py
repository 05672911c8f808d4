"""What is scanned along with a person: skirts, hair, bags, furniture, and what they stand or sit on."""

import numpy as np

from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.training.registration.cloth import with_carried, with_drape, with_skirt, with_strands
from odin_engine.training.registration.cloud import (
    HELD,
    LOOSE,
    SCENERY,
    LabelledCloud,
    axes_around,
    joined,
)
from odin_engine.training.registration.dress import POINTS_PER_M2, SyntheticPerson
from odin_engine.training.registration.sculpture import Sculptor
from odin_engine.training.registration.solids import Vector, with_solid

_CARVED_SHARES = 0.11, 0.4
"""Of people given a sculptor's supports: among the rest, and among statues and those who need one."""
_LAP_ROBED_SHARE = 0.25
"""Of those who sit. Most seated statues wear a robe, and some sitters a long skirt."""

# Chance, joint, centre from the joint, and the smallest and largest half-sizes, in metres.
_WORN = (
    (0.07, "head", (0, -0.05, -0.07), (0.06, 0.1, 0.04), (0.13, 0.25, 0.08)),  # long hair
    (0.05, "head", (0, 0.11, -0.1), (0.03, 0.03, 0.03), (0.07, 0.07, 0.08)),  # bun
    (0.03, "head", (0, 0.15, 0.02), (0.1, 0.02, 0.1), (0.2, 0.09, 0.2)),  # hat
    (0.04, "spine3", (0, -0.03, -0.17), (0.1, 0.12, 0.05), (0.19, 0.27, 0.12)),  # backpack
    (0.03, "pelvis", (0.22, -0.05, 0), (0.04, 0.07, 0.08), (0.08, 0.15, 0.18)),  # shoulder bag
    (0.02, "left_wrist", (0.25, 0, 0), (0.08, 0.03, 0.08), (0.18, 0.08, 0.2)),  # handbag
    (0.03, "right_wrist", (-0.09, -0.02, 0.1), (0.01, 0.01, 0.12), (0.03, 0.03, 0.6)),  # staff
    (0.03, "left_wrist", (0.09, -0.02, 0), (0.04, 0.03, 0.03), (0.09, 0.08, 0.08)),  # glove, or a thing held
    (0.03, "right_wrist", (-0.09, -0.02, 0), (0.04, 0.03, 0.03), (0.09, 0.08, 0.08)),
)


def _with_sheet(cloud: LabelledCloud, normal: Vector, rng: np.random.Generator) -> LabelledCloud:
    """A floor or a wall that the figure touches: whole, or the scraps that removing it leaves."""
    heights = cloud.points @ normal
    if rng.random() < 0.5:
        cloud = cloud[heights > heights.min() + rng.uniform(0, 0.035)]
    touch = cloud.points[(cloud.points @ normal).argmin()]
    middle = cloud.points.mean(0)
    middle = touch + rng.random() * (middle - touch - normal * (normal @ (middle - touch)))
    half = rng.uniform(0.1, 0.5, 3) * (1, 0.005, 1)
    count = int(4 * half[0] * half[2] * POINTS_PER_M2 * rng.uniform(0.05, 1))
    points = middle + (rng.uniform(-1, 1, (count, 3)) * half) @ axes_around(normal, rng).T
    if rng.random() < 0.3:  # rough ground
        points += np.outer(np.sin(points @ rng.normal(0, 9, (3, 4))).sum(1), normal * rng.uniform(0, 0.012))
    return joined([cloud, LabelledCloud.off_body(points, np.tile(normal, (count, 1)), SCENERY)])


def _with_support(
    cloud: LabelledCloud, person: SyntheticPerson, up: Vector, statue: bool, rng: np.random.Generator
) -> LabelledCloud:
    lowest = person.skin[(person.skin @ up).argmin()]
    support = rng.random()
    if support < 0.1:
        cloud = _with_sheet(cloud, up, rng)
    elif support < 0.12:
        cloud = _with_sheet(cloud, axes_around(up, rng)[:, 0], rng)
    elif support < (0.85 if statue else 0.19):  # plinth
        half = np.array([rng.uniform(0.15, 0.38), 0.02 + 0.16 * rng.random() ** 2, rng.uniform(0.15, 0.38)])
        if rng.random() < 0.35:  # pedestal
            half = np.array([1, 0, 1]) * rng.uniform(0.2, 0.5) + (0, rng.uniform(0.15, 0.7), 0)
        feet = person.joints[7:9].mean(0)
        centre = feet + up * (up @ (lowest - feet) - half[1] + 0.01)
        cloud = with_solid(cloud, centre, axes_around(up, rng), half, rng)
    if rng.random() < (0.4 if statue else 0.05):  # a seat, or the stump that props a statue up
        height = max(up @ (person.joints[0] - lowest) - 0.13, 0.05)
        half = np.array(
            [rng.uniform(0.06, 0.24), min(height, rng.uniform(0.3, 0.8)) / 2, rng.uniform(0.06, 0.24)]
        )
        beside = axes_around(up, rng)[:, 0] * (0.2 if height > 0.6 else 0.03)
        centre = person.joints[0] + beside + up * (half[1] - height - 0.13)
        cloud = with_solid(cloud, centre, axes_around(up, rng), half, rng)
    return cloud


def _with_furniture(
    cloud: LabelledCloud, person: SyntheticPerson, up: Vector, rng: np.random.Generator
) -> LabelledCloud:
    """A pillar, a panel, a table top or a cabinet, from touching the person to an arm's length away."""
    axes, floor = axes_around(up, rng), (person.skin @ up).min()
    half = np.exp(rng.uniform(np.log((0.015, 0.015, 0.03)), np.log((0.3, 0.8, 0.45))))
    if rng.random() < 0.25:  # pillar
        half = np.array([1, 0, 1]) * rng.uniform(0.03, 0.25) + (0, rng.uniform(0.6, 1.4), 0)
    height = half[1] if half[1] > 0.15 else rng.uniform(0.3, 1.0)
    level = abs(person.skin @ up - floor - height) < half[1] + 0.1
    edge = (person.skin[level] @ axes[:, 0]).max(initial=0) + 0.4 * rng.random() ** 2
    return with_solid(cloud, axes @ (edge + half[0], floor + height, rng.normal(0, 0.15)), axes, half, rng)


def with_exhibit(
    cloud: LabelledCloud, person: SyntheticPerson, up: Vector, rng: np.random.Generator
) -> LabelledCloud:
    """A block or a boulder that presses into the person, often on a dais. They may outweigh the person."""
    floor, axes = (person.skin @ up).min(), axes_around(up, rng)
    half = rng.uniform((0.1, 0.15, 0.1), (0.3, 0.5, 0.3))
    beside = person.skin[person.skin @ up < floor + 2 * half[1]] @ axes
    edge, _, along = beside[beside[:, 0].argmax()]
    centre = axes @ (edge + half[0] - rng.uniform(0, 0.06), floor + half[1], along + rng.normal(0, 0.06))
    cloud = with_solid(cloud, centre, axes, half, rng)
    if rng.random() < 0.7:
        half = np.array([1, 0, 1]) * rng.uniform(0.3, 0.65) + (0, rng.uniform(0.02, 0.09), 0)
        cloud = with_solid(
            cloud, up * (floor - half[1] + 0.005) + rng.normal(0, 0.1) * axes[:, 0], axes, half, rng
        )
    return cloud


def with_props(person: SyntheticPerson, up: Vector, rng: np.random.Generator) -> LabelledCloud:
    cloud = person.outside
    knees_together = np.linalg.norm(person.joints[4] - person.joints[5]) < 0.45
    standing = up @ (person.joints[0] - person.joints[7:9].mean(0)) > 0.7
    statue = bool(knees_together and standing) and rng.random() < 0.22
    sculptor = Sculptor(person, up, rng)
    lap_robed = sculptor.seated and knees_together and rng.random() < _LAP_ROBED_SHARE
    carved = up[1] > 0 and rng.random() < _CARVED_SHARES[int(statue or sculptor.needs_support)]
    robed = knees_together and standing and rng.random() < (0.6 if statue else 0.07)
    if knees_together and not (robed or lap_robed) and rng.random() < (0.75 if statue else 0.11):
        cloud = with_skirt(cloud, person, rng.uniform(1.5, 2.15) if statue else rng.uniform(0.5, 2.0), rng)
    for _ in range(2):
        if rng.random() < (0.45 if statue else 0.02):
            cloud = with_drape(cloud, person, up, rng)
        if rng.random() < (0.3 if statue else 0.15 if carved else 0.035):
            cloud = with_carried(cloud, person, up, rng)
        if rng.random() < 0.035:
            cloud = _with_furniture(cloud, person, up, rng)
    if rng.random() < 0.03:
        cloud = with_strands(cloud, person, rng)
    for chance, name, centre, smallest, largest in _WORN:
        if rng.random() < chance:
            joint = SMPLH_NAMES.index(name)
            place = person.joints[joint] + person.turns[joint] @ (centre + rng.normal(0, 0.02, 3))
            half, source = rng.uniform(smallest, largest), LOOSE if name == "head" else HELD
            cloud = with_solid(cloud, place, person.turns[joint], half, rng, source)
    if carved:
        cloud = sculptor.carve(cloud)
    elif lap_robed:
        cloud = sculptor.with_seat(cloud)
    elif rng.random() < 0.08:
        cloud = with_exhibit(cloud, person, up, rng)
    else:
        cloud = _with_support(cloud, person, up, statue and rng.random() < 0.7, rng)
    # Last, so that it hides the supports that stand inside it.
    if robed:
        return sculptor.with_robe(cloud)
    return sculptor.with_lap_robe(cloud) if lap_robed else cloud
