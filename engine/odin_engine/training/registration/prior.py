"""Estimating the pose prior."""

from pathlib import Path

import torch
from safetensors.torch import save

from odin_engine.formats.atomic import write_whole
from odin_engine.training.clips import load_clips
from odin_engine.training.poses import random_poses

_DRAWS, _POSES_PER_DRAW = 20, 1000
"""About 300 poses for each angle, in draws that fit in memory."""


def train_prior(clips: Path, out: Path) -> None:
    """From the widened poses, since the clips alone hold the collars still and never kneel."""
    frames, _ = load_clips(clips)
    angles = torch.cat(
        [random_poses(frames, _POSES_PER_DRAW, seed).angles for seed in range(_DRAWS)]
    ).flatten(1)
    with write_whole(out) as file:
        file.write(save({"mean": angles.mean(0), "covariance": angles.T.cov()}))
