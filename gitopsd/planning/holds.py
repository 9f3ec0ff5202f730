"""Which steps wait for a person, and which go together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from gitopsd.model.impact import Impact, combined
from gitopsd.model.objects import CONFIG_MAP, CRD, NAMESPACE, SECRET, Kind, ObjectId, digest
from gitopsd.model.plan import Hold
from gitopsd.model.record import Json
from gitopsd.planning.steps import Step
from gitopsd.planning.wanted import Wanted
from gitopsd.providers import pipeline
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.registry import BY_KIND

_LOST_WITH = {
    NAMESPACE: "everything in it",
    CRD: "every object of that kind",
    Kind("", "PersistentVolumeClaim"): "its data",
}
_SMALL_INVENTORY = 5


@dataclass(frozen=True)
class Batch:
    """Steps that are written together or not at all."""

    steps: Sequence[Step]
    impacts: Sequence[Impact] = ()
    """One for each object that has any."""
    hold: Hold | None = None
    only_overwrites: bool = False
    """It is held only for the drift that it overwrites, which a person's sync undoes anyway."""

    @property
    def healing(self) -> bool:
        return self.steps[0].healing


@dataclass(frozen=True)
class Assessor:
    wanted: Mapping[ObjectId, Wanted]
    before: State
    context: Context
    heals: bool
    """The policy undoes drift by itself, so overwriting it needs no leave."""
    acknowledged: frozenset[ObjectId]

    def commit(self, steps: Sequence[Step]) -> list[Batch]:
        impacts = self._impacts(steps)
        deletions = [step for step in steps if step.via == "delete"]
        bulk = [step for step in deletions if step.entry.role == "leaving-in-bulk"]
        batches = self._by_definition([step for step in steps if step.via != "delete"], impacts)
        if bulk:
            batches.append(self._batch(bulk, impacts))
        if others := [step for step in deletions if step.entry.role != "leaving-in-bulk"]:
            batches += [self._batch([step], impacts) for step in others]
        return batches

    def healing(self, steps: Sequence[Step]) -> list[Batch]:
        impacts = self._impacts(steps)
        return [self._batch([step], impacts) for step in steps]

    def _impacts(self, steps: Sequence[Step]) -> dict[ObjectId, Impact]:
        steering = [step for step in steps if step.id.type in BY_KIND]
        after = dict(self.before)
        for step in steering:
            if step.via == "delete":
                after.pop(step.id, None)
            elif step.after:
                after[step.id] = step.after
        impacts = pipeline.impacts(self.before, after, self.context) if steering else {}
        return impacts | {step.id: step.impact for step in steps if step.impact}

    def _by_definition(self, steps: list[Step], impacts: dict[ObjectId, Impact]) -> list[Batch]:
        groups: dict[Hashable, list[Step]] = defaultdict(list)
        for step in steps:
            groups[self._definition(step.id)].append(step)
        # A change can hit the nodes of a sibling that does not change itself.
        hit: dict[Hashable, dict[ObjectId, Impact]] = defaultdict(dict)
        for id, impact in impacts.items():
            hit[self._definition(id)][id] = impact
        batches = {
            key: self._batch(members, hit.get(key, {}), hit.get(key, ()))
            for key, members in groups.items()
        }
        for key in [key for key, batch in batches.items() if batch.hold and key in hit]:
            bodies = [
                body for s in groups[key] for body in (s.after, self.before.get(s.id)) if body
            ]
            named = [
                other
                for other, batch in batches.items()
                if other != key and all(is_named(step.id, bodies) for step in batch.steps)
            ]
            members = groups[key] + [step for other in named for step in batches.pop(other).steps]
            batches[key] = self._batch(members, hit[key], hit[key])
        return list(batches.values())

    def _definition(self, id: ObjectId) -> Hashable:
        return wanted.desired.document if (wanted := self.wanted.get(id)) else id

    def _batch(
        self,
        steps: Sequence[Step],
        impacts: Mapping[ObjectId, Impact],
        also: Iterable[ObjectId] = (),
    ) -> Batch:
        writes = [step for step in steps if step.writes]
        parts = [
            impacts[id] for id in dict.fromkeys([*(s.id for s in steps), *also]) if id in impacts
        ]
        parts = parts if writes else []
        impact = combined(parts) if parts else None
        guards = list(dict.fromkeys(reason for step in writes for reason in _guards(step)))
        overwritten = [step.id for step in writes if step.overwrites_drift]
        objections = [
            f"it would overwrite {'the acknowledged' if id in self.acknowledged else 'a'} "
            f"hand edit of {id}"
            for id in overwritten
            if not self.heals or id in self.acknowledged
        ]
        disruptions = list(impact.reasons) if impact and impact.disruptive else []
        disruptive = impact is not None and impact.disruptive
        if not (disruptive or guards or objections):
            return Batch(steps, parts)
        reasons = (*disruptions, *guards, *objections)
        writes.sort(key=lambda step: (not _causes(step, impacts), step.id))
        impact = impact or Impact()
        hold = Hold(
            id=_hold_id(writes, reasons),
            reasons=reasons,
            changes=tuple(step.change() for step in writes),
            impact=impact,
            window=not (impact.needs_approval or guards or overwritten or writes[0].healing),
            pod_count=len(impact.pods),
        )
        mere = not (disruptive or guards or self.acknowledged.intersection(overwritten))
        return Batch(steps, parts, hold, only_overwrites=mere)


def is_mass_deletion(deletions: int, owned: int) -> bool:
    return owned > _SMALL_INVENTORY and deletions * 2 > owned


def is_named(id: ObjectId, bodies: Iterable[Json]) -> bool:
    return id.type in (CONFIG_MAP, SECRET) and any(
        named in (id, id._replace(namespace=""))
        for body in bodies
        for named in pipeline.references(body)
    )


def _guards(step: Step) -> Iterable[str]:
    lost = f", and with it {_LOST_WITH[step.id.type]}" if step.id.type in _LOST_WITH else ""
    if step.via == "delete":
        if step.entry.role == "leaving-in-bulk":
            yield "it deletes more than half of the Sync's objects"
        if lost or step.id.type in BY_KIND:
            yield f"it deletes {step.id}{lost}"
    elif step.action == "replace" and not (
        step.wanted and pipeline.replaces_freely(step.wanted.desired)
    ):
        yield f"an immutable field changes, so it deletes {step.id}{lost}, then creates it anew"


def _causes(step: Step, impacts: Mapping[ObjectId, Impact]) -> bool:
    disruptive = step.id in impacts and impacts[step.id].disruptive
    return disruptive or step.overwrites_drift or step.action == "replace"


def _hold_id(steps: Sequence[Step], reasons: Sequence[str]) -> str:
    """Any other object, value or reason gives another id, so nothing rides on an approval."""
    described = [
        (
            step.id,
            step.action,
            step.read and step.read.uid,
            step.entry.wanted,
            [(field.path, field.before, field.after) for field in step.fields],
        )
        for step in steps
    ]
    return digest((described, reasons))
