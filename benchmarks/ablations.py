"""The ordered diffusion paper's ablations, at the compact size and with equal training.

    python benchmarks/ablations.py CLIPS [--steps 400]

Trains each variant that runs/ablations lacks, then scores it on synthetic scans from held-out clips.
"""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from odin_engine.body.skeleton import SMPL_IN_SMPLH
from odin_engine.fitting.stage import Priors
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.pipeline.own_models import models_for
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.schedule import fit_bodies
from odin_engine.registration.isolate.candidates import Candidate
from odin_engine.registration.models import Models
from odin_engine.registration.network.ablated import AblatedDenoiser, AblatedSize
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.registration.predict.prediction import Prediction, sample_ordered_points
from odin_engine.schema.options import Options
from odin_engine.training.clips import load_clips
from odin_engine.training.poses import random_poses
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.run import Run, train_denoiser
from odin_engine.training.registration.synthesis import Scanned, scan_people

VARIANTS = (None, "position_codes", "local_features")
CUT_OFFS = (6.0, 2.0, 0.5, 0.0)


def errors_cm(scanned: Scanned, models: Models, samples: int) -> tuple[float, float]:
    """Of the ordered points as sampled, and of the same points on the refined body."""
    points, person = torch.tensor(scanned.cloud.points).float(), scanned.person
    truth = torch.tensor(np.vstack([person.skin[models.network.landmarks], person.joints[SMPL_IN_SMPLH]]))
    effort, candidate = EFFORTS["balanced"], Candidate(np.zeros(3), 1, points, None, np.random.default_rng(0))
    (sampled,) = sample_ordered_points([candidate], models, replace(effort.sampling, samples=samples))
    points, size = sampled.candidate.points, sampled.candidate.size
    ordered = min(sampled.ordered, key=lambda one: float(Neighbours(one).query(points)[0].mean()))
    chosen = Prediction.of(replace(sampled, ordered=ordered[None]), models, effort.sampling)
    fits = fit_bodies([chosen], models, effort.refinement, Priors(models.prior)).fits
    before, after = (
        100 * float((size * places - truth).norm(dim=1).mean())
        for places in (ordered, fits.posed(models.ordered).vertices[0])
    )
    return before, after


class LocalOnlyBelow(AblatedDenoiser):
    """The whole network, with its local features switched off while the noise is loud."""

    def __init__(self, whole: Denoiser, cut_off: float) -> None:
        super().__init__(AblatedSize(**asdict(whole.size)))
        self.load_state_dict(whole.state_dict())
        self.cut_off = cut_off

    def estimates(self, noisy: torch.Tensor, sigma: torch.Tensor, scan: Any) -> Iterator[torch.Tensor]:
        self.size = replace(self.size, local_features=bool(sigma[0] < self.cut_off))
        return super().estimates(noisy, sigma, scan)


@torch.no_grad()
def print_row(name: str, scans: list[Scanned], models: Models, samples: int = 1) -> None:
    errors = np.array([errors_cm(scanned, models, samples) for scanned in scans])
    figures = "".join(
        f"{mean:8.1f}{median:8.1f}" for mean, median in zip(errors.mean(0), np.median(errors, 0), strict=True)
    )
    print(f"{name:38}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--scans", type=int, default=64)
    args = parser.parse_args()
    folders = {without: Path("runs/ablations", without or "whole") for without in VARIANTS}
    for without, folder in folders.items():
        train_denoiser(
            Run(args.clips, folder, args.steps, batch_size=8, without=without), torch.device("cpu")
        )

    poses = random_poses(load_clips(args.clips)[1], args.scans, 7)
    scans = scan_people(Wardrobe(), poses, 4096, np.random.default_rng(7))
    print(f"{'cm':38}  sampled: mean, median  refined: mean, median")
    for without, folder in folders.items():
        models = models_for(Options(device="cpu", weights=folder / "registration.safetensors"))
        print_row(f"without {without}" if without else "whole", scans, models)
        if without is None:
            print_row("whole, best of 10 by Chamfer distance", scans, models, samples=10)
            for cut_off in CUT_OFFS:
                switched = replace(models, network=LocalOnlyBelow(models.network, cut_off))
                print_row(f"local features only at noise under {cut_off}", scans, switched)
    print_row("shipped weights", scans, models_for(Options(device="cpu")))


if __name__ == "__main__":
    main()
