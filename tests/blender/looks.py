"""Materials for the tests of baking and exporting."""

import bpy


def textured(path, colour):
    """A material whose base colour is an image on the disk."""
    drawn = bpy.data.images.new("Drawn", 4, 4)
    drawn.pixels = [*colour, 1] * 16
    drawn.save(filepath=str(path))
    bpy.data.images.remove(drawn)
    material = bpy.data.materials.new(path.stem)
    material.use_nodes = True
    nodes = material.node_tree.nodes
    texture = nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(path))
    material.node_tree.links.new(texture.outputs[0], nodes["Principled BSDF"].inputs["Base Color"])
    return material
