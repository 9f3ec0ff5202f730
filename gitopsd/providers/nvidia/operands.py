"""The DaemonSets that a freshly started operator makes of an intent."""

from collections.abc import Iterator

from gitopsd.model.desired import Desired, DesiredSet, Expansion
from gitopsd.model.findings import Finding
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.checks import mixed_os
from gitopsd.providers.nvidia.checks.references import missing, namespace_for
from gitopsd.providers.nvidia.checks.survey import Survey, finding, survey
from gitopsd.providers.nvidia.daemonsets.prediction import startup_faults
from gitopsd.providers.nvidia.site import UNKNOWN


def operands(objects: DesiredSet, context: Context) -> Expansion:
    found = survey(objects, context)
    if found is None:
        return Expansion()
    owners = {pool.id.name: pool for pool in found.pools}
    if found.policies:
        policy = found.policies[0]
        owners = {"": policy, **owners}
        if faults := list(startup_faults(found.prediction.spec, found.site)):
            return Expansion(findings=[finding(policy, fault) for fault in faults])
    # An empty list of nodes says that there are none; a missing list says nothing.
    if not found.site.nodes and (context.nodes or "nodes" in context.facts.model_fields_set):
        return Expansion()

    made: list[Desired] = []
    findings: list[Finding] = []
    for name, owner in owners.items():
        namespace = namespace_for(owner, context)
        for operand in found.prediction.of(name):
            faults = [*operand.faults, *missing(operand.needs, namespace, objects, context)]
            findings += [finding(owner, f, "error" if f.halts else "warning") for f in faults]
            if any(fault.halts for fault in faults):
                break
            made.append(Desired(operand.to_json(namespace), owner.document, ()))
    findings += _uncertainties(found, next(iter(owners.values())))
    return Expansion(made, list(dict.fromkeys(findings)))


def _uncertainties(found: Survey, subject: Desired) -> Iterator[Finding]:
    if found.policies:
        yield from (each.as_warning() for each in mixed_os(subject, found.prediction))
    images = (each.image for made in found.prediction.made for each in made.all_containers)
    if any(f"-{UNKNOWN}" in image for image in images):
        yield subject.finding(
            "nvidia/unknown-nodes",
            (),
            "the GPU nodes' operating system or kernel is not known, so driver images and names "
            f'have "{UNKNOWN}" in its place',
            "List the nodes under spec.facts.nodes of a Cluster document.",
            "warning",
        )
