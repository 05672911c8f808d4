"""Copies that can be changed without touching the user's objects."""

import bpy
from bpy.types import Mesh, Object, Scene

from .meshes import add_colours, new_mesh
from .pieces import Piece


def mesh_of(piece: Piece) -> Mesh:
    """The piece in its local space, with its layers and materials. A point cloud becomes loose vertices."""
    if isinstance(piece.data, Mesh):
        # With no depsgraph, Blender copies the evaluated mesh as it is and evaluates nothing again.
        return bpy.data.meshes.new_from_object(piece.evaluated)
    mesh = new_mesh(piece.name, piece.local_points())
    for material in piece.data.materials:
        mesh.materials.append(material and material.original)
    if (colours := piece.colours()) is not None:
        add_colours(mesh, colours, piece.colour_attribute().name)
    return mesh


def undeformed_copy(scene: Scene, source: Object) -> Object:
    """A visible copy in `scene` with no parent and no armature. It shares the source's mesh."""
    copy = source.copy()
    copy.parent, copy.hide_viewport, copy.hide_render = None, False, False
    copy.matrix_parent_inverse.identity()
    for modifier in [modifier for modifier in copy.modifiers if modifier.type == "ARMATURE"]:
        copy.modifiers.remove(modifier)
    scene.collection.objects.link(copy)
    return copy
