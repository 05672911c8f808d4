"""A new fit replaces only what ODin made and the user has not changed."""

import bpy
import numpy as np
import pytest

from odin_engine.body.asset import load_body

from .clicks import Click
from .scenes import (
    MM,
    add_mesh,
    add_scan,
    body_of,
    contents,
    evaluated,
    farthest,
    paint,
    run,
    select,
    turn,
    values,
    world_points,
)

HAT = [(0, 0, 2), (0.1, 0, 2), (0, 0.1, 2)], [(0, 1, 2)]


@pytest.fixture
def rig(engine):
    engine.fits = [{}, {"seed": 1, "confidence": 0.8}]
    add_scan(engine.truth())
    return run("register_scan")


@pytest.fixture
def rigged(engine):
    engine.cut_triangles, engine.rebuilds, engine.correction = [10, 5000], True, 0.002
    add_scan(engine.truth(fingers=True))
    return run("rig_scan")


def duplicate(target, name):
    copy = target.copy()
    copy.data, copy.name = target.data.copy(), name
    bpy.context.scene.collection.objects.link(copy)
    return copy


def add_work(target):
    target.vertex_groups.new(name="Mine").add([3, 4], 0.3, "REPLACE")
    key = target.shape_key_add(name="Smile", from_mix=False)
    key.data[7].co.z += 0.01
    key.slider_max, key.value = 3, 0
    key.keyframe_insert("value", frame=1)
    target.shape_key_add(name="Driven", from_mix=False).driver_add("value").driver.expression = "0.25"
    target.data.uv_layers.new(name="Lightmap").uv[5].vector = (0.125, 0.25)
    paint(target, np.full((len(target.data.vertices), 3), 0.25), "Dirt")
    target.modifiers.new("Mine", "SMOOTH").show_viewport = False
    target.data.materials.clear()
    target.data.materials.append(bpy.data.materials.new("Mine"))
    target.data.shade_flat()
    target["note"] = target.data["note"] = "mine"


def assert_has_work(target, uvs=True):
    mesh, keys = target.data, target.data.shape_keys.key_blocks
    assert target.vertex_groups["Mine"].weight(4) == pytest.approx(0.3)
    moves = values(keys["Smile"].data, "co") - values(keys[0].data, "co")
    assert (np.flatnonzero(moves.any(1)).tolist(), keys["Smile"].slider_max) == ([7], 3)
    assert moves[7] == pytest.approx((0, 0, 0.01), abs=1e-6)
    assert mesh.shape_keys.animation_data.action
    assert (
        mesh.shape_keys.animation_data.drivers.find('key_blocks["Driven"].value').driver.expression == "0.25"
    )
    assert not uvs or mesh.uv_layers["Lightmap"].uv[5].vector[:] == (0.125, 0.25)
    assert mesh.color_attributes["Dirt"].data[0].color[0] == 0.25
    assert "Mine" in target.modifiers
    assert mesh.materials[0].name == "Mine"
    assert not any(values(mesh.polygons, "use_smooth"))
    assert target["note"] == mesh["note"] == "mine"


def edited():
    return [each for each in bpy.data.objects if each.get("odin_role") == "edited"]


REFITS = {"refine": {}, "choose_hypothesis": {"index": 1}, "rig_scan": {}}


@pytest.mark.parametrize("refit", REFITS)
def test_what_was_added_to_the_body_is_carried_over(engine, rig, refit):
    body = body_of(rig)
    add_work(body)
    body.name = "Hero"
    engine.fits = engine.fits[1:]
    run(refit, **REFITS[refit])
    assert_has_work(body)
    assert (body_of(rig).name, edited()) == ("Hero", [])
    assert farthest(world_points(body), engine.truth(fingers=refit == "rig_scan").vertices) < 0.2 * MM


@pytest.mark.parametrize("refit", REFITS)
def test_the_sliders_that_were_moved_stay_where_they_are(engine, rig, refit):
    rig.odin_shape[0] = 2
    engine.fits = engine.fits[1:]
    run(refit, **REFITS[refit])
    assert rig.odin_shape[:3] == pytest.approx([2, *engine.truth().betas[1:3]], abs=1e-5)
    assert not edited()
    shaped = values(rig.data.bones, "head_local")
    select(rig)
    run("reset_shape")
    rig.odin_shape[0] = 2
    assert farthest(values(rig.data.bones, "head_local"), shaped) < 0.01 * MM
    run("reset_shape")
    assert farthest(world_points(body_of(rig)), engine.truth(fingers=refit == "rig_scan").vertices) < 0.2 * MM


def test_what_was_added_to_the_rigged_scan_is_carried_over_twice(engine, rigged):
    add_work(rigged)
    for _ in range(2):
        run("refine")
        assert_has_work(rigged)
    assert not edited()


def test_where_the_new_mesh_differs_it_takes_what_it_can_and_the_old_one_is_kept(engine, rigged):
    add_work(rigged)
    engine.cut_triangles = [10, 5000, 9000]
    clicked = Click("refine")
    clicked.finish()
    assert_has_work(rigged, uvs=False)
    (kept,) = edited()
    assert_has_work(kept)
    assert (kept.name, kept.visible_get()) == ("Scan Rigged Edited", False)
    assert '"Scan Rigged Edited"' in clicked.said()


