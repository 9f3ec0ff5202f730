"""Plays seeds, or given steps, on whichever gitopsd comes first on PYTHONPATH. See README.md."""

import argparse
import os
import sys
import time
from collections import Counter
from functools import partial

from gitopsd.sandbox.control_plane import Sandbox
from tests.stateful.steps import shortest, steps_of
from tests.stateful.world import attempt, furnish


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.stateful", description=__doc__)
    parser.add_argument("runs", nargs="+", help="a seed, FIRST-LAST, or steps joined by ;")
    parser.add_argument("--shorten", action="store_true", help="find fewer steps that also fail")
    options = parser.parse_args()
    os.environ.update(GOGC="400", GOMAXPROCS="1")  # The control plane then idles more cheaply.
    tally, began = Counter(), time.monotonic()
    with Sandbox(audited=True) as sandbox:
        play = partial(attempt, sandbox, furnish(sandbox), tally)
        for name, steps in (run for text in options.runs for run in _runs(text)):
            broken, steps = play(steps)
            if broken and options.shorten:
                steps = shortest(steps, partial(_breaks, play, broken.rule))
            if broken:
                tally["failures"] += 1
                print(f"{name}: {broken}\n  {'; '.join(steps)}", flush=True)
            else:
                print(f"{name}: passed", flush=True)
    print(dict(tally), f"in {time.monotonic() - began:.0f} s")
    return 1 if tally["failures"] else 0


def _runs(text):
    if not text[0].isdigit():
        return [("given", [step.strip() for step in text.split(";")])]
    first, _, last = text.partition("-")
    return [(f"seed {seed}", steps_of(seed)) for seed in range(int(first), int(last or first) + 1)]


def _breaks(play, rule, steps):
    broken, _ = play(steps)
    return broken is not None and broken.rule == rule


if __name__ == "__main__":
    sys.exit(main())
