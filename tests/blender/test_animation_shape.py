from dataclasses import replace

import bpy
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from odin_engine.body.asset import load_body, load_population

from .animated import degrees_between, joint_places, make_rig, over_frames, reopened, rigged_scan, save_clip
from .scenes import MM, body_of, clear_pose, farthest, run, world_points


def test_a_slider_moves_the_joints_and_the_scan_with_the_body_and_keeps_it_on_the_floor(add_on, tmp_path):
    rig = reopened(make_rig(add_on, skin=True, scale=100), tmp_path)
    clear_pose(rig)
    before = world_points(rigged_scan(rig))
    gap = before - world_points(body_of(rig))
    betas, model = load_population()[0].clone(), load_body(hands=True)
    betas[0] += 1.5
    betas[2] -= 2
    rig.odin_shape = betas[:10].tolist()

    vertices, joints = (100 * each.numpy()[:, [0, 2, 1]] * (1, -1, 1) for each in model.shaped(betas))
    points, places = world_points(body_of(rig)), joint_places(rig, model.joint_names)
    assert farthest(points, before) > 5
    assert farthest(places - places[0], joints - joints[0]) < 0.1 * MM * 100
    # What is left is the fit's own surface detail.
    assert np.median(np.linalg.norm((points - places[0]) - (vertices - joints[0]), axis=1)) < 0.7
    assert points[:, 2].min() == pytest.approx(rig.location.z, abs=0.1)
    assert np.percentile(np.linalg.norm(world_points(rigged_scan(rig)) - points - gap, axis=1), 99) < 0.3

    run("reset_shape")
    assert farthest(world_points(rigged_scan(rig)), before) < 0.01 * MM * 100


def test_a_slider_keeps_the_animation_the_mode_and_ik(add_on, tmp_path):
    rig = make_rig(add_on)
    poses = save_clip(tmp_path / "clip.npz", bend=0.3)
    run("import_motion", filepath=str(tmp_path / "clip.npz"), lock_contacts=False)
    run("add_controls")
    bpy.ops.object.mode_set(mode="POSE")
    rig.odin_shape[1] += 3
    assert bpy.context.mode == "POSE"
    run("export_motion", filepath=str(tmp_path / "out.npz"), use_scene_rate=True)
    assert degrees_between(np.load(tmp_path / "out.npz")["poses"][:, :66], poses[:, :22]) < 0.01

    before = over_frames([3], lambda: world_points(body_of(rig)))[0]
    run("switch_limb", mode="IK")
    assert farthest(world_points(body_of(rig)), before) < 0.1 * MM
    rig.pose.bones["left_leg_ik"].location *= 0.9
    rig.odin_shape[0] -= 1
    assert farthest(joint_places(rig, ["left_ankle"]), joint_places(rig, ["left_leg_ik"])) < 2 * MM


def test_measurements_match_a_tape_and_follow_the_sliders(add_on):
    rig = make_rig(add_on, scale=100, options={"unit": "CM"})
    run("measure")
    sizes = body_of(rig).data["odin_measurements_m"].to_dict()
    clear_pose(rig)
    points = world_points(body_of(rig)) / 100
    assert sizes["height"] == pytest.approx(np.ptp(points[:, 2]), abs=MM)
    mesh = trimesh.Trimesh(points, load_body().faces.numpy(), process=False)
    hip, chest = joint_places(rig, ["left_hip", "spine3"])[:, 2] / 100

    def tapes(levels):
        cuts = (trimesh.intersections.mesh_plane(mesh, (0, 0, 1), (0, 0, level)) for level in levels)
        return [ConvexHull(cut.reshape(-1, 3)[:, :2]).area for cut in cuts]

    assert sizes["hips"] == pytest.approx(max(tapes(hip + np.linspace(-0.06, 0.06, 9))), abs=10 * MM)
    assert sizes["waist"] == pytest.approx(min(tapes(np.linspace(hip, chest, 20))), abs=10 * MM)
    assert sizes["chest"] == pytest.approx(max(tapes(chest + np.linspace(-0.06, 0, 5))), abs=20 * MM)

    rig.odin_shape[0] += 1
    height = body_of(rig).data["odin_measurements_m"]["height"]
    assert height == pytest.approx(np.ptp(world_points(body_of(rig))[:, 2]) / 100, abs=MM) != sizes["height"]


def test_a_fit_under_the_clothes_is_measured_bare_and_says_how_surely(add_on):
    rig = make_rig(add_on, scale=100, options={"unit": "CM"})
    body = body_of(rig)
    detail = body.data.shape_keys.key_blocks["Detail"]

    def measured(detail_value):
        detail.value = detail_value
        run("measure")
        return body.data["odin_measurements_m"].to_dict(), body.data["odin_measurement_spreads_m"].to_dict()

    (bare, _), (dressed, no_spreads) = measured(0), measured(1)
    assert dressed != pytest.approx(bare, abs=MM) and not no_spreads
    replace(add_on.rig.record.Record.load(rig), girth_spreads_m=np.linspace(0.01, 0.033, 24)).save(rig)
    sizes, spreads = measured(1)
    assert sizes == pytest.approx(bare, abs=0.01 * MM)
    assert spreads == pytest.approx({"hips": 0.01, "waist": 0.013, "chest": 0.019}, rel=1e-3)


def test_a_guessed_scale_gives_no_measurements_until_the_height_is_stated(add_on):
    rig = make_rig(add_on, scale=7)
    with pytest.raises(RuntimeError, match="needs the person's height"):
        run("measure")
    run("measure", stated_height=1.8)
    assert body_of(rig).data["odin_measurements_m"]["height"] == pytest.approx(1.8)
