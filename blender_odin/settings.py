"""Options, declared once for both the operators that take them and the panels that remember them."""

from typing import Any

from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty
from bpy.types import Context, PropertyGroup

from .preferences import preferences


class FitOptions:
    quality: EnumProperty(
        name="Quality",
        items=[
            ("FAST", "Fast", "Few hypotheses and a short fit, for a first look"),
            ("BALANCED", "Balanced", "Right for most scans"),
            ("BEST", "Best", "More hypotheses and a longer fit, for hard poses and partial scans"),
        ],
        default="BALANCED",
    )
    unit: EnumProperty(
        name="Unit",
        description="What one Blender unit of the scan stands for",
        items=[
            (
                "AUTO",
                "Unknown",
                "Solve for the scale, or with your own body model, tell the unit by the size",
            ),
            ("M", "Metres", ""),
            ("CM", "Centimetres", ""),
            ("MM", "Millimetres", ""),
            ("IN", "Inches", ""),
            ("FT", "Feet", ""),
        ],
    )
    height: FloatProperty(
        name="Height (m)",
        description="The person's standing height in metres, used where the unit is unknown. 0 if not known",
        min=0,
        soft_max=2.5,
    )
    seed: IntProperty(name="Seed", description="Another seed tries other hypotheses", min=0)

    def engine_options(self, fingers: bool, skin: bool) -> dict[str, Any]:
        unit = None if self.unit == "AUTO" else self.unit.lower()
        return {
            "quality": self.quality.lower(),
            "unit": unit,
            "height_m": self.height if self.height and not unit else None,
            "seed": self.seed,
            "fingers": fingers,
            "skin": skin,
            **preferences().own_files(),
        }


def knows_size(engine_options: dict[str, Any]) -> bool:
    return bool(engine_options["unit"] or engine_options["height_m"])


class BatchOptions:
    separately: BoolProperty(
        name="Several People",
        description="Treat each selected object, with its selected children, as another person. "
        "Otherwise everything selected is one person",
    )


class RigOptions:
    fingers: BoolProperty(name="Fingers", description="Give each finger three bones", default=True)
    keep_volume: BoolProperty(
        name="Keep Volume",
        description="Add bones that stop shoulders, elbows, wrists, hips and knees from collapsing",
        default=True,
    )


class ResampleOptions:
    ratio: FloatProperty(
        name="Ratio",
        description="Points out for each point in. 1 only removes noise",
        default=1,
        min=0.001,
        max=16,
    )
    count: IntProperty(
        name="Count", description="The number of points out, in place of the ratio. 0 uses the ratio", min=0
    )
    drop_strays: BoolProperty(name="Drop Strays", description="Remove points that lie far from any surface")


class BakeOptions:
    resolution: IntProperty(
        name="Resolution", description="Width of the texture", subtype="PIXEL", default=2048, min=64, max=8192
    )


class BudgetOptions:
    triangles: IntProperty(
        name="Triangles",
        description="The most that the game character may have",
        default=12_000,
        min=500,
        max=200_000,
    )
    levels: IntProperty(
        name="Levels of Detail",
        description="Further meshes on the same atlas, each with half the triangles of the last",
        min=0,
        max=4,
    )


class NaturaliseOptions:
    strength: FloatProperty(
        name="Strength",
        description="How hard the pose is pulled toward likely ones",
        default=0.5,
        min=0.01,
        max=4,
        soft_max=2,
    )
    pin_hands: BoolProperty(name="Pin Hands", description="Keep the hands where they are", default=True)
    pin_feet: BoolProperty(name="Pin Feet", description="Keep the feet where they are", default=True)


class SequenceOptions:
    frame_step: IntProperty(
        name="Frame Step", description="Frames from one scan to the next", default=1, min=1
    )


class Settings(
    FitOptions,
    BatchOptions,
    RigOptions,
    ResampleOptions,
    BakeOptions,
    BudgetOptions,
    NaturaliseOptions,
    SequenceOptions,
    PropertyGroup,
):
    """The options as the panels show them, saved with the scene."""


def scene_settings(context: Context) -> Settings:
    return context.scene.odin  # type: ignore[attr-defined]
