"""The feature gates in force: the running driver's, else the declared ones, else the defaults."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import suggest
from gitopsd.model.live import Query
from gitopsd.model.objects import DAEMON_SET, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.dra.release import (
    ALPHA_GATES,
    BETA_GATES,
    EXCLUSIVE_GATES,
    GATE_NEEDS,
    LOGGING_GATES,
)

_KNOWN = (*ALPHA_GATES, *BETA_GATES, *LOGGING_GATES, "AllAlpha", "AllBeta")
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


@dataclass(frozen=True)
class Gates:
    given: Mapping[str, bool | None]
    """None for a value that is no boolean."""
    where: str
    """Where a person changes them."""
    consumable_shares: bool | None = None
    """Whether the driver is started with them; None where no driver can be asked."""

    def is_on(self, gate: str) -> bool:
        by_default = gate in BETA_GATES
        group = self.given.get("AllBeta" if by_default else "AllAlpha", by_default)
        return bool(self.given.get(gate, group))

    def faults(self) -> Iterator[tuple[str, str]]:
        """Why the node plugin would refuse to start, each with a fix."""
        for gate, value in self.given.items():
            if gate not in _KNOWN:
                hint = f"{suggest(gate, _KNOWN)} It is set in {self.where}."
                yield f"unrecognized feature gate: {gate}", hint
            elif value is None:
                yield f"feature gate {gate} is neither true nor false", f"Correct {self.where}."
        for gate, needed in GATE_NEEDS.items():
            if self.is_on(gate) and not self.is_on(needed):
                message = f"feature gate {gate} requires {needed} to also be enabled"
                yield message, f"Switch {needed} on, or {gate} off, in {self.where}."
        for gate, other in EXCLUSIVE_GATES:
            if self.is_on(gate) and self.is_on(other):
                message = f"feature gate {gate} is currently mutually exclusive with {other}"
                yield message, f"Switch one of them off in {self.where}."


class Driver(NamedTuple):
    """The DaemonSet of the driver's node plugin."""

    id: ObjectId
    gates: Gates
    node_selector: Mapping[str, str]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def driver_of(daemon_set: Json) -> Driver | None:
    id, pod = ObjectId.of(daemon_set), dig(daemon_set, "spec", "template", "spec")
    gpus = [one for one in listed(dig(pod, "containers")) if dig(one, "name") == "gpus"]
    if not gpus or not id.name.endswith("kubelet-plugin"):
        return None
    env = {
        str(dig(entry, "name")): str(dig(entry, "value", default=""))
        for entry in listed(dig(gpus[0], "env"))
    }
    pairs = (pair.partition("=") for pair in env.get("FEATURE_GATES", "").split(","))
    given = {name.strip(): _BOOLEANS.get(value.strip()) for name, _, value in pairs if name.strip()}
    shares = env.get("CONSUMABLE_SHARES", "").strip() not in ("", "disabled")
    selector = dig(pod, "nodeSelector")
    gates = Gates(given, f"FEATURE_GATES of {id}", shares)
    return Driver(id, gates, selector if isinstance(selector, dict) else {})


# By name, not by label: the chart's nameOverride and the GPU operator each label it otherwise.
DRIVERS = Query(DAEMON_SET, driver_of)


def running_driver(context: Context) -> Driver | None:
    return min(context.select(DRIVERS), key=lambda driver: driver.id, default=None)


def gates_in_force(context: Context) -> Gates:
    if driver := running_driver(context):
        return driver.gates
    where = "the DRA driver, and in spec.facts.draFeatureGates of the Cluster document"
    return Gates(context.facts.dra_feature_gates, where)
