"""The results, as a table and as JSON."""

import json
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.against import TOLERANCE, Comparison, compare
from benchmarks.results import Figure, Line, Sample, tally
from benchmarks.suite import Suite

_PIPED_WIDTH = 220
_COLOURS = {"met": "green", "not met": "red", "FAILED": "bold red"}
_METHOD = (
    "Times are medians, of whole processes where one is started. Requests are from the audit log. "
    "Memory is the resident size of gitopsd and its Git helper, added up. gitopsd's CPU time "
    "leaves out the short-lived process of each fetch. The floor is the CPU time of the API "
    "server and etcd for gitopsd's requests, divided by the cores."
)
_COMPARING = (
    f"A ratio is this checkout's median over the other's, and worse above {TOLERANCE}. The spread "
    "holds the middle half of the ratios of samples that were taken one after the other."
)


def print_table(suite: Suite) -> None:
    table = Table("work", "objects", "target", "measured", "", "limit", box=box.SIMPLE_HEAD)
    table.columns[1].justify = "right"
    table.columns[1].no_wrap = table.columns[4].no_wrap = True
    for line in _by_work(suite.lines):
        size, word = f"{line.size:,}" if line.size else "", _verdict(line)
        cells = map(Text, (line.work, size, line.target, line.measured))
        table.add_row(*cells, Text(word, _COLOURS.get(word, "")), Text(line.limit))
    console = _console()
    console.print(table)
    for name, value in suite.setting.items():
        console.print(f"{name}: {value}")
    console.print(_METHOD)


def print_comparison(ours: Suite, theirs: Suite) -> None:
    heads = ("work", "objects", theirs.name, "this checkout", "ratio", "spread", "samples", "")
    table = Table(*heads, box=box.SIMPLE_HEAD)
    for one in compare(_by_work(ours.lines), theirs.lines):
        cells = (
            one.work,
            f"{one.size:,}" if one.size else "",
            _amount(one.theirs),
            _amount(one.ours),
            "" if one.ratio is None else f"{one.ratio:.2f}",
            "{:.2f} to {:.2f}".format(*one.spread) if one.spread else "",
            str(len(one.ours.values)) if one.ours else "",
        )
        table.add_row(*map(Text, cells), Text("worse", "red") if one.worse else Text(one.problem))
    _console().print(table, _COMPARING)


def as_json(suite: Suite, other: Suite | None = None) -> str:
    document = {
        **{name.lower(): value for name, value in suite.setting.items()},
        "settings": vars(suite.program.settings),
        "lines": _lines(suite),
    }
    if other:
        comparisons = [_comparison(one) for one in compare(_by_work(suite.lines), other.lines)]
        document["against"] = {"commit": other.name, "lines": _lines(other), "ratios": comparisons}
    return json.dumps(document, indent=2, default=_sample) + "\n"


def _console() -> Console:
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def _lines(suite: Suite) -> list[dict[str, object]]:
    keys = ("work", "size", "target", "measured", "met", "verified", "limit", "figures")
    return [{key: getattr(line, key) for key in keys} for line in _by_work(suite.lines)]


def _comparison(one: Comparison) -> dict[str, object]:
    keys = ("work", "size", "ratio", "spread", "worse", "problem")
    return {key: getattr(one, key) for key in keys}


def _amount(figure: Figure | None) -> str:
    return f"{figure.median:.3g} {figure.unit}" if figure else ""


def _verdict(line: Line) -> str:
    if not line.verified:
        return "FAILED"
    return {True: "met", False: "not met", None: ""}[line.met]


def _by_work(lines: Sequence[Line]) -> list[Line]:
    order = [line.work for line in lines]
    return sorted(lines, key=lambda line: order.index(line.work))


def _sample(sample: Sample) -> dict[str, object]:
    return vars(sample) | {"requests": tally(sample.requests)}
