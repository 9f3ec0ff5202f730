"""Which commit may follow staging. Commits are letters, and later ones descend from earlier."""

from datetime import UTC, datetime, timedelta

import pytest

from gitopsd.model.resources import Condition, Pin, Sync, SyncStatus
from gitopsd.planning.promotion import gates
from gitopsd.planning.promotion.soaks import next_soaks


def at(hour):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour)


def sync(name, *after, status=None):
    upstreams = [{"sync": other, "healthyFor": "24h"} for other in after]
    spec = {"source": {"url": "/repo"}, "after": upstreams}
    return Sync(metadata={"name": name}, spec=spec, status=status or SyncStatus())


def staging(*runs, name="staging"):
    """Each run is an hour, a commit, and any of the words wrote, held, or a health."""
    status = SyncStatus()
    for hour, commit, *words in map(str.split, runs):
        truth = "False" if "held" in words else "True"
        ready = Condition(type="Ready", status=truth, reason="Held", last_transition_time=at(0))
        health = next((word for word in words if word in ("failed", "progressing")), "healthy")
        update = {"revision": commit, "health": health, "conditions": (ready,)}
        status = status.model_copy(update=update)
        soaks = next_soaks(status, commit if "wrote" in words else "", at(float(hour)))
        status = status.model_copy(update={"soaks": soaks})
    return sync(name, status=status)


def choose(hour, *upstreams, tip="d", **status):
    prod = sync("prod", *(one.name for one in upstreams), status=SyncStatus(**status))
    syncs = {one.name: one for one in upstreams}
    commit, waiting = gates.choose(prod, syncs, tip, lambda new, old: new >= old, at(hour))
    return commit, waiting and (waiting.commit, waiting.until)


@pytest.mark.parametrize(
    ("runs", "hour", "commit", "waiting"),
    [
        (["0 d wrote"], 23, None, ("d", at(24))),
        (["0 d wrote"], 24, "d", None),
        (["0 d wrote held", "5 d wrote"], 24, None, ("d", at(29))),
        (["0 d wrote", "9 d progressing", "10 d"], 24, None, ("d", at(34))),
        (["0 d wrote", "30 d failed"], 31, None, ("d", None)),
        (["0 a wrote", "25 b wrote", "26 d wrote"], 27, "a", ("d", at(50))),
        (["0 a wrote", "23 d wrote"], 40, None, ("d", at(47))),
        (["0 a wrote", "1 b", "2 c", "3 d held"], 25, "b", ("c", at(26))),
        (["0 e wrote"], 30, None, ("d", None)),
    ],
)
def test_prod_takes_the_newest_commit_that_ran_healthy_for_long_enough(runs, hour, commit, waiting):
    assert choose(hour, staging(*runs)) == (commit, waiting)


def test_prod_never_goes_back_and_an_override_covers_one_commit():
    proven = staging("0 a wrote", "30 d wrote")
    skipped = Pin(commit="c", by="ops", reason="hotfix", since=at(30))

    assert choose(31, proven, revision="b")[0] == "b"
    assert choose(31, proven, revision="a", promoted=skipped) == ("c", ("d", at(54)))


def test_every_upstream_must_have_run_the_commit():
    early, late = staging("0 d wrote"), staging("10 d wrote", name="canary")

    assert choose(30, early, late) == (None, ("d", at(34)))


def test_a_stream_of_commits_for_other_folders_does_not_starve_prod():
    busy = staging(*(f"{n / 4} {n:03}" for n in range(200)))

    commit, _ = choose(50, busy, tip="199")

    assert len(busy.status.soaks) <= 20
    assert 24 <= 50 - int(commit) / 4 < 36


@pytest.mark.parametrize(
    ("others", "said"),
    [
        ([sync("staging", "dev"), sync("dev", "prod")], "prod waits for staging waits for dev"),
        ([sync("stagign")], "does not exist"),
    ],
)
def test_a_wait_that_could_never_end_is_an_error(others, said):
    assert said in gates.mistake(sync("prod", "staging"), {one.name: one for one in others}).message
