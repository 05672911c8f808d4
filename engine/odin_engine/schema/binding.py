"""What binding takes from the user, and what it gives. Only numpy, so that any caller can read these."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.errors import OdinError
from odin_engine.schema.arrays import BindingArrays, MarkArrays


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

    @classmethod
    def from_arrays(cls, arrays: MarkArrays) -> "Marks":
        return cls(
            scenery=arrays.get("marked_scenery"),
            uncut=arrays.get("marked_uncut"),
            rigid=arrays.get("marked_rigid"),
            elsewhere=arrays.get("marked_elsewhere"),
        )

    def check(self, points: int) -> None:
        for name, mark in vars(self).items():
            kinds, wanted = ("i", "integer") if name == "rigid" else ("b", "boolean")
            if mark is not None and (mark.shape != (points,) or mark.dtype.kind != kinds):
                raise OdinError(
                    f"The mark {name} needs one {wanted} for each of the scan's {points:,} points."
                )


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

    def arrays(self) -> BindingArrays:
        character, scenery = self.character, self.scenery
        arrays = BindingArrays(
            scan_joints=self.joints,
            scan_weights=self.weights,
            scan_rest=self.rest,
            scan_faces=self.faces,
            scan_face_kept=self.face_kept,
            character_rest=character.rest,
            character_correction=character.correction,
            character_joints=character.joints,
            character_weights=character.weights,
            character_faces=character.faces,
            character_source=character.source,
            character_face_source=character.face_source,
            character_donor=character.donor,
            scenery_vertices=scenery.vertices,
            scenery_faces=scenery.faces,
            scenery_source=scenery.source,
            scenery_face_source=scenery.face_source,
            scenery_donor=scenery.donor,
        )
        if character.colours is not None:
            arrays["character_colours"] = character.colours
        return arrays
