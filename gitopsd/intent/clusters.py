"""Cluster documents: what they include, and the settings that they add up to."""

from collections.abc import Iterator, Sequence

from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, merge_patch
from gitopsd.model.findings import Finding
from gitopsd.model.record import Json
from gitopsd.model.schema.validation import validate
from gitopsd.model.settings import ClusterSettings

_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec")


def includes(cluster: Document) -> Iterator[tuple[FieldPath, str]]:
    """Also of a document with other errors, which would else hide those of its layers."""
    listed = dig(cluster.body, "spec", "include")
    for index, folder in enumerate(listed if isinstance(listed, list) else ()):
        if isinstance(folder, str):
            yield ("spec", "include", index), folder


def merge_settings(clusters: Sequence[Document]) -> tuple[ClusterSettings, list[Finding]]:
    """Earliest layer first. Facts and `rollout` are patched; `ignore` and `allow` add up."""
    settings = ClusterSettings.model_construct()
    facts: Json = {}
    findings: list[Finding] = []
    for cluster in clusters:
        own, problems = validate(ClusterSettings, cluster)
        findings += (*problems, *_stray_fields(cluster))
        if own is None:
            continue
        facts = merge_patch(facts, dig(cluster.body, "spec", "facts", default={}))
        merged = Document({**cluster.body, "spec": {"facts": facts}}, cluster.origin)
        rollout = own.rollout.over(settings.rollout) if own.rollout else settings.rollout
        settings = own.model_copy(
            update={
                "facts": (validate(ClusterSettings, merged)[0] or own).facts,
                "ignore": [*settings.ignore, *own.ignore],
                "allow": list(dict.fromkeys([*settings.allow, *own.allow])),
                "rollout": rollout,
            }
        )
    return settings, findings


def misplaced(folder: str, own: Document | None, others: Sequence[Document]) -> Finding:
    """For a folder that holds more than its one Cluster, which lies directly in it."""
    clusters = [own, *others] if own else others
    listed = ", ".join(
        f"{cluster.id.name} ({cluster.origin.locate(())})" for cluster in clusters[:20]
    )
    if len(clusters) == 1:
        message = f'the Cluster {listed} lies in a subfolder of "{folder or "."}"'
        hint = "Give that subfolder, or move the document up into the folder that is synced."
    else:
        message = f'"{folder or "."}" holds {len(clusters)} Clusters: {listed}'
        hint = "Give the folder of one of them. A folder has one Cluster, and includes others."
    return others[0].finding("intent/several-clusters", (), message, hint)


def _stray_fields(cluster: Document) -> Iterator[Finding]:
    for key in cluster.body:
        if key not in _TOP_LEVEL:
            message = f'a Cluster has no field "{key}"'
            hint = "Its include, facts, ignore, allow and rollout go under spec."
            yield cluster.finding("schema/unknown-field", (key,), message, hint)
