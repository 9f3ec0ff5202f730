"""Runs the edits, logs each, and sums them up."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from random import Random

from conformance.forecasts.edits import Editor, Field
from conformance.forecasts.setups import first_setup, nodes
from conformance.forecasts.trial import Outcome, Trial
from conformance.gpu_operator import Operator
from conformance.rig import Rig

_REQUIRED_SHARE = 0.98


def main(operator: Operator, seed: int, count: int, logs: Path) -> bool:
    random = Random(seed)
    editor = Editor(operator, random)
    tally: Counter[str] = Counter()
    covered: set[Field] = set()
    start = time.monotonic()
    logs.mkdir(parents=True, exist_ok=True)
    with (logs / "edits.jsonl").open("w", buffering=1) as log:
        for line, outcome in enumerate(_outcomes(operator, editor, random, count, logs), 1):
            log.write(json.dumps(asdict(outcome), default=sorted) + "\n")
            tally.update(_kinds(outcome))
            covered.update(editor.dealt if outcome.seen else ())
            _report(line, outcome)
    print(f"\nOperator {operator.version}, seed {seed}, {time.monotonic() - start:.0f} s")
    for kind in _KINDS:
        print(f"{tally[kind]:5}  {kind}")
    print(f"{len(covered):5}  fields edited, of {len(editor.fields)}")
    print(f"{len(editor.refused - covered):5}  more were only in edits that were refused")
    exact = tally["match exactly"] >= _REQUIRED_SHARE * count
    return exact and not tally["lost a pod and were called safe"]


def _outcomes(
    operator: Operator, editor: Editor, random: Random, count: int, logs: Path
) -> Iterator[Outcome]:
    """Until `count` edits have been applied."""
    while count:
        with Rig(operator, nodes(), logs) as rig:
            trial = Trial(rig, first_setup(random), Random(random.random()))
            while count and trial.sound:
                outcome = trial.run(editor.next(trial.setup, trial.live_spec))
                count -= outcome.seen is not None
                if outcome.plan["verdict"] == "blocked":
                    editor.put_back()
                yield outcome


_KINDS = {
    "edits applied": lambda outcome: outcome.seen,
    "match exactly": lambda outcome: outcome.seen and not outcome.differences,
    "changed a DaemonSet": lambda o: o.seen and o.seen.created | o.seen.deleted | o.seen.rolled,
    "lost a pod": lambda outcome: outcome.seen and outcome.seen.pods_lost,
    "lost a pod and were called safe": lambda outcome: outcome.falsely_safe,
    "left the cluster broken": lambda outcome: outcome.condition in ("unready", "driver-failed"),
    "more were refused with an error": lambda outcome: outcome.plan["verdict"] == "blocked",
}


def _kinds(outcome: Outcome) -> list[str]:
    return [kind for kind, applies in _KINDS.items() if applies(outcome)]


def _report(line: int, outcome: Outcome) -> None:
    mark = "UNSAFE" if outcome.falsely_safe else "DIFFERS" if outcome.differences else "ok"
    paths = ", ".join(".".join(path[-3:]) for path, _ in outcome.edit)
    verdict = outcome.plan["verdict"]
    print(f"{line:4} {mark if outcome.seen else '-':7} {verdict:14} {paths:.150}", flush=True)
    for difference in outcome.differences:
        print(f"{'':13}{difference}")
