"""The stages that close a mesh, alone and against closed forms."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from odin_engine.rigging.filling import fill
from odin_engine.rigging.rims import Rims, open_edges, tidied
from odin_engine.rigging.skinning import Pose, strongest
from odin_engine.rigging.stitch import triangulated

RADIUS = 0.15


def ball(subdivisions=4):
    mesh = trimesh.creation.icosphere(subdivisions, RADIUS)
    return np.array(mesh.vertices), np.array(mesh.faces)


def closed(points, faces, patch=None):
    patch_points, patch_faces = patch or (np.empty((0, 3)), faces[:0])
    holes, values = open_edges(faces, len(points)), np.pad(patch_points, ((0, 0), (0, 1)))
    filling = fill(points, faces, holes, np.zeros(len(points)), values, patch_faces)
    faired = filling.faired(filling.on_patch)[len(filling.own) :]
    mesh = trimesh.Trimesh(
        np.vstack([points, faired]), np.vstack([faces, filling.faces_after(len(points))]), process=False
    )
    mesh.remove_unreferenced_vertices()
    return mesh


def test_open_edges_are_those_of_one_face_turned_round():
    points, faces = ball(2)
    faces = faces[np.random.default_rng(0).random(len(faces)) > 0.2]
    edges = set(map(tuple, trimesh.geometry.faces_to_edges(faces).tolist()))
    assert set(map(tuple, open_edges(faces, len(points)).tolist())) == {(b, a) for a, b in edges} - edges


def test_a_concave_polygon_is_triangulated_within_itself():
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    radii = np.where(np.arange(24) % 2, 0.4, 1.0)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), 0 * angles]) / 10
    rims = Rims.of(np.column_stack([np.arange(24), np.roll(np.arange(24), -1)]))
    mesh = trimesh.Trimesh(points, triangulated(rims, points, np.array([0])), process=False)
    assert mesh.area == pytest.approx(24 * 0.1 * 0.04 * np.sin(2 * np.pi / 24) / 2)
    assert (mesh.face_normals[:, 2] > 0).all()


@pytest.mark.parametrize("seed", range(8))
def test_any_holes_in_a_ball_are_closed_near_it(seed):
    rng, (points, faces) = np.random.default_rng(seed), ball()
    centres = points[rng.choice(len(points), 12)]
    gaps = np.linalg.norm(points[faces].mean(1)[:, None] - centres, axis=2)
    faces = faces[(gaps > rng.uniform(0.005, 0.045, 12)).all(1) & (rng.random(len(faces)) > 0.01)]
    mesh = closed(points, faces[tidied(faces, np.ones(len(points), bool), open_edges(faces, len(points)))])
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_even_a_soup_of_faces_is_left_with_no_open_edge(seed):
    points, faces = ball(3)
    mesh = closed(points, faces[np.random.default_rng(seed).random(len(faces)) > 0.4])
    assert not len(open_edges(np.array(mesh.faces), len(mesh.vertices)))


def test_a_coarser_patch_joins_two_rims_into_one_ball():
    (points, faces), (patch_points, patch_faces) = ball(), ball(3)
    patch_points = Rotation.random(random_state=0).apply(patch_points)
    belt = patch_faces[(abs(patch_points[patch_faces, 2]) < 0.07).all(1)]
    mesh = closed(points, faces[(abs(points[faces, 2]) > 0.075).all(1)], (patch_points, belt))
    assert mesh.is_watertight and mesh.euler_number == 2 and mesh.body_count == 1
    assert abs(np.linalg.norm(mesh.vertices, axis=1) - RADIUS).max() < 0.002


def test_unposing_inverts_skinning_even_where_a_joint_is_folded_flat():
    rng = np.random.default_rng(0)
    turns = Rotation.from_euler("z", [[0], [180], [90], [30], [10]], degrees=True).as_matrix()
    pose = Pose(turns, rng.normal(size=(5, 3)), rng.normal(size=(5, 3)), (-1, 0, 1, 2, 3))
    points, (joints, weights) = rng.normal(size=(500, 3)), strongest(rng.dirichlet(np.ones(5), 500))
    rest, sharpened = pose.unposed(points, joints, weights)
    assert 0 < (sharpened != weights).any(1).mean() < 1 and abs(rest).max() < 30
    np.testing.assert_allclose(pose.posed(rest, joints, sharpened), points, atol=1e-9)
