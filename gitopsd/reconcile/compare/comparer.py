"""The one path by which `plan`, `drift`, `sync` and the controller compare Git with a cluster."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from gitopsd.cluster.api import version_of
from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.parallel import in_parallel
from gitopsd.cluster.table import OnChange
from gitopsd.model.findings import errors
from gitopsd.model.health import Health
from gitopsd.model.objects import NAMESPACE, ObjectId, ObjectRef
from gitopsd.model.views import Observer
from gitopsd.planning.comparison import ComparisonResult, join
from gitopsd.planning.content import live_digest
from gitopsd.planning.holds import Assessor
from gitopsd.planning.inventory import Entries, Revision
from gitopsd.planning.policy import Stance
from gitopsd.planning.steps import ObjectDiff
from gitopsd.planning.wanted import DesiredState
from gitopsd.providers import pipeline
from gitopsd.providers.base import State
from gitopsd.reconcile.compare.api_errors import explain_unplaced
from gitopsd.reconcile.compare.context import CompareContext, DiffKey
from gitopsd.reconcile.compare.desired import diff_desired
from gitopsd.reconcile.compare.drift import diff_applied
from gitopsd.reconcile.compare.external import diff_external
from gitopsd.reconcile.compare.health import object_health
from gitopsd.reconcile.compare.live import Seen, read_owned
from gitopsd.reconcile.compare.provider_cache import ProviderCache
from gitopsd.reconcile.compare.prune import diff_prune
from gitopsd.reconcile.inputs.cluster import Target


@dataclass
class _Round:
    goal: DesiredState | None
    entries: Entries
    stance: Stance
    seen: Mapping[tuple[ObjectId, str], Seen]
    steering: State
    waits: Mapping[ObjectId, str] = field(default_factory=dict)


class Comparer:
    def __init__(
        self,
        target: Target,
        comparison: CompareContext,
        observer: Observer,
        on_object: OnChange = lambda old, new: None,
        on_surroundings: OnChange = lambda old, new: None,
    ) -> None:
        self.comparison = comparison
        self.owned = target.reader.view(on_object)
        self._shared = target.shared
        self._surroundings = ProviderCache(target.reader, on_surroundings)
        self._observer = observer
        self._goal: DesiredState | None = None
        self._verdicts: dict[DiffKey, ObjectDiff] = {}

    def survey(
        self, goal: DesiredState | None, entries: Entries, stance: Stance
    ) -> ComparisonResult:
        """Without a goal, or with one that has errors, only drift is left to act on."""
        if goal is not self._goal:
            # Whether a Namespace or a CRD is still in use depends on the whole commit.
            self.forget(lambda case, verdict: not (case.leaves or verdict.passing))
        surroundings, remembered = self._surroundings, self._verdicts
        self._goal, self._verdicts = goal, {}
        findings = list(chain(goal.expanded.findings, goal.findings)) if goal else []
        surroundings.renew(goal.expanded.intent.settings.facts if goal else None)
        if errors(findings):
            goal = None
        round = self._begin(goal, entries, stance)
        if goal:
            checked = goal
            findings = surroundings.ask(
                "findings", goal, lambda context: pipeline.check(checked.expanded, context)
            )
        survey = join(self._judge_all(round, remembered), entries)
        survey.findings = pipeline.without_echoes([*findings, *survey.findings])
        # The watch may lag behind the object that a step was planned on, and hide its impact.
        steps = chain(survey.changes, survey.waiting, survey.healing)
        round.steering = {**round.steering, **{s.id: s.before for s in steps if s.before}}
        wanted = goal.wanted if goal else {}
        assessor = Assessor(
            wanted, round.steering, surroundings.context, stance.heals, stance.acknowledged
        )
        shown = assessor.commit(survey.waiting)
        if goal and errors(survey.findings):
            shown += assessor.commit(survey.changes)
            applied = join(self._judge_all(replace(round, goal=None), remembered), entries)
            survey = replace(applied, findings=survey.findings, passing=survey.passing)
        self._add_operands(survey, round)
        healing = [step for step in survey.healing if step.id not in stance.acknowledged]
        survey.batches = assessor.commit(survey.changes) + assessor.healing(healing)
        survey.before, survey.shown = round.steering, shown
        return survey

    def health(self, entries: Entries) -> dict[ObjectId, Health]:
        surroundings = self._surroundings
        surroundings.renew()
        round = self._begin(None, entries, Stance())
        steered = surroundings.ask(
            "health",
            frozenset(round.steering),
            lambda context: {
                id: pipeline.health(body, context) for id, body in round.steering.items()
            },
        )
        return object_health(entries, round.seen, steered)

    def prefetch(self, entries: Entries) -> None:
        self._begin(None, entries, Stance())

    def forget(
        self, keep: Callable[[DiffKey, ObjectDiff], bool] = lambda case, verdict: False
    ) -> None:
        self._verdicts = {case: v for case, v in self._verdicts.items() if keep(case, v)}

    def close(self) -> None:
        self.owned.close()
        self._surroundings.close()

    def _begin(self, goal: DesiredState | None, entries: Entries, stance: Stance) -> _Round:
        api, owner = self.comparison.api, self.comparison.owner
        wanted = goal.wanted if goal else {}
        new = [w for id, w in wanted.items() if id not in entries]
        if any(api.discovery.find(w.id.type, version_of(w.api_version)) is None for w in new):
            api.discovery.refresh()
        objects = chain(
            ((id, entry.api_version) for id, entry in entries.items() if entry.role != "watched"),
            ((w.id, w.api_version) for w in new if not w.desired.writer),
        )
        seen = read_owned(api, self.owned, objects, owner, shared=self._shared) if owner else {}
        steering = self._surroundings.steering(chain(entries, (w.id for w in new)))
        round = _Round(goal, entries, stance, seen, steering)
        if goal:
            objects_of_goal = goal.expanded.objects
            round.waits = self._surroundings.ask(
                "waits", goal, lambda context: pipeline.waits(objects_of_goal, context)
            )
        return round

    def _cases(self, round: _Round) -> Iterator[DiffKey]:
        """The objects whose digests do not vouch for them."""
        goal, entries, seal = round.goal, round.entries, self.comparison.seal
        wanted = goal.wanted if goal else {}
        for id in chain(entries, (id for id in wanted if id not in entries)):
            entry, want = entries.get(id), wanted.get(id)
            digest = None
            if (want and want.desired.writer) or (entry and entry.role == "watched"):
                digest = live_digest(round.steering[id]) if id in round.steering else None
            elif (known := entry or want) and (seen := round.seen.get((id, known.api_version))):
                digest = seen.digest
            unchanged = entry and want and want.digest == entry.wanted and not entry.leaving
            if entry and digest and (unchanged or not goal) and entry.live == seal(id, digest):
                continue
            undo = (round.stance.heals or not entry) and id not in round.stance.acknowledged
            wait = round.waits.get(want.desired.id, "") if want else ""
            yield DiffKey(id, want, entry, digest, goal is not None and want is None, undo, wait)

    def _judge_all(
        self, round: _Round, remembered: Mapping[DiffKey, ObjectDiff]
    ) -> dict[ObjectId, ObjectDiff]:
        cases = list(self._cases(round))
        verdicts = self._judge_each([c for c in cases if c.id.type == NAMESPACE], round, remembered)
        new = {id.name for id, verdict in verdicts.items() if _creates(verdict)}
        rest = [
            case._replace(namespace_is_new=True) if case.id.namespace in new else case
            for case in cases
            if case.id not in verdicts
        ]
        return verdicts | self._judge_each(rest, round, remembered)

    def _judge_each(
        self, cases: list[DiffKey], round: _Round, remembered: Mapping[DiffKey, ObjectDiff]
    ) -> dict[ObjectId, ObjectDiff]:
        fresh = [case for case in cases if case not in remembered]
        judged = in_parallel(
            lambda case: self._judge(case, round),
            fresh,
            lambda done: self._observer.progress("Comparing", done, len(fresh)),
        )
        self._verdicts |= {case: remembered[case] for case in cases if case in remembered}
        self._verdicts |= zip(fresh, judged, strict=True)
        return {case.id: self._verdicts[case] for case in cases}

    def _judge(self, case: DiffKey, round: _Round) -> ObjectDiff:
        comparison, goal, entry, wanted = self.comparison, round.goal, case.entry, case.wanted
        revision = goal.revision if goal else Revision("", "")
        try:
            if wanted.desired.writer if wanted else entry and entry.role == "watched":
                return diff_external(comparison, case, round.steering.get(case.id), revision)
            if wanted:
                return diff_desired(comparison, case, wanted, revision)
            assert entry is not None
            if goal:
                return diff_prune(comparison, case.id, entry, goal.wanted)
            return diff_applied(comparison, case.id, entry)
        except ApiError as refusal:
            if refusal.status == 401:
                raise
            api_version = wanted.api_version if wanted else entry.api_version if entry else ""
            finding = explain_unplaced(refusal, ObjectRef.to(case.id, api_version))
            changes = case.leaves or (wanted and (not entry or entry.wanted != wanted.digest))
            findings = (finding if changes else finding.as_warning(),)
            return ObjectDiff(findings=findings, passing=True, judged=False)

    def _add_operands(self, survey: ComparisonResult, round: _Round) -> None:
        applied = {id: body for id, body in round.steering.items() if id in round.entries}
        for drift in self._surroundings.ask(
            "operands", frozenset(applied), lambda context: pipeline.operand_drift(applied, context)
        ):
            survey.add_operand(drift)


def _creates(verdict: ObjectDiff) -> bool:
    return any(step and step.action == "create" for step in (verdict.change, verdict.healing))
