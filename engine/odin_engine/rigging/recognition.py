"""What the registration network's encoder takes each node for. Its edges are good to about 5 cm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Bool, Float

from odin_engine.body.asset import CPU
from odin_engine.geometry.sampling import pick_by_weight
from odin_engine.geometry.tree import Tree
from odin_engine.registration.models import load_models
from odin_engine.registration.network.denoiser import Label
from odin_engine.rigging.graph import Graph

RECOGNISED = 0.8
"""The network is believed when it is this sure."""
AROUND_M = 0.6
"""It looks this far from the body. More of a room would leave the person too few patches."""
LOOKS, NEAREST_PATCHES = 4, 3
"""Each look cuts other patches, and a node takes the mean of the nearest among them all."""


@dataclass(frozen=True)
class Recognition:
    """The network runs only if it is asked, which it is not for a person alone."""

    graph: Graph
    gaps: Float[np.ndarray, " nodes"]
    """From the body."""

    @property
    def person(self) -> Float[np.ndarray, " nodes"]:
        """The chance of being the person, their clothes or their hair."""
        return self._chances[:, Label.PERSON]

    @property
    def scenery(self) -> Float[np.ndarray, " nodes"]:
        return self._chances[:, Label.SCENERY]

    @property
    def carried(self) -> Float[np.ndarray, " nodes"]:
        return self._chances[:, Label.HELD]

    def is_person(self, nodes: Bool[np.ndarray, " nodes"]) -> bool:
        """Whether it is sure that they are, on the whole."""
        areas = self.graph.areas * nodes
        return bool(areas @ self.person > RECOGNISED * areas.sum())

    @cached_property
    def _chances(self) -> Float[np.ndarray, "nodes labels"]:
        network, near = load_models(CPU).network, self.gaps < self.gaps.min() + AROUND_M
        chosen = pick_by_weight(
            self.graph.areas * near, LOOKS * network.scan_points, np.random.default_rng(0)
        )
        with torch.no_grad():
            patches = network.cut(torch.tensor(self.graph.places[chosen]).float().reshape(LOOKS, -1, 3))
            grouping = network.group(network.encode(patches.members))
        assert grouping is not None, "The shipped network has this head."
        places = (patches.centre + patches.radius * patches.members[:, :, 0]).flatten(0, 1).double().numpy()
        chances = grouping.label_logits.float().softmax(-1).flatten(0, 1).numpy()
        chances = chances[Tree(places).query(self.graph.places, NEAREST_PATCHES)[1]].mean(1)
        return np.where(near[:, None], chances, np.eye(len(Label))[Label.SCENERY])
