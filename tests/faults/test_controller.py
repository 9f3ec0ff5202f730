"""One fault at a time, at the point where it hurts."""

import math
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from gitopsd.cluster.connection import connect
from gitopsd.model import clock
from gitopsd.model.resources import Request
from gitopsd.reconcile.controller import Controller
from gitopsd.reconcile.controller.sharding import Sharder
from gitopsd.reconcile.state.operations import unfinished
from tests.faults.faults import admission_webhook
from tests.faults.proxy import Answered, Dropped
from tests.faults.replica import HURRIED, SHORT_PAUSES, Replica, hurry
from tests.reconcile.team import Team
from tests.support import config_map, deployment, eventually, gpu_node, manifest


@pytest.fixture
def proxied(team, proxy, monkeypatch):
    """The same team, for a controller that goes through the proxy."""
    monkeypatch.setattr("gitopsd.reconcile.controller.controller._STOP_TIMEOUT", 1)
    with closing(connect(str(proxy.kubeconfig))) as api:
        yield Team(api, team.sandbox, team.namespace, team.repo)


def watches_config_maps(exchange):
    return exchange.watches and exchange.path.endswith("/configmaps")


@pytest.mark.parametrize("fault", ["410", "silence"])
def test_a_deletion_that_a_watch_misses_is_reported(team, proxied, proxy, monkeypatch, fault):
    watching = {name: value for name, value in HURRIED.items() if "transport" not in name}
    hurry(monkeypatch, watching | {"gitopsd.cluster.mirror.WATCH_SECONDS": 1})
    monkeypatch.setattr("gitopsd.reconcile.controller.controller.RENEW_EVERY", 0.2)
    team.start(team.settings(mode="safe"), policy="apply")
    spoil = (lambda _: Answered(410)) if fault == "410" else (lambda exchange: exchange.hang())
    may_list = threading.Event()

    def hold_lists(exchange, stage):
        if exchange.path == "/api/v1/configmaps" and not exchange.watches:
            may_list.wait(60)

    def seen_at():
        return team.client.views(team.name, live=False)[0].observed_at

    with proxied.running(), proxy.spoiling(watches_config_maps, "event", spoil):
        with proxy.meddling(hold_lists):
            known = len(proxy.exchanges)
            team.kube.delete("ConfigMap", "settings", team.namespace)
            eventually(lambda: proxy.work(known), "a new list")
            blind_since, known = clock.now(), len(proxy.exchanges)
            eventually(lambda: sum("sync-prod" in e.path for e in proxy.exchanges[known:]) > 2)

            assert seen_at() < blind_since
            assert team.episodes() == []
            may_list.set()

        [episode] = eventually(team.episodes, "the drift")
        assert (episode.object.name, episode.deleted) == ("settings", True)
        eventually(lambda: seen_at() > blind_since, "a fresh view")


def test_undoing_a_driver_edit_is_held_though_a_watch_lags(team, proxied, proxy, gpu_crds):
    """One watch reports the edit, and another, which is silent here, feeds the impact."""
    team.kube.apply(gpu_node("gpu-1"))
    spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": "570.86.15"}}}
    team.start(manifest("gitopsd.io/v1alpha1", "NvidiaGPU", "gpus", team.namespace, spec=spec))
    edit = {"spec": {"driver": {"version": "580.82.07"}}}

    def feeds_the_impact(sent):
        return sent.path.endswith("/clusterpolicies") and "labelSelector" not in sent.target

    with proxied.running(), proxy.spoiling(feeds_the_impact, "event", lambda sent: sent.hang()):
        team.kube.patch("ClusterPolicy", "gpus", edit, manager="kubectl-edit")
        team.until(lambda status: status.holds or len(team.history()) > 1)

    assert team.live("gpus", "ClusterPolicy")["spec"]["driver"]["version"] == "580.82.07"


