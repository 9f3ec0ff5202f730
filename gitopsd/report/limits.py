"""How much of a long result is listed before the rest is summed up."""

from dataclasses import dataclass

from gitopsd.report.values import WIDTH


@dataclass(frozen=True)
class Limits:
    """None means no limit."""

    objects: int | None = 30
    rows: int | None = 10
    """Of any list within a result: fields, nodes, pods."""
    diff_lines: int | None = 30
    width: int | None = WIDTH
    """Of one value."""


def limits(everything: bool) -> Limits:
    return Limits(None, None, None, None) if everything else Limits()
