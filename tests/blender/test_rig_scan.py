import bpy
import numpy as np
import pytest

from .scenes import (
    MM,
    add_mesh,
    add_scan,
    body_of,
    clear_pose,
    evaluated,
    farthest,
    paint,
    run,
    select,
    turn,
    values,
    world_points,
)


def world_normals(target):
    shown = evaluated(target)
    normals = values(shown.data.corner_normals, "vector") @ np.linalg.inv(
        np.array(shown.matrix_world)[:3, :3]
    )
    sums = np.zeros((len(shown.data.vertices), 3))
    np.add.at(sums, values(shown.data.loops, "vertex_index"), normals)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@pytest.mark.parametrize("keep_volume", [False, True])
def test_the_copy_and_the_body_match_the_scan_in_the_fitted_pose(engine, keep_volume):
    engine.fits = [{"bend": 0.7}]
    scan = add_scan(engine.truth(fingers=True))
    original = world_points(scan)
    copy = run("rig_scan", keep_volume=keep_volume)
    assert copy.name == "Scan Rigged"
    assert farthest(world_points(copy), original) < 0.05 * MM
    assert farthest(world_points(body_of(copy.parent)), original) < 0.2 * MM
    assert np.array_equal(world_points(scan), original)
    assert not scan.vertex_groups
    assert len(copy.parent.data.bones) == 1 + 52 + 10 * keep_volume


def test_the_copy_rests_in_the_t_pose_with_up_to_four_weights_that_sum_to_one(engine):
    add_scan(engine.truth(fingers=True))
    copy, plain = run("rig_scan"), run("rig_scan", keep_volume=False).parent
    for rig in (copy.parent, plain):
        clear_pose(rig)
    assert farthest(world_points(copy), world_points(body_of(plain))) < MM
    weights = [[group.weight for group in vertex.groups] for vertex in copy.data.vertices]
    assert max(map(len, weights)) <= 4
    assert list(map(sum, weights)) == pytest.approx([1] * len(weights), abs=1e-6)


@pytest.mark.parametrize(
    "scale", [(1, 1, 1), (-1, 1, 1), (2, 1, 0.5)], ids=["plain", "mirrored", "stretched"]
)
def test_uvs_materials_colours_and_custom_normals_are_kept(engine, scale):
    scan = add_scan(engine.truth(fingers=True))
    scan.data.transform(np.diag(1 / np.array([*scale, 1])).tolist())
    scan.scale = scale
    material = bpy.data.materials.new("Skin")
    scan.data.materials.append(material)
    colours = np.random.default_rng(0).random((len(scan.data.vertices), 3))
    paint(scan, colours)
    scan.data.normals_split_custom_set_from_vertices(
        values(scan.data.vertex_normals, "vector") + np.array([0, 0, 0.4])
    )
    copy = run("rig_scan")
    assert copy.data.materials[:] == [material]
    assert values(copy.data.color_attributes["Paint"].data, "color")[:, :3] == pytest.approx(
        colours, abs=1e-6
    )
    uvs = [np.sort(values(each.data.uv_layers["Photo"].uv, "vector"), axis=0) for each in (copy, scan)]
    assert np.array_equal(*uvs)
    assert np.quantile(np.linalg.norm(world_normals(copy) - world_normals(scan), axis=1), 0.99) < 0.01


def test_bridges_are_cut_from_the_right_object_and_its_vertices_keep_their_numbers(engine):
    truth = engine.truth(fingers=True)
    scan = add_scan(truth)
    bridge = add_mesh("Strap", truth.vertices[[0, 5000, 9000, 12000]], [(0, 1, 2), (0, 2, 3)])
    engine.cut_triangles = [2 * len(scan.data.polygons) + 1]
    select(scan, bridge)
    run("rig_scan")
    strap = bpy.data.objects["Strap Rigged"]
    assert [polygon.vertices[:] for polygon in strap.data.polygons] == [(0, 1, 2)]
    assert len(strap.data.edges) == 3
    assert farthest(world_points(strap), world_points(bridge)) < 0.05 * MM
    assert len(bpy.data.objects["Scan Rigged"].data.polygons) == len(scan.data.polygons)
    assert len(bridge.data.polygons) == 2


