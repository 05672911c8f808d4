"""Binding a scan to a fit that was stored, with no second registration."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import to_angles
from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import SMPL_NAMES
from odin_engine.errors import OdinError
from odin_engine.fitting.fingers import SIDES, fit_fingers, hand_weights
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.offsets import fit_offsets
from odin_engine.geometry.rotations import to_matrix
from odin_engine.pipeline.own_models import OutputBody, body_for
from odin_engine.pipeline.people import Company
from odin_engine.progress import Progress, silent
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.isolate.candidates import Candidate
from odin_engine.registration.isolate.rough_pose import RoughPose
from odin_engine.registration.isolate.sampler import Sampler
from odin_engine.registration.predict.target import make_target
from odin_engine.registration.results import registration_of, to_hypothesis
from odin_engine.scan import Scan
from odin_engine.schema.arrays import FIT_KEYS, FitArrays
from odin_engine.schema.binding import Marks
from odin_engine.schema.options import Options
from odin_engine.schema.results import Hypothesis, Registration

Stored = Registration | Mapping[str, np.ndarray]
"""A fit of one person: a Registration, or the arrays of a result file."""


def _arrays_of(stored: Stored) -> Mapping[str, np.ndarray]:
    return stored.arrays() if isinstance(stored, Registration) else stored


def _to_fit(poses: np.ndarray, betas: np.ndarray, body: BodyModel) -> Fit:
    """In the body's own frame, which serves as the working frame."""
    rotations = to_matrix(body.template.new_tensor(poses))[None]
    angles = to_angles(rotations, body.joint_names)
    angles[:, 0] = 0
    shape = body.template.new_tensor(betas)[None]
    return Fit(rotations[:, 0], angles, shape, shape.new_ones(1), shape.new_zeros(1, 3))


def restore(stored: FitArrays, body: BodyModel) -> Hypothesis:
    fit, scale = _to_fit(stored["poses"], stored["betas"], body), float(stored["scale"])
    quality = float(stored["confidence"]), stored["part_confidence"], stored["distances"]
    offsets = body.template.new_tensor(stored["offsets"])
    return to_hypothesis(fit, body, offsets, scale * stored["trans"], scale, *quality)


def _with_fingers(stored: Hypothesis, scan: Scan, plain: BodyModel, output: OutputBody) -> Hypothesis:
    """Only the hands change."""
    body, origin, rng = output.body, stored.scale * stored.trans, np.random.default_rng(output.options.seed)

    def in_frame(points: np.ndarray) -> Float[Tensor, "points 3"]:
        return body.template.new_tensor((points - origin) / stored.scale)

    samples = RoughPose.of(stored.joint_frames).around(Sampler.of(scan))
    drawn = samples.draw(EFFORTS[output.options.quality].points(fingers=True), rng)
    normals = None if drawn.normals is None else body.template.new_tensor(drawn.normals)
    candidate = Candidate(origin, stored.scale, in_frame(drawn.points), normals, rng)
    trust = torch.ones_like(candidate.points[:, 0])
    target, noise_m = make_target(candidate, trust, in_frame(stored.joints), plain.parents)

    fit = fit_fingers(_to_fit(stored.poses, stored.betas, plain), body, target, noise_m)
    in_hands = torch.stack([hand_weights(body, side) for side in SIDES]).sum(0)[:, None]
    # The stored offsets bent a mitten onto the fingers. A user's mesh has no quads to fit new ones on.
    offsets = body.template.new_tensor(stored.offsets) * (1 - in_hands)
    if output.link is None:
        offsets += in_hands * fit_offsets(fit, body, target, fit.scale.new_tensor([noise_m]))[0]
    return to_hypothesis(
        fit, body, offsets, origin, stored.scale, stored.confidence, stored.part_confidence, target
    )


def body_of(stored: Mapping[str, np.ndarray], options: Options) -> tuple[BodyModel, Options]:
    """The body that the fit was stored for, and the options that name it."""
    if missing := [key for key in (*FIT_KEYS, "body_hash") if key not in stored]:
        raise OdinError(f"The stored fit lacks {', '.join(missing)}.")
    had_fingers = len(stored["poses"]) > len(SMPL_NAMES)
    named = replace(options, fingers=had_fingers, betas=len(stored["betas"]))
    for each in (replace(named, body=None, topology=None), named):
        if (body := body_for(each)).digest == str(stored["body_hash"]):
            return body, replace(each, fingers=had_fingers or options.fingers)
    raise OdinError("The fit was stored for another body model. Name that model's files.")


def company_of(others: Sequence[Stored], keeps_scenery: bool, options: Options) -> Company:
    bodies = [(arrays, body_of(arrays, options)[0]) for arrays in map(_arrays_of, others)]
    return Company([(restore(cast(FitArrays, arrays), body), body) for arrays, body in bodies], keeps_scenery)


@torch.no_grad()
def bind(
    scan: Scan,
    stored: Stored,
    options: Options = Options(),
    report: Progress = silent,
    *,
    marks: Marks = Marks(),
    others: Sequence[Stored] = (),
    keeps_scenery: bool = True,
) -> Registration:
    """Bind a scan to its best stored fit. `others` are the fits of the scan's other people.

    With `options.fingers`, a fit of 24 joints gains fingers first.
    """
    report("Loading the engine", 0.0)
    marks.check(len(scan.points))
    arrays, started = _arrays_of(stored), time.perf_counter()
    company = company_of(others, keeps_scenery, replace(options, device="cpu"))
    # Binding is the work of numpy and scipy, so a GPU would add only its start-up.
    body, options = body_of(arrays, replace(options, device="cpu"))
    best, output = restore(cast(FitArrays, arrays), body), OutputBody.of(options)
    if output.body.joint_names != body.joint_names:
        report("Fitting the fingers", 0.1)
        best = _with_fingers(best, scan, body, output)
    report("Skinning the scan", 0.3)
    (binding,) = company.apart_from(best.joints).bind(scan, [(best, output.body)], marks)
    report("Done", 1.0)
    best = replace(best, girth_spreads_m=arrays.get("girth_spreads_m"))
    result = registration_of(output.body, [best], str(arrays.get("unit", "")))
    return replace(result, binding=binding, seconds=time.perf_counter() - started)
