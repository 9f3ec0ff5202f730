"""What an edit of the operator's own Deployment does."""

from collections.abc import Iterator
from dataclasses import replace

from gitopsd.model.impact import Impact, combined, not_assessed
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.nodes import Caused
from gitopsd.providers.forecast.operators import operator_edits, stopped
from gitopsd.providers.nvidia.changes.rollout import node_effects
from gitopsd.providers.nvidia.changes.transition import Setup, daemon_sets, transition
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, upgrade
from gitopsd.providers.nvidia.daemonsets.prediction import DELEGATING_POLICY, predict
from gitopsd.providers.nvidia.names import OPERATOR
from gitopsd.providers.nvidia.queries import operator_of
from gitopsd.providers.nvidia.releases import find_release
from gitopsd.providers.nvidia.site import site_of


def operator_impacts(now: Setup, before: State, after: State, context: Context) -> Iterator[Caused]:
    for edit in operator_edits(before, after, lambda id: id.name == OPERATOR):
        if edit.new is None or edit.stops:
            yield edit.id, stopped("the NVIDIA GPU operator")
            continue
        old, new = operator_of(edit.old), operator_of(edit.new)
        if edit.images[0] != edit.images[1]:
            yield edit.id, operator_upgrade(now, old.version, new.version, context)
        elif old.images != new.images and now.policy:
            site = site_of(old.version, context).assuming_nodes(now.pools)
            was, becomes = (
                predict(now.policy, now.pools, replace(site, operator_env=each.images))
                for each in (old, new)
            )
            change = transition(was, becomes, context, deleted=False)
            yield from ((edit.id, it) for _, it in (*daemon_sets(change), *node_effects(change)))


def operator_upgrade(now: Setup, old: str | None, new: str | None, context: Context) -> Impact:
    """Each minor release so far has changed the driver's template by itself."""
    releases = [find_release(version or "") for version in (old, new)]
    parts = []
    if now.policy and now.policy is not DELEGATING_POLICY and all(releases):
        prediction = predict(now.policy, now.pools, site_of(new, context).assuming_nodes(now.pools))
        cause = f"operator {new} takes over from {old}, and rewrites the driver's DaemonSet"
        parts = [
            upgrade(each, nodes, prediction, context, cause, reinstalls=True)
            for each in prediction.made
            if _series(old) != _series(new) and (nodes := driver_nodes(each, prediction))
        ]
    if any(part.disruptive for part in parts):
        return combined(parts)
    reason = "the NVIDIA GPU operator's own image changes, which can restart any of its DaemonSets"
    return combined([*parts, not_assessed(reason, "Read the operator's release notes.")])


def _series(version: str | None) -> str:
    return (version or "").rpartition(".")[0]
