"""The ConfigMaps and Secrets that a ClusterPolicy or NVIDIADriver names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import format_path
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.made_secrets import will_be_made
from gitopsd.providers.nvidia.daemonsets.daemonset import Fault, Need, Operand
from gitopsd.providers.nvidia.daemonsets.prediction import DELEGATING_POLICY, predict
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, DEFINITION
from gitopsd.providers.nvidia.queries import namespace_of
from gitopsd.providers.nvidia.releases import NEWEST, find_release
from gitopsd.providers.nvidia.site import Site, labelled_version, operator_namespace


def references(body: Json) -> list[ObjectId]:
    return sorted({ObjectId(*need.kind, "", need.name) for need in needs_in(body)})


def needs_in(body: Json) -> list[Need]:
    """Those in force: what a disabled section names is not needed."""
    site = replace(Site(), release=find_release(labelled_version(body) or "") or NEWEST)
    if body["kind"] == CLUSTER_POLICY.kind:
        operands = predict(body, (), site.assuming_nodes()).own
    else:
        operands = predict(DELEGATING_POLICY, [body], site.assuming_nodes([body])).pooled
    return needs_of(operands)


def needs_of(operands: Sequence[Operand]) -> list[Need]:
    """A pull secret that many sections name is there once."""
    pulls: dict[str, Need] = {}
    for need in (need for operand in operands for need in operand.pull_needs):
        pulls.setdefault(need.name, need)
    return [*(need for operand in operands for need in operand.needs), *pulls.values()]


def namespace_for(desired: Desired, context: Context) -> str:
    """The operator's. Empty where neither the cluster nor a definition tells."""
    document = desired.document
    declared = document.id.namespace if document.body["kind"] == DEFINITION else ""
    return operator_namespace(context) or declared


def missing(
    needs: Iterable[Need], namespace: str, objects: DesiredSet, context: Context
) -> Iterator[Fault]:
    """A fault halts only where the cluster confirms that the object is absent."""
    for need in dict.fromkeys(needs):
        wanted = (each.id for each in objects.of_kind(need.kind) if each.id.name == need.name)
        if any(not namespace or id.namespace == namespace for id in wanted):
            continue
        if will_be_made(ObjectId(*need.kind, namespace, need.name), objects):
            continue
        exists = _exists(need, namespace, context)
        if exists:
            continue
        place = f"namespace {namespace}" if namespace else "the operator's namespace"
        state = f"is not in the intent for {place}" if exists is None else f"is missing in {place}"
        outcome = "the operator stops at the driver" if need.halts else "its pods cannot start"
        if "imagePullSecrets" in need.path:
            outcome = "no private image can be pulled"
        yield Fault(
            code="nvidia/missing-reference",
            path=need.path,
            message=f'{format_path(need.path)} names the {need.kind.kind} "{need.name}", which '
            f"{state}; without it {outcome}",
            hint=f"Add it to the intent, in {place}, or create it there before the sync.",
            halts=need.halts and exists is False,
        )


def _exists(need: Need, namespace: str, context: Context) -> bool | None:
    if context.live is None:
        return None
    # No object has another name, and it would break the field selector.
    if not re.fullmatch(r"[a-z0-9.-]{1,253}", need.name):
        return False
    fields = f"metadata.name={need.name}"
    query = Query(need.kind, namespace_of, namespace, fields=fields, metadata_only=True)
    try:
        return bool(context.select(query))
    except Unreadable:
        return None
