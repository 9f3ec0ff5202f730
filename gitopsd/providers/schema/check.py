"""Judges custom resources by a user's CRD where there is one, else by our models."""

from collections.abc import Sequence

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.findings import Finding
from gitopsd.model.objects import CRD, SYNC
from gitopsd.model.record import Json
from gitopsd.providers.charts import WRITER
from gitopsd.providers.context import Context
from gitopsd.providers.kubernetes.validate import by_crd, by_model
from gitopsd.providers.registry import BY_KIND
from gitopsd.providers.schema import known, supplied


def check_schemas(
    objects: DesiredSet, context: Context, crds: Sequence[Json] = ()
) -> list[Finding]:
    """A CRD among `objects` wins over one in `crds`, since it is the one that will be installed."""
    own = []
    if objects.of_kind(SYNC):
        from gitopsd.model.schema.crds import own_crds

        own = own_crds()
    given = supplied.by_kind([*map(Desired.unplaced, (*own, *crds)), *objects.of_kind(CRD)])
    findings: list[Finding] = []
    for kind in objects.kinds():
        vendor = known.schemas_of(kind)
        if kind in given:
            served, faults = supplied.served_schemas(given[kind])
            findings += faults
            for desired in objects.of_kind(kind) if served else ():
                findings += _weighed(by_crd(desired, served, given[kind].id.name, vendor), desired)
        elif vendor:
            for desired in objects.of_kind(kind):
                version = BY_KIND[kind].operator_version(desired.body, context)
                findings += _weighed(by_model(desired, vendor, version), desired)
    return findings


def _weighed(findings: list[Finding], desired: Desired) -> list[Finding]:
    """Helm 3 lets the API server drop the fields that it does not know."""
    if desired.writer != WRITER:
        return findings
    return [f.as_warning() if f.code == "schema/unknown-field" else f for f in findings]
