"""A second try for each limb that lies ill on the scan, as when the network took a tree trunk for a leg."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import PART_NAMES
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target, Vectors, scan_to_skin, skin_to_scan
from odin_engine.fitting.probes import Probes
from odin_engine.fitting.stage import Priors, Stage, fit_stage
from odin_engine.fitting.terms import Anchors
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.registration.fit.confidence import Scores
from odin_engine.registration.fit.evidence import measure_evidence
from odin_engine.registration.fit.limb_votes import Limb, limbs_of, propose
from odin_engine.registration.fit.schedule import COARSE_POINTS, FINE
from odin_engine.registration.fit.scoring import MOST_SHOWN, FittedPerson
from odin_engine.registration.models import Models

PLACE = Stage(
    steps=4, anchor_weight=1.0, surface_weight=2e6, reach_m=(0.06, 0.03), pose_weight=0.5, shape_weight=18.0
)
"""From a proposal, which is within a cell or two of its tube."""
POINTS_PER_PROBE = 3
"""More than a whole fit takes, since scenery has its share of them."""
TRUNK = PART_NAMES.index("trunk")


@dataclass(frozen=True)
class LimbSearchConfig:
    points: int = 8000
    """Enough to give a hand 150."""
    reach_m: float = 0.02
    """Half of what ranks whole bodies, at which a limb inside any thick thing counts as lying on it."""
    suspect: float = 0.45
    """A limb is tried elsewhere if less of any one segment lies on the scan,"""
    promising: float = 0.4
    convincing: float = 0.55
    """and it is fitted closely, and moved, only where so much of it past the elbow or knee does. A hidden
    or missing limb thus stays."""
    end_share: float = 1 / 3
    """How much of that is the hand or the foot, which often touches something."""
    finalists: int = 3
    """Of a limb's tries, after they are roughly placed."""
    least_gain: float = 0.06
    """In merit, as a share of the limb's skin."""
    trunk_claim: float = 0.3
    """How far the trunk keeps its points from voting. It swells into an arm that lies across it."""
    outside_m: tuple[float, float] = (0.008, 0.028)
    """Between these heights above the scan, skin goes from a misfit to being where nothing is."""
    held_m: float = 0.02
    loosened_m: float = 0.08
    """The spreads of the anchors that keep the rest of the body, and the limb, where they start."""
    least_trust: float = 0.5
    """The network may be wrong about what is clutter, as it was about the limb."""
    trust_reach_m: float = 0.04
    """Points this near a moved limb are the person, and those that it has left are not."""
    agreement: float = 0.5
    """For a limb that was moved. The samples say nothing either way of where it now is."""


LIMB_SEARCH = LimbSearchConfig()


@lru_cache(8)
def _segment_shares(skin: BodyModel, joints: tuple[int, ...]) -> Float[Tensor, "verts segments"]:
    areas = skin.areas[:, None] * skin.weights[:, joints]
    return areas / areas.sum(0)


