"""Cloth that spans both legs."""

import numpy as np
import pytest
import trimesh
from people import person, posture
from scipy.spatial import ConvexHull, cKDTree
from scipy.spatial.transform import Rotation
from test_character import BODY, check_lies_on_scan, skinned, standing, weight_on, with_objects

from odin_engine import Options, Scan, register
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.rigging.bind import bind_scan
from odin_engine.rigging.blending import pose
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.skinning import Pose
from odin_engine.rigging.sway import Sway
from odin_engine.schema.binding import Marks

ROWS, COLUMNS = 30, 80
STRIDE = {"left_hip": (-0.5, 0, 0), "right_hip": (0.3, 0, 0), "right_knee": (0.5, 0, 0)}


def posed(rest_joints, bends):
    turns = Rotation.from_rotvec([bends.get(name, (0, 0, 0)) for name in SMPLH_NAMES]).as_matrix()
    for child, parent in enumerate(BODY.parents[1:], 1):
        turns[child] = turns[parent] @ turns[child]
    return Pose(turns, rest_joints, rest_joints, BODY.parents).eased(1)


def striding(character, fit):
    posture = posed(fit.rest_joints, STRIDE)
    return skinned(character, fit, np.dstack([posture.turns, posture.joints]))


def tube(rings):
    """From the top down, facing out."""
    grid = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    quads = np.stack([grid[:-1], grid[1:], np.roll(grid, -1, 1)[1:], np.roll(grid, -1, 1)[:-1]], -1)
    return trimesh.Trimesh(rings.reshape(-1, 3), quads.reshape(-1, 4), process=False)


def skirt_rings(fit, length=0.5, ease=0.0):
    down, around = np.linspace(0, 1, ROWS)[:, None], np.linspace(0, 2 * np.pi, COLUMNS, endpoint=False)
    wide, deep = 0.16 + 0.36 * length * down + ease, 0.12 + 0.08 * down**0.5 + ease
    ring = np.broadcast_arrays(wide * np.sin(around), -length * down, deep * np.cos(around))
    return np.stack(ring, -1) + fit.joints[0]


def volumes(move, places):
    """The factor by which `move` scales space at each place."""
    return np.linalg.det(np.stack([move(places + step) - move(places) for step in np.eye(3) / 500], 1) * 500)


@pytest.mark.parametrize("seed", range(6))
def test_no_step_turns_a_skirt_inside_out_nor_does_undoing_one(seed):
    rng, body = np.random.default_rng(seed), FittedBody.of(standing()[2], BODY)
    hem_m, shown_m = rng.uniform(-0.8, -0.3, 2)
    sway = Sway.of(body, hem_m, body.areas * (body.bare_rest[:, 1] < max(hem_m, shown_m)))
    swing, bends = rng.uniform(-0.4, 0.4), {}
    for side, sign in (("left", 1), ("right", -1)):
        bends[f"{side}_hip"] = (sign * swing - 0.1, 0, sign * rng.uniform(0, 0.2))
        bends[f"{side}_knee"] = (rng.uniform(0, 0.5), 0, 0)
    step = posed(body.pose.rest_joints, bends)

    def walked(places):
        return pose(np.tensordot(sway.weights_at(places), step.transforms, 1), places)

    places = rng.uniform((-0.3, hem_m, -0.2), (0.3, -0.15, 0.2), (2000, 3))
    assert volumes(walked, places).min() > 0
    assert volumes(lambda points: sway.gathered(points, step), walked(places)).min() > 0
    legs = body.bare_rest[abs(body.bare_rest[:, 1] - hem_m + 0.03) < 0.03]
    assert np.median(np.linalg.norm(sway.gathered(walked(legs), step) - legs, axis=1)) < 0.015


def test_a_skirt_stays_whole_and_around_the_legs_in_a_stride():
    whole, rest, fit = standing()
    scan = with_objects(whole, skirt := tube(skirt_rings(fit)))
    character = bind_scan(scan, fit, BODY).character
    assert np.array_equal(character.faces, scan.faces)
    check_lies_on_scan(character, scan, fit)

    skin, cloth = np.split(striding(character, fit), [len(whole.points)])
    cloth = trimesh.Trimesh(cloth, skirt.faces, process=False)
    assert cloth.edges_unique_length.max() < 0.12
    cloth = cloth.subdivide_to_size(0.01)
    thighs = skin[abs(rest[:, 1] - fit.rest_joints[0, 1] + 0.25) < 0.15]
    nearest = cKDTree(cloth.triangles_center).query(thighs)[1]
    assert (((thighs - cloth.triangles_center[nearest]) * cloth.face_normals[nearest]).sum(1) < 0).all()


