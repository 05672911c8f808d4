import bpy
import numpy as np
import pytest

from .scenes import MM, add_mesh, add_scan, contents, farthest, run, select, world_points

TETRAHEDRON = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)], [(0, 2, 1), (0, 1, 3), (1, 2, 3), (0, 3, 2)]


def sent(engine, **options):
    run("register_scan", **options)
    return engine.requests[-1].arrays


def signed_volume(scan):
    return np.linalg.det(scan["points"][scan["faces"]]).sum() / 6


def add_empty(name="Holder"):
    empty = bpy.data.objects.new(name, None)
    bpy.context.scene.collection.objects.link(empty)
    return empty


def test_modifiers_transforms_and_parents_count(engine):
    scan, holder = add_mesh("Scan", *TETRAHEDRON), add_empty()
    scan.modifiers.new("Twice", "ARRAY")
    scan.parent, scan.rotation_euler, holder.scale, holder.location = holder, (1, 2, 3), (2, 3, 4), (5, 6, 7)
    arrays = sent(engine)
    assert farthest(arrays["points"], world_points(scan)) < 0.01 * MM
    assert signed_volume(arrays) == pytest.approx(2 * 24 / 6, rel=1e-4)


def test_a_mirrored_scan_keeps_its_faces_outward(engine):
    add_mesh("Scan", *TETRAHEDRON).scale.x = -1
    assert signed_volume(sent(engine)) == pytest.approx(1 / 6)


def test_objects_selected_together_are_one_scan_and_other_kinds_are_ignored(engine):
    first, second = add_mesh("A", *TETRAHEDRON), add_mesh("B", *TETRAHEDRON)
    second.location.x = 3
    bpy.ops.object.camera_add()
    select(second, first, bpy.context.object)
    arrays = sent(engine)
    assert len(np.unique(arrays["faces"])) == len(arrays["points"]) == 8
    assert len(engine.requests) == 1


def test_an_empty_stands_for_its_visible_children(engine):
    holder = add_empty()
    for name in "AB":
        add_mesh(name, *TETRAHEDRON).parent = holder
    bpy.data.objects["B"].hide_set(True)
    select(holder)
    assert len(sent(engine)["points"]) == 4


@pytest.mark.parametrize("kind", ["vertices", "point cloud", "nodes"])
def test_points_without_faces_are_a_scan(engine, add_on, kind):
    scan = add_mesh("Scan", TETRAHEDRON[0])
    scan.location.z = 2
    if kind == "point cloud":
        bpy.ops.object.convert(target="POINTCLOUD")
    if kind == "nodes":
        add_on.scene.meshes.show_as_points(scan, 0.1)
    arrays = sent(engine)
    assert arrays["points"] == pytest.approx(np.add(TETRAHEDRON[0], (0, 0, 2)))
    assert arrays["faces"].shape == (0, 3)


def test_an_instance_of_a_linked_collection_can_be_rigged(engine, tmp_path):
    scan, collection = add_scan(engine.truth()), bpy.data.collections.new("Person")
    collection.objects.link(scan)
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {collection})
    bpy.data.batch_remove([scan, collection])
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.collections = ["Person"]
    holder = add_empty()
    holder.instance_type, holder.instance_collection = "COLLECTION", linked.collections[0]
    holder.location.x = 0.01
    select(holder)
    assert (
        farthest(world_points(run("rig_scan")), engine.truth().vertices + np.array([0.01, 0, 0])) < 0.1 * MM
    )


def test_odins_own_objects_are_never_part_of_the_scan(engine):
    add_mesh("Scan", *TETRAHEDRON)
    run("register_scan")
    assert len(sent(engine)["points"]) == 4
    bpy.ops.object.select_all(action="SELECT")
    assert len(sent(engine)["points"]) == 4


def test_several_people_each_get_a_rig_and_one_failure_stops_no_other(engine, add_on):
    people = [add_mesh(name, *TETRAHEDRON) for name in ("Ann", "Bob", "Cy")]
    hat = add_mesh("Hat", *TETRAHEDRON)
    hat.parent = people[0]
    select(*people, hat)

    def fail_second(request):
        if len(engine.requests) == 2:
            raise add_on.errors.UserError("No person here.")

    engine.meanwhile = fail_second
    run("register_scan", separately=True)
    assert [len(request.arrays["points"]) for request in engine.requests] == [8, 4, 4]
    assert {each.name for each in bpy.context.selected_objects} == {"Ann Rig", "Cy Rig"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda scan: select(), "Select a scan first"),
        (lambda scan: scan.data.clear_geometry(), "has no points"),
        (lambda scan: setattr(scan, "scale", (1, 0, 1)), '"Scan" is scaled to zero'),
        (lambda scan: bpy.ops.object.mode_set(mode="EDIT"), "Switch to Object Mode"),
    ],
    ids=["nothing selected", "empty mesh", "zero scale", "edit mode"],
)
@pytest.mark.parametrize("operator", ["register_scan", "rig_scan", "resample"])
def test_a_bad_selection_is_refused_by_its_cause(engine, operator, spoil, message):
    spoil(add_mesh("Scan", *TETRAHEDRON))
    before = contents()
    with pytest.raises(RuntimeError, match=message):
        run(operator)
    assert contents() == before
    assert not engine.requests


def test_options_reach_the_engine(engine):
    add_mesh("Scan", *TETRAHEDRON)
    run("register_scan", quality="BEST", unit="CM", seed=3)
    run("register_scan", height=1.75)
    first, second = (request.options for request in engine.requests)
    assert (first["quality"], first["unit"], first["height_m"], first["seed"]) == ("best", "cm", None, 3)
    assert (second["quality"], second["unit"], second["height_m"]) == ("balanced", None, 1.75)
