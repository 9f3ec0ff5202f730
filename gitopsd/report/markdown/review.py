"""The drift of many Syncs, as a page that can be mailed."""

from collections.abc import Sequence

from gitopsd.model.views import DriftReview
from gitopsd.report import review
from gitopsd.report.markdown.blocks import bullets, code, codes, document, prose, table
from gitopsd.report.review import TITLES, Row

_HEADER = ("Object", "Edit", "By", "Syncs", "When", "Ways out, for the first Sync")


def report(rows: Sequence[Row], reviews: Sequence[DriftReview]) -> str:
    is_calm = all(row.section != "open" for row in rows) and not any(r.problem for r in reviews)
    sections = (
        document(f"### {title}", table(_HEADER, map(_cells, own)))
        for section, title in TITLES.items()
        if (own := [row for row in rows if row.section == section])
    )
    return document(
        f"{'✅' if is_calm else '⚠️'} **{review.tally(rows, reviews)}.**",
        bullets([prose(caveat) for caveat in review.caveats(reviews)]),
        *sections,
    )


def _cells(row: Row) -> tuple[str, ...]:
    ways = ", ".join(f"{verb}: {code(words)}" for verb, words in row.ways_out().items())
    listed = codes(row.managers, None), codes(row.syncs, None)
    return code(row.subject), code(row.edit), *listed, prose(row.remark), ways
