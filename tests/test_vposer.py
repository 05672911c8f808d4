"""VPoser from stand-in checkpoints: random weights in the real layouts."""

import sys
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pytest
import torch
from human_body_prior.train.vposer_smpl import ContinousRotReprDecoder, VPoser
from torch import nn

from odin_engine import OdinError, Options, register, sample_scan
from odin_engine.body.asset import CPU
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.fitting.prior import load_prior
from odin_engine.geometry.rotations import to_matrix
from odin_engine.linking.vposer import VPoserPrior, load_vposer

POSES = 0.5 * torch.arange(5 * 63.0).square().sin().view(5, 21, 3)


def trained(network):
    """With statistics in its batch norms, as training leaves them."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm1d):
            for values in (layer.running_mean, layer.running_var, layer.weight.data, layer.bias.data):
                values.uniform_(0.3, 1.2)
    return network.eval().requires_grad_(False)


@pytest.fixture
def v1(tmp_path):
    torch.manual_seed(0)
    network = trained(VPoser(512, 32, [1, 21, 3]))
    path = tmp_path / "vposer_v1_0" / "snapshots" / "TR00_E096.pt"
    path.parent.mkdir(parents=True)
    torch.save(network.state_dict(), path, _use_new_zipfile_serialization=False)
    return network, path


def test_v1_is_evaluated_as_human_body_prior_does(v1, tmp_path):
    theirs, ours = v1[0], load_vposer(tmp_path, CPU)
    codes = theirs.encode(POSES).mean
    assert torch.allclose(ours.encode(to_matrix(POSES)), codes, atol=1e-5)
    assert torch.allclose(ours.decode(codes), theirs.decode(codes).view(5, 21, 3, 3), atol=1e-4)


@pytest.mark.parametrize("zipped", [True, False], ids=["archive", "legacy, as released"])
def test_v2_is_read_from_a_lightning_checkpoint(tmp_path, zipped):
    """The human-body-prior on PyPI has no v2, so its layers are set out here in their published order."""
    torch.manual_seed(0)
    head = nn.ModuleDict({"mu": nn.Linear(512, 32), "logvar": nn.Linear(512, 32)})
    encoder = [nn.Flatten(), nn.BatchNorm1d(63), nn.Linear(63, 512), nn.LeakyReLU(), nn.BatchNorm1d(512)]
    encoder = nn.Sequential(*encoder, nn.Dropout(), nn.Linear(512, 512), nn.Linear(512, 512), head)
    decoder = [nn.Linear(32, 512), nn.LeakyReLU(), nn.Dropout(), nn.Linear(512, 512), nn.LeakyReLU()]
    decoder = nn.Sequential(*decoder, nn.Linear(512, 126), ContinousRotReprDecoder())
    network = trained(nn.ModuleDict({"encoder_net": encoder, "decoder_net": decoder}))
    lightning = ModuleType("pytorch_lightning")
    lightning.ModelCheckpoint = type("ModelCheckpoint", (), {"__module__": lightning.__name__})
    stored = {
        "state_dict": network.state_dict(prefix="vp_model."),
        "callbacks": {lightning.ModelCheckpoint: {"best_model_score": np.float64(0.03)}},
    }
    with patch.dict(sys.modules, pytorch_lightning=lightning):
        torch.save(
            stored, tmp_path / "V02_05_epoch=13_val_loss=0.03.ckpt", _use_new_zipfile_serialization=zipped
        )

    ours, codes = load_vposer(tmp_path, CPU), head["mu"](encoder[:-1](POSES))
    assert torch.allclose(ours.encode(to_matrix(POSES)), codes, atol=1e-5)
    assert torch.allclose(ours.decode(codes), decoder(codes).view(5, 21, 3, 3), atol=1e-4)


def test_the_springs_pull_down_the_gradient(v1):
    built_in = load_prior(SMPLH_NAMES, CPU)
    prior = VPoserPrior(load_vposer(v1[1], CPU), built_in)
    angles = (0.3 * torch.arange(2 * 156.0).sin()).view(2, 52, 3).requires_grad_()
    flat = angles[:, 1:].flatten(1)
    hands = (flat - built_in.mean)[:, 63:]
    energy = (
        prior.residuals(flat[:, :63]).square().sum() + (hands @ built_in.precision[63:, 63:] * hands).sum()
    )
    (energy / 2).backward()
    hessian, pull = prior.springs(angles.detach())
    gradient = angles.grad[:, 1:].flatten(1)
    for part in (slice(63), slice(63, None)):
        assert (pull + gradient)[:, part].norm() < 0.1 * gradient[:, part].norm()
    assert torch.linalg.eigvalsh(hessian).min() > 0


def test_the_surprise_has_a_gradient_at_the_zero_pose(v1):
    """The paper's refinement descends it, from angles that may be exactly zero."""
    angles = torch.zeros(1, 52, 3, requires_grad=True)
    VPoserPrior(load_vposer(v1[1], CPU), load_prior(SMPLH_NAMES, CPU)).surprise(angles).backward()
    assert 0 < angles.grad.norm() < torch.inf


def test_a_registration_feels_the_prior(v1):
    # Random weights would decode to a knot, so this one decodes to the zero pose.
    network, path = v1
    network.bodyprior_dec_out.weight.zero_()
    network.bodyprior_dec_out.bias.copy_(torch.eye(3, 2).flatten().repeat(21))
    torch.save(network.state_dict(), path)
    ours, theirs = (register(sample_scan(), Options("fast", vposer=file)).best for file in (None, path))
    assert 1e-4 < np.linalg.norm(ours.joints - theirs.joints, axis=1).mean() < 0.02


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_cannot_run_code(tmp_path, zipped):
    class Eager:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Eager()}, tmp_path / "eager.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(OdinError, match="not one of VPoser"):
        load_vposer(tmp_path / "eager.pt", CPU)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("share", [0, 0.0001, 0.5])
def test_a_cut_off_checkpoint_is_named_as_that(v1, zipped, share):
    network, path = v1
    torch.save(network.state_dict(), path, _use_new_zipfile_serialization=zipped)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(OdinError, match="cut off"):
        load_vposer(path, CPU)


def test_a_vposer_of_another_skeleton_is_refused(tmp_path):
    torch.save(VPoser(16, 8, [1, 23, 3]).state_dict(), tmp_path / "other.pt")
    with pytest.raises(OdinError, match="not a whole VPoser for 21 joints"):
        load_vposer(tmp_path, CPU)
