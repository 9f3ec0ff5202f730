"""Puts the routes together, each behind the same checks."""

import json as standard_json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from gitopsd.cluster.api import Api
from gitopsd.model.findings import Failure
from gitopsd.reconcile.controller import Controller
from gitopsd.report import json
from gitopsd.report.metrics import Metrics
from gitopsd.web import actions, openapi
from gitopsd.web.guards.limits import FORM_BYTES, RateLimit, read_body
from gitopsd.web.guards.origins import Origins
from gitopsd.web.guards.refusals import Refusal, status_of
from gitopsd.web.guards.sessions import LinkSession, Sessions, TokenSessions
from gitopsd.web.paging import Pager
from gitopsd.web.rendering import render
from gitopsd.web.responses import Page, json_response, wants_json
from gitopsd.web.routes import ROUTES
from gitopsd.web.signals import Signals
from gitopsd.web.visits import Visit

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # Under `no-referrer`, a form's Origin would be null.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}

Handler = Callable[[Request, Mapping[str, Any]], Page | Response]


def controller_app(
    api: Api, namespace: str, controller: Controller, metrics: Metrics, hosts: Iterable[str]
) -> Starlette:
    """For `run --listen`. Of `api`, the page uses only the server's address."""
    sessions = TokenSessions(api, namespace)
    site = _Site(sessions, Origins(hosts))
    return site.app(
        [
            *Signals(controller, metrics).routes(),
            site.route("GET", "/sign-in", sessions.form),
            site.route("POST", "/sign-in", sessions.sign_in),
            site.route("POST", "/sign-out", sessions.sign_out),
        ]
    )


def local_app(session: LinkSession) -> Starlette:
    """For `ui`."""
    site = _Site(session, Origins())
    return site.app([site.route("GET", "/enter", session.enter)])


class _Site:
    def __init__(self, sessions: Sessions, origins: Origins) -> None:
        self._sessions = sessions
        self._origins = origins
        self._visitors = RateLimit("requests", per_second=20, burst=100)

    def app(self, own_routes: Sequence[Route]) -> Starlette:
        routes = [
            *own_routes,
            *(self.route(r.method, r.path, self._signed_in(r.handler)) for r in ROUTES),
            self.route("GET", "/openapi.json", lambda *_: json_response(openapi.document())),
            *(self.route("GET", f"/static/{f.name}", _file(f)) for f in _STATIC.iterdir()),
        ]
        app = Starlette(routes=routes, exception_handlers={HTTPException: self._no_route})
        # Such a redirect would repeat a Host header that nothing has checked.
        app.router.redirect_slashes = False
        return app

    def route(self, method: str, path: str, handler: Handler) -> Route:
        def answer(request: Request, body: bytes) -> Response:
            return self._respond(request, handler(request, _parameters(request, body)))

        async def endpoint(request: Request) -> Response:
            try:
                self._origins.check(request)
                body = await read_body(request, FORM_BYTES)
                return await run_in_threadpool(answer, request, body)
            except Failure as failure:
                return self._refuse(request, failure)

        return Route(path, endpoint, methods=[method])

    def _signed_in(self, handler: Callable[[Visit], Page | Response]) -> Handler:
        def visit(request: Request, parameters: Mapping[str, Any]) -> Page | Response:
            if request.method == "POST":
                action = request.scope["path"].rpartition("/")[2]
                request.state.next = actions.form_of(
                    request.path_params["name"], action, parameters
                )
            visitor = request.state.visitor = self._sessions.visitor(request)
            self._visitors.spend(visitor.name)
            return handler(Visit(visitor, request.path_params, parameters, wants_json(request)))

        return visit

    def _no_route(self, request: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 404
        message = f"There is no route for {request.method} {request.scope['path'][:200]}"
        refusal = Refusal(status, "web/no-route", message, "/openapi.json lists the routes.")
        return self._refuse(request, refusal)

    def _refuse(self, request: Request, failure: Failure) -> Response:
        status = status_of(failure)
        template = "sign-in" if status == 401 and self._sessions.takes_tokens else "error"
        unsent = request.method == "POST" and "name" in request.path_params
        back = _way_back(request, status)
        values = {"findings": failure.findings, "status": status, "back": back, "unsent": unsent}
        page = Page(template, json.findings(failure.findings), values, status)
        return self._respond(request, page)

    def _respond(self, request: Request, result: Page | Response) -> Response:
        if isinstance(result, Response):
            response = result
        elif wants_json(request):
            response = json_response(result.json, result.status)
        else:
            html = render(
                result.template,
                visitor=getattr(request.state, "visitor", None),
                can_sign_out=self._sessions.takes_tokens,
                here=getattr(request.state, "next", None) or _here(request),
                pager=Pager(request.query_params),
                **result.values,
            )
            response = HTMLResponse(html, result.status)
        for name, value in (_HEADERS | _STATUS_HEADERS.get(response.status_code, {})).items():
            response.headers.setdefault(name, value)
        return response


def _file(path: Path) -> Handler:
    return lambda *_: FileResponse(path, headers={"Cache-Control": "max-age=3600"})


def _way_back(request: Request, status: int) -> str:
    """To the form that was sent, or else one level up: never to the page that was refused."""
    path, name = request.scope["path"], request.path_params.get("name")
    if status == 401 or path == "/":
        return ""
    if not name or status == 404 or path == f"/syncs/{name}":
        return "/"
    return getattr(request.state, "next", "") or f"/syncs/{quote(name)}"


def _here(request: Request) -> str:
    """Where signing in leads back to."""
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}".removesuffix("?") if request.method == "GET" else "/"


def _parameters(request: Request, body: bytes) -> Mapping[str, Any]:
    if request.method != "POST":
        return request.query_params
    if not request.headers.get("content-type", "").startswith("application/json"):
        return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    try:
        parameters = standard_json.loads(body or b"{}")
    except (ValueError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict):
        hint = 'Send one such as {"reason": "maintenance"}.'
        raise Refusal(400, "web/bad-request", "The body is not a JSON object", hint)
    return parameters
