"""File > Import > Scan, through the real worker."""

import bpy
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import cKDTree

from odin_engine import Options, Scan, read_scan, register, sample_scan
from odin_engine.formats.ply import write_cloud, write_splats
from odin_engine.formats.scans import READERS
from odin_engine.scan import Splats

from .scenes import MM, add_mesh, body_of, contents, farthest, paint, run, values, world_points

SITE = np.array([665187.522077, 5648349.895035, 241.767693])
ORIGIN = "odin_survey_origin"


def import_files(folder, *names, **options):
    run("import_scan", directory=str(folder), files=[{"name": name} for name in names], **options)
    return {each.name: each for each in bpy.context.selected_objects}


def colours_of(target, field="color_srgb"):
    return values(target.data.attributes["Col"].data, field)[:, :3]


def file_points(target):
    return world_points(target) + np.array(target.get(ORIGIN, 0))


def test_the_browser_shows_every_kind_that_the_engine_reads():
    shown = bpy.ops.odin.import_scan.get_rna_type().properties["filter_glob"].default
    assert set(shown.split(";")) == {f"*{suffix}" for suffix in [*READERS, ".fbx", ".usdz"]}


@pytest.mark.filterwarnings("ignore:.*without its texture")
def test_files_from_other_programs_keep_their_points_faces_and_colours(shared):
    paths = [path for path in (shared / "formats").iterdir() if path.suffix.lower() in READERS]
    imported = import_files(shared / "formats", *(path.name for path in paths))
    assert len(imported) == len(paths) == 20
    for path in paths:
        scan, target = read_scan(path), imported[path.stem]
        points, expected = file_points(target), scan.points
        if path.suffix == ".spz":
            expected = expected[:, [0, 2, 1]] * (1, -1, 1)
        if len(scan.faces):
            assert not target.data.validate() or path.suffix.lower() == ".stl"
            if path.suffix.lower() == ".stl":
                points, expected = points[values(target.data.polygons, "vertices")], expected[scan.faces]
            assert len(target.data.polygons) == len(scan.faces)
        assert np.abs(points - expected).max() <= 1e-6 * np.ptp(scan.points, axis=0).max()
        if scan.colours is not None:
            assert np.abs(colours_of(target) - scan.colours).max() < 0.002


def test_a_gltf_from_blender_comes_back_upright_and_in_its_colours(tmp_path):
    ball = trimesh.creation.icosphere(1)
    source = add_mesh("Ball", ball.vertices * (1, 2, 3), ball.faces)
    source.location = (1, 2, 3)
    paint(source, colours := 0.5 + ball.vertices / 2)
    source.data.color_attributes.active_color_name = source.data.color_attributes.default_color_name = "Paint"
    source.data.materials.append(bpy.data.materials.new("Skin"))
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "back.glb"), export_vertex_color="ACTIVE")
    back = run("import_scan", filepath=str(tmp_path / "back.glb"))
    gaps, same = cKDTree(world_points(source)).query(world_points(back))
    assert gaps.max() < 1e-5
    assert np.abs(colours_of(back, "color") - 0.8 * colours[same]).max() < 1e-4, "times the material's grey"


@pytest.fixture
def textured_ball(tmp_path):
    """With a texture that is red above its equator and blue below."""
    Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]])).resize((16, 16), 0).save(tmp_path / "skin.png")
    bpy.ops.mesh.primitive_uv_sphere_add(segments=12, ring_count=8, location=(1, 2, 3))
    ball, material = bpy.context.object, bpy.data.materials.new("Skin")
    material.use_nodes = True
    nodes = material.node_tree.nodes
    texture = nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(tmp_path / "skin.png"))
    material.node_tree.links.new(texture.outputs["Color"], nodes["Principled BSDF"].inputs["Base Color"])
    ball.data.materials.append(material)
    return ball


EXPORTERS = {
    "obj": lambda path: bpy.ops.wm.obj_export(filepath=path, forward_axis="Y", up_axis="Z"),
    "glb": lambda path: bpy.ops.export_scene.gltf(filepath=path),
    "fbx": lambda path: bpy.ops.export_scene.fbx(filepath=path, path_mode="COPY", embed_textures=True),
    "usdz": lambda path: bpy.ops.wm.usd_export(filepath=path),
}


@pytest.mark.parametrize("kind", EXPORTERS)
def test_a_textured_scan_keeps_its_uvs_and_image_and_the_scenes_timing(tmp_path, textured_ball, kind):
    EXPORTERS[kind](path := str(tmp_path / f"ball.{kind}"))
    scene = bpy.context.scene
    scene.render.fps, scene.frame_end = 60, 77
    back = run("import_scan", filepath=path)
    assert back != textured_ball and (scene.render.fps, scene.frame_end) == (60, 77)
    assert cKDTree(world_points(textured_ball)).query(world_points(back))[0].max() < 1e-4
    (image,) = (node.image for node in back.active_material.node_tree.nodes if node.type == "TEX_IMAGE")
    assert image.pixels[:3] == (0, 0, 1) and not back.data.color_attributes
    heights = world_points(back)[values(back.data.loops, "vertex_index").ravel(), 2] - 3
    assert np.abs(-np.cos(np.pi * values(back.data.uv_layers[0].uv, "vector")[:, 1]) - heights).max() < 1e-3


