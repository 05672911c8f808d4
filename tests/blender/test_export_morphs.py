"""Exported clips play the shape keys as Blender does, for readers that are not Blender's."""

import bpy
import numpy as np
import pytest
from scipy.spatial import cKDTree

from .readers import read_fbx, valid_gltf
from .scenes import MM, add_scan, clear_pose, farthest, run, world_points
from .test_export import reopened
from .test_export_targets import Y_UP, skinned


def leaving_the_scanned_pose(engine, **options):
    """Two clips of half a second: "there" goes from the scanned pose to rest, and "back" returns."""
    engine.fits, engine.correction = [{"bend": 0.5}], 0.01
    add_scan(engine.truth(fingers=True))
    copy = run("rig_scan", **options)
    rig, shown = copy.parent, {}
    scanned = {bone.name: bone.matrix_basis.copy() for bone in rig.pose.bones}
    for name, frames in (("back", (13, 1)), ("there", (1, 13))):
        rig.animation_data_create().action = None
        for frame in frames:
            clear_pose(rig)
            for bone in rig.pose.bones:
                if frame == frames[0]:
                    bone.matrix_basis = scanned[bone.name]
                bone.keyframe_insert("rotation_quaternion", frame=frame)
        rig.animation_data.action.name, rig.animation_data.action.use_fake_user = name, True
        for frame in (1, 7, 13):
            bpy.context.scene.frame_set(frame)
            shown[name, frame] = world_points(copy) - rig.location
    bpy.context.scene.frame_set(1)
    return copy, shown


def fbx_points(file, clip, moment):
    (mesh,) = file.meshes.values()
    points = np.array(mesh["points"])
    for shift, weight in zip(mesh["shifts"], file.clips[clip]["weights"][moment], strict=True):
        points[shift["vertices"]] += weight * np.array(shift["moves"])
    return skinned(mesh | {"points": points}, file.clips[clip]["poses"][moment]) @ Y_UP


def test_each_clip_of_an_fbx_plays_its_own_corrections(engine, tmp_path):
    _, shown = leaving_the_scanned_pose(engine)
    run("export_character", filepath=str(tmp_path / "hero.fbx"), volume_bones=True)
    file = read_fbx(tmp_path / "hero.fbx", 0, 0.25, 0.5)
    assert set(file.meshes["Scan Rigged"]["weights"]) == {0}
    for (clip, frame), points in shown.items():
        assert farthest(fbx_points(file, clip, frame // 6), points) < 0.2 * MM


@pytest.mark.parametrize("corrections", [True, False])
def test_the_scanned_pose_is_the_scan_even_without_volume_bones(engine, tmp_path, corrections):
    _, shown = leaving_the_scanned_pose(engine)
    run("export_character", filepath=str(tmp_path / "hero.fbx"), clips="PLAYING", corrections=corrections)
    file = read_fbx(tmp_path / "hero.fbx", 0)
    assert bool(file.meshes["Scan Rigged"]["morphs"]) == corrections
    assert (farthest(fbx_points(file, "there", 0), shown["there", 1]) < 0.2 * MM) == corrections


def accessor(file, folder, index):
    found = file["accessors"][index]
    view, width = file["bufferViews"][found["bufferView"]], {"SCALAR": 1, "VEC3": 3}[found["type"]]
    path = folder / file["buffers"][0]["uri"]
    return np.fromfile(path, "<f4", found["count"] * width, offset=view["byteOffset"]).reshape(-1, width)


def test_a_gltf_plays_the_corrections_and_the_users_own_keys_in_time_with_its_bones(engine, tmp_path):
    copy, shown = leaving_the_scanned_pose(engine)
    smile = copy.shape_key_add(name="Smile", from_mix=False)
    smile.points[0].co.z += 0.0001
    for frame, smile.value in ((13, 1), (1, 0.25)):
        smile.keyframe_insert("value", frame=frame)
    run("export_character", filepath=str(tmp_path / "hero.gltf"))
    file = valid_gltf(tmp_path / "hero.gltf")
    (mesh,) = file["meshes"]
    names, played = mesh["extras"]["targetNames"], {}
    assert mesh["weights"] == [0.25 * (name == "Smile") for name in names]
    for clip in file["animations"]:
        samplers = {each["target"]["path"]: clip["samplers"][each["sampler"]] for each in clip["channels"]}
        for sampler in samplers.values():
            assert accessor(file, tmp_path, sampler["input"])[[0, -1], 0] == pytest.approx((0, 0.5))
        weights = accessor(file, tmp_path, samplers["weights"]["output"]).reshape(-1, len(names))
        played[clip["name"]] = [
            weights[[0, -1], names.index(name)].round(3).tolist()
            for name in ("Correction left_knee", "Smile")
        ]
    assert played == {"there": [[1, 0], [0.25, 1]], "back": [[0, 1], [0.25, 0.25]]}

    _, reread = reopened(tmp_path / "hero.gltf")
    bpy.context.scene.frame_set(0)
    assert cKDTree(shown["there", 1]).query(world_points(reread))[0].max() < 0.3 * MM
