"""Feet: on floors that hid their undersides, in high heels, and on tiptoe."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import cKDTree
from test_character import (
    BODY,
    SKIN,
    TROUSERS,
    at_rest,
    check_lies_on_scan,
    skinned,
    standing,
    weight_on,
    with_objects,
)

from odin_engine import Scan
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.rigging.bind import bind_scan
from odin_engine.rigging.blending import pose
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.ground import find_ground
from odin_engine.rigging.things import toecaps
from odin_engine.rigging.welded import WeldedScan
from odin_engine.schema.binding import Marks


def slab(middle, top):
    box = trimesh.creation.box([0.36, 0.1, 0.6]).apply_translation([middle[0], top - 0.05, middle[2]])
    box = box.subdivide_to_size(0.02)
    return trimesh.Trimesh(box.vertices, box.faces)


def test_each_sole_is_flat_on_what_that_foot_stood_on():
    whole, rest, fit = standing()
    height = whole.points[:, 1]
    feet = [(rest[:, 1] < rest[:, 1].min() + 0.08) & (side * rest[:, 0] > 0) for side in (1, -1)]
    floors = [height[foot].min() + sunk for foot, sunk in zip(feet, (0.004, 0.01), strict=True)]
    unseen = np.any([foot & (height < floor + 0.012) for foot, floor in zip(feet, floors, strict=True)], 0)
    used, faces = np.unique(whole.faces[~unseen[whole.faces].any(1)], return_inverse=True)
    slabs = [slab(whole.points[foot].mean(0), floor) for foot, floor in zip(feet, floors, strict=True)]
    scan = with_objects(Scan(whole.points[used], faces.reshape(-1, 3)), *slabs)

    character = bind_scan(scan, fit, BODY).character
    assert at_rest(character).is_watertight
    posed = trimesh.Trimesh(skinned(character, fit, fit.joint_frames, 1.0), character.faces, process=False)
    for side, floor in zip((1, -1), floors, strict=True):
        own = side * (posed.triangles_center[:, 0] - fit.joints[0, 0]) > 0
        assert posed.triangles[own, :, 1].min() == pytest.approx(floor, abs=0.003)
        assert posed.area_faces[own & (abs(posed.triangles[..., 1] - floor) < 0.003).all(1)].sum() > 0.002


def test_a_foot_that_is_mostly_in_the_scenery_is_replaced_whole():
    scan, rest, fit = standing()
    height = rest[:, 1] - rest[:, 1].min()
    character = bind_scan(scan, fit, BODY, Marks(scenery=(height < 0.028) & (rest[:, 0] > 0))).character
    assert at_rest(character).is_watertight
    assert (character.source[weight_on(character, "left_ankle") > 0.8] == -1).all()
    assert (character.source[weight_on(character, "right_ankle") > 0.8] >= 0).all()


def bent(fit, **turns):
    """The fit with these joints, and those below them, turned about their own sideways axes."""
    frames = fit.joint_frames.copy()
    for name, angle in turns.items():
        own = frames[SMPLH_NAMES.index(name)]
        below = FittedBody.of(fit, BODY).pose.below(SMPLH_NAMES.index(name))
        frames[below] = trimesh.transformations.rotation_matrix(angle, own[:3, 0], own[:3, 3]) @ frames[below]
    local = BODY.shaped(torch.tensor(fit.betas).float())[0].numpy() * fit.scale + fit.offsets * fit.scale
    moves = frames[:, :3].copy()
    moves[..., 3] -= np.einsum("jab,jb->ja", moves[..., :3], fit.rest_joints)
    vertices = pose(np.tensordot(BODY.weights.numpy(), moves, 1), local)
    return replace(fit, joint_frames=frames, joints=frames[:, :3, 3], vertices=vertices)


def test_a_high_heel_stands_on_its_heel_and_its_ball_at_rest():
    whole, rest, fit = standing()
    flat = bind_scan(whole, fit, BODY).character
    fit = bent(fit, left_ankle=0.4)
    points = skinned(flat, fit, fit.joint_frames, 1.0)
    foot = np.flatnonzero(weight_on(flat, "left_ankle") + weight_on(flat, "left_foot") > 0.9)
    back = rest[foot, 2] < rest[foot, 2].min() + 0.04
    heel, floor = points[foot[back][points[foot[back], 1].argmin()]], points[foot, 1].min()
    spike = trimesh.creation.box(bounds=[[heel[0] - 0.01, floor, heel[2] - 0.01], heel + 0.01]).subdivide()
    scan = with_objects(Scan(points, whole.faces), spike)

    character = bind_scan(scan, fit, BODY).character
    check_lies_on_scan(character, scan, fit)
    assert heel[1] - floor > 0.04
    under_toes, under_spike = character.rest[foot, 1].min(), character.rest[len(points) :, 1].min()
    assert under_toes == pytest.approx(under_spike, abs=0.01)


def test_toes_that_the_fit_left_in_the_floor_are_straightened_at_rest():
    whole, _, fit = standing()
    flat = bind_scan(whole, fit, BODY).character
    tiptoe = bent(fit, left_ankle=0.8, left_foot=-0.8)
    points, toes = skinned(flat, tiptoe, tiptoe.joint_frames, 1.0), weight_on(flat, "left_foot") > 0.9
    scan = with_objects(Scan(points, whole.faces), slab(points[toes].mean(0), points[toes, 1].min() - 0.003))
    marks = Marks(scenery=np.arange(len(scan.points)) >= len(points))

    fit = bent(fit, left_ankle=0.8)
    character = bind_scan(scan, fit, BODY, marks).character
    check_lies_on_scan(character, scan, fit)
    own = np.isin(character.source, np.flatnonzero(toes))
    assert abs(character.rest[own, 1] - flat.rest[character.source[own], 1]).max() < 0.012


def test_the_toe_of_a_long_shoe_is_no_part_of_the_floor_and_a_pebble_is():
    whole, rest, fit = standing()
    floor, foot = whole.points[:, 1].min(), (rest[:, 1] < rest[:, 1].min() + 0.05) & (rest[:, 0] > 0)
    tip = foot & (rest[:, 2] > rest[foot, 2].max() - 0.04)
    points = whole.points + tip[:, None] * (0, 0.015, 0.07)
    pebble = trimesh.creation.icosphere(2, 0.02).apply_translation(
        np.add(points[tip].mean(0), (0, 0.01, 0.06))
    )
    scan = with_objects(Scan(points, whole.faces), pebble, slab(points[tip].mean(0), floor))
    graph = WeldedScan.of(scan, body := FittedBody.of(fit, BODY)).graph
    gaps, nearest = cKDTree(points).query(body.origin + body.size * graph.places)
    tip, on_person = tip[nearest], gaps < 1e-6

    found = toecaps(graph, body, find_ground(graph, body), tip | ~on_person)
    assert found[tip & on_person].mean() > 0.9 and not found[~on_person].any()


@pytest.mark.parametrize("colour", [SKIN, TROUSERS])
def test_a_bare_foot_that_a_rock_swells_is_replaced_and_a_shoe_is_not(colour):
    whole, rest, fit = standing()
    height, left = rest[:, 1] - rest[:, 1].min(), rest[:, 0] > 0
    foot, heel = left & (height < 0.08), left & (rest[:, 2] < rest[left & (height < 0.08), 2].min() + 0.02)
    scan = Scan(
        whole.points + foot[:, None] * (0.035, 0, 0), whole.faces, np.where(foot[:, None], colour, SKIN)
    )
    character = bind_scan(scan, fit, BODY, Marks(scenery=heel & (height < 0.07))).character
    is_new = character.source[weight_on(character, "left_ankle") > 0.9] == -1
    assert is_new.all() == (colour == SKIN)
