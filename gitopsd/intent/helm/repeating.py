"""Renders a chart that uses chance or the clock twice, to see what it cannot repeat."""

import json
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from gitopsd.intent.helm import program
from gitopsd.intent.helm.contents import Contents, Traits
from gitopsd.intent.helm.program import Arguments
from gitopsd.model.helm.generated import Twins, twins_of
from gitopsd.model.helm.rendered import HOOK_ANNOTATION, listed
from gitopsd.model.objects import ObjectId, digest
from gitopsd.model.record import Json
from gitopsd.parsing.refusal import refusal

_HINT = "Set the value that it makes at random in the chart's values."


def rendered(chart: Contents, arguments: Arguments, traits: Traits) -> tuple[list[Json], Twins]:
    """The objects and hooks, and what another render has in their place. Raises Refusal."""
    bodies = program.template(chart, arguments)
    if not (traits.random or traits.clock):
        return bodies, {}
    if traits.clock:
        time.sleep(1 - time.time() % 1)
    # As if on another day.
    zone = "Etc/GMT+12" if time.gmtime().tm_hour < 11 else "Etc/GMT-14"
    again = program.template(chart, arguments, zone)
    if len(again) != len(bodies):
        raise refusal("helm/unrepeatable", f"{chart.title} renders other objects each time", _HINT)
    bodies, again = _with_steady_hooks(chart, arguments, bodies, again)
    found: dict[Any, Any] = {}
    for one, other in zip(bodies, again, strict=True):
        twins = twins_of(one, other) if one != other else {}
        is_hook = bool(listed(one, HOOK_ANNOTATION))
        if not is_hook and (twins is None or ObjectId.of(one) != ObjectId.of(other)):
            message = (
                f"{chart.title} renders its {one['kind']} with another name or fields each time"
            )
            raise refusal("helm/unrepeatable", message, _HINT)
        found |= twins or {}
    return bodies, found


def _with_steady_hooks(
    chart: Contents, arguments: Arguments, *renders: list[Json]
) -> list[list[Json]]:
    """A hook is known by its name, so a random one gives way to one that follows the change."""
    change = chart.digest, arguments.values
    pairs = (
        (ObjectId.of(one).name, ObjectId.of(other).name)
        for one, other in zip(*renders, strict=True)
        if listed(one, HOOK_ANNOTATION)
    )
    random = dict.fromkeys(pair for pair in pairs if pair[0] != pair[1])
    texts = [json.dumps(bodies) for bodies in renders] if random else []
    for index, names in enumerate(random):
        steady = f"{_stem(arguments.name, names)}-{digest([change, index])[:8]}"
        texts = [
            t.replace(f'"{name}"', f'"{steady}"') for t, name in zip(texts, names, strict=True)
        ]
    return [json.loads(text) for text in texts] or list(renders)


def _stem(release: str, names: Sequence[str]) -> str:
    """The words with which both begin. One with a digit may be a date."""
    words = zip(*(name.removeprefix(f"{release}-").split("-") for name in names), strict=False)
    shared = [one for one, _ in takewhile(lambda two: two[0] == two[1] and two[0].isalpha(), words)]
    return "-".join([release, *shared])[:54].rstrip("-.")
