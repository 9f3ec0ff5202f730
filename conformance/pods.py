"""Reading pods and nodes. Nothing here comes from the code that is being judged."""

from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.pod_status import state_of

UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
DRIVER = "nvidia-driver-ctr"
LAYOUT = "mig-layout"
"""The annotation in which the stand-in MIG manager notes how it has partitioned a node."""
SHARING = "mps"
"""Likewise for the MPS daemon that runs there."""
HOST_DRIVERS = ("nvidia-vgpu-manager-ctr", "nvidia-vfio-manager")


def name_of(body: Json) -> str:
    """`namespace/name`, or only the name of what has no namespace."""
    return "/".join(filter(None, (body["metadata"].get("namespace"), body["metadata"]["name"])))


def label(body: Json, key: str) -> str:
    return str(dig(body, "metadata", "labels", key, default=""))


def container(pod: Json, name: str) -> Json | None:
    return next((each for each in pod["spec"]["containers"] if each["name"] == name), None)


def variables(of: Json) -> dict[str, str]:
    return {entry["name"]: entry.get("value", "") for entry in of.get("env", ())}


def runs(pod: Json) -> bool:
    return state_of(pod) == "Running" and "deletionTimestamp" not in pod["metadata"]


def owner_kind(pod: Json) -> str:
    return str(dig(pod, "metadata", "ownerReferences", 0, "kind", default=""))


def gpus(pod: Json) -> dict[str, int]:
    return {
        name: int(count)
        for each in pod["spec"]["containers"]
        for name, count in dig(each, "resources", "limits", default={}).items()
        if name.startswith("nvidia.com/")
    }


def offered(node: Json) -> dict[str, int]:
    listed = dig(node, "status", "allocatable", default={})
    return {name: int(n) for name, n in listed.items() if "/" in name and n != "0"}


def installs(driver_pod: Json) -> str:
    """What a driver pod loads. Two pods with one digest share the loaded module; others do not."""
    digest = variables(container(driver_pod, DRIVER) or {}).get("DRIVER_CONFIG_DIGEST")
    return digest or str(driver_pod["metadata"]["uid"])
