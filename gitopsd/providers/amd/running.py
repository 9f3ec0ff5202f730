"""Which release of the operator a DeviceConfig is meant for, and which one runs."""

from collections.abc import Iterator

from gitopsd.model.desired import DesiredSet
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Finding
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import DEPLOYMENT, VERSION_LABEL, ObjectId, labels_of
from gitopsd.model.record import Json
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import DEVICE_CONFIG, spelled
from gitopsd.providers.context import Context
from gitopsd.providers.wording import listed

_UPGRADING = ("Upgrade-Not-Started", "Upgrade-Started", "Upgrade-In-Progress")


def _operator_version(deployment: Json) -> str | None:
    labels = labels_of(deployment)
    image = dig(deployment, "spec", "template", "spec", "containers", 0, "image", default="")
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    if name != "amd-gpu-operator" and labels.get("app.kubernetes.io/part-of") != "amd-gpu":
        return None
    return spelled(tag) or spelled(labels.get(VERSION_LABEL, ""))


# Both the Helm chart and the OpenShift bundle set this label.
OPERATORS = Query(DEPLOYMENT, _operator_version, labels="control-plane=controller-manager")


def _device_config(body: Json) -> Json:
    metadata = {key: body["metadata"].get(key) for key in ("name", "namespace", "labels")}
    return {key: body.get(key) for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}


DEVICE_CONFIGS = Query(DEVICE_CONFIG, _device_config)


def is_operator(id: ObjectId) -> bool:
    # Helm puts the release's name first.
    return id.name.endswith("controller-manager") and "gpu-operator" in id.name


def running_version(context: Context) -> str | None:
    return max(context.select(OPERATORS), default=None)


def labelled_version(body: Json) -> str | None:
    label = dig(body, "metadata", "labels", VERSION_LABEL)
    return (spelled(label) or label) if label and isinstance(label, str) else None


def operator_version(body: Json, context: Context) -> str | None:
    return labelled_version(body) or running_version(context)


def read(body: Json, context: Context) -> DeviceConfig:
    return DeviceConfig(body, operator_version(body, context))


def mismatch(body: Json, context: Context) -> str:
    """Says so where another operator runs than the one that a DeviceConfig is written for."""
    wanted = labelled_version(body)
    running = wanted and running_version(context)
    # `v1.5` stands for any release of that series.
    if not running or f"{running}.".startswith(f"{wanted}."):
        return ""
    return (
        f"it is written for AMD GPU operator {wanted}, but {running} runs: "
        f"install {wanted}, or set operatorVersion to {running}"
    )


def waits(objects: DesiredSet, context: Context) -> dict[ObjectId, str]:
    own = (it for it in objects.of_kind(DEVICE_CONFIG) if not (it.writer or it.release))
    return {desired.id: why for desired in own if (why := mismatch(desired.body, context))}


def _upgrading(body: Json) -> list[str]:
    nodes = dig(body, "status", "nodeModuleStatus", default={})
    return [name for name, node in nodes.items() if dig(node, "status") in _UPGRADING]


def upgrade_waits(objects: DesiredSet, context: Context) -> dict[ObjectId, str]:
    """As its chart's own check does: the operator is not replaced in the middle of a rollout."""
    charted = (it for it in objects.of_kind(DEPLOYMENT) if it.release and is_operator(it.id))
    ids = [
        desired.id
        for desired in charted
        if running_version(context) not in (None, _operator_version(desired.body))
    ]
    lists = context.select(Query(DEVICE_CONFIG, _upgrading)) if ids else ()
    busy = sorted(name for names in lists for name in names)
    why = f"the AMD GPU operator is upgraded once its driver upgrade has ended on {listed(busy)}"
    return dict.fromkeys(ids, why) if busy else {}


def check_operator(objects: DesiredSet, context: Context) -> Iterator[Finding]:
    try:
        waiting = waits(objects, context)
    except Unreadable:  # The other checks need no right to list Deployments.
        return
    for id, why in waiting.items():
        if desired := objects.get(id):
            path, hint = ("metadata", "labels", VERSION_LABEL), "Until then, any change waits."
            yield desired.finding("amd/operator-mismatch", path, why, hint, "warning")
