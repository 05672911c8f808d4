"""What may be a person: an even sample of the scan, less its floor, walls, strays and distant objects."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odin_engine.body.skeleton import SMPL_NAMES
from odin_engine.errors import OdinError
from odin_engine.fitting.pins import Pins
from odin_engine.geometry.planes import fullest_slab, is_support, spread
from odin_engine.geometry.tree import Tree
from odin_engine.registration.isolate.components import Components
from odin_engine.registration.isolate.config import ISOLATION
from odin_engine.registration.isolate.density import sparse_points, thinning
from odin_engine.registration.isolate.rough_pose import RoughPose
from odin_engine.registration.isolate.sampler import Sampler, Samples
from odin_engine.scan import Scan

_TOO_FEW = (
    f"Too few points: a scan needs {ISOLATION.fewest_points} different points, "
    f"or {ISOLATION.fewest_faces} faces."
)


@dataclass(frozen=True)
class Candidate:
    """Points in random order, in a working frame where a person would be about 1.7 high."""

    origin: Float[np.ndarray, " 3"]
    size: float
    """A point of the scan is `origin + size * point`."""
    points: Float[Tensor, "points 3"]
    normals: Float[Tensor, "points 3"] | None
    rng: np.random.Generator
    """Its scan's own, so that its result does not depend on the scans that share its batch."""
    rough: RoughPose | None = None
    denoised: bool = False
    """Which leaves the points smooth, but without fine detail."""
    even_points: int | None = None
    """In an uneven cloud, only so many leading points are even. The rest add detail where it is dense."""

    def resized(self, factor: float) -> "Candidate":
        """The same, `factor` times as large in the working frame."""
        return replace(self, size=self.size / factor, points=self.points * factor)

    def subset(self, kept: Bool[Tensor, " points"]) -> "Candidate":
        even = self.even_points and int(kept[: self.even_points].sum())
        normals = None if self.normals is None else self.normals[kept]
        return replace(self, points=self.points[kept], normals=normals, even_points=even)

    def pins(self) -> Pins | None:
        if self.rough is None or not self.rough.pins:
            return None
        pins = sorted(self.rough.pins, key=lambda pin: pin.joint is None)
        joints = [SMPL_NAMES.index(pin.joint) for pin in pins if pin.joint is not None]
        vertices = [pin.vertex for pin in pins if pin.vertex is not None]
        on_joints, on_skin = (self.points.new_tensor(rows, dtype=torch.long) for rows in (joints, vertices))
        places = (np.array([pin.place for pin in pins]) - self.origin) / self.size
        return Pins(on_joints, on_skin, self.points.new_tensor(places))

    def in_scan(self, points: Float[Tensor, "*points 3"]) -> Float[np.ndarray, "*points 3"]:
        """In double precision, since a survey's coordinates leave a float no digits for a body."""
        return self.origin + self.size * points.cpu().double().numpy()


@dataclass(frozen=True)
class Isolated:
    """A scan less its planes, and its largest candidate."""

    sampler: Sampler
    components: Components
    """Of a probe of all that is left of the scan."""
    largest: Candidate
    count: int

    def candidate_in(self, sampler: Sampler) -> Candidate | None:
        """The largest in a part of the scan, if that could be a person."""
        if sampler.remaining >= ISOLATION.fewest_faces:
            with suppress(OdinError):
                return _main_candidate(sampler, self.count, self.largest.rng, self.largest.points.device)[0]
        return None

    def objects(self) -> Iterator[Candidate]:
        """Each of the scan's separate objects alone, the largest first."""
        for points in self.components.objects():
            around = self.sampler.near(points, ISOLATION.object_margin * spread(points))
            if candidate := self.candidate_in(around):
                yield candidate

    def halves(self, candidate: Candidate, sampler: Sampler) -> Iterator[Candidate]:
        """Of a candidate from that sampler, cut across its longest axis and then across its next."""
        points = candidate.in_scan(candidate.points[: ISOLATION.probe_points])
        middle = points.mean(0)
        for axis in np.linalg.svd(points - middle, full_matrices=False)[2][:2]:
            beyond = sampler.scan.points @ axis > middle @ axis
            yield from filter(None, (self.candidate_in(sampler.without(half)) for half in (beyond, ~beyond)))


