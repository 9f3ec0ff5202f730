"""Where a rollback leads, and that what it says follows from what it did."""

from gitopsd.model.resources import Request
from tests.reconcile.test_holds import driver, fleet, gpus
from tests.support import inputs
from tests.support.cluster import unique

__all__ = ["fleet"]


def roll_back(team, **fields):
    request = Request(action="rollback", reason="incident", **fields)
    return team.ask(**dict(team.client.propose(team.resource, request).request))


def test_a_hold_that_waits_does_not_make_a_rollback_go_further(team):
    own = {"namespace: default": f"namespace: {team.namespace}", "old-team": unique("old")}
    commits = []
    for number in "1234":
        commits.append(inputs.commit(team.repo, f"rollback-overshoots-under-hold/{number}", own))
        team.configure()
        team.sync()
    held = team.status.holds

    outcome = roll_back(team)

    assert (outcome.outcome, team.status.pin.commit) == ("succeeded", commits[2])
    assert team.live("new-service") and len(held) == 1
    assert team.status.holds == held, "going back approves nothing that the commit had left held"


def test_a_claim_that_waits_for_its_first_pod_is_healthy(team):
    own = {"namespace: default": f"namespace: {team.namespace}", "local": unique("local")}
    first = inputs.commit(team.repo, "unbound-claim-never-healthy/intent", own)
    team.configure()
    team.sync()
    assert team.status.health == "healthy"
    team.commit(team.settings())
    team.sync()
    assert roll_back(team).revision == first

    taken = {"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "gpu-1"}}}
    team.kube.patch("PersistentVolumeClaim", "checkpoints", taken, team.namespace)
    team.sync()
    assert team.status.health == "progressing"


def test_a_commit_that_changed_nothing_is_passed_over(team):
    good = team.start(team.settings(mode="safe"))
    bad = team.commit(team.settings(mode="bad"))
    team.sync()
    team.push({"README.md": "Words."})
    team.sync()

    outcome = roll_back(team, commit=bad)
    assert "Nothing was rolled back" in outcome.message
    team.ask("resume")

    assert (roll_back(team).revision, team.data()) == (good, {"mode": "safe"})


def test_a_rollback_that_fails_leaves_no_pin(team):
    first = team.start(team.settings(mode="safe"), team.settings("moved"))
    team.commit(team.settings(mode="fast"), remove=["moved"])
    team.sync()
    theirs = team.settings("moved")
    theirs["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/name": "apps"}
    team.kube.apply(theirs, manager="kustomize-controller")

    outcome = team.ask("rollback", reason="incident", commit=first)

    assert (outcome.outcome, team.status.pin, team.data()) == ("failed", None, {"mode": "fast"})
    assert outcome.message.startswith("Not rolled back")
    assert team.status.ready


def test_a_rollback_that_is_held_says_so(team, fleet):
    team.commit(gpus(team, "580.95.05"))
    team.sync()
    team.approve()

    outcome = team.ask("rollback", reason="incident", commit=team.status.applied[1].id)

    assert (outcome.outcome, driver(team)) == ("held", "580.95.05")
    assert outcome.message.endswith("but the rollback is held for approval")
