"""Clothes, shoes and hair, as how far they lift each vertex of a body in the T pose.

Heights and reaches are in metres on the template, and the odds and ranges are judged by eye against
everyday clothes. Cloth has ease, which is room all round, and is drawn taut, which spans the body's hollows.
"""

import numpy as np
import torch
from jaxtyping import Bool, Float
from scipy.sparse import coo_array
from scipy.spatial import ConvexHull, cKDTree

from odin_engine.body.angles import kind_of
from odin_engine.body.model import BodyModel
from odin_engine.geometry.mesh import mirror_partners, vertex_normals
from odin_engine.geometry.vectors import unit
from odin_engine.training.registration.garments import Garments

Field = Float[np.ndarray, " verts"]
Lift = Float[np.ndarray, "verts 3"]

_HEM_M = 0.02
"""A garment ends over about one edge of the mesh."""
_DEEPEST_HOLLOW_M = 0.07
"""Cloth that would span more than this falls in."""
_HULL_VERTICES = 160
"""Enough to outline one part to about 2 mm."""
_THINNEST_M = 0.001
"""Of any cloth, such as a swimsuit's."""
_SWELL_RATE, _FOLD_RATE = 7, 35
"""Radians a metre: waves about as long as a limb, and as a hand."""


def _past(values: np.ndarray, edge: float) -> Field:
    return ((values - edge) / _HEM_M + 0.5).clip(0, 1)


def _ease_m(rng: np.random.Generator) -> float:
    return min(0.002 + rng.exponential(0.009), 0.05)


def _tautness(rng: np.random.Generator) -> float:
    return float(np.clip(rng.uniform(-0.2, 1.2), 0, 1))


def gaps_to_hull(
    outline: Float[np.ndarray, "corners 3"], starts: Float[np.ndarray, "rays 3"], ways: np.ndarray
) -> Float[np.ndarray, " rays"]:
    """How far each ray runs inside the convex hull of `outline`."""
    planes = ConvexHull(outline).equations.astype("f4")
    inside = -(starts @ planes[:, :3].T + planes[:, 3])
    return (inside / (ways @ planes[:, :3].T).clip(1e-6)).min(1).clip(0)


