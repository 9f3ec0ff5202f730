"""The buttons. Each becomes an Operation in the visitor's name."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from pydantic import ValidationError
from starlette.responses import RedirectResponse, Response

from gitopsd.model.clock import parse_duration
from gitopsd.model.findings import Failure, suggest
from gitopsd.model.resources import OperationAction, Request
from gitopsd.report import json
from gitopsd.web.responses import Page
from gitopsd.web.visits import Visit, bad_request

# Below the minute after which most proxies give up.
WAIT_SECONDS = 20
_STATUSES = {"pending": 202, "running": 202, "failed": 409, "expired": 409}
_IN_QUERY = {"commit": "to"}


class Rule(NamedTuple):
    summary: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ("reason",)
    amends: str = ""
    """A flag with which it changes the control that stands, and needs no reason or duration."""

    def needs(self, amending: bool) -> tuple[str, ...]:
        return tuple(n for n in self.required if not (amending and n in ("reason", "duration")))

    @property
    def fields(self) -> tuple[str, ...]:
        return self.required + self.optional


RULES: dict[OperationAction, Rule] = {
    "sync": Rule("Fetch and sync now, or heal only some objects", (), ("reason", "only", "seen")),
    "approve": Rule("Apply the holds with these ids", ("holds",)),
    "suspend": Rule(
        "Stop applying and healing", ("reason",), ("duration", "extend", "seen"), "extend"
    ),
    "resume": Rule("End a suspension or a pin", (), ("reason", "seen")),
    "rollback": Rule("Pin the Sync to an earlier commit", ("reason",), ("commit", "holds", "seen")),
    "ack": Rule(
        "Accept one object's drift for a time, or end that",
        ("object", "reason", "duration"),
        ("end", "seen"),
        "end",
    ),
    "rollout-pause": Rule("Start no further node, and let those under way finish", ("reason",)),
    "rollout-resume": Rule("Go on after a pause, a failure or an abort, or outside the window"),
    "rollout-abort": Rule("End the rollout, and leave each node the driver it has", ("reason",)),
    "rollout-skip": Rule("Leave a node out of the rollout", ("node", "reason"), ()),
    "rollout-evict": Rule("Evict the GPU pods that a node waits for", ("node", "reason"), ()),
}


def act(action: OperationAction, visit: Visit) -> Page | Response:
    submitted = visit.client.submit(visit.sync, _request(action, visit))
    try:
        operation = visit.client.complete(submitted, WAIT_SECONDS)
    except Failure as failure:
        # The request stands, so an error here would only get it made twice.
        if not (failure.transient or failure.findings[0].code == "sync/timeout"):
            raise
        operation = submitted
    if visit.wants_json:
        status = _STATUSES.get(operation.status.outcome, 200)
        return Page("operation", json.operation(operation), status=status)
    if operation.refused:
        sent = {**visit.parameters, "refused": operation.metadata.name}
        return RedirectResponse(form_of(visit.sync.name, action, sent), 303)
    return RedirectResponse(f"/syncs/{visit.sync.name}?done={operation.metadata.name}", 303)


def form_of(sync: str, action: str, sent: Mapping[str, Any]) -> str:
    """The address of the page that asks for this action, filled in as it was sent."""
    typed = {_IN_QUERY.get(name, name): value for name, value in sent.items() if name != "seen"}
    if action != "approve":
        typed.pop("holds", None)
    page = "holds" if action == "approve" else action
    return f"/syncs/{quote(sync, safe='')}/{page}?{urlencode(typed, errors='replace')}"


def _request(action: OperationAction, visit: Visit) -> Request:
    fields = _fields(action, visit)
    if isinstance(fields.get("holds"), str):
        fields["holds"] = fields["holds"].split()
    if "object" in fields:
        fields["object"] = visit.find(fields["object"])
    if "only" in fields:
        fields["only"] = visit.find_all(fields["only"])
    try:
        if isinstance(fields.get("duration"), str):
            parse_duration(fields["duration"])
        return Request.model_validate({**fields, "action": action})
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{first['loc'][0]}: {first['msg']}"
        raise bad_request(message, "Correct it, and send it again.") from None
    except ValueError as error:
        raise bad_request(f"duration: {error}", "Correct it, and send it again.") from None


def _fields(action: OperationAction, visit: Visit) -> dict[str, Any]:
    rule = RULES[action]
    given = {
        name: value.strip() if isinstance(value, str) else value
        for name, value in visit.parameters.items()
    }
    # A misspelt `duration` must not become a suspension without an end.
    if unknown := next((name for name in given if name not in rule.fields), None):
        raise bad_request(f'{action} takes no "{unknown[:100]}"', suggest(unknown, rule.fields))
    amending = given.get(rule.amends) in (True, "true")
    if missing := [name for name in rule.needs(amending) if not given.get(name)]:
        raise bad_request(f"{action} needs: {', '.join(missing)}", "Fill it in, and send it again.")
    return {name: value for name, value in given.items() if value not in ("", None)}
