"""What a change of DeviceConfigs does to DaemonSets, nodes and GPU pods."""

from collections.abc import Iterator, Mapping

from gitopsd.model.impact import DaemonSets, Impact, combined, further, not_assessed
from gitopsd.model.objects import ObjectId, canonical
from gitopsd.providers.amd.changes.driver import driver_impacts
from gitopsd.providers.amd.changes.membership import membership_impacts
from gitopsd.providers.amd.changes.surroundings import surroundings
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.operands import name_of, significant, template_inputs
from gitopsd.providers.amd.releases import DEVICE_CONFIG, DRA_DRIVER, PLUGIN
from gitopsd.providers.amd.running import read, running_version
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.nodes import node_changes, on_nodes, once_changed


def impacts_of(before: State, after: State, context: Context) -> Mapping[ObjectId, Impact]:
    changed = [
        id
        for id in sorted({*before, *after})
        if id.type == DEVICE_CONFIG and canonical(before.get(id)) != canonical(after.get(id))
    ]
    new = {id: read(after[id], context) for id in changed if id in after}
    old = {id: read(before[id], context) for id in changed if id in before}
    for id in old.keys() & new.keys():
        # Once the new operator runs, it is the one that made what is there now.
        if new[id].version == running_version(context):
            old[id] = DeviceConfig(before[id], new[id].version)
    edits = node_changes(before, after, context)
    context = once_changed(edits, context)
    membership = membership_impacts(old, new, context)
    parts = {
        id: [*_own_impacts(old.get(id), new.get(id), context), *membership.get(id, ())]
        for id in changed
    }
    for id, impact in surroundings(before, after, edits, context):
        parts.setdefault(id, []).append(further(impact))
    return {id: _joined(each) for id, each in parts.items()}


def _joined(parts: list[Impact]) -> Impact:
    """The parts hit one set of nodes, so the fastest sets the pace."""
    paces = [part.at_once for part in parts if part.at_once]
    return combined(parts).model_copy(update={"at_once": max(paces, default=None)})


def _own_impacts(
    old: DeviceConfig | None, new: DeviceConfig | None, context: Context
) -> Iterator[Impact]:
    yield _daemon_sets(old, new, context)
    if old and new:
        yield from _unknown(old, new)
        yield from driver_impacts(old, new, context)
        yield from _offering(old, new, context)
        if new.remediates and not old.remediates:
            reason = f"{new}: remediation is switched on, and drains and reboots unhealthy nodes"
            yield Impact(disruptive=True, reasons=(reason,))


def _daemon_sets(old: DeviceConfig | None, new: DeviceConfig | None, context: Context) -> Impact:
    was, now = _templates(old, context), _templates(new, context)
    rolled = sorted(name for name in was.keys() & now.keys() if was[name] != now[name])
    notes = [
        f"{name_of(new, operand)} is OnDelete: its pods change only when someone deletes them"
        for operand in (new.operands if new else ())
        if new
        and name_of(new, operand) in rolled
        and new.text(operand.section, "upgradePolicy", "upgradeStrategy") == "OnDelete"
    ]
    return Impact(
        notes=tuple(notes),
        daemon_sets=DaemonSets(
            created=tuple(now.keys() - was.keys()),
            deleted=tuple(was.keys() - now.keys()),
            rolled=tuple(rolled),
        ),
    )


def _templates(config: DeviceConfig | None, context: Context) -> dict[str, str]:
    if config is None:
        return {}
    openshift = bool(context.facts.openshift)
    return {
        name_of(config, operand): canonical(template_inputs(config, operand, openshift))
        for operand in config.operands
    }


def _unknown(old: DeviceConfig, new: DeviceConfig) -> Iterator[Impact]:
    if old.version == new.version and canonical(old.get()) == canonical(new.get()):
        return
    reasons = [
        f"{new}: the impact is unknown for AMD GPU operator {config.version}"
        for config in (old, new)
        if not config.is_known
    ]
    reasons += [
        f"{new}: the impact of changing {section} is unknown"
        for section in sorted({*old.fields(), *new.fields()})
        if section not in (*old.release.sections, *new.release.sections)
        and significant(old.get(section)) != significant(new.get(section))
    ]
    for reason in reasons:
        yield not_assessed(reason, "Upgrade gitopsd to a version that knows this release.")


def _offering(old: DeviceConfig, new: DeviceConfig, context: Context) -> Iterator[Impact]:
    """Held although running pods keep their GPUs: in v1.5, leaving out a section is enough."""
    for operand, what in ((PLUGIN, "amd.com/gpu"), (DRA_DRIVER, "GPUs through DRA")):
        if old.runs(operand) and not new.runs(operand):
            gone = name_of(old, operand)
            reason = f"{new}: without {gone}, all its nodes at once stop offering {what}"
            nodes = on_nodes(old.select(context.nodes), ("withdraw-gpus",))
            yield Impact(
                disruptive=True, reasons=(reason,), nodes=nodes, at_once=len(nodes) or None
            )
