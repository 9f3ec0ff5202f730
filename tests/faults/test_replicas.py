"""Several controllers on the same Syncs."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from gitopsd.cluster.lease import DURATION, RENEW_EVERY, LeaseState
from gitopsd.reconcile.controller.sharding import Sharder
from tests.faults.replica import Replica
from tests.support import config_map, eventually, manifest, secret


def holders(kube, namespace):
    leases = kube.list("Lease", namespace)
    found = {lease["metadata"]["name"]: lease["spec"]["holderIdentity"] for lease in leases}
    return [found.get("sync-home"), found.get("sync-edge")]


def test_two_replicas_drive_two_clusters_and_survive_the_kill_of_either(
    fresh_sandbox, sandbox, team, namespace, tmp_path, record_property
):
    kube, numbers = sandbox.kube, count()
    clusters = {"home": kube, "edge": fresh_sandbox.kube}
    clusters["edge"].create(manifest("v1", "Namespace", namespace))
    kube.apply(secret("edge", namespace, value=fresh_sandbox.kubeconfig.read_text()))

    def both_clusters_follow_a_commit():
        wanted = {name: f"{name}-{next(numbers)}" for name in clusters}
        files = {f"{name}/a.yaml": config_map(wanted[name], namespace) for name in clusters}
        team.repo.commit(files)

        def names(cluster):
            return [body["metadata"]["name"] for body in cluster.list("ConfigMap", namespace)]

        eventually(lambda: all(names(clusters[name]) == [wanted[name]] for name in clusters))

    def each_serves_one():
        eventually(lambda: len(set(filter(None, holders(kube, namespace)))) == 2, "even shares")

    for name, spec in {"home": {}, "edge": {"kubeconfigSecretRef": {"name": "edge"}}}.items():
        team.named(name).configure(source={"path": name}, interval="1s", **spec)
    with ExitStack() as stack:

        def replica(name):
            return stack.enter_context(Replica(sandbox.kubeconfig, namespace, tmp_path / name))

        first, second = replica("first"), replica("second")
        each_serves_one()
        both_clusters_follow_a_commit()

        first.kill()
        killed = datetime.now(UTC)
        eventually(lambda: len(set(holders(kube, namespace))) == 1, "the take-over")
        record_property("take-over", (datetime.now(UTC) - killed).total_seconds())
        both_clusters_follow_a_commit()

        [survivor] = set(holders(kube, namespace))
        third = replica("third")
        each_serves_one()
        second.kill()
        for lease in kube.list("Lease", namespace):  # Their expiry has been waited for once.
            if lease["spec"]["holderIdentity"] == survivor:
                kube.delete("Lease", lease["metadata"]["name"], namespace)
        both_clusters_follow_a_commit()

        assert third.terminate() == 0
        assert holders(kube, namespace) == ["", ""]
        assert not any("Traceback" in one.output() for one in (first, second, third))


@pytest.mark.parametrize("sync_renewed", range(RENEW_EVERY + 1))
@pytest.mark.parametrize("presence_renewed", range(RENEW_EVERY + 1))
def test_a_dead_replicas_sync_is_taken_once_its_lease_ends_and_within_20_s(
    sync_renewed, presence_renewed
):
    """The parameters are the seconds between each Lease's last renewal and the death."""
    now = death = datetime(2030, 1, 1, tzinfo=UTC)
    leases = [
        LeaseState(name, "dead", death + timedelta(seconds=DURATION - renewed), {})
        for name, renewed in (("sync-theirs", sync_renewed), ("replica-1", presence_renewed))
    ]
    share = Sharder("alive")

    while not (moves := share.moves(["ours", "theirs"], ["ours"], ["ours"], leases, now)).acquire:
        now += timedelta(seconds=moves.wait)

    assert moves.acquire == ["theirs"]
    assert leases[0].expires <= now < death + timedelta(seconds=20)


def test_a_sync_that_the_other_replica_left_lying_is_not_handed_back_at_once():
    now, syncs = datetime(2030, 1, 1, tzinfo=UTC), ["ours", "left"]
    leases = [LeaseState("replica-1", "stuck", now + timedelta(days=1), {})]
    share = Sharder("alive")
    while not (moves := share.moves(syncs, ["ours"], ["ours"], leases, now)).acquire:
        now += timedelta(seconds=moves.wait)

    assert not share.moves(syncs, syncs, syncs, leases, now + timedelta(seconds=1)).release
    assert share.moves(syncs, syncs, syncs, leases, now + timedelta(minutes=1)).release == ["left"]
