"""Verdicts on single objects, joined into what one pass knows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gitopsd.model.findings import Finding
from gitopsd.model.impact import combined
from gitopsd.model.objects import CRD, NAMESPACE, ObjectId, ObjectRef
from gitopsd.model.plan import Drift, FieldChange, Plan, Wait
from gitopsd.planning.holds import Batch, is_mass_deletion
from gitopsd.planning.inventory import Entries, Entry, Revision
from gitopsd.planning.policy import SyncPolicy, select
from gitopsd.planning.steps import FOUNDATIONS, ObjectDiff, Read, Step
from gitopsd.planning.wanted import defined_kind
from gitopsd.providers.base import OperandDrift, State

RESTORING = "The operator has been asked to restore it."
_NOT_VALIDATED = "Not validated: it needs something that this plan creates or changes."


@dataclass
class ComparisonResult:
    findings: list[Finding] = field(default_factory=list)
    changes: list[Step] = field(default_factory=list)
    waiting: list[Step] = field(default_factory=list)
    healing: list[Step] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    drifts: dict[ObjectId, Drift] = field(default_factory=dict)
    unjudged: set[ObjectId] = field(default_factory=set)
    entries: dict[ObjectId, Entry | None] = field(default_factory=dict)
    """What the inventory learns with no write; None forgets."""
    passing: bool = False
    """Something in it may change with no event, so it is worth another look."""
    before: State = field(default_factory=dict)
    batches: list[Batch] = field(default_factory=list)
    shown: list[Batch] = field(default_factory=list)
    """For a plan alone: what waits, and what a commit with errors would have done."""

    def add_operand(self, drift: OperandDrift) -> None:
        ref = ObjectRef.of(drift.operand)
        note = "" if drift.restore else RESTORING
        self.drifts[ref.id] = Drift(object=ref, fields=tuple(drift.fields), note=note)
        if drift.restore:
            fields = (FieldChange(path=f.path, before=f.live, after=f.want) for f in drift.fields)
            step = Step(
                "update",
                ref.id,
                Entry(ref.api_version, Revision("", "")),
                via="restore",
                read=Read(drift.operand["metadata"]["uid"], "", ""),
                manifest=drift.restore,
                fields=tuple(fields),
                healing=True,
                impact=drift.impact,
            )
            self.healing.append(step)

    def plan(self, mandate: SyncPolicy, *, with_healing: bool) -> Plan:
        choice = select(self.batches, mandate, self.before)
        batches = [batch for batch in self.batches + self.shown if not batch.healing]
        if with_healing:
            changing = {step.id: batch for batch in batches for step in batch.steps if step.writes}
            for healing in (batch for batch in self.batches if batch.healing):
                change = changing.get(healing.steps[0].id)
                # As in a sync, only healing that can go ahead of a held change stands beside it.
                if change is None or (change.hold and not healing.hold):
                    batches.append(healing)
        steps = sorted((step for batch in batches for step in batch.steps), key=lambda s: s.id)
        return Plan(
            findings=tuple(self.findings),
            changes=tuple(step.change() for step in steps if step.writes),
            indirect=tuple(
                step.change()
                for step in steps
                if not step.writes and (step.fields or step.action == "create")
            ),
            impact=combined(impact for batch in batches for impact in batch.impacts),
            holds=tuple(batch.hold for batch in choice.held + self.shown if batch.hold),
            waits=(*self.waits, *choice.waits),
            drifts=tuple(self.drifts[id] for id in sorted(self.drifts)),
        )


def join(verdicts: Mapping[ObjectId, ObjectDiff], entries: Entries) -> ComparisonResult:
    survey = ComparisonResult()
    steps = [step for v in verdicts.values() for step in (v.change, v.healing) if step]
    foundations = [s for s in steps if s.id.kind in FOUNDATIONS and s.via == "apply"]
    for id, verdict in verdicts.items():
        survey.findings += verdict.findings
        survey.passing |= verdict.passing
        if not verdict.judged:
            survey.unjudged.add(id)
        if verdict.forget or verdict.entry:
            survey.entries[id] = verdict.entry
        _add_change(survey, id, verdict, entries, foundations)
        _add_drift(survey, id, verdict, foundations)
    _mark_mass_deletion(survey, entries)
    survey.findings = _one_refusal_a_document(survey.findings)
    return survey


def _one_refusal_a_document(findings: Sequence[Finding]) -> list[Finding]:
    """One annotation on a definition adopts all its objects, and a platform has seventy."""
    alike: dict[object, list[Finding]] = {}
    for index, finding in enumerate(findings):
        shared = finding.code == "sync/not-adopted" and finding.line
        alike.setdefault((finding.file, finding.line) if shared else index, []).append(finding)
    return [
        first.model_copy(update={"message": f"{first.message} (and {len(more)} more from here)"})
        if more
        else first
        for first, *more in alike.values()
    ]


def _add_change(
    survey: ComparisonResult,
    id: ObjectId,
    verdict: ObjectDiff,
    entries: Entries,
    foundations: Sequence[Step],
) -> None:
    step = verdict.change
    deferred = step is not None and bool(step.unproven) and _rests_on(step, foundations)
    unserved = step is not None and deferred and any(_defines(f, step) for f in foundations)
    if verdict.wait and not unserved:
        api_version = step.entry.api_version if step else _api_version(id, entries)
        survey.waits.append(Wait(object=ObjectRef.to(id, api_version), reason=verdict.wait))
        survey.waiting += [replace(step, notes=(f"It waits: {verdict.wait}.",))] if step else []
    elif step and deferred:
        survey.changes.append(replace(step, notes=(*step.notes, _NOT_VALIDATED)))
    elif step:
        survey.findings += step.unproven
        survey.changes.append(step)


def _add_drift(
    survey: ComparisonResult, id: ObjectId, verdict: ObjectDiff, foundations: Sequence[Step]
) -> None:
    drift, step = verdict.drift, verdict.healing
    if drift and step and step.unproven and not _rests_on(step, foundations):
        note = f"It cannot be healed: {step.unproven[0].message}"
        drift, step = drift.model_copy(update={"note": note}), None
    if drift:
        survey.drifts[id] = drift
    if step:
        survey.healing.append(step)


def _api_version(id: ObjectId, entries: Entries) -> str:
    return entries[id].api_version if id in entries else f"{id.group}/v1".lstrip("/")


def _rests_on(step: Step, foundations: Iterable[Step]) -> bool:
    """Whether its dry run may have failed only for want of one of these."""
    said = " ".join(finding.message for finding in step.unproven)
    for other in foundations:
        if other.id.type == NAMESPACE:
            helps = other.action == "create" or "forbidden" in said
            needed = other.id.name == step.id.namespace and helps
        elif other.id.type == CRD:
            needed = _defines(other, step)
        else:
            needed = other.id.name in said and step.unproven[0].code.startswith("cluster/")
        if needed and other.id != step.id:
            return True
    return False


def _defines(crd: Step, step: Step) -> bool:
    return crd.id.type == CRD and defined_kind(crd.manifest or {}) == step.id.type


def _mark_mass_deletion(survey: ComparisonResult, entries: Entries) -> None:
    deletions = sum(step.via == "delete" for step in survey.changes)
    if not deletions:
        return
    if is_mass_deletion(deletions, sum(entry.role != "watched" for entry in entries.values())):
        for index, step in enumerate(survey.changes):
            if step.via == "delete":
                entry = survey.entries[step.id] = step.entry._replace(role="leaving-in-bulk")
                survey.changes[index] = replace(step, entry=entry)
