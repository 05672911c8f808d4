from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy import ndimage

from odin_engine.body.asset import load_body
from odin_engine.rigging.dressing import clothed, dressed
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.paint import lenders
from odin_engine.surfacing.level_set import zero_surface
from odin_engine.surfacing.poisson import reconstruct
from tests.blender.made_up import hypothesis


@pytest.mark.parametrize("seed", range(3))
def test_a_level_set_encloses_the_negative_cells_and_faces_out(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(30, 34, 38)), 4)
    field = np.pad(field, 2, constant_values=abs(field).max())
    surface = trimesh.Trimesh(*zero_surface(field), process=False)
    assert surface.volume == pytest.approx((field < 0).sum(), rel=0.15)
    assert sorted(map(tuple, surface.edges)) == sorted(map(tuple, surface.edges[:, ::-1]))


def test_a_tilted_ring_is_reconstructed_to_a_fraction_of_a_cell():
    ring = trimesh.creation.torus(0.2, 0.05, 128, 64)
    points, faces = trimesh.sample.sample_surface(ring, 30_000, seed=0)
    turn = trimesh.transformations.rotation_matrix(1, (1, 2, 3))[:3, :3]
    areas = np.full(len(points), ring.area / len(points))
    vertices, triangles = reconstruct(points @ turn.T + 5, ring.face_normals[faces] @ turn.T, areas, 0.005)
    x, y, z = ((vertices - 5) @ turn).T
    assert np.quantile(abs(np.hypot(np.hypot(x, y) - 0.2, z) - 0.05), 0.99) < 0.001
    surface = trimesh.Trimesh(vertices, triangles, process=False)
    assert surface.volume == pytest.approx(ring.volume, rel=0.01)


@pytest.fixture(scope="module")
def body():
    return FittedBody.of(hypothesis(fingers=True), load_body(True))


def test_an_unseen_seat_is_spanned_as_by_cloth_and_nothing_else_moves(body):
    rest, hips = body.bare_rest, body.pose.rest_joints[body.joint("left_hip")]
    x, y, z = (body.bare_rest - hips * (0, 1, 1)).T
    moved = dressed(rest, body.faces, z < 0, body)
    seat = (abs(y + 0.03) < 0.015) & (z < -0.04)
    before, after = (each[seat & (abs(x) < 0.002), 2].min() - each[seat, 2].min() for each in (rest, moved))
    assert after < before / 2
    still = (z >= 0) | (y < -0.25) | body.in_part("head")
    assert moved[still] == pytest.approx(rest[still])


def test_a_trunk_is_clothed_if_it_stands_off_the_body_or_is_unlike_the_face(body):
    shown, skin = np.arange(len(body.rest)), np.tile((0.8, 0.6, 0.5), (len(body.rest), 1))
    bare = replace(body, rest=body.bare_rest)
    padded = replace(body, rest=body.bare_rest + 0.02 * body.rest_normals_and_areas[0])
    shirt = np.where(body.in_part("trunk")[:, None], (0.2, 0.3, 0.6), skin)
    assert [clothed(bare, shown, skin), clothed(padded, shown, skin), clothed(bare, shown, shirt)] == [
        0,
        1,
        1,
    ]


def test_an_unseen_back_takes_the_hem_of_the_front_but_not_its_badge(body):
    x, y, z = (body.bare_rest - body.pose.rest_joints[body.joint("spine1")]).T
    hem = np.where(y[:, None] > 0, (1.0, 0, 0), (0, 0, 1))
    colours = np.where((np.hypot(x, y - 0.12) < 0.04)[:, None], 1, hem)
    covering = np.where(z > 0, np.arange(len(z)), -1)
    found = lenders(body, covering, covering, np.zeros(2, bool), colours)
    back = (z < -0.01) & (abs(y) > 0.025) & (abs(y) < 0.2)
    assert found[back].min() >= 0
    assert np.array_equal(colours[found[back]], hem[back])
