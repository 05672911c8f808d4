"""The step that Register Scan, Rig Scan and Refine share: fit the body, and write or update a rig."""

from typing import Any

from bpy.types import Context, Object, Operator

from ..animation.controls import reset_controls
from ..arrays import Array, Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..rig.binding import BoundDraft, add_bound_scan, draft_bound_scan
from ..rig.body import Body
from ..rig.build import RigDraft, draft_rig, new_rig, write_rig
from ..rig.editing import editable
from ..rig.members import body_of, members
from ..rig.record import DOUBTFUL, Record
from ..rig.scan_link import link_scan
from ..scene.editing import remove_object, show
from ..scene.geometry import read_scan
from ..scene.source import Reference, Source
from ..settings import knows_size
from ..work import Work


def fitting_step(
    operator: Operator,
    context: Context,
    scan: list[Object],
    options: dict[str, Any],
    *,
    start: Array | None = None,
    into: Object | None = None,
    keep_volume: bool = False,
) -> Step:
    """With `start`, joint frames, the engine refines that pose. With `into`, that rig takes the result."""
    arrays = read_scan(context, scan)
    request = (
        Request("register", options, arrays)
        if start is None
        else Request("refine", options, {**arrays, "joint_frames": start})
    )
    source = Source.of(context, scan)
    existing = Reference.to(editable(into)) if into else None

    def prepare(context: Context, result: Arrays) -> Work[tuple[RigDraft, list[BoundDraft]]]:
        objects = source.find(context)
        record = Record.of_result(
            result,
            scan_names=[each.name for each in objects],
            scan_signature=source.signature,
            keep_volume=keep_volume,
            size_is_known=knows_size(options),
        )
        fit = yield from draft_rig(Body.of_result(result), record)
        if not options["skin"]:
            return fit, []
        return fit, (yield from draft_bound_scan(context, source.find(context), fit.skeleton, result))

    def write(context: Context, drafts: tuple[RigDraft, list[BoundDraft]]) -> list[Object]:
        fit, copies = drafts
        rig = (
            write_rig(context, existing.find(context), fit)
            if existing
            else new_rig(context, source.name, fit)
        )
        reset_controls(context, rig)
        link_scan(rig, [reference.find(context) for reference in source.references])
        report_confidence(operator, source.name, float(fit.record.confidence[0]))
        if not copies:
            return [rig]
        outdated = members(rig, "scan")
        for copy in outdated:
            remove_object(copy)
        bound = [add_bound_scan(context, rig, copy) for copy in copies]
        if outdated:
            return [rig]
        show(body_of(rig), False)
        # The scan would flicker through its copy. A script may want to select it again.
        for reference in source.references if operator.options.is_invoke else ():
            show(reference.find(context), False)
        return bound

    return Step(source.name, request, write, prepare)


def report_confidence(operator: Operator, name: str, confidence: float) -> None:
    if confidence < DOUBTFUL:
        operator.report({"WARNING"}, f'Check the fit of "{name}": its confidence is only {confidence:.0%}.')
    else:
        operator.report({"INFO"}, f'Fitted "{name}" with a confidence of {confidence:.0%}.')
