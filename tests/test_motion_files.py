import re
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
from blender.bvh_samples import bvh_text
from scipy.spatial.transform import Rotation

from odin_engine.body.asset import load_body
from odin_engine.errors import OdinError, OdinWarning
from odin_engine.motion.actor import Actor
from odin_engine.motion.files import ModelShape, add_on_rate, read_motion, write_motion
from odin_engine.motion.motion import SMPLX_NAMES, Motion
from odin_engine.training.clips import load_clips

ACTOR = Actor.of(load_body(hands=True))
POSES = np.random.default_rng(0).normal(0, 0.4, (5, 52, 3))
CLIP = Motion(ACTOR.names, POSES, np.linspace((0, 0, 1), (1, 2, 1.5), 5), 30.0)


def read_bvh(tmp_path, text, encoding="utf-8"):
    (tmp_path / "clip.BVH").write_bytes(text.encode(encoding))
    return read_motion(tmp_path / "clip.BVH", ACTOR)


def read_npz(tmp_path, **entries):
    np.savez(tmp_path / "clip.npz", **entries)
    return read_motion(tmp_path / "clip.npz", ACTOR)


def unreal_name(name):
    side, bone = re.fullmatch("(Left|Right|)(.*)", name).groups()
    words = {"UpLeg": "thigh", "Leg": "calf", "ToeBase": "ball", "Shoulder": "clavicle", "Arm": "upperarm"}
    return (words | {"ForeArm": "lowerarm", "Hips": "pelvis"}).get(bone, bone) + (
        side and f"_{side[0].lower()}"
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + bvh_text().replace("\n", " \r\n\r\n").replace(" ", "\t"),
        bvh_text().replace("\n{", " {").replace("End Site", "End site"),
        bvh_text(positions_everywhere=True),
        bvh_text(rename=lambda name: f"mixamorig:{name}"),
        bvh_text(rename=lambda name: f"Bip01 {name.replace('Left', 'L ').replace('Right', 'R ')}"),
        bvh_text(rename=unreal_name),
        bvh_text(rename=lambda name: f"eric_{name}_{crc32(name.encode())}"),
    ],
    ids=["windows", "braces", "six channels", "mixamo", "biped", "unreal", "sketchfab"],
)
def test_bvh_reads_the_same_however_it_was_saved(tmp_path, text):
    plain, other = read_bvh(tmp_path, bvh_text()), read_bvh(tmp_path, text)
    assert np.allclose(other.poses, plain.poses) and np.allclose(other.pelvis_m, plain.pelvis_m)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a BVH file"),
        (bvh_text().replace("Frames: 13", "Frames: 20"), "13 of its 20 frames"),
        (bvh_text()[:-40], "damaged"),
        (bvh_text().replace("}", "", 1), "braces"),
        (bvh_text().replace("3 Zrotation", "2", 1), "channels"),
        (bvh_text().replace("103.0000", "nan"), "Frame 1 .* NaN"),
        (bvh_text(rename=lambda name: name.replace("Head", "Kopf")), "for: head.*Kopf"),
    ],
    ids=["empty", "short", "cut", "braces", "channels", "nan", "unknown"],
)
def test_bad_bvh_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(OdinError, match=message):
        read_bvh(tmp_path, text)


def test_archives_of_other_tools_need_only_poses(tmp_path):
    for poses in (
        POSES,
        POSES.reshape(5, -1).astype(np.float16),
        POSES[:, :22],
        POSES[:, :24].reshape(5, 72),
    ):
        motion = read_npz(tmp_path, poses=poses, pickled=np.array([{}]))
        assert np.allclose(motion.poses[:, :22], POSES[:, :22], atol=1e-3) and motion.rate is None
    assert read_npz(tmp_path, poses=POSES[0].ravel(), trans=np.zeros(3), fps=[25]).rate == 25


def test_poses_split_into_parts_read_as_whole_ones(tmp_path):
    flat, trans = POSES.reshape(5, -1), CLIP.pelvis_m
    whole = read_npz(tmp_path, poses=flat, trans=trans)
    amass = {
        "root_orient": flat[:, :3],
        "pose_body": flat[:, 3:66],
        "pose_hand": flat[:, 66:],
        "trans": trans,
    }
    smplx = {"global_orient": POSES[:, :1], "body_pose": POSES[:, 1:22], "transl": trans}
    for entries in (amass, smplx | {"left_hand_pose": POSES[:, 22:37], "right_hand_pose": flat[:, 111:]}):
        split = read_npz(tmp_path, **entries)
        assert np.allclose(split.on_joints(ACTOR.names).poses, whole.poses)
        assert np.allclose(split.pelvis_m, whole.pelvis_m)
    with pytest.warns(OdinWarning, match="left_hand_pose.*stay at rest"):
        assert len(read_npz(tmp_path, **smplx, left_hand_pose=np.ones((5, 12))).names) == 22


