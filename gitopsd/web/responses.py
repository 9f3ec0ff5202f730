"""What a route answers: one result, as a page or as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import Response

from gitopsd.model.record import Json
from gitopsd.report import json


@dataclass(frozen=True)
class Page:
    template: str
    json: Json
    values: Mapping[str, object] = field(default_factory=dict)
    status: int = 200


def wants_json(request: Request) -> bool:
    accept = request.headers.get("accept", "")
    if "text/html" in accept:
        return False
    sent_json = request.headers.get("content-type", "").startswith("application/json")
    return "json" in accept or sent_json or "authorization" in request.headers


def json_response(document: Json, status: int = 200) -> Response:
    return Response(json.dumps(document) + "\n", status, media_type="application/json")
