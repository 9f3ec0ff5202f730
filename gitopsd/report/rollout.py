"""What every output says of a rollout, and of the plan for one."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, get_args

from gitopsd.model.record import Json
from gitopsd.model.rollout.state import NodeState, NodeView, Rollout, RolloutPlan, RolloutView
from gitopsd.report import words

_URGENT_FIRST: tuple[NodeState, ...] = (
    *("failed", "upgrading", "checking", "waiting"),
    *("skipped", "pending", "done"),
)


class Fact(NamedTuple):
    """A sentence of a plan, and the nodes or pods that it is about."""

    text: str
    names: tuple[str, ...] = ()


def facts(plan: RolloutPlan) -> Iterator[Fact]:
    if plan.canaries:
        yield Fact("first, as canaries" if plan.canaries[1:] else "first, as canary", plan.canaries)
    if rest := plan.order[len(plan.canaries) :]:
        then = "then " if plan.canaries else ""
        yield Fact(f"{then}in this order, by the jobs that run now", rest)
    if plan.job_count:
        jobs = words.count(plan.job_count, "running job")
        yield Fact(f"it waits for {jobs}, which the operator alone would evict", plan.waiting_for)
    if plan.moved_count:
        pods = words.count(plan.moved_count, "pod")
        yield Fact(
            f"it evicts {pods} that would never end, as disruption budgets allow", plan.moved
        )
    yield from map(Fact, plan.notes)


def by_urgency(rollout: RolloutView) -> list[NodeView]:
    return sorted(
        rollout.nodes, key=lambda n: (_URGENT_FIRST.index(n.state), words.natural(n.name))
    )


def counts(rollout: RolloutView | None) -> dict[NodeState, int]:
    found = Counter(node.state for node in rollout.nodes) if rollout else Counter()
    return {state: found[state] for state in get_args(NodeState)}


def to_json(rollout: Rollout | None) -> Json | None:
    """Without what only the engine reads."""
    return RolloutView.model_validate(rollout.to_json()).to_json() if rollout else None
