import numpy as np
import pytest
import torch
import trimesh
from people import SHARED, needs_shared, person, posture
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from odin_engine import OdinError, Options, Scan, read_scan, refine, register, register_sequence
from odin_engine.body.angles import limits, to_angles
from odin_engine.body.asset import CPU, load_body, load_population
from odin_engine.geometry.rotations import to_matrix
from odin_engine.registration.isolate.candidates import isolate
from odin_engine.registration.isolate.denoise import denoise

FAST = Options(quality="fast")


@pytest.fixture(scope="module")
def truth():
    return person()


@pytest.fixture(scope="module")
def registered(truth):
    return register(truth.mesh())


def test_the_fit_lies_on_the_scan_and_corresponds(truth, registered):
    assert truth.error_cm(registered.best.vertices) < 1.2
    assert np.median(registered.best.distances) < 0.002
    assert np.linalg.norm(registered.best.joints[:22] - truth.joints[:22], axis=1).mean() < 0.015
    assert registered.best.confidence > 0.9


def test_the_parameters_rebuild_the_result(registered):
    result = registered.arrays()
    poses, betas, offsets = (
        torch.tensor(result[key], dtype=torch.float32) for key in ("poses", "betas", "offsets")
    )
    posed = load_body().posed(to_matrix(poses), betas, offsets)
    for key in ("vertices", "joints"):
        rebuilt = result["scale"] * (getattr(posed, key).numpy() + result["trans"])
        np.testing.assert_allclose(rebuilt, result[key], atol=1e-5)
    np.testing.assert_allclose(result["joint_frames"][:, :3, :3], posed.turns, atol=1e-5)
    np.testing.assert_allclose(result["rest_joints"], result["scale"] * posed.rest_joints.numpy(), atol=1e-6)


def test_the_same_input_and_seed_give_the_same_result(truth, registered):
    assert np.array_equal(register(truth.mesh()).best.vertices, registered.best.vertices)


@pytest.mark.parametrize("unit", [1e-4, 1, 1000])
def test_any_orientation_unit_and_place(truth, registered, unit):
    turn, far = Rotation.random(random_state=int(unit) + 1).as_matrix(), np.array([6e5, 5e6, 300]) * unit
    fit = register(Scan(truth.vertices @ turn.T * unit + far, truth.faces)).best
    assert (
        np.linalg.norm((fit.vertices - far) @ turn / unit - registered.best.vertices, axis=1).mean() < 0.004
    )


def sheet(corner, first, second, count):
    return corner + np.random.default_rng(count).random((count, 2)) @ np.array([first, second])


def in_a_room(truth):
    floor = truth.vertices[:, 1].min()
    walls = [
        sheet([-2, floor, -1.5], [4, 0, 0], [0, 0, 4], 60_000),
        sheet([-2, floor, -1.5], [4, 0, 0], [0, 2.5, 0], 40_000),
        sheet([-2, floor, -1.5], [0, 0, 4], [0, 2.5, 0], 40_001),
    ]
    points = np.vstack([truth.cloud(7000), *walls])
    return Scan(points + np.random.default_rng(0).normal(0, 0.002, points.shape))


def on_a_vast_floor(truth):
    corners = np.array([[-50, 0, -50], [50, 0, -50], [50, 0, 50], [-50, 0, 50]], float)
    corners += [
        0,
        truth.vertices[:, 1].min(),
        0,
    ]
    floor = np.array([[0, 1, 2], [0, 2, 3]]) + len(truth.vertices)
    return Scan(np.vstack([truth.vertices, corners]), np.vstack([truth.faces, floor]))


def on_a_plinth(truth):
    box = trimesh.creation.box([0.9, 0.3, 0.6]).apply_translation([0, truth.vertices[:, 1].min() - 0.15, 0])
    return Scan(
        np.vstack([truth.vertices, box.vertices]), np.vstack([truth.faces, box.faces + len(truth.vertices)])
    )


def beside(truth, *meshes):
    whole = trimesh.util.concatenate([trimesh.Trimesh(truth.vertices, truth.faces, process=False), *meshes])
    return Scan(whole.vertices, whole.faces)


