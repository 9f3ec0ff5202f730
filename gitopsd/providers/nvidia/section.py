"""Reads a spec that no schema has judged yet: a value of the wrong type counts as absent."""

from dataclasses import dataclass
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.record import Json


@dataclass(frozen=True, slots=True)
class Section:
    value: Any
    path: FieldPath = ()
    """From the spec down."""

    @classmethod
    def spec_of(cls, body: Json) -> "Section":
        return cls(body.get("spec"))

    def __getitem__(self, key: str | int) -> "Section":
        return Section(dig(self.value, key), (*self.path, key))

    def text(self, default: str = "") -> str:
        # An unquoted number has its own finding, and should not also look like a missing value.
        scalar = isinstance(self.value, str | int | float)
        return (str(self.value) if scalar else "") or default

    def flag(self, default: bool = False) -> bool:
        return self.value if isinstance(self.value, bool) else default

    def number(self, default: int) -> int:
        return self.value if type(self.value) is int else default

    def enabled(self, default: bool = False) -> bool:
        return self["enabled"].flag(default)

    def items(self) -> list["Section"]:
        count = len(self.value) if isinstance(self.value, list) else 0
        return [self[index] for index in range(count)]

    def texts(self) -> list[str]:
        return [item.text() for item in self.items()]

    def mapping(self) -> Json:
        return self.value if isinstance(self.value, dict) else {}

    def text_map(self) -> dict[str, str]:
        return {key: self[key].text() for key in self.mapping()}
