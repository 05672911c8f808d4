"""Vertex groups as arrays. Python has no bulk access to them, but geometry nodes read them as attributes."""

from collections.abc import Generator
from typing import Any

import bpy
from bpy.types import Object

from ..arrays import Array, read
from .editing import remove_object, spare_scene
from .nodes import add_node_chain

_WEIGHTS = "odin_weights"


def each_group(target: Object, wanted: list[int]) -> Generator[Array, None, None]:
    """Every vertex's weight in each of these groups, or zero. Three times as fast as a loop over vertices."""
    # A copy shares the arrays and has no shape keys, so it costs nothing to make or to evaluate.
    reader = bpy.data.objects.new("ODin", bpy.data.meshes.new_from_object(target))
    (store,) = add_node_chain(reader, "Weights", "GeometryNodeStoreNamedAttribute")
    tree = store.id_data
    try:
        group = tree.nodes.new("GeometryNodeInputNamedAttribute")
        tree.links.new(group.outputs["Attribute"], store.inputs["Value"])
        store.inputs["Name"].default_value = _WEIGHTS
        with spare_scene() as scene:
            scene.collection.objects.link(reader)
            for place in wanted:
                # Renamed, since an attribute of the same name would hide it.
                group.inputs["Name"].default_value = reader.vertex_groups[place].name = f"odin_group_{place}"
                scene.view_layers[0].update()
                shown: Any = reader.evaluated_get(scene.view_layers[0].depsgraph).data
                yield read(shown.attributes[_WEIGHTS].data, "value", 1)[:, 0]
    finally:
        remove_object(reader)
        bpy.data.node_groups.remove(tree)
