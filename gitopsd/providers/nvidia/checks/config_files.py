"""The files of the MIG manager and the device plugin, and whether what nodes select exists."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.findings import Finding, Severity
from gitopsd.model.fleet import Node
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.configs import Absent, Configs
from gitopsd.providers.nvidia.checks.references import namespace_for
from gitopsd.providers.nvidia.checks.survey import Survey
from gitopsd.providers.nvidia.daemonsets.components import MIG, PLUGIN
from gitopsd.providers.nvidia.daemonsets.prediction import workload_of
from gitopsd.providers.nvidia.expansion import pool_slicing_keys
from gitopsd.providers.nvidia.names import MIG_CONFIG, PLUGIN_CONFIG
from gitopsd.providers.nvidia.offers import layouts
from gitopsd.providers.nvidia.offers.offer import Broken, Stack
from gitopsd.providers.nvidia.offers.sharing import plugin_config
from gitopsd.providers.wording import listed


class _Subject(NamedTuple):
    policy: Desired
    stack: Stack
    nodes: Sequence[Node]
    objects: DesiredSet

    def finding(
        self,
        code: str,
        section: str,
        key: str,
        message: str,
        hint: str,
        severity: Severity = "error",
    ) -> Finding:
        """At that key of the section's ConfigMap if Git has it, else where the policy names it."""
        name = self.stack.config_name(MIG if section == MIG.section else PLUGIN)
        id = self.stack.configs.id_of(name, self.stack.namespace)
        if id and (config := self.objects.get(id)):
            return config.finding(code, ("data", key), message, hint, severity)
        return self.policy.finding(code, ("spec", section, "config"), message, hint, severity)

    def selecting(self, choice: Callable[[Node], str]) -> dict[str, list[str]]:
        """The nodes' names by what they select."""
        groups: dict[str, list[str]] = defaultdict(list)
        for node in self.nodes:
            if chosen := choice(node):
                groups[chosen].append(node.name)
        return dict(groups)


def check_config_files(found: Survey, objects: DesiredSet, context: Context) -> Iterator[Finding]:
    policy, spec = found.policies[0], found.prediction.spec
    operands = {operand.name: operand for operand in found.prediction.own}
    stack = Stack(operands, Configs.of(objects, context), namespace_for(policy, context))
    nodes = [node for node in found.site.nodes if workload_of(node, spec) == "container"]
    subject = _Subject(policy, stack, nodes, objects)
    yield from _layouts(subject)
    yield from _plugin_configs(subject)
    yield from _unlabelled_pools(found)


def _layouts(subject: _Subject) -> Iterator[Finding]:
    stack, name = subject.stack, subject.stack.config_name(MIG)
    known = stack.layouts()
    if isinstance(known, Absent):
        return
    used = subject.selecting(
        lambda node: node.labels.get(MIG_CONFIG, "") and stack.layout_name(node)
    )

    def finding(message: str, hint: str, severity: Severity = "error") -> Finding:
        return subject.finding(
            "nvidia/mig-layout", MIG.section, layouts.FILE, message, hint, severity
        )

    if isinstance(known, Broken):
        needed = "".join(
            f'; {listed(nodes)} needs its layout "{key}"' for key, nodes in used.items()
        )
        hint = f"Give {layouts.FILE} `version: v1`, and the layouts under `mig-configs`."
        yield finding(f"{known.problem}{needed}", hint)
        return
    for key, nodes in sorted(used.items()):
        lack = f'the MIG layout "{key}", which {listed(nodes)} selects with {MIG_CONFIG},'
        if known is None and not layouts.built_in(key):
            hint = "Put it in a ConfigMap, and name that in migManager.config.name."
            yield finding(f"{lack} is not known as one of the operator's own", hint, "warning")
        elif known is not None and key not in known:
            hint = f"Add it, or relabel the nodes. It has: {listed(sorted(known)) or 'none'}."
            # The operator sets that one by itself, on GPUs that are whole already.
            harmless = key == layouts.DISABLED
            yield finding(
                f"{lack} is not in ConfigMap {name}", hint, "warning" if harmless else "error"
            )


def _plugin_configs(subject: _Subject) -> Iterator[Finding]:
    stack, name = subject.stack, subject.stack.config_name(PLUGIN)
    data = stack.configs.data(name, stack.namespace) if name else Absent.UNSEEN
    if isinstance(data, Absent):
        return
    code = "nvidia/plugin-config"
    default = stack.operands[PLUGIN.name].section["config"]["default"].text()
    used = subject.selecting(
        lambda node: node.labels.get(PLUGIN_CONFIG, "") if stack.runs(PLUGIN, node) else ""
    )
    keys = f"ConfigMap {name} has: {listed(sorted(data)) or 'no key'}."
    if default and default not in data:
        yield subject.policy.finding(
            code,
            ("spec", PLUGIN.section, "config", "default"),
            f'devicePlugin.config.default is "{default}", which is no key of ConfigMap {name}, '
            "so the device plugin cannot start",
            f"Name a key, or add that one. {keys}",
        )
    for key in sorted(used.keys() - data.keys()):
        message = (
            f'{listed(used[key])} selects "{key}" with {PLUGIN_CONFIG}, which is no key of '
            f"ConfigMap {name}, so the device plugin cannot start there"
        )
        yield subject.finding(code, PLUGIN.section, key, message, f"Add it, or relabel. {keys}")
    for key, text in sorted(data.items()):
        if isinstance(problem := plugin_config(text), str):
            in_use = key == default or key in used or not subject.nodes
            message = f'the device plugin refuses "{key}" of ConfigMap {name}: {problem}'
            hint = "Correct it. To share no GPU, leave `sharing` out."
            severity: Severity = "error" if in_use else "warning"
            yield subject.finding(code, PLUGIN.section, key, message, hint, severity)


def _unlabelled_pools(found: Survey) -> Iterator[Finding]:
    """The plugin picks a node's configuration by one label, and knows nothing of pools."""
    document = found.policies[0].document
    for index, pool, key in pool_slicing_keys(document):
        nodes = (node for operand in found.prediction.of(pool) for node in operand.nodes)
        lacking = [node.name for node in nodes if node.labels.get(PLUGIN_CONFIG) != key]
        if lacking:
            yield document.finding(
                "nvidia/pool-time-slicing",
                ("spec", "driverPools", index, "timeSlicing"),
                f"the time-slicing of pool {pool} needs the node label {PLUGIN_CONFIG}={key}, "
                f"and it is not on {listed(list(filter(None, lacking))) or 'nodes that join it'}",
                "Set it in Node objects in Git, or wherever the pool's nodes get their labels.",
                "warning",
            )
