"""Whose an object is."""

from typing import NamedTuple

from gitopsd.model.objects import (
    ADOPT_ANNOTATION,
    DEFAULT_NAMESPACE,
    NODE,
    PRUNE_ANNOTATION,
    SYNC_LABEL,
    SYNC_NAMESPACE_LABEL,
    ObjectId,
    annotations_of,
    labels_of,
)
from gitopsd.model.record import Json

HELM_RELEASE = "meta.helm.sh/release-name"
HELM_NAMESPACE = "meta.helm.sh/release-namespace"
FLUX_RELEASE_NAMESPACE = "helm.toolkit.fluxcd.io/namespace"
FLUX_KUSTOMIZATION = "kustomize.toolkit.fluxcd.io/name"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune"
_ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
_HELM_POLICY = "helm.sh/resource-policy"
_MARKS = {
    FLUX_KUSTOMIZATION: ("Flux", "the Flux Kustomization"),
    "helm.toolkit.fluxcd.io/name": ("Helm", "the Flux HelmRelease"),
    "argocd.argoproj.io/tracking-id": ("Argo CD", "the Argo CD Application"),
    "argocd.argoproj.io/instance": ("Argo CD", "the Argo CD Application"),
    HELM_RELEASE: ("Helm", "the Helm release"),
}


class Owner(NamedTuple):
    """A Sync."""

    namespace: str
    name: str

    @classmethod
    def of(cls, body: Json) -> "Owner | None":
        labels = labels_of(body)
        if SYNC_LABEL not in labels:
            return None
        return cls(labels.get(SYNC_NAMESPACE_LABEL, DEFAULT_NAMESPACE), labels[SYNC_LABEL])

    @property
    def labels(self) -> dict[str, str]:
        if self.namespace == DEFAULT_NAMESPACE:
            return {SYNC_LABEL: self.name}
        return {SYNC_LABEL: self.name, SYNC_NAMESPACE_LABEL: self.namespace}


def rival(live: Json, wanted: Json) -> str | None:
    """The other tool that marks the object as its own."""
    marks = labels_of(live) | annotations_of(live)
    for key, (_, unit) in _MARKS.items():
        if key in marks:
            return f"{unit} {marks[key].partition(':')[0]}"
    managers = {entry.get("manager") for entry in live["metadata"].get("managedFields") or ()}
    if "argocd-controller" in managers:
        return "Argo CD"
    # The output of `helm template` has this label too, without a release behind it.
    if marks.get(_MANAGED_BY) == "Helm" and labels_of(wanted).get(_MANAGED_BY) != "Helm":
        return "Helm"
    return None


def tool_of(live: Json) -> str | None:
    """Helm, Flux or Argo CD, where a bare manifest of the object would meet a `rival`."""
    marks = labels_of(live) | annotations_of(live)
    tools = (tool for key, (tool, _) in _MARKS.items() if key in marks)
    return next(tools, None) or rival(live, {"metadata": {}})


def adopts(wanted: Json) -> bool:
    return annotations_of(wanted).get(ADOPT_ANNOTATION) == "true"


def is_kept(live: Json) -> bool:
    """Whether it stays when it leaves Git: by our own mark, or that of Flux, Argo CD or Helm."""
    marks = labels_of(live) | annotations_of(live)
    if (own := annotations_of(live).get(PRUNE_ANNOTATION)) is not None:
        return own != "true"  # Whoever wrote "False" or "no" did not ask for a deletion.
    options = {option.strip() for option in marks.get(_ARGO_OPTIONS, "").split(",")}
    # On these the mark is our own, and only keeps Helm from deleting what it once made.
    ours = is_from_helm(live) or str(live.get("apiVersion")).startswith("cozystack.io/")
    return (
        marks.get(_FLUX_PRUNE) == "disabled"
        or not options.isdisjoint(("Prune=false", "Prune=confirm"))
        or (marks.get(_HELM_POLICY) == "keep" and not ours)
    )


def outlives_git(body: Json) -> bool:
    """Whether it is released, not deleted, when it leaves Git. No Node is ever deleted."""
    return ObjectId.of(body).type == NODE or is_kept(body)


def shielded_from_helm(wanted: Json) -> dict[str, str]:
    """The annotations for an object that is taken over from Helm."""
    kept = {PRUNE_ANNOTATION: "false"} if is_kept(wanted) else {}
    return annotations_of(wanted) | {_HELM_POLICY: "keep"} | kept


def is_from_helm(live: Json) -> bool:
    return HELM_RELEASE in annotations_of(live)


def end_of_release(live: Json) -> str:
    """What is left to do once a chart of ours has taken over a whole release."""
    marks = annotations_of(live)
    return (
        "Never `helm uninstall` the release, which deletes what gitopsd has taken over. End "
        f"it with `kubectl -n {marks.get(HELM_NAMESPACE)} delete secret "
        f"-l owner=helm,name={marks[HELM_RELEASE]}`."
    )


def handover(live: Json, tool: str) -> str:
    if is_from_helm(live):
        return (
            f"Taken over from {tool}, and marked helm.sh/resource-policy: keep. The release still "
            "renders it: make its next `helm upgrade` one that leaves the object out, and until "
            "then run none, as it would fail or, forced, undo Git."
        )
    return (
        f"Taken over from {tool}. Turn that tool's pruning off for it, then remove it from that "
        "tool's source; until then both write it."
    )
