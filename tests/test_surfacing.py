import numpy as np
import pytest
import trimesh
from scipy import ndimage

from odin_engine.surfacing.level_set import zero_surface
from odin_engine.surfacing.poisson import reconstruct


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
