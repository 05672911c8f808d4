"""Add Sample Scan."""

from bpy.props import IntProperty
from bpy.types import Context, Event, Object

from ..answers import ScanArrays
from ..engine.job import Request
from ..engine.queue import Step
from ..scene.editing import add_object
from ..scene.meshes import new_mesh
from .base import Status
from .engine_operator import EngineOperator

NAME = "Sample Scan"


class AddSampleScan(EngineOperator):
    """Add a made-up scan of a person at the 3D cursor, to try ODin on"""

    bl_idname = "odin.add_sample_scan"
    bl_label = "Add Sample Scan"

    person: IntProperty(
        name="Person", description="Picks the body and the pose. Each click takes the next", min=0
    )

    def invoke(self, context: Context, event: Event) -> Status:
        if not self.properties.is_property_set("person"):
            self.person = sum(each.name.rstrip(".0123456789") == NAME for each in context.scene.objects)
        return super().invoke(context, event)

    def plan(self, context: Context) -> list[Step]:
        return [Step(NAME, Request("sample", {"seed": self.person}), add_sample)]


def add_sample(context: Context, scan: ScanArrays) -> list[Object]:
    sample = add_object(context, NAME, new_mesh(NAME, scan["points"], scan["faces"]))
    sample.location = context.scene.cursor.location
    return [sample]


CLASSES = (AddSampleScan,)
