import bpy
import numpy as np
import pytest
from scipy.spatial import cKDTree

from build_support.scratch_blender import empty_scene, import_scan

from .scenes import MM, add_scan, clear_pose, contents, paint, run, turn, world_points


def reopened(path):
    """The file's armature and skinned mesh, in an empty scene."""
    empty_scene()
    if path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)
    else:
        import_scan(path)
    (armature,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
    # For a mesh whose morphs are animated, glTF's importer leaves an empty beside it.
    (mesh,) = (each for each in armature.children if each.data)
    return armature, mesh


def gap(points, others):
    """Importers split vertices at UV seams, so points are matched by place."""
    return max(cKDTree(a).query(b)[0].max() for a, b in ((points, others), (others, points)))


def animate(rig):
    for frame, degrees in ((5, 0), (9, 100)):
        turn(rig, "left_elbow", "X", degrees)
        turn(rig, "right_shoulder", "Y", degrees)
        rig.pose.bones["pelvis"].location.x += 10
        for bone in rig.pose.bones:
            bone.keyframe_insert("rotation_quaternion", frame=frame)
            bone.keyframe_insert("location", frame=frame)


@pytest.mark.parametrize(("suffix", "names"), [(".fbx", "MIXAMO"), (".fbx", "SMPL"), (".glb", "MIXAMO")])
def test_an_animated_scan_in_centimetres_comes_back_the_same_in_metres(engine, tmp_path, suffix, names):
    engine.fits = [{"scale": 100.0}]
    add_scan(engine.truth())
    copy = run("rig_scan")
    animate(copy.parent)
    expected = []
    for frame in (5, 7, 9):
        bpy.context.scene.frame_set(frame)
        expected.append((world_points(copy) - copy.parent.location) / 100)
    before = contents()
    run("export_character", filepath=str(tmp_path / f"héros{suffix}"), bone_names=names, volume_bones=True)
    assert contents() == before
    assert [path.name for path in tmp_path.iterdir()] == [f"héros{suffix}"]

    armature, mesh = reopened(tmp_path / f"héros{suffix}")
    assert (armature.name, mesh.data.name) == ("Armature", "Scan Rigged")
    assert armature.scale[:] == pytest.approx((1, 1, 1))
    assert {"root", "mixamorig:LeftHandIndex1" if names == "MIXAMO" else "left_index1"} <= set(
        armature.data.bones.keys()
    )
    for frame, points in zip((0, 2, 4), expected, strict=True):
        bpy.context.scene.frame_set(frame)
        assert gap(world_points(mesh), points) < 0.2 * MM


@pytest.mark.parametrize("suffix", [".fbx", ".gltf"])
def test_a_still_body_is_exported_at_rest_with_its_shape(engine, tmp_path, suffix):
    add_scan(engine.truth())
    rig = run("register_scan")
    run("export_character", filepath=str(tmp_path / f"body{suffix}"))
    clear_pose(rig)
    expected = world_points(rig.children[0]) - rig.location
    _, mesh = reopened(tmp_path / f"body{suffix}")
    assert gap(world_points(mesh), expected) < 0.2 * MM
    assert not mesh.data.color_attributes


@pytest.mark.parametrize(("options", "metres_per_unit"), [({}, 1), ({"height": 1.7}, 1 / 1.1)])
def test_a_guessed_scale_near_a_unit_is_that_unit_and_a_known_one_is_kept(
    engine, add_on, options, metres_per_unit
):
    engine.fits = [{"scale": 1.1}]
    add_scan(engine.truth())
    rig = run("register_scan", **options)
    assert add_on.rig.scale.units_per_metre(rig) == pytest.approx(1 / metres_per_unit, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "message"), [("body.obj", "must end in"), ("no/body.fbx", "cannot be written")]
)
def test_a_bad_path_is_refused_and_changes_nothing(engine, tmp_path, name, message):
    add_scan(engine.truth())
    run("register_scan")
    before = contents()
    with pytest.raises(RuntimeError, match=message):
        run("export_character", filepath=str(tmp_path / name))
    assert contents() == before
    assert not list(tmp_path.iterdir())


def test_a_baked_texture_is_exported_with_strokes_that_were_not_saved(engine, tmp_path):
    paint(add_scan(engine.truth()), np.full(engine.truth().vertices.shape, 0.5))
    run("register_scan")
    run("bake_colours", resolution=64)
    bpy.data.images["Scan Body Colour"].pixels[:8] = [1, 0, 0, 1] * 2
    run("export_character", filepath=str(tmp_path / "body.glb"))
    reopened(tmp_path / "body.glb")
    image = bpy.data.images["body_Scan_Body_Colour"]
    assert image.pixels[4:12] == pytest.approx([1, 0, 0, 1, 0.735, 0.735, 0.735, 1], abs=0.01)


def test_sampling_an_animation_leaves_the_rig_in_the_pose_of_the_current_frame(engine, tmp_path):
    add_scan(engine.truth())
    rig = run("register_scan")
    animate(rig)
    bpy.context.scene.frame_set(6)
    before = rig.pose.bones["left_elbow"].matrix_basis.copy()
    run("export_character", filepath=str(tmp_path / "body.fbx"))
    assert rig.pose.bones["left_elbow"].matrix_basis == before


def test_a_material_that_is_driven_by_the_scene_brings_nothing_else_into_the_file(engine, tmp_path):
    add_scan(engine.truth())
    rig = run("register_scan")
    bpy.context.scene.name = "A Shot"
    target = rig.children[0].active_material.driver_add("roughness").driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "SCENE", bpy.context.scene, "frame_current"
    run("export_character", filepath=str(tmp_path / "body.fbx"))
    armature, mesh = reopened(tmp_path / "body.fbx")
    assert (armature.name, mesh.name, len(bpy.data.objects)) == ("Armature", "Scan Body", 2)
