"""Stand-ins for the licensed models: made-up numbers in the files' real layouts."""

import io
import pickle
import struct
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pytest
import smplx
import torch
from scipy.sparse import csc_matrix
from scipy.spatial import cKDTree
from scipy.stats import ortho_group
from smplx.utils import Struct
from smplx.vertex_ids import vertex_ids

from odin_engine import Options, Scan, read_scan, register
from odin_engine.body.asset import load_body
from odin_engine.body.skeleton import SMPL_IN_SMPLH, SMPL_PARENTS, SMPLH_PARENTS

SCANS = Path(__file__).resolve().parents[2] / "shared" / "scans"
SMPLX_PARENTS = (*SMPLH_PARENTS[:22], 15, 15, 15, *(p + 3 * (p >= 22) for p in SMPLH_PARENTS[22:]))
PARENTS = {"smpl": SMPL_PARENTS, "smplh": SMPLH_PARENTS, "smplx": SMPLX_PARENTS}
SMPL_PELVIS = (0.0, -0.22, 0.03)


@cache
def rest_mesh(file=None):
    """A mesh at rest, and the built-in body's vertices and joints where they lie on it."""
    body = load_body(hands=True)
    if file is not None:
        if not (SCANS / file).is_file():
            pytest.skip("needs the folder `shared` beside the checkout")
        mesh = read_scan(SCANS / file)
        fit = register(mesh, Options(quality="fast", fingers=True, seed=1)).best
        return mesh, fit.vertices, fit.joints
    vertices, joints = (
        rows.double().numpy()
        for rows in body.shaped(0.5 * torch.arange(body.joint_directions.shape[2]).cos())
    )
    # One vertex to a cell, and smaller cells in the hands, gives a topology of its own.
    cells = np.floor(vertices / np.where(abs(vertices[:, :1]) > joints[20, 0], 0.007, 0.022))
    faces = body.faces[(body.areas[body.faces] > 0).all(1)].numpy()
    _, first, cell = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    faces = first[cell.ravel()][faces]
    used, faces = np.unique(faces[(faces != np.roll(faces, 1, 1)).all(1)], return_inverse=True)
    return Scan(vertices[used], faces.reshape(-1, 3)), vertices, joints


@cache
def model_arrays(family, directions=10, file=None):
    """On the mesh of a file in `shared/scans`, or on a coarse one."""
    mesh, vertices, joints = rest_mesh(file)
    rng, body = np.random.default_rng(0), load_body(hands=family != "smpl")
    near = cKDTree(vertices).query(mesh.points, 3)[1]
    weights = body.weights.double().numpy()[near].mean(1)
    # A real model's joints are not where the built-in body's are.
    joints = joints + np.where(np.arange(52)[:, None] < 20, rng.normal(0, 0.01, (52, 3)), 0)
    if family == "smpl":
        joints = joints[SMPL_IN_SMPLH]
    if family == "smplx":
        face = joints[15] + [(0, -0.01, 0.02), (0.03, 0.05, 0.07), (-0.03, 0.05, 0.07)]
        shares = 0.3 * np.exp(-((mesh.points[:, None] - face) ** 2).sum(2) / 0.03**2) * weights[:, [15]]
        weights[:, 15] -= shares.sum(1)
        joints, weights = np.insert(joints, [22] * 3, face, 0), np.insert(weights, [22] * 3, shares, 1)
    weights = np.where(weights > 0.01, weights, 0)
    weights /= weights.sum(1, keepdims=True)

    regressor = np.zeros((len(joints), len(mesh.points)))
    for joint, (row, at) in enumerate(zip(regressor, joints, strict=True)):
        around = cKDTree(mesh.points).query(at, 300 if joint < 20 else 40)[1]
        row[around] = np.linalg.pinv(np.c_[mesh.points[around] - at, np.ones(len(around))])[3]

    def waves(count):
        fields = np.sin(mesh.points @ rng.normal(0, 8, (3, 3 * count)) + rng.uniform(0, 7, 3 * count))
        return fields.reshape(-1, 3, count)

    shapes = 0.002 * waves(directions)
    shapes[..., :10] += body.shape_directions[..., :10].numpy()[near].mean(1) @ ortho_group.rvs(10, 1, rng)
    arrays = {
        "v_template": mesh.points - joints[0] + SMPL_PELVIS,
        "shapedirs": shapes,
        "posedirs": 0.003 * waves(9 * (len(joints) - 1)) * weights[:, None, 1:].repeat(9, 2),
        "weights": weights,
        "J_regressor": regressor,
        "kintree_table": np.array([PARENTS[family], range(len(joints))]).astype(np.uint32),
        "f": mesh.faces.astype(np.uint32),
    }
    if family == "smplx":
        arrays |= {"vt": rng.random((len(mesh.points), 2)), "ft": len(mesh.points) - 1 - arrays["f"]}
    return arrays


class Python2Pickler(pickle._Pickler):
    """Writes bytes as Python 2 wrote its strings, and scipy's classes under their old module."""

    def save_string(self, data):
        self.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data)

    def save_class(self, named):
        if named is csc_matrix:
            self.write(b"cscipy.sparse.csc\ncsc_matrix\n")
        else:
            self.save_global(named)

    dispatch = pickle._Pickler.dispatch | {bytes: save_string, type: save_class}


