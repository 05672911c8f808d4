import bpy
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from odin_engine.body.skeleton import SMPLH_NAMES, opposites

from .animated import degrees_between, exported_pose, joint_places, make_rig, over_frames, save_clip
from .scenes import MM, body_of, farthest, run, turn, world_points

ENDS = ["left_wrist", "right_wrist", "left_ankle", "right_ankle"]


def test_rest_mirror_and_scanned_work_with_limbs_in_ik(add_on, tmp_path):
    rig = make_rig(add_on, skin=True)
    run("add_controls")
    run("switch_limb", mode="IK")
    run("pose_hands", preset="POINT", side="LEFT")
    points, pose = world_points(body_of(rig)), exported_pose(tmp_path / "pose.npz")

    run("set_pose", pose="MIRROR")
    expected = pose[opposites(SMPLH_NAMES)] * (1, -1, -1)
    assert degrees_between(exported_pose(tmp_path / "pose.npz")[1:], expected[1:]) < 0.05
    run("set_pose", pose="MIRROR")
    assert farthest(world_points(body_of(rig)), points) < 0.2 * MM

    run("set_pose", pose="REST")
    assert degrees_between(exported_pose(tmp_path / "pose.npz")[1:], 0 * pose[1:]) < 0.05
    rig.location.x += 2
    run("set_pose", pose="SCANNED")
    assert farthest(world_points(body_of(rig)), world_points(bpy.data.objects["Scan"])) < MM
    assert rig["ik_left_arm"] == 1


def assert_stands_at_the_origin(rig):
    pelvis, head, left, right = joint_places(rig, ["pelvis", "head", "left_hip", "right_hip"])
    assert np.abs(pelvis[:2]).max() < MM and abs(world_points(body_of(rig))[:, 2].min()) < MM
    assert (head - pelvis)[2] > 0.95 * np.linalg.norm(head - pelvis)
    assert left[0] > right[0] and abs(left[1] - right[1]) < MM


def test_stand_upright_rights_a_pose_and_a_whole_clip(add_on, tmp_path):
    rig = make_rig(add_on, bend=0.08, place=(3, 2, -4))
    turn(rig, "pelvis", "Z", 130)
    run("set_pose", pose="UPRIGHT")
    assert_stands_at_the_origin(rig)

    save_clip(tmp_path / "clip.npz", bend=0.02)
    run("import_motion", filepath=str(tmp_path / "clip.npz"), up="Y")
    run("set_pose", pose="UPRIGHT")
    over_frames((4, 1), lambda: None)
    assert_stands_at_the_origin(rig)


def test_hand_presets_curl_both_hands_alike_and_outlast_a_clip_with_no_fingers(add_on, tmp_path):
    rig = make_rig(add_on, skin=True)
    np.savez(tmp_path / "t_pose.npz", poses=np.zeros((3, 66)))
    run("import_motion", filepath=str(tmp_path / "t_pose.npz"), up="Y")
    run("pose_hands", preset="POINT")
    bpy.context.scene.frame_set(2)
    wrist, index, middle, other = joint_places(
        rig, ["left_wrist", "left_index3", "left_middle3", "right_middle3"]
    )
    assert middle[2] < wrist[2] - 0.02 and index[0] > middle[0] + 0.04
    centre = joint_places(rig, ["pelvis"])[0]
    assert np.allclose((other - centre) * (-1, 1, 1), middle - centre, atol=MM)


def test_naturalise_mends_a_broken_elbow_while_hands_and_feet_stay_put(add_on, tmp_path):
    rig = make_rig(add_on, bend=0.15, scale=100)
    turn(rig, "left_elbow", "X", -50)
    turn(rig, "neck", "Y", 110)
    before = joint_places(rig, ENDS)
    run("naturalise")
    assert farthest(joint_places(rig, ENDS), before) < 0.2 * MM * 100
    pose = exported_pose(tmp_path / "pose.npz")
    # The left elbow flexes about -Y.
    assert pose[SMPLH_NAMES.index("left_elbow"), 1] < np.radians(15)
    assert Rotation.from_rotvec(pose[SMPLH_NAMES.index("neck")]).magnitude() < 1

    run("naturalise", pin_hands=False)
    moved = np.linalg.norm(joint_places(rig, ENDS) - before, axis=1)
    assert moved[0] > 1 and moved[2:].max() < 0.4 * MM * 100


def test_tools_name_what_they_miss(add_on):
    rig = make_rig(add_on)
    with pytest.raises(RuntimeError, match="Add Controls first"):
        run("switch_limb")
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.remove(rig.data.edit_bones["left_knee"])
    bpy.ops.object.mode_set(mode="OBJECT")
    for operator in ("add_controls", "set_pose", "naturalise", "reset_shape"):
        with pytest.raises(RuntimeError, match='"left_knee" was renamed or removed'):
            run(operator)
