"""Looking further than a scan's largest candidate: for its person, if that was none, and for other people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Float

from odin_engine.geometry.planes import within_reach
from odin_engine.progress import Progress, silent
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.limb_search import search_limbs
from odin_engine.registration.fit.schedule import fit_bodies
from odin_engine.registration.fit.scoring import FittedPerson, score_fits
from odin_engine.registration.isolate.candidates import Candidate, Isolated, isolate
from odin_engine.registration.isolate.denoise import denoise
from odin_engine.registration.isolate.rough_pose import RoughPose
from odin_engine.registration.isolate.sampler import Sampler
from odin_engine.registration.models import Models
from odin_engine.registration.predict.prediction import person_share, predict
from odin_engine.registration.units import check_unit, priors_for
from odin_engine.scan import Scan
from odin_engine.schema.options import Options
from odin_engine.schema.results import DOUBTFUL


@dataclass(frozen=True)
class SearchConfig:
    least_covered: float = 0.3
    """About one side of a person. A stray leg fits well too, and must not displace the rest of its owner."""
    clothed_m: float = 0.1
    """What lies further than this from every fitted skin is left over."""
    least_left_over: float = 0.25
    """As a share of the first body's area: a small child, or one side of a larger one."""
    own_m: float = 0.05
    """What lies this near a fitted skin is hidden from other candidates. More would hide where they touch."""
    least_person_share: float = 0.3
    """Of what is left over, by the network. Less is scenery, and is not worth a fit."""
    most_misses: int = 3
    """Left-over objects that are no person, after which the search ends."""
    least_explained: float = 0.75
    """A fit that explains less of its candidate shared it with someone, and is done again alone."""
    around_m: float = 0.6
    """How far from its first skin it may then move: an arm's length."""
    rounds: int = 2
    """Of such fits, since each person's better fit uncovers more of the other."""
    crowd_share: float = 0.75
    """A candidate that fits no body, though this much of it looks like people, is tried in halves."""
    crowd_covered: float = 0.6
    """By a body found so: more than half, which a lone person cut in two would not give."""
    least_size: float = 0.35
    """Of the first person's: a baby's. A smaller figure is an ornament."""


SEARCH = SearchConfig()


@dataclass(frozen=True, eq=False)
class _Placed:
    """A fit, and its skin in the scan's frame."""

    person: FittedPerson
    skin: Float[np.ndarray, "probes 3"]
    metre: float
    area: float
    hidden: set["_Placed"] = field(default_factory=set)
    """The bodies that were out of sight when it was fitted, or last tried again."""

    @classmethod
    def of(cls, person: FittedPerson, models: Models) -> "_Placed":
        candidate, probes = person.prediction.candidate, models.fine.body
        skin = candidate.in_scan(person.fits[:1].posed(probes).vertices[0])
        return cls(person, skin, candidate.size, probes.area * candidate.size**2)

    @property
    def confidence(self) -> float:
        return self.person.seen_confidence

    @property
    def covered(self) -> float:
        return float(self.person.scores.evidence.covered[0])

    @property
    def is_person(self) -> bool:
        return self.confidence >= DOUBTFUL and self.covered >= SEARCH.least_covered

    @property
    def was_alone(self) -> bool:
        return self.is_person and float(self.person.scores.evidence.explained[0]) >= SEARCH.least_explained


_Fitter = Callable[[Candidate], _Placed]


def _fit_candidate(candidate: Candidate, models: Models, options: Options) -> FittedPerson:
    effort = EFFORTS[options.quality]
    predictions = predict([denoise(candidate)], models, effort.sampling)
    ranked = fit_bodies(predictions, models, effort.refinement, priors_for(predictions, models, options))
    return score_fits(ranked, models)[0]


def _one_of_crowd(
    isolated: Isolated, candidate: Candidate, sampler: Sampler, models: Models, fit: _Fitter
) -> _Placed | None:
    """For a candidate that fitted no body. People who are pressed together can pass for one large thing."""
    if person_share(candidate, models) < SEARCH.crowd_share:
        return None
    halves = map(fit, isolated.halves(candidate, sampler))
    return next((one for one in halves if one.is_person and one.covered >= SEARCH.crowd_covered), None)


