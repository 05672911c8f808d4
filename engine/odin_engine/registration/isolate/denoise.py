"""Heat diffusion before registration, for the scans that gain from it."""

from dataclasses import dataclass, replace

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.normals import PLANE_NEIGHBOURS, noise_of, plane_normals
from odin_engine.registration.isolate.candidates import Candidate
from odin_engine.resampling.options import ResampleOptions
from odin_engine.resampling.pipeline import resample
from odin_engine.scan import Scan


@dataclass(frozen=True)
class DenoiseConfig:
    """docs/figures.md measures the gain."""

    most_points: int = 6000
    """With more, the fit averages the noise away by itself."""
    least_noise_m: float = 0.009
    """As `noise_of` overestimates it on a curved surface: about 7 mm."""
    tested_points: int = 1000


def denoise(candidate: Candidate, config: DenoiseConfig = DenoiseConfig()) -> Candidate:
    """The candidate as it is, unless it is a cloud both sparse and noisy."""
    points = candidate.points
    if candidate.normals is not None or len(points) > config.most_points:
        return candidate
    around = points[Neighbours(points).query(points[: config.tested_points], PLANE_NEIGHBOURS)[1]]
    if noise_of(around, plane_normals(around)) < config.least_noise_m:
        return candidate
    cloud = resample(Scan(points.cpu().numpy()), ResampleOptions(device=points.device.type))
    return replace(candidate, points=points.new_tensor(cloud.points), denoised=True)
