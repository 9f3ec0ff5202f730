"""The diffs of single objects, joined into all that one comparison found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from gitopsd.model.findings import Finding, errors
from gitopsd.model.impact import combined
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.model.plan import Drift, FieldChange, Plan, Wait
from gitopsd.planning.errors import ErrorKind, ObjectError
from gitopsd.planning.gate import ChangeSet, select
from gitopsd.planning.holds import Batch, Scene, find_holds, is_mass_deletion
from gitopsd.planning.inventory import Entries, Entry
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.prerequisites import defines, may_mend, mends
from gitopsd.planning.situations import ObjectDiff
from gitopsd.planning.steps import Delete, Read, Restore, Step
from gitopsd.providers.base import OperandDrift
from gitopsd.providers.context import Context

D = TypeVar("D", bound=Drift)

RESTORING = "The operator has been asked to restore it."
_NOT_VALIDATED = "Not validated: it needs something that this plan creates or changes."


@dataclass
class ComparisonResult:
    """Every difference between a Sync's desired state and its cluster."""

    findings: list[Finding] = field(default_factory=list)
    outages: set[Finding] = field(default_factory=set)
    """The findings that only say that the server is in trouble."""
    changes: list[Step] = field(default_factory=list)
    waiting: list[Step] = field(default_factory=list)
    refused: list[Step] = field(default_factory=list)
    """What a commit with errors would have done."""
    healing: list[Step] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    drifts: dict[ObjectId, Drift] = field(default_factory=dict)
    unjudged: set[ObjectId] = field(default_factory=set)
    entries: dict[ObjectId, Entry | None] = field(default_factory=dict)
    """What the inventory learns with no write; None forgets."""
    recheck: bool = False
    """Something in it may change with no event, so it is worth another look."""
    no_baseline: bool = False
    """Some drift has no fields, since the commit that its object came from cannot be read."""
    scene: Scene = field(default_factory=lambda: Scene({}, {}, Context()))

    @property
    def only_outages(self) -> bool:
        return self.outages.issuperset(errors(self.findings))

    def add_error(self, error: ObjectError) -> None:
        self.findings += error.findings
        self.outages.update(error.findings if error.transient else ())

    def add_operand(self, drift: OperandDrift) -> None:
        ref = ObjectRef.of(drift.operand)
        found = Drift(object=ref, fields=tuple(drift.fields))
        self.drifts[ref.id] = found if drift.restore else restoring(found)
        if drift.restore:
            fields = (FieldChange(path=f.path, before=f.live, after=f.want) for f in drift.fields)
            step = Restore(
                id=ref.id,
                api_version=ref.api_version,
                read=Read(drift.operand["metadata"]["uid"], "", ""),
                patch=drift.restore,
                fields=tuple(fields),
                impact=drift.impact,
            )
            self.healing.append(step)

    def select(self, policy: SyncPolicy) -> ChangeSet:
        return select(self.changes, self.healing, self.scene, policy)

    def deferred(self, policy: SyncPolicy) -> list[Batch]:
        """What waits, as it will meet the cluster once the other changes are made."""
        later = Scene(self.scene.wanted, self.scene.after(self.changes), self.scene.context)
        return find_holds(self.waiting, later, policy)

    def plan(self, policy: SyncPolicy, *, with_healing: bool) -> Plan:
        chosen = self.select(policy)
        shown = self.deferred(policy)
        shown += find_holds(self.refused, self.scene, policy)
        batches = [batch for batch in chosen.batches + shown if not batch.healing]
        batches += _healing_beside(batches, chosen.batches) if with_healing else []
        steps = sorted((step for batch in batches for step in batch.steps), key=lambda s: s.id)
        indirect = (s for s in steps if not s.writes and (s.fields or s.action == "create"))
        return Plan(
            findings=tuple(self.findings),
            changes=tuple(step.change() for step in steps if step.writes),
            indirect=tuple(step.change() for step in indirect),
            impact=combined(impact for batch in batches for impact in batch.impacts),
            holds=tuple(batch.hold for batch in chosen.held + shown if batch.hold),
            waits=(*self.waits, *chosen.waits),
            drifts=tuple(self.drifts[id] for id in sorted(self.drifts)),
        )


