"""Heat diffusion before registration, for the scans that gain from it."""

from dataclasses import replace

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.normals import plane_normals
from odin_engine.registration.figure import Figure
from odin_engine.registration.target import NORMAL_NEIGHBOURS, noise_of
from odin_engine.resampling.options import ResampleOptions
from odin_engine.resampling.pipeline import resample
from odin_engine.scan import Scan

SPARSE = 6000
"""With more points than this, the fit averages the noise away by itself."""
NOISY = 0.009
"""In the figure's first working frame, whose unit is about a metre."""


def denoised(figure: Figure) -> Figure:
    """The figure as it is, unless it is a cloud both sparse and noisy."""
    points = figure.points
    if figure.normals is not None or len(points) > SPARSE:
        return figure
    around = points[Neighbours(points).query(points[:1000], NORMAL_NEIGHBOURS)[1]]
    if noise_of(around, plane_normals(around)) < NOISY:
        return figure
    cloud = resample(Scan(points.cpu().numpy()), ResampleOptions(device=points.device.type))
    return replace(figure, points=points.new_tensor(cloud.points), was_noisy=True)
