"""Poses from a folder of motion clips: AMASS's .npz, .smpl or BVH."""

from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import mirrored, to_angles, to_rotations
from odin_engine.body.asset import load_body
from odin_engine.body.skeleton import BODY_JOINTS, SMPL_NAMES
from odin_engine.errors import OdinError
from odin_engine.geometry.rotations import to_matrix
from odin_engine.motion.actor import Actor
from odin_engine.motion.archives import NoPoses
from odin_engine.motion.files import READ_SUFFIXES, read_motion

NAMES = SMPL_NAMES[:BODY_JOINTS]
_HELD_OUT_ONE_IN = 10
"""Whole clips, since a clip's frames are too alike to validate each other."""
_FRAMES_PER_CLIP = 600
"""At most, so that one long clip cannot outweigh the others."""


@dataclass(frozen=True)
class Frames:
    angles: Float[Tensor, "frames joints 3"]
    """Swing and twist, with the root unturned."""
    up: Float[Tensor, "frames 3"]
    """Against gravity, in the root's frame."""


def _read_poses(path: Path) -> Float[Tensor, "frames joints 3"] | None:
    """None for an archive with no poses, such as AMASS's shape.npz."""
    try:
        poses = read_motion(path, Actor.of(load_body()), on_floor=False).on_joints(NAMES).poses
    except NoPoses:
        return None
    return torch.tensor(poses[:: len(poses) // _FRAMES_PER_CLIP + 1], dtype=torch.float32)


def _with_true_hinges(angles: Float[Tensor, "frames joints 3"]) -> Float[Tensor, "frames joints 3"]:
    """The same joint positions, with each upper arm rolled so that its elbow bends about Y alone."""
    rotations = to_rotations(angles, NAMES)
    for side, sign in (("left", -1), ("right", 1)):
        shoulder, elbow, wrist = (NAMES.index(f"{side}_{joint}") for joint in ("shoulder", "elbow", "wrist"))
        _, bend, sideways = angles[:, elbow].T
        # A straight arm has no hinge to read, hence the floor under the bend.
        roll = to_matrix(
            torch.atan2(sign * sideways, (sign * bend).clamp_min(0.1))[:, None] * torch.eye(3)[0]
        )
        rotations[:, shoulder] = rotations[:, shoulder] @ roll
        rotations[:, elbow] = roll.mT @ rotations[:, elbow] @ roll
        rotations[:, wrist] = roll.mT @ rotations[:, wrist]
    return to_angles(rotations, NAMES)


def _to_frames(clips: list[Tensor]) -> Frames:
    rotations = to_matrix(torch.cat(clips))
    up = rotations[:, 0, 2].clone()
    rotations[:, 0] = torch.eye(3)
    angles = _with_true_hinges(to_angles(rotations, NAMES))
    return Frames(
        torch.cat([angles, mirrored(angles, NAMES)]), torch.cat([up, up * torch.tensor([-1, 1, 1])])
    )


def load_clips(folder: Path) -> tuple[Frames, Frames]:
    """Frames to train on and frames to validate on, from different clips, each also mirrored."""
    found = (path for path in folder.rglob("[!.]*") if path.suffix.lower() in READ_SUFFIXES)
    paths = sorted(found, key=lambda path: (crc32(path.name.encode()), path))
    clips = [poses for poses in map(_read_poses, paths) if poses is not None]
    if len(clips) < 2:
        raise OdinError(f"Training needs at least 2 clips (.npz, .smpl or .bvh); {folder} has {len(clips)}.")
    held_out = -(-len(clips) // _HELD_OUT_ONE_IN)
    return _to_frames(clips[held_out:]), _to_frames(clips[:held_out])
