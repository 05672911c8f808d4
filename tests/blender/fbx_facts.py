"""Prints what ufbx reads in an FBX file, as JSON. Further arguments are times at which to pose each clip."""

import gc
import json
import os
import sys

import ufbx

gc.disable()
held = []


def hold(value):
    """The binding frees what other objects still point to."""
    held.append(value)
    return value


def each(items):
    return [hold(item) for item in hold(items)]


def columns(matrix):
    return [list(column) for column in (matrix.c0, matrix.c1, matrix.c2, matrix.c3)]


def nodes_of(scene):
    return [node for node in each(scene.nodes) if not node.is_root]


def channels_of(mesh):
    return [channel for blend in each(mesh.blend_deformers) for channel in each(blend.channels)]


def shift_facts(channel):
    shape = hold(channel.target_shape)
    return {"vertices": list(shape.offset_vertices), "moves": [list(move) for move in shape.position_offsets]}


def mesh_facts(mesh):
    (skin,) = each(mesh.skin_deformers)
    clusters = [cluster for cluster in each(skin.clusters) if cluster.num_weights]
    return {
        "points": [list(point) for point in mesh.vertices],
        "triangles": mesh.num_triangles,
        "skin": {
            hold(cluster.bone_node).name: {
                "vertices": list(cluster.vertices),
                "weights": list(cluster.weights),
                "to_bone": columns(cluster.geometry_to_bone),
            }
            for cluster in clusters
        },
        "morphs": [channel.name for channel in channels_of(mesh)],
        "shifts": [shift_facts(channel) for channel in channels_of(mesh)],
        "weights": [channel.weight for channel in channels_of(mesh)],
    }


def clip_facts(scene, stack):
    posed = [hold(ufbx.evaluate_scene(scene, hold(stack.anim), float(time))) for time in sys.argv[2:]]
    return {
        "seconds": stack.time_end - stack.time_begin,
        "poses": [{node.name: columns(node.node_to_world) for node in nodes_of(moment)} for moment in posed],
        "weights": [[channel.weight for channel in each(moment.blend_channels)] for moment in posed],
    }


scene = ufbx.load_file(sys.argv[1])
settings, nodes = hold(scene.settings), nodes_of(scene)
facts = {
    "metres_per_unit": settings.unit_meters,
    "axes": [ufbx.CoordinateAxis(axis).name for axis in settings.axes],
    "rest": {node.name: columns(node.node_to_world) for node in nodes},
    "parents": {node.name: hold(node.parent).name for node in nodes if hold(node.bone)},
    "meshes": {node.name: mesh_facts(mesh) for node in nodes if (mesh := hold(node.mesh))},
    "clips": {stack.name: clip_facts(scene, stack) for stack in each(scene.anim_stacks)},
    "images": {video.relative_filename: len(video.content) for video in each(scene.videos)},
}
print(json.dumps(facts), flush=True)
os._exit(0)
