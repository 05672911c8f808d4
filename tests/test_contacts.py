from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.contacts import compare, played
from odin_engine.body.asset import load_body
from odin_engine.motion.actor import Actor
from odin_engine.motion.contacts.lock import lock_contacts
from odin_engine.motion.files import read_motion, write_motion
from odin_engine.motion.motion import Motion

CLIPS = sorted((Path(__file__).resolve().parents[2] / "shared/bvh").glob("*.bvh"))
RATE, FRAMES = 30, 60
WAVE = np.sin(np.linspace(0, 4 * np.pi, FRAMES))


def clip_of(actor, pitch, pelvis_m, **bends):
    """Degrees about each joint's axes, for the left side and mirrored for the right."""
    poses = np.zeros((FRAMES, len(actor.names), 3))
    poses[:, 0, 0] = np.radians(90 + pitch)
    for joint, angles in bends.items():
        turns = Rotation.from_euler(
            "xyz", np.column_stack(np.broadcast_arrays(*angles, WAVE)[:3]), degrees=True
        )
        poses[:, actor.names.index(f"left_{joint}")] = turns.as_rotvec()
        poses[:, actor.names.index(f"right_{joint}")] = turns.as_rotvec() * (1, -1, -1)
    return Motion(actor.names, poses, np.column_stack(np.broadcast_arrays(*pelvis_m, WAVE)[:3]), RATE)


def part(body, *joints):
    return (sum(body.weights[:, body.joint_names.index(joint)] for joint in joints) > 0.4).numpy()


def fastest(places):
    return RATE * np.linalg.norm(np.diff(places, axis=0), axis=-1).max()


@pytest.mark.skipif(not CLIPS, reason="needs the folder `shared` beside the checkout")
@pytest.mark.parametrize("legs", [0.8, 1.2])
@pytest.mark.parametrize("path", CLIPS, ids=lambda path: path.stem)
def test_captured_feet_stay_planted_on_legs_of_another_length(path, legs):
    loose, (_, slide_cm_s, gap_cm, depth_cm, jerk), _ = compare(path, legs, RATE)
    assert slide_cm_s < 1 < loose[1] and gap_cm < 1 < loose[2] and depth_cm < 0.5
    assert jerk < loose[4] + 5


