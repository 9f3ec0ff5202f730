"""Runs a command as a whole process, and says what it cost."""

import os
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence

from benchmarks import usage
from benchmarks.results import Sample, verify

_MEMORY_EVERY = 0.1


def run(
    command: Sequence[object], env: Mapping[str, str], cost: Sample | None = None, exits: int = 0
) -> str:
    """Adds to `cost`, and returns the standard output."""
    words, cost = [str(word) for word in command], cost or Sample()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.monotonic()
        with subprocess.Popen(
            words, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        ) as process:
            _await(process, cost)
            cost.seconds += time.monotonic() - began
        out.seek(0)
        err.seek(0)
        printed, complaints = out.read(), err.read()
    problem = f"`{shlex.join(words)}` exited with {process.returncode}, not {exits}"
    verify(process.returncode == exits, f"{problem}: {(complaints or printed)[-1500:]}")
    return printed


def _await(process: subprocess.Popen[bytes], cost: Sample) -> None:
    ended = threading.Event()

    # The kernel's own ru_maxrss would start from the size of this process, which forked it.
    def follow_memory() -> None:
        while not ended.wait(_MEMORY_EVERY):
            cost.peak_mb = max(cost.peak_mb, usage.peak_mb(process.pid))

    threading.Thread(target=follow_memory, daemon=True).start()
    try:
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    finally:
        ended.set()
        process.kill()
    cost.cpu += used.ru_utime + used.ru_stime
