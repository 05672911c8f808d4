import numpy as np
from stand_ins import model_arrays

from .animated import over_frames, save_clip
from .scenes import MM, body_of, farthest, run, world_points
from .test_own_models import links, parameters, preferences, registered  # noqa: F401


def test_a_rig_of_the_users_own_model_animates_and_exports_its_betas(add_on, preferences, tmp_path):  # noqa: F811
    rig = registered(preferences, tmp_path, model_arrays("smplx", 20, None), "SMPLX_FEMALE.npz")
    save_clip(tmp_path / "clip.npz", bend=0.3)
    run("import_motion", filepath=str(tmp_path / "clip.npz"))
    rig.odin_shape[1] += 1
    before = over_frames([3], lambda: world_points(body_of(rig)))[0]
    run("add_controls")
    run("switch_limb", mode="IK")
    # The pose correctives must follow the IK too.
    assert farthest(world_points(body_of(rig)), before) < 0.1 * MM
    rig.pose.bones["left_leg_ik"].location *= 0.5
    before = world_points(body_of(rig))
    run("export_motion", filepath=str(tmp_path / "out.npz"), animation=False)
    out = np.load(tmp_path / "out.npz")
    assert out["poses"].shape == (1, 165) and out["gender"] == "female"
    assert np.allclose(out["betas"] - parameters(add_on, rig).betas, np.eye(10)[1], atol=1e-5)
    run("import_motion", filepath=str(tmp_path / "out.npz"))
    assert farthest(world_points(body_of(rig)), before) < 0.1 * MM
