"""A user's mesh, point cloud or Gaussian splats, checked once on the way in."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from odin_engine.errors import OdinError

MAX_POINTS = 30_000_000
CONSTANT_HARMONIC = 0.5 / np.sqrt(np.pi)
WIDEST_SURFACE_SPLAT = 4.0
"""In widths of the median splat. Wider ones are haze or backdrop, whose centres lie on no surface."""


@dataclass(frozen=True)
class Splats:
    """What a Gaussian has besides its centre, as a standard PLY holds it, so that it goes back unchanged."""

    log_scales: Float[np.ndarray, "points 3"]
    """Of the standard deviations along its own axes, in the scan's unit."""
    rotations: Float[np.ndarray, "points 4"]
    """Unit quaternions, w first, from its own axes to the scan's."""
    opacity_logits: Float[np.ndarray, " points"]
    harmonics: Float[np.ndarray, "points terms 3"]
    """Spherical harmonics of the sRGB colour less a half, the constant term first."""

    @property
    def scales(self) -> Float[np.ndarray, "points 3"]:
        return np.exp(self.log_scales)

    @property
    def opacities(self) -> Float[np.ndarray, " points"]:
        return 0.5 + 0.5 * np.tanh(self.opacity_logits / 2)

    @property
    def colours(self) -> Float[np.ndarray, "points 3"]:
        """The mean over all directions."""
        return (0.5 + CONSTANT_HARMONIC * self.harmonics[:, 0].astype(np.float64)).clip(0, 1)

    def __getitem__(self, which: Int[np.ndarray, " chosen"] | Bool[np.ndarray, " points"]) -> "Splats":
        return Splats(*(values[which] for values in vars(self).values()))

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"splat_{name}": values for name, values in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Splats | None":
        keys = [f"splat_{each.name}" for each in fields(cls)]
        return cls(*(arrays[key] for key in keys)) if keys[0] in arrays else None


@dataclass(frozen=True)
class Texture:
    """The images that colour a mesh's faces. They repeat outside the unit square."""

    images: tuple[UInt8[np.ndarray, "rows columns 3"], ...]
    """sRGB, with the top row first."""
    image_of_face: Int[np.ndarray, " faces"]
    """-1 for a face that has only its corners' colours."""
    uvs: Float[np.ndarray, "faces 3 2"]
    """From the image's lower left corner."""
    files: tuple[Path, ...] = ()
    """Of the images, if each is a file of its own."""

    def texels(
        self, faces: Int[np.ndarray, " samples"], barycentric: Float[np.ndarray, "samples 3"]
    ) -> Float[np.ndarray, "samples 3"]:
        """The colour at each place, or NaN on a face that has no image."""
        uvs = np.nan_to_num(np.einsum("nk,nki->ni", barycentric, self.uvs[faces]) % 1)
        colours, image_of_sample = np.full((len(faces), 3), np.nan), self.image_of_face[faces]
        for number, image in enumerate(self.images):
            own, size = image_of_sample == number, np.array(image.shape[1::-1])
            column, row = np.minimum((uvs[own] * size).astype(np.int64), size - 1).T
            colours[own] = image[-1 - row, column] / 255
        return colours


@dataclass(frozen=True)
class Scan:
    """Points in any frame and unit. A cloud has no faces. Colours run from 0 to 1; a file's are sRGB."""

    points: Float[np.ndarray, "points 3"]
    faces: Int[np.ndarray, "faces 3"] = field(default_factory=lambda: np.empty((0, 3), np.int64))
    colours: Float[np.ndarray, "points 3"] | None = None
    texture: Texture | None = None
    splats: Splats | None = None

    def __post_init__(self) -> None:
        count = len(self.points)
        if self.points.ndim != 2 or self.points.shape[1] != 3:
            raise OdinError(f"Points must have the shape (N, 3), not {self.points.shape}.")
        if self.faces.ndim != 2 or self.faces.shape[1] != 3:
            raise OdinError(f"Faces must be triangles of the shape (M, 3), not {self.faces.shape}.")
        if count > MAX_POINTS:
            raise OdinError(f"The scan has {count:,} points; the limit is {MAX_POINTS:,}.")
        if not np.isfinite(self.points).all():
            bad = int((~np.isfinite(self.points).all(1)).sum())
            raise OdinError(f"{bad:,} of the scan's {count:,} points are NaN or infinite.")
        if len(self.faces) and not 0 <= self.faces.min() <= self.faces.max() < count:
            raise OdinError(f"A face refers to a point that is not among the scan's {count:,}.")
        if self.splats and any(len(values) != count for values in vars(self.splats).values()):
            raise OdinError(f"The splats' attributes must have a row for each of the {count:,} points.")

    @property
    def weights(self) -> Float[np.ndarray, " points"] | None:
        """How much each splat counts as a point of the surface, up to 1. None where all count alike."""
        if self.splats is None:
            return None
        log_widths = np.median(self.splats.log_scales, axis=1)
        too_wide = (log_widths - np.nanmedian(log_widths) - np.log(WIDEST_SURFACE_SPLAT)).clip(min=0)
        # Never quite nothing, so that a scan with only faint splats can still be sampled.
        return np.fmax(self.splats.opacities * np.exp(-2 * too_wide), 1e-6)

    def colours_at(
        self, faces: Int[np.ndarray, " samples"], barycentric: Float[np.ndarray, "samples 3"]
    ) -> Float[np.ndarray, "samples 3"] | None:
        """The colours at places on the faces: the texture's where there is one, or else the corners'."""
        if self.colours is None:
            return None
        blended = np.einsum("nk,nki->ni", barycentric, self.colours[self.faces[faces]])
        texels = self.texture.texels(faces, barycentric) if self.texture else blended
        return np.where(np.isnan(texels), blended, texels)
