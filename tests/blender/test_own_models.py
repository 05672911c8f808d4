"""The user's own files, through the real worker. The models are stand-ins."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import bpy
import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from stand_ins import model_arrays, rest_mesh, scan_of_model, smplx_result, write_model, write_obj

from build_support.scratch_blender import MODULE
from odin_engine import Options, register, sample_scan
from odin_engine.body.asset import ASSETS

from .scenes import MM, add_mesh, body_of, contents, farthest, paint, run, select, turn, world_points

Z_UP = Rotation.from_euler("x", 90, degrees=True)


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    return tmp_path_factory.mktemp("links")


@pytest.fixture
def preferences(add_on, links, monkeypatch):
    monkeypatch.setattr(bpy.utils, "extension_path_user", lambda *_, **__: str(links))
    preferences = bpy.context.preferences.addons[MODULE].preferences
    yield preferences
    for name in ("body", "gender", "topology", "vposer", "weights"):
        preferences.property_unset(name)


def parameters(add_on, rig):
    record = add_on.rig.record.Record.load(rig)
    names = ("poses", "betas", "offsets", "trans", "scale")
    return SimpleNamespace(**{name: getattr(record, name)[0] for name in names})


def registered(preferences, folder, arrays, file, operator="register_scan", per_metre=1):
    write_model(folder / file, arrays)
    preferences.body = str(folder)
    scan = scan_of_model(arrays, units_per_metre=per_metre)[0]
    add_mesh("Scan", scan.points, scan.faces)
    return run(operator, quality="FAST")


@pytest.mark.parametrize(
    ("family", "directions", "mesh", "file", "label"),
    [
        ("smplh", 16, None, "female/model.npz", "SMPL-H, female"),
        ("smpl", 10, "smpl_body_man.obj", "basicmodel_m_lbs_10_207_0_v1.0.0.pkl", "SMPL, male"),
        ("smplx", 20, "smplx_body_neutral.obj", "SMPLX_NEUTRAL.npz", "SMPL-X, neutral"),
    ],
)
def test_the_mesh_is_what_smplx_makes_in_any_pose(
    add_on, preferences, tmp_path, family, directions, mesh, file, label
):
    arrays = model_arrays(family, directions, mesh)
    rig = registered(preferences, tmp_path, arrays, file, per_metre=100)
    body, fit = body_of(rig), parameters(add_on, rig)
    assert farthest(world_points(body), smplx_result(arrays, fit)[0]) < 0.1 * MM * 100

    keys = body.data.shape_keys
    assert [key.name for key in keys.key_blocks if "Pose" in key.name] == [
        f"Pose{index:03}" for index in range(arrays["posedirs"].shape[2])
    ]
    assert all(curve.driver.is_simple_expression for curve in keys.animation_data.drivers)
    assert len(body.data.uv_layers) == ("vt" in arrays)
    assert rig.data.bones["head"].matrix_local[2][1] > 0.99

    names = add_on.rig.record.Record.load(rig).joint_names
    for joint in (2, 17, 22, len(names) - 1):
        turn(rig, names[joint], "XYZ"[joint % 3], 70)
        axis = np.array(rig.data.bones[names[joint]].matrix_local)[:3, joint % 3]
        fit.poses[joint] = np.radians(70) * Z_UP.inv().apply(axis)
    assert farthest(world_points(body), smplx_result(arrays, fit)[0]) < 0.1 * MM * 100

    layout = MagicMock()
    layout.panel.return_value = layout, None
    add_on.panels.fit.ODIN_PT_fit.draw(SimpleNamespace(layout=layout), bpy.context)
    assert [call.kwargs["text"] for call in layout.label.call_args_list[:2]] == [
        label,
        "Fitted in centimetres",
    ]


def test_correctives_keep_out_of_the_rest_position_and_of_exports(add_on, preferences, tmp_path):
    arrays = model_arrays("smplx", 20)
    rig = registered(preferences, tmp_path, arrays, "SMPLX_NEUTRAL.npz", "rig_scan").parent
    body, fit = body_of(rig), parameters(add_on, rig)
    body.hide_set(False)
    assert farthest(world_points(body), smplx_result(arrays, fit)[0]) < 0.1 * MM

    before = contents()
    run("export_character", filepath=str(tmp_path / "character.glb"))
    assert contents() == before

    body.data.shape_keys.key_blocks["Volume"].value = 0
    rest = Z_UP.apply(arrays["v_template"] + arrays["shapedirs"][..., :10] @ fit.betas + fit.offsets)
    exported = add_on.baking.rest_mesh.rest_mesh(bpy.context, body, []).mesh
    rig.data.pose_position = "REST"
    for points in (np.array([vertex.co for vertex in exported.vertices]), world_points(body)):
        assert farthest(points - points[0], rest - rest[0]) < 0.1 * MM


def test_a_saved_result_of_the_model_is_loaded_and_its_betas_exported(preferences, links, tmp_path):
    arrays = model_arrays("smpl")
    preferences.body = str(write_model(tmp_path / "SMPL_FEMALE.pkl", arrays))
    result = register(scan_of_model(arrays)[0], Options("fast", body=preferences.body, betas=6, cache=links))
    result.save(tmp_path / "result.npz")
    rig = run("load_result", filepath=str(tmp_path / "result.npz"))
    assert farthest(world_points(body_of(rig)), result.best.vertices) < 0.1 * MM

    run("choose_hypothesis", index=0)
    assert farthest(world_points(body_of(rig)), result.best.vertices) < 0.1 * MM
    run("export_motion", filepath=str(tmp_path / "motion.npz"))
    with np.load(tmp_path / "motion.npz") as motion:
        assert motion["gender"] == "female"
        assert np.allclose(motion["betas"][:6], result.best.betas, atol=1e-5)

    preferences.body = ""
    with pytest.raises(RuntimeError, match="another body model"):
        run("load_result", filepath=str(tmp_path / "result.npz"))


def test_the_body_takes_a_meshs_polygons_and_uvs(preferences, tmp_path):
    mesh, scan = rest_mesh()[0], sample_scan()
    polygons = [*mesh.faces.tolist(), [0, 1, 2, 3, 4]]
    uvs = np.random.default_rng(0).random((len(mesh.points), 2))
    preferences.topology = str(write_obj(tmp_path / "hero.obj", mesh.points, polygons, uvs))
    preferences.weights = str(ASSETS / "registration.safetensors")
    add_mesh("Scan", scan.points)
    body = body_of(run("register_scan", quality="FAST"))
    assert [list(polygon.vertices) for polygon in body.data.polygons] == polygons
    assert np.allclose([corner.vector for corner in body.data.uv_layers[0].uv], uvs[np.concatenate(polygons)])
    assert np.median(cKDTree(scan.points).query(world_points(body))[0]) < 5 * MM


def test_baking_says_that_a_model_has_no_uvs(preferences, tmp_path):
    rig = registered(preferences, tmp_path, model_arrays("smpl"), "SMPL_MALE.pkl")
    scan = bpy.data.objects["Scan"]
    paint(scan, np.ones((len(scan.data.vertices), 3)))
    select(rig)
    with pytest.raises(RuntimeError, match="has no UVs"):
        run("bake_colours", resolution=64)


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [
        ("body", "SMPL_MALE.pkl", "cannot be the body model. It is cut off"),
        ("vposer", "TR00_E096.pt", "cut off"),
        ("weights", "registration.safetensors", "does not hold weights"),
    ],
)
def test_a_bad_file_in_the_preferences_is_named(preferences, tmp_path, name, file, message):
    (tmp_path / file).write_bytes(b"\x80\x02")
    setattr(preferences, name, str(tmp_path / file))
    add_mesh("Scan", rest_mesh()[0].points)
    with pytest.raises(RuntimeError, match=f"{file}.*{message}"):
        run("register_scan")
    assert list(bpy.data.objects.keys()) == ["Scan"]
