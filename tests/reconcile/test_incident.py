"""One night, from the bad commit to the morning's history."""

from contextlib import closing

from gitopsd.reconcile.state.store import Store
from gitopsd.report.notifications import Notifier
from tests.support import deployment, eventually, secret
from tests.support.receiver import receiving

GOOD, BAD, FIXED = (f"registry.example.com/app:{tag}" for tag in ("1", "2", "3"))


def app(team, image):
    return deployment("app", team.namespace, image=image)


def image(team):
    return team.live("app", "Deployment")["spec"]["template"]["spec"]["containers"][0]["image"]


def roll_out(team, wanted, *, works):
    """What the Deployment controller would report."""
    eventually(lambda: image(team) == wanted, f"{wanted} is applied")
    generation = team.live("app", "Deployment")["metadata"]["generation"]
    reason = "NewReplicaSetAvailable" if works else "ProgressDeadlineExceeded"
    conditions = [
        {"type": "Available", "status": str(works)},
        {"type": "Progressing", "status": str(works), "reason": reason},
    ]
    ready = {"readyReplicas": int(works), "availableReplicas": int(works)}
    status = {"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, **ready}
    team.kube.set_status("Deployment", "app", status | {"conditions": conditions}, team.namespace)
    team.until(lambda status: status.health == ("healthy" if works else "failed"))


def test_bad_commit_alert_rollback_fix_and_resume(team):
    with (
        receiving() as pager,
        closing(Notifier(Store(team.api, team.namespace).secret)) as notifier,
    ):
        team.kube.create(secret("pager", team.namespace, address=pager.url))
        good = team.start(app(team, GOOD), notify=[{"secretRef": {"name": "pager"}}])
        with team.running(notifier):
            roll_out(team, GOOD, works=True)
            bad = team.commit(app(team, BAD))
            roll_out(team, BAD, works=False)
            [alert] = eventually(lambda: pager.received, "the alert")
            assert f"Unhealthy at {bad[:8]}" in alert["message"]
            assert "gitopsd rollback prod" in alert["message"]

            plan = team.client.rollback_plan(team.resource, None)
            assert [(f.before, f.after) for f in plan.changes[0].fields] == [(BAD, GOOD)]
            assert team.ask("rollback", reason="checkout is down").outcome == "succeeded"
            roll_out(team, GOOD, works=True)

            team.commit(team.settings(mode="safe"))
            team.sync()
            assert (team.status.pin.commit, image(team), team.live()) == (good, GOOD, None)
            assert team.drifts() == []

            fixed = team.commit(app(team, FIXED))
            team.ask("resume", reason="fixed")
            roll_out(team, FIXED, works=True)
            eventually(lambda: len(pager.received) > 1, "the recovery")

    told = [
        (op.spec.action, op.spec.reason, op.status.revision, op.status.change_count)
        for op in team.history()
    ]
    assert told == [
        ("sync", "", good, 1),
        ("sync", "a new commit", bad, 1),
        ("rollback", "checkout is down", good, 1),
        ("sync", "", good, 0),
        ("resume", "fixed", fixed, 2),
    ]
    assert {(op.spec.by, op.status.outcome) for op in team.history()} == {("admin", "succeeded")}
    assert ["Recovered" in sent["message"] for sent in pager.received] == [False, True]


def test_a_fix_is_applied_at_once_though_the_commit_before_never_turned_healthy(team):
    team.start(app(team, BAD))
    with team.running():
        roll_out(team, BAD, works=False)

        fixed = team.commit(app(team, FIXED))

        team.until(lambda status: status.revision == fixed)
    assert image(team) == FIXED


def test_a_rollback_takes_only_a_commit_that_was_applied(team):
    team.start(team.settings(mode="safe"))
    skipped = team.commit(team.settings(mode="never applied"))
    team.commit(team.settings(mode="fast"))
    team.sync()

    outcome = team.ask("rollback", commit=skipped, reason="try")

    assert (outcome.outcome, team.status.pin, team.data()) == ("failed", None, {"mode": "fast"})


def test_a_pinned_sync_heals_towards_its_pin(team):
    first = team.start(team.settings(mode="safe"))
    team.commit(team.settings(mode="fast"))
    team.sync()
    team.ask("rollback", reason="too fast")

    with team.running():
        team.edit(mode="off")
        eventually(lambda: team.data() == {"mode": "safe"}, "it is healed")

    assert team.episodes()[0].fields[0].commit == first


def test_the_history_has_each_refused_commit_once(team):
    team.start(team.settings(mode="safe"))
    with team.running():
        refused = [team.push({"broken.yaml": f"a: [{number}\n"}) for number in (1, 2)]
        team.settle()

    told = [(op.status.revision, op.status.outcome) for op in team.history()[1:]]
    assert told == [(commit, "failed") for commit in refused]
    assert "broken.yaml" in team.history()[-1].status.message
