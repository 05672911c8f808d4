"""What real captures hold: several people, uneven density, unseen parts, turned hands; and pins."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from people import person, posture

from odin_engine import Marks, OdinError, Options, Pin, Scan, refine, register, worker_tasks
from odin_engine.body.angles import to_rotations
from odin_engine.body.asset import CPU, load_body, load_population
from odin_engine.body.skeleton import SMPL_NAMES
from odin_engine.cli import main
from odin_engine.fitting.fingers import fit_fingers
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.progress import silent
from odin_engine.registration import search
from odin_engine.registration.isolate.candidates import isolate
from odin_engine.schema.arrays import FIT_KEYS

FAST = Options(quality="fast")


def moved(truth, shift, scale=1.0):
    return replace(truth, vertices=scale * truth.vertices + shift, joints=scale * truth.joints + shift)


@pytest.fixture(scope="module")
def truth():
    return person(posture("standing", "A", "A"))


@pytest.fixture(scope="module")
def frames(truth):
    return register(truth.mesh(), FAST).best.joint_frames


def test_two_people_who_touch_are_both_found(truth):
    other = person(posture("astride", "overhead", "on the hips"))
    other = moved(other, [truth.vertices[:, 0].max() - other.vertices[:, 0].min() - 0.02, 0, 0], 0.97)
    first = register(Scan(np.vstack([truth.cloud(8000), other.cloud(8000)])))
    fits = sorted((one.best for one in (first, *first.others)), key=lambda fit: fit.joints[0, 0])
    assert [one.error_cm(fit.vertices) < 2.5 for one, fit in zip((truth, other), fits, strict=True)] == [
        True
    ] * 2
    assert min(fit.confidence for fit in fits) > 0.5


def test_a_lone_person_is_fitted_once_even_beside_furniture(truth, monkeypatch):
    monkeypatch.delattr(search, "_fit_candidate")
    box = trimesh.creation.box([0.5, 0.8, 0.5]).apply_translation([1.6, -0.5, 0])
    assert (
        register(
            Scan(np.vstack([truth.cloud(), trimesh.sample.sample_surface(box, 3000, seed=0)[0]])), FAST
        ).others
        == ()
    )


def test_people_apart_share_the_scan_and_the_first_keeps_the_floor(truth):
    ground = truth.vertices[:, 1].min()
    child = moved(truth, [1.5, 0.3 * ground, 0], 0.7)
    floor = np.random.default_rng(0).random((6000, 3)) * [4, 0, 2] + [-1, ground - 0.005, -1]
    points = np.vstack([child.cloud(3000), truth.cloud(6000), floor])
    request = {"points": points, "faces": np.empty((0, 3), int)}
    answer = worker_tasks.register(request, {"quality": "fast", "skin": True}, silent)
    assert answer["people"] == 2
    assert truth.error_cm(answer["vertices"]) < 2 and child.error_cm(answer["person2_vertices"]) < 2
    keys = ("person2_character_source", "character_source", "scenery_source")
    assert sorted(np.concatenate([answer[key] for key in keys])) == list(range(len(points)))
    owners = np.repeat([0, 1, 2], [3000, 6000, 6000])
    assert min((owners[answer[key]] == owner).mean() for owner, key in enumerate(keys)) > 0.95

    for prefix, own in (("", "person2_"), ("other0_", "")):
        request |= {prefix + key: answer[own + key] for key in (*FIT_KEYS, "body_hash")}
    again = worker_tasks.bind(request | {"keeps_scenery": np.array(False)}, {}, silent)
    assert np.array_equal(again["character_source"], answer["person2_character_source"])
    assert len(again["scenery_source"]) == 0


def test_the_command_writes_a_result_for_each_person_and_spares_other_files(truth, tmp_path, capsys):
    np.savetxt(tmp_path / "two.xyz", np.vstack([truth.cloud(2000), truth.cloud(2000) + np.array([3, 0, 0])]))
    command = ["register", str(tmp_path / "two.xyz"), "--out", str(tmp_path), "--quality", "fast"]
    second = tmp_path / "two.person2.npz"
    second.write_text("mine")
    assert main(command) == 1 and second.read_text() == "mine"
    assert main([*command, "--overwrite"]) == 0 and "two.person2.npz: confidence" in capsys.readouterr().out
    pelvises = [np.load(path)["joints"][0, 0] for path in (tmp_path / "two.npz", second)]
    assert sorted(pelvises) == pytest.approx([0, 3], abs=0.05)
    assert main([*command, "--people", "1"]) == 0 and not second.exists()


def test_the_sparse_half_of_a_cloud_is_kept_and_a_fog_of_strays_is_not(truth):
    points, rng = truth.cloud(40_000, 0.002), np.random.default_rng(0)
    uneven = Scan(points[(points[:, 1] > -0.2) | (rng.random(len(points)) < 1 / 40)])
    assert truth.error_cm(register(uneven, FAST).best.vertices) < 2.5
    foggy = Scan(np.vstack([points, rng.uniform(-1.2, 1.2, (3000, 3))]))
    candidate = isolate(foggy, 8000, rng, CPU).largest
    assert np.mean(np.abs(candidate.in_scan(candidate.points)[:, 2]) > 0.4) < 0.002


def test_points_marked_as_scenery_are_not_fitted(truth):
    both = np.vstack([truth.cloud(3000), truth.cloud(6000) + np.array([0, 0, 2])])
    result = register(Scan(both), FAST, marks=Marks(scenery=np.arange(9000) >= 3000))
    assert truth.error_cm(result.best.vertices) < 2 and result.others == ()


def test_a_scan_from_the_waist_up_is_doubted_and_its_legs_are_named(truth):
    fit = register(Scan(truth.cloud(keep=truth.vertices[:, 1] > truth.joints[0, 1] + 0.03)), FAST).best
    assert fit.confidence < 0.5
    assert fit.summary().endswith("(check this fit; unseen: left leg, right leg)")


def test_a_hand_that_was_fitted_palm_down_is_turned_palm_up():
    body, angles = load_body(hands=True), posture("standing", "T", "T", curl=0.1)
    betas, forearm = (
        load_population()[:4].mean(0),
        [SMPL_NAMES.index(f"left_{name}") for name in ("elbow", "wrist")],
    )
    angles[forearm, 0] = -1.0
    true = body.posed(to_rotations(angles, body.joint_names), betas)
    order = np.random.default_rng(0).permutation(np.flatnonzero(body.areas > 0))
    target = Target.of(
        true.vertices[order], vertex_normals(true.vertices, body.faces)[order], body.areas[order] * 0 + 1
    )
    angles[forearm, 0] = 0.5
    start = Fit(true.turns[:1], angles[None], betas[None], betas.new_ones(1), betas.new_zeros(1, 3))
    joints = fit_fingers(start, body, target, 0.0).posed(body).joints[0]
    assert (joints - true.joints)[22:37].norm(dim=1).mean() < 0.006


def test_pins_hold_a_joint_and_a_vertex_against_the_scan(truth, frames):
    wrist, shin = SMPL_NAMES.index("left_wrist"), truth.joints[[4, 7]].mean(0) + np.array([0, 0, 0.05])
    spot, lower = (
        np.linalg.norm(truth.vertices - shin + [0, drop, 0], axis=1).argmin() for drop in (0, 0.05)
    )
    places = 100 * np.array([truth.joints[wrist] + [-0.1, 0.15, 0.25], truth.vertices[lower]]) + 7
    request = {"points": 100 * truth.vertices + 7, "faces": truth.faces, "joint_frames": frames.copy()}
    request["joint_frames"][:, :3, 3] = 100 * frames[:, :3, 3] + 7
    request |= {
        "pin_places": places,
        "pin_joints": np.array([wrist, -1]),
        "pin_vertices": np.array([-1, spot]),
    }
    answer = worker_tasks.refine(request, {"quality": "fast", "fingers": True}, silent)
    assert np.linalg.norm(answer["joints"][wrist] - places[0]) < 0.2
    assert np.linalg.norm(answer["vertices"][spot] - places[1]) < 0.5
    assert truth.error_cm((answer["vertices"] - 7) / 100, truth.rest[:, 1] > truth.joints[12, 1]) < 2


def test_pins_that_cannot_hold_are_refused(truth, frames):
    with pytest.raises(OdinError, match="'tail' cannot be pinned"):
        Pin((0, 0, 0), joint="tail")
    for pin, cause in (
        (Pin((9, 0, 0), joint="head"), "limbs reach"),
        (Pin((0, 0, 0), vertex=10**6), "no vertex"),
    ):
        with pytest.raises(OdinError, match=cause):
            refine(truth.mesh(), frames, FAST, pins=[pin])


def test_a_crowd_is_halved_across_its_two_longest_axes(truth):
    row = np.vstack([truth.cloud(2000) + np.array([x, 0, 0]) for x in (-1.5, -0.5, 0.5, 1.5)])
    isolated = isolate(Scan(row), 8000, np.random.default_rng(0), CPU)
    middles = np.array(
        [half.origin for half in isolated.halves(isolated.largest, isolated.sampler)]
    ) - row.mean(0)
    assert sorted(middles[:2, 0]) == pytest.approx([-1, 1], abs=0.05)
    assert sorted(middles[2:, 1]) == pytest.approx([-0.4, 0.4], abs=0.1)
