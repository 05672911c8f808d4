"""The option of the operators that read scans, or fits to them, from files."""

from typing import Any

from bpy.props import EnumProperty
from bpy.types import Scene

from ..scene.survey import Answer, beside_its_scan
from ..scene.upright import stood_up, up_in_fit


class UpAxis:
    up: EnumProperty(
        name="Up",
        description="The axis that is up in a file that does not say",
        items=[
            ("AUTO", "Automatic", "Whichever stands the person up"),
            ("Z", "Z", "Keep the file's coordinates"),
            ("Y", "Y", ""),
            ("NEGATIVE_Y", "-Y", ""),
        ],
        default="Z",
        options={"SKIP_SAVE"},
    )

    def offer_automatic_up(self: Any) -> None:
        """For a click. A script keeps the file's coordinates unless it asks."""
        if not self.properties.is_property_set("up"):
            self.up = "AUTO"

    def in_the_scene(self, scene: Scene, result: Answer) -> Answer:
        """A fit to a file, moved and turned as Import Scan does that file."""
        up = up_in_fit(scene, result) if self.up == "AUTO" else self.up
        return stood_up(beside_its_scan(scene, result), up)
