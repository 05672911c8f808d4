"""Smooth fields on a graph."""

import warnings
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.geometry.rotations import identity

Field = Float[Tensor, "fields nodes 3"]


@dataclass(frozen=True)
class Laplacian:
    links: Tensor
    """Sparse and symmetric: the weight of each edge."""
    degrees: Float[Tensor, "nodes 1"]

    @classmethod
    def of(cls, edges: Int[Tensor, "edges 2"], weights: Float[Tensor, " edges"], nodes: int) -> "Laplacian":
        """Each edge links both ways, and the weights of an edge that is given twice add up."""
        both = torch.cat([edges, edges.flip(1)]).T
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            links = torch.sparse_coo_tensor(both, weights.repeat(2), (nodes, nodes), device=edges.device)
            links = links.coalesce().to_sparse_csr()
        return cls(links, links @ weights.new_ones(nodes, 1))

    def relax(
        self,
        start: Field,
        wanted: Field,
        screening: Float[Tensor, "fields nodes 1"],
        springs: Field,
        steps: int,
    ) -> Field:
        """Toward `laplacian(x) + screening * x + springs * (springs . x) = wanted`, by one edge a step.

        Block Jacobi, sped up by Chebyshev's polynomials of the fourth kind. They reach as far as conjugate
        gradients do, with no sums over the graph.
        """
        # The inverse of each node's own block, by Sherman and Morrison.
        own = (self.degrees + screening).transpose(0, 1)[..., None]
        springs, wanted, field = (rows.transpose(0, 1).contiguous() for rows in (springs, wanted, start))
        outer = springs[..., None] * springs[..., None, :]
        outer /= own + springs.square().sum(-1)[..., None, None]
        inverse = ((identity(own.dtype, own.device) - outer) / own).reshape(-1, 3, 3)
        before = now = field.view(-1, 3, 1)
        for step in range(1, steps + 1):
            pulled = torch.addmm(wanted.flatten(1), self.links, now.view(len(field), -1)).view_as(now)
            momentum = (4 * step - 2) / (2 * step + 1)
            before, now = now, before.baddbmm(inverse, pulled, beta=1 - momentum, alpha=momentum)
        return now.view_as(field).transpose(0, 1)
