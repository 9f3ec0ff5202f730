"""Runs the rollouts, reports each, and sums them up."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import get_args

from conformance.gpu_operator import Operator
from conformance.rig import Rig
from conformance.rollouts import trials
from conformance.rollouts.site import Site, nodes
from conformance.rollouts.trials import Kind, Outcome

Trial = Callable[[Site], Outcome]
_WAYS = ("rollback", "stop")


def main(operator: Operator, seed: int, count: int, logs: Path) -> bool:
    """Half of the seeds run on driver pools, and in half of each gitopsd is killed.

    Most of a rollout is waiting, so the two clusters run side by side.
    """
    seeds, half = range(seed, seed + count), (count + 1) // 2
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        halves = [
            pool.submit(_run, operator, own, logs / name, pools=name == "pools")
            for name, own in (("policy", seeds[:half]), ("pools", seeds[half:]))
            if own
        ]
        outcomes = [outcome for each in halves for outcome in each.result()]
    print(f"\nOperator {operator.version}, seeds {seeds[0]} to {seeds[-1]}")
    for kind in get_args(Kind):
        _sum_up(kind, [outcome for outcome in outcomes if outcome.kind == kind])
    can_fail = any(each.seen.lost for each in outcomes if each.kind == "without a rollout")
    return can_fail and not any(outcome.problems for outcome in outcomes)


def _run(operator: Operator, seeds: range, logs: Path, *, pools: bool) -> list[Outcome]:
    work: list[Trial] = [
        *(partial(trials.steered, seed=seed, kill=seed % 2 == 1) for seed in seeds),
        *_faults(seeds[0], _WAYS[: 1 if pools else 2]),
        *(partial(trials.unsteered, seed=seed) for seed in seeds),
    ]
    outcomes: list[Outcome] = []
    while work:  # After a problem, the fleet is of no more use.
        with Rig(operator, nodes(), logs) as rig:
            site, sound = Site(rig, pools=pools), True
            while work and sound:
                outcomes.append(work.pop(0)(site))
                sound = _report(logs.name, outcomes[-1])
    return outcomes


def _faults(seed: int, ways: Sequence[str]) -> Iterator[Trial]:
    for way in ways:
        for fault in trials.FAULTS:
            yield partial(trials.faulty, seed=seed, fault=fault, on_failure=way)


def _report(cluster: str, outcome: Outcome) -> bool:
    seen = outcome.seen
    print(
        f"{'FAILED' if outcome.problems else 'ok':7}{cluster:7}{outcome.name:24}"
        f"{outcome.seconds:4.0f} s, {outcome.kills} kills, "
        f"{len(seen.driver_stopped)} nodes touched, "
        f"{seen.most_cordoned} of {outcome.batch} closed at most, "
        f"{len(seen.completed)} pods completed, {len(seen.lost)} lost",
        *(f"\n{'':7}{problem}" for problem in outcome.problems),
        flush=True,
    )
    return not outcome.problems


def _sum_up(title: str, outcomes: Sequence[Outcome]) -> None:
    counts = {
        "with a kill": sum(bool(each.kills) for each in outcomes),
        "failed": sum(bool(each.problems) for each in outcomes),
        "over their batch": sum(each.seen.most_cordoned > each.batch for each in outcomes),
        "pods completed": sum(len(each.seen.completed) for each in outcomes),
        "pods lost": sum(len(each.seen.lost) for each in outcomes),
        "had their driver changed": sum(len(each.seen.driver_changed_under) for each in outcomes),
    }
    print(f"{len(outcomes):3} {title}: {', '.join(f'{n} {what}' for what, n in counts.items())}")
