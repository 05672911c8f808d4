"""The paper's measure: the mean distance from each registered vertex to the same vertex of a true mesh."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial import cKDTree
from trimesh.remesh import subdivide

from odin_engine.body.model import BodyModel
from odin_engine.errors import OdinError
from odin_engine.formats.frames import ScanFiles
from odin_engine.formats.scans import read_scan
from odin_engine.geometry.rotations import to_matrix
from odin_engine.pipeline.method import register
from odin_engine.pipeline.own_models import body_for
from odin_engine.registration.isolate.sampler import Sampler
from odin_engine.scan import Scan
from odin_engine.schema.options import METRES_PER_UNIT, Options
from odin_engine.schema.results import Hypothesis

FILTER_M = 0.1
"""With `filtered`, what is further than this from the true mesh is left out of the scan."""


@dataclass(frozen=True)
class Score:
    scan: str
    truth: str
    model_cm: float
    """Of pose and shape alone, as in the paper's tables."""
    surface_cm: float
    """With the offsets."""
    confidence: float
    seconds: float


def paired_files(scans: Path, truths: Path) -> list[tuple[Path, Path]]:
    """By the order of their names, since data sets name a scan and its registration differently."""
    first, second = (ScanFiles.in_order([folder]).paths for folder in (scans, truths))
    if len(first) != len(second):
        raise OdinError(
            f"There are {len(first)} scans in {scans} and {len(second)} registrations in {truths}. "
            "Each scan needs one."
        )
    return list(zip(first, second, strict=True))


def near_to(scan: Scan, truth: Scan, reach: float) -> Scan:
    """The scan less its vertices that are further than `reach` from the true mesh, and their faces."""
    # With the edges' midpoints, the nearest vertex is as far as the surface to well under a millimetre.
    fine = subdivide(truth.points, truth.faces)[0] if len(truth.faces) else truth.points
    kept = np.isfinite(cKDTree(fine).query(scan.points, distance_upper_bound=reach)[0])
    if not kept.any():
        raise OdinError("Nothing of the scan is near its registration. Are the two in one frame and unit?")
    return Scan(scan.points[kept], (np.cumsum(kept) - 1)[scan.faces[kept[scan.faces].all(1)]])


def without_offsets(fit: Hypothesis, body: BodyModel) -> Float[np.ndarray, "verts 3"]:
    poses, betas = body.template.new_tensor(fit.poses), body.template.new_tensor(fit.betas)
    return fit.scale * (body.posed(to_matrix(poses), betas).vertices.cpu().double().numpy() + fit.trans)


def score_files(
    scan_file: Path, truth_file: Path, options: Options, filtered: bool, points: int | None
) -> Score:
    body, truth = body_for(options), read_scan(truth_file)
    if len(truth.points) != len(body.template):
        raise OdinError(
            f"{truth_file.name} has {len(truth.points):,} vertices and the body has {len(body.template):,}. "
            "Name the registrations' model as --body, or their mesh as --topology."
        )
    scan, metres = read_scan(scan_file), METRES_PER_UNIT[options.unit or "m"]
    if filtered:
        scan = near_to(scan, truth, FILTER_M / metres)
    if points is not None:
        scan = Scan(Sampler.of(scan).draw(points, np.random.default_rng(options.seed)).points)
    registration = register(scan, options)
    best = registration.best
    model_cm, surface_cm = (
        100 * metres * float(np.linalg.norm(vertices - truth.points, axis=1).mean())
        for vertices in (without_offsets(best, body), best.vertices)
    )
    return Score(scan_file.name, truth_file.name, model_cm, surface_cm, best.confidence, registration.seconds)
