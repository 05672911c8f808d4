"""The path of a character over the floor, which an engine reads from its root bone."""

import numpy as np

from ..arrays import Array

SMOOTHING_S = 0.25
"""The deviation of a Gaussian that takes a stride's sway off the root and leaves it on the hips."""


def with_root_motion(moves: Array, hips: int, hips_at_rest: Array, rate: float, in_place: bool) -> Array:
    """`moves` (frames, bones, 4, 4) take each bone from rest to its pose, with Z up. The root is first.

    The root takes over the hips' travel and heading, which changes no other bone. In place, the travel
    is removed from all, and the root stays at rest.
    """
    on_root = np.linalg.pinv(moves[:, 0]) @ moves[:, hips]
    place = on_root[:, :3, :3] @ hips_at_rest + on_root[:, :3, 3] - hips_at_rest
    # The turn about Z that is nearest to the hips' own. It fades, and so counts for less, in a somersault.
    facing = np.column_stack([on_root[:, 0, 0] + on_root[:, 1, 1], on_root[:, 1, 0] - on_root[:, 0, 1]])
    x, y, cosine, sine = _smoothed(np.hstack([place[:, :2], facing]), SMOOTHING_S * rate).T
    heading = np.arctan2(sine, cosine)
    path = np.tile(np.eye(4), (len(moves), 1, 1))
    path[:, 0, 0] = path[:, 1, 1] = np.cos(heading)
    path[:, 1, 0], path[:, 0, 1], path[:, 0, 3], path[:, 1, 3] = np.sin(heading), -np.sin(heading), x, y
    moved = moves.copy()
    moved[:, 0] = moves[:, 0] @ path
    if in_place:
        moved[:, 1:, :2, 3] -= moved[:, :1, :2, 3]
        moved[:, 0] = np.eye(4)
    return moved


def _smoothed(values: Array, deviation: float) -> Array:
    """Mirrored through its ends, so that those stay and a loop still closes."""
    if len(values) < 3:
        return values
    reach = int(np.ceil(3 * deviation))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    padded = np.pad(values, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, kernel / kernel.sum(), "valid") for column in padded.T])
