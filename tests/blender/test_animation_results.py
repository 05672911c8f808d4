import bpy
import numpy as np
import pytest
import torch
import trimesh

from odin_engine.body.angles import to_rotations
from odin_engine.body.asset import load_body
from odin_engine.body.postures import ARMS, LEGS, on_both_sides
from odin_engine.schema.results import Registration

from .animated import joint_places, over_frames, rigged_scan
from .made_up import hypothesis
from .scenes import MM, add_mesh, body_of, farthest, run, select, world_points


def saved_result(path, fit, **changes):
    body = load_body()
    result = Registration(body.name, body.digest, body.joint_names, body.faces.numpy(), (fit,), None, 0)
    np.savez(path, **(result.arrays() | changes))
    return str(path)


def test_a_result_file_loads_as_a_rig_with_its_rigged_scan(tmp_path):
    fit, body = hypothesis(scale=100.0), load_body()
    weights, joints = body.weights.topk(8)
    rest = 100 * (body.shaped(torch.tensor(fit.betas))[0].numpy() + fit.offsets)
    skin = {"scan_weights": weights, "scan_joints": joints, "scan_rest": rest, "scan_faces": body.faces}
    rig = run("load_result", filepath=saved_result(tmp_path / "fit.npz", fit, **skin))
    assert farthest(world_points(body_of(rig)), fit.vertices) < MM * 100
    assert farthest(world_points(rigged_scan(rig)), fit.vertices) < MM * 100
    run("measure")


def test_a_result_of_another_body_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match="another body model"):
        run("load_result", filepath=saved_result(tmp_path / "fit.npz", hypothesis(), body_hash="other"))


@pytest.mark.parametrize("from_folder", [False, True])
def test_a_sequence_becomes_one_animated_rig(tmp_path, from_folder):
    body, truth, scans = load_body(), [], []
    start, end = (on_both_sides(ARMS[arms] | LEGS["astride"], body.joint_names) for arms in ("A", "T"))
    # Numbered so that the alphabet's order is wrong.
    for step, number in enumerate((9, 10, 11)):
        posed = body.posed(to_rotations(start.lerp(end, step / 5), body.joint_names), torch.zeros(96))
        vertices, joints = (
            each.numpy() + np.array([0.15 * step, 1, 0]) for each in (posed.vertices, posed.joints)
        )
        truth.append(joints[:22])
        trimesh.Trimesh(vertices, body.faces.numpy()).export(tmp_path / f"take{number}.ply")
        scans.append(add_mesh(f"take{number}", vertices, body.quads))
    select(*scans)
    rig = run(
        "register_sequence", quality="FAST", frame_step=2, directory=str(tmp_path) if from_folder else ""
    )
    assert tuple(rig.animation_data.action.frame_range) == (1, 5)
    assert len(bpy.data.armatures) == 1
    played = over_frames((1, 3, 5), lambda: joint_places(rig, body.joint_names[:22]))
    assert np.linalg.norm(played - truth, axis=2).mean(axis=1).max() < 0.04
