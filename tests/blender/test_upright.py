"""A person whose file does not say which way is up comes in standing, and so does their fit."""

import bpy
import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import odin_engine
from odin_engine.formats.ply import write_cloud

from .animated import make_rig, over_frames
from .scenes import MM, body_of, farthest, run, world_points

Z_UP_FROM = {"Z": 0, "Y": 90, "NEGATIVE_Y": -90}


def in_file(points, up):
    return Rotation.from_euler("x", -Z_UP_FROM[up], degrees=True).apply(points)


@pytest.fixture(scope="module")
def person():
    return odin_engine.sample_scan().points[::3]


@pytest.fixture(scope="module")
def y_up_files(tmp_path_factory, person):
    folder = tmp_path_factory.mktemp("y_up")
    (folder / "frames").mkdir()
    for frame in range(2):
        write_cloud(folder / "frames" / f"{frame}.ply", in_file(np.add(person, (0.1 * frame, 0, 0)), "Y"))
    scan = odin_engine.read_scan(folder / "frames" / "0.ply")
    odin_engine.register(scan, odin_engine.Options(quality="fast", skin=True)).save(folder / "0.npz")
    return folder


@pytest.mark.parametrize(("up", "floor"), [("Z", 0), ("Y", 0), ("Z", 3), ("Y", 3), ("NEGATIVE_Y", 3)])
def test_a_scan_is_stood_up_by_its_length_or_its_floor(tmp_path, person, up, floor):
    ground = np.random.default_rng(0).uniform(-1, 1, (1000 * floor, 3)) * (2, 3, 0.002)
    points = np.vstack([person, np.add(ground, (0, 0, person[:, 2].min()))])
    write_cloud(path := tmp_path / "scan.ply", in_file(points, up))
    assert farthest(world_points(run("import_scan", filepath=str(path), up="AUTO")), points) < 0.01 * MM
    assert farthest(world_points(run("import_scan", filepath=str(path))), in_file(points, up)) < 0.01 * MM


def test_real_scans_stand(shared):
    for name in (
        "dennis.obj",
        "mhr_body.ply",
        "smpl_body_woman.obj",
        "statue_hermes.ply",
        "biker_splats.ply",
    ):
        turn = run("import_scan", filepath=str(shared / "scans" / name), up="AUTO").rotation_euler.x
        assert round(np.degrees(turn)) == {"statue_hermes.ply": 0, "biker_splats.ply": -90}.get(name, 90)


@pytest.mark.parametrize("scan_up", [None, "AUTO", "Z"])
def test_a_result_stands_unless_its_scan_lies_in_the_scene(y_up_files, person, scan_up):
    if scan_up:
        run("import_scan", filepath=str(y_up_files / "frames" / "0.ply"), up=scan_up)
    run("load_result", filepath=str(y_up_files / "0.npz"), up="AUTO")
    wanted = in_file(person, "Y") if scan_up == "Z" else person
    (rigged := bpy.data.objects["0 Rigged"]).modifiers["Points"].show_viewport = False
    assert np.median(cKDTree(wanted).query(world_points(rigged))[0]) < 0.1 * MM


def test_a_folder_of_scans_plays_standing(y_up_files):
    played = {}
    for up in ("Z", "AUTO"):
        body = body_of(run("register_sequence", directory=str(y_up_files / "frames"), quality="FAST", up=up))
        played[up] = np.vstack(over_frames((1, 2), lambda body=body: world_points(body)))
    assert farthest(in_file(played["AUTO"], "Y"), played["Z"]) < 0.1 * MM


def test_export_motion_does_not_write_over_a_result(add_on, y_up_files):
    make_rig(add_on)
    before = (y_up_files / "0.npz").read_bytes()
    with pytest.raises(RuntimeError, match="is a result of `odin register`"):
        run("export_motion", filepath=str(y_up_files / "0.npz"))
    assert (y_up_files / "0.npz").read_bytes() == before
