"""What the API server accepts and the operator then fails at."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Finding
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.checks.compatibility import check_compatibility
from gitopsd.providers.nvidia.checks.config_files import check_config_files
from gitopsd.providers.nvidia.checks.ineffective import ineffective_in_policy, ineffective_in_pool
from gitopsd.providers.nvidia.checks.node_labels import check_node_labels
from gitopsd.providers.nvidia.checks.pool_checks import check_pools
from gitopsd.providers.nvidia.checks.references import missing, namespace_for, needs_of
from gitopsd.providers.nvidia.checks.survey import Survey, faults_of, finding, survey
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.prediction import (
    DELEGATING_POLICY,
    Prediction,
    predict,
    startup_faults,
    uses_pools,
)
from gitopsd.providers.nvidia.names import DEFINITION, NVIDIA_DRIVER
from gitopsd.providers.nvidia.releases import NEWEST, RELEASES
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import Site, live_policies, mismatch, operator_version, site_of
from gitopsd.providers.wording import listed


def check(objects: DesiredSet, context: Context) -> Iterator[Finding]:
    found = survey(objects, context)
    if found is None:
        return
    yield from _extra_policies(found, context)
    yield from check_pools(found)
    yield from check_node_labels(found, objects, context)
    for policy in found.policies:
        yield from check_policy(policy, context)
    if found.policies:
        yield from check_config_files(found, objects, context)
    else:
        yield from _unknown_version(found.pools[0], found.site)
    for desired in (*found.policies[:1], *found.pools):
        is_pool = desired.id.type == NVIDIA_DRIVER
        operands = _pool_alone(desired, found) if is_pool else found.prediction.own
        needs = needs_of(operands)
        for fault in missing(needs, namespace_for(desired, context), objects, context):
            yield finding(desired, fault, "error" if fault.halts else "warning")
        if is_pool:
            yield from (finding(desired, fault) for fault in faults_of(operands))
            yield from ineffective_in_pool(desired, found.site.release)
        yield from check_compatibility(desired, found.prediction)
        yield from _unpinned_driver(desired)
    yield from _other_operator((*found.policies, *found.pools)[0], context)


def check_policy(policy: Desired, context: Context) -> Iterable[Finding]:
    """What can be said of one ClusterPolicy without the rest of the intent."""
    site = site_of(operator_version(policy.body, context), context)
    prediction = predict(policy.body, (), site.assuming_nodes())
    faults = (*startup_faults(prediction.spec, site), *faults_of(prediction.own))
    return [
        *_unknown_version(policy, site),
        *(finding(policy, fault) for fault in faults),
        *mixed_os(policy, prediction),
        *ineffective_in_policy(policy, prediction),
    ]


def _pool_alone(pool: Desired, found: Survey) -> Sequence[Operand]:
    """Its faults count even while it has no node."""
    site = replace(found.site, nodes=()).assuming_nodes([pool.body])
    return predict(DELEGATING_POLICY, [pool.body], site).pooled


def mixed_os(policy: Desired, prediction: Prediction) -> Iterator[Finding]:
    site = prediction.site
    tags = site.nodes_by_tag(site.nodes)
    containers = (each for operand in prediction.own for each in operand.all_containers)
    if len(tags) < 2 or not any(container.untagged_image for container in containers):
        return
    groups = "; ".join(f"{tag}: {listed([node.name for node in tags[tag]])}" for tag in tags)
    pools = "use driverPools, which gives each system its own DaemonSet"
    if not site.release.hands_over_drivers:
        pools += f" (under {site.version}, switching them on removes every driver pod at once)"
    if len({NEWEST.os_tag(node.os, node.os_version) for node in site.nodes if node.os}) == 1:
        hint = f"Upgrade the operator to {NEWEST.version}, which gives them one tag, or {pools}."
    else:
        hint = f"No operator upgrade gives them one tag: align their systems, or {pools}."
    yield policy.finding(
        "nvidia/mixed-os",
        ("spec", "driver"),
        f"the GPU nodes need different driver images ({groups}), but the operator takes the tag "
        "of one arbitrary node for all, so the driver flips between them",
        hint,
    )


def _unknown_version(desired: Desired, site: Site) -> Iterator[Finding]:
    if not site.known_release:
        known = f"{RELEASES.oldest.version} to {NEWEST.version}"
        yield desired.finding(
            "nvidia/unknown-version",
            ("metadata", "labels", VERSION_LABEL),
            f"gitopsd has no table for operator {site.version}: it uses that of {NEWEST.version}, "
            "and holds every change, since the impact is unknown",
            f"It knows {known}.",
            "warning",
        )
    elif not RELEASES.exact(site.version):
        yield desired.finding(
            "nvidia/newer-patch",
            ("metadata", "labels", VERSION_LABEL),
            f"gitopsd has no table for operator {site.version}: it assumes the rules and the "
            f"default images of {site.release.version}",
            "Set the versions of the images that matter to you, or upgrade gitopsd.",
            "warning",
        )


def _other_operator(desired: Desired, context: Context) -> Iterator[Finding]:
    if not (desired.writer or desired.release) and (problem := mismatch(desired.body, context)):
        yield desired.finding(
            "nvidia/operator-mismatch",
            ("metadata", "labels", VERSION_LABEL),
            f"{problem}, so any change of it waits",
            "Install that operator, or set operatorVersion to the one that runs.",
            "warning",
        )


def _extra_policies(found: Survey, context: Context) -> Iterator[Finding]:
    if not found.policies:
        return
    live = [policy.name for policy in live_policies(context)]
    names = list(dict.fromkeys([*live, *(policy.id.name for policy in found.policies)]))
    obeyed = "oldest" if found.site.release.obeys_oldest_policy else "first that it sees"
    for policy in found.policies:
        if policy.id.name != names[0]:
            hint = "Keep one, and use driverPools for nodes that need another driver."
            if live:
                hint = f'To manage the running one, name this one "{names[0]}"; a rename would '
                hint += "remove every driver."
            yield policy.finding(
                "nvidia/two-policies",
                ("metadata", "name"),
                f'there are two ClusterPolicies, "{names[0]}" and "{policy.id.name}": the '
                f"operator obeys only the {obeyed}, and gives the other no status",
                hint,
            )
        elif len(live) > 1 and len(found.policies) == 1:
            yield policy.finding(
                "nvidia/two-policies",
                ("metadata", "name"),
                f"the cluster has other ClusterPolicies beside this one: {listed(live[1:])}",
                "Delete them: one takes over, and replaces the drivers, if this one ever goes.",
                "warning",
            )


def _unpinned_driver(desired: Desired) -> Iterator[Finding]:
    if desired.document.body["kind"] != DEFINITION:
        return
    spec = Section.spec_of(desired.body)
    if desired.id.type == NVIDIA_DRIVER:
        version, subject = spec["version"], f"the driver version of pool {desired.id.name}"
    elif spec["driver"].enabled(True) and not uses_pools(spec):
        version, subject = spec["driver"]["version"], "driver.version"
    else:
        return
    path = ("spec", *version.path)
    typed = (dig(desired.document.body, *source) for source in desired.source_paths(path))
    if version.text() and all(value is None for value in typed):
        yield desired.finding(
            "nvidia/unpinned-driver",
            path,
            f"{subject} is not pinned, so it moves with the operator's defaults",
            f'Set policy.driver.version, to "{version.text()}" to keep what it is now.',
            "warning",
        )
