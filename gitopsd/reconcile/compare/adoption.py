"""Whether a Sync may take over an object that exists already."""

from gitopsd.model import ownership
from gitopsd.model.findings import Finding
from gitopsd.model.objects import ADOPT_ANNOTATION, ObjectId
from gitopsd.model.record import Json
from gitopsd.planning.wanted import Wanted
from gitopsd.reconcile.compare.context import CompareContext
from gitopsd.reconcile.compare.other_syncs import NOT_ADOPTED, OWNED_ELSEWHERE


def adoption(
    context: CompareContext, wanted: Wanted, live: Json
) -> tuple[Finding | None, tuple[str, ...]]:
    """A refusal, or what is left to do after taking the object over."""
    other = ownership.Owner.of(live)
    if other and other == context.owner:
        return None, ()
    if refusal := contested(context, wanted, live):
        return refusal, ()
    rival = f"Sync {other.name}" if other else ownership.rival(live, wanted.desired.body)
    if rival is None:
        return None, ()
    if ownership.adopts(wanted.desired.body):
        if wanted.desired.release and ownership.is_from_helm(live):
            return None, (ownership.end_of_release(live),)
        return None, () if other else (ownership.handover(live, rival),)
    hint = f'To take it over, add the annotation {ADOPT_ANNOTATION}: "true".'
    message = f"{wanted.id} belongs to {rival}"
    return wanted.desired.finding(NOT_ADOPTED, ("metadata",), message, hint), ()


def keeper(context: CompareContext, live: Json | None) -> ownership.Owner | None:
    """Another Sync that has its label on the object, and wants it. The label settles a contest."""
    other = ownership.Owner.of(live) if live else None
    if live is None or other is None or other == context.owner:
        return None
    return other if context.other_syncs.still_wants(other, ObjectId.of(live)) else None


def contested(context: CompareContext, wanted: Wanted, live: Json | None) -> Finding | None:
    if (other := keeper(context, live)) is None:
        return None
    message = f"{wanted.id} belongs to Sync {other.name}, which still wants it"
    hint = (
        f'To move it here, annotate it {ADOPT_ANNOTATION}: "true", remove it from the intent of '
        f"{other.name}, and sync that one. It is not deleted while this Sync wants it."
    )
    return wanted.desired.finding(OWNED_ELSEWHERE, (), message, hint)
