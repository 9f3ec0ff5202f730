"""Measures another commit beside this checkout. Each has a control plane of its own."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.program import export
from benchmarks.results import Figure, Line, percentile
from benchmarks.suite import Suite
from benchmarks.turns import Turns

TOLERANCE = 1.05


@dataclass(frozen=True)
class Comparison:
    work: str
    size: int | None
    ours: Figure | None = None
    theirs: Figure | None = None
    problem: str = ""
    """Why the other commit has no figure."""

    @property
    def ratio(self) -> float | None:
        """Of the medians. Below 1, this checkout costs less."""
        if self.ours and self.theirs and self.theirs.median:
            return self.ours.median / self.theirs.median
        return None

    @property
    def spread(self) -> tuple[float, float] | None:
        """The middle half of the ratios of samples that were taken one after the other."""
        if not (self.ours and self.theirs):
            return None
        pairs = zip(self.ours.values, self.theirs.values, strict=False)
        ratios = [ours / theirs for ours, theirs in pairs if theirs]
        return (percentile(ratios, 25), percentile(ratios, 75)) if len(ratios) > 1 else None

    @property
    def worse(self) -> bool:
        if not (self.ours and self.theirs):
            return False
        theirs = self.theirs.median
        return self.ours.median > max(theirs * TOLERANCE, theirs + self.ours.resolution)


def run_beside(ours: Suite, theirs: Suite) -> None:
    """`theirs.name` is the commit. Both read its examples, so that their input is the same."""
    turns = Turns(2)

    def run(suite: Suite) -> None:
        try:
            suite.run()
        finally:
            turns.leave(suite.program.side)

    with tempfile.TemporaryDirectory(prefix="gitopsd-") as folder, ThreadPoolExecutor(1) as pool:
        root = Path(folder)
        export(theirs.name, root)
        ours.program = replace(ours.program, examples=root / "examples", turns=turns)
        theirs.program = replace(ours.program, root=root, side=1)
        other = pool.submit(run, theirs)
        try:
            run(ours)
            other.result()
        finally:
            turns.stop()


def compare(ours: Sequence[Line], theirs: Sequence[Line]) -> Iterator[Comparison]:
    others = {(line.work, line.size): line for line in theirs if line.verified}
    for line in ours:
        other = others.get((line.work, line.size))
        figures = {figure.name: figure for figure in other.comparable} if other else {}
        for figure in line.comparable:
            if figure.name in figures:
                work = ": ".join(filter(None, (line.work, figure.name)))
                yield Comparison(work, line.size, figure, figures[figure.name])
    for line in theirs:
        if not line.verified:
            yield Comparison(line.work, line.size, problem=line.limit)
