"""Argo CD's Application."""

import posixpath
from collections.abc import Iterator

from gitopsd.deployers.assignments import typed
from gitopsd.deployers.reading import Gathered, Surroundings, items_at, text_at
from gitopsd.model.charts import ChartRelease, Unread
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.objects import Kind, digest

APPLICATION = Kind("argoproj.io", "Application")
APPLICATION_SET = Kind("argoproj.io", "ApplicationSet")


def sources(application: Document) -> list[FieldPath]:
    """With `sources`, Argo CD ignores `source`."""
    several = list(items_at(application, "spec", "sources"))
    return several or ([("spec", "source")] if dig(application.body, "spec", "source") else [])


def releases(application: Document, around: Surroundings) -> list[ChartRelease]:
    """One for each source that is a chart, or a folder that may hold one."""
    return list(_releases(application, around))


def _releases(application: Document, around: Surroundings) -> Iterator[ChartRelease]:
    for source in sources(application):
        found = Gathered(application, around)
        chart, folder, url, revision = (
            found.text(*source, key) for key in ("chart", "path", "repoURL", "targetRevision")
        )
        if not chart and url.startswith("oci://"):
            chart = url
        if not (chart or folder):
            continue
        _add_values(found, source)
        at = found.at(*source, "targetRevision")
        if not chart:
            reason = f"{folder} is taken from a Git repository, at the revision that it names"
            key = digest([url, revision, dig(application.body, *source, "kustomize")])
            found.unread.append(Unread(reason, "Use a published chart.", at, key, blinds=False))
        yield ChartRelease(
            application,
            chart or folder,
            url,
            revision if chart else "",
            at,
            name=found.text(*source, "helm", "releaseName") or application.id.name,
            namespace=found.text("spec", "destination", "namespace"),
            sources=found.sources,
            always_installs=True,
            in_git=not chart,
            unread=found.unread,
        )


def _add_values(found: Gathered, source: FieldPath) -> None:
    helm = (*source, "helm")
    for path in items_at(found.document, *helm, "valueFiles"):
        _add_file(found, source, path)
    if dig(found.document.body, *helm, "valuesObject") is None:
        found.add_block(*helm, "values")
    else:
        found.add_map(*helm, "valuesObject")
    for path in items_at(found.document, *helm, "parameters"):
        given = dig(found.document.body, *path, "value")
        text = str(given).lower() if isinstance(given, bool) else found.text(*path, "value")
        value = text if dig(found.document.body, *path, "forceString") is True else typed(text)
        found.add_assignment(found.text(*path, "name"), value, (*path, "value"))
        if "$ARGOCD_" in text or "${ARGOCD_" in text:
            reason = "this parameter holds a variable of Argo CD's build"
            found.miss(reason, "Write the value.", path, text)
    for key in ((*helm, "fileParameters"), (*source, "plugin")):
        if given := dig(found.document.body, *key):
            reason = f"{key[-1]} is a part of Argo CD that gitopsd does not follow"
            found.miss(reason, "Use valueFiles or valuesObject.", key, given)


def _add_file(found: Gathered, source: FieldPath, path: FieldPath) -> None:
    name, application = found.text(*path), found.document
    owner, pattern = source, posixpath.join(found.text(*source, "path"), name)
    if name.startswith("$"):
        reference, _, pattern = name[1:].partition("/")
        referred = (s for s in sources(application) if text_at(application, *s, "ref") == reference)
        owner = next(referred, ())
    elif found.text(*source, "chart"):
        if name == "values.yaml":  # The chart's own, which holds its defaults.
            return
        owner = ()
    url = found.text(*owner, "repoURL")
    texts = found.around.texts(url, pattern.lstrip("/")) if owner and "://" not in name else None
    if texts is None:
        reason = f"the values in {name} are not in this repository"
        key = (url, found.text(*owner, "targetRevision"))
        found.miss(reason, "Commit them here, and name them with $ref/PATH.", path, key)
    elif (
        not texts and dig(application.body, *source, "helm", "ignoreMissingValueFiles") is not True
    ):
        found.miss(f"the values file {name} does not exist", "Correct the path.", path)
    revision = found.text(*owner, "targetRevision")
    if texts and owner != source and revision not in ("", "HEAD"):
        reason = "its values files are taken from another Git revision"
        hint = "Check the new revision out, and review it with --base OLD."
        where = found.at(*owner, "targetRevision")
        found.unread.append(Unread(reason, hint, where, revision, blinds=False))
    for text in texts or ():
        found.add_text(text)
