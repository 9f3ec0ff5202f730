"""YAML that kubectl, and gitopsd itself, read back as the same values."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from gitopsd.report import escape

# PyYAML quotes what it would misread itself. These are the further booleans and numbers of kubectl.
_MISREAD = re.compile(r"[yYnN]|[-+.0-9][-+.0-9a-fA-F_xXoO]*|[-+]?\.(?i:inf|nan)")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        # Objects share structure, which would come out as anchors.
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    style = "|" if "\n" in text else None
    if _MISREAD.fullmatch(text) or escape.in_quotes(text) != text:
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def dump(value: Any, *, sort_keys: bool = False) -> str:
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True, width=1 << 30)
    return escape.in_quotes(text)


def stream(documents: Iterable[Any]) -> str:
    return "".join(f"---\n{dump(document)}" for document in documents)


def steps(texts: Iterable[str]) -> str:
    """A numbered list, as comments."""
    return "".join(
        f"# {'' if index else f'{number}.':3}{line}".rstrip() + "\n"
        for number, text in enumerate(texts, 1)
        for index, line in enumerate(escape.lines(text))
    )
