"""What the providers say of the cluster, worked out again only when what they read has changed."""

import time
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from gitopsd.cluster.table import OnChange, Reader
from gitopsd.model.findings import failure
from gitopsd.model.live import Unreadable
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.model.settings import Facts
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.registry import BY_KIND

T = TypeVar("T")

ANSWERS_LAST = 60.0
"""Seconds. Some depend on the time too, as when an operator has had long enough to react."""


class ProviderCache:
    """The providers' view of one cluster, and their latest answers about it."""

    def __init__(self, reader: Reader, on_change: OnChange) -> None:
        self._reader = reader
        self._on_change = on_change
        self._view = reader.view(on_change)
        self._answers: dict[str, tuple[Hashable, Any]] = {}
        self.context = Context(live=self._view)

    def renew(self, facts: Facts | None = None) -> None:
        """A new view also drops the watches that nothing asks for any more."""
        facts = facts or self.context.facts
        if self._view.changed or facts != self.context.facts:
            old, self._view = self._view, self._reader.view(self._on_change)
            self.context, self._answers = Context(facts, self._view), {}
            old.close()

    def ask(self, question: str, about: Hashable, answer: Callable[[Context], T]) -> T:
        about = about, time.monotonic() // ANSWERS_LAST
        if question not in self._answers or self._answers[question][0] != about:
            self._answers[question] = about, answer(self.context)
        result: T = self._answers[question][1]
        return result

    def operator_resources(self, ids: Iterable[ObjectId]) -> dict[ObjectId, Json]:
        """The live ClusterPolicies, DeviceConfigs, Packages and the like among these."""
        ours = {id for id in ids if id[:2] in BY_KIND}
        kinds = {id.type for id in ours}
        try:
            bodies = [body for kind in kinds for body in self.context.select(pipeline.every(kind))]
        except Unreadable as error:
            hint = "The impact on the GPUs needs list and watch on this kind, in all namespaces."
            raise failure("cluster/forbidden", str(error), hint) from None
        return {id: body for body in bodies if (id := ObjectId.of(body)) in ours}

    def close(self) -> None:
        self._view.close()
