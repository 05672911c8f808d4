"""Splats read and evaluated with none of the engine's code."""

import numpy as np
from plyfile import PlyData, PlyElement
from scipy.special import factorial, lpmv


def colours_seen(harmonics, directions):
    """From one direction for each splat. Orders run from -l to l, with Condon and Shortley's sign."""
    x, y, z = np.transpose(directions)
    terms = []
    for band in range(round(harmonics.shape[1] ** 0.5)):
        for order in range(-band, band + 1):
            m, azimuth = abs(order), np.arctan2(y, x)
            norm = np.sqrt((2 * band + 1) / (4 * np.pi) * factorial(band - m) / factorial(band + m))
            around = np.sqrt(2) * (np.cos if order > 0 else np.sin)(m * azimuth) if order else 1
            terms.append(norm * lpmv(m, band, z) * around)
    return np.einsum("tn,ntc->nc", terms, harmonics)


def names(prefix, count):
    return [f"{prefix}_{index}" for index in range(count)]


def save_splats(path, points, degree=3, size=0.006):
    rng, rest = np.random.default_rng(0), 3 * degree * (degree + 2)
    rotations = rng.normal(size=(len(points), 4))
    groups = {
        ("x", "y", "z"): points,
        tuple(names("f_dc", 3) + names("f_rest", rest)): rng.standard_normal((len(points), 3 + rest), "f")
        / 3,
        ("opacity",): rng.normal(2, 2, (len(points), 1)),
        tuple(names("scale", 3)): np.log(size * np.array([2, 1, 0.3])) + rng.normal(0, 0.1, (len(points), 3)),
        tuple(names("rot", 4)): rotations / np.linalg.norm(rotations, axis=1, keepdims=True),
    }
    columns = [column for values in groups.values() for column in values.T]
    vertices = np.rec.fromarrays(columns, [(name, "<f4") for group in groups for name in group])
    PlyData([PlyElement.describe(vertices, "vertex")]).write(str(path))


def load_splats(path):
    vertices = PlyData.read(str(path))["vertex"].data

    def table(columns):
        return np.array([vertices[name] for name in columns], float).reshape(-1, len(vertices)).T

    rest = table([name for name in vertices.dtype.names if name.startswith("f_rest")])
    return {
        "points": table("xyz"),
        "log_scales": table(names("scale", 3)),
        "rotations": table(names("rot", 4)),
        "opacities": table(["opacity"]),
        "harmonics": np.hstack(
            [table(names("f_dc", 3))[:, None], rest.reshape(len(rest), 3, -1).swapaxes(1, 2)]
        ),
    }
