"""The surface where a field on a grid is zero, by surface nets: a vertex in each cell that it crosses."""

import numpy as np
from jaxtyping import Float, Int


def zero_surface(
    field: Float[np.ndarray, "x y z"],
) -> tuple[Float[np.ndarray, "verts 3"], Int[np.ndarray, "faces 3"]]:
    """In the grid's own coordinates, facing the positive side. It is open at the border of the grid."""
    inside, quads, crossings = field < 0, [], []
    for axis, (step, first, second) in enumerate(np.eye(3, dtype=int)[[[0, 1, 2], [1, 2, 0], [2, 0, 1]]]):
        starts = np.argwhere(np.diff(inside, axis=axis))
        starts = starts[((starts >= first + second) & (starts < np.subtract(field.shape, 1))).all(1)]
        near, far = field[tuple(starts.T)], field[tuple((starts + step).T)]
        crossings.append(starts + (near / (near - far))[:, None] * step)
        around = starts[:, None] - np.array([first + second, second, 0 * step, first])
        cells = np.ravel_multi_index(tuple(around.T), field.shape).T
        quads.append(np.where(near[:, None] < 0, cells, cells[:, ::-1]))
    corners = np.unique(np.vstack(quads), return_inverse=True)[1].ravel()
    sums = [np.bincount(corners, np.repeat(column, 4)) for column in np.vstack(crossings).T]
    vertices = np.column_stack(sums) / np.bincount(corners)[:, None]
    return vertices, corners.reshape(-1, 4)[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
