"""Rotations as matrices and as axis-angle vectors, batched."""

import torch
from jaxtyping import Float
from smplfitter.pt.rotation import mat2rotvec
from torch import Tensor
from torch.nn.functional import normalize

Vectors = Float[Tensor, "*batch 3"]
Matrices = Float[Tensor, "*batch 3 3"]


def cross_matrix(vectors: Vectors) -> Matrices:
    """The matrix that multiplies as `vectors` crosses."""
    x, y, z = vectors.unbind(-1)
    zero = torch.zeros_like(x)
    return torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], -1).unflatten(-1, (3, 3))


def to_matrix(rotvec: Vectors) -> Matrices:
    """Rodrigues' formula, written with sinc so that it holds at zero."""
    turns = rotvec.norm(dim=-1)[..., None, None] / torch.pi
    cross = cross_matrix(rotvec)
    identity = torch.eye(3, dtype=rotvec.dtype, device=rotvec.device)
    return identity + turns.sinc() * cross + (turns / 2).sinc().square() / 2 * (cross @ cross)


def to_rotvec(matrix: Matrices) -> Vectors:
    return mat2rotvec(matrix)


def left_jacobian(rotvec: Vectors) -> Matrices:
    """Its columns are the angular velocities that each component of `rotvec` gives."""
    angle = rotvec.norm(dim=-1)[..., None, None].clamp_min(0.03)
    cross = cross_matrix(rotvec)
    identity = torch.eye(3, dtype=rotvec.dtype, device=rotvec.device)
    first, second = (1 - angle.cos()) / angle**2, (angle - angle.sin()) / angle**3
    return identity + first * cross + second * (cross @ cross)


def shortest_turn(start: Vectors, end: Vectors) -> Vectors:
    """The axis-angle of the least rotation that takes the direction `start` to `end`."""
    axis = torch.linalg.cross(*torch.broadcast_tensors(start, end))
    angle = torch.atan2(axis.norm(dim=-1), (start * end).sum(-1))
    return normalize(axis, dim=-1) * angle[..., None]


def frame_from(x_axis: Vectors, towards_z: Vectors) -> Matrices:
    """The rotation whose X column lies along `x_axis`, with its Z column nearest `towards_z`."""
    x = normalize(x_axis, dim=-1)
    y = normalize(torch.linalg.cross(towards_z, x), dim=-1)
    return torch.stack([x, y, torch.linalg.cross(x, y)], -1)


def rotate(matrix: Matrices, vectors: Vectors) -> Vectors:
    """`matrix @ vectors`, broadcast. Elementwise, because batches of 3 x 3 products are slower."""
    x, y, z = vectors[..., None].unbind(-2)
    return matrix[..., 0] * x + matrix[..., 1] * y + matrix[..., 2] * z
