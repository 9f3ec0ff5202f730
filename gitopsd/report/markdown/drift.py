"""Drift as a page for a review or a ticket."""

from gitopsd.model.plan import Drift, DriftField
from gitopsd.model.views import DriftReport
from gitopsd.report import escape, values, words
from gitopsd.report.limits import Limits
from gitopsd.report.markdown.blocks import code, diff_rows, document, prose, table

_HEADER = ("Field", "Wanted", "Live", "Changed by", "When", "Wanted by")


def report(found: DriftReport, limits: Limits, *, history: bool, filtered: bool) -> str:
    if not found.drifts:
        return f"✅ **{words.no_drift(found.recorded, filtered)}** in {code(found.sync)}."
    icon = "⚠️" if any(drift.state == "open" for drift in found.drifts) else "✅"
    stale = found.recorded and not history
    # A review needs every episode; retention bounds their number.
    return document(
        f"{icon} **{words.drift_tally(found.drifts, history)}** in {code(found.sync)}.",
        "As last recorded, not compared just now." if stale else "",
        *(_drift(drift, limits) for drift in found.drifts),
    )


def _drift(drift: Drift, limits: Limits) -> str:
    shown, rest = words.first(drift.fields, limits.objects)
    facts = (drift.state, "deleted from the cluster" * drift.deleted, words.episode(drift))
    return document(
        f"### {code(drift.object)}",
        f"{words.sentence(', '.join(filter(None, facts)))} {prose(drift.note)}".rstrip(),
        table(_HEADER, (_row(field, limits) for field in shown)) if shown else "",
        f"And {words.count(rest, 'more field')}." if rest else "",
        *(_diff(field, limits) for field in shown),
    )


def _row(field: DriftField, limits: Limits) -> tuple[str, ...]:
    want, live = values.pair(field.want, field.live, limits.width)
    source = words.wanted_by(field)
    return (
        code(field.path),
        *(escape.markdown_code(side) if side != values.ABSENT else side for side in (want, live)),
        code(field.manager),
        words.stamp(field.time) if field.time else "",
        code(source) if source else "",
    )


def _diff(field: DriftField, limits: Limits) -> str:
    rows = values.changed_lines(field.want, field.live, limits.width)
    if rows is None:
        return ""
    title = f"# {field.path}: - wanted, + live"
    return escape.markdown_block([title, *diff_rows(rows, limits.diff_lines)], "diff")