def _without_planes(sampler: Sampler, rng: np.random.Generator) -> Sampler:
    for _ in range(ISOLATION.most_planes):
        points = sampler.draw(ISOLATION.probe_points, rng).points
        if len(points) < ISOLATION.fewest_points:
            break
        slab = fullest_slab(points, rng)
        if not is_support(slab, points):
            break
        sampler = sampler.without(slab.holds(sampler.scan.points))
        if sampler.remaining < (ISOLATION.fewest_faces if sampler.is_mesh else ISOLATION.fewest_points):
            raise OdinError("The scan is flat: there is nothing in it but planes, and no person.")
    return sampler


def _check_solid(points: Float[np.ndarray, "points 3"]) -> None:
    if len(points) < ISOLATION.fewest_points // 2:
        raise OdinError("The scan's points are scattered: they form no surface that could be a person.")
    extents = np.linalg.svd(points - points.mean(0), compute_uv=False)
    if extents[2] < ISOLATION.flattest * extents[0]:
        raise OdinError("The scan is flat or a line, so it cannot be a person.")


def _draw(sampler: Sampler, count: int, rng: np.random.Generator) -> tuple[Samples, Components, int | None]:
    """The components are of the leading samples. In an uneven cloud, so many of those were chosen as even."""
    samples = sampler.draw(count, rng)
    if len(samples.points) < ISOLATION.fewest_points:
        raise OdinError(f"{_TOO_FEW} This one has {len(samples.points)} different points.")
    components = Components.of(samples.points[: ISOLATION.probe_points])
    if sampler.is_mesh or sparse_points(components.radii).mean() < ISOLATION.least_sparse_share:
        return samples, components, None
    # With a generator of its own, so that a cloud with mere strays gives what it would without this look.
    points = sampler.draw(ISOLATION.density_points, own := np.random.default_rng(0)).points
    if (even := thinning(points, own)) is None:
        return samples, components, None
    probe = Components.of(points[even][: ISOLATION.probe_points])
    return Samples(np.vstack([points[even], points[~even]])[:count], None), probe, int(even.sum())


def _main_candidate(
    sampler: Sampler, count: int, rng: np.random.Generator, device: torch.device
) -> tuple[Candidate, Components]:
    samples, components, even = _draw(sampler, count, rng)
    probe, areas, kept = components.points, components.areas, components.main_group()
    _check_solid(probe[kept])

    distance, nearest = (found[:, 0] for found in Tree(probe).query(samples.points))
    order = np.flatnonzero(kept[nearest] & (distance**2 <= np.median(areas) * 4))
    if even is not None:
        even = int(np.searchsorted(order, even))
    elif samples.normals is None:
        # Points from where the cloud is sparse go first, so that any leading part of it is even.
        sparseness = areas[nearest[order]].clip(max=np.quantile(areas[kept], 0.9))
        order = order[np.argsort(rng.exponential(size=len(order)) / sparseness)]
    origin, size = samples.points.take(order, 0).mean(0), 2 * spread(probe[kept])

    columns = [(samples.points - origin) / size, *([] if samples.normals is None else [samples.normals])]
    rows = torch.tensor(np.stack(columns, dtype=np.float32).take(order, 1), device=device)
    points, normals = rows[0], None if samples.normals is None else rows[1]
    return Candidate(origin, size, points, normals, rng, even_points=even), components


def isolate(
    scan: Scan,
    count: int,
    rng: np.random.Generator,
    device: torch.device,
    rough: RoughPose | None = None,
    hidden: Bool[np.ndarray, " points"] | None = None,
) -> Isolated:
    """Candidates have at most `count` points. With a rough pose, only the scan around it is used.

    The `hidden` points are known not to be the person.
    """
    if len(scan.points) < ISOLATION.fewest_points and len(scan.faces) < ISOLATION.fewest_faces:
        raise OdinError(f"{_TOO_FEW} This one has {len(scan.points)} points.")
    sampler = Sampler.of(scan)
    if hidden is not None and (sampler := sampler.without(hidden)).remaining < ISOLATION.fewest_faces:
        raise OdinError("All of the scan is marked as scenery, or belongs to another person.")
    sampler = _without_planes(sampler if rough is None else rough.around(sampler), rng)
    largest, components = _main_candidate(sampler, count, rng, device)
    return Isolated(sampler, components, replace(largest, rough=rough), count)
