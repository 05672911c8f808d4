"""A clip on any skeleton, as a BVH file or an armature gives it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True)
class Take:
    name: str
    bones: list[str]
    parents: list[int]
    """-1 for a root. A parent comes before its children."""
    rest: Float[np.ndarray, "bones 3"]
    turns: Float[np.ndarray, "frames bones 3 3"]
    """From the rest pose into the world, with the ancestors' turns included."""
    places: Float[np.ndarray, "frames bones 3"]
    rate: float

    def lineage(self, bone: int) -> list[int]:
        """From the root down to the bone."""
        return [] if bone < 0 else [*self.lineage(self.parents[bone]), bone]

    def children(self, bone: int) -> list[int]:
        return [child for child, parent in enumerate(self.parents) if parent == bone]
