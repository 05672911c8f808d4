"""The whole character that binding makes of a damaged, dressed or furnished scan."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh
from people import SHARED, needs_shared, person, posture
from scipy.spatial import cKDTree

from odin_engine import OdinError, Options, Scan, read_scan, register
from odin_engine.body.asset import load_body
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.rigging.bind import bind_scan
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.stains import handprints
from odin_engine.rigging.welded import WeldedScan
from odin_engine.schema.binding import Marks

BODY = load_body(hands=True)
SKIN, SHIRT, TROUSERS = (0.85, 0.6, 0.5), (0.8, 0.1, 0.1), (0.1, 0.2, 0.7)


@cache
def standing():
    """A closed, dressed person, as a mesh with its places at rest, and a fit to them."""
    truth = person(posture("astride", "A", "A", 0.1))
    whole = trimesh.Trimesh(truth.vertices, BODY.faces.numpy(), process=False)
    skin = max(trimesh.graph.connected_components(whole.edges), key=len)
    used, faces = np.unique(whole.faces[np.isin(whole.faces, skin).all(1)], return_inverse=True)
    x, y, _ = truth.rest[used].T
    colours = np.array([SKIN, TROUSERS, SHIRT])[np.select([(abs(x) > 0.4) | (y > 0.5), y < 0], [0, 1], 2)]
    scan = Scan(truth.vertices[used], faces.reshape(-1, 3), colours)
    return scan, truth.rest[used], register(scan, Options(fingers=True, unit="m")).best


def with_objects(scan, *objects):
    whole = trimesh.util.concatenate([trimesh.Trimesh(scan.points, scan.faces, process=False), *objects])
    return Scan(np.array(whole.vertices), np.array(whole.faces))


def skinned(character, fit, frames, correction=0.0):
    local = (character.rest + correction * character.correction)[:, None] - fit.rest_joints[character.joints]
    blend = frames[character.joints]
    return np.einsum(
        "nk,nki->ni",
        character.weights,
        np.einsum("nkij,nkj->nki", blend[..., :3, :3], local) + blend[..., :3, 3],
    )


def at_rest(character):
    return trimesh.Trimesh(character.rest, character.faces)


def open_length(mesh):
    rims = mesh.edges_sorted[trimesh.grouping.group_rows(mesh.edges_sorted, require_count=1)]
    return np.linalg.norm(np.diff(mesh.vertices[rims], axis=1), axis=2).sum()


def weight_on(character, name):
    return (character.weights * (character.joints == SMPLH_NAMES.index(name))).sum(1)


def check_lies_on_scan(character, scan, fit):
    own, own_faces = character.source >= 0, character.face_source >= 0
    posed = skinned(character, fit, fit.joint_frames, correction=1.0)
    np.testing.assert_allclose(posed[own], scan.points[character.source[own]], atol=1e-4 * fit.scale)
    assert np.array_equal(
        character.source[character.faces[own_faces]], scan.faces[character.face_source[own_faces]]
    )
    np.testing.assert_allclose(character.weights.sum(1), 1, atol=1e-5)


def test_a_closed_scan_with_nothing_touching_is_left_as_it_is():
    scan, rest, fit = standing()
    binding = bind_scan(scan, fit, BODY)
    assert np.array_equal(binding.character.faces, scan.faces) and not len(binding.scenery.vertices)
    check_lies_on_scan(binding.character, scan, fit)
    assert np.median(np.linalg.norm(binding.character.rest - rest, axis=1)) < 0.015


@pytest.mark.parametrize("winding", [1, -1])
def test_a_lost_forearm_and_a_scanners_holes_are_rebuilt_in_the_colours_around_them(winding):
    whole, rest, fit = standing()
    x, y, z = rest.T
    lost = (x > 0.35) | (z < -0.03) & (abs(y - 0.2) < 0.12) & (abs(x) < 0.1) | (y < y.min() + 0.015)
    faces = whole.faces[~lost[whole.faces].any(1)]
    used, faces = np.unique(faces, return_inverse=True)
    scan = Scan(whole.points[used], faces.reshape(-1, 3), whole.colours[used])
    character = bind_scan(replace(scan, faces=scan.faces[:, ::winding]), fit, BODY).character
    mesh, true = at_rest(character), trimesh.Trimesh(rest, whole.faces)
    check_lies_on_scan(character, scan, fit)
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.body_count == 1
    assert mesh.volume == pytest.approx(true.volume, rel=0.05)
    gaps, nearest = cKDTree(character.rest).query(rest[lost & (y > -0.5)])
    assert np.quantile(gaps, 0.95) < 0.03
    assert np.mean((character.colours[nearest] == whole.colours[lost & (y > -0.5)]).all(1)) > 0.9
    assert weight_on(character, "left_index3").max() > 0.8


def test_a_mitten_is_replaced_by_a_hand_unless_it_is_marked_uncut():
    scan, rest, fit = standing()
    hand = rest[:, 0] < fit.rest_joints[SMPLH_NAMES.index("right_wrist"), 0] - 0.02
    lump = trimesh.convex.convex_hull(scan.points[hand]).subdivide_to_size(0.02)
    used, faces = np.unique(scan.faces[~hand[scan.faces].all(1)], return_inverse=True)
    scan = with_objects(Scan(scan.points[used], faces.reshape(-1, 3)), lump)
    in_lump = np.arange(len(scan.points)) >= len(used)
    character = bind_scan(scan, fit, BODY).character
    assert np.isin(np.flatnonzero(in_lump), character.source).mean() < 0.1
    assert (character.source[weight_on(character, "right_ring3") > 0.5] == -1).sum() > 20
    assert open_length(at_rest(character)) == 0
    marked = bind_scan(scan, fit, BODY, Marks(uncut=in_lump)).character
    assert np.isin(np.flatnonzero(in_lump), marked.source).all()


def test_a_sleeve_and_a_hair_card_stay_open():
    scan, rest, fit = standing()
    normals = trimesh.Trimesh(scan.points, scan.faces, process=False).vertex_normals
    layers = []
    for region in (abs(rest[:, 0] - 0.35) < 0.1, (rest[:, 1] > 0.62) & (rest[:, 2] < 0) & (rest[:, 0] > 0)):
        layers.append(trimesh.Trimesh(scan.points + 0.012 * normals, scan.faces[region[scan.faces].all(1)]))
    scan = with_objects(scan, *layers)
    assert np.array_equal(bind_scan(scan, fit, BODY).character.faces, scan.faces)


def test_a_plinth_and_a_pillar_stay_put_and_a_case_is_rigid_in_the_hand():
    whole, _, fit = standing()
    floor, hand = whole.points[:, 1].min(), fit.joints[SMPLH_NAMES.index("left_middle1")]
    plinth = trimesh.creation.box([1.6, 0.1, 1.0]).apply_translation([0, floor - 0.05, 0])
    pillar = trimesh.creation.box([0.3, 0.9, 0.3]).subdivide_to_size(0.05)
    pillar.apply_translation([0, floor + 0.45, whole.points[:, 2].min() - 0.15])
    case = (
        trimesh.creation.box([0.08, 0.25, 0.35])
        .subdivide_to_size(0.05)
        .apply_translation(hand - [0, 0.16, 0])
    )
    scan = with_objects(whole, case, plinth, pillar)
    binding, count = bind_scan(scan, fit, BODY), len(whole.points)
    scenery, character = binding.scenery, binding.character
    assert np.array_equal(scenery.source, np.arange(count + len(case.vertices), len(scan.points)))
    assert np.array_equal(scenery.vertices, scan.points[scenery.source])
    held = character.source >= count
    assert held.sum() == len(case.vertices) and weight_on(character, "left_wrist")[held].min() > 0.9999
    assert abs(character.correction[held]).max() < 1e-4


def test_a_bag_beside_the_hip_is_rigid_on_the_pelvis():
    whole, rest, fit = standing()
    hip = whole.points[(abs(rest[:, 1] + 0.13) < 0.05) & (abs(rest[:, 0]) < 0.3), 0].max()
    ball = trimesh.creation.icosphere(3)
    rounded = ball.vertices / np.linalg.norm(ball.vertices, 5, axis=1, keepdims=True)
    bag = trimesh.Trimesh(rounded * (0.05, 0.12, 0.15) + (hip + 0.04, fit.joints[0, 1] - 0.13, 0), ball.faces)
    character = bind_scan(with_objects(whole, bag), fit, BODY).character
    outer = len(whole.points) + np.flatnonzero(rounded[:, 0] > 0)
    assert np.isin(outer, character.source).all()
    assert weight_on(character, "pelvis")[np.isin(character.source, outer)].min() > 0.999


def test_marks_override_the_guess():
    whole, rest, fit = standing()
    lamp = trimesh.creation.icosphere(2, 0.15).apply_translation([1.3, 0, 0])
    scan = with_objects(whole, lamp, lamp.copy().apply_translation([0, 0.6, 0]))
    index, count = np.arange(len(scan.points)), len(whole.points)
    first, second = (
        (index >= count) & (index < count + len(lamp.vertices)),
        index >= count + len(lamp.vertices),
    )
    foot = np.isin(index, np.flatnonzero((rest[:, 1] < rest[:, 1].min() + 0.15) & (rest[:, 0] > 0)))
    marks = Marks(scenery=foot, rigid=np.where(first, SMPLH_NAMES.index("head"), -1), elsewhere=second)
    binding = bind_scan(scan, fit, BODY, marks)
    character, scenery = binding.character, binding.scenery
    assert weight_on(character, "head")[np.isin(character.source, index[first])].tolist() == [1] * first.sum()
    assert not np.isin(character.source, index[foot | second]).any()
    assert np.isin(scenery.source, [-1, *index[foot]]).all()
    assert at_rest(character).is_watertight and trimesh.Trimesh(scenery.vertices, scenery.faces).is_watertight
    assert weight_on(character, "left_foot").max() > 0.5


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        (lambda count: Marks(scenery=np.ones(count, bool)), "all scenery"),
        (lambda count: Marks(uncut=np.ones(3, bool)), "one entry for each"),
        (lambda count: Marks(rigid=np.full(count, 60)), "joint 60"),
    ],
)
def test_marks_that_cannot_be_used_are_refused(marks, cause):
    scan, _, fit = standing()
    with pytest.raises(OdinError, match=cause):
        bind_scan(scan, fit, BODY, marks(len(scan.points)))


@needs_shared
def test_a_real_scan_with_a_pocketed_hand_comes_out_closed_and_in_one_piece():
    scan = read_scan(SHARED / "scans/dennis.obj")
    registration = register(scan, Options(skin=True, fingers=True))
    character, fit = registration.binding.character, registration.best
    check_lies_on_scan(character, scan, fit)
    mesh = at_rest(character)
    assert open_length(mesh) == 0 and mesh.body_count == 1
    assert (character.face_source >= 0).sum() > 0.75 * len(scan.faces)
    assert mesh.edges_unique_length.max() < 0.2 * fit.scale
    for side in ("left", "right"):
        assert (weight_on(character, f"{side}_middle3") > 0.5).sum() > 20
    # The hand is in its pocket, and the jacket's flap behind it is the character's.
    elbow, wrist, knuckle = (
        fit.joints[SMPLH_NAMES.index(f"right_{name}")] for name in ("elbow", "wrist", "middle1")
    )
    assert trimesh.util.unitize(wrist - elbow) @ trimesh.util.unitize(knuckle - wrist) > 0.7
    # His thumb is hooked outside it.
    thumb = cKDTree(scan.points).query(fit.joints[SMPLH_NAMES.index("right_thumb3")], 30)[1]
    assert not np.isin(thumb, character.source).any()


def test_a_finger_that_the_fit_missed_is_not_left_on_the_trousers():
    whole, rest, fit = standing()
    x, y, _ = rest.T
    hip = np.flatnonzero(abs(y + 0.1) < 0.01)[x[abs(y + 0.1) < 0.01].argmax()]
    in_hand = x > fit.rest_joints[SMPLH_NAMES.index("left_wrist"), 0]
    finger = np.linalg.norm(rest - rest[hip], axis=1) < 0.025
    graph = WeldedScan.of(whole, body := FittedBody.of(fit, BODY)).graph
    vertex = body.nearest_bare(graph.places)[1]
    beside = body.posed.copy()
    beside[body.hands[0]] += graph.places[hip] + [0.05, 0, 0.07] - beside[body.hands[0]].mean(0)
    for trousers, is_island in ((TROUSERS, True), (SKIN, False)):
        colours = np.where(
            (finger | in_hand)[:, None], SKIN, np.where(y[:, None] < 0, trousers, whole.colours)
        )
        found = handprints(graph, vertex, colours, replace(body, posed=beside), body.hands[0])
        assert (found[finger] == is_island).all() and found.sum() < 4 * finger.sum()
