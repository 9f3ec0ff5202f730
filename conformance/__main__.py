"""`python -m conformance OPERATOR`: exits 1 if gitopsd and the operator disagree."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from conformance.forecasts import run
from conformance.gpu_operator import Operator
from conformance.rollouts import run as rollouts


def main() -> int:
    parser = argparse.ArgumentParser("conformance", description="Run the real NVIDIA operator.")
    parser.add_argument("operator", type=Path, help="a build of cmd/gpu-operator, in its source")
    parser.add_argument("--edits", type=int, help="how many to apply")
    parser.add_argument("--rollouts", type=int, help="how many to run; with neither: 200 and 20")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**6), help="default: a new one"
    )
    parser.add_argument("--logs", type=Path, help="a folder (default: a new temporary one)")
    options = parser.parse_args()
    try:
        operator = Operator(options.operator)
    except ValueError as error:
        parser.error(str(error))
    logs = options.logs or Path(tempfile.mkdtemp(prefix="gitopsd-conformance-"))
    print(f"Operator {operator.version}, seed {options.seed}; logs are in {logs}")
    asked = options.edits or options.rollouts
    parts = ((run, options.edits if asked else 200), (rollouts, options.rollouts if asked else 20))
    passed = [part.main(operator, options.seed, count, logs) for part, count in parts if count]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
