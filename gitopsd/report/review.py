"""The drift of many Syncs, in rows of which each stands for one edit wherever it was made."""

import csv
import io
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from gitopsd.model.objects import canonical
from gitopsd.model.plan import Drift
from gitopsd.model.record import Json
from gitopsd.model.resources import Ack, Sync
from gitopsd.model.views import DriftReview
from gitopsd.report import advice, escape, values, words

Section = Literal["open", "acknowledged", "recurring", "ended"]
TITLES: dict[Section, str] = {
    "open": "Open",
    "acknowledged": "Acknowledged",
    "recurring": "Keeps coming back",
    "ended": "Ended",
}
_FIELDS = 3
_COLUMNS = "state kind name edit by times syncs objects since ackEnds ackReason next"


class Place(NamedTuple):
    """One object of one Sync, with its latest episode."""

    sync: Sync
    drift: Drift
    times: int
    ack: Ack | None


@dataclass(frozen=True)
class Row:
    section: Section
    places: Sequence[Place]

    @property
    def drift(self) -> Drift:
        return self.places[0].drift

    @property
    def subject(self) -> str:
        """Without the namespace, where that differs."""
        ref, ids = self.drift.object, {place.drift.object.id for place in self.places}
        return str(ref) if len(ids) == 1 else f"{ref.kind}/*/{ref.name}"

    @property
    def syncs(self) -> list[str]:
        return list(dict.fromkeys(place.sync.name for place in self.places))

    @property
    def times(self) -> int:
        return sum(place.times for place in self.places)

    @property
    def edit(self) -> str:
        if self.drift.deleted:
            return "deleted"
        shown = [
            f"{field.path}: {' → '.join(values.pair(field.want, field.live))}"
            for field in self.drift.fields[:_FIELDS]
        ]
        rest = len(self.drift.fields) + self.drift.more_fields - len(shown)
        return "; ".join(shown + [words.count(rest, "more field")] * bool(rest)) or "unknown fields"

    @property
    def managers(self) -> list[str]:
        return sorted({field.manager for place in self.places for field in place.drift.fields})

    @property
    def since(self) -> datetime | None:
        return min(filter(None, (place.drift.first_seen for place in self.places)), default=None)

    @property
    def ack(self) -> Ack | None:
        """The one that ends first."""
        acks = [place.ack for place in self.places if place.ack]
        return min(acks, key=lambda ack: str(ack.until or "never"), default=None)

    @property
    def remark(self) -> str:
        if (ack := self.ack) and ack.until:
            return f"until {words.ahead(ack.until)}, by {ack.by}: {ack.reason}"
        again = f"{self.times:,} times" if self.times > len(self.places) else ""
        since = f"since {words.stamp(self.since)}" if self.since else ""
        return " ".join(filter(None, (again, since)))

    def ways_out(self, place: Place | None = None) -> dict[str, str]:
        """Commands, by what they do. By default for its first place."""
        sync, drift = (place or self.places[0])[:2]
        name, folder = str(drift.object), sync.spec.source.path or "."
        ack = advice.command(sync, "ack", name, "--reason", "WHY", "--for", "7d")
        adopt = advice.command(sync, "adopt", folder, "--only", name)
        if self.section == "open":
            return {"heal": advice.command(sync, "sync", "--only", name), "ack": ack, "keep": adopt}
        if self.section == "acknowledged":
            return {"end": advice.command(sync, "ack", name, "--end"), "keep": adopt}
        return {"ack": ack} if self.section == "recurring" else {}


def rows(reviews: Iterable[DriftReview], *, with_ended: bool = False) -> list[Row]:
    """By section; within one, the most widespread first."""
    groups: dict[tuple[Section, Hashable], list[Place]] = defaultdict(list)
    for review in reviews:
        for section, place in _places(review):
            if with_ended or section != "ended":
                groups[section, _likeness(section, place.drift)].append(place)
    made = [
        Row(section, sorted(places, key=lambda place: words.natural(place.sync.name)))
        for (section, _), places in groups.items()
    ]
    order = get_args(Section)
    return sorted(made, key=lambda r: (order.index(r.section), -r.times, words.natural(r.subject)))


def tally(listed: Sequence[Row], reviews: Sequence[DriftReview]) -> str:
    counts = {s: sum(len(row.places) for row in listed if row.section == s) for s in TITLES}
    parts = [f"{number:,} {section}" for section, number in counts.items() if number]
    unread = sum(bool(review.problem) for review in reviews)
    nothing = "No drift on record" if unread or any(r.recorded for r in reviews) else "No drift"
    told = f"{', '.join(parts) or nothing} in {words.count(len(reviews), 'Sync')}"
    return f"{told}, of which {unread:,} could not be compared" if unread else told


def caveats(reviews: Iterable[DriftReview]) -> Iterator[str]:
    for review in reviews:
        if review.problem:
            yield f"{review.sync.name} is shown as last recorded: {review.problem}"


def to_json(row: Row) -> Json:
    places = [
        {
            "sync": place.sync.name,
            "object": place.drift.object.to_json(),
            "times": place.times,
            "ack": place.ack and place.ack.to_json(),
            "commands": row.ways_out(place),
        }
        for place in row.places
    ]
    return {"state": row.section, "edit": row.edit, "times": row.times, "places": places}


def as_csv(listed: Iterable[Row], reviews: Sequence[DriftReview]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS.split())
    for row in listed:
        ack, ref = row.ack, row.drift.object
        objects = dict.fromkeys(str(place.drift.object) for place in row.places)
        cells = (
            *(row.section, ref.kind, ref.name, row.edit, " ".join(row.managers), str(row.times)),
            *(" ".join(row.syncs), " ".join(objects), words.stamp(row.since) if row.since else ""),
            *(words.stamp(ack.until) if ack and ack.until else "", ack.reason if ack else ""),
            next(iter(row.ways_out().values()), ""),
        )
        writer.writerow(map(escape.spreadsheet_cell, cells))
    for review in (review for review in reviews if review.problem):
        unread = ("not-compared", "", "", review.problem, "", "", review.sync.name, *[""] * 5)
        writer.writerow(map(escape.spreadsheet_cell, unread))
    return text.getvalue()


def _places(review: DriftReview) -> Iterator[tuple[Section, Place]]:
    past: dict[object, list[Drift]] = defaultdict(list)
    for episode in sorted(review.ended, key=lambda it: str(it.last_seen), reverse=True):
        past[episode.object.id].append(episode)
    acks = {ack.object.id: ack for ack in advice.acks(review.sync)}
    for drift in review.ongoing:
        times = drift.count + sum(episode.count for episode in past.pop(drift.object.id, ()))
        section: Section = "acknowledged" if drift.state == "acknowledged" else "open"
        yield section, Place(review.sync, drift, times, acks.get(drift.object.id))
    for episodes in past.values():
        times = sum(episode.count for episode in episodes)
        yield "recurring" if times > 1 else "ended", Place(review.sync, episodes[0], times, None)


def _likeness(section: Section, drift: Drift) -> Hashable:
    """What keeps coming back, such as an autoscaler's replicas, has another value each time."""
    fields = [(it.path, None if section == "recurring" else it.live) for it in drift.fields]
    return drift.object.id.type, drift.object.name, drift.deleted, canonical(fields)
