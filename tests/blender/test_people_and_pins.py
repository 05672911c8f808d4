import bpy
import pytest

from .clicks import Click
from .made_up import hypothesis
from .scenes import MM, add_scan, body_of, farthest, run, select, world_points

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
