"""Sharing a scan's points among the people in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import BODY_JOINTS
from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.tree import Tree
from odin_engine.scan import Scan
from odin_engine.schema.binding import Binding, Marks, Scenery
from odin_engine.schema.results import Hypothesis

SAME_PERSON_M = 0.2
"""Two fits whose joints are this close on average are of one person: two people's trunks are wider."""
ON_OTHER_M = 0.03
"""What lies this near another's fitted surface, which includes their clothes, is theirs."""

Fitted = tuple[Hypothesis, BodyModel]


def _owners(scan: Scan, people: Sequence[Fitted]) -> Int[np.ndarray, " points"]:
    """Whose surface is nearest to each point."""
    surfaces = [fit.vertices for fit, _ in people]
    owner_of_vertex = np.repeat(np.arange(len(people)), [len(surface) for surface in surfaces])
    return owner_of_vertex[Tree(np.vstack(surfaces)).query(scan.points)[1][:, 0]]


def _bind(scan: Scan, person: Fitted, marks: Marks) -> Binding:
    # Here, since a command that only registers would wait a tenth of a second for the import.
    from odin_engine.rigging.bind import bind_scan

    return bind_scan(scan, *person, marks)


def _bind_share(scan: Scan, person: Fitted, marks: Marks, elsewhere: Bool[np.ndarray, " points"]) -> Binding:
    own = Marks(
        scenery=marks.scenery,
        uncut=None if marks.uncut is None else marks.uncut & ~elsewhere,
        rigid=None if marks.rigid is None else np.where(elsewhere, -1, marks.rigid),
        elsewhere=elsewhere if marks.elsewhere is None else elsewhere | marks.elsewhere,
    )
    return _bind(scan, person, own)


def _without_scenery(binding: Binding) -> Binding:
    return replace(binding, scenery=Scenery(*(rows[:0] for rows in vars(binding.scenery).values())))


def _bind_people(scan: Scan, people: Sequence[Fitted], marks: Marks) -> list[Binding]:
    """Each point goes to the nearest person. The first has all of the scenery, so a floor stays whole."""
    if len(people) == 1:
        return [_bind(scan, people[0], marks)]
    owners = _owners(scan, people)
    further = [_bind_share(scan, one, marks, owners != rank) for rank, one in enumerate(people[1:], 1)]
    for binding in further:
        owners[binding.scenery.source[binding.scenery.source >= 0]] = 0
    return [_bind_share(scan, people[0], marks, owners != 0), *map(_without_scenery, further)]


@dataclass(frozen=True)
class Company:
    """The people who are already fitted in a scan, beside the one who is being fitted or bound."""

    others: Sequence[Fitted] = ()
    keeps_scenery: bool = True
    """Whether that one is the scan's first person."""

    def apart_from(self, joints: Float[np.ndarray, "joints 3"]) -> "Company":
        """Less any other fit of the same person."""

        def distance_m(fit: Hypothesis) -> float:
            return np.linalg.norm(fit.joints[:BODY_JOINTS] - joints[:BODY_JOINTS], axis=1).mean() / fit.scale

        return replace(self, others=[one for one in self.others if distance_m(one[0]) > SAME_PERSON_M])

    def hidden(self, scan: Scan, marks: Marks) -> Bool[np.ndarray, " points"] | None:
        """The points that the fit should not see."""
        masks = [mark for mark in (marks.scenery, marks.elsewhere) if mark is not None]
        masks += [within_reach(scan.points, fit.vertices, ON_OTHER_M * fit.scale) for fit, _ in self.others]
        return np.logical_or.reduce(masks) if masks else None

    def bind(self, scan: Scan, people: Sequence[Fitted], marks: Marks) -> list[Binding]:
        """As if all had been found together."""
        everyone = [*people, *self.others]
        if self.keeps_scenery or not self.others:
            return _bind_people(scan, everyone, marks)[: len(people)]
        owners = _owners(scan, everyone)
        return [
            _without_scenery(_bind_share(scan, one, marks, owners != rank)) for rank, one in enumerate(people)
        ]