@pytest.mark.parametrize("kind", ["glb", "fbx", "usdz"])
def test_a_cut_off_file_for_blenders_importers_is_refused(tmp_path, textured_ball, kind):
    EXPORTERS[kind](str(path := tmp_path / f"ball.{kind}"))
    whole, before = path.read_bytes(), contents()
    path.write_bytes(whole[:-200])
    with pytest.raises(RuntimeError, match="cut off"):
        run("import_scan", filepath=str(path))
    path.write_bytes(bytes(200) + whole[200:])
    with pytest.raises(RuntimeError, match=f"ball.{kind}"):
        run("import_scan", filepath=str(path))
    assert contents() == before


def test_a_blender_with_no_draco_decoder_still_gets_the_textured_shape(add_on, tmp_path, monkeypatch):
    ball = trimesh.creation.icosphere(1)
    skin = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (2, 2), "blue"))
    ball.visual = trimesh.visual.TextureVisuals(ball.vertices[:, :2], skin)
    ball.export(tmp_path / "ball.glb", extension_draco=True)
    monkeypatch.setitem(add_on.scene.importers.IMPORTERS, ".glb", ("import_scene", "absent", {}))
    back = run("import_scan", filepath=str(tmp_path / "ball.glb"))
    assert np.allclose(np.linalg.norm(world_points(back), axis=1), 1, atol=1e-3) and back.data.uv_layers
    assert back.active_material.node_tree.nodes.active.image.pixels[:3] == (0, 0, 1)


def test_resampling_a_textured_mesh_keeps_its_colours(textured_ball):
    cloud = run("resample", ratio=4)
    heights, colours = world_points(cloud)[:, 2] - 3, colours_of(cloud, "color")
    assert colours[heights > 0.5, 0].min() > 0.9 and colours[heights < -0.5, 2].min() > 0.9


def test_real_draco_and_fbx_scans_come_in(shared):
    carla = run("import_scan", filepath=str(shared / "scans" / "carla.glb"))
    assert len(carla.data.polygons) == pytest.approx(
        len(read_scan(shared / "scans" / "carla.glb").faces), abs=20
    )
    assert any(node.type == "TEX_IMAGE" for node in carla.active_material.node_tree.nodes)
    statue = run("import_scan", filepath=str(shared / "scans" / "statue_dancing_girl.fbx"))
    assert len(statue.data.polygons) > 10_000 and bpy.context.selected_objects == [statue]


def test_each_splat_keeps_its_own_values(add_on, tmp_path):
    rng = np.random.default_rng(0)
    rotations = rng.normal(size=(50, 4))
    rotations /= np.linalg.norm(rotations, axis=1, keepdims=True)
    splats = Splats(rng.normal(size=(50, 3)), rotations, rng.normal(size=50), rng.normal(size=(50, 16, 3)))
    write_splats(tmp_path / "a.ply", rng.normal(size=(50, 3)), splats)
    data = run("import_scan", filepath=str(tmp_path / "a.ply")).data
    stored = add_on.scene.splats.read_splats(data)
    for key, expected in splats.arrays().items():
        np.testing.assert_allclose(stored[key], expected, atol=1e-6)
    np.testing.assert_allclose(
        values(data.attributes["Col"].data, "color")[:, 3], splats.opacities, atol=1e-6
    )


def test_resampled_splats_keep_their_values_and_their_objects_turn(add_on, tmp_path):
    points = trimesh.creation.icosphere(3).vertices
    turns = np.tile([1.0, 0, 0, 0], (len(points), 1))
    write_splats(tmp_path / "a.ply", points, Splats(points - 4, turns, points[:, 0] + 5, points[:, None]))
    scan = run("import_scan", filepath=str(tmp_path / "a.ply"))
    scan.location, scan.rotation_euler = (1, 2, 3), (0.5, 1, 0)
    thinned = run("resample", count=200)
    bpy.context.view_layer.update()
    assert np.allclose(thinned.matrix_world, scan.matrix_world, atol=1e-6)
    local = values(thinned.data.attributes["position"].data, "vector")
    assert farthest(add_on.scene.splats.read_splats(thinned.data)["splat_log_scales"] + 4, local) < 0.02


