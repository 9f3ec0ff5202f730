"""GPU sharing through the NVIDIA DRA driver."""

from collections.abc import Iterable, Iterator, Sequence

from pydantic import BaseModel

from gitopsd.model.desired import Desired, DesiredSet, Expansion
from gitopsd.model.documents import Document
from gitopsd.model.findings import Finding
from gitopsd.providers.base import Provider
from gitopsd.providers.context import Context
from gitopsd.providers.dra.claims import (
    CLAIM_TEMPLATE,
    Claim,
    check_driver_names,
    check_entries,
    claims_in,
)
from gitopsd.providers.dra.conflicts import check_device_plugin, check_installations
from gitopsd.providers.dra.definition import GpuSharingSpec, expand
from gitopsd.providers.dra.gates import gates_in_force


class DraProvider(Provider):
    definitions = frozenset({"GpuSharing"})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return GpuSharingSpec

    def expand(self, definition: Document) -> Expansion:
        return expand(definition)

    def check(self, objects: DesiredSet, context: Context) -> Iterable[Finding]:
        claims = claims_in(objects)
        for claim in claims:
            yield from check_driver_names(claim)
        yield from check_installations(objects)
        users = [claim for claim in claims if claim.uses_driver]
        if users or context.live is None:
            yield from _check_under_gates(users, context)
        yield from check_device_plugin([claim.desired for claim in users], objects, context)

    def replaces_freely(self, desired: Desired) -> bool:
        """Claims are copies of their template, so running pods keep theirs."""
        return desired.id.type == CLAIM_TEMPLATE


def _check_under_gates(users: Sequence[Claim], context: Context) -> Iterator[Finding]:
    gates = gates_in_force(context)
    for claim in users:
        yield from check_entries(claim, gates)
    for message, hint in gates.faults():
        if users:
            yield users[0].desired.finding("dra/invalid-gates", (), message, hint)
        else:
            yield Finding(code="dra/invalid-gates", message=message, hint=hint)
