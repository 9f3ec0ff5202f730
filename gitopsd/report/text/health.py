"""What is unhealthy, and a driver rollout node by node."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gitopsd.model.health import HealthState, NodeProgress, ObjectHealth
from gitopsd.model.views import SyncView
from gitopsd.report import words
from gitopsd.report.text.layout import (
    STYLES,
    Line,
    Tone,
    command,
    indented,
    line,
    mark,
    marked,
    more,
    paragraph,
    table,
    text,
)

TONES: dict[HealthState, Tone] = {
    "failed": "bad",
    "progressing": "busy",
    "unknown": "quiet",
    "healthy": "good",
}
_NODE_TONES: dict[str, Tone] = {
    "stuck": "bad",
    "working": "busy",
    "waiting": "quiet",
    "done": "good",
}
_BAR = 20


def unhealthy(view: SyncView) -> list[ObjectHealth]:
    """The worst first, and among equals a rollout."""
    objects = (one for one in view.objects if one.state != "healthy")
    return sorted(objects, key=lambda one: (list(TONES).index(one.state), not one.nodes))


def health(view: SyncView, limit: int | None) -> Iterator[Line]:
    ailing = unhealthy(view)
    total = words.count(max(view.sync.status.objects, len(view.objects)), "object")
    recorded = view.objects == view.sync.status.unhealthy
    number = max(len(ailing), view.sync.status.unhealthy_count if recorded else 0)
    share = f"{number:,} of {total} not healthy" if ailing else total
    yield marked(TONES[view.health], view.health, (f"  {share}", "dim"))
    shown, rest = words.first(ailing, limit)
    for one in shown:
        yield from _object(one, limit and 2 * limit)
    if rest:
        yield from more(number - len(shown))
    elif number > len(shown):
        yield line((f"… and {number - len(shown):,} more, which the record does not list", "dim"))
    remarks = [one for one in view.objects if one.state == "healthy" and one.message]
    for one in words.first(remarks, limit)[0]:
        yield from _object(one, None)


def _object(one: ObjectHealth, node_limit: int | None) -> Iterator[Line]:
    first, _, rest = (one.message or one.state).partition("\n")
    yield line((str(one.object), "bold"), f": {first}", lead=mark(TONES[one.state]))
    if rest:
        yield from indented(paragraph(rest))
    if one.nodes:
        yield from indented(_rollout(one.nodes, node_limit))
    for remedy in one.remedies:
        yield from indented(command(remedy.command, remedy.purpose))


def _rollout(nodes: Sequence[NodeProgress], limit: int | None) -> Iterator[Line]:
    states = Counter(node.state for node in nodes)
    filled = _BAR * states["done"] // len(nodes)
    others = "".join(
        f", {number:,} {state}" for state, number in sorted(states.items()) if state != "done"
    )
    yield line(
        f" {states['done']:,} of {words.count(len(nodes), 'node')} done{others}",
        lead=text(("■" * filled, "green"), ("□" * (_BAR - filled), "dim")),
    )
    ordered = sorted(
        nodes, key=lambda node: (list(_NODE_TONES).index(node.state), words.natural(node.name))
    )
    shown, rest = words.first(ordered, limit)
    yield from table(
        (node.name, (node.state, STYLES[_NODE_TONES[node.state]]), (node.detail, "dim"))
        for node in shown
    )
    yield from more(rest, "more nodes")
