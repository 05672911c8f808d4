"""The body's mesh: polygons, UVs, and shape keys for the betas, the surface detail and the correctives."""

import re
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ..answers import BodyArrays
from ..arrays import Array, write
from ..scene.drafts import draft
from ..scene.materials import new_material
from ..scene.meshes import add_colours, add_shape_key, new_mesh
from ..work import Progress, Work
from .correctives import PREFIX, is_driven
from .record import Record
from .skeleton import at_rest

BETA_LIMIT = 10.0
"""The most that Blender lets a shape key range."""
MATERIAL = "ODin Body"
COLOUR = (0.80, 0.36, 0.12, 1.0)
DISTANCE_LAYER = "Distance"
DISTANCE_RAMP_M = (0.0, 0.015, 0.03)
DISTANCE_COLOURS = ((0.02, 0.15, 0.6), (0.9, 0.8, 0.1), (0.8, 0.02, 0.02))


@dataclass(frozen=True)
class Body:
    """The body model as the worker sends it: Y up, in metres."""

    template: Array
    shape_directions: Array
    pose_directions: Array
    weights: Array
    quads: Array
    uvs: Array
    quad_uvs: Array

    @classmethod
    def of_result(cls, result: BodyArrays) -> "Body":
        return cls(
            result["body_template"],
            result["body_shape_directions"],
            result["body_pose_directions"],
            result["body_weights"],
            result["body_quads"],
            result["body_uvs"],
            result["body_quad_uvs"],
        )

    def shaped(self, record: Record) -> Array:
        """The fitted vertices at rest, in the armature's axes and unit."""
        chosen = record.chosen
        return at_rest(
            self.template + self.shape_directions @ record.betas[chosen] + record.offsets[chosen], record
        )


def new_body_mesh(name: str, body: Body, record: Record, lift: float) -> Mesh:
    mesh = new_mesh(name, at_rest(body.template, record) + np.array([0, 0, lift]), body.quads)
    if len(body.uvs):
        write(mesh.uv_layers.new(name="UVMap").uv, "vector", body.uvs[body.quad_uvs[body.quads >= 0]])
    distances_m = record.distances[record.chosen] / record.units_per_metre
    channels = [
        np.interp(distances_m, DISTANCE_RAMP_M, stops) for stops in zip(*DISTANCE_COLOURS, strict=True)
    ]
    add_colours(mesh, np.column_stack(channels), DISTANCE_LAYER)
    return mesh


def add_shape_keys(target: Object, body: Body, record: Record, lift: float) -> Work[None]:
    basis = at_rest(body.template, record) + np.array([0, 0, lift])
    target.shape_key_add(name="Basis", from_mix=False)
    betas = record.betas[record.chosen].clip(-BETA_LIMIT, BETA_LIMIT)
    for index, beta in enumerate(betas.tolist()):
        yield Progress("Adding shape keys", index / len(betas))
        shaped = basis + at_rest(body.shape_directions[..., index], record)
        add_shape_key(target, f"Shape{index:03}", shaped, beta, BETA_LIMIT)
    # Also holds whatever of the betas lies beyond a slider's range.
    detail = body.shaped(record) - at_rest(body.template + body.shape_directions @ betas, record)
    add_shape_key(target, "Detail", basis + detail, 1.0)
    for index in range(body.pose_directions.shape[2]):
        yield Progress("Adding pose correctives", index / body.pose_directions.shape[2])
        corrected = basis + at_rest(body.pose_directions[..., index], record)
        add_shape_key(target, f"{PREFIX}{index:03}", corrected, 0.0, BETA_LIMIT)


def fitted_values(record: Record) -> dict[str, float]:
    """What a fit sets the betas' keys to."""
    betas = record.betas[record.chosen].clip(-BETA_LIMIT, BETA_LIMIT).tolist()
    return {f"Shape{index:03}": beta for index, beta in enumerate(betas)}


def is_odins_key(name: str) -> bool:
    """Whether a fit or the shape sliders made a shape key of this name."""
    return bool(re.fullmatch(r"Basis|Shape(\d{3})?|Detail|Volume|Ground", name)) or is_driven(name)


def body_material() -> Material:
    if MATERIAL in bpy.data.materials:
        return bpy.data.materials[MATERIAL]
    material, shader = new_material(MATERIAL)
    material.diffuse_color = shader.inputs["Base Color"].default_value = COLOUR
    return draft(material)
