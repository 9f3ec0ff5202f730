"""The wording of every way in which a value can miss its schema, whoever judged it."""

import json
from collections.abc import Sequence
from typing import Any

from gitopsd.model.desired import Desired
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, format_path
from gitopsd.model.findings import Finding, nearest, suggest
from gitopsd.model.secrets import DATA_KEY, HIDDEN, SECTIONS

_LONGEST = 80
_TYPES = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a map",
    "array": "a list",
}
_HOW_TO_WRITE = {
    "string": "Give one piece of text.",
    "integer": "Give a whole number that fits in 64 bits.",
    "number": "Give a number.",
    "boolean": "Write true or false.",
    "object": 'Write its entries as "key: value", indented under it.',
    "array": 'Start each item with "- ", or write [a, b].',
}


def clipped(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def shown(value: Any) -> str:
    """Short, on one line, and with control characters escaped."""
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return json.dumps(clipped(value), ensure_ascii=False)
    return "empty" if value is None else clipped(json.dumps(value, default=str))


def named(path: FieldPath) -> str:
    steps = tuple(clipped(step) if isinstance(step, str) else step for step in path)
    return format_path(steps) or "the document"


class Mismatches:
    """Collects the findings of one subject. With `secret`, none of them repeats a value."""

    def __init__(self, subject: Document | Desired, *, secret: bool = False) -> None:
        self.findings: list[Finding] = []
        self._subject = subject
        self._secret = secret

    def add(self, code: str, path: FieldPath, complaint: str, hint: str) -> None:
        if (
            self._secret
            and path[1:]
            and path[0] in SECTIONS
            and not DATA_KEY.fullmatch(str(path[1]))
        ):
            self._add_unnamed(code, path, 1, complaint, hint)
        else:
            self.findings.append(
                self._subject.finding(code, path, f"{named(path)} {complaint}", hint)
            )

    def shown(self, value: Any) -> str:
        return HIDDEN if self._secret else shown(value)

    def unknown_field(self, path: FieldPath, known: Sequence[str], otherwise: str = "") -> None:
        """`otherwise` ends the hint where no spelling is near."""
        name = str(path[-1])
        hint = suggest(name, known) if known else "Remove it."
        if otherwise and nearest(name, known) is None:
            hint = f"{hint} {otherwise}"
        if self._secret and not (name.isalpha() and nearest(name, known)):
            self._add_unnamed("schema/unknown-field", path, -1, "is not a known field", hint)
        else:
            self.add("schema/unknown-field", path, "is not a known field", hint)

    def _add_unnamed(
        self, code: str, path: FieldPath, step: int, complaint: str, hint: str
    ) -> None:
        """Leaves out the key at `step`: a slip of a space or an indent makes a value a key."""
        parent = path[:step]
        found = self._subject.finding(code, path, f"an entry of {named(parent)} {complaint}", hint)
        self.findings.append(found.model_copy(update={"path": format_path(parent) or None}))

    def missing(self, path: FieldPath, *, is_map: bool = False) -> None:
        hint = f'Add it; "{path[-1]}: {{}}" is the least.' if is_map else "Add it, with a value."
        self.add("schema/required", path, "is required", hint)

    def wrong_type(self, path: FieldPath, value: Any, wanted: Sequence[str]) -> None:
        """`wanted` holds the names that JSON Schema gives to types."""
        if "string" in wanted and isinstance(value, int | float):
            self._unquoted(path, value)
            return
        expected = " or ".join(_TYPES[name] for name in wanted)
        hint = _HOW_TO_WRITE[wanted[0]]
        if value is None:
            hint = "Give it a value, or remove it."
        elif isinstance(value, str) and _reads_as(value, wanted):
            hint = "Remove the quotes."
        self.add("schema/type", path, f"must be {expected}{self._but(value)}", hint)

    def fields_in_place_of(self, path: FieldPath, value: dict[str, Any], wanted: str) -> None:
        """A map where none belongs. The API server names each of its keys, and so does this."""
        if self._secret:
            # A password typed as {this} has become a key.
            self.wrong_type(path, value, [wanted])
            return
        complaint = f"is not a known field: {named(path)} must be {_TYPES[wanted]}, not a map"
        hint = _HOW_TO_WRITE[wanted]
        if path[-1] == "matchLabels":
            hint = f"Leave out matchLabels, and put the labels directly under {named(path[:-1])}."
        for key in value:
            self.add("schema/type", (*path, key), complaint, hint)

    def not_allowed(self, path: FieldPath, value: Any, allowed: Sequence[Any]) -> None:
        words = [choice for choice in allowed if isinstance(choice, str)]
        if words and isinstance(value, int | float) and self._typed(path, value) in words:
            self._unquoted(path, value)
            return
        choices = ", ".join(
            str(choice) if choice in words and choice else shown(choice) for choice in allowed
        )
        match = nearest(value, words) if isinstance(value, str) else None
        hint = f'Did you mean "{match}"?' if match else "Use one of these values."
        self.add("schema/enum", path, f"must be one of {choices}{self._but(value)}", hint)

    def off_pattern(self, path: FieldPath, value: str, pattern: str, meaning: str = "") -> None:
        complaint = f"must be {meaning}" if meaning else "must match its pattern"
        hint = f"Make it match {pattern}"
        if value.endswith("\n"):
            hint = 'Remove the line break at its end, which a "|" or ">" block leaves there.'
        self.add("schema/pattern", path, complaint + self._but(value), hint)

    def off_format(self, path: FieldPath, value: str, meaning: str, hint: str) -> None:
        self.add("schema/format", path, f"must be {meaning}{self._but(value)}", hint)

    def out_of_range(self, path: FieldPath, value: float, bounds: str) -> None:
        hint = f"Use a number that is {bounds}."
        self.add("schema/range", path, f"must be {bounds}{self._but(value)}", hint)

    def wrong_length(self, path: FieldPath, value: Any, limit: int) -> None:
        unit = "character" if isinstance(value, str) else "item"
        short = len(value) < limit
        bound = f"{'at least' if short else 'at most'} {limit} {unit}{'' if limit == 1 else 's'}"
        hint = "Add what is missing." if short else "Shorten it."
        self.add("schema/length", path, f"must have {bound}, but has {len(value)}", hint)

    def _unquoted(self, path: FieldPath, value: float) -> None:
        wanted = "a string" if self._secret else f"the string {shown(self._typed(path, value))}"
        read = "a boolean" if isinstance(value, bool) else "a number"
        complaint = f"must be {wanted}, but without quotes YAML reads it as {read}"
        self.add("schema/unquoted", path, complaint, "Put the value in quotes.")

    def _typed(self, path: FieldPath, value: float) -> str:
        return self._subject.typed(path) or json.dumps(value)

    def _but(self, value: Any) -> str:
        return "" if self._secret else f", but is {shown(value)}"


def _reads_as(text: str, wanted: Sequence[str]) -> bool:
    if text.lower() in ("true", "false"):
        return "boolean" in wanted
    return text.removeprefix("-").isdecimal() and ("integer" in wanted or "number" in wanted)