def test_a_second_replica_takes_its_share_without_cutting_a_sync_short(team, proxied, proxy):
    teams = [team.named(name) for name in ("left", "right")]
    team.push({f"{one.name}/a.yaml": team.settings(one.name) for one in teams})
    for one in teams:
        one.configure(source={"path": one.name})
    handing_over = threading.Event()

    def hold_dry_runs(exchange, stage):
        if "dryRun" in exchange.target:
            handing_over.wait(60)

    with proxy.meddling(hold_dry_runs), ExitStack() as stack:
        first, second = (Controller(api, team.namespace) for api in (proxied.api, team.api))
        stack.callback(first.stop)
        first.start()
        eventually(lambda: sum("dryRun" in sent.target for sent in proxy.work()) == 2, "both syncs")
        stack.callback(second.stop)
        second.start()
        eventually(lambda: any(worker.stopping for worker in first._workers.values()))
        handing_over.set()
        eventually(lambda: second._workers, "the handover")
        for one in teams:
            one.until(lambda status: status.ready)

    assert sum(sent.writes and "/configmaps/" in sent.path for sent in proxy.work()) == 2


def test_a_replica_that_cannot_renew_its_lease_stops_writing(team, proxied, proxy, monkeypatch):
    hurry(monkeypatch, SHORT_PAUSES)
    monkeypatch.setattr("gitopsd.reconcile.controller.controller.RENEW_EVERY", 0.2)
    team.start(team.settings(mode="safe"))

    def renewals():
        return sum("sync-prod" in exchange.path for exchange in proxy.exchanges)

    with proxied.running():
        cut_off = proxy.spoiling(
            lambda sent: "/leases/" in sent.path, "request", lambda _: Dropped()
        )
        with cut_off, monkeypatch.context() as patch:
            patch.setattr("gitopsd.cluster.lease.WRITE_LIMIT", 0)  # Ten seconds have passed.
            known, tried = len(proxy.exchanges), renewals()
            team.edit(mode="fast")
            eventually(lambda: renewals() > tried + 12, "some vain renewals")

            assert team.data() == {"mode": "fast"}
            assert not [sent for sent in proxy.work(known) if sent.writes]

        eventually(lambda: team.data() == {"mode": "safe"}, "healing, with the Lease renewed")
        taken = {"spec": {"holderIdentity": "controller/other", "leaseDurationSeconds": 3600}}
        team.kube.patch("Lease", "sync-prod", taken, team.namespace)
        eventually(lambda: "sync prod" not in [t.name for t in threading.enumerate()], "its leave")
        team.edit(mode="fast")

    assert team.data() == {"mode": "fast"}
    assert team.live("sync-prod", "Lease")["spec"]["holderIdentity"] == "controller/other"


def test_sigterm_hands_the_lease_over_while_requests_hang(team, proxy, tmp_path):
    team.commit(team.settings("one"), team.settings("two"))
    team.configure()
    overrides = {"gitopsd.reconcile.controller.controller._STOP_TIMEOUT": 0.5}

    def applies(sent):
        return sent.writes and "/configmaps/" in sent.path

    with (
        proxy.spoiling(applies, "response", lambda sent: sent.hang()),
        Replica(proxy.kubeconfig, team.namespace, tmp_path / "replica", overrides) as replica,
    ):
        eventually(lambda: team.live("one") and team.live("two"), "the writes")

        assert replica.terminate() == 0

    assert team.live("sync-prod", "Lease")["spec"]["holderIdentity"] == ""
    assert "Traceback" not in replica.output()


def test_a_kill_in_the_middle_of_an_approved_replacement_loses_no_object(team, proxy, tmp_path):
    team.start(team.settings(mode="safe") | {"immutable": True})
    team.commit(team.settings(mode="fast") | {"immutable": True})
    [hold] = team.sync().holds
    team.client.submit(team.resource, Request(action="approve", holds=(hold.id,)))

    def deletes(sent):
        return sent.writes and sent.method == "DELETE"

    with (
        proxy.spoiling(deletes, "response", lambda sent: sent.hang()),
        Replica(proxy.kubeconfig, team.namespace, tmp_path / "replica"),
    ):
        eventually(lambda: team.live() is None, "the deletion")
    team.kube.delete("Lease", "sync-prod", team.namespace)

    with team.running():
        team.until(lambda status: status.ready)

    assert team.data() == {"mode": "fast"}
    [approval] = [op.status for op in team.history() if op.spec.action == "approve"]
    assert (approval.outcome, "interrupted" in approval.message) == ("failed", True)


