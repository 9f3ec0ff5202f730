"""What an unquoted YAML scalar means to kubectl, which differs from every Python library."""

import math
import re
from typing import NamedTuple

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (
        ("y yes true on", True),
        ("n no false off", False),
        ("~ null", None),
        (".inf +.inf", math.inf),
        ("-.inf", -math.inf),
    )
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS.update({"": None, ".nan": math.nan, ".NaN": math.nan, ".NAN": math.nan})

_NUMBER_STARTS = frozenset("0123456789+-.")
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-f]+|0o[0-7]+|0b[01]+|(0[0-7]*)|[1-9][0-9]{0,19})", re.I)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_STRAY_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
_INT64 = range(-(2**63), 2**63)


class Respelled(NamedTuple):
    """A number or boolean that JSON spells otherwise than it was typed."""

    value: int | float | bool
    typed: str


def resolve(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS or (text[0] == "." and _STRAY_UNDERSCORE.search(text)):
        return text
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if integer[1] else 0)
        if whole in _INT64:
            return whole
        if 0 < whole < 2**64:
            return float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return _as_json_reads(number)
    return text


def spelling(value: Scalar) -> str:
    """As JSON writes a number or a boolean."""
    return str(value).lower()


def _as_json_reads(number: float) -> int | float:
    """Go writes a whole float in its shortest digits and with no point, so it becomes an int."""
    if not number.is_integer() or abs(number) >= 2**63:
        return number
    mantissa, _, exponent = repr(number).partition("e")
    if not exponent:
        return int(number)
    places = len(mantissa.partition(".")[2])
    return int(mantissa.replace(".", "") + "0" * (int(exponent) - places))
