"""The geometry nodes of rigged splats. They are Blender's own, so they need no extension.

An Armature modifier moves vertices and turns nothing. So before it each splat gains two more vertices with
its weights, a short way along two axes, and after it those tell how the splat has turned.
"""

from collections.abc import Callable
from math import e
from typing import Any

import bpy
from bpy.types import Object

from ..scene.meshes import COLOUR_LAYER, mesh_in
from ..scene.splats import HARMONIC, LOG_SCALE, OPACITY_LOGIT, ROTATION
from .binding import AXES
from .material import GAUSSIAN, splat_material
from .tree import Tree

PREVIEW, PROBES, SOLIDS = "Splat Preview", "Splat Axes", "Splats"
"""The modifiers."""
MOST_IN_VIEWPORT = 200_000
"""Each splat is drawn with eight triangles, and a pose must redraw them all."""
FAINTEST, FAINTEST_IN_VIEWPORT = 0.025, 0.12
"""A splat is drawn out to where its opacity falls to this. A solid viewport shows all of that opaque."""
CORNERS = 1.1
"""How much farther out an octahedron's corners are put than the ball that it stands for. Chosen by eye."""
_KIND = "odin_splat_nodes"


def show_splats(target: Object) -> None:
    """Around the modifiers that the object has."""
    _add_modifier(target, SOLIDS, _solids)
    _put_first(target, PROBES, _probes)
    if len(mesh_in(target).vertices) > MOST_IN_VIEWPORT:
        _put_first(target, PREVIEW, _preview).show_render = False


def add_step(target: Object) -> Any:
    """Move every vertex by the attribute that the returned socket names. It takes less memory than probes."""

    def stepped(tree: Tree, splats: Any) -> Any:
        step = tree.attribute("")
        step.name = "Step"
        return tree.node("GeometryNodeSetPosition", {0: splats, "Offset": step})

    return _put_first(target, "Splat Step", stepped).node_group.nodes["Step"].inputs["Name"]


def _put_first(target: Object, kind: str, build: Callable[[Tree, Any], Any]) -> Any:
    modifier = _add_modifier(target, kind, build)
    target.modifiers.move(len(target.modifiers) - 1, 0)
    return modifier


def find_modifier(target: Object, kind: str) -> Any:
    """Whatever the user has named it."""
    modifiers: Any = target.modifiers
    groups = {each: each.node_group for each in modifiers if each.type == "NODES" and each.node_group}
    return next((each for each, group in groups.items() if group.get(_KIND) == kind), None)


def _add_modifier(target: Object, kind: str, build: Callable[[Tree, Any], Any]) -> Any:
    group: Any = next((each for each in bpy.data.node_groups if each.get(_KIND) == kind), None)
    if group is None:
        group = bpy.data.node_groups.new(f"ODin {kind}", "GeometryNodeTree")
        group[_KIND] = kind
        for direction in ("INPUT", "OUTPUT"):
            group.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
        tree = Tree(group)
        tree.node("NodeGroupOutput", {0: build(tree, tree.node("NodeGroupInput"))})
    modifier: Any = target.modifiers.new(kind, "NODES")
    modifier.node_group, modifier.show_in_editmode = group, False
    return modifier


def _preview(tree: Tree, splats: Any) -> Any:
    """A random share of the splats, grown to cover as much."""
    share = tree.math("MINIMUM", tree.math("DIVIDE", MOST_IN_VIEWPORT, tree.count(splats)), 1)
    dropped = tree.math("GREATER_THAN", tree.node("FunctionNodeRandomValue", data_type="FLOAT"), share)
    kept = tree.node("GeometryNodeDeleteGeometry", {0: tree.without(splats, HARMONIC.format("")), 1: dropped})
    growth = tree.math("MULTIPLY", tree.math("LOGARITHM", share, e), -0.5)
    return tree.stored(kept, LOG_SCALE, tree.vector_math("ADD", tree.attribute(LOG_SCALE), growth))


