"""Flux's HelmRelease."""

from typing import NamedTuple

from gitopsd.deployers.assignments import assign, typed
from gitopsd.deployers.reading import Gathered, Surroundings, items_at, text_at
from gitopsd.model.charts import ChartRelease, Unread
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, leaves
from gitopsd.model.findings import Location
from gitopsd.model.objects import Kind, canonical, digest

HELM_RELEASE = Kind("helm.toolkit.fluxcd.io", "HelmRelease")
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io", "Kustomization")
SOURCES = "source.toolkit.fluxcd.io"
STEERING_KINDS = ("ClusterPolicy", "NVIDIADriver", "DeviceConfig")


class _Chart(NamedTuple):
    name: str
    version: str = ""
    version_at: Location | None = None
    repository: str = ""
    in_git: bool = False


def releases(document: Document, around: Surroundings) -> list[ChartRelease]:
    found = Gathered(document, around)
    has_reference = dig(document.body, "spec", "chartRef")
    chart = (
        _referred(found) if has_reference else _chart(found, document, ("spec", "chart", "spec"))
    )
    for path in items_at(document, "spec", "valuesFrom"):
        _add_reference(found, path)
    found.add_map("spec", "values")
    if renderers := dig(document.body, "spec", "postRenderers"):
        reason = "post-renderers patch what the chart renders, and gitopsd does not run them"
        hint = "Set it in the values where the chart allows."
        where = found.at("spec", "postRenderers")
        blinds = any(kind in canonical(renderers) for kind in STEERING_KINDS)
        found.unread.append(Unread(reason, hint, where, digest(renderers), blinds))
    target, id = found.text("spec", "targetNamespace"), document.id
    if (storage := found.text("spec", "storageNamespace")) not in ("", id.namespace):
        reason = "a change of storageNamespace uninstalls the release, and installs it again"
        hint, where = "Keep it, or plan for all GPU pods to stop.", found.at("spec")
        found.unread.append(Unread(reason, hint, where, storage, blinds=False))
    release = ChartRelease(
        document,
        chart.name,
        chart.repository,
        chart.version,
        chart.version_at,
        name=found.text("spec", "releaseName") or "-".join(filter(None, (target, id.name))),
        namespace=target or id.namespace,
        sources=found.sources,
        in_git=chart.in_git,
        unread=found.unread,
        inputs=found.inputs,
        suspended=dig(document.body, "spec", "suspend") is True,
    )
    return [release]


def source_of(found: Gathered, owner: Document, *path: str | int) -> Document | None:
    """What the `sourceRef` or `chartRef` at a path names."""
    kind, name, namespace = (text_at(owner, *path, key) for key in ("kind", "name", "namespace"))
    return found.find(Kind(SOURCES, kind), namespace or owner.id.namespace, name)


def _chart(found: Gathered, owner: Document, spec: FieldPath) -> _Chart:
    """From a HelmRelease's own `chart.spec`, or the spec of a HelmChart."""
    source = source_of(found, owner, *spec, "sourceRef")
    url = text_at(source, "spec", "url") if source else ""
    in_git = text_at(owner, *spec, "sourceRef", "kind") in ("GitRepository", "Bucket")
    if in_git and source:
        reason = f"the chart comes from {source.id}, at the revision that it names"
        where = source.origin.locate(("spec", "ref"))
        key = digest([url, dig(source.body, "spec", "ref")])
        found.unread.append(Unread(reason, "Use a published chart.", where, key, blinds=False))
    if files := dig(owner.body, *spec, "valuesFiles") or dig(owner.body, *spec, "valuesFile"):
        reason = "valuesFiles names files inside the chart, which gitopsd does not read"
        found.miss(reason, "Use values or valuesFrom.", (*spec, "valuesFiles"), files)
    version, at = text_at(owner, *spec, "version"), owner.origin.locate((*spec, "version"))
    return _Chart(text_at(owner, *spec, "chart"), "" if in_git else version, at, url, in_git)


def _referred(found: Gathered) -> _Chart:
    path = ("spec", "chartRef")
    source = source_of(found, found.document, *path)
    if source is None:
        name = found.text(*path, "name")
        reason = f"its chart is that of {found.text(*path, 'kind')} {name}, which is not at hand"
        found.miss(reason, "Commit it beside the release.", path)
        return _Chart(name)
    if source.id.kind == "HelmChart":
        return _chart(found, source, ("spec",))
    url = text_at(source, "spec", "url") or source.id.name
    field = "semver" if text_at(source, "spec", "ref", "semver") else "tag"
    tag, _, pinned = text_at(source, "spec", "ref", field).partition("@")
    if pinned := pinned or text_at(source, "spec", "ref", "digest"):
        reason = "a digest selects the chart, and gitopsd cannot tell which version it is"
        hint = "Check that the digest is that of the tag."
        where = source.origin.locate(("spec", "ref", "digest"))
        found.unread.append(Unread(reason, hint, where, pinned, blinds=False))
    version = "" if tag == "latest" else tag
    return _Chart(url, version, source.origin.locate(("spec", "ref", field)), url)


def _add_reference(found: Gathered, path: FieldPath) -> None:
    reference = dig(found.document.body, *path)
    key = found.text(*path, "valuesKey") or "values.yaml"
    kind, name, target = (found.text(*path, field) for field in ("kind", "name", "targetPath"))
    text = found.entry(path, kind, name, key, optional=dig(reference, "optional") is True)
    if text is None:
        return
    if not target:
        found.add_text(text)
        return
    content = str(text.content)
    if dig(reference, "literal") is True:
        value = content
    elif len(content) > 1 and content[0] == content[-1] and content[0] in "\"'":
        value = content[1:-1]
    else:
        value = typed(content)
    found.add_assignment(target, value, (*path, "targetPath"))
    # Flux's manual and its code disagree on which of the two wins.
    inline = dig(found.document.body, "spec", "values")
    if any(dig(inline, *at) is not None for at, _ in leaves(assign({}, target, value) or {})):
        reason = f"both values and a targetPath set {target}"
        found.miss(reason, "Set it in one of them.", (*path, "targetPath"), content)
