"""From a fit of the built-in body to the parameters of the user's own model."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import BODY_JOINTS, SMPL_NAMES, SMPLH_NAMES
from odin_engine.fitting.fingers import hand_probes
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.fitting.probes import Probes
from odin_engine.fitting.stage import Priors, Stage, fit_stage
from odin_engine.fitting.terms import Anchors
from odin_engine.linking.smpl_files import without_face
from odin_engine.schema.results import Hypothesis

PROBE_SPACING_M, ANCHOR_SPACING_M = 0.03, 0.05
"""Finer than any detail that pose and shape can follow. The offsets take up the rest."""
SPREAD_M, HAND_SPREAD_M = 0.015, 0.005
"""How far a vertex may lie from its place: about a fit's error, and on a hand, less than a finger."""
SCAN_POINTS = 4096
"""About one for each 2 cm square of skin, so that every probe has some."""
TO_PLACES = Stage(steps=3, anchor_weight=1.0, pose_weight=0.1)
# Held looser, the places give way to the model's own idea of how skin slides, which suits only people whom
# it describes well. They already stand for what the scan lacks, so the skin need not seek the scan.
TO_SCAN = Stage(
    steps=5,
    anchor_weight=0.15,
    surface_weight=6e6,
    reach_m=(0.03, 0.02),
    skin_to_scan_share=None,
    pose_weight=0.1,
)
FINGERS_TO_PLACES = replace(TO_PLACES, steps=2, moving_joints=tuple(range(BODY_JOINTS, len(SMPLH_NAMES))))


def _on_joints(fit: Fit, names: tuple[str, ...], others: tuple[str, ...]) -> Fit:
    """The fit for another skeleton. Joints that are new to it are at rest."""
    angles = torch.nn.functional.pad(fit.angles, (0, 0, 0, 1))
    return replace(fit, angles=angles[:, [names.index(name) if name in names else -1 for name in others]])


@dataclass(frozen=True)
class ModelTransfer:
    model: BodyModel
    probes: Probes
    """Of the model less its jaw and eyes, which a scan of a whole person says too little about."""
    anchored: Int[Tensor, " anchors"]
    spreads: Float[Tensor, " anchors"]

    @classmethod
    def into(cls, model: BodyModel) -> "ModelTransfer":
        body = without_face(model)
        even = Probes.on(body, ANCHOR_SPACING_M).vertices
        sides = () if body.joint_names == SMPL_NAMES else ("left", "right")
        anchored = torch.cat([even, *(hand_probes(body, side).vertices for side in sides)])
        spreads = torch.full_like(anchored, HAND_SPREAD_M, dtype=torch.float32)
        spreads[: len(even)] = SPREAD_M
        return cls(model, Probes.on(body, PROBE_SPACING_M), anchored, spreads)

    @property
    def fitted_joints(self) -> tuple[str, ...]:
        return self.probes.whole.joint_names

    def solve(
        self,
        start: Fit,
        names: tuple[str, ...],
        places: Float[Tensor, "verts 3"],
        target: Target,
        priors: Priors,
        like: Hypothesis | None = None,
    ) -> tuple[Fit, Float[Tensor, "verts 3"]]:
        """The fit and the offsets that put the model's vertices at `places`.

        `start` is the built-in body's fit, of the joints `names`. The betas and offsets of `like` are kept.
        """
        probes, anchored = self.probes, self.probes.whole.subset(self.anchored)
        betas = torch.zeros_like(self.model.joint_directions[0, 0])
        if like is not None:
            betas, offsets = places.new_tensor(like.betas), places.new_tensor(like.offsets)
            probes = probes.of_one_person(betas, offsets)
            anchored = anchored.of_one_person(betas, offsets[self.anchored])
        fit = replace(_on_joints(start, names, self.fitted_joints), betas=betas[None])
        if priors.scale is not None:
            fit = replace(fit, scale=priors.scale)
        anchors = Anchors(anchored, places[None, self.anchored], self.spreads[None])
        fit = fit.centred_on(anchors.places, anchored)
        stages = [TO_PLACES, TO_SCAN] + [FINGERS_TO_PLACES] * (self.fitted_joints == SMPLH_NAMES)
        for stage in stages:
            fit = fit_stage(fit, stage, probes, target.leading(SCAN_POINTS), anchors, priors)

        fit = _on_joints(fit, self.fitted_joints, self.model.joint_names)
        return fit, self.offsets_to(fit, places) if like is None else offsets

    def offsets_to(self, fit: Fit, places: Float[Tensor, "verts 3"]) -> Float[Tensor, "verts 3"]:
        posed = self.model.posed(fit.rotations(self.model)[0], fit.betas[0])
        return posed.offsets_to((places - fit.place) / fit.scale)
