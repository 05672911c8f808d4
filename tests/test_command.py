import re
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from people import person
from PIL import Image

from odin_engine.cli import main
from odin_engine.commands.outputs import output_paths
from odin_engine.formats.atomic import write_whole


@pytest.fixture(scope="module")
def cloud():
    return trimesh.PointCloud(person().cloud())


def test_a_bad_file_does_not_stop_the_others(tmp_path, cloud, capsys):
    cloud.export(tmp_path / "größe 1.ply")
    (tmp_path / "cut.ply").write_bytes((tmp_path / "größe 1.ply").read_bytes()[:999])
    scans = [str(tmp_path / name) for name in ("cut.ply", "missing.obj", "größe 1.ply")]
    assert main(["register", *scans, "--out", str(tmp_path / "out"), "--skin", "--quality", "fast"]) == 1
    errors = capsys.readouterr().err
    assert "cut.ply" in errors and "missing.obj" in errors
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["größe 1.npz"]
    result = np.load(tmp_path / "out" / "größe 1.npz")
    assert result["format_version"] == 1 and result["joint_frames"].shape == (52, 4, 4)
    assert result["scan_rest"].shape == cloud.vertices.shape and result["scan_faces"].shape == (0, 3)


def test_a_folder_is_tracked_in_the_order_of_its_numbers(tmp_path, cloud, capsys):
    for number in (10, 2):
        cloud.export(tmp_path / f"frame{number}.ply")
    assert (
        main(["register", str(tmp_path), "--sequence", "--quality", "fast", "--out", str(tmp_path / "out")])
        == 0
    )
    lines = capsys.readouterr().out.splitlines()
    assert "frame2.npz" in lines[0] and "frame10.npz" in lines[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--height", "175"], "in metres"),
        (["--height", "1.7", "--unit", "m"], "not both"),
        (["--weights", __file__], "does not hold weights"),
    ],
)
def test_bad_options_are_named(tmp_path, capsys, flags, cause):
    assert main(["register", "scan.ply", "--out", str(tmp_path), *flags]) == 1
    assert cause in capsys.readouterr().err


def test_inputs_with_one_stem_get_different_outputs(tmp_path):
    sources = [tmp_path / name for name in ("a/scan.ply", "b/SCAN.obj", "scan-2.ply")]
    assert [path.name for path in output_paths(sources, tmp_path, ".npz")] == [
        "scan.npz",
        "SCAN-3.npz",
        "scan-2.npz",
    ]


def test_stems_that_macos_takes_for_one_get_different_outputs(tmp_path):
    sources = [tmp_path / "caf\u00e9.ply", tmp_path / "cafe\u0301.obj"]
    assert output_paths(sources, tmp_path, ".npz")[1].stem.endswith("-2")