class Tailor:
    def __init__(self, body: BodyModel, garments: Garments | None = None) -> None:
        self.garments, self.template = garments, body.template.numpy()
        self.at = dict(zip(body.joint_names, body.joint_template.numpy(), strict=True))
        in_arm = [kind_of(name) in ("shoulder", "elbow", "wrist") for name in body.joint_names]
        self.arm_shares = body.weights[:, in_arm].sum(1).numpy()
        self.partners, areas = mirror_partners(body.template).numpy(), body.areas.numpy()
        # Cloth does not follow nostrils and toes, so it is lifted along smoothed normals.
        normals = (vertex_normals(body.template, body.faces) * body.areas[:, None]).numpy()
        near = cKDTree(self.template).query(self.template, 24)[1]
        self.normals = (normals[near].sum(1) / (areas[near].sum(1) + 1e-9)[:, None]).astype("f4")
        edges = torch.stack([body.quads, body.quads.roll(1, 1)]).flatten(1).numpy()
        self.averaging = coo_array((1 / np.bincount(edges[0])[edges[0]], edges), dtype="f4").tocsr()
        rng = np.random.default_rng(0)
        self.swells, self.folds = (
            np.sin(rng.normal(0, rate, (64, 3)) @ self.template.T + rng.uniform(0, 7, (64, 1))).astype("f4")
            for rate in (_SWELL_RATE, _FOLD_RATE)
        )
        # A random order that favours large faces, so that any leading part of it is even.
        self.left_side = np.argsort(rng.exponential(size=len(areas)) / (areas + 1e-12))
        self.left_side = self.left_side[self.template[self.left_side, 0] > -1e-4]

    def waves(self, bank: Float[np.ndarray, "waves verts"], rng: np.random.Generator) -> Field:
        """A random field over the body, of about unit spread."""
        return bank[rng.integers(len(bank), size=4)].sum(0) * 0.7

    def smoothed(self, vertices: Lift, rounds: int) -> Lift:
        for _ in range(rounds):
            vertices = (vertices + 2 * (self.averaging @ vertices)) / 3
        return vertices

    def _taut(self, rest: Lift, cover: Field, along: int | None, is_paired: bool = True) -> Lift:
        """Out to the convex hull of what is covered, away from the axis `along` or else from its middle."""
        moved = self.left_side[cover[self.left_side] > 0.05]
        outline = rest[moved[cover[moved] > 0.6][:_HULL_VERTICES]]
        lift = np.zeros_like(rest)
        if len(outline) < _HULL_VERTICES // 8:
            return lift
        if not is_paired:
            outline = np.vstack([outline, outline * (-1, 1, 1)])
        outward = rest[moved] - outline.mean(0)
        if along is not None:
            outward[:, along] = 0
        ways = unit(self.normals[moved] + 2 * unit(outward)).astype("f4")
        gaps = gaps_to_hull(outline, rest[moved], ways).clip(max=_DEEPEST_HOLLOW_M) * cover[moved]
        lift[self.partners[moved]] = gaps[:, None] * ways * (-1, 1, 1)
        lift[moved] = gaps[:, None] * ways
        return lift

    def _hiding(self, rest: Lift, lift: Lift, covered: Bool[np.ndarray, " verts"], rounds: int) -> Lift:
        """`lift` with the detail of the skin smoothed away, such as the navel, but never sunk into it."""
        lift = self.smoothed((rest + lift).astype("f4"), rounds) - rest
        sunk = np.einsum("vi,vi->v", lift, self.normals).clip(max=0)
        return covered[:, None] * (lift - sunk[:, None] * self.normals)

    def _made(self, kind: str, rng: np.random.Generator) -> Field | None:
        """Half of the time, one of the garments of this kind."""
        choice = getattr(self.garments, kind, ())
        return rng.choice(choice) if len(choice) and rng.random() < 0.5 else None

    def _top(self, rest: Lift, rng: np.random.Generator) -> tuple[Field, Lift]:
        """Its ease, and what tautness adds. From a vest to a jacket."""
        x, y, _ = self.template.T
        hem = self.at["pelvis"][1] + rng.uniform(-0.2, 0.1)
        cuff = rng.choice([0.15, 0.3, 0.36, 0.52, 0.63, 0.66, 0.66])
        collar = self.at["neck"][1] + rng.uniform(-0.03, 0.05)
        cover = _past(y, hem) * _past(-y, -collar - 0.1 * (abs(x) > 0.1)) * _past(-abs(x), -cuff)
        arm, ease = self.arm_shares, _ease_m(rng)
        sleeves = rng.uniform(0.6, 1.5) + rng.uniform(0, 2) * (abs(x) - 0.2).clip(0)
        hang = 1 + rng.uniform(0, 3) * (self.at["spine3"][1] - y).clip(0)
        taut = _tautness(rng) * self._taut(rest, cover * (1 - arm), 1, is_paired=False)
        taut += _tautness(rng) * self._taut(rest, cover * arm, 0)
        return ease * cover * (arm * sleeves + (1 - arm) * hang), taut

    def _trousers(self, rest: Lift, rng: np.random.Generator) -> tuple[Field, Lift]:
        """Its ease, and what tautness adds. From briefs to wide legs."""
        y, ankle = self.template[:, 1], self.at["left_ankle"][1]
        hem = rng.choice([ankle, ankle, ankle, ankle + 0.06, -0.6, -0.42, -0.3, -0.17])
        cover = _past(-y, -self.at["pelvis"][1] - rng.uniform(0.02, 0.1)) * _past(y, hem)
        ease = 0.7 * _ease_m(rng) - rng.exponential(0.012) * y.clip(max=0)
        seat, tautness = _past(y, -0.14), _tautness(rng)
        taut = self._taut(rest, cover * (1 - seat), 1) + 0.7 * self._taut(rest, cover * seat, 1, False)
        return cover * ease, tautness * taut

    def _clothes(self, rest: Lift, rng: np.random.Generator) -> Lift:
        (top, top_taut), (trousers, trousers_taut) = self._top(rest, rng), self._trousers(rest, rng)
        if rng.random() < 0.12:  # bare-chested
            top, top_taut = 0 * top, 0 * top_taut
        ease, taut = np.maximum(top, trousers), np.where(top[:, None] > 0, top_taut, trousers_taut)
        if (suit := self._made("suits", rng)) is not None:
            # Real clothes are often looser than MakeHuman's.
            ease = suit * rng.uniform(0.6, 1.5) + rng.exponential(0.002) * (suit > 0)
            taut *= rng.uniform(0, 0.6) * (suit > 0)[:, None]
        unevenness = 0.35 * self.waves(self.swells, rng) + 0.3 * self.waves(self.folds, rng)
        ease = (ease * (1 + rng.random() * unevenness).clip(0.1)).clip(_THINNEST_M * (ease > 0))
        return self._hiding(rest, taut, ease > 0, int(rng.integers(2, 12))) + self.normals * ease[:, None]

    def _shoes(self, rest: Lift, rng: np.random.Generator) -> Lift:
        y, ankle = self.template[:, 1], self.at["left_ankle"][1]
        cover = _past(-y, -ankle - rng.uniform(0, 0.5) ** 2)
        ease = self._made("shoes", rng)
        if ease is None:
            ease = cover * rng.uniform(0.002, 0.014) + rng.uniform(0, 0.02) * _past(-y, 0.055 - ankle)
        taut = self._hiding(rest, self._taut(rest, _past(-y, -ankle), None), y < ankle, 6)
        return taut + self.normals * ease[:, None]

    def _hair(self, rest: Lift, rng: np.random.Generator) -> Lift:
        (_, y, z), neck = self.template.T, self.at["neck"][1]
        depths = self._made("headwear", rng)
        if depths is None:
            depths = _past(y - 0.9 * z, neck + 0.06) * _past(y, neck + 0.02) * 1.5 * _ease_m(rng)
        return (
            self._hiding(rest, 0 * rest, depths > 0, 8)
            + self.normals * (depths * rng.uniform(0.6, 1.4))[:, None]
        )

    def outfit(self, rest: Lift, rng: np.random.Generator) -> tuple[Lift, Lift]:
        """What hangs, and what is stiff, for a symmetric body 1.7 m high. Either may be nothing."""
        is_dressed, nothing = rng.random() < 0.65, np.zeros_like(rest)
        shoes = self._shoes(rest, rng) if rng.random() < (0.85 if is_dressed else 0.05) else nothing
        hair = self._hair(rest, rng) if rng.random() < (0.85 if is_dressed else 0.35) else nothing
        return self._clothes(rest, rng) if is_dressed else nothing, shoes + hair
