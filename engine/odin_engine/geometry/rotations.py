"""Rotations as matrices and as axis-angle vectors, batched."""

from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

Vectors = Float[Tensor, "*batch 3"]
Matrices = Float[Tensor, "*batch 3 3"]

_LEAST_ANGLE = 1e-6
"""Radians. Below it a sine is its angle, so dividing by this instead changes nothing."""


@cache
def identity(dtype: torch.dtype, device: torch.device) -> Float[Tensor, "3 3"]:
    """Shared, so never to be written to."""
    return torch.eye(3, dtype=dtype, device=device)


@cache
def _crossings(dtype: torch.dtype, device: torch.device) -> Float[Tensor, "3 9"]:
    """For each axis, the matrix that multiplies as it crosses."""
    axes = identity(dtype, device)
    return torch.linalg.cross(axes[:, None], axes[None]).mT.flatten(1)


def cross_matrix(vectors: Vectors) -> Matrices:
    """The matrix that multiplies as `vectors` crosses."""
    return (vectors @ _crossings(vectors.dtype, vectors.device)).unflatten(-1, (3, 3))


class Turn:
    """Rodrigues' formula and its derivative, which share their terms."""

    def __init__(self, rotvec: Vectors) -> None:
        angle = rotvec.norm(dim=-1, keepdim=True).clamp_min(_LEAST_ANGLE)
        self._once = cross_matrix(rotvec / angle)
        self._twice, self._angle = self._once @ self._once, angle[..., None]
        self._sine, self._versine = self._angle.sin(), 1 - self._angle.cos()

    def _series(self, once: Tensor, twice: Tensor) -> Matrices:
        return identity(once.dtype, once.device).addcmul(once, self._once).addcmul_(twice, self._twice)

    def matrix(self) -> Matrices:
        return self._series(self._sine, self._versine)

    def left_jacobian(self) -> Matrices:
        """Its columns are the angular velocities that each component of the axis-angle gives."""
        return self._series(self._versine / self._angle, 1 - self._sine / self._angle)


def to_matrix(rotvec: Vectors) -> Matrices:
    return Turn(rotvec).matrix()


@cache
def _quaternion_products(dtype: torch.dtype, device: torch.device) -> Float[Tensor, "16 9"]:
    """A rotation matrix is linear in the products of its unit quaternion's components, the real one first."""
    axes, table = identity(dtype, device), torch.zeros(4, 4, 3, 3, dtype=dtype, device=device)
    outer = axes[:, None, :, None] * axes[None, :, None, :]
    table[0, 0] = axes
    table[0, 1:] = table[1:, 0] = _crossings(dtype, device).view(3, 3, 3)
    table[1:, 1:] = outer + outer.mT - axes[..., None, None] * axes
    return table.view(16, 9)


def _horn_matrix(matrix: Matrices, shift: float) -> Float[Tensor, "*batch 4 4"]:
    """Its leading eigenvector is the quaternion of the rotation that is nearest to `matrix`."""
    horn = matrix.flatten(-2) @ _quaternion_products(matrix.dtype, matrix.device).T
    horn[..., ::5].add_(shift)
    return horn.unflatten(-1, (4, 4))


def to_rotvec(matrix: Matrices) -> Vectors:
    """With an angle of at most half a turn."""
    # Every row is a multiple of the quaternion, and the largest has lost the fewest digits.
    rows = _horn_matrix(matrix, 1.0)
    largest = rows.diagonal(dim1=-2, dim2=-1).argmax(-1)[..., None, None]
    real, imaginary = rows.take_along_dim(largest, -2)[..., 0, :].split([1, 3], -1)
    length = imaginary.norm(dim=-1, keepdim=True).clamp_min(_LEAST_ANGLE)
    return imaginary * (2 * torch.atan2(length, real.abs()) / length).copysign(real)


def nearest_rotation(matrix: Matrices) -> Matrices:
    """Kabsch's, for a sum of outer products of where points are and where they were.

    By Horn's eigenvector, found by squaring, because a GPU's singular value decomposition waits for the host.
    """
    # No eigenvalue is further from zero than the root of 3 times the norm.
    powers = _horn_matrix(normalize(matrix.flatten(-2), dim=-1).view_as(matrix), 3**0.5)
    for _ in range(3):
        powers = powers.matrix_power(32)
        powers = powers / powers.norm(dim=(-2, -1), keepdim=True)
    products = powers.flatten(-2)
    return (products @ _quaternion_products(matrix.dtype, matrix.device)).unflatten(-1, (3, 3))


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
    first, second, third = matrix.unbind(-1)
    return (first * x).addcmul_(second, y).addcmul_(third, z)
