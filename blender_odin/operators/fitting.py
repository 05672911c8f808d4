"""The step that Register Scan, Rig Scan and Refine share: fit the body, and write or update a rig."""

import uuid
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from bpy.types import Context, Object, Operator

from ..answers import FitAnswer
from ..arrays import Array, Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..rig.body import Body
from ..rig.bones import need_joints
from ..rig.build import RigDraft, draft_rig, new_rig
from ..rig.character import CharacterDraft, Scan, draft_character
from ..rig.editing import editable
from ..rig.marks import read_marks
from ..rig.members import body_of, members
from ..rig.people import each_person, others_arrays, person_suffix
from ..rig.pins import pin_arrays
from ..rig.record import Record
from ..rig.replacing import Replacement, draft_replacements
from ..rig.scan_link import link_scan, scan_in_view
from ..scene.colours import srgb_from_linear, textures_of
from ..scene.editing import show
from ..scene.geometry import read_scan, read_splat_sizes
from ..scene.pieces import pieces
from ..scene.snapshot import Snapshot
from ..scene.source import Reference, Source
from ..settings import knows_size
from ..work import Progress, Work
from .outcome import report_fit
from .refitting import refit

_FAR_WORSE = 0.6
"""A new fit with less than this share of a rig's confidence does not replace it."""


@dataclass(frozen=True)
class Earlier:
    """The rig that a new fit starts from."""

    rig: Object
    joint_frames: Array | None = None
    """The pose to refine. With none, the rig's fit is bound as it is."""
    is_replaced: bool = True
    """Otherwise the result is a second rig."""
    keeps_pose: bool = True
    """Otherwise its pose is a start for the fit, and it takes the one that the fit ends in."""


@dataclass(frozen=True)
class _Person:
    name: str
    fit: RigDraft
    character: CharacterDraft | None
    replacements: list[Replacement]


def fitting_step(
    operator: Operator,
    context: Context,
    scan: list[Object],
    options: dict[str, Any],
    keep_volume: bool = False,
    earlier: Earlier | None = None,
) -> Work[Step]:
    """With no earlier rig, each person that the engine finds gets one."""
    existing = Reference.to(editable(earlier.rig)) if earlier and earlier.is_replaced else None
    keeps_pose = bool(earlier and earlier.keeps_pose)
    if existing:
        need_joints(earlier.rig)
    arrays, colours = yield from _scan_arrays(context, scan, options["skin"])
    source = Source.of(context, scan)
    facts = {
        "scan_signature": source.signature,
        "keep_volume": keep_volume,
        "size_is_known": knows_size(options),
        "height_m": options["height_m"] or 0.0,
        "company": uuid.uuid4().hex,
    }
    if earlier and set(scan) & set(scan_in_view(context, earlier.rig)):
        record = Record.load(earlier.rig)
        facts |= {"company": record.company, "person": record.person}
        arrays |= others_arrays(context, earlier.rig)

    def prepare(context: Context, result: FitAnswer) -> Work[list[_Person]]:
        objects, rig = source.find(context), existing.find(context) if existing else None
        yield Progress("Reading the scan", 0.0)
        # Before any draft, because adding an object invalidates the evaluated scene.
        snapshots = [Snapshot.of(piece) for piece in pieces(context, objects)] if options["skin"] else []
        people = []
        for number, found in enumerate(each_person(result), 1):
            known = {"person": number, "scan_names": [each.name for each in objects]} | facts
            record = Record.of_result(found, **known)
            if rig:
                _refuse_far_worse(rig, record, source.name)
            shared = Scan(source.name, snapshots, colours, person_suffix(record))
            people.append((yield from _draft_person(found, record, shared, rig)))
        return people

    def write(context: Context, people: list[_Person]) -> list[Object]:
        rig, objects = existing.find(context) if existing else None, source.find(context)
        is_first_binding = options["skin"] and not (rig and members(rig, "scan"))
        rigs = [_write_person(operator, context, person, rig, keeps_pose) for person in people]
        for each in rigs:
            link_scan(each, objects)
        if not is_first_binding:
            return rigs
        # The scan would flicker through its copy. A script may want to select it again.
        for each in (*map(body_of, rigs), *(objects if operator.options.is_invoke else ())):
            show(each, False)
        return [rigged for each in rigs for rigged in members(each, "scan")]

    return Step(source.name, _request(options, arrays, earlier), write, prepare)


def _scan_arrays(context: Context, scan: list[Object], skin: bool) -> Work[tuple[Arrays, Array | None]]:
    """What the engine takes of the scan, and its colours as Blender has them."""
    textures = [texture for piece in pieces(context, scan) for texture in textures_of(piece)] if skin else []
    for place, texture in enumerate(textures):
        texture.stored()
        yield Progress("Reading the textures", place / len(textures))
    arrays = read_scan(context, scan, with_colours=skin) | read_splat_sizes(context, scan)
    if (colours := arrays.get("colours")) is not None:
        yield Progress("Reading the scan", 0.5)
        arrays["colours"] = srgb_from_linear(colours).astype(np.float32)
    return arrays | cast(Arrays, read_marks(context, scan) if skin else {}), colours


def _request(options: dict[str, Any], scan: Arrays, earlier: Earlier | None) -> Request:
    if earlier is None:
        return Request("register", options, scan)
    if earlier.joint_frames is None:
        return Request("bind", options, scan | Record.load(earlier.rig).fit_arrays())
    return Request("refine", options, scan | pin_arrays(earlier.rig) | {"joint_frames": earlier.joint_frames})


def _draft_person(result: FitAnswer, record: Record, scan: Scan, rig: Object | None) -> Work[_Person]:
    name = scan.name + scan.person_suffix
    fit = yield from draft_rig(Body.of_result(result), record, name)
    character = (yield from draft_character(result, scan, fit.skeleton)) if scan.pieces else None
    parts = [fit.body, *(character.parts if character else ())]
    return _Person(name, fit, character, (yield from draft_replacements(rig, parts)))


def _write_person(
    operator: Operator, context: Context, person: _Person, rig: Object | None, keeps_pose: bool
) -> Object:
    if rig:
        refit(operator, context, rig, person.fit, person.replacements, keeps_pose)
    else:
        rig = new_rig(context, person.name, person.fit, person.character.parts if person.character else None)
    report_fit(operator, person.name, person.fit.record, person.character)
    return rig


def _refuse_far_worse(rig: Object, new: Record, scan_name: str) -> None:
    # By the parts, since 0.2.0's confidence in the whole did not fall with those that were unseen.
    before, after = (float(fit.part_confidence[fit.chosen].mean()) for fit in (Record.load(rig), new))
    if after < _FAR_WORSE * before:
        raise UserError(
            f'The new fit to "{scan_name}" is far worse, with a confidence of {new.chosen_confidence:.0%}, '
            f'so "{rig.name}" was left as it is. Select the rig alone, and pose it on its scan.'
        )
