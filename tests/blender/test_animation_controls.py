import bpy
import numpy as np
import pytest
from mathutils import Euler, Vector

from .animated import degrees_between, joint_places, make_rig, over_frames, reopened, rigged_scan, save_clip
from .scenes import MM, add_scan, body_of, clear_pose, farthest, run, select, turn, world_points


def move(rig, bone, by):
    bpy.context.view_layer.update()
    matrix = rig.pose.bones[bone].matrix.copy()
    matrix.translation += Vector(by)
    rig.pose.bones[bone].matrix = matrix


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_switch_either_way_moves_no_vertex(add_on, scale):
    rig = make_rig(add_on, skin=True, scale=scale)
    scan = rigged_scan(rig)

    def stays_through(operator, **options):
        before = world_points(scan)
        run(operator, **options)
        assert farthest(world_points(scan), before) < 0.1 * MM * scale

    stays_through("add_controls")
    rng = np.random.default_rng(0)
    # From straight limbs to poses far beyond any joint's limits.
    for bend in (0, 0.03, 0.1, 0.4, 1.5):
        for bone in rig.pose.bones:
            if bone.bone.use_deform and not bone.name.endswith("volume"):
                bone.rotation_quaternion = Vector((1, *rng.normal(0, bend / 2, 3))).normalized()
        stays_through("switch_limb", mode="IK")
        for control in ("left_arm_ik", "right_leg_ik", "left_leg_pole"):
            move(rig, control, rng.normal(0, 0.1 * scale, 3))
        stays_through("switch_limb", mode="FK")


def test_straight_limbs_bend_the_right_way_and_reach_their_targets_in_a_reopened_file(add_on, tmp_path):
    rig = make_rig(add_on)
    clear_pose(rig)
    turn(rig, "left_elbow", "X", -6)
    turn(rig, "left_knee", "Z", 6)
    run("add_controls")
    run("switch_limb", mode="IK")
    rig = reopened(rig, tmp_path)
    before = joint_places(rig, ["left_elbow", "left_knee"])
    move(rig, "left_arm_ik", (-0.2, 0, 0))
    move(rig, "left_leg_ik", (0, 0, 0.3))
    reached = joint_places(rig, ["left_wrist", "left_ankle"])
    assert farthest(reached, joint_places(rig, ["left_arm_ik", "left_leg_ik"])) < MM
    elbow_back, knee_back = (joint_places(rig, ["left_elbow", "left_knee"]) - before)[:, 1]
    assert elbow_back > 0.1 and knee_back < -0.15

    move(rig, "left_leg_pole", (3, 0, 0))
    assert joint_places(rig, ["left_knee"])[0, 0] - before[1, 0] > 0.15


def test_limits_bind_ik_but_not_imported_motion(add_on, tmp_path):
    rig = make_rig(add_on)
    clear_pose(rig)
    run("add_controls")
    run("switch_limb", mode="IK")
    hip, ankle = joint_places(rig, ["left_hip", "left_ankle"])
    move(rig, "left_leg_ik", 0.95 * (hip - ankle))
    thigh, shin = np.diff(joint_places(rig, ["left_hip", "left_knee", "left_ankle"]), axis=0)
    assert np.degrees(Vector(thigh).angle(Vector(shin))) == pytest.approx(160, abs=1)

    poses = save_clip(tmp_path / "wild.npz", bend=1.5)
    run("import_motion", filepath=str(tmp_path / "wild.npz"))
    run("export_motion", filepath=str(tmp_path / "out.npz"), use_scene_rate=True)
    assert degrees_between(np.load(tmp_path / "out.npz")["poses"][:, :66], poses[:, :22]) < 0.01


def test_keyed_ik_is_exported_and_earlier_frames_stay_in_fk(add_on, tmp_path):
    rig, scene = make_rig(add_on), bpy.context.scene
    save_clip(tmp_path / "clip.npz", bend=0.2)
    run("import_motion", filepath=str(tmp_path / "clip.npz"))
    run("add_controls")

    def play():
        return over_frames(range(1, 7), lambda: world_points(body_of(rig)))

    in_fk = play()
    scene.frame_set(3)
    scene.tool_settings.use_keyframe_insert_auto = True
    run("switch_limb", limb="LEFT_ARM", mode="IK")
    scene.frame_set(6)
    move(rig, "left_arm_ik", (-0.1, -0.1, 0.1))
    rig.pose.bones["left_arm_ik"].keyframe_insert("location")
    edited = play()
    assert np.abs(edited - in_fk)[:3].max() < 0.1 * MM < 50 * MM < np.abs(edited - in_fk)[5].max()
    run("export_motion", filepath=str(tmp_path / "out.smpl"))
    run("import_motion", filepath=str(tmp_path / "out.smpl"))
    assert np.abs(play() - edited).max() < 0.1 * MM


def test_an_exported_character_has_no_controls(add_on, tmp_path):
    rig = make_rig(add_on)
    deforming = set(rig.data.bones.keys())
    run("add_controls")
    run("switch_limb", mode="IK")
    run("export_character", filepath=str(tmp_path / "out.fbx"))
    select()
    bpy.ops.import_scene.fbx(filepath=str(tmp_path / "out.fbx"))
    imported = next(each for each in bpy.context.selected_objects if each.type == "ARMATURE")
    assert set(imported.data.bones.keys()) == deforming


def test_a_new_fit_shows_through_limbs_that_were_in_ik(engine):
    engine.fits = [{}, {"seed": 3}]
    add_scan(engine.truth())
    rig = run("register_scan")
    run("add_controls")
    run("switch_limb", mode="IK")
    run("choose_hypothesis", index=1)
    run("switch_limb", mode="IK")
    assert farthest(world_points(body_of(rig)), engine.truth(1).vertices) < MM


@pytest.mark.parametrize("applied", [False, True])
def test_the_tools_work_on_a_rig_that_was_turned_and_scaled(add_on, tmp_path, applied):
    rig = make_rig(add_on, scale=100, options={"unit": "CM"})
    rig.location, rig.rotation_euler, rig.scale = (1, 2, 3), (0.3, 0, 1), (0.01,) * 3
    if applied:
        select(rig, body_of(rig))
        bpy.ops.object.transform_apply()
    rig.pose.bones["left_elbow"].rotation_mode = "XYZ"
    run("add_controls")
    before = world_points(body_of(rig))
    run("switch_limb", mode="IK")
    run("set_pose", pose="MIRROR")
    run("set_pose", pose="MIRROR")
    assert farthest(world_points(body_of(rig)), before) < 0.1 * MM

    poses = save_clip(tmp_path / "clip.npz")
    run("import_motion", filepath=str(tmp_path / "clip.npz"), floor="FILE")
    rig.odin_shape[1] += 2
    run("measure")
    run("export_motion", filepath=str(tmp_path / "out.npz"), model="SMPLH", use_scene_rate=True)
    out = np.load(tmp_path / "out.npz")
    assert degrees_between(out["poses"][:, :66], poses[:, :22]) < 0.01
    assert np.allclose(out["trans"], np.load(tmp_path / "clip.npz")["trans"], atol=0.03)
    clear_pose(rig)
    height = np.ptp(world_points(body_of(rig)) @ np.array(Euler((0.3, 0, 1)).to_matrix())[:, 2])
    assert body_of(rig).data["odin_measurements_m"]["height"] == pytest.approx(height, abs=MM)
