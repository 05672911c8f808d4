import bpy
import numpy as np
import pytest

from .animated import joint_places, make_rig, over_frames, reopened, save_clip
from .scenes import MM, body_of, clear_pose, contents, farthest, run, select, world_points

STANCE = range(22, 30)
"""Frames of the walk, at 24 a second, in which the right foot bears the weight."""


def slide_and_gap(rig, frames=STANCE):
    """Of the right foot's ball, in metres a second, and of the lowest skin, in metres."""
    ball = over_frames(frames, lambda: joint_places(rig, ["right_foot"])[0])
    lowest = over_frames(frames, lambda: world_points(body_of(rig))[:, 2].min()) - rig.location.z
    return 24 * np.linalg.norm(np.diff(ball, axis=0), axis=1).mean(), np.abs(lowest).max()


@pytest.fixture
def walk(shared):
    return str(shared / "bvh/cmu_02_01.bvh")


def test_imported_and_retargeted_feet_are_planted_unless_the_user_says_not(add_on, walk):
    rig = make_rig(add_on)
    run("import_motion", filepath=walk, lock_contacts=False)
    assert np.all(np.greater(slide_and_gap(rig), 0.02))
    run("import_motion", filepath=walk)
    assert np.all(np.less(slide_and_gap(rig), 0.005))
    bpy.ops.import_anim.bvh(filepath=walk, use_fps_scale=True)
    select(rig, bpy.context.active_object)
    run("retarget_motion")
    assert rig.animation_data.action.name.endswith(" Retargeted")
    assert np.all(np.less(slide_and_gap(rig), 0.005))


@pytest.mark.parametrize("in_ik", [False, True])
def test_lock_contacts_revises_any_action_and_keeps_the_one_before(add_on, walk, in_ik):
    rig = make_rig(add_on)
    run("import_motion", filepath=walk, lock_contacts=False)
    root = rig.pose.bones["root"]
    root.location, root.rotation_quaternion = (1, 2, 0), (0.8, 0, 0, 0.6)
    root.keyframe_insert("location", frame=1)
    if in_ik:
        run("add_controls")
        run("bake_action", mode="IK")
    loose, hips = rig.animation_data.action, over_frames(STANCE, lambda: joint_places(rig, ["pelvis"])[0])
    figures = slide_and_gap(rig)
    run("lock_contacts")
    assert np.all(np.less(slide_and_gap(rig), 0.005)) and rig.get("ik_left_leg", 0) == in_ik
    assert farthest(over_frames(STANCE, lambda: joint_places(rig, ["pelvis"])[0]), hips) < 0.08
    assert [action.name for action in add_on.animation.clips.clips_of(rig)] == ["cmu_02_01"]
    assert loose.name == "cmu_02_01 before Lock Contacts" and loose.use_fake_user
    add_on.animation.actions.assign_action(rig, loose)
    assert slide_and_gap(rig) == pytest.approx(figures, abs=1e-5)


def test_contacts_lock_on_a_rig_whose_body_was_removed(add_on, walk):
    rig = make_rig(add_on)
    bpy.data.objects.remove(body_of(rig))
    run("import_motion", filepath=walk)
    ball = over_frames(STANCE, lambda: joint_places(rig, ["right_foot"])[0])
    assert np.ptp(ball, axis=0).max() < MM and abs(ball[0, 2] - rig.location.z - 0.025) < 0.01


def test_tools_for_an_action_refuse_a_rig_without_one(add_on):
    make_rig(add_on)
    run("add_controls")
    before = contents()
    for operator in ("lock_contacts", "bake_action"):
        with pytest.raises(RuntimeError, match="no action with keys"):
            run(operator)
    assert contents() == before


def test_an_action_goes_onto_the_ik_controls_and_back_with_an_edit(add_on, tmp_path):
    rig = make_rig(add_on, skin=True)
    save_clip(tmp_path / "other.npz", bend=0.2)
    run("import_motion", filepath=str(tmp_path / "other.npz"))
    save_clip(tmp_path / "clip.npz", bend=0.4)

    def play():
        return over_frames(range(1, 7), lambda: world_points(body_of(rig)))

    other = play()
    run("import_motion", filepath=str(tmp_path / "clip.npz"))
    run("add_controls")
    in_fk = play()
    run("bake_action", mode="IK")
    rig = reopened(rig, tmp_path)
    assert np.abs(play() - in_fk).max() < 0.1 * MM and rig["ik_left_arm"] == 1

    bpy.context.scene.frame_set(4)
    roll = rig.pose.bones["left_leg_roll"]
    roll.rotation_euler.x = 0.5
    roll.keyframe_insert("rotation_euler")
    edited = play()
    assert np.abs(edited - in_fk)[3].max() > 20 * MM
    run("bake_action", mode="FK")
    assert np.abs(play() - edited).max() < 0.1 * MM and rig["ik_left_leg"] == 0

    run("bake_action", mode="IK")
    add_on.animation.actions.assign_action(rig, bpy.data.actions["other"])
    assert np.abs(play() - other).max() < 0.1 * MM


def test_a_foot_rolls_on_its_heel_and_on_its_ball(add_on, tmp_path):
    rig = make_rig(add_on)
    clear_pose(rig)
    run("add_controls")
    run("switch_limb", mode="IK")
    rig = reopened(rig, tmp_path)
    rig.pose.bones["pelvis"].location.y = -0.05
    flat = world_points(body_of(rig))
    ankle, ball = joint_places(rig, ["left_ankle", "left_foot"])
    sole = (flat[:, 2] < rig.location.z + 0.01) & (flat[:, 0] > rig.location.x)
    heel, toes = sole & (flat[:, 1] > ankle[1]), sole & (flat[:, 1] < ball[1] - 0.02)

    def rolled(degrees):
        rig.pose.bones["left_leg_roll"].rotation_euler.x = np.radians(degrees)
        return world_points(body_of(rig))

    on_ball = rolled(35)
    assert farthest(on_ball[toes], flat[toes]) < 3 * MM and (on_ball - flat)[heel, 2].min() > 0.06
    on_heel = rolled(-25)
    assert abs(on_heel[heel, 2].min() - rig.location.z) < 5 * MM and (on_heel - flat)[toes, 2].min() > 0.06
    rolled(35)
    for mode in ("FK", "IK"):
        run("switch_limb", mode=mode)
        assert farthest(world_points(body_of(rig)), on_ball) < 0.1 * MM
