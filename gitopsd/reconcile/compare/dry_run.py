"""What a write would leave, according to the server's dry run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.model.paths import FieldPath, with_value
from gitopsd.model.record import Json
from gitopsd.planning.diff import differences
from gitopsd.planning.removals import added, dropped, without
from gitopsd.planning.rewrite import assumed, forced, patch_to

_STAND_IN = "default"


class DryRun(NamedTuple):
    """The server's answer to a write that it did not carry out."""

    after: Json
    """With an error, only our best guess."""
    rewrite: tuple[Json, ...] = ()
    error: ApiError | None = None
    replaces: bool = False
    """An immutable field changes, and the server would accept the object as a new one."""


@dataclass(frozen=True)
class DryRunner:
    """Tries writes on the server or, without `dry_runs`, works out what they would leave."""

    api: Api
    dry_runs: bool = True

    def creation(self, manifest: Json) -> DryRun | None:
        """None where the object exists. A new one thus costs no request but this."""
        if not self.dry_runs:
            return DryRun(manifest)
        try:
            applied = self.api.apply(manifest, dry_run=True)
        except ApiError as refusal:
            return DryRun(manifest, error=refusal)
        return DryRun(applied.body) if applied.created else None

    def flaw(self, manifest: Json) -> ApiError | None:
        """What is wrong with an object whose namespace does not exist yet, tried in another."""
        elsewhere = with_value(manifest, ("metadata", "namespace"), _STAND_IN)
        refusal = self._as_new(elsewhere) if self.dry_runs else None
        if refusal and not refusal.by_admission and (refusal.malformed or refusal.status == 422):
            return refusal
        return None

    def update(
        self,
        live: Json,
        manifest: Json,
        ignored: Sequence[FieldPath],
        *,
        undo_additions: bool,
        previous: Json | None = None,
    ) -> DryRun:
        """`previous` is the manifest applied last, for when managedFields no longer tells."""
        if not self.dry_runs:
            return DryRun(assumed(live, manifest))
        try:
            claimed = self.api.apply(previous, dry_run=True).body if previous else live
            applied = self.api.apply(manifest, dry_run=True).body
        except ApiError as refusal:
            return self._despite(refusal, live, manifest, ignored)
        unwanted = dropped(claimed, applied, manifest, ignored)
        if undo_additions:
            unwanted |= added(applied, manifest, ignored)
        if not unwanted:
            return DryRun(applied)
        cleaned = self._rewritten(live, without(applied, unwanted, manifest))
        # A default comes back by itself, whoever is credited with it.
        return cleaned if differences(applied, cleaned.after) else DryRun(applied)

    def _despite(
        self, refusal: ApiError, live: Json, manifest: Json, ignored: Sequence[FieldPath]
    ) -> DryRun:
        """An apply also fails on what it leaves: another writer's `valueFrom`, an emptied map."""
        if refusal.status != 422 or refusal.by_admission:
            return DryRun(assumed(live, manifest), error=refusal)
        unwanted = dropped(live, live, manifest, ignored) | added(live, manifest, ignored)
        rewritten = self._rewritten(live, forced(without(live, unwanted, manifest), manifest))
        if rewritten.error is None:
            return rewritten
        if not refusal.immutable:
            return DryRun(assumed(live, manifest), error=refusal)
        flaw = self._as_new(manifest)
        # The old object still holds its addresses and ports.
        if flaw and flaw.causes and all("already allocated" in c.message for c in flaw.causes):
            flaw = None
        return DryRun(assumed(live, manifest), error=flaw, replaces=flaw is None)

    def _rewritten(self, live: Json, target: Json) -> DryRun:
        patch = patch_to(live, target)
        try:
            return DryRun(self.api.patch(live, list(patch), dry_run=True), patch)
        except ApiError as refusal:
            return DryRun(target, patch, refusal)

    def _as_new(self, manifest: Json) -> ApiError | None:
        """The server validates a new object before it notices that the name is taken."""
        try:
            self.api.create(manifest, dry_run=True)
        except ApiError as refusal:
            return None if refusal.reason == "AlreadyExists" else refusal
        return None
