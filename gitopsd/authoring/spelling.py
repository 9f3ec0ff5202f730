"""Values as YAML that kubectl, and other readers of the file, take for what they are."""

import json
import re
from typing import Any

import yaml

from gitopsd.parsing.scalars import resolve

_PLAIN = re.compile(r"(?:[\w/.]|--?\w)(?:[\w/.@+=-]|:(?=[\w/])| (?=\w))*", re.ASCII)
_UNPRINTABLE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def as_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def inline(value: Any, quote: str | None = None) -> str:
    """On one line. A string keeps the `quote` of the one that it replaces."""
    if isinstance(value, dict):
        fields = (f"{inline(key)}: {inline(item)}" for key, item in value.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, str) and quote == "'" and value.isprintable():
        return "'{}'".format(value.replace("'", "''"))
    return value if quote != '"' and _is_plain(value) else as_json(value)


def block(value: Any, indent: int = 0) -> str:
    """Without indentation on its first line, or a line break after its last."""
    gap = "\n" + " " * indent
    if isinstance(value, dict) and value:
        return gap.join(f"{inline(key)}:{after_key(item, indent)}" for key, item in value.items())
    if isinstance(value, list) and value:
        return gap.join(f"- {block(item, indent + 2)}" for item in value)
    if _fits_literal(value):
        lines = (gap + line if line else "\n" for line in value.removesuffix("\n").split("\n"))
        return ("|" if value.endswith("\n") else "|-") + "".join(lines)
    return inline(value)


def after_key(value: Any, indent: int) -> str:
    """What follows the colon of a key that is indented this far."""
    if not value or not isinstance(value, dict | list):
        return f" {block(value, indent + 2)}"
    inner = indent + (2 if isinstance(value, dict) else 0)
    return "\n" + " " * inner + block(value, inner)


def _is_plain(value: Any) -> bool:
    if not isinstance(value, str) or not _PLAIN.fullmatch(value) or value.startswith("..."):
        return False
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
    return isinstance(resolve(value), str) and tag == yaml.resolver.Resolver.DEFAULT_SCALAR_TAG


def _fits_literal(value: Any) -> bool:
    if not isinstance(value, str) or "\n" not in value or value[0].isspace():
        return False
    body = value.removesuffix("\n")
    return not body[-1].isspace() and body.replace("\n", "").isprintable()
