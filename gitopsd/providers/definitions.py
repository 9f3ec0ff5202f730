"""What holds for a definition of any kind, around its provider's expansion."""

from dataclasses import replace
from typing import TYPE_CHECKING

from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.findings import Finding, nearest, suggest
from gitopsd.model.objects import (
    ADOPT_ANNOTATION,
    API_VERSION,
    GROUP,
    HELM_CHART,
    PRUNE_ANNOTATION,
    annotations_of,
)
from gitopsd.providers.kubernetes.manifests import normalize
from gitopsd.providers.kubernetes.spelling import keep_spelling, respelled_numbers
from gitopsd.providers.registry import BY_DEFINITION, BY_KIND

if TYPE_CHECKING:
    from gitopsd.model.helm.rendered import RenderedChart
    from gitopsd.model.helm.spec import Declared

_HEADER = ("apiVersion", "kind", "metadata")
_PASSED_ON = (ADOPT_ANNOTATION, PRUNE_ANNOTATION)


def expand_definition(document: Document, chart: "RenderedChart | None" = None) -> Expansion:
    if unknown := _unknown_type(document):
        return Expansion((), [unknown])
    # The name and annotations end up on objects, so they are judged as a manifest's.
    header = normalize(Document({key: document.body[key] for key in _HEADER}, document.origin))
    metadata = header.objects[0].body["metadata"]
    if metadata != document.body["metadata"]:
        document = Document(document.body | {"metadata": metadata}, document.origin)
    document = keep_spelling(document)
    provider = BY_DEFINITION[document.id.kind]
    if chart:
        from gitopsd.providers.installs.objects import with_chart

        expansion = with_chart(document, chart, provider)
    else:
        expansion = provider.expand(document)
    return Expansion(
        [desired if desired.writer else _marked(desired) for desired in expansion.objects],
        [*header.findings, *_strays(document), *expansion.findings, *respelled_numbers(document)],
    )


def installs_chart(document: Document) -> bool:
    if not document.is_ours or (id := document.id).kind not in BY_DEFINITION:
        return False
    return id.type == HELM_CHART or dig(document.body, "spec", "install") is not None


def declared_chart(definition: Document) -> "Declared | None":
    return BY_DEFINITION[definition.id.kind].declared_chart(keep_spelling(definition))


def is_definition(document: Document) -> bool:
    """Also with a mistaken API group: as a manifest, it would be waited for without end."""
    id = document.id
    if id.group == GROUP:
        return not (document.is_ours and id.kind == "Sync")
    if id.kind not in (*BY_DEFINITION, "Cluster", "Sync"):
        return False
    vendors = {kind.group for kind in BY_KIND} if id.kind in BY_DEFINITION else ()
    return "." not in id.group or id.group in vendors or bool(nearest(id.group, [GROUP]))


def _unknown_type(document: Document) -> Finding | None:
    if not document.is_ours:
        message = f"{document.body['apiVersion']} is not a version that this gitopsd knows"
        return document.finding("intent/version", ("apiVersion",), message, f"Use {API_VERSION}.")
    if (kind := document.id.kind) not in BY_DEFINITION:
        message = f"{kind} is not a kind of definition"
        hint = suggest(kind, ["Cluster", *BY_DEFINITION])
        return document.finding("intent/unknown-kind", ("kind",), message, hint)
    return None


def _strays(document: Document) -> list[Finding]:
    return [
        document.finding(
            "schema/unknown-field",
            (key,),
            f"{key} is not a field of a {document.id.kind}",
            "Indent it under spec." if key.lower() != "spec" else 'Did you mean "spec"?',
        )
        for key in document.body
        if key not in (*_HEADER, "spec")
    ]


def _marked(desired: Desired) -> Desired:
    marks = annotations_of(desired.document.body)
    for key in (key for key in _PASSED_ON if key in marks):
        path = ("metadata", "annotations", key)
        body = with_value(desired.body, path, marks[key])
        desired = replace(desired, body=body, mounts=(*desired.mounts, Mount(path, path)))
    return desired
