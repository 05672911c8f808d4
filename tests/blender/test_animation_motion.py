import bpy
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from odin_engine.body.asset import load_body, load_population

from .animated import degrees_between, exported_pose, joint_places, make_rig, over_frames, reopened, save_clip
from .bvh_samples import LEG_CM, TRAVEL_CM, bvh_text
from .scenes import MM, body_of, contents, farthest, run, select, world_points

LIMB_JOINTS = [
    [f"{side}_{joint}" for joint in limb]
    for side in ("left", "right")
    for limb in (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))
]


def limb_bones(leg, arm):
    return [[side + bone for bone in limb] for side in ("Left", "Right") for limb in (leg, arm)]


MIXAMO = limb_bones(("UpLeg", "Leg", "Foot"), ("Arm", "ForeArm", "Hand"))
COLLAR = limb_bones(("Hip", "Knee", "Ankle"), ("Shoulder", "Elbow", "Wrist"))


def limb_directions(armature, limbs):
    along = np.diff([joint_places(armature, limb) for limb in limbs], axis=1)
    return along / np.linalg.norm(along, axis=-1, keepdims=True)


def limbs_differ_by(rig, source, bones, frames):
    cosines = over_frames(
        frames, lambda: (limb_directions(rig, LIMB_JOINTS) * limb_directions(source, bones)).sum(-1)
    )
    return np.degrees(np.arccos(min(cosines.min(), 1)))


def blenders_own_import(path, **options):
    bpy.ops.import_anim.bvh(filepath=str(path), **options)
    return bpy.context.active_object


def test_an_amass_clip_poses_the_body_as_the_model_does(add_on, tmp_path):
    rig = make_rig(add_on, skin=True, scale=100)
    poses = save_clip(tmp_path / "clip.npz")
    run("import_motion", filepath=str(tmp_path / "clip.npz"))
    body = load_body(hands=True)
    rotations = torch.tensor(Rotation.from_rotvec(poses.reshape(-1, 3)).as_matrix()).float()
    expected = body.posed(rotations.view(6, 52, 3, 3), load_population()[0]).joints.numpy()
    played = over_frames(range(1, 7), lambda: joint_places(rig, body.joint_names)) / 100
    assert np.abs((played - played[:, :1]) - (expected - expected[:, :1])).max() < 0.1 * MM


@pytest.mark.parametrize(("suffix", "skin"), [(".npz", True), (".smpl", False)])
def test_motion_survives_out_and_in(add_on, tmp_path, suffix, skin):
    rig = make_rig(add_on, skin=skin)
    poses = save_clip(tmp_path / "clip.npz")
    run("import_motion", filepath=str(tmp_path / "clip.npz"))
    first, before = rig.animation_data.action, over_frames(range(1, 7), lambda: world_points(body_of(rig)))
    run("export_motion", filepath=str(tmp_path / f"out{suffix}"))
    run("import_motion", filepath=str(tmp_path / f"out{suffix}"))
    assert rig.animation_data.action != first and first.use_fake_user
    assert np.abs(over_frames(range(1, 7), lambda: world_points(body_of(rig))) - before).max() < 0.1 * MM
    run("export_motion", filepath=str(tmp_path / "again.npz"), model="SMPLH", use_scene_rate=True)
    again, kept = np.load(tmp_path / "again.npz"), 52 if skin else 22
    assert degrees_between(again["poses"].reshape(6, 52, 3)[:, :kept], poses[:, :kept]) < 0.01
    assert again["mocap_frame_rate"] == 24
    assert not again["betas"].any()


def test_the_default_export_is_what_both_smpl_add_ons_read(add_on, tmp_path):
    """Both take 55 joints, and every `int(rate / 30)`th frame as a frame at 30 a second."""
    make_rig(add_on)
    poses = save_clip(tmp_path / "clip.npz", frames=25)
    run("import_motion", filepath=str(tmp_path / "clip.npz"), floor="FILE")
    run("export_motion", filepath=str(tmp_path / "out.npz"))
    out = np.load(tmp_path / "out.npz")
    played = out["poses"][:: int(int(out["mocap_frame_rate"]) / 30)]
    assert played.shape == (31, 165) and len(out["trans"]) == len(out["poses"])
    assert degrees_between(played[::5, :66], poses[::4, :22]) < 0.01
    assert str(out["gender"]) == "neutral" and out["betas"].ndim == 1


