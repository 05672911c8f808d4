"""How good the active rig's fit is, and what to do when it is not."""

from bpy.types import Context, UILayout

from ..errors import UserError
from ..operators.viewing import LAYERS, is_shown, objects_in, shows_distances
from ..rig.members import active_rig
from ..rig.record import DOUBTFUL, Record
from .base import RigSidebar, draw_choices
from .body import draw_body


class ODIN_PT_fit(RigSidebar):
    bl_label = "Fit"
    bl_order = 10

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_rig(context)
        try:
            record = Record.load(rig)
        except UserError as error:
            layout.label(text=str(error), icon="ERROR")
            return
        draw_body(layout, record)
        draw_confidence(layout, record)
        if len(record.confidence) > 1:
            draw_hypotheses(layout, record)
        grid = layout.grid_flow(row_major=True, columns=3, even_columns=True, align=True)
        for layer, label, _ in LAYERS:
            if objects := objects_in(context, rig, layer):
                grid.operator("odin.toggle_layer", text=label, depress=is_shown(objects)).layer = layer
        layout.operator("odin.toggle_distances", icon="COLOR", depress=shows_distances(context))
        draw_choices(layout, "add_pin", "at", "PINNED")
        layout.operator("odin.refine", icon="FILE_REFRESH")


def draw_confidence(layout: UILayout, record: Record) -> None:
    overall = float(record.confidence[record.chosen])
    layout.progress(text=f"Confidence {overall:.0%}", factor=overall)
    if overall < DOUBTFUL:
        layout.label(text="Check this fit", icon="ERROR")
    parts = record.part_confidence[record.chosen].tolist()
    doubtful = sum(confidence < DOUBTFUL for confidence in parts)
    header, details = layout.panel("odin_parts", default_closed=True)
    header.label(text=f"Parts ({doubtful} doubtful)" if doubtful else "Parts")
    if details:
        column = details.column(align=True)
        for name, confidence in zip(record.part_names, parts, strict=True):
            column.progress(text=f"{name.replace('_', ' ').capitalize()} {confidence:.0%}", factor=confidence)


def draw_hypotheses(layout: UILayout, record: Record) -> None:
    layout.label(text="Hypotheses")
    grid = layout.grid_flow(row_major=True, columns=3, even_columns=True, align=True)
    for index in range(len(record.confidence)):
        text = f"{index + 1}" if index else "Likeliest"
        grid.operator("odin.choose_hypothesis", text=text, depress=index == record.chosen).index = index


CLASSES = (ODIN_PT_fit,)