def beside_something_larger(truth):
    return beside(truth, trimesh.creation.icosphere(radius=1.2).apply_translation([2.5, 0, 0]))


def on_a_tall_pedestal(truth):
    top = truth.vertices[:, 1].min()
    return beside(truth, trimesh.creation.cylinder(0.5, segment=[(0, top - 1.2, 0), (0, top, 0)]))


def on_a_turntable_among_poles(truth):
    top = truth.vertices[:, 1].min()
    turntable = trimesh.creation.cylinder(1.4, segment=[(0, top - 0.05, 0), (0, top, 0)])
    feet = [(1.2 * np.cos(turn), -1, 1.2 * np.sin(turn)) for turn in np.arange(10) * np.pi / 5]
    return beside(
        truth,
        turntable,
        *(trimesh.creation.cylinder(0.04, segment=[foot, np.add(foot, (0, 2.4, 0))]) for foot in feet),
    )


def from_the_front(truth):
    mesh = trimesh.Trimesh(truth.vertices, truth.faces, process=False)
    return Scan(truth.cloud(keep=mesh.vertex_normals[:, 2] > 0))


def wound_at_random(truth):
    return Scan(truth.vertices, np.random.default_rng(0).permuted(truth.faces, axis=1))


def with_strays(truth):
    strays = np.random.default_rng(0).normal(size=(60, 3)) * np.geomspace(0.5, 1e6, 60)[:, None]
    return Scan(np.vstack([strays, truth.cloud(2000, 0.01)]))


def with_depth_misses(truth):
    return Scan(np.vstack([truth.cloud(), np.tile([0.0, 0, 3], (30_000, 1))]))


def inside_out(truth):
    return Scan(truth.vertices, truth.faces[:, ::-1])


def sparse(truth):
    return Scan(truth.cloud(600))


@pytest.mark.parametrize(
    "degrade",
    [
        in_a_room,
        on_a_vast_floor,
        on_a_plinth,
        on_a_tall_pedestal,
        beside_something_larger,
        on_a_turntable_among_poles,
        from_the_front,
        wound_at_random,
        inside_out,
        with_strays,
        with_depth_misses,
        sparse,
    ],
)
def test_scans_as_people_have_them(truth, degrade):
    fit = register(degrade(truth)).best
    assert truth.error_cm(fit.vertices) < 2.2
    assert fit.confidence > 0.5


@pytest.mark.parametrize("legs", ["on a chair", "on the heels", "cross-legged"])
def test_folded_poses_stay_within_human_limits(legs):
    truth = person(posture(legs, "A", "overhead"))
    fit = register(Scan(truth.cloud())).best
    assert truth.error_cm(fit.vertices) < 2.5
    names = load_body().joint_names
    angles, (low, high) = to_angles(to_matrix(torch.tensor(fit.poses).float()), names), limits(names, CPU)
    assert ((angles > low - 0.06) & (angles < high + 0.06)).all()


def test_only_a_sparse_noisy_cloud_is_denoised_first(truth):
    def candidate(count, noise):
        return denoise(
            isolate(Scan(truth.cloud(count, noise)), 16_000, np.random.default_rng(0), CPU).largest
        )

    assert not candidate(4000, 0.002).denoised and not candidate(12_000, 0.012).denoised
    cleaned = candidate(2000, 0.012)
    gaps = cKDTree(truth.cloud(200_000)).query(cleaned.in_scan(cleaned.points))[0]
    assert gaps.mean() < 0.0065


def test_a_missing_arm_gives_hypotheses_and_doubt_of_that_arm_alone(truth):
    seen = truth.rest[:, 0] > -0.24
    registration = register(Scan(truth.cloud(keep=seen)))
    assert len(registration.hypotheses) > 1
    assert all(truth.error_cm(one.vertices, seen) < 2 for one in registration.hypotheses)
    confidence = dict(
        zip(registration.arrays()["part_names"], registration.best.part_confidence, strict=True)
    )
    assert confidence.pop("right_arm") < 0.5 < min(confidence.values())


