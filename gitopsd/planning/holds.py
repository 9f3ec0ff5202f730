"""Why writes wait for a person, what releases them, and which wait together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import reduce
from operator import and_
from typing import NamedTuple

from gitopsd.model.impact import Impact, combined
from gitopsd.model.objects import CONFIG_MAP, CRD, NAMESPACE, SECRET, Kind, ObjectId, digest
from gitopsd.model.plan import Hold
from gitopsd.model.record import Json
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.steps import Begin, Delete, Replace, Restore, RunHook, Step
from gitopsd.planning.wanted import Wanted
from gitopsd.providers import installed, pipeline
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.registry import BY_KIND


class Release(Flag):
    APPROVAL = auto()
    WINDOW = auto()
    MANUAL_SYNC = auto()


class Cause(Enum):
    DISRUPTS = auto()
    """A commit costs GPU jobs, at a pace that the operator keeps, or may do so."""
    DISRUPTS_UNPACED = auto()
    DISRUPTS_BY_HEALING = auto()
    DELETES = auto()
    REPLACES = auto()
    OVERWRITES_DRIFT = auto()
    OVERWRITES_ACKNOWLEDGED = auto()


RELEASED_BY = {
    Cause.DISRUPTS: Release.APPROVAL | Release.WINDOW,
    Cause.DISRUPTS_UNPACED: Release.APPROVAL,
    Cause.DISRUPTS_BY_HEALING: Release.APPROVAL,
    Cause.DELETES: Release.APPROVAL,
    Cause.REPLACES: Release.APPROVAL,
    Cause.OVERWRITES_DRIFT: Release.APPROVAL | Release.MANUAL_SYNC,
    Cause.OVERWRITES_ACKNOWLEDGED: Release.APPROVAL,
}
"""A hold with several causes is released only by what releases them all."""

_LOST_WITH = {
    NAMESPACE: "everything in it",
    CRD: "every object of that kind",
    Kind("", "PersistentVolumeClaim"): "its data",
}
_OWNS_PODS = frozenset(
    Kind("apps", kind) for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
)
_SMALL_INVENTORY = 5
_NO_IMPACT = Impact.model_construct()


class Reason(NamedTuple):
    cause: Cause
    sentence: str = ""
    """Hashed into the hold's id, so rewording one voids the approvals that are under way."""


@dataclass(frozen=True)
class Batch:
    """Steps that are written together or not at all."""

    steps: Sequence[Step]
    impacts: Sequence[Impact] = ()
    """One for each object that has any."""
    hold: Hold | None = None
    released_by: Release = Release.APPROVAL

    @property
    def healing(self) -> bool:
        return self.steps[0].healing

    @property
    def begins(self) -> list[Begin]:
        """One for each chart's release in it."""
        return [step for step in self.steps if isinstance(step, Begin)]


@dataclass(frozen=True)
class Scene:
    """What writes are judged against."""

    wanted: Mapping[ObjectId, Wanted]
    before: State
    context: Context
    pairs: Sequence[installed.Pair] | None = None
    """In a plan of all steps at once: the releases of GPU software, before and after them."""
    _judged: dict[frozenset[Step], dict[ObjectId, Impact]] = field(default_factory=dict)

    def after(self, steps: Iterable[Step]) -> dict[ObjectId, Json]:
        """The state that these steps leave."""
        after = dict(self.before)
        for step in steps:
            if isinstance(step, Delete):
                after.pop(step.id, None)
            elif step.after:
                after[step.id] = step.after
        return after

    def impacts(self, steps: Sequence[Step]) -> dict[ObjectId, Impact]:
        """Of exactly these steps, by the object that causes each."""
        assessed = [step for step in steps if step.after or step.id in self.before]
        if (key := frozenset(assessed)) not in self._judged and (assessed or self.pairs):
            found = self._judge(self.after(assessed))
            self._judged[key] = {id: self._placed(id, impact) for id, impact in found.items()}
        return self._judged.get(key, {}) | {step.id: step.impact for step in steps if step.impact}

    def _placed(self, id: ObjectId, impact: Impact) -> Impact:
        wanted = self.wanted.get(id) if impact.not_assessed else None
        return impact.at(wanted.desired.locate()) if wanted else impact

    def _judge(self, after: State) -> dict[ObjectId, Impact]:
        impacts = pipeline.impacts(self.before, after, self.context, self.pairs)
        if self.context.rollout is None:
            return impacts
        from gitopsd.planning.rollout.preview import previewed

        return previewed(impacts, self.context.rollout, self.context)

    def definition(self, id: ObjectId) -> Hashable:
        if (wanted := self.wanted.get(id)) is None:
            return id
        return wanted.desired.release or wanted.desired.document