def _fit_left_overs(isolated: Isolated, first: _Placed, models: Models, fit: _Fitter) -> list[_Placed]:
    """`first`, and a body for each large thing that the bodies before it leave over."""
    probe, areas, sampler = isolated.components.points, isolated.components.surface_areas(), isolated.sampler
    bodies, misses, taken, metre = [first], 0, first.skin, first.metre
    while misses < SEARCH.most_misses:
        areas = areas * ~within_reach(probe, taken, SEARCH.clothed_m * metre)
        if areas.sum() < SEARCH.least_left_over * first.area:
            break
        sampler = sampler.clear_of(taken, SEARCH.own_m * metre)
        if (candidate := isolated.candidate_in(sampler)) is None:
            break
        placed = fit(candidate) if person_share(candidate, models) >= SEARCH.least_person_share else None
        if placed and not placed.is_person and first.is_person:
            placed = _one_of_crowd(isolated, candidate, sampler, models, fit) or placed
        bodies += [replace(placed, hidden=set(bodies))] if placed else []
        if placed and placed.is_person:
            taken, metre = placed.skin, placed.metre
        else:
            taken, metre, misses = candidate.in_scan(candidate.points), candidate.size, misses + 1
    return bodies


def _fit_apart(isolated: Isolated, bodies: Sequence[_Placed], fit: _Fitter) -> list[_Placed]:
    """Each body that shared its candidate, fitted again with the surer ones out of sight."""
    bodies = list(bodies)
    for _ in range(SEARCH.rounds if len(bodies) > 1 else 0):
        for index, own in enumerate(bodies):
            surer = [
                other
                for other in bodies
                if other is not own and (other.is_person or other.confidence >= own.confidence)
            ]
            if own.was_alone or own.hidden.issuperset(surer):
                continue
            sampler = isolated.sampler.near(own.skin, SEARCH.around_m * own.metre)
            for other in surer:
                sampler = sampler.clear_of(other.skin, SEARCH.own_m * other.metre)
            again = fit(candidate) if (candidate := isolated.candidate_in(sampler)) else own
            if again.confidence > own.confidence:
                bodies[index] = own = again
            own.hidden.update(surer)
    return bodies


def _with_its_limbs(isolated: Isolated, own: _Placed, fit: _Fitter) -> _Placed:
    """Fitted again to all around it. Beside a large thing, a person's few samples fall into pieces."""
    candidate = isolated.candidate_in(isolated.sampler.near(own.skin, SEARCH.around_m * own.metre))
    again = fit(candidate) if candidate else own
    return again if again.is_person and again.covered > own.covered else own


def _distinct_people(bodies: Sequence[_Placed]) -> list[_Placed]:
    """The most prominent first. A body that lies mostly on a surer one is the same person."""
    people: list[_Placed] = []
    for body in sorted((one for one in bodies if one.is_person), key=lambda one: -one.confidence):
        if all(within_reach(body.skin, one.skin, SEARCH.own_m * one.metre).mean() < 0.5 for one in people):
            people.append(body)
    people.sort(key=lambda one: -one.area * one.covered)
    return [one for one in people if one.metre >= SEARCH.least_size * people[0].metre]


def search_further(
    isolated: Isolated, first: FittedPerson, models: Models, options: Options, report: Progress
) -> list[FittedPerson]:
    """Everyone in the scan, the most prominent first; or else `first`, however doubtful."""

    def fit(candidate: Candidate) -> _Placed:
        report("Looking for people in the rest of the scan", 1.0)
        return _Placed.of(_fit_candidate(candidate, models, options), models)

    def people_from(start: _Placed) -> list[_Placed]:
        return _distinct_people(_fit_apart(isolated, _fit_left_overs(isolated, start, models, fit), fit))

    people = []
    if isolated.largest.rough is None:
        people = people_from(start := _Placed.of(first, models))
        if not people and start.confidence < DOUBTFUL:
            elsewhere = next((one for one in map(fit, isolated.objects()) if one.is_person), None)
            elsewhere = elsewhere or _one_of_crowd(isolated, isolated.largest, isolated.sampler, models, fit)
            people = people_from(elsewhere) if elsewhere else []
        if len(people) == 1 and start.confidence < DOUBTFUL:
            people = [_with_its_limbs(isolated, people[0], fit)]
    found = [one.person for one in people[: options.people]] or [first]
    check_unit(found[0], models, options)
    # A limb would be drawn to another person's, and the user's own pose is not for the search to undo.
    if EFFORTS[options.quality].searches_limbs and len(people) == 1:
        return [search_limbs(found[0], models, priors_for([found[0].prediction], models, options))]
    return found


def find_person(
    scan: Scan, models: Models, options: Options, rng: np.random.Generator, rough: RoughPose | None = None
) -> FittedPerson:
    """The method's steps as far as scoring, for one person. Sequences, links and calibration use it."""
    isolated = isolate(scan, EFFORTS[options.quality].points(options.fingers), rng, models.device, rough)
    first = _fit_candidate(isolated.largest, models, options)
    return search_further(isolated, first, models, replace(options, people=1), silent)[0]
