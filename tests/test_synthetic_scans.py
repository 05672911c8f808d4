import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import cKDTree

from odin_engine.errors import OdinError
from odin_engine.training.clips import Frames
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.garments import depths_under, load_garments
from odin_engine.training.registration.outfits import gaps_to_hull
from odin_engine.training.registration.synthesis import scan_people


@pytest.fixture(scope="module")
def wardrobe():
    return Wardrobe()


def test_a_garment_is_as_deep_as_its_outermost_layer_and_leaves_the_rest_bare():
    skin, layers = (
        trimesh.creation.icosphere(3, 0.1),
        [trimesh.creation.icosphere(4, r) for r in (0.11, 0.13)],
    )
    cap = np.vstack([layer.triangles[layer.triangles_center[:, 1] > 0] for layer in layers])
    depths = depths_under(cap, np.array(skin.vertices), np.array(skin.faces))
    assert depths[skin.vertices[:, 1] > 0.01] == pytest.approx(0.03, abs=0.001)
    assert not depths[skin.vertices[:, 1] < -0.01].any()


def test_a_folder_without_garments_is_named(tmp_path):
    with pytest.raises(OdinError, match=r"no \.mhclo garments in"):
        load_garments(tmp_path)


def test_taut_cloth_reaches_the_hull():
    corners = np.array(trimesh.creation.box((2, 2, 2)).vertices)
    starts, ways = (
        np.array([[0.25, 0, 0], [0, 0, 0], [3, 0, 0]]),
        np.array([[1, 0, 0], [0.6, 0.8, 0], [1, 0, 0]]),
    )
    assert gaps_to_hull(corners, starts, ways) == pytest.approx([0.75, 1.25, 0], abs=1e-5)


def test_each_point_knows_how_far_the_skin_lies_beneath_it(wardrobe):
    rng, told, measured = np.random.default_rng(0), [], []
    for _ in range(8):
        person = wardrobe.person(torch.zeros(52, 3), rng)
        skin = trimesh.Trimesh(person.skin, wardrobe.faces, process=False)
        dense, faces = trimesh.sample.sample_surface(skin, 40_000, seed=0)
        near = cKDTree(dense).query(person.outside.points)[1]
        measured.append(((person.outside.points - dense[near]) * skin.face_normals[faces[near]]).sum(1))
        told.append(person.outside.depths)
    assert min(map(np.mean, measured)) < 0.001 and max(map(np.mean, measured)) > 0.008
    assert np.abs(np.subtract(told, measured)).mean() < 0.0015


def test_a_neighbour_stands_on_the_same_floor_within_reach(wardrobe):
    poses = Frames(torch.zeros(3, 52, 3), torch.eye(3)[[1, 1, 1]])
    for scan in scan_people(wardrobe, poses, 2048, np.random.default_rng(0), pair_share=1):
        first, second = scan.person.skin, scan.neighbour.skin
        assert first[:, 1].min() == pytest.approx(second[:, 1].min(), abs=1e-4)
        assert cKDTree(first).query(second[::5])[0].min() < 0.1 < np.linalg.norm(scan.neighbour.joints[0])
