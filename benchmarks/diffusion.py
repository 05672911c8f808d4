"""What diffusion buys: the shipped network with fewer steps and fewer samples, on hard scans.

    python benchmarks/diffusion.py CLIPS [--scans 24]

The scans are synthetic, of dressed people in poses from the held-out clips.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from odin_engine.body.asset import CPU
from odin_engine.fitting.stage import Priors
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.schedule import fit_bodies
from odin_engine.registration.fit.scoring import score_fits
from odin_engine.registration.isolate.candidates import isolate
from odin_engine.registration.models import Models, load_models
from odin_engine.registration.predict.prediction import predict
from odin_engine.scan import Scan
from odin_engine.training.clips import load_clips
from odin_engine.training.poses import random_poses
from odin_engine.training.registration.cloud import axes_around
from odin_engine.training.registration.dress import SyntheticPerson, Wardrobe
from odin_engine.training.registration.props import with_exhibit

STEPS_AND_SAMPLES = ((1, 1), (4, 1), (1, 8), (4, 8))
LOST_CM = 8.0
LIMB_RIGHT_CM = 15.0
"""A guessed forearm or shin within this of the true one, on average, is bent much the same way."""
EFFORT = EFFORTS["balanced"]

Condition = Callable[[SyntheticPerson, np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
"""From a person, their up, and which of their vertices are one outer limb, to a scan's points."""
CONDITIONS: dict[str, Condition] = {
    "noisy": lambda person, up, limb, rng: person.outside.points[:2000] + rng.normal(0, 0.01, (2000, 3)),
    "view": lambda person, up, limb, rng: person.outside.points[
        person.outside.normals @ axes_around(up, rng)[:, 0] > 0
    ],
    "scenery": lambda person, up, limb, rng: with_exhibit(person.outside, person, up, rng).points,
    "limb": lambda person, up, limb, rng: person.outside.points[~limb[person.outside.sources]],
}


def hypotheses_of(points: np.ndarray, models: Models, steps: int, samples: int) -> np.ndarray:
    """The vertices of each hypothesis that a user would be shown, the best first."""
    candidate = isolate(Scan(points), EFFORT.detail_points, np.random.default_rng(0), CPU).largest
    predictions = predict(
        [candidate],
        models,
        replace(EFFORT.sampling, diffusion_steps=steps, samples=samples, first_samples=None),
    )
    (person,) = score_fits(fit_bodies(predictions, models, EFFORT.refinement, Priors(models.prior)), models)
    return person.prediction.candidate.in_scan(person.fits.posed(models.body).vertices)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--scans", type=int, default=24, help="for each condition")
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()
    models, wardrobe, rng = load_models(CPU, args.weights), Wardrobe(), np.random.default_rng(7)
    poses, areas = random_poses(load_clips(args.clips)[1], args.scans, 7), models.body.areas.numpy()
    x, y, _ = wardrobe.rest.T
    limbs = [x > 0.43, (x > 0) & (y < -0.43), x < -0.43, (x < 0) & (y < -0.43)]
    people = [
        (wardrobe.person(angles, rng, up), up, limbs[number % len(limbs)])
        for number, (angles, up) in enumerate(zip(poses.angles, poses.up.double().numpy(), strict=True))
    ]
    print("condition  steps  samples  mean cm  median cm  lost  limb right: in the first, in any")
    for name, condition in CONDITIONS.items():
        scans = [condition(*one, rng) for one in people]
        for steps, samples in STEPS_AND_SAMPLES:
            rows = []
            for points, (person, _, limb) in zip(scans, people, strict=True):
                errors = 100 * np.linalg.norm(
                    hypotheses_of(points, models, steps, samples) - person.skin, axis=-1
                )
                limb_right = np.average(errors, 1, areas * limb) < LIMB_RIGHT_CM
                rows.append((np.average(errors[0], 0, areas), limb_right[0], limb_right.any()))
            cm, first, some = np.array(rows).T
            line = f"{name:9} {steps:6} {samples:8} {cm.mean():8.2f} {np.median(cm):10.2f}"
            line += f" {(cm > LOST_CM).mean():5.0%}"
            print(line + f" {first.mean():25.0%} {some.mean():7.0%}" * (name == "limb"), flush=True)


if __name__ == "__main__":
    main()
