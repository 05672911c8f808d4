"""Building a node tree as one writes a formula."""

from typing import Any

import bpy


class Tree:
    """Each call adds a node, to the right of the last."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree

    def node(self, kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
        """An input is a value, a socket, or a node that stands for its first output."""
        node = self.tree.nodes.new(kind)
        node.location = 180 * (len(self.tree.nodes) // 3), -260 * (len(self.tree.nodes) % 3)
        for name, value in settings.items():
            setattr(node, name, value)
        for name, value in (inputs or {}).items():
            if isinstance(value, bpy.types.Node):
                value = next(socket for socket in value.outputs if socket.enabled)
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[name])
            else:
                node.inputs[name].default_value = value
        return node

    def math(self, operation: str, *values: Any) -> Any:
        return self.node("ShaderNodeMath", dict(enumerate(values)), operation=operation)

    def vector_math(self, operation: str, *values: Any) -> Any:
        return self.node("ShaderNodeVectorMath", dict(enumerate(values)), operation=operation)

    def attribute(self, name: str, data_type: str = "FLOAT_VECTOR") -> Any:
        return self.node("GeometryNodeInputNamedAttribute", {"Name": name}, data_type=data_type)

    def stored(self, geometry: Any, name: str, value: Any, data_type: str = "FLOAT_VECTOR") -> Any:
        inputs = {"Geometry": geometry, "Name": name, "Value": value}
        return self.node("GeometryNodeStoreNamedAttribute", inputs, data_type=data_type)

    def without(self, geometry: Any, prefix: str) -> Any:
        node = self.node("GeometryNodeRemoveAttribute", {"Geometry": geometry, "Name": f"{prefix}*"})
        if bpy.app.version < (5, 0):
            node.pattern_mode = "WILDCARD"
        else:
            node.inputs["Pattern Mode"].default_value = "Wildcard"
        return node

    def count(self, geometry: Any) -> Any:
        return self.node("GeometryNodeAttributeDomainSize", {0: geometry})
