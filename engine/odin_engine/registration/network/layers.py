"""Transformer layers whose tokens carry vectors as well as numbers.

Numbers do not change when the scan is turned, and vectors turn with it. So the network needs no
upright scan and no search over orientations, and spends none of its training on learning them.
Cross products let it tell left from right.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention, softplus

# What fills each head's 32 channels. A key also holds a place (4), and a value a place (3).
_KEY_NUMBERS, _KEY_VECTORS = 19, 3
_VALUE_NUMBERS, _VALUE_VECTORS = 20, 3
_HEAD_WIDTH = 32


@dataclass(frozen=True)
class Tokens:
    places: Float[Tensor, "batch tokens 3"]
    numbers: Float[Tensor, "batch tokens width"]
    vectors: Float[Tensor, "batch tokens 3 channels"]

    def plus(self, numbers: Tensor, vectors: Tensor) -> "Tokens":
        return Tokens(self.places, self.numbers + numbers, self.vectors + vectors)


@dataclass(frozen=True)
class Memory:
    """Tokens as attention reads them."""

    keys: Float[Tensor, "batch heads tokens head_width"]
    values: Float[Tensor, "batch heads tokens head_width"]


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.numbers = nn.LayerNorm(width)

    def forward(self, tokens: Tokens) -> Tokens:
        size = tokens.vectors.square().mean((-2, -1), keepdim=True)
        return Tokens(tokens.places, self.numbers(tokens.numbers), tokens.vectors * (size + 0.05).rsqrt())


class FrameMlp(nn.Module):
    """An MLP that reads and writes vectors along three axes of the token's own choosing."""

    def __init__(self, width: int, channels: int, hidden: int, numbers_out: int, vectors_out: int) -> None:
        super().__init__()
        self.norm = Norm(width)
        self.axes = nn.Linear(channels, 2, bias=False)
        self.inner = nn.Linear(width + 3 * channels, hidden)
        self.outer = nn.Linear(hidden, numbers_out + 3 * vectors_out)
        self.sizes = [numbers_out, 3 * vectors_out]

    def forward(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        tokens = self.norm(tokens)
        pair = self.axes(tokens.vectors)
        # Softly normalised: an axis that the token is unsure of stays short.
        first, second = (pair * (pair.square().sum(-2, keepdim=True) + 0.3).rsqrt()).unbind(-1)
        axes = torch.stack([first, second, 1.5 * torch.linalg.cross(first, second)], -2)
        along = (axes[..., None] * tokens.vectors[..., None, :, :]).sum(-2)
        hidden = gelu(self.inner(torch.cat([tokens.numbers, along.flatten(-2)], -1)))
        numbers, amounts = self.outer(hidden).split(self.sizes, -1)
        return numbers, (axes[..., None] * amounts.unflatten(-1, (3, 1, -1))).sum(-3)


class Reader(nn.Module):
    """Projects tokens to `numbers` numbers and `vectors` vectors for each head."""

    def __init__(self, width: int, channels: int, heads: int, numbers: int, vectors: int) -> None:
        super().__init__()
        self.heads = heads
        self.numbers = nn.Linear(width, heads * numbers)
        self.vectors = nn.Linear(channels, heads * vectors, bias=False)

    def forward(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        numbers = self.numbers(tokens.numbers).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        return numbers, self.vectors(tokens.vectors).unflatten(-1, (self.heads, -1)).permute(0, 3, 1, 4, 2)


class Memoriser(nn.Module):
    def __init__(self, width: int, channels: int, heads: int) -> None:
        super().__init__()
        self.read = Reader(
            width, channels, heads, _KEY_NUMBERS + _VALUE_NUMBERS, _KEY_VECTORS + _VALUE_VECTORS
        )

    def forward(self, tokens: Tokens) -> Memory:
        numbers, vectors = self.read(tokens)
        key_numbers, value_numbers = numbers.split([_KEY_NUMBERS, _VALUE_NUMBERS], -1)
        key_vectors, value_vectors = vectors.flatten(-2).split([3 * _KEY_VECTORS, 3 * _VALUE_VECTORS], -1)
        places = tokens.places[:, None].expand(-1, self.read.heads, -1, -1)
        keys = torch.cat([key_numbers, key_vectors, places, places.square().sum(-1, keepdim=True)], -1)
        return Memory(keys, torch.cat([value_numbers, value_vectors, places], -1))


class Block(nn.Module):
    """Attention that falls off with distance from a spot that each head picks, then a FrameMlp."""

    def __init__(self, width: int, channels: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.norm = Norm(width)
        self.ask = Reader(width, channels, heads, _KEY_NUMBERS + 1, _KEY_VECTORS + 1)
        self.memorise = Memoriser(width, channels, heads)
        self.log_falloff = nn.Parameter(torch.linspace(-1.5, 3.0, heads))
        self.numbers = nn.Linear(heads * (_VALUE_NUMBERS + 1), width)
        self.vectors = nn.Linear(heads * (_VALUE_VECTORS + 1), channels, bias=False)
        self.mlp = FrameMlp(width, channels, hidden, width, channels)

    def forward(self, tokens: Tokens, scan: Memory | None = None) -> Tokens:
        normal = self.norm(tokens)
        memory = self.memorise(normal)
        if scan is not None:
            memory = Memory(
                torch.cat([memory.keys, scan.keys], 2), torch.cat([memory.values, scan.values], 2)
            )
        numbers, vectors = self.ask(normal)
        falloff = self.log_falloff.exp()[:, None, None] * softplus(numbers[..., :1] + 0.5)
        places = tokens.places[:, None]
        spot = places + 0.1 * vectors[..., 0, :]
        # -falloff |spot - place|^2 is a dot product, less a term that softmax ignores, so the
        # fused attention kernel computes it without a matrix of distances.
        likeness = torch.cat([numbers[..., 1:], vectors[..., 1:, :].flatten(-2)], -1) * _HEAD_WIDTH**-0.5
        queries = torch.cat([likeness, 2 * falloff * spot, -falloff], -1)
        found = scaled_dot_product_attention(queries, memory.keys, memory.values, scale=1.0)

        numbers, vectors, place = found.split([_VALUE_NUMBERS, 3 * _VALUE_VECTORS, 3], -1)
        offset = 4 * (place - places)
        length = (offset.square().sum(-1, keepdim=True) + 0.01).sqrt()
        numbers = torch.cat([numbers, length], -1).transpose(1, 2).flatten(2)
        vectors = torch.cat([vectors, offset], -1).unflatten(-1, (-1, 3)).permute(0, 2, 4, 1, 3).flatten(3)
        tokens = tokens.plus(self.numbers(numbers), self.vectors(vectors))
        return tokens.plus(*self.mlp(tokens))
