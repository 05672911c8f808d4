"""A rig that has been placed, posed, painted and wired up loses none of that when it is bound again."""

import bpy
import numpy as np
import pytest

from .animated import make_rig, over_frames, rigged_scan, save_clip
from .scenes import MM, add_mesh, add_scan, body_of, farthest, run, select, turn, values, world_points


@pytest.fixture
def rigged(engine):
    engine.cut_triangles, engine.rebuilds, engine.correction = [10, 5000], True, 0.002
    add_scan(engine.truth(fingers=True))
    return run("rig_scan")


def edited():
    return [each.name for each in bpy.data.objects if each.get("odin_role") == "edited"]


def weights_of(target, vertex):
    groups = target.data.vertices[vertex].groups
    return {target.vertex_groups[each.group].name: each.weight for each in groups if each.weight}


def test_rebind_leaves_the_rig_where_it_was_put_and_as_it_was_posed(rigged):
    rig = rigged.parent
    run("add_controls")
    run("switch_limb", limb="LEFT_LEG", mode="IK")
    rig.location, rig.rotation_euler.z, rig.scale = (3, 1, 0), 7, (2, 2, 2)
    rig.pose.bones["left_leg_ik"].location.x += 0.1
    turn(rig, "head", "Y", 40)
    before = world_points(rigged)
    run("rebind")
    assert farthest(world_points(rigged), before) < 0.1 * MM
    assert (rig["ik_left_leg"], rig.rotation_euler.z, edited()) == (1, 7, [])


def test_rig_scan_keeps_the_pose_of_a_registered_rig(engine):
    add_scan(engine.truth())
    rig = run("register_scan")
    run("set_pose", pose="UPRIGHT")
    before = world_points(body_of(rig))
    run("rig_scan")
    assert np.median(np.linalg.norm(world_points(body_of(rig)) - before, axis=1)) < 0.1 * MM


def test_a_rig_that_nobody_has_moved_follows_a_fit_that_has_changed(engine, rigged):
    engine.fits = [{"seed": 1}]
    run("rebind")
    assert farthest(world_points(body_of(rigged.parent)), engine.truth(fingers=True).vertices) < 0.2 * MM


@pytest.mark.parametrize("refit", ["rebind", "refine"])
@pytest.mark.parametrize("applied", [False, True], ids=["scaled", "applied"])
def test_a_clip_plays_at_the_place_and_size_that_the_rig_was_given(add_on, request, tmp_path, refit, applied):
    rig = make_rig(add_on, skin=True, scale=100.0)
    rig.location, rig.rotation_euler.z, rig.scale = (3, 1, 0), 1, (0.01,) * 3
    if applied:
        bpy.ops.object.transform_apply()
    save_clip(tmp_path / "walk.npz")
    run("import_motion", filepath=str(tmp_path / "walk.npz"), lock_contacts=False)
    before = over_frames((2, 5), lambda: world_points(rigged_scan(rig)))
    request.getfixturevalue("engine").fits = [{"scale": 100.0}]
    run(refit)
    assert np.abs(over_frames((2, 5), lambda: world_points(rigged_scan(rig))) - before).max() < 0.1 * MM
    assert not edited()


def test_a_linked_duplicate_of_the_rig_keeps_its_own_fit(engine):
    engine.fits = [{}, {"seed": 1, "scale": 1.2}]
    add_scan(engine.truth())
    rig = run("register_scan")
    select(rig, body_of(rig))
    bpy.ops.object.duplicate(linked=True)
    twin = body_of(bpy.context.object)
    before = world_points(twin)
    select(rig)
    run("choose_hypothesis", index=1)
    assert farthest(world_points(twin), before) < 0.01 * MM


@pytest.mark.parametrize("name", ["Detail", "Volume", "Shape001", "Shape"])
def test_a_shape_key_that_is_named_like_one_of_odins_is_kept(rigged, name):
    rigged.shape_key_add(name=name, from_mix=False).data[7].co.z += 0.01
    run("rebind")
    keys = bpy.data.objects[next(iter(edited()), rigged.name)].data.shape_keys.key_blocks
    assert keys[name].data[7].co.z - keys[0].data[7].co.z == pytest.approx(0.01, abs=1e-6)


