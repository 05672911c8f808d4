"""The shipped network: a scan encoder, and the denoiser of ordered points that it conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from odin_engine.geometry.neighbours import gather
from odin_engine.registration.network.denoiser import JOINT_COUNT, Denoiser, Grouping, Label
from odin_engine.registration.network.layers import Block, FrameMlp, Memoriser, Memory, Norm, Tokens
from odin_engine.registration.network.patches import PatchEmbedding, Patches, cut_patches

_LOUDEST, _QUIETEST = 12.0, 0.12
"""Noise in the network's frame: from twenty times a body's spread down to about 6 cm."""
_DATA_SPREAD = 0.6
"""The standard deviation of a body's coordinates in the network's frame."""
_FREQUENCIES = (0.3, 0.6, 1.2, 2.4)
"""Of the waves that encode the noise level's logarithm."""


@dataclass(frozen=True)
class CompactSize:
    width: int = 128
    channels: int = 24
    heads: int = 6
    hidden: int = 320
    encoder_blocks: int = 6
    denoiser_blocks: int = 3
    landmarks: int = 104
    grouping: bool = True


@dataclass(frozen=True)
class Conditioning:
    patches: Tokens
    summary: Float[Tensor, "batch 1 width"]
    memories: Sequence[Memory | None]


@dataclass(frozen=True)
class Reading:
    """What the encoder makes of each patch on its own account."""

    part_logits: Float[Tensor, "batch patches parts_and_clutter"]
    rest_places: Float[Tensor, "batch patches 3"]
    axes: Float[Tensor, "batch patches 3 6"]
    """The columns of the rotation of the skin there, then of the trunk's."""


class CompactDenoiser(Denoiser):
    preset, scan_points, fresh_noise = "compact", 2048, 0.0
    frequencies: Float[Tensor, " 4"]

    def __init__(self, size: CompactSize) -> None:
        super().__init__(size)
        width, channels, steps = size.width, size.channels, range(size.denoiser_blocks)
        self.embed = PatchEmbedding(width, channels)
        self.from_centre = nn.Linear(1, channels, bias=False)
        self.encoder = nn.ModuleList(
            Block(width, channels, size.heads, size.hidden) for _ in range(size.encoder_blocks)
        )
        self.norm = Norm(width)
        self.reading = FrameMlp(width, channels, width, JOINT_COUNT + 1 + 3, 6)
        self.grouping = FrameMlp(width, channels, width, len(Label), 1) if size.grouping else None

        self.position_codes = nn.Parameter(torch.randn(size.landmarks + JOINT_COUNT, width))
        self.register_buffer("frequencies", torch.tensor(_FREQUENCIES), persistent=False)
        self.time = nn.Sequential(nn.Linear(8, width), nn.GELU(), nn.Linear(width, width))
        self.summarise = nn.Linear(width, width)
        self.local_numbers = nn.Linear(width + 1, width)
        self.local_vectors = nn.Linear(channels + 2, channels, bias=False)
        self.memorisers = nn.ModuleList(Memoriser(width, channels, size.heads) for _ in steps)
        self.blocks = nn.ModuleList(Block(width, channels, size.heads, size.hidden) for _ in steps)
        self.movers = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, channels)) for _ in steps
        )

    def cut(self, scan: Float[Tensor, "batch points 3"]) -> Patches:
        return cut_patches(scan)

    def noise_level(self, time: Float[Tensor, " batch"]) -> Float[Tensor, " batch"]:
        return _LOUDEST * (_QUIETEST / _LOUDEST) ** time

    def encode(self, members: Float[Tensor, "batch patches members 3"]) -> Conditioning:
        tokens = self.embed(members)
        tokens = Tokens(
            tokens.places, tokens.numbers, tokens.vectors + self.from_centre(tokens.places[..., None])
        )
        for block in self.encoder:
            tokens = block(tokens)
        tokens = self.norm(tokens)
        summary = self.summarise(tokens.numbers.mean(1, keepdim=True))
        return Conditioning(tokens, summary, [memorise(tokens) for memorise in self.memorisers])

    def read(self, scan: Conditioning) -> Reading:
        numbers, axes = self.reading(scan.patches)
        return Reading(3 * numbers[..., :-3], numbers[..., -3:], axes)

    def group(self, scan: Conditioning) -> Grouping | None:
        if self.grouping is None:
            return None
        logits, to_chests = self.grouping(scan.patches)
        return Grouping(3 * logits, scan.patches.places + to_chests[..., 0])

    def clutter(self, scan: Conditioning) -> Float[Tensor, "batch patches"]:
        return self.read(scan).part_logits.softmax(-1)[..., -1]

    def local_to(self, places: Float[Tensor, "batch ordered 3"], patches: Tokens) -> Tokens:
        """The patch nearest each place."""
        nearest = torch.cdist(places, patches.places).argmin(-1)
        return Tokens(*(gather(rows, nearest) for rows in (patches.places, patches.numbers, patches.vectors)))

    def coded(self, numbers: Float[Tensor, "batch ordered width"]) -> Float[Tensor, "batch ordered width"]:
        """Each told which of the ordered points it is."""
        return numbers + self.position_codes

    def forward(
        self, noisy: Float[Tensor, "batch ordered 3"], sigma: Float[Tensor, " batch"], scan: Conditioning
    ) -> Float[Tensor, "blocks batch ordered 3"]:
        """The clean points as each block estimates them; the last is the answer."""
        return torch.stack([*self.estimates(noisy, sigma, scan)])

    def estimate(self, noisy: Tensor, sigma: Tensor, scan: Conditioning, hasty: bool) -> Tensor:
        """Every block is trained to estimate the clean points, so the later ones can be left out."""
        estimates = self.estimates(noisy, sigma, scan)
        return next(estimates) if hasty else [*estimates][-1]

    def estimates(self, noisy: Tensor, sigma: Tensor, scan: Conditioning) -> Iterator[Tensor]:
        sigma = sigma[:, None, None]
        variance = sigma.square() + _DATA_SPREAD**2
        places = noisy * _DATA_SPREAD**2 / variance
        local = self.local_to(places, scan.patches)
        offset = local.places - places
        phases = sigma.log() * self.frequencies
        numbers = self.local_numbers(torch.cat([local.numbers, 4 * offset.norm(dim=-1, keepdim=True)], -1))
        numbers = self.coded(numbers + scan.summary + self.time(torch.cat([phases.sin(), phases.cos()], -1)))
        own = torch.stack([4 * offset, 2 * noisy * variance.rsqrt()], -1)
        vectors = self.local_vectors(torch.cat([local.vectors, own], -1))

        tokens = Tokens(places, numbers, vectors)
        for block, memory, mover in zip(self.blocks, scan.memories, self.movers, strict=True):
            after = block(tokens, memory)
            move = ((after.vectors - tokens.vectors) * mover(after.numbers)[..., None, :]).mean(-1)
            tokens = Tokens(tokens.places + move, after.numbers, after.vectors)
            yield tokens.places