def find_holds(steps: Sequence[Step], scene: Scene, policy: SyncPolicy) -> list[Batch]:
    """Judges the steps as one change to the cluster, and groups them into batches."""
    impacts = scene.impacts(steps)
    bulk = _in_bulk(steps)
    rest = [step for step in steps if not (step.healing or step in bulk)]
    changes = [step for step in rest if step.release or not isinstance(step, Delete)]
    alone: list[Step] = [step for step in rest if isinstance(step, Delete) and not step.release]
    alone += [step for step in steps if step.healing]
    return [
        *_by_definition(changes, impacts, scene, policy),
        *([batch_of(list(bulk), impacts, policy)] if bulk else []),
        *(batch_of([step], impacts, policy) for step in alone),
    ]


def _in_bulk(steps: Sequence[Step]) -> dict[Step, None]:
    """A mass deletion, with all that belongs to the charts that it removes."""
    bulk = [s for s in steps if isinstance(s, Delete) and s.entry.role == "leaving-in-bulk"]
    kept = {step.release for step in steps if isinstance(step, Begin) and step.run.change}
    removed = {step.release for step in bulk if step.release} - kept
    return dict.fromkeys([*bulk, *(step for step in steps if step.release in removed)])


def _by_definition(
    steps: Sequence[Step], impacts: Mapping[ObjectId, Impact], scene: Scene, policy: SyncPolicy
) -> list[Batch]:
    """A definition's objects go together; if held, with the ConfigMaps and Secrets they name."""
    groups: dict[Hashable, list[Step]] = defaultdict(list)
    for step in steps:
        groups[step.release or scene.definition(step.id)].append(step)
    leaving = {step.id: step.release for step in steps if isinstance(step, Delete)}
    # A change can hit the nodes of a sibling that does not change itself.
    hit: dict[Hashable, dict[ObjectId, Impact]] = defaultdict(dict)
    for id, impact in impacts.items():
        hit[leaving.get(id) or scene.definition(id)][id] = impact
    batches = {
        key: batch_of(members, hit.get(key, {}), policy, hit.get(key, ()))
        for key, members in groups.items()
    }
    for key in [key for key, batch in batches.items() if batch.hold and key in hit]:
        if named := _named_by(key, groups[key], batches, scene):
            members = groups[key] + [step for other in named for step in batches.pop(other).steps]
            joint = {id: it for each in (key, *named) for id, it in hit.get(each, {}).items()}
            batches[key] = batch_of(members, joint, policy, joint)
    return list(batches.values())


def _named_by(
    key: Hashable, steps: Sequence[Step], batches: Mapping[Hashable, Batch], scene: Scene
) -> list[Hashable]:
    """The other batches that hold nothing but what these steps name, such as ConfigMaps."""
    bodies = [body for step in steps for body in (step.after, scene.before.get(step.id)) if body]
    inputs = {id for body in bodies for id in installed.inputs(body)}
    return [
        other
        for other, batch in batches.items()
        if other != key and all(it.id in inputs or is_named(it.id, bodies) for it in batch.steps)
    ]


def batch_of(
    steps: Sequence[Step],
    impacts: Mapping[ObjectId, Impact],
    policy: SyncPolicy,
    also: Iterable[ObjectId] = (),
) -> Batch:
    """The steps with their hold, if any. They answer for the impacts on `also` too."""
    writes = [step for step in steps if step.writes]
    ids = dict.fromkeys([*(step.id for step in steps), *also]) if writes else {}
    parts = [impacts[id] for id in ids if id in impacts]
    impact = combined(parts) if parts else _NO_IMPACT
    reasons = list(dict.fromkeys(reasons_to_hold(writes, impact, policy)))
    if not reasons:
        return Batch(steps, parts)
    released_by = reduce(and_, (RELEASED_BY[reason.cause] for reason in reasons))
    if any(step.overwrites_drift for step in writes):  # Nobody is there to see the edit go.
        released_by &= ~Release.WINDOW
    sentences = tuple(reason.sentence for reason in reasons if reason.sentence)
    in_id = tuple(each for each in sentences if each not in impact.further_reasons) or sentences
    writes.sort(key=lambda step: (not _causes(step, impacts, in_id), step.id))
    hold = Hold(
        id=_hold_id(writes, in_id),
        reasons=sentences,
        changes=tuple(step.change() for step in writes),
        impact=impact,
        window=Release.WINDOW in released_by,
        manual_sync=Release.MANUAL_SYNC in released_by,
        pod_count=len(impact.pods),
    )
    return Batch(steps, parts, hold, released_by)


