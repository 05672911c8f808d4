"""The step that Register Scan, Rig Scan and Refine share: fit the body, and write or update a rig."""

from typing import Any

from bpy.types import Context, Object, Operator

from ..arrays import Array, Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..rig.binding import bind_scan
from ..rig.body import Body
from ..rig.build import new_rig, write_rig
from ..rig.members import body_of, members
from ..rig.record import DOUBTFUL, Record
from ..scene.editing import remove_object, show
from ..scene.geometry import read_scan
from ..scene.source import Reference, Source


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

    def write(context: Context, result: Arrays) -> list[Object]:
        objects = source.find(context)
        record = Record.of_result(
            result,
            scan_names=[each.name for each in objects],
            scan_signature=source.signature,
            keep_volume=keep_volume,
            size_is_known=bool(options["unit"] or options["height_m"]),
        )
        rig = existing.find(context) if existing else new_rig(context, source.name)
        outdated = members(rig, "scan")
        skeleton = write_rig(context, rig, Body.of_result(result), record)
        report_confidence(operator, source.name, float(record.confidence[0]))
        if not options["skin"]:
            return [rig]
        for copy in outdated:
            remove_object(copy)
        bound = bind_scan(context, rig, objects, skeleton, result)
        if outdated:
            return [rig]
        show(body_of(rig), False)
        return bound

    return Step(source.name, request, write)


def editable(rig: Object) -> Object:
    if rig.library or rig.data.library or rig.override_library:
        raise UserError(f'"{rig.name}" is linked from another file, so it cannot be changed here.')
    return rig


def report_confidence(operator: Operator, name: str, confidence: float) -> None:
    if confidence < DOUBTFUL:
        operator.report({"WARNING"}, f'Check the fit of "{name}": its confidence is only {confidence:.0%}.')
    else:
        operator.report({"INFO"}, f'Fitted "{name}" with a confidence of {confidence:.0%}.')
