import pytest

from gitopsd.model.health import HEALTHY
from gitopsd.providers.kubernetes.health import health_of
from tests.support import deployment


def conditions(**by_type):
    """`Ready="False/Reason"`."""
    parts = ((type, *text.partition("/")[::2]) for type, text in by_type.items())
    return {"conditions": [{"type": t, "status": s, "reason": r} for t, s, r in parts]}


def live(kind, status=None, spec=None, **metadata):
    api_version, _, name = kind.rpartition("/")
    metadata = {"name": "a", "generation": 2, **metadata}
    return {"apiVersion": api_version, "kind": name, "metadata": metadata} | {
        "spec": spec,
        "status": status,
    }


WIDGET, DAEMON_SET, STATEFUL_SET = "example.com/v1/Job", "apps/v1/DaemonSet", "apps/v1/StatefulSet"
CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition"
DAEMONS = {"observedGeneration": 2} | dict.fromkeys(
    (
        "desiredNumberScheduled",
        "currentNumberScheduled",
        "updatedNumberScheduled",
        "numberReady",
        "numberAvailable",
    ),
    3,
)
MEMBERS = dict.fromkeys(("replicas", "readyReplicas", "currentReplicas"), 3)
PARTITIONED = {"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}}
CRASHING = {"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}


@pytest.mark.parametrize(
    "body",
    [
        live(WIDGET),
        live(WIDGET, {"observedGeneration": "abc", "conditions": ["odd"]}),
        live(WIDGET, "done"),
        live(WIDGET, conditions(Ready="True", Stalled="False")),
        live(DAEMON_SET, DAEMONS),
        live(STATEFUL_SET, MEMBERS, {"replicas": 3}),
        live(STATEFUL_SET, {}, {"updateStrategy": {"type": "OnDelete"}}),
        live(STATEFUL_SET, {**MEMBERS, "updatedReplicas": 1, "updateRevision": "b"}, PARTITIONED),
        live("batch/v1/Job", {"startTime": "2026-01-01T00:00:00Z"}),
        live("v1/Pod", {"phase": "Succeeded"}),
        live("v1/PersistentVolumeClaim", {"phase": "Bound"}),
        live(CRD, conditions(Established="True")),
    ],
)
def test_what_is_settled_is_healthy(body):
    assert health_of(body) is HEALTHY


@pytest.mark.parametrize(
    ("body", "state", "words"),
    [
        (live(WIDGET, deletionTimestamp="now", finalizers=["a/b"]), "progressing", "a/b"),
        (
            live(WIDGET, {"observedGeneration": 1, **conditions(Stalled="True")}),
            "progressing",
            "seen",
        ),
        (live(WIDGET, conditions(Reconciling="True/Busy", Stalled="True")), "progressing", "Busy"),
        (live(WIDGET, conditions(Stalled="True/Broken", Ready="True")), "failed", "Broken"),
        (live(WIDGET, conditions(Ready="False")), "progressing", "Ready is False"),
        (live(DAEMON_SET, {}), "progressing", "seen"),
        (live(DAEMON_SET, {**DAEMONS, "numberReady": 1}), "progressing", "1 of 3 pods ready"),
        (live(STATEFUL_SET, MEMBERS, PARTITIONED), "progressing", "0 of 1 pods updated"),
        (live(STATEFUL_SET, MEMBERS, {"replicas": 2}), "progressing", "3 pods where 2"),
        (
            live(STATEFUL_SET, {**MEMBERS, "updateRevision": "b"}, {"replicas": 3}),
            "progressing",
            "updated",
        ),
        (
            live("apps/v1/ReplicaSet", conditions(ReplicaFailure="True/Quota")),
            "progressing",
            "Quota",
        ),
        (live("batch/v1/Job"), "progressing", "not started"),
        (live("batch/v1/Job", conditions(Failed="True/Backoff")), "failed", "Backoff"),
        (live("v1/Pod", {"containerStatuses": [CRASHING]}), "failed", "main"),
        (live("v1/PersistentVolumeClaim"), "progressing", "Pending"),
        (live(CRD, conditions(NamesAccepted="False/Taken")), "failed", "Taken"),
        (live(CRD, conditions(Established="False/Installing")), "progressing", "established"),
    ],
)
def test_what_is_not_settled_says_why(body, state, words):
    health = health_of(body)

    assert health.state == state
    assert words in health.message


def test_a_deployment_is_followed_through_its_rollout(kube, namespace):
    def health_with(status):
        kube.set_status("Deployment", "web", {"observedGeneration": 1, **status}, namespace)
        return health_of(kube.get("Deployment", "web", namespace))

    created = kube.create(deployment("web", namespace, replicas=2))
    up = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 2)

    assert health_of(created).message == "0 of 2 pods updated"
    assert health_with(conditions(Progressing="False/ProgressDeadlineExceeded")).state == "failed"
    assert health_with(up | conditions(Progressing="True/ReplicaSetUpdated")).state == "progressing"
    done = conditions(Progressing="True/NewReplicaSetAvailable", Available="True")
    assert health_with(up | done) is HEALTHY
