"""A few short runs of the stateful test, and the faults that longer ones have found."""

from collections import Counter

import pytest

from gitopsd.sandbox.control_plane import Sandbox
from tests.stateful import rules
from tests.stateful.rules import Broken, Consent, Driver, Fleet
from tests.stateful.steps import steps_of
from tests.stateful.witness import Write
from tests.stateful.world import attempt, furnish

FOUND = {
    "a typo on the way to another Sync": "start plain; typo web group; move web; announce",
    "a deleted policy that moves": "start plain; suspend a; bump; move gpu; delete policy; sync b",
    "a move while Git is away": "start plain; move web; announce; git down; sync a; sync b",
    "a hand edit that moves into a window": (
        "start pooled adopt; ack pool 1h; edit driver; move gpu; window open; announce; sync a"
        "; window shut; window open"
    ),
    "a pool beside a deleted policy": "start pooled; ack policy 1h; delete policy; bump; announce",
}


@pytest.fixture(scope="module")
def play():
    """With a control plane of its own, since its CRDs stand in for the real ones."""
    with Sandbox(audited=True) as sandbox:
        reader = furnish(sandbox)
        yield lambda steps: attempt(sandbox, reader, Counter(), steps)


@pytest.mark.cluster
@pytest.mark.parametrize("seed", range(3))
def test_no_rule_breaks_under_seeded_steps(play, seed):
    broken, steps = play(steps_of(seed)[:25])
    assert broken is None, "; ".join(steps)


@pytest.mark.cluster
@pytest.mark.parametrize("fault", FOUND)
def test_no_rule_breaks_where_one_once_did(play, fault):
    assert play(FOUND[fault].split("; "))[0] is None


def test_each_rule_can_break():
    fleet = Fleet()
    fleet.see(Driver("1", True), by_hand=False, consent=Consent())
    fleet.end_step()
    with pytest.raises(Broken, match="driver-changed"):
        fleet.see(Driver("2", True), by_hand=False, consent=Consent(approved={"3"}))
    with pytest.raises(Broken, match="deleted-though-in-git"):
        rules.deletions([Write("delete", "secrets", "login", "admin")], {"login"}, Consent())
    with pytest.raises(Broken, match="reading-wrote"):
        rules.reading([Write("patch", "secrets", "login", "reader")], "reader")
