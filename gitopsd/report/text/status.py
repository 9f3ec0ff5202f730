"""One Sync on one screen, or many in a table."""

from collections.abc import Iterator, Sequence

from gitopsd.model.resources import Control, Sync
from gitopsd.model.snapshot import Commit
from gitopsd.model.views import SyncView
from gitopsd.report import advice, values, words
from gitopsd.report.limits import Limits
from gitopsd.report.text import health, rollout
from gitopsd.report.text.changes import waits
from gitopsd.report.text.findings import findings
from gitopsd.report.text.layout import (
    STYLES,
    Line,
    Span,
    Tone,
    command,
    fields,
    line,
    mark,
    marked,
    more,
    sections,
    table,
    verbatim,
)
from gitopsd.report.text.plan import hold_summaries

_ROWS = 4


def status(views: Sequence[SyncView], namespace: str, limits: Limits) -> Iterator[Line]:
    if not views:
        hint = "`gitopsd init NAME --repo URL` makes one."
        return iter([line(f"There is no Sync in the namespace {namespace}. {hint}")])
    return _screen(views[0], limits) if len(views) == 1 else _overview(views)


def _screen(view: SyncView, limits: Limits) -> Iterator[Line]:
    sync, status = view.sync, view.sync.status
    limit = limits.rows and _ROWS
    problems = advice.problems(sync)
    warnings = [found for found in status.findings if found not in problems]
    rows = (
        ("Sync", _source(sync)),
        ("Git", _position(view)),
        ("After", _promotion(sync)),
        ("Errors", findings(problems, limit)),
        ("Paused", _pauses(sync)),
        ("Acked", _acks(sync, limit)),
        ("Health", health.health(view, limit)),
        ("Rollout", rollout.summary(view)),
        ("Held", _holds(view, limit)),
        ("Waiting", waits(status.waits, Limits(rows=limit))),
        ("Drift", _drifts(view, limit)),
        ("Warnings", findings(warnings) if limit is None else _codes([w.code for w in warnings])),
        ("As of", _freshness(view)),
        ("Next", _next_step(view)),
    )
    return fields(rows, 10)


def _overview(views: Sequence[SyncView]) -> Iterator[Line]:
    header = ("NAME", "GIT", "COMMIT", "HEALTH", "HELD", "DRIFT", "FETCHED", "NEXT")
    paused = [(view.sync.name, list(_remarks(view))) for view in views]
    width = max((len(name) for name, lines in paused if lines), default=0) + 2
    return sections(table(map(_row, views), header), fields(paused, width))


def _remarks(view: SyncView) -> Iterator[Line]:
    if view.health == "failed" and (worst := advice.worst_object(view)):
        yield marked("bad", str(worst.object), f": {worst.message}".partition("\n")[0])
    yield from _promotion(view.sync)
    yield from _pauses(view.sync)
    yield from _acks(view.sync, _ROWS)


def _next_step(view: SyncView) -> Iterator[Line]:
    if step := advice.advise(view):
        yield from command(step.command, step.purpose)


def _promotion(sync: Sync) -> Iterator[Line]:
    status = sync.status
    if status.promotion:
        yield marked("busy", "", words.promotion(status.promotion))
    if (skipped := status.promoted) and skipped.commit == status.revision:
        yield marked("warn", f"{words.short(skipped.commit)} skipped the wait ", _who(skipped))


def _who(control: Control) -> str:
    return f"by {control.by} {words.ago(control.since)}: {control.reason}"


def _pauses(sync: Sync) -> Iterator[Line]:
    return (marked("warn", pause) for pause in advice.pauses(sync))


def _acks(sync: Sync, limit: int | None) -> Iterator[Line]:
    shown, rest = words.first(advice.acks(sync), limit)
    for ack in shown:
        yield marked("busy", f"{ack.object} acknowledged ", words.control(ack))
    yield from more(rest)


def _standing(view: SyncView) -> tuple[Tone, str]:
    status = view.sync.status
    if status.source_error:
        return "bad", "stale"
    if advice.problems(view.sync):
        return "bad", "failing"
    if not status.revision and not status.holds:
        return "warn", "never synced"
    if advice.at_tip(view):
        return "good", "at the tip"
    if status.pin:
        return "warn", "pinned" if advice.at_pin(view.sync) else "pinned, partly applied"
    tip = view.tip or status.fetched
    return "warn", "partly applied" if tip and tip.id == status.revision else "behind"


