"""Whether NVIDIADrivers divide the GPU nodes among them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from gitopsd.model.desired import Desired
from gitopsd.model.findings import Finding, Severity
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.checks.survey import Survey
from gitopsd.providers.nvidia.daemonsets.prediction import (
    divide,
    is_default_pool,
    uses_pools,
    workload_of,
)
from gitopsd.providers.nvidia.site import selector_of
from gitopsd.providers.wording import listed

_SELECTOR = ("spec", "nodeSelector")
_MOST_OVERLAPS = 1000
_SWITCH = ("spec", "driver", "useNvidiaDriverCRD")


def check_pools(found: Survey) -> Iterator[Finding]:
    if not uses_pools(found.prediction.spec):
        for pool in found.pools:
            yield pool.finding(
                "nvidia/pools-unused",
                ("spec",),
                f"NVIDIADriver {pool.id.name} does nothing while the ClusterPolicy installs "
                "the driver itself",
                "Set driver.useNvidiaDriverCRD to true in the ClusterPolicy.",
                "warning",
            )
    else:
        yield from _unselected(found)
    yield from islice(_overlaps(found), _MOST_OVERLAPS)
    for pool in found.pools:
        if is_default_pool(pool.body) and selector_of(pool.body):
            yield pool.finding(
                "nvidia/default-pool-selector",
                _SELECTOR,
                f"{pool.id.name} is the default driver pool, which cannot have a nodeSelector",
                "Remove one of the two: the default pool takes the nodes that no other selects.",
            )


def _overlaps(found: Survey) -> Iterator[Finding]:
    """Of each pool with those before it, and with those outside the intent."""
    selectors = [selector_of(body) for body in found.all_pools]
    by_label: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for index, selector in enumerate(selectors):
        for key, value in selector.items():
            by_label[key][value].add(index)
    everyone = set(range(len(selectors)))
    lacking = {key: everyone.difference(*values.values()) for key, values in by_label.items()}
    for index, pool in enumerate(found.pools):
        # Only a pool that agrees on each label, or lacks it, can select the same node.
        agreeing = (by_label[key][value] | lacking[key] for key, value in selectors[index].items())
        fewest: set[int] = min(agreeing, key=len, default=everyone)
        for other in sorted(fewest):
            if other < index or other >= len(found.pools):
                yield from _overlap(pool, found.all_pools[other], found)


def _overlap(pool: Desired, other: Json, found: Survey) -> Iterator[Finding]:
    if is_default_pool(pool.body) != is_default_pool(other):
        return
    ours, theirs = selector_of(pool.body), selector_of(other)
    if any(theirs.get(key, value) != value for key, value in ours.items()):
        return
    nodes = found.site.nodes
    shared = [node.name for node in nodes if node.matches(ours) and node.matches(theirs)]
    nested = ours.items() <= theirs.items() or theirs.items() <= ours.items()
    if nodes and not shared and not nested:
        return
    both = json.dumps({**theirs, **ours}, sort_keys=True, ensure_ascii=False)
    where = f"any node labelled {both}" if ours or theirs else "every GPU node"
    severity: Severity = "error" if shared or nested else "warning"
    first, second = sorted((other["metadata"]["name"], pool.id.name))
    hint = "Give both selectors one label with different values."
    if found.site.release.pools_upgrade_alone:
        hint += " A pool for all remaining nodes has `default: true` and no selector."
    yield pool.finding(
        "nvidia/overlapping-pools",
        _SELECTOR,
        f"the selectors of NVIDIADrivers {first} and {second} overlap on {where}"
        + (f" ({listed(shared)})" if shared else "")
        + ", and the operator then serves neither",
        hint,
        severity,
    )


def _unselected(found: Survey) -> Iterator[Finding]:
    spec = found.prediction.spec
    _, unselected = divide(found.site.nodes, found.all_pools)
    left = [node.name for node in unselected if workload_of(node, spec) == "container"]
    if not spec["driver"].enabled(True) or (found.all_pools and not left):
        return
    subject, path = (found.policies[0], _SWITCH) if found.policies else (found.pools[0], _SELECTOR)
    nodes = f"GPU node{'s' * (len(left) > 1)} {listed(left)}" if left else "any GPU node"
    yield subject.finding(
        "nvidia/unselected-node",
        path,
        f"no driver pool selects {nodes}, so no driver is installed there",
        "Add a pool or widen a nodeSelector, or label the nodes for one of the pools.",
        "warning",
    )
