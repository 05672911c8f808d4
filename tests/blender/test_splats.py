import bpy
import numpy as np
import pytest
from mathutils import Euler, Matrix
from scipy.spatial.transform import Rotation
from splat_files import colours_seen, load_splats, save_splats

from .animated import make_rig, reopened, rigged_scan, save_clip
from .made_up import MadeUpEngine, hypothesis
from .scenes import MM, contents, farthest, run, select, turn, world_points


def rig_splats(add_on, folder, place=None, degree=3):
    """Returns the rig and what the file holds."""
    points = hypothesis(fingers=True).vertices[::4]
    place = Matrix() if place is None else place
    save_splats(
        folder / "in.ply",
        points @ np.array(place.inverted())[:3, :3].T + place.inverted().translation,
        degree,
    )
    run("import_scan", filepath=str(folder / "in.ply")).matrix_world = place
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(add_on.engine.queue, "Job", MadeUpEngine().job)
        rig = run("rig_scan").parent
    return rig, load_splats(folder / "in.ply")


def exported(folder):
    run("export_splats", filepath=str(folder / "out.ply"))
    return load_splats(folder / "out.ply")


def turns_of(splats):
    return Rotation.from_quat(splats["rotations"][:, [1, 2, 3, 0]])


def turned_by(before, after):
    """Checks that each splat's colours have turned as its shape has."""
    turns = turns_of(after) * turns_of(before).inv()
    directions = Rotation.random(len(turns), 1).apply([0, 0, 1])
    seen = colours_seen(after["harmonics"], turns.apply(directions))
    assert np.allclose(seen, colours_seen(before["harmonics"], directions), atol=1e-4)
    return turns


@pytest.mark.parametrize("moved", [False, True])
def test_splats_exported_in_the_scanned_pose_equal_the_input(add_on, tmp_path, moved):
    place = Matrix.LocRotScale((0.5, 0, 1), Euler((-1.5, 0.2, 0)), (0.4,) * 3) if moved else None
    _, before = rig_splats(add_on, tmp_path, place)
    held, after = contents(), exported(tmp_path)
    for key, values in before.items():
        assert np.abs(after[key] - values).max() < 1e-4, key
    assert contents() == held


def test_splats_turn_with_their_rig_and_with_their_bones(add_on, tmp_path):
    rig, before = rig_splats(add_on, tmp_path)
    whole = Matrix.LocRotScale((1, 2, 0), Euler((0.4, -0.9, 2)), (2,) * 3)
    placed, rig.matrix_world = rig.matrix_world.copy(), whole @ rig.matrix_world
    after, rigid = exported(tmp_path), Rotation.from_matrix(whole.to_quaternion().to_matrix())
    assert farthest(after["points"], 2 * rigid.apply(before["points"]) + (1, 2, 0)) < 0.1 * MM
    assert np.allclose(after["log_scales"], before["log_scales"] + np.log(2), atol=1e-5)
    assert (turned_by(before, after) * rigid.inv()).magnitude().max() < 1e-3

    rig.matrix_world = placed
    bpy.context.view_layer.update()
    head = rig.pose.bones["head"]
    scanned, crown = (
        head.matrix.copy(),
        np.linalg.norm(before["points"] - (placed @ head.tail), axis=1) < 0.09,
    )
    turn(rig, "head", "Y", 70)
    head.name = "Skull"
    turns = turned_by(before, exported(tmp_path))
    expected = Rotation.from_matrix((head.matrix @ scanned.inverted()).to_3x3())
    assert crown.sum() > 5 and (turns[crown] * expected.inv()).magnitude().max() < 0.02
    assert np.median(turns.magnitude()) < 1e-3


def test_each_solid_is_drawn_as_its_splat_is_exported_in_a_reopened_file(add_on, tmp_path):
    rig, _ = rig_splats(add_on, tmp_path, degree=0)
    turn(rig, "left_shoulder", "X", 60)
    rig = reopened(rig, tmp_path)
    splats = exported(tmp_path)
    drawn = 1 / (1 + np.exp(-splats["opacities"][:, 0])) > add_on.splats.nodes.FAINTEST_IN_VIEWPORT
    corners = world_points(rigged_scan(rig))[1:].reshape(-1, 6, 3)
    assert farthest(corners.mean(axis=1), splats["points"][drawn]) < 0.1 * MM
    offsets = corners - corners.mean(axis=1, keepdims=True)
    longest = np.linalg.svd(offsets)[2][:, 0]
    assert np.abs((longest * turns_of(splats)[drawn].apply([1, 0, 0])).sum(axis=1)).min() > 0.999
    shown = rigged_scan(rig).evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert shown.color_attributes.active_color_name == "Col"