def test_clips_are_named_after_their_files_and_all_still_play_in_a_reopened_file(add_on, tmp_path):
    rig, other = make_rig(add_on), make_rig(add_on)
    save_clip(tmp_path / "other.npz")
    run("import_motion", filepath=str(tmp_path / "other.npz"))
    select(rig)
    elbow = rig.pose.bones["left_elbow"]
    elbow.rotation_mode, elbow.rotation_euler = "ZXY", (1, 0, 0)
    rig.pose.bones["left_knee"].rotation_mode = "AXIS_ANGLE"
    elbow.keyframe_insert("rotation_euler", frame=1)
    rig.animation_data.action.name = "Wave"
    for name in ("walk", "run"):
        poses = save_clip(tmp_path / f"{name}.npz", bend=1.2)
        run("import_motion", filepath=str(tmp_path / f"{name}.npz"), floor="FILE")
    assert degrees_between(exported_pose(tmp_path / "pose.npz")[:22], poses[0, :22]) < 0.01
    assert [action.name for action in add_on.animation.clips.clips_of(other)] == ["other"]
    rig = reopened(rig, tmp_path)
    assert [action.name for action in add_on.animation.clips.clips_of(rig)] == ["run", "Wave", "walk"]
    add_on.animation.actions.assign_action(rig, bpy.data.actions["Wave"])
    bpy.context.scene.frame_set(1)
    assert rig.pose.bones["left_elbow"].matrix_basis.to_euler("ZXY")[:] == pytest.approx((1, 0, 0), abs=1e-6)


def test_a_clip_keeps_its_duration_or_sets_the_scenes_rate(add_on, tmp_path):
    rig = make_rig(add_on)
    save_clip(tmp_path / "clip.npz", frames=301, rate=120)
    run("import_motion", filepath=str(tmp_path / "clip.npz"))
    assert tuple(rig.animation_data.action.frame_range) == (1, 61)
    run("import_motion", filepath=str(tmp_path / "clip.npz"), use_file_rate=True)
    scene = bpy.context.scene
    assert (scene.render.fps, scene.frame_end, *rig.animation_data.action.frame_range) == (120, 301, 1, 301)


def test_bvh_and_an_armature_in_the_scene_both_point_the_limbs_as_the_source_does(add_on, tmp_path):
    path = tmp_path / "walk.bvh"
    path.write_text(bvh_text())
    source = blenders_own_import(path)
    rig = make_rig(add_on)
    run("import_motion", filepath=str(path), lock_contacts=False)
    assert limbs_differ_by(rig, source, MIXAMO, (1, 7, 13)) < 0.1
    leg = np.linalg.norm(np.diff(joint_places(rig, LIMB_JOINTS[0]), axis=0), axis=1).sum()
    start, end = over_frames((1, 13), lambda: joint_places(rig, ["pelvis"])[0])
    assert np.allclose(end - start, (0, -TRAVEL_CM * leg / LEG_CM, 0), atol=0.02)

    source.rotation_euler.z, source.scale = 1, (0.01,) * 3
    bpy.context.scene.frame_start = 5
    select(rig, source)
    run("retarget_motion", lock_contacts=False)
    assert limbs_differ_by(rig, source, MIXAMO, (1, 7, 13)) < 0.1
    assert (
        abs(over_frames(range(1, 14), lambda: world_points(body_of(rig))[:, 2].min()).min() - rig.location.z)
        < 0.04
    )


def test_real_files_play_upright_on_the_floor(add_on, shared):
    rig = make_rig(add_on)
    files = {
        "bvh/cmu_02_01.bvh": (MIXAMO, {}),
        "bvh/collar_jumping_jacks.bvh": (COLLAR, {}),
        "bvh/fair_dab.bvh": (MIXAMO, {"axis_forward": "Y", "axis_up": "Z"}),
        "bvh/mixamo_rokoko_dance.bvh": (MIXAMO, {}),
        "formats/avatar.smpl": (None, {}),
    }
    for name, (bones, axes) in files.items():
        select(rig)
        run("import_motion", filepath=str(shared / name), use_file_rate=True, lock_contacts=False)
        frames = range(1, 121, 17)
        heights = over_frames(frames, lambda: world_points(body_of(rig))[:, 2]) - rig.location.z
        assert abs(heights.min()) < 0.06 and heights.max(axis=1).min() > 1, name
        head = rig.pose.bones["head"].rotation_quaternion
        assert np.degrees(2 * np.arccos(abs(head.w))) < 60, name
        if bones:
            assert limbs_differ_by(rig, blenders_own_import(shared / name, **axes), bones, frames) < 0.2, name


def test_a_refused_file_leaves_the_scene_as_it_was(add_on, tmp_path):
    rig = make_rig(add_on)
    (tmp_path / "alien.bvh").write_text(bvh_text(rename=lambda name: name.replace("ForeArm", "Tentacle")))
    before, points = contents(), world_points(body_of(rig))
    for operator, name, message in (
        ("import_motion", "alien.bvh", "left_elbow, right_elbow.*LeftTentacle"),
        ("import_motion", "absent.npz", "absent.npz.* cannot be read"),
        ("export_motion", "out.bvh", r"must end in \.npz or \.smpl"),
        ("export_motion", "absent/out.npz", "cannot be written"),
        ("load_result", "alien.bvh", "damaged"),
    ):
        with pytest.raises(RuntimeError, match=message):
            run(operator, filepath=str(tmp_path / name))
    assert contents() == before
    assert farthest(world_points(body_of(rig)), points) == 0
