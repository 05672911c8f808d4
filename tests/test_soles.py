"""Feet whose undersides the scanner could not see."""

import numpy as np
import pytest
import trimesh
from test_character import BODY, at_rest, skinned, standing, weight_on, with_objects

from odin_engine import Scan
from odin_engine.rigging.bind import bind_scan
from odin_engine.schema.binding import Marks


def slab(middle, top):
    box = trimesh.creation.box([0.36, 0.1, 0.6]).apply_translation([middle[0], top - 0.05, middle[2]])
    box = box.subdivide_to_size(0.02)
    return trimesh.Trimesh(box.vertices, box.faces)


def test_each_sole_is_flat_on_what_that_foot_stood_on():
    whole, rest, fit = standing()
    height = whole.points[:, 1]
    feet = [(rest[:, 1] < rest[:, 1].min() + 0.08) & (side * rest[:, 0] > 0) for side in (1, -1)]
    floors = [height[foot].min() + sunk for foot, sunk in zip(feet, (0.004, 0.01), strict=True)]
    unseen = np.any([foot & (height < floor + 0.012) for foot, floor in zip(feet, floors, strict=True)], 0)
    used, faces = np.unique(whole.faces[~unseen[whole.faces].any(1)], return_inverse=True)
    slabs = [slab(whole.points[foot].mean(0), floor) for foot, floor in zip(feet, floors, strict=True)]
    scan = with_objects(Scan(whole.points[used], faces.reshape(-1, 3)), *slabs)

    character = bind_scan(scan, fit, BODY).character
    assert at_rest(character).is_watertight
    posed = trimesh.Trimesh(skinned(character, fit, fit.joint_frames, 1.0), character.faces, process=False)
    for side, floor in zip((1, -1), floors, strict=True):
        own = side * (posed.triangles_center[:, 0] - fit.joints[0, 0]) > 0
        assert posed.triangles[own, :, 1].min() == pytest.approx(floor, abs=0.003)
        assert posed.area_faces[own & (abs(posed.triangles[..., 1] - floor) < 0.003).all(1)].sum() > 0.002


def test_a_foot_that_is_mostly_in_the_scenery_is_replaced_whole():
    scan, rest, fit = standing()
    height = rest[:, 1] - rest[:, 1].min()
    character = bind_scan(scan, fit, BODY, Marks(scenery=(height < 0.028) & (rest[:, 0] > 0))).character
    assert at_rest(character).is_watertight
    assert (character.source[weight_on(character, "left_ankle") > 0.8] == -1).all()
    assert (character.source[weight_on(character, "right_ankle") > 0.8] >= 0).all()
