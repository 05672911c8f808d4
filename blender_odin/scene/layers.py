"""A mesh's or point cloud's attributes as arrays: UVs, colours, material indices and whatever else it has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Mesh

from ..arrays import Array, read, write

_FIELDS: dict[str, tuple[str, int, Any]] = {
    "BOOLEAN": ("value", 1, bool),
    "BYTE_COLOR": ("color", 4, np.float32),
    "FLOAT": ("value", 1, np.float32),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT4": ("vector", 4, np.float32),
    "FLOAT4X4": ("value", 16, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "INT": ("value", 1, np.int32),
    "INT16_2D": ("value", 2, np.int16),
    "INT32_2D": ("value", 2, np.int32),
    "INT8": ("value", 1, np.int8),
    "QUATERNION": ("value", 4, np.float32),
}
_HIDDEN_WORK = (".uv_seam", ".sculpt_face_set")
"""Seams had that name before Blender 4.5. Other names that start with a dot are topology and selection."""


@dataclass(frozen=True)
class Layer:
    name: str
    domain: str
    data_type: str
    values: Array
    """(elements, components)."""

    @property
    def is_uv_map(self) -> bool:
        return self.domain == "CORNER" and self.data_type == "FLOAT2"

    def holding(self, values: Array) -> "Layer":
        return replace(self, values=values)

    def write(self, mesh: Mesh) -> None:
        """In place of any attribute of its name."""
        attribute: Any = mesh.attributes.get(self.name)
        if attribute and (attribute.domain, attribute.data_type) != (self.domain, self.data_type):
            mesh.attributes.remove(attribute)
            attribute = None
        if attribute is None:
            attribute = mesh.attributes.new(self.name, self.data_type, self.domain)  # type: ignore[arg-type]
        field, _, dtype = _FIELDS[self.data_type]
        write(attribute.data, field, self.values, dtype)


def read_layers(data: Any, wanted: Callable[[str], bool] = bool) -> Iterator[Layer]:
    """All but the positions. One at a time, as a million splats' come to 300 MB."""
    return (
        Layer(each.name, each.domain, each.data_type, read(each.data, *_FIELDS[each.data_type]))
        for each in data.attributes
        if each.data_type in _FIELDS and each.name != "position" and wanted(each.name)
        if each.name in _HIDDEN_WORK or not each.name.startswith(".")
    )


def read_integers(mesh: Mesh, name: str) -> Array:
    """An integer attribute, such as `.corner_vert`. Blender leaves one out while it is empty."""
    attribute: Any = mesh.attributes.get(name)
    return read(attribute.data, "value", 1, np.int32)[:, 0] if attribute else np.empty(0, np.int32)


@dataclass(frozen=True)
class ActiveLayers:
    """The UV map and the colours that are edited, and those that render."""

    uv: str = ""
    render_uv: str = ""
    colours: str = ""
    render_colours: str = ""

    @classmethod
    def of(cls, mesh: Mesh) -> "ActiveLayers":
        return cls(
            next((layer.name for layer in mesh.uv_layers if layer.active), ""),
            next((layer.name for layer in mesh.uv_layers if layer.active_render), ""),
            mesh.color_attributes.active_color_name,
            mesh.color_attributes.default_color_name,
        )

    def choose_in(self, mesh: Mesh) -> None:
        if self.uv in mesh.uv_layers:
            mesh.uv_layers.active = mesh.uv_layers[self.uv]
        if self.render_uv in mesh.uv_layers:
            mesh.uv_layers[self.render_uv].active_render = True
        if self.colours in mesh.color_attributes:
            mesh.color_attributes.active_color_name = self.colours
        if self.render_colours in mesh.color_attributes:
            mesh.color_attributes.default_color_name = self.render_colours
