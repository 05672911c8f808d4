"""Training the tightness network, on examples that are made once and kept, since each costs a fit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm import trange

from odin_engine.body.asset import CPU, load_body
from odin_engine.formats.atomic import write_whole
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.registration.models import load_models
from odin_engine.registration.network.cells import load_cells
from odin_engine.registration.network.tightness import (
    Tightness,
    TightnessNetwork,
    TightnessSize,
    mirrored,
    mirrored_features,
)
from odin_engine.registration.network.weights import save_tightness
from odin_engine.training.clips import Frames, load_clips
from odin_engine.training.loop import Schedule, train
from odin_engine.training.poses import random_poses
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.fitted import Misfits, misfit_of
from odin_engine.training.registration.garments import load_garments

SCANS_PER_FILE = 250
"""About 20 seconds' work, which is the most that an interruption loses."""
_BATCH_SIZE, _LEARNING_RATE = 16, 5e-3
"""The best of the few that were tried on the validation scans."""
_BARE_CM = 0.15
"""A scan whose mean depth is less than this is validated as bare. Hair alone makes about this much."""


@dataclass(frozen=True)
class TightnessRun:
    clips: Path
    out: Path
    scans: int
    steps: int
    garments: Path | None = None


def _examples(run: TightnessRun, frames: Frames, wardrobe: Wardrobe, seeds: range) -> Misfits:
    """A file's worth for each seed, read from the run's folder if it has been made before."""
    models, files = load_models(CPU), []
    for seed in trange(seeds.start, seeds.stop, desc="Fitting synthetic scans"):
        if not (path := run.out / f"examples{seed:04}.safetensors").exists():
            poses, rng = random_poses(frames, SCANS_PER_FILE, seed), np.random.default_rng(seed)
            with torch.no_grad():
                made = [
                    misfit_of(wardrobe, angles, up, models, rng)
                    for angles, up in zip(poses.angles, poses.up.double().numpy(), strict=True)
                ]
            with write_whole(path) as file:
                file.write(save(Misfits(*map(torch.cat, zip(*made, strict=True)))._asdict()))
        files.append(Misfits(**load_file(path)))
    return Misfits(*map(torch.cat, zip(*files, strict=True)))


def _errors_cm(found: Tightness, truth: Misfits, normals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the depths (signed, and zero where unknown), of the shifts, and of the shifts along the normals."""
    misses = found.shifts_cm - truth.shifts_cm
    depths = (found.depths_cm - truth.depths_cm.nan_to_num()) * truth.depths_cm.isfinite()
    return depths, (misses.square().sum(-1) + 1e-3).sqrt(), (misses * normals).sum(-1).abs()


def _loss(found: Tightness, truth: Misfits, normals: Tensor, shares: Float[Tensor, " cells"]) -> Tensor:
    depths, shifts, heights = _errors_cm(found, truth, normals)
    # Laplace's likelihood teaches the spreads alone, so that it cannot excuse the hard scans.
    depth_doubt, shift_doubt, height_doubt = (
        (error.detach().abs() + 0.02) / spread + spread.log()
        for error, spread in (
            (depths, found.depth_spreads_cm),
            (shifts, found.shift_spreads_cm),
            (heights, found.height_spreads_cm),
        )
    )
    doubt = depth_doubt * truth.depths_cm.isfinite() + shift_doubt + height_doubt
    # An error that all cells share is an error of volume, and does not average out in the fit.
    shared = (depths @ shares).abs()
    return ((2 * depths.abs() + 0.6 * shifts + 0.4 * heights + 0.1 * doubt) @ shares + shared).mean()


def _figures(found: Tightness, truth: Misfits, normals: Tensor, shares: Tensor) -> dict[str, float]:
    depths, shifts, _ = _errors_cm(found, truth, normals)
    is_bare, shared_mm = truth.depths_cm.nan_to_num() @ shares < _BARE_CM, 10 * (depths @ shares).abs()
    figures = {
        "validation_loss": _loss(found, truth, normals, shares),
        "depth_mm": 10 * depths.abs() @ shares,
        "bare_mean_depth_mm": shared_mm[is_bare],
        "dressed_mean_depth_mm": shared_mm[~is_bare],
        "shift_cm": shifts @ shares,
        "unshifted_cm": truth.shifts_cm.norm(dim=-1) @ shares,
    }
    return {name: values.mean().item() for name, values in figures.items()}


def train_tightness(run: TightnessRun, device: torch.device) -> None:
    """The weights that validate best go to tightness.safetensors in the run's folder."""
    run.out.mkdir(parents=True, exist_ok=True)
    training, held_out = load_clips(run.clips)
    wardrobe = Wardrobe(None, load_garments(run.garments) if run.garments else None)
    validation = Misfits(*(rows.to(device).float() for rows in _examples(run, held_out, wardrobe, range(1))))
    examples = _examples(run, training, wardrobe, range(1, 1 - -run.scans // SCANS_PER_FILE))
    body, cells = load_body(), load_cells(CPU)
    normals = vertex_normals(body.template, body.faces)[cells.centres].to(device)
    shares = cells.area_shares.to(device)
    torch.manual_seed(0)
    network = TightnessNetwork(TightnessSize()).to(device)

    def loss_at(step: int) -> Tensor:
        chosen = torch.randint(len(examples.features), (_BATCH_SIZE,))
        features, depths, shifts = (rows[chosen].to(device).float() for rows in examples)
        if step % 2:
            features, depths, shifts = (
                mirrored_features(features),
                mirrored(depths),
                mirrored(shifts, slice(1)),
            )
        with torch.autocast(device.type, torch.bfloat16):
            found = network(features)
        return _loss(found, Misfits(features, depths, shifts), normals, shares)

    train(
        network,
        Schedule(run.out, run.steps, _LEARNING_RATE),
        loss_at,
        lambda average: _figures(average(validation.features), validation, normals, shares),
        lambda average: save_tightness(average, run.out / "tightness.safetensors"),
    )
