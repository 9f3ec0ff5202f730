"""Which hooks are due for each release, from its stored run and the steps of its objects."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from gitopsd.model.documents import Document
from gitopsd.model.helm.rendered import (
    HOOK_ANNOTATION,
    WORKLOADS,
    Event,
    Hook,
    RenderedChart,
    listed,
)
from gitopsd.model.helm.runs import ChartRun
from gitopsd.model.objects import API_VERSION, CRD, Kind, ObjectId, digest
from gitopsd.model.plan import Wait
from gitopsd.planning.inventory import Entry, Revision
from gitopsd.planning.steps import Begin, Delete, RunHook, Step, goes_first
from gitopsd.planning.wanted import DesiredState, Wanted
from gitopsd.providers.installs.objects import hook_of

_SIBLINGS = "it is deleted once the rest of its chart is applied"


class Planned(NamedTuple):
    changes: list[Step]
    waiting: list[Step]
    waits: list[Wait]


class _Steps(NamedTuple):
    """Of one release's objects."""

    ready: list[Step]
    waiting: list[Step]


@dataclass(frozen=True)
class Runs:
    """Pure. `at` gives what another commit wants."""

    desired: DesiredState
    stored: Mapping[ObjectId, ChartRun]
    at: Callable[[Revision], DesiredState | None]
    is_namespaced: Callable[[Kind], bool]
    now: datetime

    def plan(self, changes: Sequence[Step], waiting: Sequence[Step]) -> Planned:
        """The same steps, with those that begin each run and carry out its hooks."""
        by_release: dict[ObjectId, _Steps] = defaultdict(lambda: _Steps([], []))
        for index, steps in enumerate((changes, waiting)):
            for step in (step for step in steps if step.release):
                by_release[step.release][index].append(step)  # type: ignore[index]
        planned = Planned([step for step in changes if not step.release], list(waiting), [])
        charts = {c.id: (d, c) for d, c in self.desired.expanded.intent.charts.items()}
        removing = (id for id, run in self.stored.items() if run.event == "delete")
        for id in dict.fromkeys([*charts, *by_release, *removing]):
            if id in charts:
                self._add_change(planned, *charts[id], by_release[id])
            else:
                planned.changes.extend(self._removal(id, by_release[id].ready))
        return planned

    def _add_change(
        self, planned: Planned, definition: Document, chart: RenderedChart, steps: _Steps
    ) -> None:
        if chart.unavailable:
            planned.changes.extend(steps.ready)
            return
        run, ready = self._run_for(chart, steps), steps.ready
        phases = [f"pre-{run.event}", f"post-{run.event}"]
        if any(not isinstance(step, Delete) for step in steps.waiting):
            deletions = [step for step in ready if isinstance(step, Delete)]
            ready = [step for step in ready if step not in deletions]
            planned.waiting.extend(
                replace(s, notes=(f"It waits: {_SIBLINGS}.",)) for s in deletions
            )
            planned.waits.extend(Wait(object=step.ref, reason=_SIBLINGS) for step in deletions)
            phases = phases[:1] if ready else []
        hooks = [step for phase in phases for step in self._hooks(definition, chart, run, phase)]
        if ready or hooks or run != self.stored.get(chart.id):
            planned.changes.extend([*ready, *hooks, self._begin(chart.id, run)])

    def _run_for(self, chart: RenderedChart, steps: _Steps) -> ChartRun:
        run, every = self.stored.get(chart.id), [*steps.ready, *steps.waiting]
        if run is None or run.change != chart.change:
            is_new = self._is_absent(chart, every) and (run is None or bool(every))
            event: Event = "install" if is_new else "upgrade"
            # A release that is taken over as it stands has had its hooks.
            had = chart.hooks if not (run or is_new or any(map(_alters, every))) else ()
            done = tuple(_mark(hook, phase) for hook in had for phase in sorted(hook.phases))
            run = ChartRun(event=event, change=chart.change, token=self._token(), done=done)
        elif run.allowed_delete_hooks == chart.delete_hooks:
            return run
        update = {
            "delete_hooks": tuple(chart.names_of_delete_hooks()),
            "allowed_delete_hooks": chart.delete_hooks,
            **self.desired.revision._asdict(),
        }
        return run.model_copy(update=update)

    def _is_absent(self, chart: RenderedChart, steps: Sequence[Step]) -> bool:
        """CRDs and namespaces do not count, as they outlive a release."""
        created = {step.id for step in steps if step.action == "create"}
        own = (id for id, it in self.desired.wanted.items() if it.desired.release == chart.id)
        existing = (id for id in own if id not in created and not goes_first(id))
        return not any(existing) and not any(isinstance(step, Delete) for step in steps)

    def _removal(self, id: ObjectId, deletions: Sequence[Step]) -> list[Step]:
        run = self.stored.get(id) or ChartRun(event="upgrade")
        if run.event != "delete":
            if not deletions:
                return []
            fresh = {"event": "delete", "change": "", "token": self._token(), "done": ()}
            run = run.model_copy(update=fresh | {"agreed": None})
        earlier = self.at(Revision(run.commit, run.folder)) if run.allowed_delete_hooks else None
        hooks = [
            step
            for definition, chart in (earlier.expanded.intent.charts.items() if earlier else ())
            if chart.id == id
            for phase in ("pre-delete", "post-delete")
            for step in self._hooks(definition, chart, run, phase)
        ]
        unrun = sorted(set(run.delete_hooks) - set(run.allowed_delete_hooks if earlier else ()))
        if unrun and deletions:
            note = (
                f"Its chart's delete hooks do not run: {', '.join(unrun)}. Only those do that a "
                "HelmChart named under deleteHooks before it was removed."
            )
            deletions = [replace(deletions[0], notes=(*deletions[0].notes, note)), *deletions[1:]]
        return [*deletions, *hooks, self._begin(id, run)]

    def _hooks(
        self, definition: Document, chart: RenderedChart, run: ChartRun, phase: str
    ) -> Iterator[RunHook]:
        hooks = chart.hooks_at(phase)
        if run.event == "delete":
            hooks = [hook for hook in hooks if hook.id.name in run.allowed_delete_hooks]
        if all(_mark(hook, phase) in run.done for hook in hooks):
            return
        made = [hook_of(definition, chart, it, self.is_namespaced(it.id.type)) for it in hooks]
        spent = tuple(it.id for it in made if _goes_after_success(it.id, it.body))
        for position, (hook, desired) in enumerate(zip(hooks, made, strict=True)):
            if (mark := _mark(hook, phase)) not in run.done:
                wanted = Wanted(desired.id, desired, digest([chart.change, mark]), ())
                yield RunHook(
                    id=wanted.id,
                    api_version=wanted.api_version,
                    release=chart.id,
                    entry=Entry(wanted.api_version, self.desired.revision, wanted.digest),
                    notes=(_note(hook, phase, chart),),
                    wanted=wanted,
                    phase=phase,
                    position=position,
                    mark=mark,
                    tidies=spent if hook is hooks[-1] else (),
                )

    def _begin(self, id: ObjectId, run: ChartRun) -> Begin:
        if run.agreed and run.agreed.until <= self.now:
            run = run.model_copy(update={"agreed": None})
        return Begin(id=id, api_version=API_VERSION, release=id, run=run)

    def _token(self) -> str:
        return digest(self.now.isoformat())


def _note(hook: Hook, phase: str, chart: RenderedChart) -> str:
    fate = "and runs once" if hook.id.type in WORKLOADS else "and is updated in place if it exists"
    return f"It is a {phase} hook of the chart {chart.title}, {fate}."


def _mark(hook: Hook, phase: str) -> str:
    return f"{phase} {hook.id}"


def _alters(step: Step) -> bool:
    """Whether it does more than to mark an object as ours."""
    return step.action != "update" or any(not f.path.startswith("metadata") for f in step.fields)


def _goes_after_success(id: ObjectId, body: dict[str, object]) -> bool:
    return id.type != CRD and "hook-succeeded" in listed(body, f"{HOOK_ANNOTATION}-delete-policy")
