"""One file's documents: Lists unwrapped, and whatever is no Kubernetes object refused."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gitopsd.intent.foreign import hook_problem, unset_variables
from gitopsd.intent.sops.formats import Encrypted, encrypted, misplaced
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, format_path, starts_with
from gitopsd.model.findings import Finding, nearest
from gitopsd.model.objects import GROUP, ObjectId
from gitopsd.model.secrets import is_secret
from gitopsd.parsing import limits
from gitopsd.parsing.origins import NOTHING_RESPELLED, FileOrigin
from gitopsd.parsing.passages import Passage, passages
from gitopsd.parsing.refusal import Refusal
from gitopsd.parsing.scalars import spelling
from gitopsd.parsing.texts import SOPS_MARK
from gitopsd.parsing.values import ValueReader

if TYPE_CHECKING:
    from gitopsd.model.helm.rendered import RenderedChart

_IDENTITY: tuple[FieldPath, ...] = (("apiVersion",), ("kind",), ("metadata", "name"))
_NAMESPACE: FieldPath = ("metadata", "namespace")


@dataclass(eq=False)
class ParsedFile:
    path: str
    size: int = 0
    values: int = 0
    respelled: int = 0
    documents: list[tuple[ObjectId, Document]] = field(default_factory=list)
    clusters: list[Document] = field(default_factory=list)
    hooks: list[Document] = field(default_factory=list)
    """A sync refuses them. The tool that they are meant for runs them."""
    findings: list[Finding] = field(default_factory=list)
    encrypted: list[Encrypted] = field(default_factory=list)
    """The SOPS files whose ciphertext its documents hold."""
    patched: dict[ObjectId, tuple[Document, Document]] = field(default_factory=dict)
    """For its documents that patch an earlier layer: that layer's document, and the result."""
    charts: "dict[Document, RenderedChart]" = field(default_factory=dict)
    """For kustomize's output: what came from each of its `helmCharts`."""

    def add(self, document: Document) -> None:
        if document.is_ours and document.body["kind"] == "Cluster":
            self.clusters.append(document)
        else:
            self.documents.append((document.id, document))


def parse_file(path: str, content: bytes) -> ParsedFile:
    """Never raises for bad content: the findings say what could not be read."""
    parsed = ParsedFile(path, len(content))
    reader = ValueReader()
    parsed.findings = reader.findings
    try:
        for passage in passages(path, content):
            value, typed = reader.read(passage)
            for body, origin in _objects(value, passage, (), typed):
                if _is_encrypted(body, passage) and misplaced(body) is None:
                    del body["sops"]
                    parsed.encrypted = [Encrypted(path, content)]
                _admit(parsed, body, origin)
    except Refusal as refused:
        parsed.findings += refused.findings
    parsed.values, parsed.respelled = reader.count, reader.respelled
    return parsed


def _objects(
    value: Any, passage: Passage, prefix: FieldPath, typed: Mapping[FieldPath, str]
) -> Iterator[tuple[Any, FileOrigin]]:
    if value is None or value == {}:
        return
    if not _is_list(value) or _is_encrypted(value, passage):
        if typed and is_secret(value):
            typed = {path: text for path, text in typed.items() if path[0] == "metadata"}
        yield value, FileOrigin(passage, prefix, typed or NOTHING_RESPELLED)
        return
    typed_by_item: dict[str | int, dict[FieldPath, str]] = {}
    for path, text in typed.items():
        if starts_with(path, ("items",)):
            typed_by_item.setdefault(path[1], {})[path[2:]] = text
    kind = value["kind"].removesuffix("List")
    for index, item in enumerate(value.get("items") or ()):
        if kind and isinstance(item, dict):
            # The API leaves the type out of the items of a ConfigMapList and its like.
            item = {"apiVersion": value.get("apiVersion"), "kind": kind, **item}
        yield from _objects(item, passage, (*prefix, "items", index), typed_by_item.get(index, {}))


