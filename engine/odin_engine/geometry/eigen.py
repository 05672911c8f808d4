"""The axes of symmetric 3 x 3 matrices in closed form.

cuSOLVER is reported to reserve about 270 kB for each matrix of a batch, which is gigabytes for one cloud.
"""

import torch
from jaxtyping import Float
from torch import Tensor

Vectors = Float[Tensor, "3 batch"]
"""With the batch last, each component is one contiguous array."""


def eigh3(
    matrices: Float[Tensor, "batch 3 3"],
) -> tuple[Float[Tensor, "batch 3"], Float[Tensor, "batch 3 3"]]:
    """As `torch.linalg.eigh`: rising eigenvalues, and eigenvectors as columns, each of either sign.

    The cubic's roots lose half their digits where two are close. So it gives only the axis that stands
    apart from the other two, and those come from one rotation in the plane across it.
    """
    rows = matrices.permute(1, 2, 0).contiguous()
    apart = _axis_apart(rows)
    x, y, z = apart
    zero = torch.zeros_like(x)
    first = _unit(torch.where(x.abs() > y.abs(), torch.stack([-z, zero, x]), torch.stack([zero, z, -y])))
    second = _cross(apart, first)

    def form(left: Vectors, right: Vectors) -> Float[Tensor, " batch"]:
        return ((rows * right).sum(1) * left).sum(0)

    turn = torch.atan2(2 * form(first, second), form(first, first) - form(second, second)) / 2
    cosine, sine = turn.cos(), turn.sin()
    axes = (apart, cosine * first + sine * second, cosine * second - sine * first)
    values, order = torch.stack([form(axis, axis) for axis in axes], 1).sort(1)
    return values, torch.stack(axes).permute(2, 1, 0).take_along_dim(order[:, None], 2)


def _axis_apart(rows: Float[Tensor, "3 3 batch"]) -> Vectors:
    """The eigenvector of the highest or the lowest eigenvalue, whichever is further from the middle one."""
    identity = torch.eye(3, dtype=rows.dtype, device=rows.device)[..., None]
    # Twice, since near a multiple of the identity, rounding leaves as much trace as there is of the rest.
    for _ in range(2):
        rows = rows - (rows[0, 0] + rows[1, 1] + rows[2, 2]) / 3 * identity
        rows = rows / rows.abs().amax((0, 1)).clamp_min(torch.finfo(rows.dtype).tiny)
    # Of a multiple of the identity nothing is left, and any axis serves.
    rows = torch.where((rows == 0).all(0).all(0), identity * (3 * identity[0] - 1), rows)
    rows = rows * (6 / rows.square().sum((0, 1))).sqrt()
    cosine = ((rows[0] * _cross(rows[1], rows[2])).sum(0) / 2).clamp(-1, 1)
    rows = rows - (2 * (cosine.abs().acos() / 3).cos()).copysign(cosine) * identity
    # Each is along the axis. The longest has lost the fewest digits.
    normals = torch.stack([_cross(rows[row - 1], rows[row]) for row in range(3)])
    lengths = normals.square().sum(1)
    longer = torch.where(lengths[0] > lengths[1], normals[0], normals[1])
    return _unit(torch.where(lengths[2] > lengths[:2].amax(0), normals[2], longer))


def _cross(first: Vectors, second: Vectors) -> Vectors:
    return torch.linalg.cross(first, second, dim=0)


def _unit(vectors: Vectors) -> Vectors:
    return vectors * vectors.square().sum(0).rsqrt()
