"""A rollout's course, step by step, on a fleet in memory."""

from dataclasses import replace
from datetime import timedelta

import pytest

from benchmarks.fleet_model import SKIP, Fleet
from gitopsd.model.findings import Failure
from gitopsd.planning.rollout import words
from gitopsd.planning.rollout.engine import next_step

CHECK = {"containers": [{"name": "burn", "image": "burn:1"}]}


def begun(size=4, *, busy=(), to="new", **settings):
    fleet = Fleet(size, **settings)
    for node in busy:
        fleet.place(node, job="train" + node[1:])
    fleet.release(to)
    return fleet


def all_busy(**settings):
    return begun(busy=("n1", "n2", "n3", "n4"), canary={"count": 0}, **settings).run(10)


def assert_ended(fleet, phase, driver):
    assert (fleet.rollout.phase, fleet.running) == (phase, {driver})
    assert (fleet.lost, fleet.cordoned, fleet.left_behind) == ([], [], set())


def test_an_idle_canary_goes_first_and_soaks_alone():
    fleet = begun(busy=("n1", "n2"), check=CHECK).run(40)
    assert (fleet.touched, fleet.rollout.phase, fleet.cordoned) == (["n3"], "soaking", [])
    fleet.run(60)
    assert fleet.touched == ["n3", "n4"]
    waiting = {node.name: node.waiting_for for node in fleet.rollout.nodes if node.waiting_for}
    assert waiting == {"n1": ("ml/train1-n1",), "n2": ("ml/train2-n2",)}
    fleet.end()
    assert_ended(fleet.finish(), "done", "new")
    assert (sorted(fleet.checked), fleet.most_closed) == (["n1", "n2", "n3", "n4"], 2)


def test_each_model_has_a_canary():
    fleet = Fleet(5, batch=4)
    fleet["n4"].model = fleet["n5"].model = "H100"
    fleet.release("new")
    assert fleet.run(40).touched == ["n1", "n4"]


def test_a_selector_names_the_canaries_even_if_they_are_busy():
    fleet = begun(busy=["n3"], canary={"nodeSelector": {"lab": "yes"}})
    fleet["n3"].labels["lab"] = "yes"
    assert (fleet.run().closed, fleet.touched) == (["n3"], [])


def test_a_busy_canary_gives_way_to_a_node_that_falls_idle():
    fleet = begun(busy=("n1", "n2", "n3", "n4")).run(10)
    assert fleet.closed == ["n1"]
    fleet.end("n4")
    assert (fleet.run().touched, fleet.cordoned) == (["n4"], [])


def test_the_nodes_of_one_job_close_together():
    fleet = Fleet(4, canary={"count": 0})
    fleet.place("n1", "n4", job="wide")
    fleet.place("n2", "n3", job="also")
    fleet.release("new")
    assert fleet.run().closed == ["n1", "n4"]


def test_a_full_node_closes_before_one_whose_gpus_would_idle():
    fleet = Fleet(2, canary={"count": 0}, batch=1)
    fleet.place("n1", gpus=1)
    fleet.place("n2", gpus=8)
    fleet.release("new")
    assert fleet.run().closed == ["n2"]


@pytest.mark.parametrize(
    ("batch", "nodes", "slots"), [("10%", 4, 1), ("10%", 29, 2), ("100%", 7, 7), (3, 100, 3)]
)
def test_a_share_is_rounded_down_but_never_to_none(batch, nodes, slots):
    assert Fleet(batch=batch).settings.slots(nodes) == slots


def test_then_stop_never_evicts_and_says_whom_it_waits_for():
    fleet = all_busy(jobs={"wait": "1h"})
    fleet.now += timedelta(hours=2)
    assert (fleet.run().rollout.phase, fleet.evicted) == ("paused", [])
    assert "ml/train1-n1" in fleet.rollout.message
    fleet.end()
    assert_ended(fleet.finish(), "done", "new")


def test_then_evict_evicts_only_after_the_wait():
    fleet = all_busy(jobs={"wait": "1h", "then": "evict"})
    fleet.now += timedelta(minutes=59)
    assert fleet.run().evicted == []
    assert fleet.run(40).evicted == ["ml/train1-n1", "ml/train2-n2"]


def test_a_service_moves_after_the_jobs_and_within_its_budget():
    fleet = Fleet(1)
    fleet.place("n1", job="train", gpus=4)
    fleet.place("n1", job="serve", gpus=4, owner="ReplicaSet")
    fleet.release("new")
    assert fleet.run().evicted == []
    fleet.protected.add("ml/serve-n1")
    del fleet["n1"].pods[0]
    assert (fleet.run().touched, fleet.rollout.nodes[0].detail) == ([], "its budget forbids it")
    fleet.protected.clear()
    assert_ended(fleet.finish(), "done", "new")
    assert fleet.evicted == ["ml/serve-n1"]


def test_a_persons_cordon_and_label_stay():
    fleet = Fleet()
    fleet["n1"].cordoned = True
    fleet["n2"].labels[SKIP] = "true"
    fleet.release("new")
    assert (fleet.finish().cordoned, fleet.touched) == (["n1"], ["n3", "n4", "n1"])
    assert (fleet.states["n2"], fleet.left_behind) == ("skipped", {SKIP})