class _Search:
    def __init__(self, target: Target, models: Models, priors: Priors) -> None:
        target = target.leading(LIMB_SEARCH.points)
        self.target = replace(target, trust=target.trust.clamp_min(LIMB_SEARCH.least_trust))
        self.models, self.priors, self.probes, self.skin = models, priors, models.fine, models.fine.body

    @cached_property
    def _places(self) -> Neighbours:
        return Neighbours(self.target.points[0])

    @cached_property
    def _point_area(self) -> Float[Tensor, ""]:
        """From the discs that hold eight neighbours."""
        return torch.pi * self._places.query(self.target.points[0, :500], 9)[0][:, -1].square().mean() / 8

    def on_scan(self, vertices: Vectors, normals: Vectors) -> Float[Tensor, "fits verts"]:
        pairs = skin_to_scan(self.target, vertices, normals)
        return pairs.weights(LIMB_SEARCH.reach_m, self.probes.spacing_m)

    def segments(self, on_scan: Float[Tensor, "fits verts"], limb: Limb) -> Float[Tensor, "fits 3"]:
        """The share of each that lies on the scan."""
        return on_scan @ _segment_shares(self.skin, tuple(limb.joints[:3]))

    def retried(self, fit: Fit, limb: Limb) -> Fit | None:
        """With the limb in a better place, if there is one."""
        straight = fit[[0]]
        straight.angles[:, limb.joints[2:]] = 0
        proposals = propose(fit, self.models.body, limb, self.target, self._unclaimed(fit, limb))
        loose = self.models.ordered.part_shares[:, limb.part]
        tries = self._fitted(Fit.stack([straight, proposals]), loose, PLACE, self.models.coarse)
        merit, shown = self._judged(tries, limb)
        order = merit.argsort(descending=True, stable=True)
        if not len(finalists := order[shown[order] > LIMB_SEARCH.promising][: LIMB_SEARCH.finalists]):
            return None

        # The fit as it is has the same further steps, or they alone would pass for a gain.
        loose = torch.stack([0 * loose, *[loose] * len(finalists)])
        tries = self._fitted(Fit.stack([fit, tries[finalists]]), loose, FINE, self.probes)
        merit, shown = self._judged(tries, limb)
        gains = (merit - merit[0]) * (shown > LIMB_SEARCH.convincing)
        return tries[[int(gains.argmax())]] if gains.max() > LIMB_SEARCH.least_gain else None

    def _unclaimed(self, fit: Fit, limb: Limb) -> Float[Tensor, " points"]:
        """The area of each point that the rest of the body does not explain."""
        pairs = scan_to_skin(self.target, *self.probes.posed(fit))
        owners = self.skin.part_shares[pairs.partners[0]]
        claims = 1 - owners[:, limb.part] - (1 - LIMB_SEARCH.trunk_claim) * owners[:, TRUNK]
        return self._point_area * (1 - claims * pairs.weights(LIMB_SEARCH.reach_m, self.probes.spacing_m)[0])

    def _fitted(self, fits: Fit, loose: Tensor, stage: Stage, probes: Probes) -> Fit:
        """`loose` is from 0 to 1 for each ordered point."""
        places = fits.posed(self.models.ordered).vertices
        spreads = LIMB_SEARCH.held_m + (LIMB_SEARCH.loosened_m - LIMB_SEARCH.held_m) * loose
        anchors = Anchors(self.models.ordered, places, spreads.expand(len(fits), -1))
        target = self.target.leading(POINTS_PER_PROBE * len(probes.vertices))
        return fit_stage(fits, stage, probes, target, anchors, self.priors)

    def _judged(self, fits: Fit, limb: Limb) -> tuple[Float[Tensor, " fits"], Float[Tensor, " fits"]]:
        """Their merit, and how much of the lower limb lies on the scan.

        Merit is scan on the skin, and skin on the scan, less skin where nothing is. Skin inside the scan is
        neither for nor against.
        """
        (vertices, normals), (low, high) = self.probes.posed(fits), LIMB_SEARCH.outside_m
        pairs = scan_to_skin(self.target, vertices, normals)
        explained = self._point_area * pairs.weights(LIMB_SEARCH.reach_m / 2, self.probes.spacing_m).sum(1)
        nearest = self._places.query(vertices.flatten(0, 1))[1].reshape(len(fits), -1)
        heights = ((vertices - self.target.points[0, nearest]) * self.target.normals[0, nearest]).sum(-1)
        on_scan, outside = self.on_scan(vertices, normals), ((heights - low) / (high - low)).clamp(0, 1)
        merit = explained + (on_scan - outside) @ self.skin.areas
        _, lower, end = self.segments(on_scan, limb).T
        area = self.skin.areas @ self.skin.part_shares[:, limb.part]
        return merit / area, lower.lerp(end, LIMB_SEARCH.end_share)


def _retrusted(target: Target, new_and_old: Fit, parts: list[int], probes: Probes) -> Target:
    pairs = scan_to_skin(target, *probes.posed(new_and_old))
    on_skin = pairs.weights(LIMB_SEARCH.trust_reach_m, probes.spacing_m)
    gained, left = on_skin * probes.body.part_shares[:, parts].sum(1)[pairs.partners]
    return replace(target, trust=(target.trust * (1 - left * (1 - on_skin[0]))).maximum(gained))


def search_limbs(person: FittedPerson, models: Models, priors: Priors) -> FittedPerson:
    """Each limb that fits far better elsewhere is moved there, the worst first. The old fit comes second."""
    if person.scores.evidence.partial[0]:
        return person
    search, fit = _Search(person.prediction.target, models, priors), person.fits[:1]
    on_scan, limbs = search.on_scan(*models.fine.posed(fit)), limbs_of(models.body)
    moved: list[int] = []
    least = torch.cat([search.segments(on_scan, limb) for limb in limbs]).amin(1).tolist()
    for share, limb in sorted(zip(least, limbs, strict=True), key=lambda pair: pair[0]):
        if share < LIMB_SEARCH.suspect and (better := search.retried(fit, limb)):
            fit, moved = better, [*moved, limb.part]
    if not moved:
        return person

    fits = Fit.stack([fit, person.fits])[:MOST_SHOWN]
    target = _retrusted(person.prediction.target, fits[:2], moved, models.fine)
    agreement = person.scores.agreement[[0, *range(len(fits) - 1)]]
    agreement[0, moved] = LIMB_SEARCH.agreement
    scores = Scores.of(measure_evidence(fits, models.fine, target.leading(COARSE_POINTS)), agreement)
    return replace(person, prediction=replace(person.prediction, target=target), fits=fits, scores=scores)
