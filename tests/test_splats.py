import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from splat_files import colours_seen

from odin_engine.splats.harmonics import basis, turned_harmonics


def test_the_harmonics_have_the_signs_that_splat_viewers_use():
    x, y, z = 2 / 7, 3 / 7, 6 / 7
    terms = basis(np.array([x, y, z]).reshape(3, 1, 1), 3).ravel()
    assert terms[:4] == pytest.approx([0.28209, -0.48860 * y, 0.48860 * z, -0.48860 * x], abs=1e-5)
    assert terms[[4, 5, 8]] == pytest.approx(
        [1.09255 * x * y, -1.09255 * y * z, 0.54627 * (x * x - y * y)], abs=1e-5
    )
    assert terms[9] == pytest.approx(-0.59004 * y * (3 * x * x - y * y), abs=1e-5)


@pytest.mark.parametrize("degree", range(5))
def test_a_turned_splat_has_its_colour_from_the_turned_direction(degree):
    rng = np.random.default_rng(degree)
    harmonics = rng.standard_normal((200, (degree + 1) ** 2, 3), np.float32)
    turns, directions = Rotation.random(200, rng), Rotation.random(200, rng).apply([0, 0, 1])
    turned = turned_harmonics(harmonics, turns.as_matrix().astype(np.float32))
    assert np.allclose(
        colours_seen(turned, turns.apply(directions)), colours_seen(harmonics, directions), atol=1e-4
    )
