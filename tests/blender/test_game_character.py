import bpy
import numpy as np
import pytest
import trimesh
from mathutils.bvhtree import BVHTree
from scipy.spatial import cKDTree

from odin_engine.body.asset import load_body

from .made_up import MadeUpEngine, hypothesis
from .readers import read_fbx, valid_gltf
from .scenes import MM, add_mesh, add_scan, clear_pose, contents, paint, run, turn, values, world_points
from .test_bake import baked_at_faces, colours_of, srgb


def triangles_of(target):
    return values(target.data.loop_triangles, "vertices")


def is_closed(mesh):
    surface = trimesh.Trimesh(values(mesh.vertices, "co"), values(mesh.polygons, "vertices"), process=False)
    return surface.is_volume


def off_surface(points, target):
    tree = BVHTree.FromPolygons(world_points(target).tolist(), triangles_of(target).tolist())
    return np.array([tree.find_nearest(point)[3] for point in points.tolist()])


def test_a_game_character_is_light_and_closed_and_looks_and_moves_like_the_scan(engine, tmp_path):
    engine.fits = [{"scale": 100.0}]
    truth = engine.truth(fingers=True)
    paint(add_scan(truth), colours_of(truth.vertices / 100))
    scan = run("rig_scan")
    rig = scan.parent
    if not scan.data.shape_keys:
        scan.shape_key_add(name="Basis")
    tall = scan.shape_key_add(name="Tall", from_mix=False)
    tall.points.foreach_set("co", (values(tall.points, "co") * (1, 1, 1.05)).ravel())
    tall.value = 0
    variable = (driver := tall.driver_add("value").driver).variables.new()
    driver.type, variable.targets[0].id, variable.targets[0].data_path = "SUM", rig, "color[3]"
    rig.color[3] = 0
    game = run("make_game_character", triangles=4000, resolution=512, levels=1)

    (lower,) = (each for each in rig.children if each.name == "Scan Game LOD1")
    assert (game.parent, game.visible_get(), scan.visible_get(), lower.visible_get()) == (
        rig,
        True,
        False,
        False,
    )
    assert 3900 < len(game.data.polygons) <= 4000 and 1900 < len(lower.data.polygons) <= 2000
    assert is_closed(game.data) and is_closed(lower.data)
    assert game.data.materials[:] == lower.data.materials[:] == [game.active_material]
    assert max(len(vertex.groups) for vertex in game.data.vertices) <= 4
    for level in (game, lower):
        centres = world_points(level)[triangles_of(level)].mean(axis=1) / 100
        assert np.quantile(np.abs(baked_at_faces(level) - srgb(colours_of(centres))).max(axis=1), 0.9) < 0.03
    assert np.quantile(off_surface(world_points(scan), game) / 100, 0.95) < 3 * MM
    clear_pose(rig)
    turn(rig, "left_knee", "X", 90)
    rig.color[3] = 1
    rig.update_tag()
    assert np.quantile(off_surface(world_points(scan), game) / 100, 0.95) < 3 * MM

    run("export_character", filepath=str(tmp_path / "hero.fbx"), target="UNITY")
    meshes = read_fbx(tmp_path / "hero.fbx").meshes
    assert {name: mesh["morphs"] for name, mesh in meshes.items()} == {
        "Scan Game_LOD0": ["Tall"],
        "Scan Game_LOD1": ["Tall"],
    }
    run("export_character", filepath=str(tmp_path / "hero.glb"), target="GODOT")
    for name, level in (("hero.glb", game), ("hero_LOD1.glb", lower)):
        file = valid_gltf(tmp_path / name)
        ((mesh,), (material,)) = file["meshes"], file["materials"]
        (primitive,) = mesh["primitives"]
        assert file["accessors"][primitive["indices"]]["count"] == 3 * len(level.data.polygons)
        assert "TANGENT" in primitive["attributes"] and "COLOR_0" not in primitive["attributes"]
        assert "normalTexture" in material
        assert {"baseColorTexture", "metallicRoughnessTexture"} <= set(material["pbrMetallicRoughness"])


def test_a_cloud_of_the_front_alone_becomes_a_whole_coloured_character(add_on):
    truth = hypothesis(fingers=True)
    whole = trimesh.Trimesh(truth.vertices, load_body(True).faces, process=False)
    points, faces = trimesh.sample.sample_surface(whole, 10_000, seed=0)
    points = points[whole.face_normals[faces, 1] < 0]
    noisy = points + np.random.default_rng(0).normal(0, 3 * MM, points.shape)
    paint(add_mesh("Cloud", noisy), colours_of(points))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(add_on.engine.queue, "Job", MadeUpEngine().job)
        run("rig_scan")
    game = run("make_game_character", triangles=6000, resolution=256)
    assert is_closed(game.data)
    assert cKDTree(whole.vertices).query(world_points(game))[0].max() < 0.1
    assert off_surface(points, game).mean() < 2.5 * MM
    assert np.quantile(off_surface(whole.sample(5000), game), 0.9) < 10 * MM
    centres = world_points(game)[triangles_of(game)].mean(axis=1)
    seen = cKDTree(points).query(centres)[0] < 10 * MM
    assert np.median(np.abs(baked_at_faces(game) - srgb(colours_of(centres)))[seen]) < 0.02


