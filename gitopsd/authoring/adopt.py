"""Hand edits that are worth keeping, written into the cluster's own layer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gitopsd.authoring.own_layer import Edit, OwnLayer
from gitopsd.authoring.targets import Outdated, as_live, by_unit
from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.documents import Intent
from gitopsd.model.fields.paths import FieldPath, dig, format_path, leaves
from gitopsd.model.findings import Failure, Finding, errors, failure
from gitopsd.model.objects import SECRET, ObjectId, canonical
from gitopsd.model.plan import Drift, DriftField
from gitopsd.model.record import Json


@dataclass(frozen=True)
class Adopted:
    edits: Sequence[Edit] = ()
    """Already written."""
    skipped: Sequence[Finding] = ()
    cautions: Sequence[Finding] = ()
    """About what was adopted."""


def adopt(
    root: Path,
    intent: Intent,
    objects: DesiredSet,
    drifts: Sequence[Drift],
    render: Callable[[], DesiredSet],
) -> Adopted:
    """`render` expands the folder as it is on disk now.

    An edit stays only if Git then wants the live value, and nothing else has changed.
    """
    if errors(intent.findings):
        raise Failure(*errors(intent.findings))
    layer = OwnLayer(root, intent)
    adoption = _Adoption(layer, objects, render)
    try:
        skipped = [finding for drift in drifts for finding in adoption.take(drift)]
        return Adopted(layer.edits(), skipped, adoption.cautions)
    except OSError as error:
        message = f"cannot edit {error.filename}: {error.strerror}"
        hint = "Check its permissions. `git diff` shows what was adopted before this."
        raise failure("adopt/unwritable", message, hint) from None


class _Adoption:
    def __init__(
        self, layer: OwnLayer, objects: DesiredSet, render: Callable[[], DesiredSet]
    ) -> None:
        self._layer = layer
        self._objects = objects
        self._render = render
        self.cautions: list[Finding] = []

    def take(self, drift: Drift) -> Iterator[Finding]:
        desired = self._objects.get(drift.object.id)
        if desired is None:
            if not drift.deleted:
                yield _not_wanted(drift)
        elif drift.deleted:
            yield from self._remove(desired)
        else:
            for path, fields in by_unit(desired, drift.fields).items():
                # Each edit moves lines, so the object is taken from the latest rendering.
                yield from self._set(self._objects.get(desired.id) or desired, path, fields)

    def _remove(self, desired: Desired) -> Iterator[Finding]:
        if desired.id.type == SECRET:
            reason, hint = "Git may hold its only copy", "Delete its manifest yourself."
        elif desired.document.is_ours:
            reason, hint = f"{desired.document.id} makes it", "Edit or delete that definition."
        else:
            edit = self._layer.removal(desired.document)
            if edit and self._try(edit, desired.id, None) == []:
                return
            reason = "it is not defined by one document of this cluster's own layer"
            hint = "A layer cannot delete: move the object into the clusters that keep it."
        message = f"the deletion of {desired.id} was not adopted: {reason}"
        yield desired.finding("adopt/deleted", (), message, hint, "warning")

    def _set(
        self, desired: Desired, path: FieldPath, fields: Sequence[DriftField]
    ) -> Iterator[Finding]:
        def skipped(code: str, reason: str, hint: str) -> Finding:
            message = f"{format_path(path)} of {desired.id} was not adopted: {reason}"
            return desired.finding(code, path, message, hint, "warning")

        if desired.id.type == SECRET and path[:2] != ("metadata", "labels"):
            hint = "Edit the manifest yourself, or keep the Secret out of Git."
            yield skipped("adopt/secret", "a Secret's content is never written to a file", hint)
            return
        try:
            goal = as_live(desired.body, fields)
        except Outdated:
            hint = "Sync this commit first, or edit the list yourself."
            yield skipped("adopt/outdated", "the list here is not the one that was applied", hint)
            return
        others = self._reach(desired, path, goal)
        if others:
            reason = f"the same setting would also change {', '.join(map(str, others[:5]))}"
            yield skipped("adopt/shared", reason, "If that is what you want, edit it here.")
        elif others is None:
            yield skipped("adopt/no-place", *self._no_place(desired))
        elif isinstance(inherited := dig(desired.body, *path), list) and inherited:
            self._caution_if_copied(desired, path)

    def _caution_if_copied(self, before: Desired, path: FieldPath) -> None:
        after, base = self._objects.get(before.id), before.locate(path)
        if after and after.locate(path).file != base.file:
            message = (
                f"a layer can only replace a whole list, so {format_path(path)} of {after.id} "
                f"no longer follows {base}"
            )
            hint = "If every cluster should have the edit, make it there instead."
            self.cautions.append(after.finding("adopt/whole-list", path, message, hint, "warning"))

    def _reach(self, desired: Desired, path: FieldPath, goal: Json) -> list[ObjectId] | None:
        """As `_try`, for the best of the places that can set the field."""
        if _alike(desired.body, goal):
            return []
        outcome = None
        for place in dict.fromkeys(desired.source_paths(path)):
            for edit in self._layer.setting(desired.document, place, dig(goal, *path)):
                others = self._try(edit, desired.id, goal)
                if others == []:
                    return others
                outcome = outcome or others
        return outcome

    def _try(self, edit: Edit, id: ObjectId, goal: Json | None) -> list[ObjectId] | None:
        """None if it misses the goal, else the other objects that it changes. Kept if none."""
        if edit.before == edit.after:
            return None
        others = None
        try:
            self._layer.write(edit.file, edit.after)
            rendered = self._render()
            result = rendered.get(id)
            if _alike(result.body if result else None, goal):
                others = [other for other in _changed(self._objects, rendered) if other != id]
        except Failure:
            pass
        finally:
            if others == []:
                self._objects = rendered
            else:
                self._layer.write(edit.file, edit.before)
        return others

    def _no_place(self, desired: Desired) -> tuple[str, str]:
        if desired.rendered:
            return "a chart renders it", "Set the chart's value for this field yourself."
        if self._layer.is_kustomized(desired.document):
            return "no file of this kustomization sets it", "Add a patch to kustomization.yaml."
        if desired.document.is_ours:
            reason = f"{desired.document.id} has no field that gives this value"
            return reason, "Edit the definition yourself, or list the path under `ignore`."
        return (
            "no edit there gives this value alone",
            "It may be shared by an anchor. Edit it here.",
        )


def _changed(before: DesiredSet, after: DesiredSet) -> Iterator[ObjectId]:
    """Of those that gitopsd writes. What another program makes of an edit, it has made already."""
    for id in dict.fromkeys(desired.id for desired in (*before, *after)):
        old, new = _written(before.get(id)), _written(after.get(id))
        if old != new:
            yield id


def _written(desired: Desired | None) -> Json | None:
    if desired is None:
        return None
    return desired.overlay if desired.writer else desired.body


def _alike(one: Json | None, other: Json | None) -> bool:
    """An empty map, which is left where a last key was removed, counts as absent."""

    def values(body: Any) -> dict[FieldPath, str]:
        return {path: canonical(value) for path, value in leaves(body) if value not in (None, {})}

    return values(one) == values(other)


def _not_wanted(drift: Drift) -> Finding:
    return Finding(
        severity="warning",
        code="adopt/not-in-folder",
        message=f"{drift.object} was not adopted: this folder does not define it",
        hint="Give the folder that is synced. For an operand, edit the resource that steers it.",
        object=drift.object,
    )
