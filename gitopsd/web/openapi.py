"""The OpenAPI document, made from the routes and the models."""

import re
from functools import cache

from pydantic.json_schema import models_json_schema

from gitopsd import __version__
from gitopsd.model import plan, resources
from gitopsd.model.health import ObjectHealth
from gitopsd.model.record import Json
from gitopsd.model.verdict import WORST_FIRST
from gitopsd.web.actions import RULES, WAIT_SECONDS
from gitopsd.web.routes import ROUTES, Endpoint

_PARAMETERS = {
    "name": "The Sync's name.",
    "operation": "The Operation's name.",
    "q": "Only entries in which each of these words occurs.",
    "hold": "The id of a hold, to see what it would do to each node.",
    "since": "How far `history` reaches back, such as 7d. Default: 24h; 7d for /drift.",
    "format": "csv or markdown, to download it.",
    "to": "A commit that the Sync applied before. Default: the last healthy one.",
    "only": "An object to heal, as KIND/NAMESPACE/NAME. Nothing else is written.",
    "object": "KIND/NAME or KIND/NAMESPACE/NAME.",
}
_TEXT, _FLAG, _COUNT = ({"type": name} for name in ("string", "boolean", "integer"))
_MAYBE_TEXT = {"type": ["string", "null"]}


@cache
def document() -> Json:
    schemas = _schemas()
    paths: Json = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "gitopsd", "version": __version__},
        "security": [{"token": []}],
        "paths": paths | _signals(),
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Endpoint, schemas: Json) -> Json:
    places = [(name, "path") for name in re.findall(r"{(\w+)}", route.path)]
    places += [(name, "query") for name in route.query]
    responses = {
        "200": _answer(route.summary, route.result),
        "default": _answer("A refusal, or a failure", "Findings"),
    }
    parameters = [
        {
            "name": name,
            "in": place,
            "required": place == "path",
            "description": _PARAMETERS[name],
            "schema": _TEXT,
        }
        for name, place in places
    ]
    operation: Json = {"summary": route.summary, "parameters": parameters, "responses": responses}
    if route.method == "POST":
        operation["requestBody"] = _json(_request(route.path.rpartition("/")[2], schemas))
        responses["202"] = _answer(f"Not finished within {WAIT_SECONDS} s", "Operation")
        either = {"anyOf": [_ref("Operation"), _ref("Findings")]}
        responses["409"] = {"description": "It failed, or was not possible", **_json(either)}
    return operation


def _request(action: str, schemas: Json) -> Json:
    [rule] = (rule for name, rule in RULES.items() if name == action)
    fields = schemas["Request"]["properties"] | {"object": {"anyOf": [_TEXT, _ref("ObjectRef")]}}
    fields["only"] = {"type": "array", "items": _TEXT}
    return {
        "type": "object",
        "properties": {name: fields[name] for name in rule.fields},
        "required": list(rule.needs(bool(rule.amends))),
        "additionalProperties": False,
    }


def _signals() -> Json:
    def route(method: str, summary: str, answers: dict[str, str]) -> Json:
        responses = {status: {"description": text} for status, text in answers.items()}
        return {method: {"summary": summary, "security": [], "responses": responses}}

    pushed = {"202": "Fetching", "200": "Signed, but for no Sync", "401": "Not signed"}
    return {
        "/healthz": route("get", "Whether the controller runs", {"200": "Yes", "503": "No"}),
        "/readyz": route("get", "Whether it watches the Syncs", {"200": "Yes", "503": "No"}),
        "/metrics": route("get", "Metrics", {"200": "Prometheus's text format"}),
        "/webhook": route("post", "A push event of GitHub, GitLab or Gitea", pushed),
    }


def _schemas() -> Json:
    models = (plan.Plan, ObjectHealth, resources.Request, resources.SyncStatus)
    _, generated = models_json_schema(
        [(model, "serialization") for model in models], ref_template=_ref("{model}")["$ref"]
    )
    schemas = generated["$defs"]
    del schemas["SyncStatus"]
    schemas["Plan"]["properties"]["holds"] = _list("HeldObject")
    schemas["Plan"]["properties"]["verdict"] = {"type": "string", "enum": list(WORST_FIRST)}
    schemas["Plan"]["properties"]["seen"] = schemas["Request"]["properties"]["seen"]
    return {**schemas, **_results()}


def _results() -> Json:
    """The keys that every answer has. Later releases may add others."""
    return {
        "Findings": _object(findings=_list("Finding")),
        "HeldObject": _object(
            id=_TEXT, object=_ref("ObjectRef"), reasons={"type": "array", "items": _TEXT}
        ),
        "Syncs": _object(syncs=_list("Sync")),
        "Sync": _object(
            name=_TEXT,
            ready=_FLAG,
            health=_TEXT,
            revision=_TEXT,
            atTip=_FLAG,
            tip=_maybe("Commit"),
            suspended=_FLAG,
            suspension=_maybe("Control"),
            pin=_maybe("Pin"),
            acks=_list("Ack"),
            holds=_list("HeldObject"),
            drifts=_list("Drift"),
            unhealthy=_list("ObjectHealth"),
            findings=_list("Finding"),
            holder=_MAYBE_TEXT,
            observedAt=_MAYBE_TEXT,
            nextCommand=_MAYBE_TEXT,
        ),
        "Objects": _object(objects=_list("ObjectHealth")),
        "Fleet": _object(nodes=_list("FleetNode")),
        "FleetNode": _object(
            name=_TEXT, pool=_TEXT, state=_TEXT, driver=_TEXT, gpus=_COUNT, jobs=_list("LostPod")
        ),
        "Holds": _object(holds=_list("Hold")),
        "Drifts": _object(drifts=_list("Drift"), history=_list("Drift"), recorded=_FLAG),
        "Review": _object(
            drifts=_list("Drift"), rows={"type": "array"}, notCompared={"type": "array"}
        ),
        "Patch": _object(patch=_TEXT),
        "History": _object(operations=_list("Operation")),
        "Operation": _object(
            name=_TEXT,
            action=_TEXT,
            by=_TEXT,
            reason=_TEXT,
            revision=_TEXT,
            outcome=_TEXT,
            message=_TEXT,
            time=_MAYBE_TEXT,
            changes=_list("Change"),
            changeCount=_COUNT,
            holds=_list("HeldObject"),
            findings=_list("Finding"),
        ),
    }


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(name: str) -> Json:
    return {"type": "array", "items": _ref(name)}


def _maybe(name: str) -> Json:
    return {"anyOf": [_ref(name), {"type": "null"}]}


def _json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _answer(description: str, schema: str) -> Json:
    return {"description": description, **_json(_ref(schema))}