def test_no_input_is_overwritten(tmp_path, cloud, capsys):
    cloud.export(tmp_path / "scan.ply")
    before = (tmp_path / "scan.ply").read_bytes()
    assert main(["resample", str(tmp_path / "scan.ply"), "--out", str(tmp_path), "--overwrite"]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert (tmp_path / "scan.ply").read_bytes() == before


def save_ball(path, radius=1.0):
    path.parent.mkdir(exist_ok=True)
    trimesh.creation.icosphere(2, radius).export(path)
    return path


def odin(*arguments):
    return main(list(map(str, arguments)))


def test_only_an_unchanged_result_of_the_same_input_is_replaced(tmp_path, capsys):
    own, target = save_ball(tmp_path / "a" / "scan.obj"), save_ball(tmp_path / "a" / "scan.ply", 3)

    def is_refused(source, cause):
        before = target.read_bytes()
        status = odin("resample", source, "--out", target.parent)
        return status == 1 and cause in capsys.readouterr().err and target.read_bytes() == before

    assert is_refused(own, "not an unchanged result")
    assert odin("resample", own, "--out", target.parent, "--overwrite") == 0
    assert is_refused(save_ball(tmp_path / "b" / "scan.obj"), "another input")
    folder = (tmp_path / "a").rename(tmp_path / "moved")
    own, target = save_ball(folder / "scan.obj", 2), folder / "scan.ply"
    assert odin("resample", own, "--out", folder) == 0
    assert trimesh.load(target).extents == pytest.approx(4, abs=0.1)
    target.write_bytes(target.read_bytes()[:-1] + b"?")
    assert is_refused(own, "not an unchanged result")


@pytest.mark.parametrize("flags", [[], ["--sequence"]])
def test_a_second_scan_of_one_name_leaves_the_first_ones_fit(tmp_path, cloud, capsys, flags):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        cloud.export(tmp_path / folder / "scan.ply")
    command = ["register", "--quality=fast", *flags, "--out", tmp_path]
    assert odin(*command, tmp_path / "a" / "scan.ply") == 0
    first = (tmp_path / "scan.npz").read_bytes()
    assert odin(*command, tmp_path / "b" / "scan.ply") == 1
    assert "another input" in capsys.readouterr().err
    assert odin(*command, tmp_path / "a" / "scan.ply", "--resume") == 0
    assert (tmp_path / "scan.npz").read_bytes() == first


def test_a_folder_is_shared_among_processes_and_resumed_where_it_has_changed(tmp_path, capsys):
    scans, out = tmp_path / "scans", tmp_path / "out"
    for number in (1, 2, 3):
        save_ball(scans / f"{number}.off", number)
    (scans / "4.off").write_text("OFF")
    assert odin("resample", scans, "--out", out, "--processes", 2) == 1
    assert "4.off is damaged" in capsys.readouterr().err
    assert [trimesh.load(out / f"{n}.ply").extents[0].round() for n in (1, 2, 3)] == [2, 4, 6]

    def made(*flags):
        assert odin("resample", scans, "--out", out, "--resume", *flags) == 0
        return re.findall(r"(\d)\.ply:", capsys.readouterr().out)

    save_ball(scans / "2.off", 20)
    save_ball(scans / "4.off")
    assert made() == ["2", "4"]
    assert made() == []
    assert made("--ratio", 0.5) == ["1", "2", "3", "4"]


def test_named_columns_and_a_textures_colours_reach_the_result(tmp_path, capsys):
    ball = trimesh.creation.icosphere(2)
    np.savetxt(tmp_path / "table.csv", ball.vertices * (1, 2, 3), delimiter=",", header="a,b,c")
    ball.visual = trimesh.visual.TextureVisuals(
        ball.vertices[:, :2], image=Image.new("RGB", (2, 2), (9, 99, 199))
    )
    ball.export(tmp_path / "textured.obj")
    command = ["resample", tmp_path / "table.csv", tmp_path / "textured.obj", "--out", tmp_path]
    assert odin(*command) == 1 and "--columns" in capsys.readouterr().err
    assert odin(*command, "--columns", "c,b,a") == 0
    assert trimesh.load(tmp_path / "table.ply").extents == pytest.approx([6, 4, 2], abs=0.2)
    assert (trimesh.load(tmp_path / "textured.ply").colors[:, :3] == (9, 99, 199)).all()


@pytest.mark.parametrize(
    ("command", "result"), [(["register", "--quality=fast"], "a.npz"), (["resample"], "a.ply")]
)
def test_a_disk_that_fills_leaves_the_old_result(tmp_path, cloud, capsys, command, result):
    resource = pytest.importorskip("resource")
    trimesh.PointCloud(cloud.vertices[:2000]).export(tmp_path / "a.ply")
    (out := tmp_path / "out").mkdir()
    (out / result).write_text("old")
    arguments = [*command, str(tmp_path / "a.ply"), "--out"]
    # Loading the models writes temporary files, which the limit is not meant for.
    assert main([*arguments, str(tmp_path / "roomy")]) == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        status = main([*arguments, str(out), "--overwrite"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and f"File too large: '{out / result}'" in capsys.readouterr().err
    assert [path.read_text() for path in out.iterdir()] == ["old"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(OSError), write_whole(tmp_path / "result") as file:
        file.write(b"half")
        raise OSError("No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_help_loads_no_torch_and_registration_loads_no_training():
    program = """
import contextlib, sys, odin_engine.cli
with contextlib.suppress(SystemExit):
    odin_engine.cli.main(["--help"])
assert "torch" not in sys.modules
from odin_engine import register, register_sequence, resample, read_scan
assert not [name for name in sys.modules if name == "bpy" or name.startswith("odin_engine.training")]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_registering_imports_nothing_that_only_linking_or_binding_needs():
    script = "import sys, odin_engine.pipeline.batches; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "odin_engine.pipeline.method" in imported.stdout.split()
    assert not {"smplfitter", "odin_engine.linking", "odin_engine.rigging"} & set(imported.stdout.split())
