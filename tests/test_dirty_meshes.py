"""Meshes as meshers leave them: wound at random, with faces repeated, or in pieces that overlap."""

import numpy as np
import pytest
import trimesh
from people import SHARED, needs_shared
from test_character import BODY, at_rest, open_length, standing, with_objects

from odin_engine import Options, Scan, read_scan, register
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.rigging.bind import bind_scan
from odin_engine.schema.binding import Marks


@pytest.mark.parametrize("turned", ["at random", "in a patch", "all"])
def test_faces_are_turned_outward(turned):
    whole, rest, fit = standing()
    which = {
        "at random": np.random.default_rng(0).random(len(whole.faces)) < 0.5,
        "in a patch": abs(rest[whole.faces[:, 0], 1]) < 0.15,
        "all": np.ones(len(whole.faces), bool),
    }[turned]
    scan = Scan(whole.points, np.where(which[:, None], whole.faces[:, ::-1], whole.faces))
    binding = bind_scan(scan, fit, BODY)
    assert np.array_equal(binding.character.faces, whole.faces)
    assert np.array_equal(binding.faces, scan.faces)


def test_the_skin_keeps_one_of_each_face_and_a_card_both_its_sides():
    whole, rest, fit = standing()
    repeats = np.vstack([whole.faces[::3], whole.faces[1::3, ::-1]])
    on_head = whole.faces[(rest[whole.faces, 1] > rest[:, 1].max() - 0.03).all(1)]
    card = trimesh.Trimesh(whole.points + np.array([0, 0.01, 0]), np.vstack([on_head, on_head[:, ::-1]]))
    scan = with_objects(Scan(whole.points, np.vstack([whole.faces, repeats])), card)
    binding = bind_scan(scan, fit, BODY)
    is_repeat = np.isin(np.arange(len(scan.faces)), len(whole.faces) + np.arange(len(repeats)))
    assert np.array_equal(binding.character.face_source, np.flatnonzero(~is_repeat))
    assert binding.face_kept.all()


def test_a_fin_on_the_skin_leaves_no_open_edge():
    whole, rest, fit = standing()
    start, end, _ = whole.faces[np.linalg.norm(rest[whole.faces[:, 0]] - (0, 0.3, -0.2), axis=1).argmin()]
    tip = len(whole.points)
    points = np.vstack([whole.points, whole.points[start] + (0.03, 0, -0.01)])
    scan = Scan(points, np.vstack([whole.faces, (start, end, tip), (end, start, tip)]))
    assert np.array_equal(bind_scan(scan, fit, BODY).character.faces, scan.faces)


def test_two_shells_that_overlap_are_sewn_into_one_where_a_cut_crosses_them():
    whole, rest, fit = standing()
    depths = (rest[whole.faces, 2] - fit.rest_joints[0, 2]).mean(1)
    front, back = (trimesh.Trimesh(whole.points, whole.faces[side * depths > -0.015]) for side in (1, -1))
    scan = with_objects(
        Scan(np.array(front.vertices), np.array(front.faces)), back.apply_translation([0.001] * 3)
    )
    hips = fit.joints[0, 1]
    flanks = (abs(scan.points[:, 1] - hips) < 0.15) & (
        abs(abs(scan.points[:, 0] - fit.joints[0, 0]) - 0.2) < 0.08
    )
    mesh = at_rest(bind_scan(scan, fit, BODY, Marks(scenery=flanks)).character)
    assert open_length(mesh) == 0 and mesh.body_count == 1
    assert mesh.area == pytest.approx(trimesh.Trimesh(rest, whole.faces).area, rel=0.05)


@needs_shared
def test_a_cut_into_a_modelled_characters_layers_leaves_the_others_alone():
    scan = read_scan(SHARED / "scans/sintel.glb")
    fit = register(scan, Options(fingers=True)).best
    heights, sides = (
        scan.points[:, 1],
        scan.points[:, 0] - (scan.points[:, 0].min() + scan.points[:, 0].max()) / 2,
    )
    knee, ankle = (fit.joints[SMPLH_NAMES.index(f"left_{name}")] for name in ("knee", "ankle"))
    in_front = (scan.points - ankle) @ fit.joint_frames[0, :3, 2] > 0
    marked = (heights < knee[1]) & (heights > ankle[1]) & (sides > 0) & in_front
    character = bind_scan(scan, fit, BODY, Marks(scenery=marked)).character
    other_leg = np.flatnonzero(((heights < knee[1]) & (sides < 0))[scan.faces].all(1))
    assert np.isin(other_leg, character.face_source).mean() > 0.99
