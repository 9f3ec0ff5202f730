"""Which differences are drift, and who made them."""

from collections.abc import Sequence

from gitopsd.model.fields.managed import Manager, managers, managers_of
from gitopsd.model.fields.paths import format_path, overlaps
from gitopsd.model.objects import FIELD_MANAGER
from gitopsd.model.plan import DriftField
from gitopsd.model.record import Json
from gitopsd.planning.fields.diff import Difference, differences, masked
from gitopsd.planning.wanted import Wanted


def writer_of(difference: Difference, entries: list[Manager]) -> Manager | None:
    """None for a removal or a reordering, which leave no trace of their author."""
    found = [m for m in managers_of(entries, difference.path) if m.name != FIELD_MANAGER]
    if difference.before is None or difference.reordered:
        # Only whoever took a whole list can have taken something out of it.
        path = difference.path
        lists = {path[:i] for i, step in enumerate(path) if isinstance(step, int)} | {path}
        found = [m for m in found if any(not isinstance(p[-1], int) for p in m.paths & lists)]
    return found[0] if found else None


def is_our_own(found: Sequence[Difference], live: Json) -> bool:
    """We wrote these values ourselves, and stopped before the inventory said so."""
    entries = managers(live)
    return all(
        d.before is not None
        and not d.reordered
        and {manager.name for manager in managers_of(entries, d.path)} == {FIELD_MANAGER}
        for d in found
    )


def touched_by(found: Sequence[Difference], change: Sequence[Difference]) -> list[Difference]:
    return [d for d in found if any(overlaps(d.path, other.path) for other in change)]


def drift_fields(
    found: Sequence[Difference], live: Json, baseline: Wanted, commit: str
) -> tuple[DriftField, ...]:
    """`found` leads from the live object to the wanted one."""
    entries = managers(live)
    fields = []
    for difference in found:
        writer = writer_of(difference, entries)
        shown = masked(baseline.id, difference, "live value", "wanted value")
        file, line = baseline.desired.locate(difference.path)
        fields.append(
            DriftField.model_validate(
                {
                    "path": format_path(difference.path),
                    "want": shown.after,
                    "live": shown.before,
                    "manager": writer.name if writer else "unknown",
                    "time": writer.time if writer else None,
                    "file": file or None,
                    "line": line or None,
                    "commit": commit or None,
                }
            )
        )
    return tuple(fields)


def lost_fields(baseline: Wanted, commit: str) -> tuple[DriftField, ...]:
    """What Git wants of an object that was deleted."""
    body = baseline.manifest(None, None)
    names = {key: value for key, value in body["metadata"].items() if key in ("name", "namespace")}
    nothing = {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": names}
    return drift_fields(differences(nothing, body), nothing, baseline, commit)
