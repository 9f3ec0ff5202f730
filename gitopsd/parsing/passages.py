"""A file's bytes, cut into one passage of YAML for each document.

Each is parsed alone, so a syntax error hides no later one, and a line is cheap to look up.
"""

import io
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from gitopsd.parsing import limits
from gitopsd.parsing.refusal import refusal

_DOCUMENT_START = re.compile(r"\n(?=---(?:\s|\Z))")
_DIRECTIVE = re.compile(r"^%YAML .*", re.MULTILINE)
_CONFLICT = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_NOT_BLANK = re.compile(r"\S")
_JSON_ONLY = re.compile(
    r"(\\ud[89ab]..\\ud[c-f]..)|\\.|([\x7f-\x9f\u2028\u2029\ufffe\uffff])", re.I
)
_JSON_SYNTAX = json.JSONDecoder(object_pairs_hook=len, parse_int=len, parse_float=len)


class Passage(NamedTuple):
    file: str
    line: int
    text: str


def passages(file: str, content: bytes) -> Iterator[Passage]:
    """Raises Refusal where the whole file is unfit."""
    refuse_lfs_pointer(file, content)
    text = _decode(file, content)
    _refuse_conflict(file, text)
    if text.lstrip().startswith(("{", "[", "//", "/*")):
        try:
            return iter(list(_json_passages(file, text)))
        except json.JSONDecodeError as error:
            if file.lower().endswith(".json"):
                message = f"invalid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
                hint = "Check the commas, quotes and brackets there. JSON has no comments."
                raise refusal("intent/syntax", message, hint, file, error.lineno) from None
    return _yaml_passages(file, text)


def refuse_lfs_pointer(file: str, content: bytes) -> None:
    if content.startswith(_LFS_POINTER):
        message = "the file is a Git LFS pointer, and gitopsd does not fetch LFS content"
        hint = "Take it out of LFS in .gitattributes, run `git add --renormalize .` and commit."
        raise refusal("intent/lfs-pointer", message, hint, file, 1)


def _decode(file: str, content: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = "the file is not UTF-8 text"
        raise refusal("intent/encoding", message, "Save it as UTF-8.", file, line) from None
    # Files that were joined with `cat` keep their byte order marks.
    return text.replace("\n\ufeff", "\n")


def _refuse_conflict(file: str, text: str) -> None:
    if ("<<<<<<< " in text or ">>>>>>> " in text) and (marker := _CONFLICT.search(text)):
        message = "the file holds the markers of an unresolved merge conflict"
        hint = "Keep one side, and delete the lines of <<<<<<<, ======= and >>>>>>>."
        raise refusal(
            "intent/merge-conflict", message, hint, file, text.count("\n", 0, marker.start()) + 1
        )


def _yaml_passages(file: str, text: str) -> Iterator[Passage]:
    if "%YAML " in text:
        text = _DIRECTIVE.sub("", text)
    most = 3 * limits.OBJECTS  # Charts leave many documents empty.
    parts = _DOCUMENT_START.split(text, maxsplit=most)
    if len(parts) > most:
        raise limits.too_many_objects(file)
    line = 1
    for number, part in enumerate(parts, 1):
        yield Passage(file, line, part if number == len(parts) else part + "\n")
        line += part.count("\n") + 1


def _json_passages(file: str, text: str) -> Iterator[Passage]:
    if sum(map(text.count, ",[")) > 2 * limits.FILE_VALUES:
        raise limits.too_many_values(file)
    start, line = 0, 1
    for _ in range(limits.OBJECTS + 1):
        if not (value := _NOT_BLANK.search(text, start)):
            return
        try:
            end = _JSON_SYNTAX.raw_decode(text, value.start())[1]
        except RecursionError:
            raise limits.too_deep(file, line) from None
        yield Passage(file, line, _JSON_ONLY.sub(_yaml_escape, text[start:end].replace("\t", " ")))
        start, line = end, line + text.count("\n", start, end)
    raise limits.too_many_objects(file)


def _yaml_escape(match: re.Match[str]) -> str:
    """JSON is YAML, but for surrogate pairs and some characters that YAML wants escaped."""
    pair, character = match.groups()
    if pair:
        character = json.loads(f'"{pair}"')
    return f"\\U{ord(character):08x}" if character else match[0]
