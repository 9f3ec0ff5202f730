"""Who is asking. Everything is read and done with their credentials, so RBAC decides."""

import hashlib
import hmac
import re
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.model.findings import Failure
from gitopsd.model.resources import OPERATION
from gitopsd.web.guards.limits import RateLimit, address_of
from gitopsd.web.guards.origins import over_tls
from gitopsd.web.guards.refusals import Refusal
from gitopsd.web.responses import Page

SESSION_SECONDS = 12 * 3600
_RECHECK_SECONDS = 30
_VISITORS = 32
# A cookie holds 4 KiB, which an OIDC token with many groups exceeds.
_TOKEN_COOKIES = ("gitopsd-token", "gitopsd-token-rest")
_COOKIE_SIZE = 3800
_TOKEN_SIZE = _COOKIE_SIZE * len(_TOKEN_COOKIES)
_LOCAL_PATH = re.compile(r"/(?!/)[\w/?=&%.:+~-]*", re.ASCII)


@dataclass(frozen=True)
class Visitor:
    api: Api
    namespace: str
    name: str
    may_act: bool
    """Only greys the buttons out; the API server is what refuses."""
    checked: float

    @classmethod
    def of(cls, api: Api, namespace: str) -> "Visitor":
        name = api.whoami()
        return cls(api, namespace, name, api.can("create", OPERATION, namespace), time.monotonic())

    @property
    def outdated(self) -> bool:
        return time.monotonic() - self.checked > _RECHECK_SECONDS


class Sessions(Protocol):
    takes_tokens: bool

    def visitor(self, request: Request) -> Visitor:
        """Raises a Refusal with status 401 for a stranger."""


class TokenSessions:
    """The cookie is the token itself, so any replica can serve any request."""

    takes_tokens = True

    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._namespace = namespace
        self._visitors: OrderedDict[bytes, Visitor] = OrderedDict()
        self._lock = threading.Lock()
        self._strangers = RateLimit("attempts to sign in", per_second=2, burst=20)

    def visitor(self, request: Request) -> Visitor:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = unquote("".join(request.cookies.get(name, "") for name in _TOKEN_COOKIES))
        return self._recognize(request, token.strip())

    def form(self, request: Request, query: Mapping[str, Any]) -> Page:
        request.state.next = query.get("next") or "/"
        return Page("sign-in", {"findings": []}, {"findings": (), "unsent": False})

    def sign_in(self, request: Request, form: Mapping[str, Any]) -> Response:
        # A token that was copied from a terminal may have been wrapped.
        token = "".join(str(form.get("token", "")).split())
        target = request.state.next = str(form.get("next", ""))
        self._recognize(request, token)
        response = RedirectResponse(target if _LOCAL_PATH.fullmatch(target) else "/", 303)
        value = quote(token, safe="")
        for index, name in enumerate(_TOKEN_COOKIES):
            _set_cookie(request, response, name, value[index * _COOKIE_SIZE :][:_COOKIE_SIZE])
        return response

    def sign_out(self, request: Request, form: Mapping[str, Any]) -> Response:
        response = RedirectResponse("/", 303)
        for name in _TOKEN_COOKIES:
            _set_cookie(request, response, name, "")
        return response

    def _recognize(self, request: Request, token: str) -> Visitor:
        if not token:
            hint = "Sign in, or send the header `Authorization: Bearer TOKEN`."
            raise Refusal(401, "web/signed-out", "A Kubernetes token is needed", hint)
        if not re.fullmatch(r"[!-~]+", token) or len(quote(token, safe="")) > _TOKEN_SIZE:
            raise _bad_token(f"A token is at most {_TOKEN_SIZE:,} ASCII characters")
        key = hashlib.sha256(token.encode()).digest()
        visitor = self._visitors.get(key)
        if visitor is None:
            self._strangers.spend(address_of(request))
        if visitor is None or visitor.outdated:
            visitor = self._ask(key, visitor.api if visitor else self._api.with_token(token))
        return visitor

    def _ask(self, key: bytes, api: Api) -> Visitor:
        try:
            visitor = Visitor.of(api, self._namespace)
        except Failure as error:
            with self._lock:
                self._visitors.pop(key, None)
            api.close()
            if isinstance(error, ApiError) and error.status == 401:
                raise _bad_token("The cluster does not accept this token") from None
            raise
        with self._lock:
            self._visitors[key] = visitor
            self._visitors.move_to_end(key)
            if len(self._visitors) > _VISITORS:
                self._visitors.popitem(last=False)[1].api.close()
        return visitor


class LinkSession:
    """One browser, admitted by a link that works once, with the kubeconfig's own rights."""

    takes_tokens = False

    def __init__(self, api: Api, namespace: str) -> None:
        self._visitor = Visitor.of(api, namespace)
        self._code = secrets.token_urlsafe(24)
        self._unused = threading.Lock()
        # Browsers share cookies among ports, and one person may have a page for each cluster.
        self._cookie = f"gitopsd-ui-{secrets.token_hex(4)}"
        self._secret = secrets.token_urlsafe(32)
        self.link = f"/enter?code={self._code}"

    def visitor(self, request: Request) -> Visitor:
        if not self._admitted(request):
            hint = "Open the link that `gitopsd ui` printed."
            raise Refusal(401, "web/signed-out", "This browser has not been let in", hint)
        if self._visitor.outdated:
            self._visitor = Visitor.of(self._visitor.api, self._visitor.namespace)
        return self._visitor

    def enter(self, request: Request, form: Mapping[str, Any]) -> Response:
        response = RedirectResponse("/", 303)
        if self._admitted(request):
            return response
        if not _same(form.get("code", ""), self._code) or not self._unused.acquire(blocking=False):
            hint = "Run `gitopsd ui` again for a new one."
            raise Refusal(401, "web/used-link", "This link is wrong, or has been used", hint)
        response.set_cookie(self._cookie, self._secret, httponly=True, samesite="lax")
        return response

    def _admitted(self, request: Request) -> bool:
        return _same(request.cookies.get(self._cookie, ""), self._secret)


def _same(given: str, secret: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, secret)


def _bad_token(message: str) -> Refusal:
    hint = "It may have expired. Get a new one, and copy all of it."
    return Refusal(401, "web/bad-token", message, hint)


def _set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    age = SESSION_SECONDS if value else 0
    response.set_cookie(name, value, age, httponly=True, samesite="lax", secure=over_tls(request))
