"""glTF and GLB: every mesh of the scene, where the scene puts it."""

import json
from pathlib import Path

import numpy as np
import trimesh

from odin_engine.errors import OdinError
from odin_engine.formats.parts import check_count
from odin_engine.scan import Scan


def read_gltf(path: Path) -> Scan:
    if path.suffix.lower() == ".gltf":
        # trimesh would report broken JSON as a missing file.
        json.loads(path.read_bytes())
    try:
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
    except FileNotFoundError as error:
        raise OdinError(f"{path.name} needs the file {error} beside it.") from error
    except AssertionError as error:
        raise ValueError("its data is shorter than it announces") from error
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    pieces = [(scene.geometry[name], world_from_mesh) for world_from_mesh, name in placed]
    pieces = [piece for piece in pieces if isinstance(piece[0], trimesh.Trimesh | trimesh.PointCloud)]
    check_count(sum(len(mesh.vertices) for mesh, _ in pieces))
    points, faces, colours = [np.empty((0, 3))], [np.empty((0, 3), np.int64)], []
    for mesh, world_from_mesh in pieces:
        # trimesh gives zeros for vertices that it cannot decompress.
        if not mesh.vertices.any():
            raise OdinError("The glTF file's meshes are compressed. Export it without Draco or meshopt.")
        if isinstance(mesh, trimesh.Trimesh):
            mirrored = np.linalg.det(world_from_mesh) < 0
            faces.append(np.asarray(mesh.faces)[:, :: -1 if mirrored else 1] + sum(map(len, points)))
        points.append(trimesh.transform_points(mesh.vertices, world_from_mesh))
        if mesh.visual.kind == "vertex" and len(mesh.visual.vertex_colors) == len(mesh.vertices):
            colours.append(mesh.visual.vertex_colors[:, :3] / 255)
    coloured = pieces and len(colours) == len(pieces)
    return Scan(np.concatenate(points), np.concatenate(faces), np.concatenate(colours) if coloured else None)
