"""Whether a Sync may take over an object that exists already."""

from gitopsd.model import ownership
from gitopsd.model.findings import Finding
from gitopsd.model.objects import ADOPT_ANNOTATION
from gitopsd.model.record import Json
from gitopsd.planning.wanted import Wanted
from gitopsd.reconcile.compare.context import CompareContext


def adoption(
    context: CompareContext, wanted: Wanted, live: Json
) -> tuple[Finding | None, tuple[str, ...]]:
    """A refusal, or what is left to do after taking the object over."""
    other = ownership.Owner.of(live)
    if other and other == context.owner:
        return None, ()
    if other and context.still_wanted_by(other, wanted.id):
        message = f"{wanted.id} belongs to Sync {other.name}, which still wants it"
        hint = f"Remove it from that Sync's intent first, then annotate it {ADOPT_ANNOTATION}."
        return wanted.desired.finding("sync/owned-elsewhere", (), message, hint), ()
    rival = f"Sync {other.name}" if other else ownership.rival(live, wanted.desired.body)
    if rival is None:
        return None, ()
    if ownership.adopts(wanted.desired.body):
        return None, () if other else (ownership.handover(live, rival),)
    hint = f'To take it over, add the annotation {ADOPT_ANNOTATION}: "true".'
    message = f"{wanted.id} belongs to {rival}"
    return wanted.desired.finding("sync/not-adopted", ("metadata",), message, hint), ()