def restoring(drift: D) -> D:
    """Marks the drift of an operand that its operator has been asked to restore."""
    return drift.model_copy(update={"restoring": True, "note": RESTORING})


def _healing_beside(commit: Sequence[Batch], batches: Iterable[Batch]) -> list[Batch]:
    """As in a sync, an object that the commit changes is healed only ahead of a held change."""
    changing = {step.id: batch for batch in commit for step in batch.steps if step.writes}
    return [
        healing
        for healing in batches
        if healing.healing
        if (change := changing.get(healing.steps[0].id)) is None
        or (change.hold and not healing.hold)
    ]


def join(diffs: Mapping[ObjectId, ObjectDiff], entries: Entries) -> ComparisonResult:
    result = ComparisonResult()
    steps = [step for diff in diffs.values() for step in (diff.change, diff.healing) if step]
    prerequisites = list(filter(may_mend, steps))
    for id, diff in diffs.items():
        if diff.error:
            result.add_error(diff.error)
        result.recheck |= diff.recheck
        result.no_baseline |= diff.no_baseline
        if not diff.judged:
            result.unjudged.add(id)
        if diff.forget or diff.entry:
            result.entries[id] = diff.entry
        _add_change(result, id, diff, entries, prerequisites)
        _add_drift(result, id, diff, prerequisites)
    _mark_mass_deletion(result, entries)
    _suggest_deleting_first(result)
    result.findings = _one_refusal_a_document(result.findings)
    return result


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
    result: ComparisonResult,
    id: ObjectId,
    diff: ObjectDiff,
    entries: Entries,
    prerequisites: Sequence[Step],
) -> None:
    step = diff.change
    mended_by = (
        [other for other in prerequisites if mends(other, step)] if step and step.error else []
    )
    gets_its_kind = step is not None and any(defines(other, step) for other in mended_by)
    if diff.wait and not gets_its_kind:
        api_version = step.api_version if step else _api_version(id, entries)
        result.waits.append(Wait(object=ObjectRef.to(id, api_version), reason=diff.wait))
        result.waiting += [replace(step, notes=(f"It waits: {diff.wait}.",))] if step else []
    elif step and mended_by:
        result.changes.append(replace(step, notes=(*step.notes, _NOT_VALIDATED)))
    elif step:
        if step.error:
            result.add_error(step.error)
        result.findings += step.warnings
        result.changes.append(step)


def _add_drift(
    result: ComparisonResult, id: ObjectId, diff: ObjectDiff, prerequisites: Sequence[Step]
) -> None:
    drift, step = diff.drift, diff.healing
    if drift and step and step.error and not any(mends(other, step) for other in prerequisites):
        note = f"It cannot be healed: {step.error.message}"
        drift, step = drift.model_copy(update={"note": note}), None
    if drift:
        result.drifts[id] = drift
    if step:
        result.healing.append(step)


def _api_version(id: ObjectId, entries: Entries) -> str:
    return entries[id].api_version if id in entries else f"{id.group}/v1".lstrip("/")


def _mark_mass_deletion(result: ComparisonResult, entries: Entries) -> None:
    deletions = sum(isinstance(step, Delete) for step in (*result.changes, *result.waiting))
    if not deletions:
        return
    if is_mass_deletion(deletions, sum(entry.role != "watched" for entry in entries.values())):
        for steps in (result.changes, result.waiting):
            for index, step in enumerate(steps):
                if isinstance(step, Delete):
                    entry = result.entries[step.id] = step.entry._replace(role="leaving-in-bulk")
                    steps[index] = replace(step, entry=entry)


def _suggest_deleting_first(result: ComparisonResult) -> None:
    """Deletions go last, so a renamed object meets its old self: in a quota, at a port."""
    leaving = {step.id.type: step.id for step in result.changes if isinstance(step, Delete)}
    rivals = {
        finding: leaving[step.id.type]
        for step in result.changes
        if step.action == "create" and step.id.type in leaving and step.error
        if step.error.kind in (ErrorKind.ADMISSION, ErrorKind.TAKEN)
        for finding in step.error.findings
    }
    advice = "If {} is in its way, delete that in a commit of its own first."
    result.findings = [
        f.model_copy(update={"hint": f"{f.hint} {advice.format(rivals[f])}"}) if f in rivals else f
        for f in result.findings
    ]
