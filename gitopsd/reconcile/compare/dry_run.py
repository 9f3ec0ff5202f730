"""What a write would leave, according to the server's dry run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.fields.patterns import Pattern
from gitopsd.model.objects import NODE, OVERLAY_MANAGER, Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.planning.fields.diff import differences
from gitopsd.planning.fields.rewrite import (
    assumed,
    forced,
    patch_to,
    version_moves,
    without_dropped,
)
from gitopsd.planning.removals import added, dropped, without
from gitopsd.providers.kubernetes.scope import is_built_in
from gitopsd.providers.registry import BY_KIND

_STAND_IN = "default"
_API_SERVICE = Kind("apiregistration.k8s.io", "APIService")
_CARRIES_OUT_DRY_RUNS = frozenset({"apps.cozystack.io"})
"""Seen to do so, and thus never sent one, whatever stands in front of it."""


class DryRun(NamedTuple):
    """The server's answer to a write that it did not carry out."""

    after: Json
    """With an error, only our best guess."""
    rewrite: tuple[Json, ...] = ()
    error: ApiError | None = None
    replaces: bool = False
    """An immutable field changes, and the server would accept the object as a new one."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class DryRunner:
    """The only sender of dry runs. Where none may be sent, it works out what they would leave."""

    api: Api
    dry_runs: bool = True
    """False for a caller who has no right to write."""
    _honouring: dict[str, bool] = field(default_factory=dict)

    def tries(self, body: Json) -> bool:
        """Only built-in groups and CRDs honour a dry run: an aggregated API may carry it out."""
        kind = ObjectId.of(body).type
        if not self.dry_runs or kind.group in _CARRIES_OUT_DRY_RUNS:
            return False
        return is_built_in(kind) or kind in BY_KIND or self._is_crd(body["apiVersion"])

    def creation(self, manifest: Json) -> DryRun | None:
        """None where the object exists. A new one thus costs no request but this."""
        if not self.tries(manifest):
            return DryRun(manifest)
        try:
            applied = self.api.apply(manifest, dry_run=True)
        except ApiError as refusal:
            return DryRun(manifest, error=refusal)
        return DryRun(applied.body, warnings=applied.warnings) if applied.created else None

    def deletion(self, live: Json) -> ApiError | None:
        try:
            if self.tries(live):
                self.api.delete(ObjectId.of(live), dry_run=True)
        except ApiError as refusal:
            return refusal
        return None

    def overlay(self, live: Json, manifest: Json) -> Json:
        """Raises where another manager owns one of the fields."""
        if not self.tries(live):
            return assumed(live, manifest)
        return self.api.apply(manifest, dry_run=True, manager=OVERLAY_MANAGER, force=False).body

    def flaw(self, manifest: Json) -> ApiError | None:
        """What is wrong with an object whose namespace does not exist yet, tried in another."""
        elsewhere = with_value(manifest, ("metadata", "namespace"), _STAND_IN)
        refusal = self._as_new(elsewhere) if self.tries(manifest) else None
        if refusal and not refusal.by_admission and (refusal.malformed or refusal.status == 422):
            return refusal
        return None

    def update(
        self,
        live: Json,
        manifest: Json,
        ignored: Sequence[Pattern],
        *,
        undo_additions: bool,
        previous: Json | None = None,
    ) -> DryRun:
        """`previous` is the manifest applied last, for when managedFields no longer tells."""
        if not self.tries(manifest):
            return _untried(live, manifest, previous)
        try:
            claimed = self.api.apply(previous, dry_run=True).body if previous else live
            applied, _, warnings = self.api.apply(manifest, dry_run=True)
        except ApiError as refusal:
            return self._despite(refusal, live, manifest, ignored)
        unwanted = dropped(claimed, applied, manifest, ignored)
        if undo_additions:
            unwanted |= added(applied, manifest, ignored)
        if not unwanted:
            return DryRun(applied, warnings=warnings)
        cleaned = self._rewritten(live, without(applied, unwanted, manifest))
        # A default comes back by itself, whoever is credited with it.
        result = cleaned if differences(applied, cleaned.after) else DryRun(applied)
        return result._replace(warnings=warnings)

    def _despite(
        self, refusal: ApiError, live: Json, manifest: Json, ignored: Sequence[Pattern]
    ) -> DryRun:
        """An apply also fails on what it leaves: another writer's `valueFrom`, an emptied map."""
        moves = version_moves(live) if refusal.status == 500 else ()
        if (refusal.status != 422 and not moves) or refusal.by_admission:
            return DryRun(assumed(live, manifest), error=refusal)
        if moves and (flaw := self._as_new(manifest)):  # A patch would drop a misspelt field.
            return DryRun(assumed(live, manifest), error=flaw)
        unwanted = dropped(live, live, manifest, ignored) | added(live, manifest, ignored)
        target = forced(without(live, unwanted, manifest), manifest)
        rewritten = self._rewritten(live, target, moves)
        if rewritten.error is None:
            return rewritten
        if not refusal.immutable or ObjectId.of(live).type == NODE:
            return DryRun(assumed(live, manifest), error=refusal)
        flaw = self._as_new(manifest)
        if flaw and flaw.taken:  # The old object still holds its addresses and ports.
            flaw = None
        return DryRun(assumed(live, manifest), error=flaw, replaces=flaw is None)

    def _rewritten(self, live: Json, target: Json, more: tuple[Json, ...] = ()) -> DryRun:
        patch = (*patch_to(live, target), *more)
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

    def _is_crd(self, api_version: str) -> bool:
        """An APIService that names no Service is served by the API server itself."""
        if api_version not in self._honouring:
            group, _, version = api_version.rpartition("/")
            id = ObjectId(*_API_SERVICE, "", f"{version}.{group}")
            try:  # A confined account may read nothing outside its namespaces.
                found = replace(self.api, impersonating="").get(id)
            except ApiError as refusal:
                if not refusal.forbidden:
                    raise
                found = None
            self._honouring[api_version] = bool(found) and not dig(found, "spec", "service")
        return self._honouring[api_version]

    def forget(self) -> None:
        """What serves a group may have changed since it was asked."""
        self._honouring.clear()


def _untried(live: Json, manifest: Json, previous: Json | None) -> DryRun:
    """An API that keeps no managedFields leaves in place what an apply no longer has."""
    cleaned = without_dropped(live, previous, manifest) if previous else live
    after = assumed(cleaned, manifest)
    return DryRun(after, () if cleaned == live else patch_to(live, after))
