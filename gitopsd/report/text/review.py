"""The drift of many Syncs, for a terminal."""

from collections.abc import Iterator, Sequence

from gitopsd.model.views import DriftReview
from gitopsd.report import review, words
from gitopsd.report.limits import Limits
from gitopsd.report.review import TITLES, Row
from gitopsd.report.text.layout import (
    Line,
    command,
    heading,
    indented,
    line,
    marked,
    more,
    sections,
    verbatim,
)

_PURPOSES = {
    "heal": "undo it, and nothing else",
    "ack": "accept it for a while",
    "keep": "keep it, in your checkout",
    "end": "end the ack",
}


def report(rows: Sequence[Row], reviews: Sequence[DriftReview], limits: Limits) -> Iterator[Line]:
    parts = (
        _section(title, own, limits)
        for section, title in TITLES.items()
        if (own := [row for row in rows if row.section == section])
    )
    caveats = [marked("warn", caveat) for caveat in review.caveats(reviews)]
    is_calm = not caveats and all(row.section != "open" for row in rows)
    last = marked("good" if is_calm else "warn", f"{review.tally(rows, reviews)}.")
    return sections(*parts, caveats, [last])


def _section(title: str, rows: Sequence[Row], limits: Limits) -> Iterator[Line]:
    shown, rest = words.first(rows, limits.objects)
    yield heading(title)
    for row in shown:
        where = f"  in {words.listing(row.syncs, limits.rows)}"
        by = f"by {', '.join(row.managers)}" if row.managers else ""
        yield line((row.subject, "bold"), where, lead="  ")
        yield from indented([verbatim(row.edit)], 4)
        yield line((", ".join(filter(None, (by, row.remark))), "dim"), lead="    ")
    yield from more(rest)
    for verb, words_typed in rows[0].ways_out().items():
        yield from command(words_typed, f"for the first: {_PURPOSES[verb]}")
