"""Registering through a linked body model or mesh. The models are stand-ins."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from stand_ins import model_arrays, rest_mesh, scan_of_model, smplx_body, smplx_result, write_model, write_obj

from odin_engine import OdinError, Options, Scan, register, register_sequence, sample_scan
from odin_engine.body.asset import CPU
from odin_engine.cli import main
from odin_engine.evaluation import near_to, without_offsets
from odin_engine.linking import ties
from odin_engine.linking.link import link_for, load_link
from odin_engine.pipeline.own_models import body_for
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.people import people_of

MM = 0.001


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """Options for a stand-in SMPL."""
    folder = tmp_path_factory.mktemp("linked")
    model = write_model(folder / "SMPL_NEUTRAL.pkl", model_arrays("smpl"))
    return Options(quality="fast", body=model, cache=folder / "cache")


def gaps(points, others):
    return np.linalg.norm(points - others, axis=1)


@pytest.mark.parametrize(
    ("family", "directions", "mesh", "file", "unit", "per_metre"),
    [
        ("smplh", 16, None, "male/model.npz", "mm", 1000),
        ("smpl", 10, "smpl_body_man.obj", "basicmodel_m_lbs_10_207_0_v1.0.0.pkl", "cm", 100),
        ("smplx", 20, "smplx_body_neutral.obj", "SMPLX_MALE.npz", "m", 1),
    ],
)
def test_results_are_in_the_models_own_terms(
    tmp_path, linked, family, directions, mesh, file, unit, per_metre
):
    arrays = model_arrays(family, directions, mesh)
    write_model(tmp_path / file, arrays)
    scan, poses, betas = scan_of_model(arrays, units_per_metre=per_metre)
    options = replace(linked, body=tmp_path, fingers=mesh is not None, skin=mesh is not None)
    result = register(scan, options)
    fit = result.best

    assert (result.body_name, result.unit) == (f"{family}_male", unit)
    assert fit.scale == pytest.approx(per_metre, rel=1e-5)
    assert np.array_equal(result.faces, arrays["f"])
    vertices, joints = smplx_result(arrays, fit)
    assert max(gaps(vertices, fit.vertices).max(), gaps(joints, fit.joints).max()) < 0.1 * MM * per_metre
    bare = fit.scale * (smplx_body(arrays, fit.poses, fit.betas)[0] + fit.trans)
    assert gaps(bare, without_offsets(fit, body_for(options))).max() < 0.1 * MM * per_metre

    assert gaps(bare, scan.points).mean() < 8 * MM * per_metre
    turned = Rotation.from_rotvec(poses[:22]).inv() * Rotation.from_rotvec(fit.poses[:22])
    assert np.degrees(turned.magnitude()).mean() < 4
    assert abs(fit.betas - betas).max() < 0.4
    if options.skin:
        shaped = smplx_body(arrays, 0 * poses, betas)[0]
        assert np.median(gaps(result.binding.rest / per_metre, shaped)) < 15 * MM


def test_a_size_that_fits_no_unit_is_solved(linked):
    scan = scan_of_model(model_arrays("smpl"), units_per_metre=1 / 0.0254)[0]
    result = register(scan, linked)
    assert result.unit == ""
    assert result.best.scale == pytest.approx(1 / 0.0254, rel=0.15)
    assert gaps(result.best.vertices, scan.points).mean() * 0.0254 < 8 * MM


def test_a_height_is_the_models_height(linked):
    arrays = model_arrays("smpl")
    result = register(scan_of_model(arrays)[0], replace(linked, height_m=1.6))
    assert result.unit == ""
    standing = smplx_body(arrays, 0 * result.best.poses, result.best.betas)[0]
    assert np.ptp(standing[:, 1]) == pytest.approx(1.6, abs=2 * MM)


def test_a_sequence_keeps_one_shape(linked):
    arrays = model_arrays("smpl")
    scans = [scan_of_model(arrays, seed)[0] for seed in (0, 1)]
    first, second = (result.best for result in register_sequence(scans, linked))
    assert np.array_equal(first.betas, second.betas)
    assert np.array_equal(first.offsets, second.offsets)
    assert gaps(second.vertices, scans[1].points).mean() < 10 * MM
    assert gaps(smplx_result(arrays, second)[0], second.vertices).max() < 0.1 * MM


def test_a_link_is_made_once_and_a_damaged_one_is_named(linked, tmp_path, monkeypatch):
    first = body_for(linked)
    load_link.cache_clear()
    monkeypatch.delattr(ties, "find_ties")
    assert body_for(linked).areas.equal(first.areas)
    for link in linked.cache.iterdir():
        (tmp_path / link.name).write_bytes(link.read_bytes()[:1000])
    with pytest.raises(OdinError, match=r"damaged\. Delete"):
        body_for(replace(linked, cache=tmp_path))


def test_a_mesh_gives_its_polygons_and_uvs_to_the_result(linked, tmp_path):
    mesh = rest_mesh()[0]
    # In another frame and unit, inside out, and with a quad among its triangles.
    points = 50 * mesh.points[:, [2, 0, 1]] + 7
    polygons = [*mesh.faces[:, ::-1].tolist(), [*mesh.faces[0], mesh.faces[1].max() + 1]]
    uvs = np.random.default_rng(0).random((len(points), 2))
    options = replace(linked, body=None, topology=write_obj(tmp_path / "hero.obj", points, polygons, uvs))
    scan = sample_scan()
    result, built_in, body = (
        register(scan, options),
        register(scan, Options(quality="fast")),
        body_for(options),
    )

    assert [[corner for corner in row if corner >= 0] for row in body.quads.tolist()] == polygons
    assert np.allclose(body.uvs[body.quad_uvs[-1]], uvs[polygons[-1]])
    assert np.array_equal(result.best.poses, built_in.best.poses)
    assert result.body_hash != built_in.body_hash
    assert np.quantile(cKDTree(scan.points).query(result.best.vertices)[0], 0.9) < 12 * MM
    before, after = (gaps(*rows[mesh.faces[:, :2].T]) for rows in (mesh.points, result.best.vertices))
    assert np.quantile(abs(np.log(after / before)), 0.95) < 0.6


def test_beside_a_model_a_mesh_adds_uvs_or_is_refused(linked, tmp_path):
    mesh = rest_mesh()[0]
    uvs = mesh.points[:, :2]
    own = write_obj(tmp_path / "uv.obj", mesh.points, mesh.faces, uvs)
    body = body_for(replace(linked, topology=own))
    assert body.name == "smpl_neutral"
    assert np.allclose(body.uvs[body.quad_uvs], uvs[mesh.faces], atol=1e-6)
    order = np.random.default_rng(0).permutation(len(uvs))
    other = write_obj(tmp_path / "other.obj", mesh.points[order], np.argsort(order)[mesh.faces], uvs)
    with pytest.raises(OdinError, match=r"other\.obj is not the mesh of SMPL_NEUTRAL\.pkl"):
        body_for(replace(linked, topology=other))


def test_a_mesh_that_is_no_person_is_refused(linked, tmp_path):
    trimesh.creation.torus(1, 0.3).export(tmp_path / "ring.ply")
    with pytest.raises(OdinError, match=r"ring\.ply cannot be linked"):
        body_for(Options(topology=tmp_path / "ring.ply", cache=tmp_path / "cache"))
    assert not (tmp_path / "cache").exists()


def test_the_filter_drops_what_is_far_from_the_truth():
    truth = trimesh.creation.icosphere(4)
    shells = trimesh.util.concatenate([trimesh.creation.icosphere(2, radius) for radius in (1.11, 1.09)])
    kept = near_to(Scan(shells.vertices, shells.faces), Scan(truth.vertices, truth.faces), 0.1)
    assert np.allclose(kept.points[kept.faces], shells.triangles[len(shells.faces) // 2 :])


def test_evaluate_reports_the_mean_vertex_error(linked, tmp_path, capsys):
    scan = scan_of_model(model_arrays("smpl"))[0]
    # The first truth is 5 cm off its scan, and the second is of another body.
    meshes = {
        "scans/tr_scan_000.ply": scan.points,
        "scans/tr_scan_001.ply": scan.points,
        "truths/tr_reg_000.ply": scan.points + np.array([0.03, 0.04, 0]),
        "truths/tr_reg_001.ply": np.r_[scan.points, scan.points],
    }
    for name, points in meshes.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        trimesh.Trimesh(points, scan.faces, process=False).export(tmp_path / name)
    command = [
        "evaluate",
        tmp_path / "scans",
        tmp_path / "truths",
        "--body",
        linked.body,
        "--cache",
        linked.cache,
    ]
    command += ["--filter", "--points", 4096, "--quality", "fast", "--csv", tmp_path / "scores.csv"]
    assert main(list(map(str, command))) == 1

    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert (row["scan"], row["truth"]) == ("tr_scan_000.ply", "tr_reg_000.ply")
    assert float(row["model_cm"]) == pytest.approx(5, abs=0.4)
    assert float(row["surface_cm"]) == pytest.approx(5, abs=0.4)
    printed = capsys.readouterr()
    assert "1 of 2 scans, without offsets" in printed.out
    assert f"tr_reg_001.ply has {2 * len(scan.points):,} vertices" in printed.err


def test_training_draws_its_people_from_the_model(linked, monkeypatch):
    monkeypatch.setattr("odin_engine.linking.link.user_cache_path", lambda *_, **__: linked.cache)
    people, arrays = people_of(linked.body), model_arrays("smpl")
    carry = link_for(linked, CPU).ties.carry
    for ours, key in ((people.body.shape_directions, "shapedirs"), (people.body.pose_directions, "posedirs")):
        theirs = arrays[key][..., : ours.shape[2]]
        assert np.linalg.norm(carry(ours).numpy() - theirs) < 0.1 * np.linalg.norm(theirs)
    person = Wardrobe(people).person(torch.zeros(52, 3), np.random.default_rng(0))
    assert np.ptp(person.skin[:, 1]) == pytest.approx(1.7, abs=0.15)
