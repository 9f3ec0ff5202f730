"""Live DaemonSets beside what a live ClusterPolicy or NVIDIADriver asks for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from gitopsd.model.clock import now
from gitopsd.model.fields.managed import Manager, managers_of
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand, built_in_env
from gitopsd.providers.nvidia.daemonsets.prediction import DELEGATING_POLICY, Prediction, predict
from gitopsd.providers.nvidia.names import CLUSTER_POLICY
from gitopsd.providers.nvidia.queries import OPERANDS, POOLS, LiveOperand
from gitopsd.providers.nvidia.site import (
    labelled_version,
    live_policies,
    operator_namespace,
    running_version,
    site_of,
)

TEMPLATE = ("spec", "template")
_LONGEST_LAG = timedelta(minutes=5)
_NAMED_LISTS = ("containers", "initContainers", "env", "volumes")


class Difference(NamedTuple):
    path: FieldPath
    """Into the live DaemonSet; an item that it lacks comes after the last."""
    want: Any
    live: Any


@dataclass(frozen=True)
class Pair:
    want: Operand
    live: LiveOperand
    policy_written: str
    settled: bool
    """The operator reports ready, long after the policy's last change."""

    @property
    def operator(self) -> list[Manager]:
        """A selector cannot change, so whoever owns it made the DaemonSet."""
        makers = managers_of(self.live.managers, ("spec", "selector"))
        return [m for m in self.live.managers if m.name == "gpu-operator" or m in makers[-1:]]

    @property
    def operator_wrote(self) -> str:
        return max((manager.time or "" for manager in self.operator), default="")

    def editor(self, path: FieldPath) -> Manager | None:
        """Who set this value, unless the operator did."""
        owners = managers_of(self.live.managers, path)
        others = [manager for manager in owners if manager not in self.operator]
        # Part of a list or map can be the operator's, but a shared value is its own.
        shared = any(path in manager.paths for manager in self.operator)
        return others[0] if others and not shared else None

    def differences(self) -> list[Difference]:
        """Within what the policy controls."""
        found = _differences(self.want.template(), dig(self.live.body, *TEMPLATE), TEMPLATE)
        return [each for each in found if not self._excused(each)]

    def _excused(self, difference: Difference) -> bool:
        path, want, live = difference
        if self.want.pool and not {"image", "env", "metadata"} & set(path):
            # Other code renders a pool's DaemonSet, and differs in details such as list order.
            return True
        if path[-1] == "image" and isinstance(live, str):
            # The tag of a mixed or unknown fleet cannot be predicted.
            certain = len(self.want.site.nodes_by_tag(self.want.site.nodes)) == 1
            stems = (c.untagged_image for c in self.want.all_containers if c.image == want)
            return not certain and any(stem and live.startswith(f"{stem}-") for stem in stems)
        if live is None and "env" in path[-2:-1]:
            fixed = (built_in_env(each.template) for each in self.want.all_containers)
            return any(env.get(want["name"]) == want["value"] for env in fixed)
        return False


@dataclass(frozen=True)
class Observation:
    prediction: Prediction
    policy: Json
    wanted: list[Operand]
    pairs: list[Pair]
    """The wanted DaemonSets that exist."""


def observe(resource: Json, context: Context) -> Observation:
    id = ObjectId.of(resource)
    is_policy = id.type == CLUSTER_POLICY
    policies, live_pools = live_policies(context), context.select(POOLS)
    policy = resource if is_policy else next((each.body for each in policies), DELEGATING_POLICY)
    pools = [resource if ObjectId.of(each.body) == id else each.body for each in live_pools]
    # What runs made these DaemonSets, whatever version the intent waits for.
    site = site_of(running_version(context) or labelled_version(resource), context)
    prediction = predict(policy, pools, site)
    inputs = (*policies[:1], *(each for each in live_pools if ObjectId.of(each.body) == id))
    written = max((each.written for each in inputs), default="")
    namespace = operator_namespace(context)
    live = {
        each.body["metadata"]["name"]: each
        for each in context.select(OPERANDS)
        if each.owner == (id.kind, id.name)
        or (not each.owner and (each.hash or each.body["metadata"]["namespace"] == namespace))
    }
    wanted = prediction.of("" if is_policy else id.name)
    halted = any(operand.halts for operand in wanted)
    ready = dig(resource, "status", "state") == "ready" and not halted
    settled = ready and written < f"{now() - _LONGEST_LAG:%Y-%m-%dT%H:%M:%SZ}"
    pairs = [Pair(want, live[want.name], written, settled) for want in wanted if want.name in live]
    return Observation(prediction, policy, wanted, pairs)


def _differences(want: Any, live: Any, path: FieldPath) -> Iterator[Difference]:
    if isinstance(want, dict) and isinstance(live, dict | None):
        for key, value in want.items():
            yield from _differences(value, dig(live, key), (*path, key))
    elif isinstance(want, list) and path[-1] in _NAMED_LISTS:
        items = live or []
        positions = {item["name"]: index for index, item in enumerate(items)}
        absent = len(items)
        for item in want:
            if (index := positions.get(item["name"])) is not None:
                yield from _differences(item, items[index], (*path, index))
            else:
                yield Difference((*path, absent), item, None)
                absent += 1
    elif want != live and (want or live):
        yield Difference(path, want, live)
