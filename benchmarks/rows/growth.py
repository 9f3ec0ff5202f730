"""How time and memory grow from the smallest size to the largest."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from benchmarks.results import Line


def growth(lines: Iterable[Line], totals: Mapping[int, int]) -> list[Line]:
    """`totals` gives the number of objects at each size, the platform's included."""
    series: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
    for line in lines:
        if line.growing and line.size:
            value, unit = line.growing
            series[line.work, unit].append((totals[line.size], value))
    return [_line(*key, sorted(points)) for key, points in series.items() if len(points) > 1]


def _line(work: str, unit: str, points: list[tuple[int, float]]) -> Line:
    (few, first), (many, last) = points[0], points[-1]
    # Fixed costs flatter the factor. The slopes show whether the rest is linear.
    slopes = [(b - a) / (m - n) * 1000 for (n, a), (m, b) in pairwise(points)]
    return Line(
        f"growth: {work}",
        None,
        f"at most the input's {many / few:.1f}x",
        f"{last / first:.1f}x",
        last / first <= many / few,
        f"each 1,000 objects add {', then '.join(f'{slope:.2f} {unit}' for slope in slopes)}",
        {"factor": last / first, "per_1000_objects": slopes, "unit": unit},
    )
