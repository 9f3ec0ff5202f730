"""The command `drift`."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gitopsd.cli.exits import DIFFERS
from gitopsd.cli.options import (
    OUTPUT,
    ClusterOptions,
    Everything,
    SyncName,
    on_cluster,
)

if TYPE_CHECKING:
    from gitopsd.cli.session import Session
    from gitopsd.model.plan import Drift

_REVIEWED = "7d"


def _pattern(flag: str, help: str) -> object:
    return typer.Option(flag, metavar="PATTERN", help=help)


AllSyncs = Annotated[
    bool, typer.Option("--all-syncs", help="Review every Sync, with one row for each edit.")
]
History = Annotated[
    bool, typer.Option("--history", help="List the recorded episodes, the ended ones too.")
]
Since = Annotated[
    str | None,
    typer.Option(
        "--since", metavar="WHEN", help="7d, 2025-06-01 or 2025-06-01T08:00Z. Implies --history."
    ),
]
KindFilter = Annotated[str | None, _pattern("--kind", "Only objects of this kind.")]
NamespaceFilter = Annotated[
    str | None, _pattern("--object-namespace", "Only objects in this namespace.")
]
NameFilter = Annotated[str | None, _pattern("--name", "Only objects of this name.")]
ManagerFilter = Annotated[str | None, _pattern("--manager", "Only edits by this field manager.")]
StateFilter = Annotated[
    Literal["open", "acknowledged", "healed", "resolved"] | None,
    typer.Option("--state", help="Only drift in this state. An ended one implies --history."),
]


@dataclass(frozen=True)
class Filter:
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    manager: str | None = None
    state: str | None = None

    def keeps(self, drift: "Drift") -> bool:
        managers = [field.manager for field in drift.fields] or ["unknown"]
        return (
            _matches(self.kind, drift.object.kind)
            and _matches(self.namespace, drift.object.namespace)
            and _matches(self.name, drift.object.name)
            and _matches(self.state, drift.state)
            and any(_matches(self.manager, manager) for manager in managers)
        )


@on_cluster
def drift(
    name: SyncName = None,
    history: History = False,
    since: Since = None,
    kind: KindFilter = None,
    object_namespace: NamespaceFilter = None,
    object_name: NameFilter = None,
    manager: ManagerFilter = None,
    state: StateFilter = None,
    everything: Everything = False,
    all_syncs: AllSyncs = False,
    *,
    cluster: ClusterOptions,
    output: Annotated[Literal["text", "json", "markdown", "csv"], OUTPUT] = "text",
) -> None:
    """Show what was edited by hand, now or in the past.

    Writes nothing. Exits 1 where there is drift now; --history exits 0. A PATTERN ignores letter
    case and may hold * and ?, as in --manager 'kubectl*'.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.views import DriftReport
    from gitopsd.report import json
    from gitopsd.report.limits import limits
    from gitopsd.report.markdown import drift as markdown
    from gitopsd.report.text import drift as text

    start = None if since is None else _moment(since)
    history = history or start is not None or state in ("healed", "resolved")
    wanted = Filter(kind, object_namespace, object_name, manager, state)
    if all_syncs and name:
        raise typer.BadParameter("it takes no Sync's name", param_hint="--all-syncs")
    with open_session(output, *cluster) as session:
        if all_syncs or output == "csv":
            own = None if all_syncs else session.client.sync(name).name
            raise typer.Exit(_review(session, own, start, wanted, history, everything))
        sync = session.client.sync(name)
        with session.working("Comparing"):
            if history:
                found = DriftReport(sync.name, session.client.drift_history(sync, start), True)
            else:
                found = session.client.drift(sync)
    found = replace(found, drifts=[one for one in found.drifts if wanted.keeps(one)])
    shown, filtered = limits(everything), wanted != Filter() or start is not None
    if output == "markdown":
        session.console.print(markdown.report(found, shown, history=history, filtered=filtered))
    else:
        lines = text.report(sync, found, shown, history=history, filtered=filtered)
        session.console.result(json.drift([found]), lines)
    if found.drifts and not history:
        raise typer.Exit(DIFFERS)


def _review(
    session: "Session",
    name: str | None,
    start: datetime | None,
    wanted: Filter,
    history: bool,
    everything: bool,
) -> int:
    """Returns the exit code."""
    from gitopsd.report import json, review
    from gitopsd.report.limits import limits
    from gitopsd.report.markdown import review as markdown
    from gitopsd.report.text import review as text

    since = start or (datetime.min.replace(tzinfo=UTC) if history else _moment(_REVIEWED))
    with session.working("Comparing"):
        found = session.client.drift_review(since, name)
    reviews = [
        replace(
            it,
            ongoing=list(filter(wanted.keeps, it.ongoing)),
            ended=list(filter(wanted.keeps, it.ended)),
        )
        for it in found
    ]
    rows, console = review.rows(reviews, with_ended=history), session.console
    if console.output == "csv":
        console.print(review.as_csv(rows, reviews))
    elif console.output == "markdown":
        console.print(markdown.report(rows, reviews))
    else:
        document = json.drift_review(rows, reviews, history=history)
        console.result(document, text.report(rows, reviews, limits(everything)))
    differs = any(it.ongoing or it.problem for it in reviews)
    return DIFFERS if differs and not history else 0


def _matches(pattern: str | None, value: str) -> bool:
    return pattern is None or fnmatchcase(value.lower(), pattern.lower())


def _moment(text: str) -> datetime:
    """A time without a zone is in UTC, as all that gitopsd prints."""
    from gitopsd.model.clock import now, parse_duration

    try:
        if text[-1:] in ("d", "h", "m", "s"):
            return now() - parse_duration(text)
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        message = f"{text!r} is neither a duration such as 7d nor a time such as 2025-06-01T08:00Z"
        raise typer.BadParameter(message, param_hint="--since") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
