"""A Sync's Drift records: one for each episode, a fight with another writer included."""

import shlex
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from gitopsd.model.clock import backoff, parse_duration
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import ONGOING, Drift, DriftRound, DriftState
from gitopsd.model.record import Json
from gitopsd.model.resources import DRIFT, DriftSpec, Sync
from gitopsd.model.views import Notice
from gitopsd.planning.comparison import restoring
from gitopsd.planning.records import edit_digest, stored_drift, stored_rounds
from gitopsd.reconcile.state.store import Store

_SAME_FIGHT = timedelta(minutes=10)
_HEALS_AT_ONCE = 3
_LONGEST_REST = 300
_OF_ONE_ROUND = ("fields", "more_fields", "deleted", "digest")


class DriftRecorder:
    """Writes one Sync's Drift resources, and says when healing should back off."""

    def __init__(self, store: Store, sync: Sync) -> None:
        self._store = store
        self._sync = sync
        self._loaded: dict[str, DriftSpec] | None = None
        self._healed_at: dict[str, datetime] = {}
        self.noisy: frozenset[ObjectId] = frozenset()
        """Objects with an episode under way, whose further edits need no hurry."""

    @property
    def ongoing(self) -> list[DriftSpec]:
        return [spec for spec in self._records.values() if spec.state in ONGOING]

    def observe(
        self,
        drifts: Mapping[ObjectId, Drift],
        unjudged: Collection[ObjectId],
        acknowledged: Collection[ObjectId],
        now: datetime,
    ) -> list[Notice]:
        """Comes before healing, which erases the name of the writer."""
        latest = {spec.object.id: name for name, spec in self._records.items()}
        fresh = []
        for id, drift in drifts.items():
            state: DriftState = "acknowledged" if id in acknowledged else "open"
            if self._observe(latest.get(id), stored_drift(drift), state, now) and state == "open":
                fresh.append(drift)
        for name, spec in list(self._records.items()):
            id = spec.object.id
            if spec.state in ONGOING and id not in drifts and id not in unjudged:
                self._end(name, "healed" if spec.restoring else "resolved", now)
        self.noisy = frozenset(spec.object.id for spec in self.ongoing)
        return [self._notice(fresh)] if fresh else []

    def healed(self, ids: Collection[ObjectId], now: datetime) -> None:
        for name, spec in list(self._records.items()):
            if spec.state in ONGOING and spec.object.id in ids:
                self._end(name, "healed", now)
                self._healed_at[name] = now
        self.noisy -= set(ids)

    def restoring(self, ids: Collection[ObjectId]) -> None:
        """The operator may be done before the next look, which must still count as healed."""
        for name, spec in list(self._records.items()):
            if spec.state in ONGOING and spec.object.id in ids:
                self._put(name, restoring(spec))

    def backing_off(self, now: datetime) -> dict[ObjectId, datetime]:
        """Until when healing backs off from each object that another writer keeps changing."""
        rests = {
            spec.object.id: healed + timedelta(seconds=backoff(1, extra, _LONGEST_REST))
            for name, healed in self._healed_at.items()
            if (spec := self._records.get(name)) and spec.state == "open"
            if (extra := spec.count - _HEALS_AT_ONCE) > 0
        }
        return {id: until for id, until in rests.items() if until > now}

    def trim(self, now: datetime) -> None:
        retention = self._sync.spec.retention
        oldest = now - parse_duration(retention.max_age)
        ended = sorted((spec.ended, name) for name, spec in self._records.items() if spec.ended)
        for index, (time, name) in enumerate(ended):
            if time < oldest or index < len(ended) - retention.max_count:
                self._store.discard(DRIFT, name)
                del self._records[name]
                self._healed_at.pop(name, None)

    @property
    def _records(self) -> dict[str, DriftSpec]:
        """Oldest first."""
        if self._loaded is None:
            records = self._store.drifts(self._sync)
            records.sort(key=lambda record: str(record.spec.first_seen))
            self._loaded = {record.metadata.name: record.spec for record in records}
        return self._loaded

    def _observe(self, name: str | None, drift: Drift, state: DriftState, now: datetime) -> bool:
        """Whether this is news."""
        old = self._records[name] if name else None
        if name is None or old is None or not _continues(old, drift, now):
            seen = {"state": state, "first_seen": now, "last_seen": now}
            uid = self._sync.metadata.uid
            self._put("", DriftSpec(**(dict(drift) | seen), sync=self._sync.name, sync_uid=uid))
            return True
        # While Git cannot be read the fields are unknown, which is no further edit.
        comparable = old.deleted != drift.deleted or bool(old.fields and drift.fields)
        again = old.ended is not None or (comparable and edit_digest(old) != drift.digest)
        update: Json = {"state": state, "ended": None}
        update |= {"note": drift.note, "restoring": drift.restoring}
        narrowed = comparable and _paths(old) != _paths(drift)  # A commit wants part of the edit.
        if again or narrowed or not old.fields:
            update |= {key: getattr(drift, key) for key in _OF_ONE_ROUND}
        if again:
            past = DriftRound(
                deleted=old.deleted, fields=old.fields, seen=old.last_seen, healed=old.ended
            )
            rounds = stored_rounds([*old.rounds, past])
            update |= {"last_seen": now, "count": old.count + 1, "rounds": rounds}
        if again or narrowed or (old.state, old.note) != (state, drift.note):
            self._put(name, old.model_copy(update=update))
        return old.state == "acknowledged"

    def _end(self, name: str, state: DriftState, now: datetime) -> None:
        update = {"state": state, "ended": now, "note": "", "restoring": None}
        self._put(name, self._records[name].model_copy(update=update))

    def _put(self, name: str, spec: DriftSpec) -> None:
        body = self._store.record(DRIFT, self._sync, spec, name)
        records, self._loaded = self._records, None  # After a failure, it is read again.
        self._store.api.apply(body)
        records[body["metadata"]["name"]] = spec
        self._loaded = records

    def _notice(self, drifts: list[Drift]) -> Notice:
        first = drifts[0]
        others = f" and {len(drifts) - 1} more" if len(drifts) > 1 else ""
        edits = ", ".join(f"{field.path} by {field.manager}" for field in first.fields[:5])
        cause = "it was deleted" if first.deleted else edits or first.note
        command = f"gitopsd drift {shlex.quote(self._sync.name)} --history"
        return Notice("drift", f"Drift on {first.object}{others}", cause, command)


def _paths(drift: Drift) -> set[str]:
    return {field.path for field in drift.fields}


def _continues(old: Drift, new: Drift, now: datetime) -> bool:
    if old.ended is None:
        return True
    paths = _paths(old) & _paths(new)
    same = old.deleted and new.deleted if old.deleted or new.deleted else bool(paths)
    return same and old.state == "healed" and now - old.ended < _SAME_FIGHT
