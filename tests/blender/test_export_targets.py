"""What each engine would find in an exported character, by readers that are not Blender's."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix

from .animated import make_rig, rigged_scan
from .readers import read_fbx, valid_gltf
from .scenes import MM, clear_pose, farthest, run, turn, world_points

Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def matrix(columns):
    return np.vstack([np.transpose(columns), (0, 0, 0, 1)])


def skinned(mesh, pose):
    points = np.column_stack([mesh["points"], np.ones(len(mesh["points"]))])
    posed = np.zeros_like(points)
    for bone, cluster in mesh["skin"].items():
        moved = points[cluster["vertices"]] @ (matrix(pose[bone]) @ matrix(cluster["to_bone"])).T
        posed[cluster["vertices"]] += np.array(cluster["weights"])[:, None] * moved
    return posed[:, :3]


def add_clip(rig, name, bone, travel=0.0):
    """Half a second, in which one bone bends and the hips go forward."""
    if rig.animation_data:
        rig.animation_data.action.use_fake_user = True
        rig.animation_data.action = None
    clear_pose(rig)
    hips = rig.pose.bones["pelvis"]
    for frame, share in ((1, 0), (13, 1)):
        turn(rig, bone, "X", 90 * share)
        hips.location = (
            hips.bone.matrix_local.to_3x3().transposed()
            @ Matrix.Translation((0, -travel * share, 0)).translation
        )
        rig.pose.bones[bone].keyframe_insert("rotation_quaternion", frame=frame)
        hips.keyframe_insert("location", frame=frame)
    rig.animation_data.action.name = name


def at_frame(rig, frame):
    bpy.context.scene.frame_set(frame)
    return world_points(rigged_scan(rig)) - rig.location


@pytest.mark.parametrize(
    ("target", "unit", "axes", "turn", "leg"),
    [
        (
            "UNITY",
            1,
            "POSITIVE_X POSITIVE_Y POSITIVE_Z",
            Y_UP,
            "mixamorig:Hips mixamorig:LeftUpLeg mixamorig:LeftLeg",
        ),
        ("UNREAL", 0.01, "POSITIVE_X POSITIVE_Z NEGATIVE_Y", np.eye(3), "pelvis thigh_l calf_l"),
    ],
)
def test_an_fbx_has_the_targets_size_axes_bones_and_clips(add_on, tmp_path, target, unit, axes, turn, leg):
    rig = make_rig(add_on, skin=True, options={"keep_volume": False})
    add_clip(rig, "wave", "left_elbow")
    waving = at_frame(rig, 13)
    add_clip(rig, "walk", "left_knee", travel=1.0)
    standing, walking = at_frame(rig, 1), at_frame(rig, 13)
    run("export_character", filepath=str(tmp_path / "hero.fbx"), target=target)

    file = read_fbx(tmp_path / "hero.fbx", 0.5)
    assert (file.metres_per_unit, file.axes) == (unit, axes.split())
    for node in ("Armature", "root", "Scan Rigged"):
        assert matrix(file.rest[node]) == pytest.approx(np.eye(4), abs=1e-5)
    assert [np.linalg.det(matrix(node)) for node in file.rest.values()] == pytest.approx([1] * 55, abs=1e-4)
    assert [file.parents[bone] for bone in ("root", *leg.split())] == ["Armature", "root", *leg.split()[:2]]
    gimbals = [np.dot(file.rest[bone][0], file.rest[parent][2]) for bone, parent in file.parents.items()]
    assert np.abs(gimbals).max() < 0.8
    mesh = file.meshes["Scan Rigged"]
    for points in (np.array(mesh["points"]), skinned(mesh, file.rest)):
        assert farthest(unit * points @ turn, standing) < 0.2 * MM
    assert {name: clip["seconds"] for name, clip in file.clips.items()} == pytest.approx(
        {"walk": 0.5, "wave": 0.5}
    )
    for name, expected in (("walk", walking), ("wave", waving)):
        assert farthest(unit * skinned(mesh, file.clips[name]["poses"][0]) @ turn, expected) < 0.2 * MM
    assert unit * np.array(file.clips["walk"]["poses"][0]["root"][3]) @ turn == pytest.approx(
        (0, -1, 0), abs=MM
    )


@pytest.mark.parametrize(
    ("target", "name", "foot"), [("GODOT", "a.glb", "mixamorig:LeftFoot"), ("GLTF", "a.gltf", "Foot.L")]
)
def test_a_gltf_is_valid_and_has_the_targets_bones_and_clips(add_on, tmp_path, target, name, foot):
    rig = make_rig(add_on, skin=True)
    add_clip(rig, "a wave", "left_elbow")
    add_clip(rig, "walk", "left_knee", travel=1.0)
    rig.data.bones["left_ankle"].name = "Foot.L"
    height = np.ptp(at_frame(rig, 1)[:, 2])
    run("export_character", filepath=str(tmp_path / name), target=target)

    file = valid_gltf(tmp_path / name)
    nodes = {node["name"]: node for node in file["nodes"]}
    assert foot in nodes and len(file["skins"][0]["joints"]) == 53
    assert set(nodes["root"]) == set(nodes["Armature"]) == {"name", "children"}
    assert [clip["name"] for clip in file["animations"]] == ["walk", "a wave"]
    positions = file["accessors"][file["meshes"][0]["primitives"][0]["attributes"]["POSITION"]]
    assert positions["max"][1] - positions["min"][1] == pytest.approx(height, abs=MM)


def test_skin_follows_the_humanoid_bones_as_if_there_had_been_no_volume_bones(add_on, tmp_path):
    plain = make_rig(add_on, skin=True, options={"keep_volume": False}, bend=0)
    rig = make_rig(add_on, skin=True, bend=0)
    for each in (plain, rig):
        add_clip(each, each.name, "left_hip")
    run("export_character", filepath=str(tmp_path / "hero.fbx"), target="UNITY")
    file = read_fbx(tmp_path / "hero.fbx", 0.5)
    ((mesh,), (clip,)) = file.meshes.values(), file.clips.values()
    assert len(file.parents) == 53
    assert np.bincount(np.concatenate([cluster["vertices"] for cluster in mesh["skin"].values()])).max() <= 4
    assert farthest(skinned(mesh, clip["poses"][0]) @ Y_UP, at_frame(plain, 13)) < 2 * MM


def test_a_clip_in_place_keeps_its_pose_and_loses_its_travel(add_on, tmp_path):
    rig = make_rig(add_on, skin=True, options={"keep_volume": False})
    add_clip(rig, "wave", "left_elbow")
    add_clip(rig, "walk", "left_knee", travel=1.0)
    run("export_character", filepath=str(tmp_path / "hero.fbx"), in_place=True, clips="PLAYING")
    file = read_fbx(tmp_path / "hero.fbx", 0.5)
    (pose,) = file.clips.pop("walk")["poses"]
    assert not file.clips
    assert matrix(pose["root"]) == pytest.approx(np.eye(4), abs=1e-5)
    assert (
        farthest(skinned(file.meshes["Scan Rigged"], pose) @ Y_UP, at_frame(rig, 13) + np.array([0, 1, 0]))
        < MM
    )


def test_the_root_takes_the_travel_and_the_heading_but_not_the_sway(add_on):
    seconds = np.arange(121) / 30
    moves = np.array([[Matrix(), Matrix.Rotation(0.3 * time, 4, "Z")] for time in seconds])
    moves[:, 1, :3, 3] = np.column_stack([0.03 * np.sin(2 * np.pi * seconds), -seconds, 0.1 * seconds])
    moved = add_on.exporting.root_motion.with_root_motion(moves, 1, np.array([0, 0, 1.0]), 30, False)
    assert moved[:, 1] == pytest.approx(moves[:, 1])
    assert moved[:, 0, :3, 3] == pytest.approx(np.outer(seconds, (0, -1, 0)), abs=0.01)
    assert np.arctan2(moved[:, 0, 1, 0], moved[:, 0, 0, 0]) == pytest.approx(0.3 * seconds, abs=0.01)


@pytest.mark.parametrize(("second_start", "clips"), [(1, {"wave", "walk"}), (20, {"Scene", "wave", "walk"})])
def test_nla_tracks_are_a_clip_too_where_they_are_an_edit(add_on, tmp_path, second_start, clips):
    rig = make_rig(add_on)
    bpy.context.scene.frame_end = 30
    for name, start in (("wave", 1), ("walk", second_start)):
        add_clip(rig, name, "left_elbow")
        rig.animation_data.nla_tracks.new().strips.new(name, start, rig.animation_data.action)
    rig.animation_data.action = None
    run("export_character", filepath=str(tmp_path / "hero.fbx"))
    assert set(read_fbx(tmp_path / "hero.fbx").clips) == clips