def test_an_unreadable_request_is_logged_and_left_out_of_the_shared_watch(caplog):
    """A later release's, say, during an upgrade."""
    body = manifest("gitopsd.io/v1alpha1", "Operation", "odd", spec={"action": "teleport"})

    assert unfinished(body) is None
    assert "cannot read" in caplog.text


def test_a_lost_answer_leaves_neither_a_false_status_nor_a_gap_in_the_history(
    team, proxied, proxy, monkeypatch
):
    hurry(monkeypatch, SHORT_PAUSES)
    team.start(team.settings(mode="safe"))

    def losing(part, stage, times):
        def writes(sent):
            return sent.writes and part in sent.path

        return proxy.spoiling(writes, stage, lambda _: Dropped(), times)

    with proxied.running():
        with losing("/inventories", "response", 1), losing("/operations", "request", 4):
            commit = proxied.commit(team.settings(mode="fast"))
            eventually(lambda: commit in [op.status.revision for op in team.history()], "history")
        assert proxied.heard.notices("failure") == []

        with losing("/syncs/prod/status", "response", None):
            proxied.commit(team.settings(mode="fast") | {"dta": {}})
            assert not team.status.ready
            team.repo.git("reset", "--hard", commit)
            proxied.controller.refresh(team.resource)

            team.until(lambda status: status.ready)


def test_errors_that_cannot_pass_are_retried_ever_more_slowly(team, proxied, proxy, kube):
    """Also while the status of an object keeps changing, as it does on a busy cluster."""
    space = team.namespace
    hopeless = {
        "malformed": deployment("malformed-app", space, prots=[]),
        "refused": config_map("refused", space),
        "refused-late": config_map("refused-late", space),
        "homeless": config_map("homeless", "nowhere"),
        "unserved": manifest("nobody.example.com/v1", "Thing", "unserved", space),
    }
    team.push({f"{name}/busy.yaml": deployment(name, space) for name in hopeless})
    teams = [team.named(name) for name in hopeless]
    for one in teams:
        one.configure(source={"path": one.name})

    def refuses(request):
        name = request["name"] if request["kind"]["kind"] == "ConfigMap" else ""
        return name == "refused" or (name == "refused-late" and not request.get("dryRun"))

    with admission_webhook(team.sandbox, space, refuses), proxied.running() as controller:
        for one in teams:
            one.until(lambda status: status.ready)
        began, known = time.monotonic(), len(proxy.exchanges)
        team.push({f"{name}/hopeless.yaml": body for name, body in hopeless.items()})
        for one in teams:
            controller.refresh(one.resource)
        for one in teams:
            one.until(lambda status: not status.ready)
        for replicas in range(1, 9):
            for name in hopeless:
                kube.set_status("Deployment", name, {"replicas": replicas}, space)
            time.sleep(0.4)
        paths = [sent.path for sent in proxy.work(known)]
        doublings = math.log2(time.monotonic() - began)

    asked = Counter(path.rpartition("/configmaps/")[2] for path in paths if "/configmaps/" in path)
    assert {"refused", "refused-late", "homeless"} <= asked.keys()
    assert max(asked.values()) <= 2 * (doublings + 1)  # An attempt is a dry run and a write.
    assert 0 < paths.count("/apis") <= doublings + 3


def test_the_probes_answer_before_the_start(team):
    controller = Controller(team.api, team.namespace)

    assert (controller.alive(), controller.ready(), controller.syncs()) == (True, False, [])
    controller.stop()


def test_a_bug_in_one_round_of_sharing_does_not_end_the_controller(team, monkeypatch, caplog):
    team.commit(team.settings(mode="safe"))
    team.configure()
    moves = Sharder.moves

    def once(*_):
        monkeypatch.setattr(Sharder, "moves", moves)
        raise ZeroDivisionError

    monkeypatch.setattr(Sharder, "moves", once)
    with team.running() as controller:
        assert controller.ready()
        assert team.data() == {"mode": "safe"}
    assert "ZeroDivisionError" in caplog.text
