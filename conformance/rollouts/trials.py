"""One driver change each. The verdicts rest on the cluster's watches, not on what gitopsd says."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from random import Random
from typing import Literal

from conformance.rollouts.site import Site
from conformance.rollouts.traffic import Traffic
from conformance.witness import Seen
from gitopsd.model.record import Json
from gitopsd.sandbox.waiting import wait_for

Kind = Literal["rollouts", "without a rollout", "bad drivers"]
FAULTS = {"crashing": "gave up", "unpullable": "took longer", "failing-check": "check failed"}
"""With the words by which the rollout must name the cause."""
_KILLS = 2


@dataclass
class Outcome:
    kind: Kind
    name: str
    batch: int
    seen: Seen = field(default_factory=Seen)
    kills: int = 0
    seconds: float = 0
    problems: list[str] = field(default_factory=list)

    def expect(self, holds: object, otherwise: str) -> None:
        self.problems += [] if holds else [otherwise]


def steered(site: Site, seed: int, *, kill: bool) -> Outcome:
    outcome, version = Outcome("rollouts", f"seed {seed}", _batch(seed)), site.next_version()
    commit = site.commit(version, _settings(outcome.batch))
    with _watched(site, seed, commit, outcome):
        with _killing(site, Random(seed), outcome, _KILLS * kill):
            site.approve()
            site.wait(lambda: _has_stopped(site, commit), "the rollout to end")
        _judge_end(site, outcome, "done", version)
    site.version = version
    _judge_harm(outcome)
    return outcome


def unsteered(site: Site, seed: int) -> Outcome:
    """The same jobs, and the operator alone at the same pace."""
    outcome = Outcome("without a rollout", f"seed {seed}, no rollout", _batch(seed))
    version = site.next_version()
    with _watched(site, seed, site.commit(version, None, outcome.batch), outcome):
        site.approve()
        site.wait(lambda: site.serves(version), "the operator to finish")
    site.version = version
    return outcome


def faulty(site: Site, seed: int, fault: str, on_failure: str) -> Outcome:
    """With `stop`, a revert in Git is the way back."""
    outcome = Outcome("bad drivers", f"{fault}, {on_failure}", 3)
    settings = _settings(outcome.batch, passes=fault != "failing-check")
    settings |= {"onFailure": on_failure, "deadline": "90s"}
    suffix = "" if fault == "failing-check" else f"-{fault}"
    commit = site.commit(site.next_version() + suffix, settings)
    with _watched(site, seed, commit, outcome):
        site.approve()
        site.wait(lambda: _has_stopped(site, commit), "the rollout to fail")
        said = site.rollout["message"]
        outcome.expect(FAULTS[fault] in said, f"the cause is not named in: {said}")
        if on_failure == "stop":
            revert = site.commit(site.version, settings)
            site.await_hold(revert)
            site.approve()
            site.wait(lambda: _has_stopped(site, revert), "the revert to end")
        _judge_end(site, outcome, "rolled-back", site.version)
        if on_failure == "rollback":
            outcome.expect(site.status.get("holds"), "the commit is not held again")
    touched = outcome.seen.driver_stopped
    outcome.expect(len(touched) == 1, f"the driver was touched on {sorted(touched)}")
    _judge_harm(outcome)
    return outcome


def _batch(seed: int) -> int:
    return Random(seed).choice((2, 3, 4))


def _settings(batch: int, *, passes: bool = True) -> Json:
    container = {
        "name": "check",
        "image": "registry.example.com/check:1",
        "command": ["true" if passes else "false"],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
    }
    return {"soak": "3s", "batch": batch, "check": {"containers": [container]}}


def _has_stopped(site: Site, commit: str) -> bool:
    rollout = site.rollout
    return rollout.get("commit") == commit and rollout["phase"] in ("done", "rolled-back", "failed")


@contextmanager
def _watched(site: Site, seed: int, commit: str, outcome: Outcome) -> Iterator[None]:
    site.await_hold(commit)
    site.wait(lambda: not site.running_jobs(), "earlier jobs to go")
    with Traffic(site.rig.kube, seed):
        site.wait(lambda: site.running_jobs() >= 10, "the first jobs")
        site.rig.witness.start_over()
        began = time.monotonic()
        try:
            yield
        except TimeoutError as error:
            outcome.problems.append(f"{error}: {site.rollout.get('message')}")
        outcome.seen, outcome.seconds = site.rig.witness.start_over(), time.monotonic() - began


@contextmanager
def _killing(site: Site, random: Random, outcome: Outcome, times: int) -> Iterator[None]:
    over = threading.Event()

    def kill() -> None:
        # The first may hit the approval itself. The Lease keeps the next controller idle for 15 s.
        for earliest, latest in [(0, 12), (17, 40)][:times]:
            if over.wait(random.uniform(earliest, latest)):
                return
            outcome.kills += 1
            site.restart_controller(after=random.uniform(0, 3))

    thread = threading.Thread(target=kill, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _judge_end(site: Site, outcome: Outcome, phase: str, version: str) -> None:
    rollout = site.rollout
    outcome.expect(rollout["phase"] == phase, f"{rollout['phase']}: {rollout['message']}")
    with suppress(TimeoutError):
        wait_for(lambda: site.serves(version) and not site.left_behind(), "a clean fleet", 60)
    outcome.expect(site.serves(version), f"not every node is in service on {version}")
    outcome.problems += [f"left behind: {mark}" for mark in site.left_behind()]


def _judge_harm(outcome: Outcome) -> None:
    seen = outcome.seen
    outcome.expect(not seen.lost, f"lost {sorted(seen.lost)}")
    under = sorted(seen.driver_changed_under)
    outcome.expect(not under, f"the driver changed under {under}")
    outcome.expect(seen.most_cordoned <= outcome.batch, f"{seen.most_cordoned} nodes were closed")
