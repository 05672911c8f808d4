"""Rigs and clips for the animation tests. The fit is made up, but motion goes through the worker."""

import bpy
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from .made_up import MadeUpEngine
from .scenes import add_scan, evaluated, run, select


def make_rig(add_on, skin=False, options=None, **fit):
    """With `skin`, it has fingers, volume bones and a rigged scan."""
    engine = MadeUpEngine()
    engine.fits = [fit]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(add_on.engine.queue, "Job", engine.job)
        add_scan(engine.truth(fingers=skin))
        made = run("rig_scan" if skin else "register_scan", **(options or {}))
    rig = made.parent or made
    select(rig)
    return rig


def save_clip(path, frames=6, rate=24, bend=0.5):
    rng = np.random.default_rng(1)
    poses = rng.normal(0, bend, (1, 52, 3)) + rng.normal(0, 0.05, (frames, 52, 3)).cumsum(0)
    poses[:, 0] += (np.pi / 2, 0, 0)
    trans = rng.normal(0, 0.02, (frames, 3)).cumsum(0) + np.array([0.3, 0.1, 0.9])
    np.savez(path, poses=poses.reshape(frames, -1), trans=trans, mocap_framerate=rate)
    return poses


def degrees_between(poses, others):
    first, second = (Rotation.from_rotvec(np.reshape(each, (-1, 3))) for each in (poses, others))
    return np.degrees((first.inv() * second).magnitude().max())


def joint_places(rig, names):
    shown = evaluated(rig)
    return np.array([shown.matrix_world @ shown.pose.bones[name].head for name in names])


def over_frames(frames, look):
    seen = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        seen.append(look())
    return np.array(seen)


def exported_pose(path):
    run("export_motion", filepath=str(path), model="SMPLH", animation=False)
    return np.load(path)["poses"].reshape(-1, 3)


def reopened(rig, folder):
    name, path = rig.name, str(folder / "saved.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path)
    bpy.ops.wm.open_mainfile(filepath=path, use_scripts=False)
    return bpy.data.objects[name]


def rigged_scan(rig):
    return next(child for child in rig.children if child.get("odin_role") == "scan")
