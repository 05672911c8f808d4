import bpy
import numpy as np
import pytest

from odin_engine import sample_scan

from .clicks import Click
from .made_up import hypothesis
from .scenes import MM, add_mesh, add_scan, body_of, evaluated, farthest, run, select, world_points

SECOND = {"seed": 1, "place": (1.3, -0.2, 1.0)}


@pytest.fixture
def pair(engine):
    engine.others = [SECOND]
    add_scan(engine.truth())
    run("register_scan")
    return [bpy.data.objects[name] for name in ("Scan Rig", "Scan Person 2 Rig")]


def test_each_person_found_gets_a_rig(engine, pair):
    assert (bpy.context.active_object, set(bpy.context.selected_objects)) == (pair[0], set(pair))
    assert farthest(world_points(body_of(pair[1])), hypothesis(**SECOND).vertices) < 0.2 * MM


def test_each_is_bound_on_their_own_rig_with_the_others_fit_beside_it(engine, pair):
    run("rig_scan")
    first, second = (request.arrays for request in engine.requests[1:])
    assert first["other0_trans"] == pytest.approx(second["trans"])
    assert second["other0_trans"] == pytest.approx(first["trans"])
    assert (first["keeps_scenery"], second["keeps_scenery"]) == (True, False)
    assert [bpy.data.objects[name].parent for name in ("Scan Rigged", "Scan Person 2 Rigged")] == pair


def test_refine_changes_one_person_and_forgets_one_whose_rig_was_deleted(engine, pair):
    select(pair[1])
    run("refine")
    assert engine.requests[-1].arrays["other0_trans"] == pytest.approx(engine.truth().trans)
    bpy.data.objects.remove(pair[0])
    run("refine")
    assert "other0_trans" not in engine.requests[-1].arrays


def test_the_message_names_the_unseen_and_the_doubtful_parts(engine):
    engine.fits = [{"parts": [0.9, 0.9, 0.2, 0.9, 0, 0]}]
    add_scan(engine.truth())
    clicked = Click("register_scan")
    clicked.finish()
    assert clicked.said().endswith("90%. Unseen: left leg, right leg. Doubtful: left arm.")


def test_pins_start_on_the_rig_and_go_to_refine_from_where_they_were_moved(engine):
    truth = engine.truth()
    add_scan(truth)
    rig = run("register_scan")
    run("add_pin", at="left_wrist")
    joint = run("add_pin", at="left_wrist")
    bpy.context.scene.cursor.location = truth.vertices[1234]
    spot = run("add_pin")
    assert farthest(np.array([joint.location, spot.location]), [truth.joints[20], truth.vertices[1234]]) < MM
    spot.location = (1, 2, 3)
    engine.fits = [{"seed": 1}]
    for _ in range(2):
        assert run("refine") == rig
        sent = engine.requests[-1].arrays
        assert (sent["pin_joints"].tolist(), sent["pin_vertices"].tolist()) == ([-1, 20], [1234, -1])
        assert farthest(sent["pin_places"], [(1, 2, 3), truth.joints[20]]) < MM
    bpy.data.batch_remove([joint, spot])
    run("refine")
    assert "pin_places" not in engine.requests[-1].arrays


def test_the_engine_rigs_two_people_apart_and_holds_a_pin():
    first, second = sample_scan(1), sample_scan(2)
    points = np.vstack([first.points, second.points + np.array([1.5, 0, 0])])
    add_mesh("Pair", points, np.vstack([first.faces, second.faces + len(first.points)]))
    run("rig_scan", quality="FAST", unit="M", fingers=False)

    def is_second(rigged):
        source = np.array([each.value for each in rigged.data.attributes["odin_source"].data])
        return np.mean(source[source >= 0] >= len(first.points))

    people = [bpy.data.objects[name] for name in ("Pair Rigged", "Pair Person 2 Rigged")]
    shares = [is_second(each) for each in people]
    assert sorted(shares) == [0, 1]
    rig = people[1].parent
    select(rig)
    pin = run("add_pin", at="left_wrist")
    pin.location.z += 0.06
    run("refine", quality="FAST")
    assert (rig.matrix_world @ evaluated(rig).pose.bones["left_wrist"].head - pin.location).length < 10 * MM
    assert [is_second(each) for each in people] == shares
