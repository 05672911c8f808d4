"""From a noisy, sparse or uneven cloud to a clean and even one."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, Int

from odin_engine.device import with_cpu_fallback
from odin_engine.errors import OdinError
from odin_engine.progress import Progress, silent, within
from odin_engine.resampling.attributes import carry_attributes
from odin_engine.resampling.network import Resampler
from odin_engine.resampling.normalised import NormalisedCloud
from odin_engine.resampling.options import ResampleOptions
from odin_engine.resampling.orientation import orient
from odin_engine.resampling.patches import keep_freed_memory
from odin_engine.resampling.placing import denoised, thinned, upsampled
from odin_engine.resampling.restoration import restore_surface
from odin_engine.resampling.strays import find_strays
from odin_engine.resampling.weights import load_resampler
from odin_engine.scan import Scan, Splats

MOST_POINTS_MADE = 16_000_000
"""It keeps the arrays of upsampling, which has twice as many candidates, within a desktop's memory."""
FAINTEST_SPLAT = 0.05
"""By `Scan.weights`. Under it a splat is haze, and a stray wherever it lies."""
DEFAULTS = ResampleOptions()


@dataclass(frozen=True)
class Resampled:
    """In the scan's frame and unit. As many points as the scan has come in the scan's order."""

    points: Float[np.ndarray, "points 3"]
    normals: Float[np.ndarray, "points 3"]
    colours: Float[np.ndarray, "points 3"] | None
    noise: float
    """The standard deviation of the noise that was found in the scan."""
    sources: Int[np.ndarray, " points"]
    """For each point, the scan's point that it came from or lies nearest. Any attribute can follow it."""
    splats: Splats | None
    """Those of the sources."""


def resample(
    scan: Scan,
    options: ResampleOptions = DEFAULTS,
    report: Progress = silent,
    network: Resampler | None = None,
) -> Resampled:
    """Resample the scan's points. Its faces only carry its texture. `network` replaces the shipped one."""
    return with_cpu_fallback(
        options.device, lambda device: _resample_on(torch.device(device), scan, options, report, network)
    )


@torch.no_grad()
def _resample_on(
    device: torch.device, scan: Scan, options: ResampleOptions, report: Progress, network: Resampler | None
) -> Resampled:
    report("Sorting points", 0)
    keep_freed_memory()
    used = np.flatnonzero(~_strays_of(scan, device)) if options.drop_strays else np.arange(len(scan.points))
    count = options.count_from(len(used))
    if count > MOST_POINTS_MADE:
        raise OdinError(f"That would make {count:,} points; the limit is {MOST_POINTS_MADE:,}.")
    cloud = NormalisedCloud.of(scan.points[used], device)
    surface = restore_surface(
        network or load_resampler(device), cloud.points, count, within(report, 0.03, 0.7)
    )

    one_for_one, placing = count == len(used), within(report, 0.7, 0.95)
    if one_for_one:
        points, normals = denoised(surface, cloud.points, placing)
    elif count <= len(surface.surfels.points):
        points, normals = thinned(surface, count)
    else:
        points, normals = upsampled(surface, count, options.seed, placing)
    report("Turning normals outwards", 0.95)
    normals = orient(points, normals)

    if one_for_one:
        points, normals = points[cloud.index_of_point], normals[cloud.index_of_point]
        sources, colours = used, None if scan.colours is None else scan.colours[used]
    else:
        inputs = surface.landing_places(cloud.points)[0]
        sources, colours = carry_attributes(scan, cloud, used[cloud.first_in_scan], inputs, points)
    report("Done", 1)
    return Resampled(
        points.cpu().numpy().astype(np.float64) * cloud.size + cloud.centre,
        normals.cpu().numpy(),
        colours,
        float(surface.noise.median()) * cloud.size,
        sources,
        scan.splats and scan.splats[sources],
    )


def _strays_of(scan: Scan, device: torch.device) -> Bool[np.ndarray, " points"]:
    cloud = NormalisedCloud.of(scan.points, device)
    strays = find_strays(cloud.points)[cloud.index_of_point].cpu().numpy()
    if (weights := scan.weights) is not None:
        strays |= weights < FAINTEST_SPLAT
    if strays.all():
        raise OdinError("Every point is a stray: the cloud shows no surface.")
    return strays