def test_a_driver_elsewhere_goes_on_following_a_shape_key(rigged):
    rigged.shape_key_add(name="Smile", from_mix=False)
    hat = add_mesh("Hat", [(0, 0, 0)])
    driver = hat.driver_add("location", 0).driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "KEY", rigged.data.shape_keys, 'key_blocks["Smile"].value'
    select(rigged)
    run("rebind")
    rigged.data.shape_keys.key_blocks["Smile"].value = 0.75
    assert world_points(hat)[0, 0] == 0.75


def test_face_sets_are_kept(rigged):
    rigged.data.attributes.new(".sculpt_face_set", "INT", "FACE").data[3].value = 5
    run("rebind")
    assert rigged.data.attributes[".sculpt_face_set"].data[3].value == 5


@pytest.mark.parametrize("cuts", [[10, 5000], [10, 5000, 9000]], ids=["same faces", "other faces"])
def test_painted_weights_are_on_the_new_mesh_and_the_rest_are_the_new_fits(engine, rigged, cuts):
    rigged.vertex_groups["head"].add([9], 0.3, "REPLACE")
    for name in weights_of(rigged, 11):
        rigged.vertex_groups[name].remove([11])
    painted, engine.cut_triangles = weights_of(rigged, 9), cuts
    unpainted = [weights_of(rigged, vertex) for vertex in range(0, 13000, 100)]
    engine.fits = [{"place": (0.33, -0.2, 1.0)}]
    for _ in range(2):
        run("rebind")
        assert (weights_of(rigged, 9), weights_of(rigged, 11), edited()) == (painted, {}, [])
    assert [weights_of(rigged, vertex) for vertex in range(0, 13000, 100)] != unpainted


@pytest.mark.parametrize("cuts", [[10, 5000], [10, 5000, 9000]], ids=["same faces", "other faces"])
def test_what_was_sculpted_is_on_the_new_mesh_in_every_shape_key(engine, rigged, cuts):
    rigged.shape_key_add(name="Smile", from_mix=False).data[9].co.z += 0.01
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="DESELECT")
    bpy.ops.object.mode_set(mode="OBJECT")
    rigged.data.vertices[9].select, rigged.active_shape_key_index = True, 0
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.transform.translate(value=(0.02, 0, 0))
    bpy.ops.object.mode_set(mode="OBJECT")

    def sculpt():
        return np.array([key.data[9].co for key in rigged.data.shape_keys.key_blocks])

    before, engine.cut_triangles = sculpt(), cuts
    for _ in range(2):
        run("rebind")
        assert farthest(sculpt(), before) < 0.01 * MM
        assert farthest(values(rigged.data.vertices[9:10], "co"), before[0]) < 0.01 * MM


def test_marks_are_read_from_an_instanced_scan(engine):
    scan = add_scan(engine.truth(fingers=True))
    scan.vertex_groups.new(name="Never Cut").add([5], 1, "REPLACE")
    holder = bpy.data.objects.new("Holder", None)
    holder.instance_type, holder.instance_collection = "COLLECTION", bpy.data.collections.new("Scans")
    holder.instance_collection.objects.link(scan)
    bpy.context.scene.collection.objects.unlink(scan)
    bpy.context.scene.collection.objects.link(holder)
    select(holder)
    run("rig_scan")
    assert np.flatnonzero(engine.requests[-1].arrays["marked_uncut"]).tolist() == [5]


def test_seams_stay_on_their_edges_when_those_come_in_another_order(rigged):
    def seams():
        return {frozenset(edge.vertices) for edge in rigged.data.edges if edge.use_seam}

    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.mesh.sort_elements(type="REVERSE", elements={"EDGE"})
    bpy.ops.object.mode_set(mode="OBJECT")
    rigged.data.edges[7].use_seam = True
    before = seams()
    run("rebind")
    assert (seams(), edited(), rigged.data.validate()) == (before, [], False)