def test_a_closed_window_gives_waiting_nodes_back():
    fleet = Fleet(canary={"count": 0})
    fleet.place(*fleet.machines)
    fleet.release("new", windowed=True)
    assert len(fleet.run().closed) == 2
    fleet.window_open = False
    assert (fleet.run().cordoned, fleet.rollout.phase) == ([], "paused")
    fleet.end()
    assert fleet.run().touched == []
    fleet.window_open = True
    assert_ended(fleet.finish(), "done", "new")


BAD = pytest.mark.parametrize(
    ("driver", "cause"),
    [("crashing", "gave up"), ("unpullable", "longer than 30m"), ("subtle", "its check failed")],
)


@BAD
def test_a_bad_driver_stops_at_the_canary_and_a_revert_brings_it_back(driver, cause):
    fleet = begun(busy=["n1"], to=driver, check=CHECK).finish()
    assert (fleet.rollout.phase, fleet.touched, fleet.cordoned) == ("failed", ["n2"], ["n2"])
    assert cause in fleet.rollout.failure
    fleet.release("old")
    assert_ended(fleet.finish(), "rolled-back", "old")
    assert set(fleet.touched) == {"n2"}


@BAD
def test_rollback_needs_nobody(driver, cause):
    fleet = begun(busy=["n1"], to=driver, check=CHECK, onFailure="rollback").finish()
    assert_ended(fleet, "rolled-back", "old")
    assert (set(fleet.touched), fleet.rollout.rejected) == ({"n2"}, (driver,))
    assert cause in fleet.rollout.message


@BAD
def test_a_fix_is_tried_on_the_failed_node_first(driver, cause):
    fleet = begun(to=driver, check=CHECK).finish()
    fleet.release("fixed")
    assert (fleet.run(40).touched, fleet.rollout.phase) == (["n1", "n1"], "soaking")
    assert_ended(fleet.finish(), "done", "fixed")


def test_a_canary_that_goes_down_in_the_soak_stops_the_rollout():
    fleet = begun().run(20)
    fleet["n1"].ready = False
    assert (fleet.finish().rollout.phase, fleet.touched) == ("failed", ["n1"])


def test_a_second_bump_starts_with_a_canary_again():
    fleet = begun(busy=("n3", "n4")).run(100)
    assert fleet.touched == ["n1", "n2"]
    fleet.release("newer")
    assert (fleet.run(40).touched[2:], fleet.cordoned) == (["n1"], [])
    fleet.end()
    assert_ended(fleet.finish(), "done", "newer")


def test_a_bump_that_the_operator_never_saw_is_not_waited_for():
    fleet = begun().run(20)
    fleet.release("newer")
    fleet.release("new")
    assert_ended(fleet.finish(), "done", "new")


def test_nodes_that_join_or_leave_are_accounted_for():
    fleet = all_busy()
    fleet.join("n5")
    del fleet.machines["n1"]
    assert fleet.run().states == {"n2": "waiting", "n3": "waiting", "n4": "pending", "n5": "done"}
    fleet.end()
    assert_ended(fleet.finish(), "done", "new")


def test_a_command_alone_starts_no_node():
    fleet = begun()
    fleet.operate()
    step = next_step(fleet.rollout, replace(fleet.world(), attended=False))
    assert step.actions == []
    assert "until a controller runs" in step.rollout.message


def test_a_pause_gives_waiting_nodes_back_until_it_is_resumed():
    fleet = all_busy()
    fleet.order("pause")
    assert (fleet.run().cordoned, fleet.rollout.phase) == ([], "paused")
    assert "paused by kim: why" in fleet.rollout.message
    fleet.order("resume")
    assert fleet.run().closed == ["n1", "n2"]


def test_evict_costs_only_that_nodes_jobs():
    fleet = all_busy()
    fleet.order("evict", "n2")
    assert (fleet.run().evicted, fleet.touched) == (["ml/train2-n2"], ["n2"])


@pytest.mark.parametrize("order", [("abort",), ("skip", "n1")])
def test_a_hold_stays_where_lifting_it_would_drain_and_resume_goes_on(order):
    fleet = all_busy()
    fleet.order(*order)
    fleet.end("n2", "n3", "n4")
    assert (fleet.finish().cordoned, fleet.lost, fleet["n1"].running) == ([], [], "old")
    assert "stays on n1" in fleet.rollout.advice[0]
    fleet.order("resume")
    fleet.end()
    assert_ended(fleet.finish(), "done", "new")


@pytest.mark.parametrize(
    ("order", "said"),
    [
        (("resume",), "nobody has paused"),
        (("skip", "n9"), 'no node "n9"'),
        (("evict", "n4"), "n4 is pending"),
    ],
)
def test_an_order_that_makes_no_sense_is_refused(order, said):
    with pytest.raises(Failure, match=said):
        all_busy().order(*order)


def test_a_failure_and_its_rollback_are_each_told_once():
    fleet, told = begun(to="crashing", onFailure="rollback"), []
    for _ in range(40):
        before = fleet.rollout
        told += words.notices("prod", before, fleet.run(1).rollout)
    assert [notice.kind for notice in told] == ["failure", "recovery"]