def write_chumpy_pickle(path, arrays):
    modules = {name: ModuleType(name) for name in ("chumpy", "chumpy.ch", "chumpy.reordering")}

    def chumpy(module, name, **state):
        made = vars(modules[module]).setdefault(name, type(name, (), {"__module__": module}))()
        vars(made).update(state, _dirty_vars=set(), _itr=None, _depends_on_deps={})
        return made

    # SMPL-H's shape directions are a selection from a larger array.
    shapes = chumpy("chumpy.ch", "Ch", x=arrays["shapedirs"])
    if len(arrays["J_regressor"]) == 52:
        wide = np.dstack([arrays["shapedirs"]] * 2)
        picked = np.arange(wide.size).reshape(wide.shape)[..., : wide.shape[2] // 2]
        whole = chumpy("chumpy.ch", "Ch", x=wide)
        shapes = chumpy(
            "chumpy.reordering", "Select", a=whole, idxs=picked.ravel(), preferred_shape=picked.shape
        )
    stored = arrays | {
        "shapedirs": shapes,
        "weights": np.asfortranarray(arrays["weights"]),
        "J_regressor": csc_matrix(arrays["J_regressor"]),
        "bs_style": "lbs",
    }
    with patch.dict(sys.modules, modules), path.open("wb") as file:
        Python2Pickler(file, 2).dump(stored)


def write_model(path, arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npz":
        np.savez(path, **arrays, joint2num=np.array({"Pelvis": 0}))
    elif "vt" in arrays:
        path.write_bytes(pickle.dumps(arrays | {"joint2num": np.array({"Pelvis": 0})}, 3))
    else:
        write_chumpy_pickle(path, arrays)
    return path


def smplx_body(arrays, poses, betas):
    """The vertices and joints that the `smplx` package makes of our parameters."""
    poses, betas = (torch.tensor(np.array(rows), dtype=torch.float32) for rows in (poses, betas))
    unused = {
        **{f"hands_components{side}": np.eye(45) for side in "lr"},
        **{f"hands_mean{side}": np.ones(45) for side in "lr"},
        "lmk_faces_idx": np.zeros(1, int),
        "lmk_bary_coords": np.eye(3)[:1],
    }
    parts = {"global_orient": poses[:1], "body_pose": poses[1 : 24 if len(poses) == 24 else 22]}
    if len(poses) > 24:
        parts |= {"left_hand_pose": poses[-30:-15], "right_hand_pose": poses[-15:]}
    if len(poses) == 55:
        parts |= {"jaw_pose": poses[22], "leye_pose": poses[23], "reye_pose": poses[24]}
    # SMPLX reads its file itself, whatever it is handed.
    reading = patch("numpy.load", return_value=arrays | unused)
    landmarks = patch.dict(vertex_ids, {family: dict.fromkeys(ids, 0) for family, ids in vertex_ids.items()})
    with reading, landmarks, redirect_stdout(io.StringIO()):
        model = {24: smplx.SMPL, 52: smplx.SMPLH, 55: smplx.SMPLX}[len(poses)](
            __file__,
            **({} if len(poses) == 55 else {"data_struct": Struct(**arrays, **unused)}),
            ext="npz",
            num_betas=len(betas),
            use_pca=False,
            flat_hand_mean=True,
        )
    with torch.no_grad():
        posed = model(betas=betas[None], **{name: rows.reshape(1, -1) for name, rows in parts.items()})
    return posed.vertices[0].double().numpy(), posed.joints[0, : len(poses)].double().numpy()


def smplx_result(arrays, fit):
    """The same with the offsets, in the scan's frame. They move the vertices and not the joints."""
    lifted = arrays["v_template"] + fit.offsets
    # One more vertex for each joint takes back what the offsets would add to it.
    count, joints = len(lifted), len(fit.poses)
    extra = -arrays["J_regressor"] @ fit.offsets
    padded = {
        key: np.concatenate([arrays[key], 0 * arrays[key][:joints]])
        for key in ("shapedirs", "posedirs", "weights")
    }
    padded |= {
        "v_template": np.r_[lifted, extra],
        "J_regressor": np.c_[arrays["J_regressor"], np.eye(joints)],
    }
    vertices, places = smplx_body(arrays | padded, fit.poses, fit.betas)
    return fit.scale * (vertices[:count] + fit.trans), fit.scale * (places + fit.trans)


def scan_of_model(arrays, seed=0, units_per_metre=1.0):
    """The model itself in a pose, with the poses and betas that made it."""
    rng, poses = np.random.default_rng(seed), np.zeros((len(arrays["J_regressor"]), 3))
    poses[[0, 1, 4, 16, 17, 18]] = (
        (1.5, 0, 0),
        (-0.6, 0, 0.1),
        (0.9, 0, 0),
        (0, 0, -0.7),
        (0, 0.3, 0.5),
        (0, -1, 0),
    )
    poses[[3, 6, 12]] = rng.normal(0, 0.1, (3, 3))
    betas = np.random.default_rng(0).normal(0, 0.3, 10)
    vertices = smplx_body(arrays, poses, betas)[0] + (0.4, -1.0, 1.2)
    return Scan(units_per_metre * vertices, arrays["f"].astype(np.int64)), poses, betas


def write_obj(path, points, polygons, uvs):
    """With a UV for each vertex, stored in the opposite order."""
    lines = [f"v {x} {y} {z}" for x, y, z in points] + [f"vt {u} {v}" for u, v in uvs[::-1]]
    lines += ["f " + " ".join(f"{corner + 1}/{-1 - corner}" for corner in polygon) for polygon in polygons]
    path.write_text("\n".join(lines))
    return path
