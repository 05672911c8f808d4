"""Rig Scan's character: rebuilt faces, the correction, the scenery and the marks."""

import bmesh
import bpy
import numpy as np
import pytest
from mathutils import Quaternion
from scipy.spatial import cKDTree

from odin_engine.body.asset import load_body

from .clicks import Click
from .scenes import (
    MM,
    add_mesh,
    add_scan,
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

HOLES = list(range(0, 26_000, 101))
"""One triangle of each of these quads is cut."""
FLOOR = [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]


@pytest.fixture
def patching(engine):
    engine.cut_triangles, engine.rebuilds = HOLES, True
    return engine


def open_edges(target):
    mesh = bmesh.new()
    mesh.from_mesh(target.data)
    return sum(not edge.is_contiguous for edge in mesh.edges)


def rebuilt_faces(target):
    flags = values(target.data.attributes["odin_rebuilt"].data, "value")
    return [face for face, flag in zip(target.data.polygons, flags, strict=True) if flag]


def split_along_seams(scan):
    """As glTF stores it."""
    body = load_body()
    owners = np.zeros(len(body.uvs), int)
    owners[body.quad_uvs] = body.quads
    split = add_mesh("Split", world_points(scan)[owners], body.quad_uvs)
    split.data.shade_smooth()
    return split, owners


@pytest.mark.parametrize("mirrored", [False, True])
def test_rebuilt_faces_close_the_mesh_and_the_scans_own_keep_their_layers(patching, mirrored):
    scan = add_scan(patching.truth(fingers=True))
    if mirrored:
        scan.data.transform(np.diag([-1, 1, 1, 1]).tolist())
        scan.scale.x = -1
    mesh = scan.data
    for name in "AB":
        mesh.materials.append(bpy.data.materials.new(name))
    mesh.polygons.foreach_set("material_index", np.arange(len(mesh.polygons)) // 7000)
    for edge in list(mesh.edges)[::7]:
        edge.use_seam = True
    mesh.attributes.new("number", "INT", "FACE").data.foreach_set("value", np.arange(len(mesh.polygons)))
    copy = run("rig_scan")
    assert open_edges(copy) == 0
    assert not copy.data.validate()
    assert len(rebuilt_faces(copy)) == 3 * len(HOLES)
    sizes = np.bincount(values(copy.data.polygons, "loop_total"))
    assert (sizes[3], sizes[4]) == (4 * len(HOLES), len(mesh.polygons) - len(HOLES))
    numbers = values(copy.data.attributes["number"].data, "value")
    for face, number in list(zip(copy.data.polygons, numbers, strict=True))[::13]:
        original = mesh.polygons[number]
        assert face.material_index == original.material_index
        assert set(face.vertices) & set(original.vertices) or face in rebuilt_faces(copy)
        if face.loop_total == 4:
            uvs = [
                {
                    each.loops[loop].vertex_index: each.uv_layers[0].uv[loop].vector[:]
                    for loop in one.loop_indices
                }
                for each, one in ((copy.data, face), (mesh, original))
            ]
            assert uvs[0] == uvs[1]
    seams = [{edge.key for edge in each.edges if edge.use_seam} for each in (copy.data, mesh)]
    assert seams[0] <= seams[1]
    assert len(seams[0]) > 0.95 * len(seams[1])


@pytest.mark.parametrize("custom_normals", [False, True])
def test_faces_that_the_engine_turned_over_keep_their_uvs_and_seams(engine, custom_normals):
    scan = add_scan(engine.truth(fingers=True))
    mesh = scan.data
    for edge in list(mesh.edges)[::7]:
        edge.use_seam = True
    mesh.shade_smooth()

    def looks(data):
        corners = values(data.loops, "vertex_index"), values(data.uv_layers[0].uv, "vector")
        return *corners, sorted(edge.key for edge in data.edges if edge.use_seam)

    wanted, turned = looks(mesh), np.arange(0, len(mesh.polygons), 3)
    for index in turned:
        mesh.polygons[index].flip()
    if custom_normals:
        mesh.normals_split_custom_set(values(mesh.corner_normals, "vector"))
    engine.turned_triangles = np.concatenate([2 * turned, 2 * turned + 1])
    copy = run("rig_scan")
    assert open_edges(copy) == 0 and not copy.data.validate()
    vertices, uvs, seams = looks(copy.data)
    assert seams == wanted[2]
    found, true = (
        np.unique(np.column_stack([np.arange(len(vertices)) // 4, *each]), axis=0)
        for each in ((vertices, uvs), wanted[:2])
    )
    assert np.array_equal(found, true)
    facing = values(copy.data.corner_normals, "vector") * values(copy.data.polygons, "normal").repeat(4, 0)
    assert np.mean(facing.sum(1) > 0.5) > 0.95


def test_a_rebuilt_face_takes_a_speck_of_an_atlas_that_is_found_later(patching):
    """Each quad is an island of its own, far from its neighbours', and the rest of the atlas is black."""
    scan = add_scan(patching.truth(fingers=True))
    heights = values(scan.data.polygons, "center")[:, 2]
    shades = 0.2 + 0.8 * (heights - heights.min()) / np.ptp(heights)
    cells = np.column_stack(np.divmod(np.random.default_rng(0).permutation(len(shades)), 128))
    corners = 4 * cells[:, None] + np.array([(1, 1), (3, 1), (3, 3), (1, 3)])
    scan.data.uv_layers[0].uv.foreach_set("vector", corners.ravel() / 512)
    atlas = np.zeros((512, 512, 3))
    for offset in np.ndindex(2, 2):
        atlas[4 * cells[:, 1] + 1 + offset[0], 4 * cells[:, 0] + 1 + offset[1]] = shades[:, None]
    scan.data.materials.append(bpy.data.materials.new("Textured"))
    copy = run("rig_scan")

    def shade_at(points):
        return shades[
            cKDTree(values(scan.data.polygons, "center") + np.array(scan.location)).query(points)[1]
        ]

    loops = np.array([face.loop_indices for face in rebuilt_faces(copy)])
    texels = (values(copy.data.uv_layers[0].uv, "vector")[loops] * 512).astype(int)
    places = world_points(copy)[values(copy.data.loops, "vertex_index")[loops]].mean(1)
    assert np.ptp(texels, axis=1).max() <= 1
    assert np.abs(atlas[texels[..., 1], texels[..., 0], 0] - shade_at(places)[:, None]).max() < 0.03
    copy.data.calc_tangents()
    tangents, normals = (values(copy.data.loops, name)[loops] for name in ("tangent", "normal"))
    assert np.linalg.norm(np.cross(tangents, normals), axis=2).min() > 0.99
    assert (values(copy.data.loops, "bitangent_sign")[loops] == 1).all()


def test_rebuilt_vertices_take_the_colours_that_the_engine_painted_in(patching):
    scan = add_scan(patching.truth(fingers=True))
    paint(scan, np.random.default_rng(0).random((len(scan.data.vertices), 3)))
    copy = run("rig_scan")
    sent = patching.requests[-1].arrays
    colours = values(copy.data.color_attributes["Paint"].data, "color_srgb")[:, :3]
    assert colours[: -len(HOLES)] == pytest.approx(sent["colours"], abs=1e-3)
    assert colours[-len(HOLES) :] == pytest.approx(sent["colours"][sent["faces"][HOLES]].mean(1), abs=1e-3)


def test_uv_seams_are_welded_with_their_shading_kept(engine):
    scan = add_scan(engine.truth(fingers=True))
    split, owners = split_along_seams(scan)
    split.data.normals_split_custom_set_from_vertices(values(scan.data.vertex_normals, "vector")[owners])
    assert open_edges(split) > 0
    copy = run("rig_scan")
    assert (open_edges(copy), len(copy.data.vertices)) == (0, len(scan.data.vertices))
    normals = [values(evaluated(each).data.corner_normals, "vector") for each in (copy, split)]
    assert np.quantile(np.linalg.norm(normals[0] - normals[1], axis=1), 0.999) < 0.01


def test_a_two_sided_card_keeps_both_sides(engine):
    corners = engine.truth(fingers=True).vertices[[0, 50, 90]]
    add_mesh("Card", [*corners, *corners], [(0, 1, 2), (5, 4, 3)])
    copy = run("rig_scan")
    assert not copy.data.validate()
    assert len(copy.data.polygons) == 2


@pytest.mark.parametrize("keep_volume", [False, True])
def test_the_correction_gives_the_scan_and_fades_joint_by_joint(engine, keep_volume):
    engine.fits, engine.correction = [{"bend": 0.5}], 0.01
    scan = add_scan(engine.truth(fingers=True))
    copy = run("rig_scan", keep_volume=keep_volume)
    rig, keys = copy.parent, copy.data.shape_keys
    assert farthest(world_points(copy), world_points(scan)) < 0.05 * MM
    assert len(keys.key_blocks) <= 1 + 16
    assert all(curve.driver.is_simple_expression for curve in keys.animation_data.drivers)

    def amounts():
        return {key.name: key.value for key in evaluated(copy).data.original.shape_keys.key_blocks[1:]}

    elbow, fading = rig.pose.bones["left_elbow"], []
    scanned = elbow.rotation_quaternion.copy()
    for share in np.linspace(0, 1, 9):
        elbow.rotation_quaternion = scanned.slerp(Quaternion(), share)
        others = amounts()
        fading.append(others.pop("Correction left_elbow"))
        assert set(others.values()) == {1}
    assert (fading[0], fading[-1]) == (1, 0)
    assert -0.25 < np.diff(fading).min() <= np.diff(fading).max() < 0
    rig.data.pose_position = "REST"
    assert set(amounts().values()) == {0}
    rig.data.pose_position = "POSE"
    clear_pose(rig)
    assert farthest(world_points(copy) - rig.location, values(copy.data.vertices, "co")) < 0.05 * MM


def test_a_correction_stays_near_the_joint_that_it_is_named_for(engine):
    engine.fits, engine.correction = [{"bend": 0.5}], 0.01
    add_scan(engine.truth(fingers=True))
    copy = run("rig_scan")
    keys = copy.data.shape_keys.key_blocks
    rest = values(keys[0].data, "co")
    moved = np.linalg.norm(values(keys["Correction left_knee"].data, "co") - rest, axis=1) > MM
    knee = np.array(copy.parent.data.bones["left_knee"].head_local)
    assert moved[np.linalg.norm(rest - knee, axis=1).argmin()]
    assert not moved[(rest[:, 0] < -0.05) | (rest[:, 2] > 2.2 * knee[2])].any()


def scan_on_a_floor(engine, group="Scenery"):
    body, points = load_body(), engine.truth(fingers=True).vertices
    floor = list(range(len(points), len(points) + 4))
    scan = add_mesh("Scan", [*points, *FLOOR], [*body.quads.tolist(), floor])
    scan.data.materials.append(bpy.data.materials.new("Stone"))
    if group:
        scan.vertex_groups.new(name=group).add(floor, 1, "REPLACE")
    return scan


def test_scenery_is_an_object_of_its_own_that_stays_put(engine):
    scan = scan_on_a_floor(engine)
    clicked = Click("rig_scan")
    clicked.finish()
    rig, scenery = bpy.data.objects["Scan Rig"], bpy.data.objects["Scan Scenery"]
    assert "scenery stays put" in clicked.said()
    rig.location.x += 1
    turn(rig, "pelvis", "X", 40)
    assert farthest(world_points(scenery), np.array(FLOOR)) < 0.01 * MM
    assert (scenery.data.materials[:], scenery.data.polygons[0].loop_total) == (scan.data.materials[:], 4)
    assert len(bpy.data.objects["Scan Rigged"].data.vertices) == len(scan.data.vertices) - 4
    select(rig, scenery)
    run("refine")
    assert len(engine.requests[-1].arrays["points"]) == len(scan.data.vertices)
    assert [each.name for each in bpy.data.objects if "Scenery" in each.name] == ["Scan Scenery"]
    assert farthest(world_points(scenery), np.array(FLOOR)) < 0.01 * MM
    scan.vertex_groups.clear()
    run("refine")
    assert "Scan Scenery" not in bpy.data.objects


@pytest.mark.parametrize(
    ("group", "key", "value"),
    [
        ("ODin scenery", "marked_scenery", True),
        ("never_cut.001", "marked_uncut", True),
        ("Rigid left_wrist", "marked_rigid", 20),
        ("rigid: Head", "marked_rigid", 15),
    ],
)
def test_groups_on_the_scan_reach_the_engine_however_they_are_spelt(engine, group, key, value):
    scan_on_a_floor(engine, group)
    run("rig_scan")
    marks = engine.requests[-1].arrays[key]
    assert np.flatnonzero(marks == value).tolist() == list(range(len(marks) - 4, len(marks)))


def test_a_rigid_group_that_names_no_bone_is_refused(engine):
    scan_on_a_floor(engine, "Rigid tail")
    with pytest.raises(RuntimeError, match='"Rigid tail" of "Scan" names no bone'):
        run("rig_scan")


def test_the_message_says_how_much_was_rebuilt(patching):
    patching.cut_triangles = list(range(0, 26_972, 10))
    scan = add_scan(patching.truth(fingers=True))
    share = values(scan.data.loop_triangles, "area")[::10].sum() / values(scan.data.polygons, "area").sum()
    clicked = Click("rig_scan")
    clicked.finish()
    assert f"Rebuilt {share:.0%} of its surface" in clicked.said()


def select_vertices(target, numbers):
    select(target)
    for elements in (target.data.polygons, target.data.edges):
        elements.foreach_set("select", [False] * len(elements))
    target.data.vertices.foreach_set("select", np.isin(np.arange(len(target.data.vertices)), numbers))
    bpy.ops.object.mode_set(mode="EDIT")


def test_marks_made_on_the_rigged_scan_go_to_the_scan_and_rebind_follows_them(engine):
    scan = scan_on_a_floor(engine, group=None)
    copy, floor = run("rig_scan"), np.arange(len(scan.data.vertices))[-4:]
    select_vertices(copy, floor)
    run("mark", kind="RIGID", bone="head")
    run("mark", kind="SCENERY")
    bpy.ops.object.mode_set(mode="OBJECT")
    run("rebind")
    request = engine.requests[-1]
    assert (request.task, request.arrays["marked_rigid"].max()) == ("bind", -1)
    assert np.array_equal(np.flatnonzero(request.arrays["marked_scenery"]), floor)
    assert sorted(bpy.data.objects.keys()) == [
        f"Scan{end}" for end in ("", " Body", " Rig", " Rigged", " Scenery")
    ]

    select_vertices(bpy.data.objects["Scan Scenery"], range(4))
    run("mark", kind="NONE")
    bpy.ops.object.mode_set(mode="OBJECT")
    run("rebind")
    assert len(copy.data.vertices) == len(scan.data.vertices)


def test_select_rebuilt_selects_those_faces_and_no_others(patching):
    add_scan(patching.truth(fingers=True))
    copy = run("rig_scan")
    select(copy.parent)
    assert run("select_rebuilt") == copy
    assert (bpy.context.mode, copy.data.total_face_sel) == ("EDIT_MESH", 3 * len(HOLES))
    bpy.ops.object.mode_set(mode="OBJECT")
    assert all(face.select for face in rebuilt_faces(copy))


def test_a_result_file_loads_as_the_whole_character_and_its_scenery(patching, tmp_path):
    scan = scan_on_a_floor(patching)
    paint(scan, np.full((len(scan.data.vertices), 3), 0.25))
    patching.correction = 0.01
    copy = run("rig_scan", keep_volume=False)
    result = patching.answer(patching.requests[-1])
    np.savez(tmp_path / "fit.npz", **result)
    rig = run("load_result", filepath=str(tmp_path / "fit.npz"))
    loaded = bpy.data.objects["fit Rigged"]
    assert farthest(world_points(loaded), world_points(copy)) < 0.05 * MM
    assert farthest(world_points(bpy.data.objects["fit Scenery"]), np.array(FLOOR)) < 0.01 * MM
    assert (open_edges(loaded), len(rebuilt_faces(loaded))) == (0, 3 * len(HOLES))
    assert values(loaded.data.color_attributes[0].data, "color")[:, :3] == pytest.approx(0.25, abs=1e-3)
    for each in (rig, copy.parent):
        clear_pose(each)
    assert farthest(world_points(loaded), world_points(copy)) < 0.05 * MM


@pytest.mark.parametrize("scale", [1, 1.5], ids=["copied", "set anew"])
def test_custom_normals_are_kept_up_to_the_rim_of_a_patch_which_shows_no_seam(patching, scale):
    scan = add_scan(patching.truth(fingers=True))
    scan.data.transform(np.diag([1 / scale, 1, 1, 1]).tolist())
    scan.scale.x = scale
    leaning = values(scan.data.vertex_normals, "vector") + np.array([0, 0, 0.4])
    scan.data.normals_split_custom_set_from_vertices(leaning)
    wanted = np.zeros_like(leaning)
    wanted[values(scan.data.loops, "vertex_index")] = values(scan.data.corner_normals, "vector") / (
        scale,
        1,
        1,
    )
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
    copy = run("rig_scan")
    shown = evaluated(copy).data
    vertices, normals = values(shown.loops, "vertex_index"), values(shown.corner_normals, "vector")
    at_rim = np.isin(vertices, [face.vertices[:] for face in rebuilt_faces(copy)])
    errors = np.linalg.norm(normals[~at_rim] - wanted[vertices[~at_rim]], axis=1)
    # Half of a bent quad leans a little from the whole.
    assert (np.quantile(errors, [0.97, 0.999]) < [0.01, 0.1]).all()
    assert farthest(normals[at_rim], values(shown.vertex_normals, "vector")[vertices[at_rim]]) < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_any_cut_of_several_objects_is_stitched_into_sound_meshes_with_every_face(add_on, seed):
    """Quads and n-gons, some mirrored, with rebuilt faces that join one object to another."""
    rng, scene = np.random.default_rng(seed), add_on.scene
    for name in "ABC":
        bpy.ops.mesh.primitive_cylinder_add(vertices=int(rng.integers(5, 12)), location=rng.normal(size=3))
        bpy.context.object.name, bpy.context.object.scale.x = name, rng.choice([-1, 1])
    objects = [bpy.data.objects[name] for name in "ABC"]
    scan = scene.geometry.read_scan(bpy.context, objects)
    snapshots = [scene.snapshot.Snapshot.of(piece) for piece in scene.pieces.pieces(bpy.context, objects)]
    count, kept = len(scan["points"]), np.flatnonzero(rng.random(len(scan["faces"])) < 0.7)
    rebuilt = np.array([[*rng.choice(count, 2, replace=False), count + new] for new in range(9)])
    points = np.vstack([scan["points"], rng.normal(size=(9, 3))])
    faces = np.vstack([scan["faces"][kept], rebuilt])
    source, donor = (np.append(np.arange(count), added) for added in ([-1] * 9, rng.choice(count, 9)))
    patchwork = scene.patchwork.Patchwork(points, points, faces, source, np.append(kept, [-1] * 9), donor)
    meshes = [each.mesh for each in add_on.work.complete(scene.stitching.stitch(snapshots, patchwork, None))]
    assert not any(mesh.validate() for mesh in meshes)
    assert sum(len(mesh.loop_triangles) for mesh in meshes) == len(faces)
    areas = np.cross(*(points[faces[:, 1:]] - points[faces[:, :1]]).swapaxes(0, 1)).sum(0) / 2
    stitched = sum(values(mesh.polygons, "area") @ values(mesh.polygons, "normal") for mesh in meshes)
    assert stitched == pytest.approx(areas, abs=1e-4)
    scene.drafts.discard_drafts()
