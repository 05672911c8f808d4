"""The step that Register Scan, Rig Scan and Refine share: fit the body, and write or update a rig."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Context, Object, Operator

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
from ..rig.record import Record
from ..rig.replacing import Replacement, draft_replacements
from ..rig.scan_link import link_scan
from ..scene.colours import srgb_from_linear
from ..scene.editing import show
from ..scene.geometry import read_scan, read_splat_sizes
from ..scene.pieces import pieces
from ..scene.snapshot import Snapshot
from ..scene.source import Reference, Source
from ..settings import knows_size
from ..work import Work
from .outcome import report_fit
from .refitting import refit

_FAR_WORSE = 0.6
"""A new fit with less than this share of a rig's confidence does not replace it."""


@dataclass(frozen=True)
class _Drafts:
    fit: RigDraft
    character: CharacterDraft | None
    replacements: list[Replacement]


def fitting_step(
    operator: Operator,
    context: Context,
    scan: list[Object],
    options: dict[str, Any],
    *,
    start: Record | Array | None = None,
    into: Object | None = None,
    keep_volume: bool = False,
) -> Step:
    """`start` is a fit to bind as it is, or joint frames to refine. The rig `into` takes the result."""
    if into:
        need_joints(editable(into))
    arrays = read_scan(context, scan, with_colours=options["skin"]) | read_splat_sizes(context, scan)
    colours = arrays.get("colours")
    if colours is not None:
        arrays["colours"] = srgb_from_linear(colours).astype(np.float32)
    if options["skin"]:
        arrays |= read_marks(context, scan)  # type: ignore[arg-type]
    request = _request(options, arrays, start)
    source, existing = Source.of(context, scan), Reference.to(into) if into else None

    def prepare(context: Context, result: Arrays) -> Work[_Drafts]:
        objects, rig = source.find(context), existing.find(context) if existing else None
        record = Record.of_result(
            result,
            scan_names=[each.name for each in objects],
            scan_signature=source.signature,
            keep_volume=keep_volume,
            size_is_known=knows_size(options),
            height_m=options["height_m"] or 0.0,
        )
        if rig:
            _refuse_far_worse(rig, record, source.name)
        # Before any draft, because adding an object invalidates the evaluated scene.
        snapshots = [Snapshot.of(piece) for piece in pieces(context, objects)] if options["skin"] else []
        fit, character = (yield from draft_rig(Body.of_result(result), record, source.name)), None
        if snapshots:
            character = yield from draft_character(
                result, Scan(source.name, snapshots, colours), fit.skeleton
            )
        parts = [fit.body, *(character.parts if character else ())]
        return _Drafts(fit, character, (yield from draft_replacements(rig, parts)))

    def write(context: Context, drafts: _Drafts) -> list[Object]:
        rig, objects = existing.find(context) if existing else None, source.find(context)
        was_bound = bool(rig and members(rig, "scan"))
        if rig:
            refit(operator, context, rig, drafts.fit, drafts.replacements)
        else:
            rig = new_rig(
                context, source.name, drafts.fit, drafts.character.parts if drafts.character else None
            )
        link_scan(rig, objects)
        report_fit(operator, source.name, drafts.fit.record, drafts.character)
        if was_bound or not drafts.character:
            return [rig]
        show(body_of(rig), False)
        # The scan would flicker through its copy. A script may want to select it again.
        for each in objects if operator.options.is_invoke else ():
            show(each, False)
        return members(rig, "scan")

    return Step(source.name, request, write, prepare)


def _request(options: dict[str, Any], scan: Arrays, start: Record | Array | None) -> Request:
    if start is None:
        return Request("register", options, scan)
    if isinstance(start, Record):
        return Request("bind", options, scan | start.fit_arrays())
    return Request("refine", options, scan | {"joint_frames": start})


def _refuse_far_worse(rig: Object, new: Record, scan_name: str) -> None:
    before, after = Record.load(rig).chosen_confidence, new.chosen_confidence
    if after < _FAR_WORSE * before:
        raise UserError(
            f'The new fit to "{scan_name}" has a confidence of {after:.0%}, down from {before:.0%}, '
            f'so "{rig.name}" was left as it is. Select the rig alone, and pose it on its scan.'
        )