def test_a_rough_pose_picks_one_of_two_people(truth):
    other = person(posture("standing", "T", "T"))
    both = Scan(np.vstack([truth.cloud(3000), other.cloud(6000) + np.array([0, 0, 2.0])]))
    frames = register(truth.mesh(), FAST).best.joint_frames
    frames[:, :3, 3] += 0.06
    assert truth.error_cm(refine(both, frames).best.vertices) < 1.5
    frames[:, :3, 3] += 100
    with pytest.raises(OdinError, match="not on the scan"):
        refine(both, frames)


def test_a_known_unit_or_height_puts_the_size_in_the_betas():
    population = load_population()
    child = person(betas=population[population[:, 0].argsort()[20:24]].mean(0))
    scan, height = Scan(100 * child.vertices, child.faces), np.ptp(child.rest[:, 1])
    assert height < 1.3
    for options in (Options(unit="cm"), Options(height_m=float(height))):
        fit = register(scan, options).best
        shaped = load_body().shaped(torch.tensor(fit.betas).float())[0]
        assert np.ptp(shaped[:, 1].numpy()) == pytest.approx(height, abs=0.015)
        assert fit.scale == pytest.approx(100, rel=0.015)
        assert child.error_cm(fit.vertices / 100) < 1
    with pytest.raises(OdinError, match="Check the unit"):
        register(scan, Options(unit="m"))


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.random.default_rng(0).random((50, 3)), "Too few points"),
        (np.ones((5000, 3)), "Too few points"),
        (sheet([0, 0, 0], [1, 2, 0], [0, 1, 1], 5000), "flat"),
        (np.outer(np.linspace(0, 1, 5000), [1, 2, 3]), "flat"),
        (np.vstack([np.random.default_rng(0).random((500, 3)), [[0, np.nan, 0]]]), "NaN"),
    ],
)
def test_what_cannot_be_a_person_is_refused_with_the_cause(points, cause):
    with pytest.raises(OdinError, match=cause):
        register(Scan(points))


@pytest.mark.parametrize(
    "shape",
    [trimesh.creation.icosphere(), trimesh.creation.torus(1, 0.3), trimesh.creation.capsule(1.4, 0.15)],
)
def test_an_object_gets_a_low_confidence(shape):
    assert register(Scan(shape.vertices, shape.faces)).best.confidence < 0.5


@needs_shared
@pytest.mark.parametrize("name", ["cat", "plane", "scorpion", "spot"])
def test_animals_and_machines_get_a_low_confidence(name):
    assert register(read_scan(SHARED / "shapes" / f"{name}.ply")).best.confidence < 0.5


@needs_shared
@pytest.mark.parametrize("name", ["nathan/scene.gltf", "sintel.glb", "cartoon_zombie.glb", "mhr_body.ply"])
def test_real_figures_are_found_upright_and_facing_forward(name):
    scan = read_scan(SHARED / "scans" / name)
    fit = register(scan).best
    joints = dict(
        zip(
            load_body().joint_names,
            (fit.joints - scan.points.min(0)) / np.ptp(scan.points, axis=0),
            strict=True,
        )
    )
    assert joints["left_ankle"][1] < 0.12 and joints["head"][1] > 0.6
    assert joints["left_wrist"][0] > 0.8 and joints["right_wrist"][0] < 0.2


def test_a_sequence_keeps_one_shape_and_survives_a_jump():
    start, end = posture("standing", "A", "A"), posture("astride", "reaching", "overhead")
    truths = [person(start.lerp(end, share)) for share in (0, 0.1, 0.2)] + [person(posture("squatting"))]
    truths[-1].vertices[:] = truths[-1].vertices @ Rotation.from_rotvec([0, 3, 0]).as_matrix() + 5
    fits = [one.best for one in register_sequence([truth.mesh() for truth in truths])]
    assert max(truth.error_cm(fit.vertices) for truth, fit in zip(truths, fits, strict=True)) < 1.8
    assert all(np.array_equal(fit.betas, fits[0].betas) for fit in fits)
    assert [fit.scale for fit in fits] == pytest.approx([fits[0].scale] * 4, rel=1e-4)