def test_cutting_a_bridge_keeps_the_rest_of_the_scans_layers(engine):
    scan = add_scan(engine.truth(fingers=True))
    scan.data.uv_layers.new(name="Second").active_render = True
    scan.data.materials.append(bpy.data.materials.new("Skin"))
    scan.data.normals_split_custom_set_from_vertices(
        values(scan.data.vertex_normals, "vector") + np.array([0, 0, 0.4])
    )
    engine.cut_triangles = [2 * len(scan.data.polygons) - 2, 2 * len(scan.data.polygons) - 1]
    copy = run("rig_scan")
    assert len(copy.data.polygons) == len(scan.data.polygons) - 1
    assert copy.data.materials[:] == scan.data.materials[:]
    assert [layer.active_render for layer in copy.data.uv_layers] == [False, True]
    uvs = [values(each.data.uv_layers["Photo"].uv, "vector") for each in (copy, scan)]
    assert np.array_equal(uvs[0], uvs[1][:-4])
    normals = [values(evaluated(each).data.corner_normals, "vector") for each in (copy, scan)]
    assert np.quantile(np.linalg.norm(normals[0] - normals[1][:-4], axis=1), 0.99) < 0.01


def test_a_point_cloud_is_rigged_with_its_colours(engine):
    points = engine.truth(fingers=True).vertices
    paint(add_mesh("Cloud", points), np.full((len(points), 3), 0.25))
    bpy.ops.object.convert(target="POINTCLOUD")
    copy = run("rig_scan")
    assert copy.data.color_attributes["Paint"].data[0].color[0] == 0.25
    copy.modifiers["Points"].show_viewport = False
    assert farthest(world_points(copy), points) < 0.05 * MM


def test_a_registered_scan_is_bound_to_the_chosen_fit_on_the_same_rig(engine):
    engine.fits = [{"seed": 1}, {}]
    add_scan(engine.truth(1))
    rig = run("register_scan")
    run("choose_hypothesis", index=1)
    turn(rig, "left_elbow", "X", 90)
    engine.fits = [{}]
    assert run("rig_scan").parent == rig
    assert engine.requests[-1].task == "bind"
    assert engine.requests[-1].arrays["poses"] == pytest.approx(engine.truth().poses)
    assert "left_hand" not in rig.data.bones


def test_a_scan_that_moved_or_a_rig_in_use_gets_a_new_rig(engine):
    scan = add_scan(engine.truth())
    first = run("rig_scan").parent
    assert run("rig_scan").parent != first
    run("rig_scan", height=1.5)
    scan.location.x += 0.01
    run("rig_scan")
    assert [request.task for request in engine.requests] == ["register", "bind", "refine", "register"]


def test_refine_binds_a_rigged_scan_afresh(engine):
    scan = add_scan(engine.truth())
    rig = run("rig_scan").parent
    engine.fits = [{"bend": 0.2}]
    run("refine")
    assert sorted(child.name for child in rig.children) == ["Scan Body", "Scan Rigged"]
    assert farthest(world_points(bpy.data.objects["Scan Rigged"]), world_points(scan)) < 0.05 * MM


@pytest.mark.parametrize(("bone", "axis"), [("left_wrist", "Y"), ("left_shoulder", "Y"), ("left_hip", "Y")])
def test_volume_bones_stop_a_twisted_limb_from_collapsing(engine, bone, axis):
    engine.fits = [{"bend": 0}]
    scan, thinnest = add_scan(engine.truth()), []
    for keep_volume in (False, True):
        select(scan)
        copy = run("rig_scan", keep_volume=keep_volume)
        rig = copy.parent
        clear_pose(rig)
        before = world_points(copy)
        turn(rig, bone, axis, 120)
        limb = rig.data.bones[bone]
        head, along = np.array(rig.location + limb.head_local), np.array(limb.matrix_local.col[1].xyz)
        radii = [
            np.linalg.norm(np.cross(points - head, along), axis=1) for points in (before, world_points(copy))
        ]
        thinnest.append(np.quantile(radii[1] / radii[0], 0.001))
    assert thinnest[0] < 0.6 < 0.8 < thinnest[1]


def test_the_extension_has_its_own_copy_of_the_engines_skinning(add_on):
    """A zip for those who set Engine Python holds no engine."""
    assert add_on.rig.blending.unpose.__module__ == add_on.rig.blending.__name__
