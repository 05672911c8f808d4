"""Poses that are worked out from the keys are those that Blender shows, and otherwise Blender is asked."""

import bpy
import numpy as np
import pytest

from .animated import make_rig, over_frames, save_clip
from .scenes import evaluated, run, values

FRAMES = range(1, 9)


@pytest.fixture
def rig(add_on, tmp_path):
    """With a clip, controls that are off, and sparse keys in every kind of channel."""
    rig, rng = make_rig(add_on), np.random.default_rng(0)
    run("add_controls")
    modes = ("XYZ", "ZXY", "YZX", "AXIS_ANGLE", "QUATERNION")
    for bone, mode in zip(("root", "spine1", "left_hip", "neck", "head"), modes, strict=True):
        rig.pose.bones[bone].rotation_mode = mode
    save_clip(tmp_path / "clip.npz", frames=len(FRAMES))
    run("import_motion", filepath=str(tmp_path / "clip.npz"), lock_contacts=False)
    for frame in (2, 7):
        for bone in (rig.pose.bones[name] for name in ("root", "left_knee", "right_collar")):
            bone.location, bone.rotation_euler, bone.scale = rng.uniform(0.5, 1.5, (3, 3))
            for channel in ("location", "rotation_euler", "scale"):
                bone.keyframe_insert(channel, frame=frame)
    return rig


def key_ik_for_a_moment(rig):
    for frame, value in ((1, 0.0), (4, 1.0), (5, 0.0)):
        rig["ik_left_leg"] = value
        rig.keyframe_insert('["ik_left_leg"]', frame=frame)


def drive_the_head(rig):
    rig.pose.bones["head"].driver_add("location", 0).driver.expression = "frame / 10"
    rig.pose.bones["pelvis"].driver_add("scale", 0).driver.expression = "1 + frame / 10"


def limit_the_head(rig):
    rig.pose.bones["head"].constraints.new("LIMIT_ROTATION").use_limit_x = True


def layer_the_clip(rig):
    rig.animation_data.nla_tracks.new().strips.new("Under", 3, rig.animation_data.action)
    rig.animation_data.action_blend_type = "COMBINE"


def hinge_the_head(rig):
    rig.data.bones["head"].use_inherit_rotation = False


@pytest.mark.parametrize(
    "change", [None, key_ik_for_a_moment, drive_the_head, limit_the_head, layer_the_clip, hinge_the_head]
)
def test_sampled_bones_are_where_blender_shows_them(add_on, rig, change):
    if change:
        change(rig)
    names, stages = rig.data["odin"]["joint_names"], set()
    work = add_on.animation.sampling.sample_bones(
        bpy.context, rig, names, FRAMES, lambda bones, _: {"": bones}
    )
    with pytest.raises(StopIteration) as end:
        while True:
            stages.add(next(work).stage)
    shown = over_frames(FRAMES, lambda: values([evaluated(rig).pose.bones[name] for name in names], "matrix"))
    assert np.abs(end.value.value[""] - shown).max() < 2e-5
    assert ("Reading the keys" in stages) == (change is None)