@pytest.mark.parametrize("from_x", [-9, 0.25])
def test_what_is_marked_rigid_of_a_skirt_follows_its_bone_alone(from_x):
    whole, _, fit = standing()
    scan = with_objects(whole, tube(skirt_rings(fit, 0.7)))
    marked = np.flatnonzero(is_marked := scan.points[:, 0] > from_x)
    character = bind_scan(scan, fit, BODY, Marks(rigid=is_marked - 1)).character
    assert weight_on(character, "pelvis")[np.isin(character.source, marked)].min() > 0.999


def test_the_inside_of_a_long_skirt_stays_inside_it_in_a_stride():
    whole, _, fit = standing()
    outside, inside = skirt_rings(fit, 0.7, 0.004), skirt_rings(fit, 0.7)
    scan = with_objects(whole, tube(np.vstack([outside, inside[::-1]])))
    character = bind_scan(scan, fit, BODY).character
    outside, inside = striding(character, fit)[character.source >= len(whole.points)].reshape(
        2, ROWS, COLUMNS, 3
    )
    normals = tube(outside).vertex_normals.reshape(outside.shape)
    assert (((outside - inside[::-1]) * normals).sum(-1) > 0).mean() > 0.999


@pytest.mark.parametrize("held", [True, False])
def test_a_flap_hangs_down_at_rest_if_a_hand_held_it_out(held):
    whole, _, fit = standing()
    rings, (rows, columns) = skirt_rings(fit), np.indices((ROWS, COLUMNS))
    rings[..., 0] += 0.16 * np.exp(-(((rows - 14) / 6) ** 2) - ((columns - COLUMNS // 4) / 4) ** 2)
    scan = with_objects(whole, tube(rings))
    tip = len(whole.points) + 14 * COLUMNS + COLUMNS // 4
    finger = cKDTree(whole.points).query(fit.joints[SMPLH_NAMES.index("left_middle3")])[1]
    if held:
        scan = Scan(scan.points, np.vstack([scan.faces, (tip, tip + 1, finger)]))

    character = bind_scan(scan, fit, BODY).character
    check_lies_on_scan(character, scan, fit)
    cloth = character.rest[character.source >= len(whole.points), 0]
    assert (cloth.max() < 0.07 - cloth.min()) == held


def test_a_seated_gown_parts_from_its_seat_whole_and_gets_a_back():
    truth = person(posture("on a chair", "A", "A"))
    x, y, _ = truth.rest.T
    legs, floor = (y < 0) & (abs(x) < 0.3), truth.vertices[:, 1].min()
    parts = [truth.vertices[legs & (y > -0.5)], truth.vertices[legs & (y < -0.42)]]
    lap, fall = (
        trimesh.convex.convex_hull(
            (part[:, None] + 0.025 * np.vstack([np.eye(3), -np.eye(3)])).reshape(-1, 3)
        )
        for part in parts
    )
    top, back = lap.bounds[0, 1] + 0.06, truth.vertices[:, 2].min()
    seat = trimesh.creation.box(bounds=[[-0.35, floor, back - 0.1], [0.35, top, fall.bounds[0, 2] + 0.04]])
    trunk = trimesh.Trimesh(truth.vertices, truth.faces[(~legs | (y > -0.03))[truth.faces].all(1)])
    solids = []
    for solid, others in ((lap, (fall, seat)), (fall, (lap, seat)), (seat, (lap, fall))):
        points, faces = trimesh.remesh.subdivide_to_size(solid.vertices, solid.faces, 0.03)
        for planes in (ConvexHull(other.vertices).equations for other in others):
            faces = faces[(points[faces].mean(1) @ planes[:, :3].T + planes[:, 3]).max(1) > 0]
        solids.append(trimesh.Trimesh(points, faces))
    scan = with_objects(Scan(np.array(trunk.vertices), np.array(trunk.faces)), *solids)

    fit = register(truth.mesh(), Options(fingers=True, unit="m")).best
    character = bind_scan(scan, fit, BODY).character
    in_front = np.flatnonzero(scan.points[:, 2] > fall.bounds[0, 2] + 0.08)
    assert np.isin(in_front, character.source).mean() > 0.95
    assert not np.isin(np.flatnonzero(scan.points[:, 2] < back - 0.05), character.source).any()
    x, y, z = (character.rest[character.source < 0] - fit.rest_joints[0]).T
    behind = abs(y + 0.3) < 0.04
    assert z[behind & (abs(x) < 0.02)].max() < z[behind].min() + 0.03
