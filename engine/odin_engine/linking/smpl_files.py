"""SMPL, SMPL-H and SMPL-X from their own .pkl and .npz files."""

import pickle
import zlib
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import SMPL_NAMES, SMPL_PARENTS, SMPLH_NAMES, SMPLH_PARENTS
from odin_engine.errors import OdinError
from odin_engine.geometry.mesh import vertex_areas
from odin_engine.linking.finding import gender_of
from odin_engine.linking.pickles import load_inert, to_array
from odin_engine.motion.archives import MODELS

Arrays = dict[str, np.ndarray]
NEEDED = ("v_template", "shapedirs", "posedirs", "weights", "J_regressor", "kintree_table", "f")
UV_KEYS = ("vt", "ft")
SMPLX_BETAS = {400: 300, 20: 10}
"""Of so many directions in a SMPL-X file, so many are shapes. Expressions follow them."""
DAMAGE = (pickle.UnpicklingError, BadZipFile, zlib.error, EOFError, MemoryError, OverflowError)
MISREADING = (AttributeError, LookupError, TypeError, ValueError)


def _read_arrays(path: Path) -> Arrays:
    if path.suffix.lower() not in (".npz", ".pkl"):
        raise OdinError("A body model is a .pkl or an .npz file.")
    try:
        with path.open("rb") as file:
            pickled = path.suffix.lower() == ".pkl"
            stored = load_inert(file) if pickled else np.lib.npyio.NpzFile(file)  # type: ignore[arg-type]
            if missing := [key for key in NEEDED if key not in stored]:
                raise OdinError(f"It has no {', '.join(missing)}, so it is not SMPL, SMPL-H or SMPL-X.")
            keys = NEEDED + (UV_KEYS if all(key in stored for key in UV_KEYS) else ())
            return {key: np.asarray(to_array(stored[key]) if pickled else stored[key], "f4") for key in keys}
    except (*DAMAGE, *MISREADING) as error:
        raise OdinError(f"It is cut off, damaged or of another kind ({error}). Download it again.") from error


def _parents_of(names: tuple[str, ...]) -> tuple[int, ...]:
    """The joints of SMPL-X's face, which neither of the others has, hang from the head."""
    known, parents = (SMPL_NAMES, SMPL_PARENTS) if names == SMPL_NAMES else (SMPLH_NAMES, SMPLH_PARENTS)
    above = [known[parents[known.index(name)]] if name in known else "head" for name in names[1:]]
    return (-1, *map(names.index, above))


def _family_of(arrays: Arrays) -> str:
    tree = np.atleast_2d(arrays["kintree_table"])[0]
    for family, names in MODELS.items():
        if tree[1:].tolist() == list(_parents_of(names)[1:]):
            return family
    raise OdinError(f"Its skeleton of {len(tree)} joints is not SMPL's (24), SMPL-H's (52) or SMPL-X's (55).")


def _check_arrays(arrays: Arrays, joints: int) -> None:
    count, faces = arrays["v_template"].size // 3, arrays["f"].size // 3
    shapes = {
        "v_template": (count, 3),
        "shapedirs": (count, 3, *(arrays["shapedirs"].shape[2:3] or (10,))),
        "posedirs": (count, 3, 9 * (joints - 1)),
        "weights": (count, joints),
        "J_regressor": (joints, count),
        "f": (faces, 3),
    }
    if "vt" in arrays:
        shapes |= {"vt": (arrays["vt"].size // 2, 2), "ft": (faces, 3)}
    for key, shape in shapes.items():
        if arrays[key].shape != shape:
            raise OdinError(f"Its {key} has the shape {arrays[key].shape}, where {shape} belongs.")
        if not np.isfinite(arrays[key]).all():
            raise OdinError(f"Its {key} holds NaN or infinity.")
    for corners, rows in (("f", "v_template"), ("ft", "vt")):
        if corners in arrays and not ((arrays[corners] >= 0) & (arrays[corners] < len(arrays[rows]))).all():
            raise OdinError(f"Its {corners} refers to rows that its {rows} does not have.")


def digest_of(*arrays: np.ndarray) -> str:
    digest = sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def read_model(path: Path, betas: int, device: torch.device) -> BodyModel:
    """The model with its first `betas` shape components."""
    try:
        arrays = _read_arrays(path)
        family = _family_of(arrays)
        _check_arrays(arrays, len(MODELS[family]))
        held = arrays["shapedirs"].shape[2]
        held = SMPLX_BETAS.get(held, held) if family == "smplx" else held
        if betas > held:
            raise OdinError(f"It has {held} betas, and {betas} were asked for.")
    except OdinError as error:
        raise OdinError(f"{path.name} cannot be the body model. {error}") from error
    arrays["shapedirs"] = arrays["shapedirs"][..., :betas]
    tensors = {key: torch.tensor(np.ascontiguousarray(rows), device=device) for key, rows in arrays.items()}
    template, directions, regressor = tensors["v_template"], tensors["shapedirs"], tensors["J_regressor"]
    faces = tensors["f"].long()
    return BodyModel(
        name=f"{family}_{gender_of(path) or 'neutral'}",
        digest=digest_of(*(arrays[key] for key in NEEDED)),
        joint_names=MODELS[family],
        parents=_parents_of(MODELS[family]),
        template=template,
        shape_directions=directions,
        pose_directions=tensors["posedirs"],
        weights=tensors["weights"],
        areas=vertex_areas(template, faces),
        joint_regressor=regressor,
        joint_template=regressor @ template,
        joint_directions=(regressor @ directions.flatten(1)).unflatten(1, (3, -1)),
        faces=faces,
        quads=faces,
        uvs=tensors.get("vt", template[:0, :2]),
        quad_uvs=tensors.get("ft", faces[:0]).long(),
    )


def without_face(body: BodyModel) -> BodyModel:
    """SMPL-X with its jaw and eyes held still, which has SMPL-H's joints. The others stay as they are."""
    if len(body.parents) <= len(SMPLH_NAMES):
        return body
    assert body.pose_directions is not None
    kept = [body.joint_names.index(name) for name in SMPLH_NAMES]
    owners = [SMPLH_NAMES.index(name if name in SMPLH_NAMES else "head") for name in body.joint_names]
    correctives = body.pose_directions.unflatten(2, (-1, 9))[:, :, [joint - 1 for joint in kept[1:]]]
    return replace(
        body,
        joint_names=SMPLH_NAMES,
        parents=SMPLH_PARENTS,
        pose_directions=correctives.flatten(2),
        weights=body.weights @ torch.eye(len(kept), device=body.weights.device)[owners],
        joint_regressor=body.joint_regressor[kept],
        joint_template=body.joint_template[kept],
        joint_directions=body.joint_directions[kept],
    )