def _is_list(value: Any) -> bool:
    kind = dig(value, "kind")
    if not isinstance(kind, str) or not kind.endswith("List"):
        return False
    is_object = kind != "List" and ("items" not in value or dig(value, "metadata", "name"))
    return not is_object and isinstance(value.get("items", ""), list | None)


def _is_encrypted(body: Any, passage: Passage) -> bool:
    return isinstance(body, dict) and "sops" in body and SOPS_MARK in passage.text


def _admit(parsed: ParsedFile, body: Any, origin: FileOrigin) -> None:
    problems = list(_problems(body, origin))
    if not problems:
        document = Document(body, origin)
        if problems := hook_problem(document):
            parsed.hooks.append(document)
        else:
            parsed.add(document)
            if "${" in origin.passage.text and len(parsed.findings) < limits.FINDINGS_PER_FILE:
                parsed.findings += unset_variables(document)
    parsed.findings += problems
    if len(parsed.documents) + len(parsed.clusters) > limits.OBJECTS:
        raise limits.too_many_objects(parsed.path)
    if problems and len(parsed.findings) > limits.FINDINGS_PER_FILE:
        raise Refusal()


def _problems(body: Any, origin: FileOrigin) -> Iterator[Finding]:
    if _is_encrypted(body, origin.passage):
        yield encrypted(origin.locate(misplaced(body) or ()))
    elif not isinstance(body, dict) or not body.keys() & {"kind", "metadata"}:
        yield _not_an_object(body, origin)
    else:
        yield from _identity_problems(body, origin)


def _not_an_object(body: Any, origin: FileOrigin) -> Finding:
    file, line = origin.locate(())
    hint = (
        "Add them, or move the file out of the synced folder. Names with a leading dot are skipped."
    )
    if isinstance(body, list):
        hint = "Put --- between objects, or put them under `items` of a `kind: List`."
    elif "values" in file.rpartition("/")[2]:
        hint = "If these are a chart's values, name the file in a HelmChart's valuesFiles."
    message = "this is not a Kubernetes object, which needs apiVersion, kind and metadata.name"
    return Finding(code="intent/not-an-object", message=message, hint=hint, file=file, line=line)


def _identity_problems(body: Any, origin: FileOrigin) -> Iterator[Finding]:
    for path in (*_IDENTITY, _NAMESPACE):
        value = dig(body, *path, default="")
        if isinstance(value, str) and (value or path is _NAMESPACE):
            continue
        name = format_path(path)
        if value == "":
            message, hint = f"{name} is missing", _missing_hint(body, path)
        elif isinstance(value, int | float):
            typed = origin.respelled.get(path) or spelling(value)
            message = f"{name} must be a string, but YAML reads {typed} as {_type_name(value)}"
            hint = f'Write "{typed}" in quotes.'
        else:
            message, hint = f"{name} must be a string", "Write it on the line of its key."
        file, line = origin.locate(path)
        yield Finding(
            code="intent/identity", message=message, hint=hint, file=file, line=line, path=name
        )


def _missing_hint(body: Any, path: FieldPath) -> str:
    if dig(body, "metadata", "generateName") and path[0] == "metadata":
        return "Use a fixed name: with generateName each sync would make one more object."
    if str(body.get("apiVersion")).startswith("kustomize.config.k8s.io/"):
        return "kustomize reads this only from a file that is named kustomization.yaml."
    for depth, key in enumerate(path):
        parent = dig(body, *path[:depth])
        if isinstance(parent, dict) and key not in parent:
            others = (other for other in parent if other != "namespace")
            if typo := nearest(str(key), others):
                return f'Did you mean "{key}" where it says "{typo}"?'
    if path == ("apiVersion",):
        return f"Add it. Definitions have {GROUP}/v1alpha1."
    return "Add it, and check its indentation."


def _type_name(value: float) -> str:
    return "a boolean" if isinstance(value, bool) else "a number"
