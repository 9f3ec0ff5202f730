"""What holds of every rollout, whatever happens meanwhile and wherever the controller dies."""

from contextlib import suppress
from datetime import timedelta
from random import Random

import pytest

from benchmarks.fleet_model import Fleet
from gitopsd.model.findings import Failure

CHECK = {"containers": [{"name": "burn", "image": "burn:1"}]}


def fleet_of(random, **settings):
    fleet = Fleet(
        random.randint(1, 6),
        batch=random.randint(1, 3),
        soak=random.choice(("0s", "10s")),
        **({"check": CHECK} if random.random() < 0.5 else {}) | settings,
    )
    for machine in fleet.machines.values():
        machine.cordoned = random.random() < 0.15
    return fleet


def jostle(fleet, random):
    """One moment: the scheduler, the operator and the controller each may or may not act."""
    machines = list(fleet.machines.values())
    if (free := [m.name for m in machines if not m.cordoned]) and random.random() < 0.3:
        nodes = random.sample(free, min(len(free), random.choice((1, 1, 2))))
        fleet.place(*nodes, gpus=random.choice((1, 8)))
    if random.random() < 0.4:
        fleet.end(random.choice(machines).name)
    if random.random() < 0.7:
        fleet.operate([m.name for m in machines if random.random() < 0.8])
    if random.random() < 0.7:
        fleet.step(survives=lambda action: random.random() < 0.8)
    fleet.now += timedelta(seconds=random.choice((0, 1, 3)))


def meddle(fleet, random):
    node = random.choice(list(fleet.machines))
    match random.randrange(5):
        case 0:
            fleet.release(random.choice([v for v in ("old", "new", "newer") if v != fleet.written]))
        case 1:
            fleet.operate()  # One that joins before this gets a driver that is on its way out.
            fleet.join(f"x{len(fleet.machines)}")
        case 2:
            fleet.window_open = not fleet.window_open
        case _:
            with suppress(Failure):
                fleet.order(random.choice(("pause", "resume", "resume", "skip", "abort")), node)


def bring_to_an_end(fleet):
    fleet.window_open = True
    fleet.end()
    for _ in range(3):
        with suppress(Failure):
            fleet.order("resume")
        for _ in range(80):
            fleet.now += timedelta(seconds=5)
            if fleet.run(1).rollout.ended:
                break
    fleet.run(3)


def test_no_job_is_lost_the_batch_is_kept_and_nothing_is_left(seeds=range(50)):
    for seed in seeds:
        random = Random(seed)
        fleet = fleet_of(random)
        theirs = fleet.cordoned
        fleet.release("new", windowed=random.random() < 0.3)
        for _ in range(80):
            jostle(fleet, random)
            if random.random() < 0.06:
                meddle(fleet, random)
            assert set(theirs) <= set(fleet.cordoned), seed
        bring_to_an_end(fleet)
        assert (fleet.lost, fleet.evicted) == ([], []), seed
        assert fleet.most_closed <= fleet.settings.batch, seed
        assert fleet.running == {fleet.written}, seed
        assert (fleet.cordoned, fleet.left_behind) == (theirs, set()), seed


@pytest.mark.parametrize("driver", ["crashing", "unpullable", "subtle"])
def test_a_bad_driver_touches_one_node_and_is_rolled_back(driver):
    for seed in range(12):
        random = Random(seed)
        fleet = fleet_of(random, check=CHECK, deadline="1m", onFailure="rollback")
        theirs = fleet.cordoned
        fleet.release(driver)
        for _ in range(400):
            jostle(fleet, random)
            if fleet.rollout.clean:
                break
        assert (fleet.rollout.phase, fleet.running) == ("rolled-back", {"old"}), seed
        assert (len(set(fleet.touched)), fleet.lost) == (1, []), seed
        assert (fleet.cordoned, fleet.left_behind) == (theirs, set()), seed


def test_the_same_operator_left_alone_loses_the_jobs():
    fleet = Fleet()
    fleet.place(*fleet.machines)
    fleet.written = "new"
    for _ in range(5):
        fleet.operate()
    assert len(fleet.lost) == 4
