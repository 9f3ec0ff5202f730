"""A Package is healthy when its HelmReleases are: its own condition only says that they exist."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from shlex import join

from gitopsd.model import clock
from gitopsd.model.fields.paths import dig
from gitopsd.model.health import HEALTHY, Health, Remedy, worst
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import chart, live
from gitopsd.providers.cozystack.dependencies import chosen_variant, installed_components
from gitopsd.providers.cozystack.live import HelmRelease
from gitopsd.providers.cozystack.packages import GPU_OPERATOR, PLATFORM, list_at, map_at
from gitopsd.providers.cozystack.policy import cluster_policy
from gitopsd.providers.nvidia import NvidiaProvider
from gitopsd.providers.wording import listed

_RETRIED = ("HelmReleaseFailed", "InternalError")
_PATIENCE = timedelta(minutes=5)


def health(package: Json, context: Context) -> Health:
    ready = live.condition(package, "Ready")
    if ready.get("status") not in ("True", "False"):
        return Health(state="progressing", message="the Cozystack operator has not reconciled it")
    if ready["status"] == "False":
        return _not_ready(package, ready, context)
    releases = _releases_health(package, context)
    if releases.state == "failed" or package["metadata"]["name"] != GPU_OPERATOR:
        return releases
    policy = _policy_health(package, context)
    # The release may wait for the policy, which then knows more.
    return releases if policy is None or _better(policy, releases) else policy


def _better(one: Health, other: Health) -> bool:
    return worst((one.state, other.state)) != one.state


def _not_ready(package: Json, ready: Json, context: Context) -> Health:
    reason = ready.get("reason", "")
    message = f"{reason}: {ready.get('message', '')}".removesuffix(": ")
    if reason == "DependenciesNotReady":
        return _dependencies_health(package, message, context)
    if reason == "PackageSourceNotFound":
        passing = _platform_is_installing(context)
    elif reason in _RETRIED:
        since = ready.get("lastTransitionTime")
        passing = not since or clock.now() - datetime.fromisoformat(since) < _PATIENCE
    else:
        passing = False
    return Health(state="progressing" if passing else "failed", message=message)


def _platform_is_installing(context: Context) -> bool:
    """Its release brings the PackageSources."""
    releases = (each for each in context.select(live.HELM_RELEASES) if each.package == PLATFORM)
    upgrading = any(each.state == "progressing" for each in releases)
    return upgrading or not live.installed_sources(context)


def _dependencies_health(package: Json, message: str, context: Context) -> Health:
    states = map_at(package, "status", "dependencies")
    ignored = list_at(package, "spec", "ignoreDependencies")
    waited_for = [n for n in sorted(states) if not dig(states, n, "ready") and n not in ignored]
    values, present = live.running_values(context), live.packages(context)
    coming = values.emitted if values else {}
    if absent := [name for name in waited_for if name not in present and name not in coming]:
        return Health(state="failed", message=f"it needs {listed(absent)}, which nothing provides")
    return Health(
        state="progressing", message=f"it waits for {listed(waited_for)}" if waited_for else message
    )


def _releases_health(package: Json, context: Context) -> Health:
    name = package["metadata"]["name"]
    releases = sorted(each for each in context.select(live.HELM_RELEASES) if each.package == name)
    if releases:
        return _worst_release(releases)
    if not _installs_something(package, context):
        return HEALTHY
    if context.live and context.live.serves(live.HELM_RELEASE):
        return Health(state="progressing", message="its HelmReleases do not exist yet")
    return Health(state="unknown", message="the cluster has no HelmReleases to judge it by")


def _installs_something(package: Json, context: Context) -> bool:
    release = live.release_of(live.packages(context).get(PLATFORM), context)
    sources = {**release.sources, **live.installed_sources(context)}
    if chosen_variant(package, sources) is None:
        return bool(package["metadata"]["name"] == PLATFORM)
    return bool(installed_components(package, sources))


def _worst_release(releases: Sequence[HelmRelease]) -> Health:
    state = worst(each.state for each in releases)
    if state == "healthy":
        return HEALTHY
    first, *others = [each for each in releases if each.state == state]
    more = f" (and {len(others)} more)" if others else ""
    command = join(["kubectl", "-n", first.namespace, "describe", "helmrelease", first.name])
    return Health(
        state=state,
        message=f"HelmRelease {first.namespace}/{first.name}{more}: {first.message or state}",
        remedies=(Remedy(purpose="See what Flux reports", command=command),),
    )


def _policy_health(package: Json, context: Context) -> Health | None:
    if cluster_policy(package) is None:
        return None
    for policy in context.select(live.OWN_POLICIES):
        found = NvidiaProvider().health(policy, context)
        message = found.message and f"ClusterPolicy {policy['metadata']['name']}: {found.message}"
        return found.model_copy(update={"message": message})
    return Health(
        state="progressing", message=f"ClusterPolicy {chart.POLICY_NAME} is not there yet"
    )
