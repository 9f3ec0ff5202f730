"""A plain manifest as it is to be applied."""

import base64
from typing import Any

from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Finding
from gitopsd.model.objects import SECRET, Kind
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import Mismatches
from gitopsd.model.secrets import DATA_KEY, is_secret
from gitopsd.providers.kubernetes.annotations import check_annotations
from gitopsd.providers.kubernetes.kinds import check_kind
from gitopsd.providers.kubernetes.names import check_names
from gitopsd.providers.kubernetes.scope import is_built_in
from gitopsd.providers.kubernetes.server_fields import without_placeholders, without_server_fields
from gitopsd.providers.kubernetes.shapes import METADATA, SHAPES
from gitopsd.providers.kubernetes.spelling import HELM_VALUES, keep_spelling, respelled_numbers
from gitopsd.providers.kubernetes.structural import Judge

_SECRET_MOUNTS = (Mount(("data",), ("stringData",)), Mount((), ()))


def normalize(document: Document) -> Expansion:
    """Always one object, so that other checks go on. A clean one shares its document's body."""
    kind = document.id.type
    body = without_server_fields(kind, keep_spelling(document).body)
    body = without_placeholders(kind, body) if is_built_in(kind) else without_nulls(body)
    findings = _findings(kind, Document(body, document.origin))
    if findings:
        body = {**body, "metadata": _well_formed(body["metadata"])}
    if is_secret(body):
        return Expansion((Desired(_secret(body), document, _SECRET_MOUNTS),), findings)
    return Expansion((Desired(body, document),), findings)


def _findings(kind: Kind, document: Document) -> list[Finding]:
    body = document.body
    found = Mismatches(document, secret=is_secret(body))
    judge = Judge(found)
    judge.check(body["metadata"], METADATA, ("metadata",))
    if shape := SHAPES.get(kind):
        judge.check(body, shape)
    if is_secret(body) and kind != SECRET:
        path = ("apiVersion",) if kind.kind == SECRET.kind else ("kind",)
        hint = "A Secret has apiVersion v1 and kind Secret."
        found.add("manifest/unknown-kind", path, "is not that of a Secret", hint)
    else:
        check_kind(found, kind)
    check_names(found, kind, body)
    check_annotations(found, kind, body["metadata"])
    refused = {finding.path for finding in found.findings}
    return found.findings + [f for f in respelled_numbers(document) if f.path not in refused]


def without_nulls(value: Any) -> Any:
    """Apply refuses them in a custom resource. In Helm values they stay, to remove a default."""
    if isinstance(value, list):
        items = [without_nulls(item) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if not isinstance(value, dict):
        return value
    fields = value
    for key, child in value.items():
        if child is None or (isinstance(child, dict | list) and key not in HELM_VALUES):
            kept = without_nulls(child)
            if kept is not child or child is None:
                fields = dict(value) if fields is value else fields
                fields[key] = kept
    return value if fields is value else {k: v for k, v in fields.items() if v is not None}


def _well_formed(metadata: Json) -> Json:
    """Without what was refused for its type: all later code reads metadata unguarded."""
    kept = dict(metadata)
    if "namespace" in kept:
        kept["namespace"] = str(kept["namespace"])
    for section in kept.keys() & {"labels", "annotations"}:
        kept[section] = _texts(kept[section])
    return kept


def _secret(body: Json) -> Json:
    """All its values are under `data`, the one place that is masked.

    Applied as `stringData`, a key that leaves Git would stay in the cluster.
    """
    data = {key: "".join(text.split()) for key, text in _texts(body.get("data")).items()}
    for key, text in _texts(body.get("stringData")).items():
        data[key] = base64.b64encode(text.encode(errors="replace")).decode()
    # A key that is refused is often a value: `{password:hunter2}` lacks only a space.
    data = {key: value for key, value in data.items() if DATA_KEY.fullmatch(key)}
    secret = {key: body[key] for key in ("apiVersion", "kind", "metadata")}
    for key, wanted in (("type", str), ("immutable", bool)):
        if isinstance(dig(body, key), wanted):
            secret[key] = body[key]
    return {**secret, "data": data} if data else secret


def _texts(value: Any) -> dict[str, str]:
    """The API server reads an empty value in a map of strings as the empty string."""
    entries = value.items() if isinstance(value, dict) else ()
    return {key: text or "" for key, text in entries if isinstance(text, str | None)}
