"""Resource quantities as the API server stores them, so that `1000m` and `1` are the same."""

import math
import re
from fractions import Fraction

_BINARY = {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {
    suffix: Fraction(1000) ** power
    for power, suffix in enumerate(("m", "", "k", "M", "G", "T", "P", "E"), -1)
}
_QUANTITY = re.compile(r"\+?(\d{1,20}\.?\d{0,20}|\.\d{1,20})([KMGTPE]i|[mkMGTPE]?)", re.ASCII)


def canonical_quantity(text: str) -> str:
    match = _QUANTITY.fullmatch(text)
    if match is None:
        return text
    exact = Fraction(match[1]) * {**_DECIMAL, **_BINARY}[match[2]]
    amount = Fraction(math.ceil(exact * 1000), 1000)
    if not amount:
        return "0"
    binary = match[2] in _BINARY and amount >= 1024 and amount.denominator == 1
    units = {"": Fraction(1), **_BINARY} if binary else _DECIMAL
    suffix = next(name for name in reversed(units) if (amount / units[name]).denominator == 1)
    return f"{amount / units[suffix]}{suffix}"