def test_columns_that_are_not_certain_are_asked_for(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b,c,d\n1,2,3,4\n5,6,7,9\n")
    with pytest.raises(RuntimeError, match=r"4 \(d\).*Import Scan's Columns"):
        run("import_scan", filepath=str(path))
    assert world_points(run("import_scan", filepath=str(path), columns="d,c,2")).tolist() == [
        [4, 3, 2],
        [9, 7, 6],
    ]


def test_an_stl_is_one_surface_and_a_collapsed_face_is_left_out(tmp_path):
    box = trimesh.creation.box()
    trimesh.Trimesh(box.vertices, [*box.faces, (0, 1, 1)], process=False).export(tmp_path / "box.stl")
    mesh = run("import_scan", filepath=str(tmp_path / "box.stl")).data
    assert (len(mesh.vertices), len(mesh.edges), len(mesh.polygons)) == (8, 18, 12)


def test_bad_files_leave_nothing_and_do_not_stop_the_good(tmp_path):
    (folder := tmp_path / "größe 像").mkdir()
    write_cloud(folder / "Zoë.ply", np.eye(3))
    (folder / "cut.ply").write_bytes((folder / "Zoë.ply").read_bytes()[:-9])
    before = contents()
    with pytest.raises(RuntimeError, match=r"(?s)cut\.ply is damaged, cut off.*no file .*gone\.obj"):
        import_files(folder, "cut.ply", "gone.obj")
    assert contents() == before
    assert list(import_files(folder, "cut.ply", "Zoë.ply", "gone.obj")) == ["Zoë"]
    assert len(bpy.data.objects) == 1


def test_survey_scans_of_one_site_move_together_and_lose_nothing(tmp_path):
    points = np.random.default_rng(0).normal(size=(100, 3)) + SITE
    clouds = {"here": points, "next door": points + 30.123, "elsewhere": points * 2}
    for name, cloud in clouds.items():
        write_cloud(tmp_path / f"{name}.ply", cloud)
    imported = import_files(tmp_path, *(f"{name}.ply" for name in clouds))
    for name, cloud in clouds.items():
        assert farthest(file_points(imported[name]), cloud) < 0.01 * MM
        assert np.abs(world_points(imported[name])).max() < 50
    assert farthest(world_points(imported["next door"]), world_points(imported["here"]) + 30.123) < 0.01 * MM
    in_place = run("import_scan", filepath=str(tmp_path / "here.ply"), to_origin=False)
    assert farthest(world_points(in_place), points) < 0.01 * MM


def test_a_survey_scan_is_rigged_and_exported_as_exactly_as_any(tmp_path):
    person = sample_scan(0)
    points = person.points + SITE
    rows = [f"v {x:.9f} {y:.9f} {z:.9f}" for x, y, z in points]
    (tmp_path / "person.obj").write_text("\n".join(rows + [f"f {a} {b} {c}" for a, b, c in person.faces + 1]))
    origin = np.array(run("import_scan", filepath=str(tmp_path / "person.obj"))[ORIGIN])
    rigged = run("rig_scan", quality="FAST")
    bpy.ops.wm.ply_export(filepath=str(tmp_path / "rigged.ply"), export_selected_objects=True)
    assert cKDTree(points).query(read_scan(tmp_path / "rigged.ply").points + origin)[0].max() < 0.1 * MM
    assert np.median(cKDTree(world_points(body_of(rigged.parent)) + origin).query(points)[0]) < 20 * MM

    result = register(Scan(points, person.faces), Options(quality="fast"))
    result.save(tmp_path / "person.npz")
    loaded = run("load_result", filepath=str(tmp_path / "person.npz"))
    assert farthest(world_points(body_of(loaded)) + origin, result.best.vertices) < 0.1 * MM

    for frame in (1, 2):
        write_cloud(tmp_path / f"{frame}.ply", points[::3])
    (tmp_path / "person.obj").unlink()
    tracked = run("register_sequence", directory=str(tmp_path), quality="FAST")
    assert np.median(cKDTree(world_points(body_of(tracked)) + origin).query(points)[0]) < 20 * MM


@pytest.mark.parametrize("seed", range(3))
def test_a_soup_of_triangles_gets_exactly_its_edges(tmp_path, seed):
    rng = np.random.default_rng(seed)
    faces = np.unique(np.sort([rng.choice(40, 3, replace=False) for _ in range(300)]), axis=0)
    lines = [f"v {x} {y} {z}" for x, y, z in rng.random((40, 3))]
    lines += ["f {} {} {}".format(*rng.permutation(face) + 1) for face in faces]
    (tmp_path / "soup.obj").write_text("\n".join(lines))
    mesh = run("import_scan", filepath=str(tmp_path / "soup.obj")).data
    wanted = np.unique(faces[:, [0, 1, 1, 2, 0, 2]].reshape(-1, 2), axis=0).tolist()
    assert sorted(sorted(edge.vertices) for edge in mesh.edges) == wanted
    assert not mesh.validate()
