"""Templates. Every value that they print is escaped, for HTML and for the eye."""

from functools import cache
from itertools import zip_longest
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gitopsd import __version__
from gitopsd.model.clock import now
from gitopsd.model.verdict import verdict_of
from gitopsd.report import advice, escape, rollout, values, words
from gitopsd.web import fleet, labels

_VALUE_WIDTH = 500

Cell = tuple[str, str]
"""A diff's sign, and the text."""


def render(template: str, **given: object) -> str:
    return _environment().get_template(f"{template}.html").render(given)


def side_by_side(before: Any, after: Any) -> list[tuple[Cell, Cell]]:
    """Rows in which unchanged lines stand level with each other."""
    lines = values.changed_lines(before, after, _VALUE_WIDTH)
    if lines is None:
        one, other = values.pair(before, after, _VALUE_WIDTH)
        return [((" " if before is None else "-", one), (" " if after is None else "+", other))]
    rows: list[tuple[Cell, Cell]] = []
    changed: dict[str, list[Cell]] = {"-": [], "+": []}
    for line in (*lines, "@"):
        if line[0] in changed:
            changed[line[0]].append((line[0], line[1:]))
            continue
        rows += zip_longest(changed["-"], changed["+"], fillvalue=(" ", ""))
        changed = {"-": [], "+": []}
        same = (" ", "…" if line == "@" else line[1:])
        rows.append((same, same))
    return rows[:-1]


def _as_text(value: object) -> object:
    return value if isinstance(value, Markup) else "\n".join(escape.lines(str(value)))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["tone"] = lambda state: labels.TONES.get(state, "idle")
    environment.globals.update(
        advice=advice,
        by_name=lambda nodes: sorted(nodes, key=lambda node: words.natural(node.name)),
        fleet=fleet,
        now=now,
        rollouts=rollout,
        side_by_side=side_by_side,
        standing=labels.standing,
        verdict=labels.verdict,
        verdict_of=verdict_of,
        version=__version__,
        way_back=labels.way_back,
        words=words,
    )
    return environment
