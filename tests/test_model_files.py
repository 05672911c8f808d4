"""Reading SMPL, SMPL-H and SMPL-X files, all of them stand-ins."""

import pickle

import numpy as np
import pytest
import torch
from smplfitter.common import initialize
from stand_ins import model_arrays, smplx_body, write_model

from odin_engine import OdinError
from odin_engine.body.asset import CPU
from odin_engine.geometry.rotations import to_matrix
from odin_engine.linking.finding import find_model
from odin_engine.linking.smpl_files import read_model, without_face

MM = 0.001
SMPL_1_1 = "basicmodel_neutral_lbs_10_207_0_v1.1.0.pkl"


@pytest.mark.parametrize(
    ("file", "directions", "betas", "name"),
    [
        ("basicModel_f_lbs_10_207_0_v1.0.0.pkl", 10, 10, "smpl_female"),
        (SMPL_1_1, 300, 300, "smpl_neutral"),
        ("SMPLH_male.pkl", 10, 10, "smplh_male"),
        ("female/model.npz", 16, 10, "smplh_female"),
        ("SMPLX_NEUTRAL.npz", 400, 16, "smplx_neutral"),
        ("SMPLX_MALE.pkl", 20, 10, "smplx_male"),
    ],
)
def test_each_layout_poses_as_smplx_does(tmp_path, file, directions, betas, name):
    arrays = model_arrays.__wrapped__(name.split("_")[0], directions)
    path = write_model(tmp_path / file, arrays)
    body, rng = read_model(path, betas, CPU), np.random.default_rng(0)
    path.unlink()
    poses, shape = rng.normal(0, 0.4, (len(body.parents), 3)), rng.normal(0, 1, betas)
    posed = body.posed(to_matrix(torch.tensor(poses).float()), torch.tensor(shape).float())
    vertices, joints = smplx_body(arrays, poses, shape)
    assert body.name == name
    assert abs(posed.vertices.numpy() - vertices).max() < 0.01 * MM
    assert abs(posed.joints.numpy() - joints).max() < 0.01 * MM


def test_the_stand_in_pickles_are_what_smplfitter_reads(tmp_path):
    arrays = model_arrays("smplh")
    write_model(tmp_path / "SMPLH_male.pkl", arrays)
    np.save(tmp_path / "kid_template.npy", 0 * arrays["v_template"])
    theirs = initialize("smplh", "male", str(tmp_path))
    ours = read_model(tmp_path / "SMPLH_male.pkl", 10, CPU)
    assert np.allclose(theirs.shapedirs, ours.shape_directions, atol=1e-7)
    assert np.allclose(theirs.J_template, ours.joint_template, atol=1e-6)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_model_saved_again_by_python_3_is_the_same_model(tmp_path, protocol):
    official = write_model(tmp_path / SMPL_1_1, model_arrays("smpl"))
    (tmp_path / "again.pkl").write_bytes(pickle.dumps(model_arrays("smpl"), protocol))
    assert read_model(tmp_path / "again.pkl", 10, CPU).digest == read_model(official, 10, CPU).digest


def test_smplx_without_its_face_joints_is_the_same_body(tmp_path):
    body = read_model(write_model(tmp_path / "SMPLX_MALE.npz", model_arrays("smplx", 20)), 10, CPU)
    poses = 0.3 * torch.arange(165.0).sin().view(55, 3)
    poses[22:25] = 0
    whole = body.posed(to_matrix(poses), torch.ones(10))
    less = without_face(body).posed(to_matrix(torch.cat([poses[:22], poses[25:]])), torch.ones(10))
    assert (whole.vertices - less.vertices).abs().max() < 0.01 * MM


def test_a_pickle_cannot_run_code(tmp_path):
    class Eager:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "model.pkl").write_bytes(pickle.dumps({"f": Eager()}))
    with pytest.raises(OdinError, match=r"asks to run _?io\.open"):
        read_model(tmp_path / "model.pkl", 10, CPU)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("file", ["SMPL_MALE.pkl", "SMPL_MALE.npz"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_cut_off_file_is_named_as_that(tmp_path, file, share):
    path = write_model(tmp_path / file, model_arrays("smpl"))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(OdinError, match=f"{file} cannot be the body model. It is cut off"):
        read_model(path, 10, CPU)


@pytest.mark.parametrize(
    ("key", "spoil", "message"),
    [
        ("posedirs", None, "has no posedirs"),
        ("kintree_table", lambda tree: tree[:, :16], "skeleton of 16 joints"),
        ("weights", lambda weights: weights[1:], "weights has the shape"),
        ("v_template", lambda points: points * np.nan, "v_template holds NaN"),
        ("f", lambda faces: faces + 1, "f refers to rows"),
        ("shapedirs", lambda directions: directions[..., :4], "has 4 betas, and 10 were asked for"),
    ],
)
def test_a_wrong_model_is_refused_with_the_cause(tmp_path, key, spoil, message):
    arrays = dict(model_arrays("smpl"))
    whole = arrays.pop(key)
    path = write_model(tmp_path / "model.npz", arrays | ({key: spoil(whole)} if spoil else {}))
    with pytest.raises(OdinError, match=message):
        read_model(path, 10, CPU)


def test_expressions_are_not_taken_for_betas(tmp_path):
    with pytest.raises(OdinError, match="has 10 betas, and 16"):
        read_model(write_model(tmp_path / "SMPLX_MALE.npz", model_arrays("smplx", 20)), 16, CPU)


def download(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return folder


@pytest.mark.parametrize(
    ("files", "gender"),
    [
        ((f"smpl/models/{SMPL_1_1}", "smpl/models/basicmodel_m_lbs_10_207_0_v1.1.0.pkl"), None),
        (("basicmodel_m_lbs_10_207_0_v1.0.0.pkl", "basicModel_f_lbs_10_207_0_v1.0.0.pkl"), "male"),
        (("male/model.npz", "female/model.npz", "neutral/model.npz"), "male"),
        (("models/SMPLH_female.pkl", "models/MANO_LEFT.pkl", "__MACOSX/._SMPLH_female.pkl"), None),
        (("smplx/SMPLX_FEMALE.npz", "smplx/SMPLX_FEMALE.pkl", "smplx/SMPLX_MALE.npz"), "female"),
    ],
)
def test_the_model_is_found_in_a_download(tmp_path, files, gender):
    assert find_model(download(tmp_path, *files), gender) == tmp_path / files[0]


@pytest.mark.parametrize(
    ("files", "named", "gender", "message"),
    [
        ((), "gone", None, "There is no file or folder"),
        (("notes.txt",), "", None, "There is no body model in the folder"),
        (("models.zip",), "models.zip", None, "Unpack it"),
        (("SMPL_MALE.pkl", "SMPL_FEMALE.pkl"), "", None, "Name one of: SMPL_FEMALE.pkl, SMPL_MALE.pkl"),
        (("SMPL_MALE.pkl", "SMPL_FEMALE.pkl"), "", "neutral", "no neutral body model, only female and male"),
    ],
)
def test_a_download_with_no_clear_model_says_why(tmp_path, files, named, gender, message):
    with pytest.raises(OdinError, match=message):
        find_model(download(tmp_path, *files) / named, gender)
