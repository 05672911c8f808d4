"""Every operator, cancelled at each of its stages, and given rigs and files in a bad state."""

import resource
import subprocess
import time

import bpy
import numpy as np
import pytest

import odin_engine

from .animated import make_rig, save_clip
from .bvh_samples import bvh_text
from .clicks import ESCAPE, Click
from .scenes import body_of, contents, paint, run, select, world_points

pytestmark = pytest.mark.usefixtures("short_ticks")
linux_only = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process")


@pytest.fixture
def rig(add_on):
    """Bound, coloured and animated."""
    rig = make_rig(add_on, skin=True, options={"unit": "M"})
    paint(scan := bpy.data.objects["Scan"], np.full((len(scan.data.vertices), 3), 0.5))
    for frame in (1, 30):
        rig.pose.bones["head"].rotation_quaternion.x += 0.2
        rig.pose.bones["head"].keyframe_insert("rotation_quaternion", frame=frame)
    bpy.context.scene.frame_set(7)
    return rig


@pytest.fixture
def processes(monkeypatch):
    started = []

    class Noted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Noted)
    return started


def state(add_on, folder):
    for each in bpy.context.scene.objects:
        each.update_tag()
    return (
        contents(),
        [world_points(each).tobytes() for each in bpy.context.scene.objects if each.type == "MESH"],
        [each.name for each in bpy.context.selected_objects],
        {path: path.read_bytes() for path in folder.rglob("*")},
        list(add_on.engine.folders.jobs_folder().iterdir()),
    )


def ready(name, rig, folder):
    """Select what the operator needs, and give its options."""
    if name == "retarget_motion":
        source = rig.copy()
        bpy.context.scene.collection.objects.link(source)
        select(rig, source)
    if name == "register_sequence":
        twin = bpy.data.objects["Scan"].copy()
        bpy.context.scene.collection.objects.link(twin)
        select(twin, bpy.data.objects["Scan"])
    save_clip(folder / "clïp.npz")
    if name == "load_result":
        options = odin_engine.Options(quality="fast", skin=True)
        odin_engine.register(odin_engine.sample_scan(), options).save(folder / "clïp.npz")
    return {
        **{
            key: {"filepath": str(folder / "clïp.npz")}
            for key in ("import_motion", "export_motion", "load_result")
        },
        "export_character": {"filepath": str(folder / "héros.fbx")},
        "bake_colours": {"resolution": 64},
        "make_game_character": {"resolution": 64, "triangles": 1000},
        "resample": {"count": 500},
    }.get(name, {})


@pytest.fixture
def replayed(add_on, monkeypatch):
    """The real engine answers each task once. Later jobs get that answer, so no worker has to restart."""
    answers, real = {}, add_on.engine.job.Job

    class Replayed:
        stage, share, notices = "Working", 0.5, ()

        def __init__(self, request):
            self.request = request

        def poll(self):
            if self.request.task not in answers:
                job = real(self.request)
                while (answer := job.poll()) is None:
                    time.sleep(0.02)
                job.close()
                answers[self.request.task] = answer
            return answers[self.request.task]

        def close(self):
            pass

    monkeypatch.setattr(add_on.engine.queue, "Job", Replayed)


@pytest.mark.parametrize(
    "name",
    [
        *("add_sample_scan", "register_scan", "rig_scan", "refine", "choose_hypothesis", "resample"),
        *("register_sequence", "load_result", "naturalise", "import_motion", "retarget_motion"),
        *("export_motion", "bake_colours", "export_character", "make_game_character"),
    ],
)
def test_escape_at_each_stage_leaves_everything_as_it_was(add_on, rig, replayed, processes, tmp_path, name):
    options = ready(name, rig, tmp_path)
    before, tried = state(add_on, tmp_path), set()
    while True:
        clicked = Click(name, quality="FAST", **options)
        stage = next((each.stage for each in clicked.ticks() if each.stage not in tried), None)
        if stage is None:
            break
        tried.add(stage)
        assert clicked.event(ESCAPE) == {"CANCELLED"}
        assert state(add_on, tmp_path) == before, stage
        assert all(each.returncode is not None for each in processes if "--" in each.args)
    assert tried
    assert clicked.outcome == {"FINISHED"}, clicked.said()


def link_from_a_library(rig, folder):
    name, path = rig.name, str(folder / "bibliothèque.blend")
    bpy.data.libraries.write(path, set(bpy.data.objects))
    bpy.data.batch_remove(list(bpy.data.objects))
    with bpy.data.libraries.load(path, link=True) as (offered, linked):
        linked.objects = offered.objects
    for each in linked.objects:
        bpy.context.scene.collection.objects.link(each)
    select(bpy.data.objects[name])


def hide_its_collection(rig, folder):
    hidden = bpy.data.collections.new("Hidden")
    bpy.context.scene.collection.children.link(hidden)
    hidden.objects.link(rig)
    bpy.context.scene.collection.objects.unlink(rig)
    select(rig.children[1])
    hidden.hide_viewport = True


