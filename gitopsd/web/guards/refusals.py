"""Failures that know their HTTP status."""

from gitopsd.cluster.errors import ApiError, Unreachable
from gitopsd.model.findings import Failure, Finding


class Refusal(Failure):
    def __init__(self, status: int, code: str, message: str, hint: str) -> None:
        super().__init__(Finding(code=code, message=message, hint=hint))
        self.status = status


def status_of(failure: Failure) -> int:
    if isinstance(failure, Refusal):
        return failure.status
    if isinstance(failure, Unreachable) or failure.transient:
        return 503
    if isinstance(failure, ApiError):
        return failure.status if failure.status < 500 else 502
    return 404 if failure.findings[0].code == "sync/not-found" else 409
