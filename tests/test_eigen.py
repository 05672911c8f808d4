"""The closed form for 3 x 3 symmetric matrices, against LAPACK in double precision."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from odin_engine.geometry.eigen import eigh3

SPECTRA = [
    (1, 2, 5),
    (1e-7, 1, 1),
    (0, 0, 1),
    (1e-5, 1e-3, 1),
    (1, 1, 1),
    (1, 1 + 1e-6, 1 + 2e-6),
    (-3, 0, 3),
    (0, 0, 0),
]


@pytest.mark.parametrize("size", [1e-20, 1, 1e20])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_the_axes_are_orthonormal_and_rebuild_the_matrix_however_close_its_eigenvalues(spectrum, size):
    turns = Rotation.from_quat(np.random.default_rng(0).normal(size=(500, 4))).as_matrix()
    turns[:3] = [np.roll(np.eye(3), shift, 0) for shift in range(3)]
    matrices = torch.tensor(size * (turns * spectrum) @ turns.transpose(0, 2, 1), dtype=torch.float32)
    values, axes = (part.double() for part in eigh3(matrices))
    tolerance = 2e-6 * size * np.abs(spectrum).max()
    assert (values - torch.linalg.eigvalsh(matrices.double())).abs().max() <= tolerance
    assert (axes.mT @ axes - torch.eye(3)).abs().max() < 2e-6
    assert ((axes * values[:, None]) @ axes.mT - matrices).abs().max() <= tolerance
