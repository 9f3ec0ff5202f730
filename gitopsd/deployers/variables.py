"""Flux's post-build variables: `${name}`, with the forms that it takes from Bash."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from gitopsd.model.findings import Location
from gitopsd.parsing.texts import Text, read_all

Lookup = Callable[[str], str | None]
"""A variable's value, empty where it is unset. None where that is not known."""

_FORM = re.compile(r"\$\$|\$\{(#?)([A-Za-z_]\w*)((?:[^{}]|\$\{[^{}]{0,200}\}){0,500})\}")
_OPERATOR = re.compile(r"(:?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:|)(.*)", re.DOTALL)
# What kustomize prints in quotes stays a string.
_QUOTED = re.compile(r"""^[\s!&*?|>%@`'"#,\[\]{}]|^- |: | #|\n|[:\s]$""")
_LONGEST_PATTERNED = 1000


def substituted(value: Any, lookup: Lookup) -> Any:
    """Flux replaces in an object's text and parses it again, so a string may change its type."""
    if isinstance(value, dict):
        return {expand(key, lookup): substituted(item, lookup) for key, item in value.items()}
    if isinstance(value, list):
        return [substituted(item, lookup) for item in value]
    if not isinstance(value, str) or (text := expand(value, lookup)) == value:
        return value
    if _QUOTED.search(value):
        return text
    parsed = read_all(Text(f"value: {text}", Location("", 1)))
    return parsed[0][0].get("value") if parsed else text


def expand(text: str, lookup: Lookup) -> str:
    """A variable that is not known stays as it is typed, or takes its default."""

    def replacement(found: re.Match[str]) -> str:
        if found[0] == "$$":
            return "$"
        value = lookup(found[2])
        parts = _OPERATOR.fullmatch(found[3])
        operator, word = (parts[1], expand(parts[2], lookup)) if parts else ("", "")
        if operator.lstrip(":") in ("-", "="):
            return value or word
        if value is None:
            return found[0]
        return str(len(value)) if found[1] else _operated(value, operator, word)

    return _FORM.sub(replacement, text) if "$" in text else text


def _operated(value: str, operator: str, word: str) -> str:
    if operator in ("^", "^^", ",", ",,"):
        end = len(value) if len(operator) == 2 else 1
        return (value[:end].upper() if "^" in operator else value[:end].lower()) + value[end:]
    if operator.endswith("+"):
        return word if value else ""
    if operator == ":" and (bounds := re.fullmatch(r"\s*(-?\d{1,9})(?::(\d{1,9}))?", word)):
        return value[int(bounds[1]) :][: int(bounds[2]) if bounds[2] else None]
    if len(value) > _LONGEST_PATTERNED:
        return value
    if operator[:1] in ("#", "%"):
        return _trimmed(value, operator, word)
    if operator.startswith("/"):
        old, _, new = word.partition("/")
        anchored = {"/#": rf"\A{re.escape(old)}", "/%": rf"{re.escape(old)}\Z"}
        pattern = anchored.get(operator, re.escape(old))
        return re.sub(pattern, lambda _: new, value, count=0 if operator == "//" else 1)
    return value


def _trimmed(value: str, operator: str, pattern: str) -> str:
    sizes = range(len(value), -1, -1) if len(operator) == 2 else range(len(value) + 1)
    for size in sizes:
        cut = size if "#" in operator else len(value) - size
        gone, kept = (value[:cut], value[cut:]) if "#" in operator else (value[cut:], value[:cut])
        if fnmatchcase(gone, pattern):
            return kept
    return value