def test_posing_and_shaping_leave_the_selection_and_what_is_shown(rigged):
    for step in (
        lambda: run("set_pose", pose="MIRROR"),
        lambda: run("add_controls"),
        lambda: run("reset_shape"),
    ):
        step()
        assert (bpy.context.selected_objects, bpy.context.active_object) == ([rigged], rigged)
        assert rigged.visible_get() and not body_of(rigged.parent).visible_get()


def test_applying_a_transform_spoils_neither_a_shape_key_nor_the_scanned_pose(rigged):
    rig, scanned = rigged.parent, world_points(rigged)
    smile = rigged.shape_key_add(name="Smile", from_mix=False)
    smile.data[7].co.x, smile.value = smile.data[7].co.x + 0.02, 1
    smiling = world_points(rigged)
    rig.scale, rig.rotation_euler.z = (0.5,) * 3, 1
    select(rig, rigged)
    bpy.ops.object.transform_apply()
    before = world_points(rigged)
    run("rebind")
    assert farthest(world_points(rigged), before) < 0.1 * MM
    run("set_pose", pose="SCANNED")
    assert farthest(world_points(rigged), smiling) < 0.1 * MM < farthest(smiling, scanned)


def test_what_hangs_on_vertices_stays_when_they_are_numbered_anew(engine, rigged):
    badge = add_mesh("Badge", [(0, 0, 0)])
    badge.parent, badge.parent_type = rigged, "VERTEX"
    badge.parent_vertices[0] = len(rigged.data.vertices) - 1
    patch = add_mesh("Patch", world_points(rigged)[[500, 501, 502]] + 0.01, [(0, 1, 2)])
    patch.modifiers.new("Cling", "SURFACE_DEFORM").target = rigged
    bpy.ops.object.surfacedeform_bind(modifier="Cling")
    unposed = world_points(patch)
    turn(rigged.parent, "spine1", "X", 30)
    before, engine.cut_triangles = np.vstack([world_points(badge), world_points(patch)]), [10, 2000, 9000]
    assert farthest(before[1:], unposed) > 10 * MM
    select(rigged)
    run("rebind")
    assert farthest(np.vstack([world_points(badge), world_points(patch)]), before) < 0.1 * MM


def test_a_duplicate_that_left_the_hidden_body_behind_gets_a_hidden_one(rigged):
    select(rigged.parent, rigged)
    bpy.ops.object.duplicate()
    assert not body_of(run("refine")).visible_get()


def test_rebind_leaves_joints_where_they_were_moved_to(rigged):
    rig = rigged.parent
    rig.odin_shape[1] = 1
    select(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones["left_elbow"].head.x += 0.03
    rig.data.edit_bones["right_knee"].roll += 0.3
    bpy.ops.object.mode_set(mode="OBJECT")
    bones, before = values(rig.data.bones, "matrix_local"), world_points(rigged)
    run("rebind")
    assert np.abs(values(rig.data.bones, "matrix_local") - bones).max() < 1e-5
    assert (farthest(world_points(rigged), before) < 0.1 * MM, edited()) == (True, [])


def test_a_bone_of_the_users_follows_the_sliders_and_its_colour_and_a_placed_pin_stay(rigged):
    select(rig := rigged.parent)
    bpy.ops.object.mode_set(mode="EDIT")
    hat, head = rig.data.edit_bones.new("hat"), rig.data.edit_bones["head"]
    hat.head, hat.tail, hat.parent = head.head, head.tail, head
    bpy.ops.object.mode_set(mode="OBJECT")
    rig.data.bones["head"].color.palette = "THEME03"
    run("add_controls")
    rig.odin_shape[0] = 2
    assert (rig.data.bones["hat"].head_local - rig.data.bones["head"].head_local).length < 0.01 * MM
    assert rig.data.bones["head"].color.palette == "THEME03"
    run("add_pin", at="head").location = (1, 2, 3)
    assert run("add_pin", at="head").location[:] == (1, 2, 3)
