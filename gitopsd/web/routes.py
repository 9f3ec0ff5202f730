"""The routes of the page, which are also its JSON API."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from starlette.responses import Response

from gitopsd.web import actions, pages, questions, review
from gitopsd.web.responses import Page
from gitopsd.web.visits import Visit


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Callable[[Visit], Page | Response]
    summary: str
    result: str
    """The name of its schema in the OpenAPI document."""
    query: tuple[str, ...] = ()


_get = partial(Endpoint, "GET")
_SYNC = "/syncs/{name}"

ROUTES = (
    _get("/", pages.all_syncs, "Every Sync of the namespace", "Syncs"),
    _get("/drift", review.page, "The drift of every Sync", "Review", ("since", "q", "format")),
    _get(_SYNC, pages.overview, "One Sync", "Sync"),
    _get(f"{_SYNC}/objects", pages.objects, "Its objects and their health", "Objects", ("q",)),
    _get(f"{_SYNC}/holds", pages.holds, "What is held, and what it would hit now", "Holds"),
    _get(f"{_SYNC}/drift", pages.drift, "Drift now, and past episodes", "Drifts", ("since", "q")),
    _get(f"{_SYNC}/patch", review.patch, "The patch that keeps a drift", "Patch", ("object",)),
    _get(f"{_SYNC}/fleet", pages.nodes, "GPU nodes and their jobs", "Fleet", ("q", "hold")),
    _get(f"{_SYNC}/history", pages.history, "Operations, newest first", "History"),
    _get(f"{_SYNC}/history/{{operation}}", pages.operation, "One Operation", "Operation"),
    _get(f"{_SYNC}/sync", questions.sync, "What a sync would do now", "Plan", ("only",)),
    _get(f"{_SYNC}/rollback", questions.rollback, "What a rollback would do", "Plan", ("to",)),
    _get(f"{_SYNC}/suspend", questions.suspend, "The form that suspends", "Sync"),
    _get(f"{_SYNC}/resume", questions.resume, "The form that resumes", "Sync"),
    _get(f"{_SYNC}/ack", questions.ack, "The form that acks", "Sync", ("object",)),
    _get(f"{_SYNC}/rollout", pages.rollout, "The latest driver rollout", "Sync"),
    *(
        _get(f"{_SYNC}/{name}", partial(questions.order, name), f"The form: {label}", "Sync")
        for name, label in questions.ORDERS.items()
    ),
    *(
        Endpoint("POST", f"{_SYNC}/{name}", partial(actions.act, name), rule.summary, "Operation")
        for name, rule in actions.RULES.items()
    ),
)
