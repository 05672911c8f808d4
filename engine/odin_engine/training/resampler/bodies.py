"""Posed people, bare or in folds like cloth, as shapes for the resampler."""

import torch
from numpy.random import Generator

from odin_engine.body.angles import to_rotations
from odin_engine.body.asset import load_body, load_population
from odin_engine.body.postures import ARMS, LEGS, on_both_sides
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.training.resampler.shapes import Shape, gaussian, mesh_shape


def body_shape(rng: Generator) -> Shape:
    body, people = load_body(), load_population()
    legs, arms = (list(postures.values())[rng.integers(len(postures))] for postures in (LEGS, ARMS))
    angles = rng.uniform(0.3, 1) * on_both_sides(legs | arms, body.joint_names)
    rotations = to_rotations(angles + 0.1 * gaussian(rng, *angles.shape), body.joint_names)
    vertices = body.posed(rotations, people[rng.integers(len(people))]).vertices
    if rng.random() < 0.5:
        folds_m = 0.004 * torch.sin(vertices @ gaussian(rng, 3, 6) * 25).sum(1, keepdim=True).abs()
        vertices = vertices + folds_m * vertex_normals(vertices, body.faces)
    exposed = body.faces[(body.areas[body.faces] > 0).all(1)]
    return mesh_shape(vertices.numpy(), exposed.numpy(), rng)