def _source(sync: Sync) -> Iterator[Line]:
    spec = sync.spec
    target = spec.kubeconfig_secret_ref
    elsewhere = f", to the cluster in Secret {target.name}" if target else ""
    yield line(
        (sync.name, "bold"), (f"  policy {spec.policy}, every {spec.interval}{elsewhere}", "dim")
    )
    ref = spec.source.ref or "default branch"
    yield verbatim((f"{spec.source.url}  {ref}  {spec.source.path}", "dim"))


def _position(view: SyncView) -> Iterator[Line]:
    status = view.sync.status
    tone, standing = _standing(view)
    tip = view.tip or status.fetched
    pending = f"  {words.count(status.pending, 'change')} not applied" if status.pending else ""
    if tip and tip.id == status.revision:
        yield marked(tone, standing, "  ", *_commit(tip), (pending, "yellow"))
        return
    yield marked(tone, standing, (pending, "yellow"))
    known = (past for past in status.applied if past.id == status.revision)
    if status.revision:
        yield line(*_commit(next(known, Commit(id=status.revision))), lead="  applied  ")
    if tip:
        yield line(*_commit(tip), lead="  tip      ")


def _commit(commit: Commit) -> tuple[Span, ...]:
    origin = ", ".join(filter(None, (commit.author, words.ago(commit.time) if commit.time else "")))
    subject = values.cut(commit.subject, values.WIDTH)
    return (words.short(commit.id), "bold"), f" {subject}", (origin and f" ({origin})", "dim")


def _holds(view: SyncView, limit: int | None) -> Iterator[Line]:
    holds = view.sync.status.holds
    yield from hold_summaries(holds, limit)
    if view.next_window and any(hold.window for hold in holds):
        yield line(f"The next window opens {words.ahead(view.next_window)}.")


def _drifts(view: SyncView, limit: int | None) -> Iterator[Line]:
    if not view.drifts:
        watched = advice.is_watched(view)
        yield marked("good", "none") if watched else marked("quiet", "none recorded")
    shown, rest = words.first(sorted(view.drifts, key=lambda one: one.state != "open"), limit)
    for drift in shown:
        paths = words.listing([field.path for field in drift.fields], 2)
        managers = words.listing(sorted({field.manager for field in drift.fields}), 2)
        what = "deleted" if drift.deleted else paths and f"{paths} by {managers}"
        times = f", {drift.count:,} times" if drift.count > 1 else ""
        yield line(
            (str(drift.object), "bold"),
            what and f": {what}",
            (f"  {drift.state}, first seen {words.ago(drift.first_seen)}{times}", "dim"),
            lead=mark("warn" if drift.state == "open" else "busy"),
        )
    yield from more(rest)


def _codes(codes: Sequence[str]) -> Iterator[Line]:
    if codes:
        listed = words.listing(list(dict.fromkeys(codes)), 3)
        yield line((listed, "yellow"), (" (--all explains them)", "dim"))


def _freshness(view: SyncView) -> Iterator[Line]:
    git = f"Git answered {words.ago(view.fetched_at)}" if view.fetched_at else "Git never answered"
    if advice.is_watched(view):
        yield line(f"{git}; the cluster is watched live", (f" by {view.holder}", "dim"))
        return
    seen = f"last compared {words.ago(view.observed_at)}" if view.observed_at else "never compared"
    yield line(f"{git}; the cluster was {seen}")
    if view.holder is None:
        yield marked("warn", "no controller runs", ": nothing follows Git or heals drift")
    else:
        yield marked("warn", f"{view.holder} has no current view", ": drift may go unseen")


def _row(view: SyncView) -> tuple[Span, ...]:
    status = view.sync.status
    tone, standing = _standing(view)
    if advice.in_force(status.suspension):
        tone, standing = "bad" if tone == "bad" else "warn", f"{standing}, suspended"
    step = advice.advise(view)
    fetched = words.ago(view.fetched_at)
    return (
        (view.sync.name, "bold"),
        (standing, STYLES[tone]),
        words.short(status.revision) or "-",
        (view.health, STYLES[health.TONES[view.health]]),
        _number(sum(len(hold.changes) for hold in status.holds)),
        _number(len(advice.open_drifts(view))),
        fetched if view.holder else (f"{fetched}, no controller", "yellow"),
        (step.command, "cyan") if step else ("-", "dim"),
    )


def _number(number: int) -> Span:
    return (f"{number:,}", "bold yellow") if number else ("-", "dim")
