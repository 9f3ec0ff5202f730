"""Keeps other sites from reading or driving the page through a visitor's browser."""

import re
from collections.abc import Iterable

from starlette.requests import Request

from gitopsd.model.findings import failure
from gitopsd.web.guards.refusals import Refusal

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Origins:
    def __init__(self, hosts: Iterable[str] = ()) -> None:
        self._hosts = {*_LOOPBACK, *map(_allowed, hosts)}

    def check(self, request: Request) -> None:
        host = request.headers.get("host", "").lower()
        name = _name(host)
        # A name can be pointed at this server by anyone; its own address cannot.
        own_address = request.scope["server"][0].removeprefix("::ffff:")
        if name != own_address and name not in self._hosts:
            message = f'This server does not answer for the host "{host[:100]}"'
            hint = "If the name is yours, give it to `gitopsd run` with --allowed-host."
            raise Refusal(421, "web/unknown-host", message, hint)
        if _from_elsewhere(request, host):
            hint = "Open the page itself. A proxy in front of it must pass the Host header on."
            raise Refusal(403, "web/other-origin", "The request came from another site", hint)


def over_tls(request: Request) -> bool:
    """TLS ends at a proxy, so the browser's word or the proxy's is all there is."""
    claims = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
    return any(claim.startswith("https") for claim in claims)


def _from_elsewhere(request: Request, host: str) -> bool:
    headers = request.headers
    if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return True
    # A link in a chat or an alert may open the page: no GET changes the cluster.
    followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link


def _name(host: str) -> str | None:
    match = _HOST.fullmatch(host)
    return (match[1] or match[2]) if match else None


def _allowed(host: str) -> str:
    name = _name(host.lower()) or _name(f"[{host.lower()}]")
    if name is None:
        hint = "Give --allowed-host a whole name and no scheme, such as gitopsd.example.com."
        raise failure("web/bad-address", f'"{host}" is not a host name', hint)
    return name
