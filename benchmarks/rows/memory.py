"""The controller's memory, and whether it stays flat."""

from statistics import median

from benchmarks import usage
from benchmarks.results import Figure, Line
from benchmarks.session import Session

_TARGETS_MB = {2_000: 150, 10_000: 220}
_FLAT_PERCENT = 5


def memory(session: Session) -> list[Line]:
    session.commit()
    session.edit()
    pid = session.controller.pid
    own, *helpers = usage.resident_mb(pid)
    note = f"resident at the end: the controller {own:.0f} MB, its Git helper {sum(helpers):.0f} MB"
    return [memory_line("memory, controller", session.project.size, usage.peak_mb(pid), note)]


def soak(session: Session) -> list[Line]:
    """The first quarter is a warm-up, in which the bounded records and caches fill."""
    project, pid = session.project, session.controller.pid
    rounds = project.rig.settings.soak_rounds
    readings = []
    for _ in range(rounds):
        session.commit()
        session.edit()
        readings.append(sum(usage.resident_mb(pid)))
    project.rig.verify_holds(project.wanted)
    span = max(1, rounds // 20)
    warm, end = median(readings[rounds // 4 :][:span]), median(readings[-span:])
    percent = (end / warm - 1) * 100
    line = Line(
        f"memory over {rounds:,} commits and as many drifts",
        project.size,
        f"flat: under {_FLAT_PERCENT}% more",
        f"{percent:+.1f}%: {warm:.0f} to {end:.0f} MB",
        percent < _FLAT_PERCENT,
        f"counted from the end of the first quarter; {readings[0]:.0f} MB at the start",
        {"resident_mb": readings[::span]},
        compared=[Figure("", [end], "MB")],
    )
    return [line]


def memory_line(work: str, size: int, peak: float, note: str = "") -> Line:
    target = _TARGETS_MB.get(size)
    return Line(
        work,
        size,
        f"{target} MB" if target else "",
        f"{peak:.0f} MB at the peak",
        peak <= target if target else None,
        note,
        {"peak_mb": peak},
        growing=(peak, "MB"),
        compared=[Figure("", [peak], "MB")],
    )
