"""What binding takes from the user, and what it gives. Only numpy, so that any caller can read these."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int


@dataclass(frozen=True)
class Marks:
    """What is known of each of the scan's vertices, which overrides the guess."""

    scenery: Bool[np.ndarray, " points"] | None = None
    uncut: Bool[np.ndarray, " points"] | None = None
    """Part of the character, and never cut or replaced."""
    rigid: Int[np.ndarray, " points"] | None = None
    """The joint that alone carries the vertex, or -1."""
    elsewhere: Bool[np.ndarray, " points"] | None = None
    """Another person's, and so in neither the character nor the scenery."""


@dataclass(frozen=True)
class Character:
    """The person alone, closed. The scan's own vertices and faces come first, in their order."""

    rest: Float[np.ndarray, "verts 3"]
    """In the zero pose, beside the registration's `rest_joints`."""
    correction: Float[np.ndarray, "verts 3"]
    """Added to `rest` in the scanned pose, so that skinning gives the scan."""
    joints: Int[np.ndarray, "verts 4"]
    weights: Float[np.ndarray, "verts 4"]
    faces: Int[np.ndarray, "faces 3"]
    source: Int[np.ndarray, " verts"]
    """The scan's vertex, or -1 where it was rebuilt."""
    face_source: Int[np.ndarray, " faces"]
    """The scan's triangle, or -1 where it was rebuilt."""
    donor: Int[np.ndarray, " verts"]
    """The scan's vertex whose material and UV it continues."""
    colours: Float[np.ndarray, "verts 3"] | None


@dataclass(frozen=True)
class Scenery:
    """What stays put, in the scan's frame. The fields are as the character's."""

    vertices: Float[np.ndarray, "verts 3"]
    faces: Int[np.ndarray, "faces 3"]
    source: Int[np.ndarray, " verts"]
    face_source: Int[np.ndarray, " faces"]
    donor: Int[np.ndarray, " verts"]


@dataclass(frozen=True)
class Binding:
    """Each vertex of the scan, in its order, skinned; and the character and the scenery made of them."""

    joints: Int[np.ndarray, "points 4"]
    weights: Float[np.ndarray, "points 4"]
    rest: Float[np.ndarray, "points 3"]
    """Its place in the zero pose, beside the registration's `rest_joints`."""
    faces: Int[np.ndarray, "kept 3"]
    """The scan's triangles, less those that bridge parts which only touch."""
    face_kept: Bool[np.ndarray, " faces"]
    character: Character
    scenery: Scenery

    def arrays(self) -> dict[str, np.ndarray]:
        """Its keys in a result file."""
        groups = {"scan": self, "character": self.character, "scenery": self.scenery}
        return {
            f"{prefix}_{name}": value
            for prefix, group in groups.items()
            for name, value in vars(group).items()
            if isinstance(value, np.ndarray)
        }
