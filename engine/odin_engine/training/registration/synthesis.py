"""Synthetic scans with the people that they were made from."""

from dataclasses import dataclass

import numpy as np

from odin_engine.training.clips import Frames
from odin_engine.training.registration.cloud import Cloud
from odin_engine.training.registration.dress import Person, Wardrobe
from odin_engine.training.registration.props import with_props
from odin_engine.training.registration.scanner import cropped, measured, viewed


@dataclass(frozen=True)
class Scanned:
    person: Person
    cloud: Cloud


def scan_people(wardrobe: Wardrobe, poses: Frames, points: int, rng: np.random.Generator) -> list[Scanned]:
    """One scan of `points` points for each pose, in the frame of the person's pelvis."""
    scans = []
    for angles, up in zip(poses.angles, poses.up.double().numpy(), strict=True):
        person = wardrobe.person(angles, rng)
        seen = cropped(viewed(with_props(person, up, rng), up, rng), wardrobe.rest, rng)
        scans.append(Scanned(person, measured(seen, points, rng)))
    return scans
