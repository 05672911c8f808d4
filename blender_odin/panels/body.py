"""Which body a rig has, and at what unit it was fitted."""

from bpy.types import UILayout

from ..rig.record import Record

FAMILIES = {"smpl": "SMPL", "smplh": "SMPL-H", "smplx": "SMPL-X"}
UNITS = {"m": "metres", "cm": "centimetres", "mm": "millimetres", "in": "inches", "ft": "feet"}


def draw_body(layout: UILayout, record: Record) -> None:
    family, _, gender = record.body_name.partition("_")
    if family in FAMILIES:
        layout.label(text=f"{FAMILIES[family]}, {gender}", icon="USER")
    if record.unit:
        layout.label(text=f"Fitted in {UNITS[record.unit]}", icon="DRIVER_DISTANCE")
    elif family in FAMILIES and not record.size_is_known:
        layout.label(text="Unit unknown: size guessed", icon="ERROR")
