"""Which points of a sample belong together."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.components import label_components
from odin_engine.geometry.planes import Points, spread, within_reach
from odin_engine.geometry.tree import Tree
from odin_engine.registration.isolate.config import ISOLATION


@dataclass(frozen=True)
class Components:
    points: Points
    labels: Int[np.ndarray, " points"]
    areas: Float[np.ndarray, " points"]
    """In proportion to the surface that each point stands for."""
    radii: Float[np.ndarray, " points"]
    """Of each point's neighbourhood."""

    @classmethod
    def of(cls, points: Points) -> "Components":
        distance, near = Tree(points).query(points, ISOLATION.links + 1)
        radius = distance[:, -1]
        is_dense = radius < 2.5 * np.sort(radius[near])[:, ISOLATION.links // 2]
        longest = np.where(is_dense, ISOLATION.longest_link * np.median(radius), -1)[:, None]
        return cls(points, label_components(distance, near, 1.5, longest), radius[near].mean(1) ** 2, radius)

    def surface_areas(self) -> Float[np.ndarray, " points"]:
        """In the scan's square units, and zero for what is too small to be an object."""
        sizeable = np.bincount(self.labels)[self.labels] >= ISOLATION.smallest_object
        return np.pi / ISOLATION.links * self.radii**2 * sizeable

    def main_group(self) -> Bool[np.ndarray, " points"]:
        """The largest with those near it: a single view falls apart where one limb hides another."""
        counts = np.bincount(self.labels)
        kept, sizeable = self.labels == counts.argmax(), counts[self.labels] >= ISOLATION.smallest_component
        for _ in range(4):
            if not (others := sizeable & ~kept).any():
                break
            own = self.points[kept]
            near = within_reach(self.points[others], own, ISOLATION.group_reach * spread(own))
            if not near.any():
                break
            kept |= np.isin(self.labels, self.labels[others][near])
        return kept

    def objects(self) -> list[Points]:
        """Each sizeable component, the largest first, but not one that is nearly all of the main group."""
        counts, largest = np.bincount(self.labels), 0.9 * self.main_group().sum()
        order = np.argsort(-counts, kind="stable")
        kept = [label for label in order if ISOLATION.smallest_object <= counts[label] < largest]
        return [self.points[self.labels == label] for label in kept[: ISOLATION.most_objects]]