def test_faces_and_joints_keep_more_triangles(add_on):
    ball = trimesh.creation.icosphere(5, 0.5)
    target = add_mesh("Ball", ball.vertices, ball.faces)
    joints = {name: np.array([9.0, 9, 9]) for name in add_on.baking.lightening.BENDING}
    joints |= dict.fromkeys(("left_wrist", "right_wrist"), np.array([9.0, 9, 9]))
    joints |= {"head": np.array([0, -0.41, 0]), "left_knee": np.array([0.5, 0, 0])}
    add_on.baking.lightening.decimate(bpy.context, target, 4000, joints)
    centres = values(target.data.polygons, "center")
    face, knee, back = (
        (np.linalg.norm(centres - spot, axis=1) < 0.08).sum()
        for spot in ((0, -0.5, 0), (0.5, 0, 0), (0, 0.5, 0))
    )
    assert min(face, knee) > 1.5 * back


@pytest.mark.parametrize("seed", range(5))
def test_any_tangle_of_triangles_is_closed(add_on, seed):
    rng, ball = np.random.default_rng(seed), trimesh.creation.icosphere(3)
    faces = ball.faces[rng.random(len(ball.faces)) > 0.05 * seed]
    faces = np.where(rng.random((len(faces), 1)) < 0.1, faces[:, ::-1], faces)
    fins = np.column_stack([faces[:20, :2], rng.integers(300, 600, 20)])
    mesh = add_mesh("Ball", np.vstack([ball.vertices, (9, 9, 9)]), np.vstack([faces, fins])).data
    mesh.validate()
    add_on.baking.closing.close(mesh)
    assert is_closed(mesh)
    assert len(mesh.polygons) > 0.7 * len(ball.faces)


def test_a_rig_with_no_rigged_scan_is_refused(engine):
    add_scan(engine.truth())
    run("register_scan")
    before = contents()
    with pytest.raises(RuntimeError, match="Press Rig Scan first"):
        run("make_game_character")
    assert contents() == before


def test_splats_are_drawn_into_the_texture_as_they_blend_from_above(add_on):
    """Against the sum that a splat viewer makes, pixel by pixel, over a square of 10 cm."""
    rng, size, count = np.random.default_rng(0), 128, 40
    mesh = add_mesh("Square", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], [(0, 1, 2, 3)]).data
    mesh.uv_layers.new().uv.foreach_set("vector", [0, 0, 1, 0, 1, 1, 0, 1])
    centres = rng.uniform((0.01, 0.01, -0.01), (0.09, 0.09, 0.01), (count, 3))
    axes, opacities = rng.normal(0, 0.003, (count, 3, 3)), rng.uniform(0.3, 0.95, count)
    splats = add_on.baking.splat_views.Gaussians(centres, axes, opacities, rng.random((count, 3)))
    expected = np.full((size, size, 3), 0.5, np.float32)
    drawn = add_on.work.complete(add_on.baking.splat_texels.draw_splats(mesh, 0.1, splats, 0.02, expected))
    pixels = (np.indices((size, size)).T + 0.5) * 0.1 / size
    for splat in np.argsort(centres[:, 2]):
        steps, spread = pixels - centres[splat, :2], axes[splat, :2] @ axes[splat, :2].T
        shown = opacities[splat] * np.exp(-(steps @ np.linalg.inv(spread) * steps).sum(2, keepdims=True) / 2)
        expected = shown * splats.colours[splat] + (1 - shown) * expected
    assert np.abs(drawn - expected).mean() < 0.1 * np.abs(expected - 0.5).mean()


def test_splats_that_lay_hidden_in_the_scan_make_no_surface_at_rest(add_on):
    """A small ball was scanned inside a large one, and at rest is beside it."""
    ways, clouds = trimesh.creation.icosphere(4).vertices, add_on.baking.clouds
    scanned = np.vstack([0.1 * ways, 0.03 * ways])
    ball = add_mesh("Balls", scanned + np.repeat([(0, 0, 1), (0.3, 0, 1)], len(ways), axis=0))
    paint(ball, np.ones_like(scanned))
    splats = {
        "splat_log_scales": np.full_like(scanned, np.log(0.003)),
        "splat_rotations": np.tile((1, 0, 0, 0), (len(scanned), 1)),
        "splat_opacity_logits": np.full(len(scanned), 4.0),
        "splat_harmonics": np.zeros((len(scanned), 1, 3)),
    }
    add_on.scene.splats.add_splats(ball.data, splats)
    lay = clouds.Scanned(scanned, np.tile(np.eye(3), (len(scanned), 1, 1)))
    cloud = add_on.work.complete(clouds.read_cloud([(ball.data, np.eye(4))], lay))
    assert np.quantile(np.abs(np.linalg.norm(cloud.points - (0, 0, 1), axis=1) - 0.1), 0.99) < 0.01
