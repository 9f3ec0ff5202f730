"""Edits of an operator's own Deployment."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gitopsd.model.fields.paths import dig
from gitopsd.model.impact import Impact
from gitopsd.model.objects import DEPLOYMENT, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.base import State

_CONTAINER = ("spec", "template", "spec", "containers", 0)


class OperatorEdit(NamedTuple):
    id: ObjectId
    old: Json
    new: Json | None

    @property
    def stops(self) -> bool:
        was, becomes = (dig(body, "spec", "replicas", default=1) for body in (self.old, self.new))
        return self.new is None or (becomes == 0 and was != 0)

    @property
    def images(self) -> tuple[str, str]:
        return image_of(self.old), image_of(self.new)


def image_of(deployment: Json | None) -> str:
    return str(dig(deployment, *_CONTAINER, "image", default=""))


def operator_edits(
    before: State, after: State, is_operator: Callable[[ObjectId], bool]
) -> Iterator[OperatorEdit]:
    for id, body in before.items():
        if (
            id[:2] == DEPLOYMENT
            and is_operator(id)
            and body.get("spec") != dig(after.get(id), "spec")
        ):
            yield OperatorEdit(id, body, after.get(id))


def stopped(operator: str) -> Impact:
    reason = (
        f"{operator} stops running: its DaemonSets stay, but new nodes get no driver, "
        "and an upgrade under way leaves its nodes closed"
    )
    return Impact(disruptive=True, reasons=(reason,))
