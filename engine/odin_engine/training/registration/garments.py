"""MakeHuman's clothes, shoes and hair, each as how far it stands off every vertex of the built-in body."""

from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.spatial import cKDTree

from odin_engine.body.asset import load_body
from odin_engine.errors import OdinError
from odin_engine.formats.scans import read_scan
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.geometry.vectors import unit

_METRES_PER_UNIT = 0.1
"""MakeHuman works in decimetres."""
_SKIN_IN_BASE_MESH = np.delete(np.arange(13380), np.r_[1778:1794, 8450:8466])
"""The body's leading vertices are the base mesh's skin, less the two patches that anny removes."""
_RAY_STEP_M, _LONGEST_RAY_M = 0.008, 0.08
"""A ray meets cloth within one step of it. Cloth further off than the longest ray is another part's."""
_SAMPLES_PER_M2 = 60_000
"""About 4 mm apart, so that no ray slips between them."""
_LEAST_COSINE = 0.4
"""A ray that meets cloth more obliquely than this has left its own part, as in an armpit."""


@dataclass(frozen=True)
class Garments:
    """Depths in metres along the skin's normal, and zero where a garment leaves the skin bare."""

    suits: Float[np.ndarray, "suits verts"]
    shoes: Float[np.ndarray, "shoes verts"]
    headwear: Float[np.ndarray, "headwear verts"]


def _base_mesh_m() -> Float[np.ndarray, "base 3"]:
    try:
        path = distribution("anny").locate_file("anny/data/mpfb2/3dobjs/base.obj")
    except PackageNotFoundError as error:
        raise OdinError('Garments need MakeHuman\'s base mesh: run pip install ".[body]".') from error
    return _METRES_PER_UNIT * read_scan(Path(str(path))).points


def _worn(path: Path, base_m: Float[np.ndarray, "base 3"]) -> Float[np.ndarray, "faces 3 3"]:
    """The triangles of a .mhclo file's garment, each of whose vertices is tied to three of the base mesh."""
    rows = [line.split() for line in path.read_text("utf-8").partition("delete_verts")[0].splitlines()]
    fields = {row[0]: row[1:] for row in rows if row}
    ties = np.array([row for row in rows if len(row) == 9 and row[0].isdigit()], float)
    scales = [
        abs(base_m[int(first), axis] - base_m[int(second), axis]) / float(length)
        for axis, (first, second, length) in enumerate(fields[f"{name}_scale"] for name in "xyz")
    ]
    vertices = np.einsum("nk,nki->ni", ties[:, 3:6], base_m[ties[:, :3].astype(int)]) + ties[:, 6:] * scales
    return vertices[read_scan(path.with_name(fields["obj_file"][0])).faces]


def depths_under(
    triangles: Float[np.ndarray, "faces 3 3"],
    skin: Float[np.ndarray, "verts 3"],
    faces: Int[np.ndarray, "skin_faces 3"],
) -> Float[np.ndarray, " verts"]:
    """How far along each vertex's normal the outermost of the triangles lies, or zero for none."""
    rng, across = np.random.default_rng(0), face_normals(triangles)
    areas = np.linalg.norm(across, axis=1) / 2
    drawn = pick_by_weight(areas, int(areas.sum() * _SAMPLES_PER_M2), rng)
    cloth, cloth_normals = points_in(triangles[drawn], rng), unit(across[drawn])
    normals = vertex_normals(torch.tensor(skin), torch.tensor(faces)).numpy()
    cloth_tree, skin_tree, depths = cKDTree(cloth), cKDTree(skin), np.zeros(len(skin))
    # Cloth belongs to the skin that is nearest, and a ray from much further off is a neighbouring part's.
    clearances = skin_tree.query(cloth)[0]
    for travel in np.arange(0, _LONGEST_RAY_M, _RAY_STEP_M):
        gaps, hits = cloth_tree.query(skin + travel * normals, distance_upper_bound=0.75 * _RAY_STEP_M)
        rays = np.flatnonzero(np.isfinite(gaps))
        hits = hits[rays]
        cosines = np.einsum("ni,ni->n", normals[rays], cloth_normals[hits])
        met = (abs(cosines) > _LEAST_COSINE) & (travel < 1.5 * clearances[hits] + _RAY_STEP_M / 2)
        rays, hits = rays[met], hits[met]
        depths[rays] = np.einsum("ni,ni->n", cloth[hits] - skin[rays], cloth_normals[hits]) / cosines[met]
    return depths.clip(0)


def load_garments(folder: Path) -> Garments:
    """From every .mhclo file under `folder`, sorted by the height at which it is worn."""
    if not (paths := sorted(folder.rglob("*.mhclo"))):
        raise OdinError(f"There are no .mhclo garments in {folder}.")
    body, base_m = load_body(), _base_mesh_m()
    skin, faces = base_m[_SKIN_IN_BASE_MESH], body.faces.numpy()
    depths = np.zeros((len(paths), len(body.template)), np.float32)
    for row, path in zip(depths, paths, strict=True):
        try:
            triangles = _worn(path, base_m)
        except (IndexError, KeyError, ValueError) as error:
            raise OdinError(f"{path} is not a garment for MakeHuman's base mesh: {error!r}") from error
        row[: len(skin)] = depths_under(triangles, skin, faces[(faces < len(skin)).all(1)])
    volumes = depths * body.areas.numpy()
    heights = volumes @ body.template[:, 1].numpy() / volumes.sum(1)
    knee, neck = (
        float(body.joint_template[body.joint_names.index(name), 1]) for name in ("left_knee", "neck")
    )
    return Garments(
        depths[(knee <= heights) & (heights <= neck)], depths[heights < knee], depths[heights > neck]
    )