def _probes(tree: Tree, splats: Any) -> Any:
    """The splats, then each one's step along X, then each one's along Y. Extruding keeps vertex groups."""
    is_splat = tree.math("LESS_THAN", tree.node("GeometryNodeInputIndex"), tree.count(splats))
    probed = tree.without(splats, HARMONIC.format(""))
    for axis in AXES:
        inputs = {"Mesh": probed, "Selection": is_splat, "Offset": tree.attribute(axis)}
        probed = tree.node("GeometryNodeExtrudeMesh", inputs, mode="VERTICES")
    return probed


def _solids(tree: Tree, probed: Any) -> Any:
    """An octahedron for each splat, as one mesh: a solid viewport shows no instance's own colour."""
    count, index = tree.math("DIVIDE", tree.count(probed), 3), tree.node("GeometryNodeInputIndex")

    def sampled(value: Any, data_type: str, block: int = 0) -> Any:
        inputs = {"Geometry": probed, "Value": value, "Index": tree.math("MULTIPLY_ADD", count, block, index)}
        return tree.node("GeometryNodeSampleIndex", inputs, data_type=data_type)

    def own(name: str, data_type: str) -> Any:
        return sampled(tree.attribute(name, data_type), data_type)

    position = tree.node("GeometryNodeInputPosition")
    centre, *ends = (sampled(position, "FLOAT_VECTOR", block) for block in range(3))
    axes = dict(enumerate(tree.vector_math("SUBTRACT", end, centre) for end in ends))
    turn = tree.node("FunctionNodeAxesToRotation", axes, primary_axis="X", secondary_axis="Y")
    rotation = tree.node("FunctionNodeRotateRotation", {0: own(ROTATION, "QUATERNION"), 1: turn})

    odds = tree.math("EXPONENT", tree.math("MULTIPLY", own(OPACITY_LOGIT, "FLOAT"), -1))
    opacity = tree.math("DIVIDE", 1, tree.math("ADD", odds, 1))
    faintest = tree.math(
        "MULTIPLY_ADD", tree.node("GeometryNodeIsViewport"), FAINTEST_IN_VIEWPORT - FAINTEST, FAINTEST
    )
    excess = tree.math("DIVIDE", opacity, faintest)
    reach = tree.math("SQRT", tree.math("MULTIPLY", tree.math("LOGARITHM", excess, e), 2 * CORNERS**2))
    logs = tree.node("ShaderNodeSeparateXYZ", {0: own(LOG_SCALE, "FLOAT_VECTOR")}).outputs
    deviations = tree.node(
        "ShaderNodeCombineXYZ", dict(enumerate(tree.math("EXPONENT", log) for log in logs))
    )

    # New points, or every vertex group would be copied to every corner.
    points = tree.node("GeometryNodePoints", {"Count": count, "Position": centre})
    points = tree.stored(points, COLOUR_LAYER, own(COLOUR_LAYER, "FLOAT_COLOR"), "FLOAT_COLOR")
    for name, value in zip(GAUSSIAN, (centre, rotation, deviations), strict=True):
        points = tree.stored(points, name, value)
    placing = {
        "Points": points,
        "Selection": tree.math("GREATER_THAN", excess, 1),
        "Instance": tree.node("GeometryNodeMeshUVSphere", {"Segments": 4, "Rings": 2}),
        "Rotation": rotation,
        "Scale": tree.vector_math("MULTIPLY", deviations, reach),
    }
    solids = tree.node(
        "GeometryNodeRealizeInstances", {0: tree.node("GeometryNodeInstanceOnPoints", placing)}
    )
    solids = tree.node("GeometryNodeSetMaterial", {0: solids, "Material": splat_material()})
    # A solid viewport shows the active colours, which only a join with some of the first mesh brings back.
    but_one = {0: tree.without(probed, "splat_"), 1: tree.math("GREATER_THAN", index, 0)}
    emptied = tree.node("GeometryNodeDeleteGeometry", but_one)
    joined = tree.node("GeometryNodeJoinGeometry", {0: solids})
    tree.tree.links.new(emptied.outputs[0], joined.inputs[0])
    return joined
