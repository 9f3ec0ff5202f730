"""CPU time and memory of processes, from Linux's /proc."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_TICKS = os.sysconf("SC_CLK_TCK")
CPU_RESOLUTION = 2 / _TICKS
"""User and system time are each counted in whole ticks."""
CORES = len(os.sched_getaffinity(0))


def cpu_seconds(pid: int) -> float:
    """Of the process and its living descendants, and of the children that they waited for."""
    ticks = 0
    for stat in _read_family(pid, "stat"):
        ticks += sum(map(int, stat.rpartition(")")[2].split()[11:15]))
    return ticks / _TICKS


def resident_mb(pid: int) -> list[float]:
    """Of the process, then of each descendant. A page that they share counts for each."""
    return _memory(pid, "VmRSS")


def peak_mb(pid: int) -> float:
    """The sum of the high-water marks of the process and its descendants."""
    return sum(_memory(pid, "VmHWM"))


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory = _megabytes(Path("/proc/meminfo").read_text(), "MemTotal") / 1000
    return (
        f"{CORES} cores of {model[1] if model else platform.machine()}, {memory:.0f} GB, "
        f"Linux {platform.release()}, Python {platform.python_version()}"
    )


def _memory(pid: int, key: str) -> list[float]:
    """Without the shell that the sandbox ties to each process that it starts."""
    statuses = _read_family(pid, "status")
    return [_megabytes(status, key) for status in statuses if not status.startswith("Name:\tsh\n")]


def _megabytes(text: str, key: str) -> float:
    found = re.search(rf"^{key}:\s*(\d+) kB", text, re.M)
    return int(found[1]) * 1024 / 1e6 if found else 0


def _read_family(pid: int, name: str) -> Iterator[str]:
    folder = Path(f"/proc/{pid}")
    with suppress(FileNotFoundError, ProcessLookupError):  # It may end at any moment.
        yield (folder / name).read_text()
        for task in (folder / "task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                for child in (task / "children").read_text().split():
                    yield from _read_family(int(child), name)
