"""What Flux and Argo CD do to an app's objects once it is built."""

from collections.abc import Iterator
from typing import NamedTuple

from gitopsd.deployers.reading import items_at, text_at
from gitopsd.deployers.variables import substituted
from gitopsd.intent.apps.declared import App, Find
from gitopsd.intent.apps.output import Output
from gitopsd.intent.foreign import is_substituted
from gitopsd.intent.kustomize.build import BuiltOrigin
from gitopsd.model.charts import Unread
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Location
from gitopsd.model.objects import CONFIG_MAP, SECRET, Kind, canonical, digest
from gitopsd.model.record import Json
from gitopsd.parsing.texts import Text, read_all

_POST_BUILD = ("spec", "postBuild")


class _Source(NamedTuple):
    kind: Kind
    name: str
    data: Json | None
    """None where the repository does not have it."""
    at: Location


def is_ready(app: App, find: Find) -> bool:
    """Whether the ConfigMaps with its variables have been built."""
    return all(it.data is not None or it.kind == SECRET for it in _sources(app, find, True))


def finish(app: App, output: Output, find: Find) -> None:
    patches = list(_patches(app))
    sources = list(_sources(app, find, False))
    finished = []
    for document in output.documents:
        body, doubts = document.body, output.doubts.pop(document.id, [])
        if sources and is_substituted(document) and "$" in canonical(body):
            body = _substitute(body, sources, doubts)
        if app.namespace and not body["metadata"].get("namespace"):
            body = {**body, "metadata": {**body["metadata"], "namespace": app.namespace}}
        origin = document.origin
        if own := [it for it in patches if it.body.get("kind") == body["kind"]]:
            origin = BuiltOrigin(document.body, [*own, document], origin.locate(()))
        finished.append((Document(body, origin), doubts))
    output.documents = [document for document, _ in finished]
    output.doubts |= {document.id: doubts for document, doubts in finished if doubts}


def _substitute(body: Json, sources: list[_Source], doubts: list[Unread]) -> Json:
    def lookup(variable: str) -> str | None:
        having = [it for it in sources if it.data is not None and variable in it.data]
        source = next(iter(having or (it for it in sources if it.data is None)), None)
        if source is None:
            return ""
        value = dig(source.data, variable, default="")
        if having and source.kind != SECRET:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            return text.replace("\n", "")
        lack = "gitopsd does not read" if having else "is not in the repository"
        reason = f"${{{variable}}} comes from the {source.kind.kind} {source.name}, which {lack}"
        hint = "Define the variables of GPU settings in a ConfigMap, and commit it."
        doubts.append(Unread(reason, hint, source.at, digest(value)))
        return None

    done: Json = substituted(body, lookup)
    identity = {key: dig(done, "metadata", key, default="") for key in ("name", "namespace")}
    is_named = identity["name"] and all(isinstance(text, str) for text in identity.values())
    head = {key: body[key] for key in ("apiVersion", "kind", *(() if is_named else ["metadata"]))}
    return done | head


def _sources(app: App, find: Find, needed_only: bool) -> Iterator[_Source]:
    """The one that wins comes first."""
    declaration = app.declaration
    inline = dig(declaration.body, *_POST_BUILD, "substitute")
    if isinstance(inline, dict) and inline:
        typed = {key: text_at(declaration, *_POST_BUILD, "substitute", key) for key in inline}
        given = {key: typed[key] or value for key, value in inline.items()}
        yield _Source(CONFIG_MAP, "", given, Location("", 0))
    for path in reversed(list(items_at(declaration, *_POST_BUILD, "substituteFrom"))):
        kind = CONFIG_MAP if text_at(declaration, *path, "kind") == CONFIG_MAP.kind else SECRET
        name = text_at(declaration, *path, "name")
        if needed_only and dig(declaration.body, *path, "optional") is True:
            continue
        found = find(kind, declaration.id.namespace, name)
        parts = [found.body.get(key) for key in ("data", "stringData")] if found else []
        data = {k: v for part in parts if isinstance(part, dict) for k, v in part.items()}
        yield _Source(kind, name, data if found else None, declaration.origin.locate(path))


def _patches(app: App) -> Iterator[Document]:
    """So that a value is traced to the declaration that patches it in. The last comes first."""
    declaration = app.declaration
    at = (*app.source, *(() if app.is_flux else ["kustomize"]), "patches")
    for path in reversed(list(items_at(declaration, *at))):
        text = Text.at(declaration.origin, (*path, "patch"), text_at(declaration, *path, "patch"))
        yield from (Document(*found) for found in read_all(text) or () if dig(found[0], "kind"))