def widened(batch: Batch, more: Iterable[Impact], policy: SyncPolicy) -> Batch:
    """The batch, answering also for what it does together with other writes."""
    first = next((step for step in batch.steps if step.sets_up_gpus), batch.steps[0])
    return batch_of(batch.steps, {first.id: combined([*batch.impacts, *more])}, policy)


def reasons_to_hold(writes: Sequence[Step], impact: Impact, policy: SyncPolicy) -> Iterator[Reason]:
    """Every rule by which writes are held. A new kind of hold goes here, and in `RELEASED_BY`."""
    if impact.disruptive:
        cause = Cause.DISRUPTS_UNPACED if impact.needs_approval else Cause.DISRUPTS
        cause = Cause.DISRUPTS_BY_HEALING if writes[0].healing else cause
        yield from (Reason(cause, sentence) for sentence in impact.reasons or ("",))
    for step in writes:
        yield from _losses(step)
        if isinstance(step, Delete) and step.id in policy.acknowledged:
            sentence = f"it deletes {step.id}, whose hand edit is acknowledged"
            yield Reason(Cause.OVERWRITES_ACKNOWLEDGED, sentence)
    for id in (step.id for step in writes if step.overwrites_drift):
        if id in policy.acknowledged:
            sentence = f"it would overwrite the acknowledged hand edit of {id}"
            yield Reason(Cause.OVERWRITES_ACKNOWLEDGED, sentence)
        elif not policy.self_heal:
            yield Reason(Cause.OVERWRITES_DRIFT, f"it would overwrite a hand edit of {id}")


def _losses(step: Step) -> Iterator[Reason]:
    lost = f", and with it {_LOST_WITH[step.id.type]}" if step.id.type in _LOST_WITH else ""
    if isinstance(step, Delete):
        if step.entry.role == "leaving-in-bulk":
            yield Reason(Cause.DELETES, "it deletes more than half of the Sync's objects")
        if lost or step.id.type in BY_KIND:
            yield Reason(Cause.DELETES, f"it deletes {step.id}{lost}")
    elif isinstance(step, Replace) and not pipeline.replaces_freely(step.wanted.desired):
        sentence = f"an immutable field changes, so it deletes {step.id}{lost}"
        yield Reason(Cause.REPLACES, f"{sentence}, then creates it anew")
        if step.id.type in _OWNS_PODS:
            yield Reason(Cause.REPLACES, f"all pods of {step.id} stop at once")
    elif isinstance(step, RunHook) and step.phase.endswith("-delete"):
        yield Reason(Cause.DELETES, f"it runs the {step.phase} hook {step.id}")
    if step.deletes_claims:
        sentence = f"it deletes volume claims of {step.id}, and with them their data"
        yield Reason(Cause.DELETES, sentence)


def is_mass_deletion(deletions: int, owned: int) -> bool:
    return owned > _SMALL_INVENTORY and deletions * 2 > owned


def is_named(id: ObjectId, bodies: Iterable[Json]) -> bool:
    return id.type in (CONFIG_MAP, SECRET) and any(
        named in (id, id._replace(namespace=""))
        for body in bodies
        for named in pipeline.references(body)
    )


def _causes(step: Step, impacts: Mapping[ObjectId, Impact], reasons: Sequence[str]) -> bool:
    own = impacts.get(step.id, _NO_IMPACT)
    disruptive = own.disruptive and (not own.reasons or not set(reasons).isdisjoint(own.reasons))
    return disruptive or step.overwrites_drift or isinstance(step, Replace)


def _hold_id(steps: Sequence[Step], reasons: Sequence[str]) -> str:
    """Any other object, value or reason gives another id, so nothing rides on an approval."""
    described = [
        (
            step.id,
            step.action,
            step.read and step.read.uid,
            "" if isinstance(step, Restore | Begin) else step.entry.wanted,
            [(field.path, field.before, field.after) for field in step.fields],
        )
        for step in steps
    ]
    return digest((described, reasons))