def test_the_file_of_split_keys_is_the_start_of_its_clip():
    shared = Path(__file__).resolve().parents[2] / "shared"
    if not shared.is_dir():
        pytest.skip("needs the folder `shared` beside the checkout")
    split, whole = (
        read_motion(shared / name, ACTOR, on_floor=False)
        for name in ("faults/split_pose_keys.npz", "motion/cmu/02_01.npz")
    )
    assert np.allclose(split.poses, whole.poses[:10, :22]) and split.rate == whole.rate
    assert np.allclose(split.pelvis_m, whole.pelvis_m[:10])


def test_rates_for_the_add_ons_keep_every_frame_where_they_can():
    rates = {24: 120, 25: 150, 30: 30, 60: 60, 29.97: 30, 23.976: 30, 59.94: 60, 77: 90, 0.4: 30}
    assert {rate: add_on_rate(rate) for rate in rates} == rates


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"pose_body": np.zeros((4, 63))}, "no `root_orient`"),
        ({"root_orient": np.zeros((4, 3)), "pose_body": np.zeros((3, 63))}, r"`pose_body`.*\(3, 63\)"),
        ({"betas": np.zeros(10)}, "no `poses`"),
        ({"poses": np.zeros((4, 100))}, r"\(4, 100\)"),
        ({"poses": np.zeros((0, 156))}, "no frames"),
        ({"poses": POSES, "trans": np.zeros((2, 3))}, "5 poses but 2 translations"),
        ({"poses": POSES, "fps": 0}, "rate as 0"),
        ({"poses": np.array([{}])}, "damaged"),
    ],
)
def test_bad_archives_are_refused_with_their_cause(tmp_path, entries, message):
    with pytest.raises(OdinError, match=message):
        read_npz(tmp_path, **entries)


@pytest.mark.parametrize("suffix", [".npz", ".smpl"])
@pytest.mark.parametrize("model", ["smpl", "smplh", "smplx"])
def test_each_model_survives_each_format(tmp_path, suffix, model):
    write_motion(tmp_path / f"clip{suffix}", CLIP, ACTOR, model)
    back, kept = read_motion(tmp_path / f"clip{suffix}", ACTOR), 22 if model == "smpl" else 52
    assert np.allclose(back.on_joints(ACTOR.names).poses[:, :kept], POSES[:, :kept], atol=1e-5)
    assert np.allclose(back.pelvis_m, CLIP.pelvis_m, atol=1e-5) and back.rate == 30


def test_a_smpl_file_has_y_up(tmp_path):
    standing = np.zeros((1, 52, 3))
    standing[0, 0, 0] = np.pi / 2
    write_motion(tmp_path / "clip.smpl", Motion(ACTOR.names, standing, np.array([[0, 0, 1.0]]), 30), ACTOR)
    stored = np.load(tmp_path / "clip.smpl")
    assert np.allclose(stored["bodyPose"], 0, atol=1e-6) and stored["bodyTranslation"][0, 1] > 1


def test_betas_go_out_only_for_their_own_model(tmp_path):
    shape = ModelShape("smplx", "female", np.arange(10.0), np.array([0, -0.3, 0]))
    write_motion(tmp_path / "own.npz", CLIP, ACTOR, shape=shape)
    own = np.load(tmp_path / "own.npz")
    assert own["poses"].shape[1] == 3 * len(SMPLX_NAMES) and own["gender"] == "female"
    assert np.array_equal(own["betas"], shape.betas) and np.allclose(
        own["trans"] + shape.pelvis_m, CLIP.pelvis_m
    )
    write_motion(tmp_path / "other.npz", CLIP, ACTOR, "smplh", shape)
    assert not np.load(tmp_path / "other.npz")["betas"].any()


def test_resampling_takes_the_short_way_round():
    poses = np.array([[[0, 0, np.radians(170)]], [[0, 0, np.radians(-170)]]])
    halfway = Motion(("pelvis",), poses, np.zeros((2, 3)), 10).at_rate(20).poses[1, 0]
    assert np.degrees(Rotation.from_rotvec(halfway).magnitude()) == pytest.approx(180)


def test_training_takes_bvh_beside_amass(tmp_path):
    (tmp_path / "walk.bvh").write_text(bvh_text())
    write_motion(tmp_path / "same.npz", read_motion(tmp_path / "walk.bvh", ACTOR), ACTOR)
    np.savez(tmp_path / "shape.npz", betas=np.zeros(16))
    first, second = load_clips(tmp_path)
    assert len(first.angles) == 2 * 13 and first.up[:, 1].min() > 0.8
    assert np.allclose(first.angles, second.angles, atol=1e-4)
