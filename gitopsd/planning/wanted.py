"""Desired objects as one cluster takes them: namespaces settled, digests made, marks added."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import dig
from gitopsd.model.fields.patterns import Pattern, pinned
from gitopsd.model.findings import Finding
from gitopsd.model.helm.rendered import RELEASE_ANNOTATION
from gitopsd.model.objects import CRD, NODE, Kind, ObjectId, digest, labels_of
from gitopsd.model.ownership import Owner, is_from_helm, shielded_from_helm
from gitopsd.model.record import Json
from gitopsd.planning.fields.ignored import with_live_values
from gitopsd.planning.inventory import Revision
from gitopsd.planning.nodes import with_others_taints
from gitopsd.providers.kubernetes.scope import is_cluster_scoped
from gitopsd.providers.pipeline import Expanded, duplicate

Seal = Callable[[ObjectId, str], str]
"""Keys the digest of a Secret, so that what is stored cannot be used to guess its values."""


class Wanted(NamedTuple):
    id: ObjectId
    desired: Desired
    digest: str
    ignored: tuple[Pattern, ...]

    @property
    def api_version(self) -> str:
        return str(self.desired.body["apiVersion"])

    def keeping(self, live: Json | None) -> Json:
        """The body, with the live object's values where its chart makes them at random."""
        if not (live and self.desired.generated):
            return self.desired.body
        from gitopsd.model.helm.generated import kept

        return kept(self.desired.body, self.desired.generated, live)

    def manifest(self, owner: Owner | None, live: Json | None) -> Json:
        body, release = self.keeping(live), self.desired.release
        metadata = {key: value for key, value in body["metadata"].items() if key != "namespace"}
        if self.id.namespace:
            metadata["namespace"] = self.id.namespace
        if owner:
            metadata["labels"] = labels_of(body) | owner.labels
        if live and is_from_helm(live):
            metadata["annotations"] = shielded_from_helm(body)
        if owner and release:
            mark = {RELEASE_ANNOTATION: f"{release.namespace}/{release.name}"}
            metadata["annotations"] = (metadata.get("annotations") or {}) | mark
        body = body | {"metadata": metadata}
        if self.id.type == NODE:
            body = with_others_taints(body, live)
        return with_live_values(body, live, self.ignored) if live and self.ignored else body


@dataclass(frozen=True, eq=False)
class DesiredState:
    """What one commit wants of one cluster."""

    revision: Revision
    expanded: Expanded
    wanted: Mapping[ObjectId, Wanted]
    findings: Sequence[Finding]

    @property
    def lacks_charts(self) -> bool:
        """For a reason outside the commit, so that another try may do better."""
        return any(chart.unavailable for chart in self.expanded.intent.charts.values())


def resolve(
    expanded: Expanded,
    revision: Revision,
    is_namespaced: Callable[[Kind], bool | None],
    seal: Seal,
    earlier: DesiredState | None = None,
) -> DesiredState:
    """`is_namespaced` is the cluster's word, and None for a kind that it does not serve."""
    settings = expanded.intent.settings
    declared = {
        defined_kind(crd.body): dig(crd.body, "spec", "scope") != "Cluster"
        for crd in expanded.objects.of_kind(CRD)
    }
    scopes: dict[tuple[str, str], bool] = {}
    for kind in expanded.objects.kinds():
        served = is_namespaced(kind)
        scopes[kind] = declared.get(kind, not is_cluster_scoped(kind)) if served is None else served
    reusable = earlier is not None and earlier.expanded.intent.settings.ignore == settings.ignore
    known = earlier.wanted if earlier and reusable else {}
    wanted: dict[ObjectId, Wanted] = {}
    findings = []
    for desired in expanded.objects:
        id = desired.id
        if scopes[id[:2]] != bool(id.namespace):
            id = id._replace(namespace="" if id.namespace else "default")
        item = known.get(id)
        if item is None or item.desired is not desired:
            ignored = settings.ignored_paths(id)
            summed = digest((_repeatable(desired), desired.overlay, desired.writer, ignored))
            by_name = tuple(pinned(pattern, desired.body) for pattern in ignored)
            item = Wanted(id, desired, seal(id, summed), by_name)
        if (first := wanted.setdefault(id, item)) is not item:
            findings.append(duplicate(first.desired, desired))
    return DesiredState(revision, expanded, wanted, findings)


def _repeatable(desired: Desired) -> object:
    """What is the same in each render of a chart."""
    if desired.release is None:
        return desired.body
    from gitopsd.model.helm.generated import masked

    return masked(desired.body, desired.generated), desired.release


def defined_kind(crd: Json) -> Kind:
    return Kind(str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind")))
