"""Which nodes go next, so that GPUs idle as little as they can."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.settings import Canary
from gitopsd.planning.rollout.jobs import is_bound, job_of, jobs_on, work_on

Rank = tuple[int, float, str]
_BROKEN, _IDLE, _BUSY, _CORDONED, _BLOCKED = range(5)


def rank(driver: Driver) -> Rank:
    """The lowest goes first."""
    work, name = work_on(driver), driver.node.name
    if driver.step == "failed":
        return _BROKEN, 0, name
    if any(is_bound(each.pod) for each in work):
        return _BLOCKED, 0, name
    # A person may have cordoned it for a fault, which would pass for one of the driver.
    if driver.node.cordoned and not driver.closed_by_us:
        return _CORDONED, len(work), name
    return (_BUSY, _waste(driver), name) if work else (_IDLE, 0, name)


def is_idle(driver: Driver) -> bool:
    return rank(driver)[0] == _IDLE


def _waste(driver: Driver) -> float:
    """The GPU time that would idle if the node closed now, with one job's remaining time as unit.

    When a job ends is unknown. Of n that end at random, the last takes 1 + 1/2 + ... + 1/n times
    as long as one, so a node that one job fills wastes nothing, and one with many wastes most.
    """
    jobs = jobs_on(driver)
    count = len({job_of(each.pod) for each in jobs})
    used = sum(each.gpus for each in jobs)
    free = max(0, driver.gpus - sum(each.gpus for each in work_on(driver)))
    return (used + free) * sum(1 / n for n in range(1, count + 1)) - used


def choose(
    candidates: Iterable[Driver], waiting: Iterable[Driver], free: int, batch: int
) -> list[Driver]:
    """At most `free` nodes to close. Those of one job go together, where `batch` has room."""
    chosen: list[Driver] = []
    for group in groups(candidates, waiting) if free > 0 else ():
        room = free - len(chosen)
        if len(group) <= room or len(group) > batch:
            chosen += group[:room]
        elif len(group) <= batch:
            break  # Saves up slots: smaller groups would else take each as it comes free.
    return chosen


def groups(candidates: Iterable[Driver], waiting: Iterable[Driver] = ()) -> Iterator[list[Driver]]:
    """All candidates in their order, those that share a job in one group."""
    ranks = {driver.node.name: (rank(driver), driver) for driver in candidates}
    ranked = [driver for _, driver in sorted(ranks.values(), key=lambda pair: pair[0])]
    by_job: dict[Hashable, list[Driver]] = defaultdict(list)
    for driver in ranked:
        for each in jobs_on(driver):
            by_job[job_of(each.pod)].append(driver)
    taken: set[str] = set()

    def with_peers(driver: Driver, own: list[Driver]) -> list[Driver]:
        peers = (peer for each in jobs_on(driver) for peer in by_job.pop(job_of(each.pod), ()))
        group = {d.node.name: d for d in (*own, *peers) if d.node.name not in taken}
        taken.update(group)
        return list(group.values())

    at_once = [driver for driver in ranked if ranks[driver.node.name][0][0] < _BUSY]
    found = [with_peers(driver, [driver]) for driver in at_once]
    found += [[peer] for driver in waiting for peer in with_peers(driver, [])]
    yield from filter(None, found)
    yield from filter(None, (with_peers(driver, [driver]) for driver in ranked))


def kind_of(driver: Driver) -> tuple[str, str, str]:
    return driver.model, driver.node.os, driver.node.os_version


def canaries(canary: Canary, pending: Sequence[Driver], have: Sequence[Driver]) -> list[Driver]:
    """The canaries that are still to start, beside those that the rollout has."""
    ranked = sorted(pending, key=rank)
    selector = canary.node_selector
    if selector and any(driver.node.matches(selector) for driver in (*pending, *have)):
        return [driver for driver in ranked if driver.node.matches(selector)]
    if not canary.count:
        return []
    covered = {kind_of(driver) for driver in have}
    firsts: list[Driver] = []
    others: list[Driver] = []
    for driver in ranked:
        (others if kind_of(driver) in covered else firsts).append(driver)
        covered.add(kind_of(driver))
    return firsts + others[: max(0, canary.count - len(have) - len(firsts))]
