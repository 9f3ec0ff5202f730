"""Which step of a plan can mend the failed dry run of another."""

from gitopsd.model.objects import CRD
from gitopsd.planning.errors import WEBHOOK, ErrorKind, Need
from gitopsd.planning.steps import Apply, Step, is_obstacle, is_prerequisite
from gitopsd.planning.wanted import defined_kind


def may_mend(step: Step) -> bool:
    return is_prerequisite(step) or is_obstacle(step)


def mends(other: Step, step: Step) -> bool:
    """Whether `step` may have failed its dry run only for want of `other`."""
    error = step.error
    if error is None or other.id == step.id or not may_mend(other):
        return False
    if defines(other, step):
        return error.kind in (ErrorKind.INVALID, ErrorKind.MISSING_PREREQUISITE)
    if any(Need(WEBHOOK, name) in error.needs for name in other.webhooks):
        return True
    return any(need.is_met_by(other.id, step.id.namespace) for need in error.needs)


def defines(crd: Step, step: Step) -> bool:
    return (
        isinstance(crd, Apply) and crd.id.type == CRD and defined_kind(crd.manifest) == step.id.type
    )
