"""The Job that checks an upgraded node, and what its status says."""

from gitopsd.model.fields.paths import dig, merge_patch
from gitopsd.model.objects import ObjectId, annotations_of, digest
from gitopsd.model.record import Json
from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.state import CHECK_LABEL
from gitopsd.planning.rollout.world import Check

_NODE, _ATTEMPT = "gitopsd.io/rollout-node", "gitopsd.io/rollout-attempt"


def check_job(pod_spec: Json, driver: Driver, sync_uid: str, attempt: int) -> Json:
    """It goes through the scheduler, which waits until the node offers its GPUs again."""
    node, labels = driver.node.name, {CHECK_LABEL: sync_uid}
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [here]}}
    placed = {
        "affinity": {"nodeAffinity": required},
        "nodeName": None,
        "tolerations": [{"operator": "Exists"}],
        "restartPolicy": "Never",
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": f"gitopsd-check-{digest([sync_uid, node, attempt])}",
            "namespace": driver.namespace,
            "labels": labels,
            "annotations": {_NODE: node, _ATTEMPT: str(attempt)},
        },
        "spec": {
            "backoffLimit": 0,
            "template": {"metadata": {"labels": labels}, "spec": merge_patch(pod_spec, placed)},
        },
    }


def as_check(job: Json) -> Check | None:
    notes, id = annotations_of(job), ObjectId.of(job)
    if not notes.get(_ATTEMPT, "").isdecimal() or "deletionTimestamp" in job["metadata"]:
        return None
    conditions = dig(job, "status", "conditions", default=())
    true = {condition["type"] for condition in conditions if condition["status"] == "True"}
    check = Check(id, notes.get(_NODE, ""), int(notes[_ATTEMPT]), "running")
    if "Failed" in true:
        log = f"see `kubectl logs -n {id.namespace} job/{id.name}`"
        return check._replace(result="failed", detail=log)
    return check._replace(result="passed") if "Complete" in true else check
