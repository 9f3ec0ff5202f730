"""One pass over a Sync's releases: stores how far each has come, and stops it at a hook."""

from contextlib import suppress

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.model import clock
from gitopsd.model.helm.runs import ChartRun
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Wait
from gitopsd.planning.charts.consent import agreement, remaining
from gitopsd.planning.outcomes import Pass
from gitopsd.planning.steps import Delete, RunHook, Step
from gitopsd.reconcile.state.chart_runs import ChartRuns
from gitopsd.reconcile.sync.hooks import Failed, HookRunner, Running

PATIENCE = 20.0
"""Seconds that a request waits for a hook, in which its Sync does nothing else. A controller
comes back to a hook instead."""


class Releases:
    """The steps of one release are never handed to it by two threads at once."""

    def __init__(self, api: Api, runs: ChartRuns, this: Pass) -> None:
        self._api = api
        self._runs = runs
        self._pass = this
        going = set(this.chosen.steps)
        self._batches = [b for b in this.chosen.batches if not going.isdisjoint(b.begins)]
        self._stopped: dict[ObjectId | None, str] = {}

    def begin(self) -> None:
        begun: dict[ObjectId, ChartRun | None] = {
            step.id: step.run.model_copy(update={"agreed": agreed})
            for batch in self._batches
            for agreed in [agreement(batch, self._pass.policy, clock.now())]
            for step in batch.begins
        }
        if begun:
            self._runs.save(begun)
        if self._runs.copies:
            self._runs.copies.save()

    def admits(self, step: Step) -> bool:
        """What a chart is to replace is not pruned until the chart is installed."""
        why = self._stopped.get(step.release) if step.release else None
        if why is None and isinstance(step, Delete):
            why = self._stopped.get(None)
        if why and step.writes:
            self._pass.applied.waits.append(Wait(object=step.ref, reason=why))
        return why is None

    def run(self, step: RunHook) -> None:
        """Raises ApiError."""
        assert step.release is not None
        run, result = self._runs.all[step.release], self._pass.applied
        hooks = HookRunner(self._api, run.token)
        try:
            hooks.run(step, PATIENCE if self._pass.policy.requested else 0)
        except Running:
            self.stop(step)
            result.waits.append(Wait(object=step.ref, reason=f"this {step.phase} hook is running"))
        except Failed as problem:
            self.stop(step)
            result.failed[step] = problem.error
        else:
            self._runs.save({step.release: run.model_copy(update={"done": (*run.done, step.mark)})})
            result.steps.append(step)
            with suppress(ApiError):  # A hook that stays does no harm.
                hooks.tidy(step)

    def stop(self, step: RunHook) -> None:
        why = self._stopped[step.release] = f"it waits for the {step.phase} hook {step.id}"
        if step.phase == "pre-install":
            self._stopped[None] = why

    def end(self) -> None:
        """A removal that is complete leaves no run."""
        done, ended = set(self._pass.applied.steps), dict[ObjectId, ChartRun | None]()
        for batch in self._batches:
            is_whole = all(step in done for step in batch.steps if step.writes)
            for step in batch.begins:
                run = self._runs.all[step.id]
                run = run.model_copy(update={"agreed": remaining(run.agreed, batch, done)})
                ended[step.id] = None if is_whole and run.event == "delete" else run
        if ended:
            self._runs.save(ended)
