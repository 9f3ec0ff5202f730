"""PodDisruptionBudgets that keep a node from being emptied."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gitopsd.model.fleet import Pod
from gitopsd.model.live import Unreadable
from gitopsd.providers.context import BUDGETS, Context
from gitopsd.providers.wording import listed

Guarded = Mapping[str, Sequence[Pod]]
"""By the budget's namespace and name."""


def over_budget(pods: Sequence[Pod], context: Context) -> Guarded | None:
    """Pods of which one node has more than their budget lets go. None where that is unreadable."""
    try:
        budgets = context.select(BUDGETS) if pods else ()
    except Unreadable:
        return None
    by_namespace: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        if not pod.terminating:
            by_namespace[pod.namespace].append(pod)
    guarded = {}
    for budget in budgets:
        covered = list(filter(budget.covers, by_namespace[budget.namespace]))
        counts = Counter(pod.node for pod in covered)
        if held := [pod for pod in covered if counts[pod.node] > budget.allowed]:
            guarded[f"{budget.namespace}/{budget.name}"] = held
    return guarded


def budget_notes(guarded: Guarded | None, fate: str) -> Iterator[str]:
    if guarded is None:
        yield "a disruption budget may block the upgrade: listing poddisruptionbudgets is forbidden"
    for name, pods in sorted((guarded or {}).items()):
        yield (
            f"the PodDisruptionBudget {name} does not let {listed(list(map(str, pods)))} go, so "
            f"the upgrade of their node {fate}: loosen the budget, or add replicas elsewhere"
        )
