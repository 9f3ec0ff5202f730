"""Regular expressions that mean what they mean to Go, and take linear time.

Python's `re` would accept a line break before `$`, and backtracks without end on patterns that
real CRDs hold. Pydantic's Rust engine has Go's design and nearly its syntax.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*\}|\\[0-7]{1,3}|\\.|\[:\^?[a-z]+:\]|\[\^?\]?|\{\d+,?\d*\}|.",
    re.DOTALL,
)
# In Rust these would take in all of Unicode.
_ASCII = {
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
    r"\s": r"[\t\n\f\r ]",
    r"\S": r"[^\t\n\f\r ]",
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
}


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[str], bool] | None:
    """Searches, as Go's `MatchString` does. None for what is no regular expression."""
    try:
        schema = core_schema.str_schema(pattern=_for_rust(pattern), regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError:
        return None


def _for_rust(pattern: str) -> str:
    parts: list[str] = []
    in_class = False
    for token in _TOKEN.findall(pattern):
        if token.startswith("\\"):
            parts.append(_escape(token))
        elif not in_class:
            in_class = token.startswith("[") and not token.startswith("[:")
            parts.append(_literal(token) if token == "{" else token)
        elif token.startswith("[") and not token.startswith("[:"):
            # Rust nests classes; to Go the bracket is a character.
            in_class = not token.endswith("]")
            parts.append(f"\\{token}")
        else:
            in_class = token != "]"
            is_set_operator = token in "&~" or (token == "-" and parts[-1] == "-")
            parts.append(_literal(token) if is_set_operator else token)
    return "".join(parts)


def _escape(token: str) -> str:
    rest = token[1:]
    if rest.startswith("Q"):
        return _literal(rest[1:].removesuffix(r"\E"))
    if re.fullmatch("[0-7]+", rest):
        return _literal(chr(int(rest, 8)))
    return _literal(rest) if len(rest) == 1 and not rest.isalnum() else _ASCII.get(token, token)


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
