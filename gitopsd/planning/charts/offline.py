"""Charts in a plan that has no cluster: their hooks, and those that could not be rendered."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gitopsd.model import clock
from gitopsd.model.documents import Document
from gitopsd.model.findings import Finding
from gitopsd.model.helm.rendered import RenderedChart
from gitopsd.model.helm.runs import ChartRun
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import UNREAD_CHANGE
from gitopsd.planning.charts.runs import Runs
from gitopsd.planning.steps import Begin, RunHook, Step
from gitopsd.planning.wanted import DesiredState
from gitopsd.providers.helm import software_of
from gitopsd.providers.kubernetes.scope import is_cluster_scoped

_Charts = Mapping[ObjectId, tuple[Document, RenderedChart]]


def with_hooks(base: DesiredState | None, head: DesiredState, steps: Sequence[Step]) -> list[Step]:
    """As if the base had been applied, with all its hooks."""
    old, new = _charts(base), _charts(head)
    stored = {
        id: ChartRun(
            event="upgrade",
            change=chart.change,
            delete_hooks=tuple(chart.names_of_delete_hooks()),
            allowed_delete_hooks=chart.delete_hooks,
        )
        for id, (_, chart) in old.items()
    }
    same = {id for id in old.keys() & new.keys() if old[id][1].change == new[id][1].change}
    same |= _skipped(old, new)
    runs = Runs(head, stored, lambda _: base, lambda kind: not is_cluster_scoped(kind), clock.now())
    planned = (step for step in runs.plan(steps, ()).changes if not isinstance(step, Begin))
    return [step for step in planned if not (isinstance(step, RunHook) and step.release in same)]


def comparable(side: DesiredState, other: DesiredState | None) -> DesiredState:
    """Without what a chart renders that is skipped on the other side."""
    skipped = _skipped(_charts(side), _charts(other))
    wanted = {
        id: it
        for id, it in side.wanted.items()
        if not (it.desired.rendered and it.desired.release in skipped)
    }
    return replace(side, wanted=wanted)


def unrendered(base: DesiredState | None, head: DesiredState) -> Iterator[Finding | Impact]:
    """One for each chart that changes, and is skipped on either side."""
    old, new = _charts(base), _charts(head)
    for id in sorted(_skipped(old, new)):
        sides = [side[id] for side in (old, new) if id in side]
        if len(sides) == 2 and sides[0][1].change == sides[1][1].change:
            continue
        cause = next(chart for _, chart in sides if chart.skipped).findings[0]
        definition, source = sides[-1][0], sides[-1][1].source
        reason = f"the chart of {definition.id} changes and is not rendered, since {cause.message}"
        if source and (software_of(source) or definition.id.kind != id.kind):
            yield not_assessed(reason, cause.hint, definition.origin.locate(()))
        else:
            yield definition.finding(UNREAD_CHANGE, (), reason, cause.hint, "warning")


def _charts(side: DesiredState | None) -> _Charts:
    charts = side.expanded.intent.charts if side else {}
    return {chart.id: (definition, chart) for definition, chart in charts.items()}


def _skipped(old: _Charts, new: _Charts) -> set[ObjectId]:
    return {id for side in (old, new) for id, (_, chart) in side.items() if chart.skipped}
