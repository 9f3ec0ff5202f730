"""What a rollout's order saves, in a simulation of a busy fleet."""

import heapq
import math
import time
from datetime import timedelta
from random import Random
from unittest.mock import patch

from benchmarks.fleet_model import Fleet, Machine
from benchmarks.program import Program
from benchmarks.results import Line, percentile, verify
from gitopsd.planning.rollout.engine import next_step

NODES, GPUS, LOAD = 1000, 8, 0.85
SIZES, WEIGHTS = (1, 2, 4, 8), (40, 20, 15, 25)
SHORTEST, LONGEST = 5 / 60, 72
"""Hours, as are all times here."""
_TICK, _WARM_UP = 1 / 6, 2 * LONGEST


def rollout(program: Program) -> list[Line]:
    program.require("rollout")
    ours = _Simulation().run()
    with patch("gitopsd.planning.rollout.order.rank", lambda it: (2, 0, it.node.name)):
        by_name = _Simulation().run()
    share, slow = ours.idle / by_name.idle, percentile(ours.decisions, 95)
    return [
        Line(
            f"rollout over {NODES:,} nodes: idle GPU-hours",
            None,
            "half those of name order",
            f"{ours.idle:,.0f} against {by_name.idle:,.0f}: {share:.2f}",
            share <= 0.5,
            f"it takes {ours.hours / 24:.1f} days against {by_name.hours / 24:.1f}",
        ),
        Line(
            "its decisions, 95th percentile",
            None,
            "100 ms",
            f"{slow * 1000:.0f} ms",
            slow < 0.1,
            f"the slowest of {len(ours.decisions)} took {max(ours.decisions) * 1000:.0f} ms",
        ),
    ]


class _Simulation:
    """Jobs arrive at random, and each goes to the fullest open node that has room for it."""

    def __init__(self) -> None:
        self.fleet = Fleet(0, batch="10%", soak="30m", jobs={"wait": "96h"})
        self.fleet.machines = {name: Machine(name) for name in map("n{:04}".format, range(NODES))}
        self.idle = self.hours = 0.0
        self.decisions: list[float] = []
        self._random = Random(1)
        self._free = dict.fromkeys(self.fleet.machines, GPUS)
        self._ends: list[tuple[float, str, str]] = []
        self._queue: list[tuple[int, float]] = []
        self._now = self._arrival = 0.0

    def run(self) -> "_Simulation":
        fleet = self.fleet
        while self._now < _WARM_UP:
            self._tick()
        fleet.release("new")
        while not fleet.rollout.clean:
            self._tick()
            if self._is_worth_a_step():
                self._decide()
            self.idle += _TICK * sum(self._free[name] for name in fleet.cordoned)
        self.hours = self._now - _WARM_UP
        verify(fleet.running == {"new"} and not fleet.lost, "the rollout lost a job, or a node")
        verify(fleet.most_closed <= NODES // 10, "the rollout exceeded its batch")
        return self

    def _is_worth_a_step(self) -> bool:
        """Not while the whole batch waits for jobs."""
        closed = self.fleet.cordoned
        return len(closed) < NODES // 10 or any(not self.fleet[name].pods for name in closed)

    def _decide(self) -> None:
        world, began = self.fleet.world(), time.process_time()
        next_step(self.fleet.rollout, world)
        self.decisions.append(time.process_time() - began)
        self.fleet.step()
        for _ in range(2):  # An upgrade then takes 20 to 30 minutes.
            self.fleet.operate()

    def _tick(self) -> None:
        fleet, random = self.fleet, self._random
        self._now += _TICK
        fleet.now += timedelta(hours=_TICK)
        while self._ends and self._ends[0][0] <= self._now:
            _, node, name = heapq.heappop(self._ends)
            [ended] = (each for each in fleet[node].pods if each.pod.name == name)
            fleet[node].pods.remove(ended)
            self._free[node] += ended.gpus
        span = math.log(LONGEST / SHORTEST)
        size = sum(gpus * weight for gpus, weight in zip(SIZES, WEIGHTS, strict=True)) / 100
        rate = LOAD * NODES * GPUS / (size * (LONGEST - SHORTEST) / span)
        while self._arrival <= self._now:
            hours = SHORTEST * math.exp(random.uniform(0, span))
            self._queue.append((random.choices(SIZES, WEIGHTS)[0], hours))
            self._arrival += random.expovariate(rate)
        self._schedule()

    def _schedule(self) -> None:
        with_free: list[list[str]] = [[] for _ in range(GPUS + 1)]
        names = [name for name, it in self.fleet.machines.items() if not it.cordoned]
        Random(self._now).shuffle(names)
        for name in names:
            with_free[self._free[name]].append(name)
        queued, self._queue = self._queue, []
        for gpus, hours in queued:
            if fitting := next(filter(None, with_free[gpus:]), None):
                self._free[node := fitting.pop()] -= gpus
                with_free[self._free[node]].append(node)
                self.fleet.place(node, gpus=gpus)
                end = self._now + hours, node, self.fleet[node].pods[-1].pod.name
                heapq.heappush(self._ends, end)
            else:
                self._queue.append((gpus, hours))