@pytest.mark.parametrize(("vertex", "is_kept"), [(4, False), (-1, True)], ids=["the scan's", "rebuilt"])
def test_the_old_mesh_is_kept_only_if_a_group_has_lost_something(engine, rigged, vertex, is_kept):
    rigged.vertex_groups.new(name="Mine").add([rigged.data.vertices[vertex].index], 1, "REPLACE")
    engine.cut_triangles = [10, 5000, 9000]
    run("refine")
    assert bool(edited()) == is_kept


def move_vertex(mesh):
    mesh.vertices[9].co.x += 0.001
    return lambda each: each.data.vertices[9].co.copy()


def sculpt_key(mesh):
    mesh.shape_keys.key_blocks[-1].data[9].co.x += 0.001
    return lambda each: each.data.shape_keys.key_blocks[-1].data[9].co.copy()


def paint_weight(mesh):
    mesh.vertices[9].groups[0].weight *= 0.99
    return lambda each: each.data.vertices[9].groups[0].weight


@pytest.mark.parametrize("edit", [move_vertex, sculpt_key, paint_weight])
def test_edits_that_cannot_be_traced_are_left_beside_the_new_meshes(rigged, edit):
    targets = [body_of(rigged.parent), rigged]
    # As on a mesh of 0.3.0.
    for mesh in (each.data for each in targets if edit != sculpt_key):
        mesh.attributes.remove(mesh.attributes[".odin_place"])
    looks = [edit(each.data) for each in targets]
    before = [look(each) for look, each in zip(looks, targets, strict=True)]
    run("refine")
    assert [look(each) for look, each in zip(looks, edited(), strict=True)] == before


def test_a_sculpt_on_the_sliders_key_is_kept_and_the_sliders_own_work_is_no_edit(rigged):
    rigged.parent.odin_shape[0] = 1
    rigged.parent.odin_shape[1] = 1
    run("refine")
    assert not edited()
    rigged.data.shape_keys.key_blocks["Shape"].data[9].co.x += 0.001
    rigged.parent.odin_shape[0] = 2
    run("refine")
    assert [each.name for each in edited()] == ["Scan Rigged Edited"]


def test_a_game_character_is_not_given_the_sliders_shape_twice(rigged):
    game = duplicate(rigged, "Game")
    game["odin_role"] = "game"
    rigged.parent.odin_shape[0] = 2
    before = world_points(game)
    run("refine")
    assert farthest(world_points(game), before) < 0.1 * MM


@pytest.mark.parametrize(("setting", "value"), [("roll", 0.3), ("head", (0, 0, 1)), ("parent", None)])
def test_an_armature_whose_joints_were_edited_is_kept_beside_the_new_one(rig, setting, value):
    bpy.ops.object.mode_set(mode="EDIT")
    setattr(rig.data.edit_bones["left_collar"], setting, value)
    bpy.ops.object.mode_set(mode="OBJECT")
    before = values(rig.data.bones, "matrix_local")
    for _ in range(2):
        run("choose_hypothesis", index=1)
    (kept,) = edited()
    assert np.array_equal(values(kept.data.bones, "matrix_local"), before)
    assert not kept.visible_get()


def test_looking_at_a_mesh_in_edit_mode_is_no_edit(rigged):
    for target in (rigged, body_of(rigged.parent)):
        target.hide_set(False)
        select(target)
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.object.mode_set(mode="OBJECT")
    before = contents()
    run("refine")
    assert not edited()
    assert len(contents()) == len(before)


def test_duplicates_and_children_are_left_alone(engine, rigged):
    copies = [duplicate(rigged, "A Variant"), duplicate(body_of(rigged.parent), "A Body")]
    meshes, hat = [each.data for each in copies], add_mesh("Hat", *HAT)
    hat.parent = rigged
    select(rigged)
    rigged.parent.odin_shape[0] = 2
    assert bpy.data.objects["Scan Body"].data.shape_keys.key_blocks["Shape000"].value == 2
    run("reset_shape")
    engine.fits = [{"bend": 0.2}]
    for _ in range(2):
        run("refine")
    assert [each.data for each in copies] == meshes
    assert (hat.parent, body_of(rigged.parent).name) == (rigged, "Scan Body")
    assert farthest(world_points(rigged)[:-2], world_points(bpy.data.objects["Scan"])) < 0.05 * MM


def test_a_far_worse_fit_displaces_nothing(engine, rigged):
    select(rigged.parent, add_mesh("Hat", *HAT))
    engine.fits, before, points = [{"seed": 1, "confidence": 0.02}], contents(), world_points(rigged)
    engine.cut_triangles = []
    with pytest.raises(RuntimeError, match='"Hat" is far worse, with a confidence of 2%'):
        run("refine")
    assert contents() == before
    assert np.array_equal(world_points(rigged), points)


