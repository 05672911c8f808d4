"""What a sculptor carves with a figure so that stone can stand: steps, trunks, seats, drapery and a base."""

from dataclasses import replace

import numpy as np

from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.geometry.vectors import unit
from odin_engine.training.registration.cloth import over_skin
from odin_engine.training.registration.cloud import LOOSE, SCENERY, LabelledCloud, axes_around
from odin_engine.training.registration.dress import SyntheticPerson
from odin_engine.training.registration.solids import Relief, Vector, with_solid

_SOLE_M, _BUTTOCK_M = 0.04, 0.11
"""Below the middle of the foot's joints, and below the hip joints."""
_RAISED_M = 0.07
"""A foot this far off the floor needs something under it."""
_HIPS_M = np.array([0.17, 0.115])
"""Half their width and depth."""
_SUNK_M = 0.03
"""Into the base, so that no seam shows."""


class Sculptor:
    """Adds to a cloud around one person. Heights are above their lowest point."""

    def __init__(self, person: SyntheticPerson, up: Vector, rng: np.random.Generator) -> None:
        self.person, self.up, self.rng = person, up, rng
        self.floor = (person.skin @ up).min()
        self.seat = person.joints[1:3].mean(0) - _BUTTOCK_M * up
        self.soles = (person.joints[7:9] + person.joints[10:12]) / 2 - _SOLE_M * up
        self.standing = self.height(self.seat) > 0.62
        self.seated = not self.standing and self.height(self.seat) > 0.2 and up[1] > 0.6

    def height(self, place: Vector) -> float:
        return float(place @ self.up - self.floor)

    def joint(self, side: str, kind: str) -> Vector:
        return self.person.joints[SMPLH_NAMES.index(f"{side}_{kind}")]

    def aside(self) -> Vector:
        return axes_around(self.up, self.rng)[:, 0]

    @property
    def needs_support(self) -> bool:
        """Sits in the air, or stands upright with a foot well off the floor."""
        return self.seated or (self.up[1] > 0.6 and max(map(self.height, self.soles)) > 2 * _RAISED_M)

    def _upright(
        self,
        cloud: LabelledCloud,
        top: Vector,
        foot: Vector,
        radii: tuple[float, float],
        relief: Relief,
        source: int = SCENERY,
        across: Vector | None = None,
    ) -> LabelledCloud:
        """From `top` to the floor under `foot`. The first of its radii lies `across`."""
        foot = foot - self.up * (self.height(foot) + _SUNK_M)
        if self.height(top) < _RAISED_M:
            return cloud
        along = unit(top - foot)
        third = unit(np.cross(self.aside() if across is None else across, along))
        axes = np.stack([np.cross(along, third), along, third], 1)
        half = np.array([radii[0], np.linalg.norm(top - foot) / 2, radii[1]])
        return with_solid(cloud, (top + foot) / 2, axes, half, self.rng, source, relief)

    def with_steps(self, cloud: LabelledCloud) -> LabelledCloud:
        """A rock or a stump under each raised foot."""
        for sole in self.soles:
            top, radii = sole + self.aside() * self.rng.uniform(0, 0.06), self.rng.uniform(0.08, 0.18, 2)
            cloud = self._upright(cloud, top, top, tuple(radii), Relief.lumps(self.rng))
        return cloud

    def with_trunk(self, cloud: LabelledCloud) -> LabelledCloud:
        """About as thick as a leg: against one, under a thigh, or leant on."""
        rng, side = self.rng, self.rng.choice(["left", "right"])
        hip, knee, ankle = (self.joint(side, kind) for kind in ("hip", "knee", "ankle"))
        radius, aside = rng.uniform(0.055, 0.13), self.aside()
        if rng.random() < 0.15:
            top = foot = self.joint(side, rng.choice(["elbow", "wrist"])) - 0.03 * self.up
        elif self.height(knee) > self.height(hip) - 0.25:
            top = hip + (knee - hip) * rng.uniform(0.1, 0.6) - 0.03 * self.up
            foot = top + aside * rng.uniform(0, 0.12)
        else:
            top = hip + (knee - hip) * rng.uniform(0, 1.3) + aside * (radius + rng.uniform(0, 0.06))
            foot = ankle + aside * (radius + rng.uniform(0, 0.18))
        return self._upright(cloud, top, foot, (radius, radius * rng.uniform(0.8, 1.3)), Relief.lumps(rng))

    def with_seat(self, cloud: LabelledCloud) -> LabelledCloud:
        """A rock or a draped block, and often another behind the back of one who reclines."""
        rng, joints = self.rng, self.person.joints
        relief = Relief.folds(rng) if rng.random() < 0.3 else Relief.lumps(rng)
        top = self.seat + self.up * rng.uniform(0, 0.06) + self.aside() * rng.uniform(0, 0.08)
        cloud = self._upright(cloud, top, top, tuple(rng.uniform(0.15, 0.32, 2)), relief)
        if self.up[1] < 0.8 and rng.random() < 0.6:
            top = joints[9] - rng.uniform(0.05, 0.15) * self.up - 0.1 * self.person.turns[9][:, 2]
            cloud = self._upright(cloud, top, top, tuple(rng.uniform(0.12, 0.28, 2)), Relief.lumps(rng))
        return cloud

    def with_fall(self, cloud: LabelledCloud) -> LabelledCloud:
        """Drapery that flows down to the base: from a thigh or a forearm, or between the knees."""
        rng, (side, other) = self.rng, self.rng.permutation(["left", "right"])
        ends = (side, "hip", side, "knee"), (side, "knee", other, "knee"), (side, "elbow", side, "wrist")
        hung = ends[rng.choice(3, p=(0.45, 0.3, 0.25))]
        start, end = self.joint(*hung[:2]), self.joint(*hung[2:])
        top = (start + end) / 2 + self.up * rng.uniform(0, 0.07) + self.aside() * rng.uniform(0, 0.09)
        level = (end - start) - self.up * ((end - start) @ self.up)
        radii = float(np.linalg.norm(level)) / 2 + rng.uniform(0.02, 0.1), rng.uniform(0.025, 0.08)
        foot = top + self.aside() * rng.uniform(0, 0.12)
        return self._upright(cloud, top, foot, radii, Relief.folds(rng), LOOSE, level + 0.02 * self.aside())

    def with_bundle(self, cloud: LabelledCloud) -> LabelledCloud:
        """Cloth heaped over a thigh or a forearm."""
        rng, side = self.rng, self.rng.choice(["left", "right"])
        kinds = ("hip", "knee") if rng.random() < 0.65 else ("elbow", "wrist")
        start, end = (self.joint(side, kind) for kind in kinds)
        half = rng.uniform((0.06, 0.08, 0.06), (0.15, 0.2, 0.12))
        centre = (
            start + (end - start) * rng.uniform(0.3, 1) + 0.04 * self.aside() + self.up * (0.08 - half[1])
        )
        return with_solid(cloud, centre, axes_around(self.up, rng), half, rng, LOOSE, Relief.folds(rng))

    def with_robe(self, cloud: LabelledCloud) -> LabelledCloud:
        """Closed underneath, so that it looks much like a pedestal. A knee or a foot may show through."""
        rng, joints = self.rng, self.person.joints
        sideways = self.person.turns[0][:, 0]
        hem_m = -_SUNK_M / 2 if rng.random() < 0.55 else rng.uniform(0.02, 0.3)
        legs = joints[[1, 2, 4, 5, 7, 8]]
        reach = np.ptp(legs @ np.stack([sideways, np.cross(sideways, self.up)], 1), axis=0) / 2
        radii, middle = np.maximum(reach, (0.11, 0.05)) + rng.uniform(0.05, 0.12, 2), legs[2:].mean(0)
        # The robe itself, and then what is worn over it or billows out of it.
        for layer in range(rng.integers(1, 4)):
            shift = self.aside() * rng.uniform(0, 0.14 if layer else 0.04)
            top = joints[0] + self.up * rng.uniform(-0.25 if layer else 0, 0.2) + shift * rng.uniform(0, 0.6)
            hem = middle + self.up * (hem_m - self.height(middle)) + shift
            along = unit(top - hem)
            forward = unit(np.cross(sideways + 0.2 * rng.normal(size=3), along))
            axes = np.stack([np.cross(along, forward), along, forward], 1)
            waist = np.minimum(radii, _HIPS_M * rng.uniform(0.85, 1.2))
            half = np.insert(radii + waist, 1, np.linalg.norm(top - hem)) / 2
            folds = replace(Relief.folds(rng), taper=np.mean((radii - waist) / (radii + waist)), boxy=0)
            cloud = with_solid(cloud, (top + hem) / 2, axes, half, rng, LOOSE, folds)
            hem_m, radii = hem_m + rng.uniform(0.05, 0.25), radii * rng.uniform(0.5, 1.15, 2)
        return over_skin(cloud, self.person.outside)

    def with_lap_robe(self, cloud: LabelledCloud) -> LabelledCloud:
        """Of someone seated: across the lap, and then down from the knees, where it joins the seat."""
        rng, sideways = self.rng, self.person.turns[0][:, 0]
        hips, knees, ankles = (self.person.joints[pair] for pair in ([1, 2], [4, 5], [7, 8]))
        hem_m = -_SUNK_M / 2 if rng.random() < 0.5 else rng.uniform(0.02, 0.25)
        hem = ankles.mean(0) + self.up * (hem_m - self.height(ankles.mean(0)))
        # Each part's ends, the joints that it covers, and the ranges of its ease around them and its taper.
        for top, foot, joints, ease_m, taper in (
            (hips.mean(0), knees.mean(0), np.vstack([hips, knees]), (0.05, 0.09), (-0.1, 0.1)),
            (knees.mean(0) + 0.06 * self.up, hem, np.vstack([knees, ankles]), (0.04, 0.12), (0, 0.3)),
        ):
            along = unit(top - foot)
            forward = unit(np.cross(sideways, along))
            axes, middle = np.stack([np.cross(along, forward), along, forward], 1), (top + foot) / 2
            half = abs((joints - middle) @ axes).max(0) + rng.uniform(*ease_m, 3)
            half[1] = np.linalg.norm(top - foot) / 2 + (0 if foot is hem else 0.05)
            folds = replace(Relief.folds(rng), taper=rng.uniform(*taper), boxy=0.6)
            cloud = with_solid(cloud, middle, axes, half, rng, LOOSE, folds)
        return over_skin(cloud, self.person.outside)

    def with_base(self, cloud: LabelledCloud) -> LabelledCloud:
        """A slab or a mound, a little larger than all that stands on it."""
        rng, axes = self.rng, axes_around(self.up, self.rng)
        low = np.vstack([cloud.points[cloud.points @ self.up < self.floor + 0.15], self.soles]) @ axes
        centre, half = (low.max(0) + low.min(0)) / 2, np.ptp(low, axis=0) / 2 + rng.uniform(0, 0.08)
        half[1] = rng.uniform(0.025, 0.08)
        centre[1] = self.floor - half[1] + rng.uniform(0, 0.025)
        relief = Relief.lumps(rng) if rng.random() < 0.3 else None
        return with_solid(cloud, axes @ centre, axes, half, rng, SCENERY, relief)

    def carve(self, cloud: LabelledCloud) -> LabelledCloud:
        rng = self.rng
        if rng.random() < (0.85 if self.standing else 0.25):
            cloud = self.with_steps(cloud)
        if not self.standing:
            cloud = self.with_seat(cloud)
        for chance in (0.7, 0.12) if self.standing else (0.15,):
            if rng.random() < chance:
                cloud = self.with_trunk(cloud)
        for chance in (0.25,) if self.standing else (0.5, 0.3):
            if rng.random() < chance:
                cloud = self.with_fall(cloud)
        if rng.random() < 0.25:
            cloud = self.with_bundle(cloud)
        return self.with_base(cloud) if rng.random() < 0.75 else cloud
