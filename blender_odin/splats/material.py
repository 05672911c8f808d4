"""The shader that gives each splat's solid the soft edge of its Gaussian."""

from typing import Any

from bpy.types import Material, Scene

from ..scene.materials import new_material
from ..scene.meshes import COLOUR_LAYER
from .tree import Tree

GAUSSIAN = ("gaussian_centre", "gaussian_euler", "gaussian_deviations")
"""What the material is told."""
LAYERS = 128
"""Clear faces that Cycles may pass. A ray meets some dozens of splats before they hide what is behind."""


def allow_layers(scene: Scene) -> None:
    """At Cycles's own limit of 8, faint splats show as specks."""
    if cycles := getattr(scene, "cycles", None):
        cycles.transparent_max_bounces = max(cycles.transparent_max_bounces, LAYERS)


def splat_material() -> Material:
    """The Gaussian's peak along each ray. Unlit, because a splat's colour has the capture's light in it."""
    material, _ = new_material("ODin Splats")
    material.node_tree.nodes.clear()
    tree = Tree(material.node_tree)
    centre, rotation, deviations = (
        tree.node("ShaderNodeAttribute", attribute_name=name).outputs["Vector"] for name in GAUSSIAN
    )

    def in_deviations(vector: Any) -> Any:
        turned = tree.node(
            "ShaderNodeVectorRotate",
            {0: vector, "Rotation": rotation},
            rotation_type="EULER_XYZ",
            invert=True,
        )
        return tree.vector_math("DIVIDE", turned, deviations)

    incoming = tree.node("ShaderNodeNewGeometry").outputs["Incoming"]
    ray = in_deviations(
        tree.node("ShaderNodeVectorTransform", {0: incoming}, convert_from="WORLD", convert_to="OBJECT")
    )
    hit = in_deviations(
        tree.vector_math("SUBTRACT", tree.node("ShaderNodeTexCoord").outputs["Object"], centre)
    )
    miss = tree.vector_math("CROSS_PRODUCT", hit, tree.vector_math("NORMALIZE", ray))
    falloff = tree.math("EXPONENT", tree.math("MULTIPLY", tree.vector_math("DOT_PRODUCT", miss, miss), -0.5))
    colour = tree.node("ShaderNodeAttribute", attribute_name=COLOUR_LAYER)
    # A ray passes two faces.
    clear = tree.math(
        "SQRT", tree.math("SUBTRACT", 1, tree.math("MULTIPLY", falloff, colour.outputs["Alpha"]))
    )
    # Cycles paints a ray black once it has passed as many faces as the scene allows.
    allowed = tree.node(
        "ShaderNodeAttribute", attribute_type="VIEW_LAYER", attribute_name="cycles.transparent_max_bounces"
    )
    depth = tree.math("ADD", tree.node("ShaderNodeLightPath").outputs["Transparent Depth"], 1)
    clear = tree.math(
        "MULTIPLY", clear, tree.math("LESS_THAN", depth, tree.math("MAXIMUM", allowed.outputs[2], 2))
    )
    shaders = {
        0: clear,
        1: tree.node("ShaderNodeEmission", {0: colour}),
        2: tree.node("ShaderNodeBsdfTransparent"),
    }
    tree.node("ShaderNodeOutputMaterial", {0: tree.node("ShaderNodeMixShader", shaders)})
    if cycles := getattr(material, "cycles", None):
        # Or it would sort a million glowing faces into a tree of lights.
        cycles.emission_sampling = "NONE"
    return material
