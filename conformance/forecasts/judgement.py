"""A plan set against what then happened."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from conformance.forecasts.observation import Condition, Effects, Snapshot, without_hash
from gitopsd.model.record import Json

_HEALTH: dict[Condition, tuple[str, ...]] = {
    "sound": ("healthy",),
    "outdated": ("progressing", "failed"),
    "unready": ("progressing", "failed"),
    "driver-failed": ("failed",),
}
_OF_NODES = ("cordoned", "driver_stopped", "pods_lost")


def foretold(plan: Json) -> Effects:
    impact = plan["impact"]

    def nodes(*effects: str) -> set[str]:
        return {node["name"] for node in impact["nodes"] if set(effects) & set(node["effects"])}

    return Effects(
        created=set(map(without_hash, impact["daemonSets"]["created"])),
        deleted=set(impact["daemonSets"]["deleted"]),
        rolled=set(impact["daemonSets"]["rolled"]),
        cordoned=nodes("cordon"),
        driver_stopped=nodes("restart-driver", "remove-driver"),
        gpus_withdrawn=nodes("withdraw-gpus"),
        pods_lost={f"{pod['namespace']}/{pod['name']}" for pod in impact["pods"]},
    )


def differences(
    said: Effects, seen: Effects, *, closed: set[str], broken: set[str]
) -> Iterator[str]:
    """`closed` nodes were cordoned before. On `broken` ones a rollout stopped short of the rest."""
    said = replace(said, cordoned=said.cordoned - closed)
    for (aspect, foreseen), happened in zip(
        asdict(said).items(), asdict(seen).values(), strict=True
    ):
        missed, in_vain = happened - foreseen, foreseen - happened
        if aspect == "gpus_withdrawn":
            # Without its driver a node's GPUs are gone, which goes without saying.
            moot = broken | (said.driver_stopped & seen.driver_stopped) - said.cordoned - closed
            missed, in_vain = missed - moot, in_vain - moot
        if missed:
            yield f"{aspect}: not foretold: {', '.join(sorted(missed))}"
        if in_vain and not (broken and aspect in _OF_NODES):
            yield f"{aspect}: did not happen: {', '.join(sorted(in_vain))}"


def unsaid_failures(plan: Json, after: Snapshot) -> Iterator[str]:
    """Where the operator gave up on a node with its jobs still there, the plan names one."""
    notes = " ".join(plan["impact"]["notes"])
    for node in sorted(after.in_state("upgrade-failed")):
        left = after.gpu_pods({node})
        if left and not any(pod in notes for pod in left):
            yield f"failure: not foretold: {node}"


def health_differences(reported: str, condition: Condition) -> Iterator[str]:
    if reported not in _HEALTH[condition]:
        yield f"health: reported {reported}, but the cluster is {condition}"
