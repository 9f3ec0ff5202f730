"""Measures gitopsd beside kubectl on one real API server.

Exits 0 whether or not the targets are met, and 2 where some work could not be verified.
"""

import argparse
import logging
import signal
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.against import run_beside
from benchmarks.keep import keep
from benchmarks.program import Program, commit_id
from benchmarks.results import Unverified
from benchmarks.settings import REFERENCE_SIZE, Settings
from benchmarks.suite import ROWS, Suite
from gitopsd.model.findings import Failure


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    sizes = options.sizes or ((REFERENCE_SIZE,) if options.keep else Settings.sizes)
    settings = Settings(
        sizes,
        options.repeats,
        nodes=options.nodes,
        pods=options.nodes * Settings.pods // Settings.nodes,
        soak_rounds=options.soak_rounds,
        syncs=options.syncs,
        kubectl=not options.no_kubectl,
    )
    suite = Suite(Program(settings), options.only or ROWS)
    other = Suite(suite.program, suite.rows, options.against) if options.against else None
    try:
        if options.keep:
            keep(suite.program)
        elif other:
            run_beside(suite, other)
        else:
            suite.run()
    except (Failure, Unverified, TimeoutError) as problem:
        print(f"error: {problem}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 0 if options.keep else 130
    finally:
        if suite.lines:
            report.print_table(suite)
            if other:
                report.print_comparison(suite, other)
            if options.json:
                options.json.write_text(report.as_json(suite, other))
    return 0 if all(line.verified for line in suite.lines) else 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        metavar="ROW",
        action="append",
        choices=ROWS,
        help=f"one of {', '.join(ROWS)}; may be repeated",
    )
    add("--sizes", metavar="N,N", type=_sizes, help="numbers of objects (200,2000,10000)")
    add(
        "--repeats",
        metavar="N",
        type=_count,
        default=Settings.repeats,
        help="runs to a median (%(default)s); a third over 2,000 objects and for many-syncs",
    )
    add(
        "--soak-rounds",
        metavar="N",
        type=_count,
        default=Settings.soak_rounds,
        help="commits, and as many drifts, of soak (%(default)s), which runs at the smallest size",
    )
    add(
        "--syncs",
        metavar="N",
        type=_count,
        default=Settings.syncs,
        help="Syncs of many-syncs (%(default)s)",
    )
    add(
        "--nodes",
        metavar="N",
        type=_count,
        default=Settings.nodes,
        help="Nodes of the fleet (%(default)s), each with four GPU Pods",
    )
    add("--no-kubectl", action="store_true", help="do not measure kubectl, which saves time")
    add("--against", metavar="COMMIT", type=_commit, help="also measure that commit, in turns")
    add("--json", metavar="FILE", type=_new_file, help="also write every sample to this file")
    add(
        "--keep",
        action="store_true",
        help="measure nothing: sync the smallest size (2000) and leave it running, for profiling",
    )
    return parser


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(sorted(set(map(_count, text.split(",")))))


def _commit(text: str) -> str:
    if not (found := commit_id(text)):
        raise argparse.ArgumentTypeError(f'this clone has no commit "{text}"; try `git fetch`')
    return found


def _new_file(text: str) -> Path:
    """Checked now, not after ten minutes of measuring."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f'"{text}" is not a file in an existing folder')
    return path


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.ERROR)
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(sys.argv[1:]))