def test_a_hat_on_the_rig_is_never_taken_for_its_scan_and_keeps_its_bone(engine, rig):
    hat = add_mesh("Hat", *HAT)
    hat.parent, hat.parent_type, hat.parent_bone = rig, "BONE", "left_hand"
    select(rig, hat)
    run("refine")
    assert len(engine.requests[-1].arrays["points"]) == len(load_body().template)
    run("rig_scan")
    assert ("left_hand" in rig.data.bones, "right_hand" in rig.data.bones) == (True, False)


@pytest.mark.parametrize("refit", REFITS)
def test_renamed_and_added_bones_are_kept(engine, rig, refit):
    rig.data.bones["left_elbow"].name = "Forearm.L"
    bpy.ops.object.mode_set(mode="EDIT")
    tail = rig.data.edit_bones.new("tail")
    tail.parent = rig.data.edit_bones["pelvis"]
    tail.head, tail.tail = tail.parent.head, (0, 1, 1)
    bpy.ops.object.mode_set(mode="OBJECT")
    engine.fits = engine.fits[1:]
    run(refit, **REFITS[refit])
    bones = rig.data.bones
    assert ("left_elbow" in bones, bones["left_wrist"].parent.name) == (False, "Forearm.L")
    assert bones["tail"].head_local[:] == pytest.approx(bones["pelvis"].head_local[:], abs=1e-6)
    assert not edited()
    assert farthest(world_points(body_of(rig)), engine.truth(fingers=refit == "rig_scan").vertices) < 0.2 * MM


def test_a_renamed_bone_does_not_let_the_action_take_the_new_pose_back(engine, rig):
    elbow = rig.pose.bones["left_elbow"]
    elbow.matrix_basis.identity()
    elbow.keyframe_insert("rotation_quaternion")
    elbow.name = "Forearm.L"
    engine.fits = engine.fits[1:]
    run("refine")
    assert farthest(world_points(body_of(rig)), engine.truth().vertices) < 0.2 * MM


@pytest.mark.parametrize("tokens", [True, False], ids=["format 2", "format 1"])
def test_an_appended_rig_finds_its_own_scan_and_never_a_stranger(engine, rig, tmp_path, tokens):
    if not tokens:
        del rig.data["odin_scan"]
    bpy.data.libraries.write(str(tmp_path / "first.blend"), set(bpy.data.objects))
    bpy.data.batch_remove(list(bpy.data.objects))
    add_scan(engine.truth(1))
    with bpy.data.libraries.load(str(tmp_path / "first.blend")) as (offered, appended):
        appended.objects = offered.objects
    for each in appended.objects:
        bpy.context.scene.collection.objects.link(each)
    select(bpy.data.objects["Scan Rig"])
    run("refine")
    assert farthest(engine.requests[-1].arrays["points"], engine.truth().vertices) < 0.01 * MM
    bpy.data.objects.remove(bpy.data.objects["Scan.001"])
    with pytest.raises(RuntimeError, match="was removed"):
        run("refine")


def test_a_duplicate_of_the_scan_is_not_taken_for_it(engine, rig):
    scan = bpy.data.objects["Scan"]
    duplicate(scan, "Backup").location.x += 1
    scan.name = "Renamed"
    run("refine")
    assert farthest(engine.requests[-1].arrays["points"], engine.truth().vertices) < 0.01 * MM


def sizes(engine):
    return tuple(engine.requests[-1].options[key] for key in ("unit", "height_m"))


def test_a_rig_keeps_its_size_whatever_the_panel_says_for_another(engine):
    add_scan(engine.truth())
    run("register_scan", height=1.55)
    bpy.context.scene.odin.height = 1.95
    for refit in (
        lambda: Click("refine").finish(),
        lambda: Click("rig_scan").finish(),
        lambda: run("refine"),
    ):
        refit()
        assert sizes(engine) == (None, pytest.approx(1.55))
    run("refine", unit="M")
    assert sizes(engine) == ("m", None)


def test_the_height_that_format_1_did_not_keep_is_measured(engine):
    add_scan(engine.truth())
    stored = run("register_scan", height=1.55).data["odin"]
    stored["format"] = 1
    del stored["height_m"]
    run("refine")
    body = load_body()
    heights = (body.template.numpy() + body.shape_directions.numpy() @ engine.truth().betas)[:, 1]
    assert sizes(engine) == (None, pytest.approx(np.ptp(heights), abs=0.1 * MM))


def test_refine_starts_from_the_scanned_pose_while_a_clip_plays_and_else_from_the_users(engine, rig):
    for frame in (1, 10):
        turn(rig, "left_shoulder", "X", 9 * frame)
        rig.pose.bones["left_shoulder"].keyframe_insert("rotation_quaternion", frame=frame)
    bpy.context.scene.frame_set(5)
    run("refine")
    assert engine.requests[-1].arrays["joint_frames"] == pytest.approx(engine.truth().joint_frames, abs=1e-4)
    turn(rig, "left_shoulder", "Z", 50)
    wrist = rig.matrix_world @ evaluated(rig).pose.bones["left_wrist"].head
    run("refine")
    assert engine.requests[-1].arrays["joint_frames"][20, :3, 3] == pytest.approx(wrist[:], abs=0.1 * MM)
