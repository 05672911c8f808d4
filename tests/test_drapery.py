"""Gowns, and cloth that joins a figure to its scenery."""

import numpy as np
import torch
import trimesh
from people import SHARED, needs_shared, person, posture
from scipy.spatial import cKDTree
from test_character import BODY, at_rest, open_length, standing, weight_on, with_objects

from odin_engine import Options, read_scan, register
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.rigging.bind import bind_scan


def test_a_gown_with_a_train_is_worn_to_its_hem_and_the_pillar_beside_it_is_not():
    whole, rest, fit = standing()
    floor, pelvis = whole.points[:, 1].min(), fit.joints[0]
    legs = whole.points[(rest[:, 1] < fit.rest_joints[0, 1]) & (abs(rest[:, 0]) < 0.3)]
    outline = np.vstack([legs, [pelvis[0], floor, pelvis[2] - 0.6]])
    gown = trimesh.Trimesh(outline).convex_hull.subdivide_to_size(0.03)
    gown.merge_vertices()
    gown.vertices = pelvis + (gown.vertices - pelvis) * [1.1, 1, 1.1]
    pillar = trimesh.creation.box([0.3, 0.9, 0.3]).subdivide_to_size(0.05)
    pillar.apply_translation([gown.vertices[:, 0].max() + 0.15, floor + 0.45, pelvis[2]])
    scan = with_objects(whole, gown, pillar)

    binding, count = bind_scan(scan, fit, BODY), len(scan.points) - len(pillar.vertices)
    assert np.array_equal(binding.scenery.source, np.arange(count, len(scan.points)))
    train = np.isin(binding.character.source, np.flatnonzero(scan.points[:, 2] < pelvis[2] - 0.3))
    assert train.sum() > 100 and weight_on(binding.character, "left_ankle")[train].max() < 0.01


def registered(name):
    registration = register(read_scan(SHARED / "scans" / name), Options(skin=True, fingers=True))
    return registration.binding.character, registration.best


@needs_shared
def test_hermes_leaves_his_cloak_behind_and_has_a_whole_leg_where_it_lay():
    character, fit = registered("statue_hermes.ply")
    mesh = at_rest(character)
    assert open_length(mesh) == 0
    bare = fit.scale * BODY.shaped(torch.tensor(fit.betas).float())[0].numpy()
    knee = fit.rest_joints[SMPLH_NAMES.index("right_knee")]
    skin, leg = (
        rows[np.linalg.norm(rows - knee, axis=1) < 0.12 * fit.scale] for rows in (bare, mesh.vertices)
    )
    assert cKDTree(bare).query(leg)[0].max() < 0.035 * fit.scale
    assert cKDTree(mesh.vertices).query(skin)[0].max() < 0.03 * fit.scale


def test_a_chair_with_no_floor_under_it_stays_put():
    truth = person(posture("on a chair", "in the lap", "in the lap"))
    seat, back = truth.vertices[abs(truth.rest[:, 1] + 0.2) < 0.15, 1].min(), truth.vertices[:, 2].min()
    floor = truth.vertices[:, 1].min()
    boxes = [
        ([0.46, 0.04, 0.36], [0, seat - 0.01, back + 0.16]),
        ([0.46, 0.45, 0.03], [0, seat + 0.23, back - 0.01]),
    ]
    boxes += [([0.04, seat - floor, 0.04], [x, (seat + floor) / 2, back]) for x in (-0.21, 0.21)]
    parts = [
        trimesh.creation.box(size).apply_translation(place).subdivide_to_size(0.02) for size, place in boxes
    ]
    scan = with_objects(truth.mesh(), *(trimesh.Trimesh(part.vertices, part.faces) for part in parts))
    scenery = register(scan, Options(skin=True)).binding.scenery
    stays, count = np.isin(np.arange(len(scan.points)), scenery.source), len(truth.vertices)
    assert stays[count:].mean() > 0.95 and stays[:count].mean() < 0.01


def test_a_pole_in_both_hands_is_whole_and_goes_with_one():
    truth = person(posture("astride", "carrying", "carrying", 0.6))
    left, right = (truth.joints[SMPLH_NAMES.index(f"{side}_middle1")] for side in ("left", "right"))
    ends = np.array([right + 1.2 * (right - left), left + 1.2 * (left - right)]) - [0, 0.03, 0]
    pole = trimesh.creation.cylinder(0.018, segment=ends).subdivide_to_size(0.02)
    scan = with_objects(truth.mesh(), trimesh.Trimesh(pole.vertices, pole.faces))
    character = register(scan, Options(skin=True, fingers=True)).binding.character
    held = character.source >= len(truth.vertices)
    assert held.sum() > 0.95 * (len(scan.points) - len(truth.vertices))
    assert max(weight_on(character, f"{side}_wrist")[held].mean() for side in ("left", "right")) > 0.99


@needs_shared
def test_the_nymphs_thighs_keep_no_folds_of_her_drapery():
    character, fit = registered("statue_nymph.ply")
    mesh = at_rest(character)
    hip, knee = (fit.rest_joints[SMPLH_NAMES.index(f"left_{name}"), 1] for name in ("hip", "knee"))
    heights = (mesh.vertices[mesh.face_adjacency_edges[:, 0], 1] - knee) / (hip - knee)
    creased = ~mesh.face_adjacency_convex & (mesh.face_adjacency_angles > 0.6)
    assert (creased & (heights > 0.1) & (heights < 0.6)).sum() < 5


@needs_shared
def test_eve_keeps_no_island_of_her_arms_on_her_chest():
    character, fit = registered("statue_bootlegeve.ply")
    own = trimesh.Trimesh(character.rest, character.faces[character.face_source >= 0])
    chest = fit.rest_joints[SMPLH_NAMES.index("spine3")]
    for piece in own.split(only_watertight=False, repair=False):
        assert piece.area > 0.1 * fit.scale**2 or np.linalg.norm(piece.centroid - chest) > 0.25 * fit.scale
