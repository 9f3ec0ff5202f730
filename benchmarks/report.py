"""The results, as a table and as JSON."""

import json
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.results import Line, Sample, tally
from benchmarks.suite import Suite

_PIPED_WIDTH = 220
_COLOURS = {"met": "green", "not met": "red", "FAILED": "bold red"}
_METHOD = (
    "Times are medians, of whole processes where one is started. Requests are from the audit log. "
    "Memory is the resident size of gitopsd and its Git helper, added up. gitopsd's CPU time "
    "leaves out the short-lived process of each fetch. The floor is the CPU time of the API "
    "server and etcd for gitopsd's requests, divided by the cores."
)


def print_table(suite: Suite) -> None:
    table = Table("work", "objects", "target", "measured", "", "limit", box=box.SIMPLE_HEAD)
    table.columns[1].justify = "right"
    table.columns[1].no_wrap = table.columns[4].no_wrap = True
    for line in _by_work(suite.lines):
        size, word = f"{line.size:,}" if line.size else "", _verdict(line)
        cells = map(Text, (line.work, size, line.target, line.measured))
        table.add_row(*cells, Text(word, _COLOURS.get(word, "")), Text(line.limit))
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print(table)
    for name, value in suite.setting.items():
        console.print(f"{name}: {value}")
    console.print(_METHOD)


def as_json(suite: Suite) -> str:
    keys = ("work", "size", "target", "measured", "met", "verified", "limit", "figures")
    document = {
        **{name.lower(): value for name, value in suite.setting.items()},
        "settings": vars(suite.settings),
        "lines": [{key: getattr(line, key) for key in keys} for line in _by_work(suite.lines)],
    }
    return json.dumps(document, indent=2, default=_sample) + "\n"


def _verdict(line: Line) -> str:
    if not line.verified:
        return "FAILED"
    return {True: "met", False: "not met", None: ""}[line.met]


def _by_work(lines: Sequence[Line]) -> list[Line]:
    order = [line.work for line in lines]
    return sorted(lines, key=lambda line: order.index(line.work))


def _sample(sample: Sample) -> dict[str, object]:
    return vars(sample) | {"requests": tally(sample.requests)}
