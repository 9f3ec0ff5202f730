"""A pod's status as a kubelet writes it, from one word for its state."""

from datetime import UTC, datetime
from typing import Literal

from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json

State = Literal[
    "Running",
    "Completed",
    "Error",
    "ContainerCreating",
    "CreateContainerConfigError",
    "PodInitializing",
    "InvalidImageName",
    "ImagePullBackOff",
    "CrashLoopBackOff",
]
ENDED = ("Completed", "Error")
_PHASES = {
    "Running": "Running",
    "CrashLoopBackOff": "Running",
    "Completed": "Succeeded",
    "Error": "Failed",
}
# NVIDIA's operator gives up on a driver after ten. A real kubelet takes half an hour to get there.
_RESTARTS = 11


def state_of(pod: Json) -> State | None:
    """None until a kubelet has seen it."""
    container = dig(pod, "status", "containerStatuses", 0, "state", default={})
    details = container.get("waiting") or container.get("terminated") or {}
    state: State | None = "Running" if "running" in container else details.get("reason")
    return state


def status_for(pod: Json, state: State) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = state == "Running"
    conditions = {"PodScheduled": True, "ContainersReady": ready, "Ready": ready}
    return {
        "phase": _PHASES.get(state, "Pending"),
        "startTime": dig(pod, "status", "startTime", default=now),
        "conditions": [
            {"type": name, "status": str(holds), "lastTransitionTime": now}
            for name, holds in conditions.items()
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": ready,
                "restartCount": _RESTARTS if state == "CrashLoopBackOff" else 0,
                "state": _container_state(state, now),
            }
            for container in pod["spec"]["containers"]
        ],
    }


def _container_state(state: State, now: str) -> Json:
    if state == "Running":
        return {"running": {"startedAt": now}}
    if state in ENDED:
        return {
            "terminated": {"reason": state, "exitCode": int(state == "Error"), "finishedAt": now}
        }
    return {"waiting": {"reason": state}}
