"""Where a Secret's values may lie, so that no output shows them."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json

HIDDEN = "(hidden)"
SECTIONS = ("data", "stringData")
DATA_KEY = re.compile(r"(?!\.\.|\.\Z)[-._a-zA-Z0-9]{1,253}")

_MENTION = re.compile(r"""kind["']?\s*:\s*["']?secret|secretGenerator|stringData""", re.IGNORECASE)
# Some tools keep the whole manifest in an annotation, with values that have since changed.
_MANIFEST = re.compile(r"""\b(data|stringData)["']?\s*:""")
_SHORTEST_PART = 4


def is_secret(body: Any) -> bool:
    """Whether it is meant as a Secret, however its type is mistyped.

    A custom resource of that name has a spec, and no values at its top.
    """
    kind, api_version = dig(body, "kind"), dig(body, "apiVersion")
    if not isinstance(kind, str):
        return False
    if kind.strip().lower() in ("secret", "secrets"):
        return "." not in str(api_version) or any(section in body for section in SECTIONS)
    return "stringData" in body and "." not in str(api_version)


def may_hold_secret(text: str) -> bool:
    """For YAML that cannot be read, where any word may be part of a value."""
    return _MENTION.search(text) is not None


def values_of(*secrets: Json) -> frozenset[str]:
    """Each value in the spellings in which another field may repeat it."""
    return frozenset(
        spelling
        for secret in secrets
        for section in SECTIONS
        if isinstance(entries := secret.get(section), dict)
        for value in entries.values()
        if isinstance(value, str)
        for spelling in _spellings(value)
        if spelling
    )


def repeats(value: Any, values: frozenset[str]) -> bool:
    """Whether a label or an annotation of a Secret gives one of its `values` away."""
    if not isinstance(value, str):
        return False
    return (
        value in values
        or any(len(secret) >= _SHORTEST_PART and secret in value for secret in values)
        or _MANIFEST.search(value) is not None
    )


def without_values(body: Json) -> Json:
    """An object as it may be printed."""
    if not is_secret(body):
        return body
    values, metadata = values_of(body), dict(body["metadata"])
    for section in metadata.keys() & {"labels", "annotations"}:
        entries = metadata[section].items()
        metadata[section] = {key: HIDDEN if repeats(v, values) else v for key, v in entries}
    hidden = {key: dict.fromkeys(body[key], HIDDEN) for key in SECTIONS if key in body}
    return body | hidden | {"metadata": metadata}


def _spellings(value: str) -> Iterator[str]:
    texts = [value]
    with suppress(ValueError):
        texts.append(base64.b64decode(value, validate=True).decode())
    for text in texts:
        yield from (text.strip(), json.dumps(text.strip())[1:-1])
