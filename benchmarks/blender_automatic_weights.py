"""`odin register --skin`, with Blender's automatic weights in place of ODin's on the same fitted skeleton.

    python -m benchmarks.blender_automatic_weights register SCAN.ply ... --skin --out DIR

It takes the place of the `odin` command for a scorer, which then compares the weights alone. Where Blender
leaves a vertex with no weight, which would stay behind, the vertex is given to the nearest joint.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
from scipy.spatial import cKDTree

from build_support.scratch_blender import MODULE, empty_scene, run_with_extension
from odin_engine import read_scan
from odin_engine.rigging.skinning import Pose
from odin_engine.worker_tasks import body_arrays

INFLUENCES = 4


def automatic_weights(scan, result) -> np.ndarray:
    """(points, joints), as Parent > With Automatic Weights gives them in the fitted pose."""
    odin, context = sys.modules[MODULE], bpy.context
    empty_scene()
    facts = {"scan_names": [], "scan_signature": "", "keep_volume": False, "size_is_known": False}
    record = odin.rig.record.Record.of_result(result, **facts)
    fit = odin.work.complete(odin.rig.build.draft_rig(odin.rig.body.Body.of_result(result), record))
    odin.scene.editing.select_only(context, [odin.rig.build.new_rig(context, "Scan", fit)])
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.pose.armature_apply()
    bpy.ops.object.mode_set(mode="OBJECT")
    mesh = odin.scene.editing.add_object(
        context, "Scan", odin.scene.meshes.new_mesh("Scan", scan.points, scan.faces)
    )
    mesh.select_set(True)
    bpy.ops.object.parent_set(type="ARMATURE_AUTO")
    joint_of = [record.joint_names.index(group.name) for group in mesh.vertex_groups]
    weights = np.zeros((len(scan.points), len(record.joint_names)))
    for vertex in mesh.data.vertices:
        for member in vertex.groups:
            weights[vertex.index, joint_of[member.group]] = member.weight
    return weights


def reweigh(scan_file: Path, result_file: Path) -> None:
    scan, result = read_scan(scan_file), dict(np.load(result_file))
    dense = automatic_weights(scan, result | body_arrays(hands=len(result["joints"]) > 24))
    bare = np.flatnonzero(dense.sum(axis=1) == 0)
    dense[bare, cKDTree(result["joints"]).query(scan.points[bare])[1]] = 1
    print(f"{scan_file.name}: Blender left {len(bare) / len(dense):.0%} of the vertices with no weight")

    joints = np.argsort(-dense, axis=1)[:, :INFLUENCES]
    weights = np.take_along_axis(dense, joints, axis=1)
    weights /= weights.sum(axis=1, keepdims=True)
    pose = Pose(result["joint_frames"][:, :3, :3], result["joints"], result["rest_joints"], parents=())
    rest, weights = pose.unposed(scan.points, joints, weights)
    skin = {"scan_joints": joints, "scan_weights": weights, "scan_rest": rest, "scan_faces": scan.faces}
    np.savez(result_file, **(result | skin))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["register"])
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    request, _ = parser.parse_known_args()
    subprocess.run([Path(sys.executable).with_name("odin"), *sys.argv[1:]], check=True)
    for scan_file in request.scans:
        reweigh(scan_file, request.out / f"{scan_file.stem}.npz")


if __name__ == "__main__":
    run_with_extension(main)