@pytest.mark.parametrize("hands", [False, True])
@pytest.mark.parametrize("error_m", [-0.07, 0.05])
def test_a_push_up_has_its_hands_and_toes_on_the_floor(hands, error_m):
    body = load_body(hands)
    actor, bend = Actor.of(body), 50 + 30 * WAVE
    clip = clip_of(
        actor, 76 + 2 * WAVE, (0, 0, 0), shoulder=(0, bend / 2 - 90, 0), elbow=(0, -bend, 0), ankle=(0, 0, 0)
    )
    places = actor.posed(clip).places_m
    # The feet are down, and the body is tilted about them until the wrists are off by the error.
    toes, wrist = places["left_foot"], places["left_wrist"]
    tilt = Rotation.from_euler("x", np.arcsin((wrist - toes)[:, 2:] / 1.3 - error_m / 1.3 + 0.02))
    poses = clip.poses.copy()
    poses[:, 0] = (tilt * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
    clip = replace(clip, poses=poses, pelvis_m=(0, 0, 0.05) - tilt.apply(toes) * (0, 1, 1))
    assert abs(actor.posed(clip).places_m["left_wrist"][:, 2].mean() - 0.03 - error_m) < 0.02

    vertices, joints = played(body, lock_contacts(clip, actor, RATE))
    hand = part(body, "left_wrist", *(name for name in body.joint_names[22:] if name.startswith("left")))
    for skin in (hand, part(body, "left_ankle", "left_foot")):
        assert np.abs(vertices[:, skin, 2].min(axis=1)).max() < 0.01
    assert vertices[:, hand, 2].max() < 0.08
    assert fastest(joints[:, [actor.names.index(name) for name in ("left_wrist", "right_foot")]]) < 0.01
    assert np.ptp(joints[:, actor.names.index("neck"), 2]) > 0.04


@pytest.mark.parametrize("error_m", [-0.03, 0.04])
def test_kneeling_keeps_the_knees_still_and_on_the_floor(error_m):
    body = load_body()
    actor = Actor.of(body)
    clip = clip_of(
        actor, 0, (0, 0, 0), hip=(-10 - 8 * WAVE, 0, 0), knee=(110 + 8 * WAVE, 0, 0), ankle=(50, 0, 0)
    )
    knee = actor.posed(clip).places_m["left_knee"]
    clip = replace(clip, pelvis_m=(0, 0, 0.05 + error_m) - knee * (0, 0.6, 1))
    assert fastest(actor.posed(clip).places_m["left_knee"]) > 0.1
    vertices, joints = played(body, lock_contacts(clip, actor, RATE))
    assert fastest(joints[:, [4, 5]]) < 0.01
    front = part(body, "left_knee", "left_hip") & (np.abs(actor.skin_m[:, 1] - actor["left_knee"][1]) < 0.1)
    assert np.abs(vertices[:, front, 2].min(axis=1)).max() < 0.015 and vertices[..., 2].min() > -0.015


@pytest.mark.parametrize("flight_s", [0.25, 0.7])
def test_a_jump_stays_a_jump(flight_s):
    actor, times = Actor.of(load_body()), np.arange(FRAMES) / RATE - 1
    arc = (9.81 / 2 * (flight_s**2 / 4 - times**2)).clip(min=0)
    clip = actor.grounded(clip_of(actor, 0, (0, 0, arc), hip=(-15, 0, 0), knee=(30, 0, 0), ankle=(-15, 0, 0)))
    heights = actor.posed(lock_contacts(clip.raised(0.03), actor, RATE)).places_m["left_ankle"][:, 2]
    assert np.abs(heights - actor["left_ankle"][1] - arc).max() < 0.01


def test_a_clip_on_a_platform_stays_up_there():
    actor = Actor.of(load_body())
    clip = actor.grounded(clip_of(actor, 0, (0.02 * WAVE, 0, 0), knee=(20, 0, 0), hip=(-20, 0, 0))).raised(
        0.5
    )
    ankle = actor.posed(lock_contacts(clip, actor, RATE)).places_m["left_ankle"]
    assert fastest(ankle) < 0.01 and abs(ankle[0, 2] - 0.5 - actor["left_ankle"][1]) < 0.01


@pytest.mark.parametrize("frames", [1, 2, 3, 40])
@pytest.mark.parametrize("seed", range(3))
def test_any_clip_stays_finite_and_near_where_it_was(frames, seed):
    actor, rng = Actor.of(load_body(hands=True)), np.random.default_rng(seed)
    poses = rng.normal(0, 0.7, (1, 52, 3)) + rng.normal(0, 0.01, (frames, 52, 3)).cumsum(axis=0)
    clip = actor.grounded(Motion(actor.names, poses, np.zeros((frames, 3)), RATE))
    locked = lock_contacts(clip, replace(actor, skin_m=None) if seed else actor, RATE)
    assert np.isfinite(locked.poses).all() and np.abs(locked.pelvis_m - clip.pelvis_m).max() < 0.5


def test_a_file_knows_whether_it_was_written_for_this_body(tmp_path):
    actor = Actor.of(load_body())
    write_motion(tmp_path / "clip.npz", clip_of(actor, 0, (0, 0, 1)), actor)
    assert read_motion(tmp_path / "clip.npz", actor).is_for_actor
    assert not read_motion(tmp_path / "clip.npz", replace(actor, rest_m=1.1 * actor.rest_m)).is_for_actor


def test_high_heels_stand_on_heel_and_toes():
    body = load_body()
    bare = Actor.of(body)
    spikes = np.array([bare[f"{side}_ankle"] * (1, 0, 1) - (0, 0.07, 0.03) for side in ("left", "right")])
    actor = replace(bare, skin_m=np.vstack([bare.skin_m, spikes]))
    clip = actor.grounded(clip_of(actor, 0, (0, 0, 0), hip=(-10, 0, 0), knee=(20, 0, 0), ankle=(-10, 0, 0)))
    locked = lock_contacts(clip, actor, RATE)
    posed = actor.posed(locked)
    spike = posed.places_m["left_ankle"] + posed.turns["left_ankle"] @ (spikes[0] - actor["left_ankle"])
    assert np.abs(spike[:, 2]).max() < 0.002 and abs(played(body, locked)[0][..., 2].min()) < 0.003