def test_a_render_shows_the_splats_colour_and_not_what_is_behind(add_on, tmp_path):
    rig, _ = rig_splats(add_on, tmp_path, degree=0)
    scene, mesh = bpy.context.scene, rigged_scan(rig).data
    mesh.attributes["Col"].data.foreach_set("color", [0, 1, 0, 0.5] * len(mesh.vertices))
    mesh.attributes["splat_log_scale"].data.foreach_set("vector", [np.log(0.02)] * 3 * len(mesh.vertices))
    for other in scene.objects:
        other.hide_render = other != rigged_scan(rig)
    bpy.ops.object.camera_add(
        location=np.add(hypothesis().joints[15], (0, -2, 0)), rotation=(np.pi / 2, 0, 0)
    )
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 0.05
    scene.render.engine, scene.render.film_transparent = "CYCLES", True
    scene.render.resolution_x = scene.render.resolution_y = scene.cycles.samples = 4
    scene.cycles.use_denoising, scene.view_settings.view_transform = False, "Standard"
    scene.render.filepath = str(tmp_path / "render.png")
    bpy.ops.render.render(write_still=True)
    pixels = np.reshape(bpy.data.images.load(scene.render.filepath).pixels, (-1, 4))
    assert np.allclose(pixels.mean(axis=0), (0, 1, 0, 1), atol=0.1)


def test_a_large_scan_is_thinned_for_the_viewport_and_exported_whole(add_on, tmp_path, monkeypatch):
    monkeypatch.setattr(add_on.splats.nodes, "MOST_IN_VIEWPORT", 500)
    rig, before = rig_splats(add_on, tmp_path, degree=0)
    assert 400 < len(world_points(rigged_scan(rig))) / 6 < 600
    assert farthest(exported(tmp_path)["points"], before["points"]) < 0.1 * MM


def test_frames_go_to_numbered_files_and_replace_none_unasked(add_on, tmp_path):
    rig, _ = rig_splats(add_on, tmp_path, degree=1)
    save_clip(tmp_path / "clip.npz", frames=3)
    run("import_motion", filepath=str(tmp_path / "clip.npz"))
    (tmp_path / "walk_0002.ply").write_text("mine")
    with pytest.raises(RuntimeError, match=r"walk_0002\.ply.* exists"):
        run("export_splats", filepath=str(tmp_path / "walk.ply"), animation=True)
    assert [path.read_text() for path in tmp_path.glob("walk*")] == ["mine"]
    run("export_splats", filepath=str(tmp_path / "walk.ply"), animation=True, replace_frames=True)
    first, third = (load_splats(tmp_path / f"walk_000{frame}.ply") for frame in (1, 3))
    assert bpy.context.scene.frame_current == 1 and farthest(first["points"], third["points"]) > 0.01
    bpy.context.scene.frame_set(3)
    select(rig)
    assert all(np.allclose(third[key], values, atol=1e-5) for key, values in exported(tmp_path).items())


def test_what_cannot_be_exported_is_refused_with_its_cause(add_on, tmp_path):
    rig, _ = rig_splats(add_on, tmp_path, degree=0)
    for name, options, message in (
        ("out.spz", {}, r"must end in \.ply"),
        ("absent/out.ply", {}, "cannot be written"),
        ("out.ply", {"animation": True}, "no animation"),
    ):
        with pytest.raises(RuntimeError, match=message):
            run("export_splats", filepath=str(tmp_path / name), **options)
    rigged_scan(rig).modifiers.new("Array", "ARRAY")
    with pytest.raises(RuntimeError, match="adds or removes splats"):
        exported(tmp_path)
    make_rig(add_on)
    with pytest.raises(RuntimeError, match="no rigged splats"):
        exported(tmp_path)


def test_scenery_stays_still_and_keeps_its_place_in_the_file(add_on, tmp_path):
    """Through the engine itself, with a floor and floaters shuffled among the person's splats."""
    rng, person = np.random.default_rng(0), hypothesis(bend=0.1).vertices
    floor = rng.uniform(-1, 1, (4000, 3)) * (1, 1, 0) + (0.3, -0.2, person[:, 2].min())
    points = np.vstack([person, floor, rng.uniform(-3, 3, (30, 3))])
    order = rng.permutation(len(points))
    save_splats(tmp_path / "in.ply", points[order], degree=1)
    run("import_scan", filepath=str(tmp_path / "in.ply"))
    rig = run("rig_scan", quality="FAST").parent
    before, after = load_splats(tmp_path / "in.ply"), exported(tmp_path)
    assert all(np.abs(after[key] - values).max() < 1e-4 for key, values in before.items())
    rig.location.z += 1
    moved = (exported(tmp_path)["points"] - before["points"])[np.argsort(order), 2] > 0.5
    assert moved[: len(person)].mean() > 0.95 and moved[len(person) :].mean() < 0.1

    bpy.ops.wm.ply_import(filepath=str(tmp_path / "out.ply"))
    opacities = [each.value for each in bpy.context.object.data.attributes["opacity"].data]
    assert np.array_equal(opacities, before["opacities"][:, 0])


def test_a_new_fit_of_a_moved_scan_still_exports_the_input(add_on, tmp_path, monkeypatch):
    rig, before = rig_splats(add_on, tmp_path, degree=1)
    bpy.data.objects["in"].rotation_euler.z = 0.05
    with monkeypatch.context() as patch:
        patch.setattr(add_on.engine.queue, "Job", MadeUpEngine().job)
        run("refine")
    after = exported(tmp_path)
    assert all(np.abs(after[key] - values).max() < 1e-4 for key, values in before.items())
    assert len(rigged_scan(rig).modifiers) == 3
