"""The drift of many Syncs, from one list of the records."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from gitopsd.model.findings import Failure
from gitopsd.model.plan import Drift
from gitopsd.model.views import DriftReview
from gitopsd.reconcile.client.plans import Plans
from gitopsd.reconcile.client.syncs import Syncs

_UNSERVED = "no controller serves it"


def drift_review(
    syncs: Syncs, plans: Plans | None, since: datetime, name: str | None
) -> list[DriftReview]:
    listed = [syncs.sync(name)] if name else syncs.store.syncs()
    records = syncs.store.drifts(listed[0] if name else None) if listed else []
    ended: dict[str, list[Drift]] = defaultdict(list)
    for spec in (record.spec for record in records):
        if spec.ended and spec.ended >= since:
            ended[spec.sync_uid].append(spec)
    found = []
    for view in syncs.views_of(listed, live=False, records=records):
        review = DriftReview(view.sync, view.drifts, ended[view.sync.metadata.uid])
        found.append(review if view.holder else _compared(review, plans))
    return found


def _compared(review: DriftReview, plans: Plans | None) -> DriftReview:
    """One cluster that is away must not cost the review of the others."""
    try:
        report = plans.drift(review.sync) if plans else None
    except Failure as failure:
        return replace(review, recorded=True, problem=failure.findings[0].message)
    if report is None or report.recorded:
        return replace(review, recorded=True, problem=_UNSERVED)
    return replace(review, ongoing=report.drifts)
