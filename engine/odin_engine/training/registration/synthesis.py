"""Synthetic scans with the people that they were made from."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float
from scipy.spatial import cKDTree

from odin_engine.training.clips import Frames
from odin_engine.training.registration.cloud import LabelledCloud, axes_around, joined
from odin_engine.training.registration.dress import SyntheticPerson, Wardrobe
from odin_engine.training.registration.props import with_props
from odin_engine.training.registration.scanner import cropped, fused, measured, pocketed, viewed

_FUSED_SHARE = 0.6
"""Of the people. The rest keep the skin that is hidden, as a modelled character does."""
_STEP_M = 0.04
"""A neighbour comes closer in steps about as long as the gaps between the points that are tested."""


@dataclass(frozen=True)
class Scanned:
    person: SyntheticPerson
    cloud: LabelledCloud
    neighbour: SyntheticPerson | None = None
    """A second person, who touches the first or nearly does."""


def _moved(
    person: SyntheticPerson, turn: Float[np.ndarray, "3 3"], shift: Float[np.ndarray, " 3"]
) -> SyntheticPerson:
    outside = person.outside
    return replace(
        person,
        skin=person.skin @ turn.T + shift,
        joints=person.joints @ turn.T + shift,
        turns=turn @ person.turns,
        vertex_turns=turn.astype("f4") @ person.vertex_turns,
        outside=replace(outside, points=outside.points @ turn.T + shift, normals=outside.normals @ turn.T),
    )


def _beside(
    person: SyntheticPerson,
    up: np.ndarray,
    neighbour: SyntheticPerson,
    neighbours_up: np.ndarray,
    rng: np.random.Generator,
) -> SyntheticPerson:
    """The neighbour on the same floor, facing anywhere, brought from one side until the two touch."""
    turn, away = axes_around(up, rng) @ axes_around(neighbours_up, rng).T, axes_around(up, rng)[:, 0]
    outline = neighbour.outside.points[:400] @ turn.T
    level = up * ((person.skin @ up).min() - (neighbour.skin @ neighbours_up).min())
    distances = np.arange(1.6, 0.2, -_STEP_M)
    path = outline + level + distances[:, None, None] * away
    touching = np.isfinite(cKDTree(person.outside.points[:1500]).query(path, distance_upper_bound=_STEP_M)[0])
    distance = distances[touching.any(1)].max(initial=distances[-1]) + rng.uniform(-0.1, 0.04)
    return _moved(neighbour, turn, level + distance * away)


def _with_neighbour(
    cloud: LabelledCloud, neighbour: SyntheticPerson, rng: np.random.Generator
) -> LabelledCloud:
    """All of them, or only what lies near the first person, as when a scan has been cropped."""
    theirs = replace(neighbour.outside, sources=neighbour.outside.sources + len(neighbour.skin))
    if rng.random() < 0.3:
        distances = np.linalg.norm(theirs.points, axis=1)
        theirs = theirs[distances < np.quantile(distances, rng.uniform(0.05, 0.5))]
    return joined([cloud, theirs])


def scan_people(
    wardrobe: Wardrobe, poses: Frames, points: int, rng: np.random.Generator, pair_share: float = 0.0
) -> list[Scanned]:
    """One scan of `points` points for each pose, in the frame of the person's pelvis."""
    ups, scans = poses.up.double().numpy(), []
    people = [wardrobe.person(angles, rng, up) for angles, up in zip(poses.angles, ups, strict=True)]
    for number, (person, up) in enumerate(zip(people, ups, strict=True)):
        outside = pocketed(person.outside, person.joints, wardrobe.rest, rng)
        if rng.random() < _FUSED_SHARE:
            outside = fused(outside, wardrobe.rest, rng.uniform(0.005, 0.03))
        cloud, neighbour = with_props(replace(person, outside=outside), up, rng), None
        if rng.random() < pair_share:
            neighbour = _beside(person, up, people[number - 1], ups[number - 1], rng)
            cloud = _with_neighbour(cloud, neighbour, rng)
        seen = cropped(viewed(cloud, up, rng), wardrobe.rest, rng)
        scans.append(Scanned(person, measured(seen, points, rng), neighbour))
    return scans
