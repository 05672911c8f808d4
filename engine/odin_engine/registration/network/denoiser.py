"""What sampling and training ask of a network of ordered diffusion."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from odin_engine.body.skeleton import SMPL_NAMES
from odin_engine.registration.network.patches import Patches

JOINT_COUNT = len(SMPL_NAMES)


class Label(IntEnum):
    PERSON = 0
    """With their clothes and hair, however loose."""
    HELD = 1
    SCENERY = 2


@dataclass(frozen=True)
class Grouping:
    """What each patch of a scan belongs to."""

    label_logits: Float[Tensor, "batch patches labels"]
    chests: Float[Tensor, "batch patches 3"]
    """Where the chest (spine2) of the patch's own person lies. Two people's patches make two clusters."""


class Denoiser(nn.Module, ABC):
    """Its ordered points are the vertices `landmarks`, then the joints. Noise is added to them unscaled."""

    preset: ClassVar[str]
    scan_points: ClassVar[int]
    fresh_noise: ClassVar[float]
    """0 samples by DDIM, and 1 by DDPM."""
    landmarks: Int[Tensor, " landmarks"]

    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("landmarks", torch.zeros(size.landmarks, dtype=torch.long))

    @abstractmethod
    def cut(self, scan: Float[Tensor, "batch points 3"]) -> Patches:
        """The part of encoding that learns nothing."""

    @abstractmethod
    def encode(self, members: Float[Tensor, "batch patches members 3"]) -> Any:
        """The conditioning that `forward` and `clutter` take."""

    @abstractmethod
    def clutter(self, scan: Any) -> Float[Tensor, "batch patches"]:
        """How likely each patch is to be something other than skin or close-fitting clothes."""

    def group(self, scan: Any) -> Grouping | None:
        """None from a network that was not taught to."""
        return None

    @abstractmethod
    def noise_level(self, time: Float[Tensor, " batch"]) -> Float[Tensor, " batch"]:
        """The noise's standard deviation, from the start of sampling at 0 to its end at 1."""

    @abstractmethod
    def forward(
        self, noisy: Float[Tensor, "batch ordered 3"], sigma: Float[Tensor, " batch"], scan: Any
    ) -> Float[Tensor, "estimates batch ordered 3"]:
        """Estimates of the clean points; the last is the answer."""

    def estimate(
        self, noisy: Float[Tensor, "batch ordered 3"], sigma: Float[Tensor, " batch"], scan: Any, hasty: bool
    ) -> Float[Tensor, "batch ordered 3"]:
        """The answer. If `hasty`, a network may give a rougher one sooner."""
        return self(noisy, sigma, scan)[-1]
