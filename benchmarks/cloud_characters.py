"""How close a character that is made from a noisy cloud comes to the figure, with and without the resampler.

    python -m benchmarks.cloud_characters [--every 6] [--meshes FOLDER]

The scans and the measures are those of ../shared/tools/score_character.py. Each is given as 20,000 points
with 3 mm of noise, from all sides and from the front alone. The scorer needs scikit-image.
So a pose costs two registrations, four characters and the scorer's own work: about 20 CPU seconds.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import trimesh
from scipy.spatial import cKDTree

import odin_engine as odin
from odin_engine.pipeline import clouds
from odin_engine.rigging.fitted import FittedBody
from odin_engine.surfacing.surface import surface_through

SHARED = Path(__file__).resolve().parents[2] / "shared"
sys.path.append(str(SHARED / "tools"))
import score_character as scorer  # noqa: E402

POINTS, NOISE_M, PIXEL_M = 20_000, 0.003, 0.006


def cloud_of(scan, one_side, rng):
    points, faces = trimesh.sample.sample_surface(scan, 20 * POINTS, seed=rng.integers(2**31))
    seen = np.arange(len(points))
    if one_side:
        pixels = np.unique(np.floor(points[:, :2] / PIXEL_M), axis=0, return_inverse=True)[1].ravel()
        nearest = np.full(pixels.max() + 1, -np.inf)
        np.maximum.at(nearest, pixels, points[:, 2])
        seen = seen[(points[:, 2] > nearest[pixels] - 2 * PIXEL_M) & (scan.face_normals[faces, 2] > 0.1)]
    seen = seen[:POINTS]
    colours = scorer.colours_of(scan)[scan.faces[faces[seen], 0]]
    return odin.Scan(points[seen] + rng.normal(0, NOISE_M, (len(seen), 3)), colours=colours)


def without_resampler(cloud, fit, body, *_):
    """The points as they are, with the normals of planes through their neighbours."""
    near = cloud.points[cKDTree(cloud.points).query(cloud.points, 20)[1]]
    normals = np.linalg.svd(near - near.mean(1, keepdims=True), full_matrices=False)[2][:, 2]
    return surface_through(cloud, cloud.points, normals, FittedBody.of(fit, body))


def characters(cloud):
    """As Rig Scan and then Make Game Character give them, before triangles are removed."""
    rigged = odin.register(cloud, odin.Options(fingers=True, skin=True)).arrays()
    at_rest = odin.Scan(rigged["character_rest"].astype(float), colours=rigged["character_colours"])
    standing = rigged | {"poses": 0 * rigged["poses"], "trans": np.zeros(3)}
    for label, surfacing in (("resampled", clouds.surface_of), ("as given", without_resampler)):
        with patch.object(clouds, "surface_of", surfacing):
            mesh = clouds.close_cloud(at_rest, standing, odin.Options())
        yield label, mesh | {"rest": mesh["points"]}, rigged


def score_case(path, every, rows, folder):
    case = dict(np.load(path))
    rest, faces, rng = case["rest"].astype(float), case["faces"], np.random.default_rng(0)
    colours = scorer.outfit(rest)
    standing = scorer.scan_of(rest, case.get("rest_faces", faces), colours, rng)[0]
    truth = scorer.Skin(standing.vertices, standing.faces, scorer.colours_of(standing))
    whole = odin.Scan(np.array(standing.vertices), np.array(standing.faces))
    rest_frames = odin.register(whole, odin.Options(fingers=True)).best.joint_frames
    for number, pose in list(enumerate(case["poses"]))[::every]:
        scan = scorer.scan_of(pose.astype(float), faces, colours, rng)[0]
        for sides in ("all sides", "one side"):
            for label, character, rigged in characters(cloud_of(scan, sides == "one side", rng)):
                if folder:
                    shown = {"vertex_colors": character["colours"], "process": False}
                    mesh = trimesh.Trimesh(character["rest"], character["faces"], **shown)
                    mesh.export(folder / f"{path.stem} {number}, {sides}, {label}.ply")
                fit = {key: rigged[key] for key in ("rest_joints", "joint_frames")}
                rows[f"{sides}, {label}"].append(
                    scorer.measure(character, fit, rest_frames, truth, scan.vertices)
                )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--every", type=int, default=6, help="take every Nth pose")
    parser.add_argument("--meshes", type=Path, help="save each character in this folder")
    request, rows = parser.parse_args(), defaultdict(list)
    if request.meshes:
        request.meshes.mkdir(exist_ok=True)
    for name in scorer.DEFAULT_CASES:
        score_case(SHARED / f"cases/{name}.npz", request.every, rows, request.meshes)
    for label, found in rows.items():
        means = (
            f"{key} {np.mean([row[key] for row in found]):{form}}" for key, form in scorer.MEASURES.items()
        )
        print(
            f"{label:22} {len(found)} poses ", *means, f" worst {max(row['distance'] for row in found):.2f}"
        )


if __name__ == "__main__":
    main()