POSES = {"REST", "SCANNED", "MIRROR", "UPRIGHT"}
EXPORTS, SHAPING = {"export_motion", "export_character"}, {"reset_shape", "measure"}
TOOLS = {
    *(POSES | EXPORTS | SHAPING),
    *("add_controls", "pose_hands", "naturalise", "import_motion", "bake_colours", "choose_hypothesis"),
}
SPOILERS = {
    "scaled to zero": (lambda rig, folder: setattr(rig, "scale", (1, 0, 1)), {"UPRIGHT", *EXPORTS, *SHAPING}),
    "mirrored": (lambda rig, folder: setattr(rig, "scale", (-1, 1, 1)), set()),
    "linked from another file": (link_from_a_library, TOOLS - EXPORTS),
    "hidden collection": (hide_its_collection, {"add_controls", "reset_shape", "choose_hypothesis"}),
    "body of .* was removed": (
        lambda rig, folder: bpy.data.objects.remove(body_of(rig)),
        {"SCANNED", "UPRIGHT", "bake_colours", *SHAPING},
    ),
    '"pelvis" was renamed': (
        lambda rig, folder: setattr(rig.data.bones["pelvis"], "name", "Hips"),
        {"bake_colours"},
    ),
    "Switch to Object Mode": (lambda rig, folder: bpy.ops.object.mode_set(mode="EDIT"), TOOLS),
}
"""By the cause that is given: how to spoil a rig, and the tools that must then refuse."""


@pytest.mark.parametrize("cause", SPOILERS)
def test_each_tool_copes_with_a_spoilt_rig_or_says_why_not(rig, tmp_path, cause):
    spoil, refusing = SPOILERS[cause]
    spoil(rig, tmp_path)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "spoilt.blend"), compress=False)
    for tool in sorted(TOOLS):
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "spoilt.blend"))
        name, options = ("set_pose", {"pose": tool}) if tool in POSES else (tool, ready(tool, rig, tmp_path))
        before = contents()
        if tool in refusing:
            with pytest.raises(RuntimeError, match=f"^.*{cause}"):
                run(name, **options)
            assert contents() == before
        else:
            run(name, **options)


@pytest.mark.parametrize("name", ["clip.npz", "clip.smpl", "clip.bvh", "result.npz"])
def test_a_cut_off_file_is_refused_by_name(rig, tmp_path, name):
    path = tmp_path / name
    if name == "clip.bvh":
        path.write_text(bvh_text())
    else:
        run("export_motion", filepath=str(path))
    whole, before = path.read_bytes(), contents()
    for length in (0, 10, len(whole) // 2, len(whole) - 40):
        path.write_bytes(whole[:length])
        with pytest.raises(RuntimeError, match=f'^Error: .*"{name}"'):
            run("load_result" if name == "result.npz" else "import_motion", filepath=str(path))
        assert contents() == before


@linux_only
@pytest.mark.parametrize("name", ["héros.fbx", "héros.glb"])
def test_a_full_disk_keeps_the_character_that_was_exported_before(add_on, rig, processes, tmp_path, name):
    (tmp_path / name).write_bytes(b"earlier")
    before = state(add_on, tmp_path)
    clicked = Click("export_character", filepath=str(tmp_path / name)).until("Starting a second")
    resource.prlimit(processes[-1].pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    assert clicked.finish() == {"CANCELLED"}
    assert "cannot be written" in clicked.said() and "File too large" in clicked.said()
    assert state(add_on, tmp_path) == before


@linux_only
def test_a_full_disk_keeps_the_motion_that_was_exported_before(add_on, rig, tmp_path):
    run("export_motion", filepath=str(tmp_path / "clip.npz"))
    before = state(add_on, tmp_path)
    resource.prlimit(add_on.engine.process.current.process.pid, resource.RLIMIT_FSIZE, (5000, 5000))
    with pytest.raises(RuntimeError, match="cannot be written: File too large"):
        run("export_motion", filepath=str(tmp_path / "clip.npz"))
    add_on.engine.process.stop_worker()
    assert state(add_on, tmp_path) == before


def test_a_second_blender_that_is_killed_is_reported(add_on, rig, processes, tmp_path):
    before = state(add_on, tmp_path)
    clicked = Click("bake_colours")
    processes[-1].kill()
    assert clicked.finish() == {"CANCELLED"}
    assert "second Blender stopped" in clicked.said()
    assert state(add_on, tmp_path) == before


def test_a_bake_for_a_rig_that_was_deleted_meanwhile_is_dropped(rig):
    clicked = Click("bake_colours", resolution=64)
    bpy.data.objects.remove(rig)
    before = contents()
    assert clicked.finish() == {"CANCELLED"}
    assert '"Scan Rig" was removed' in clicked.said()
    assert contents() == before
