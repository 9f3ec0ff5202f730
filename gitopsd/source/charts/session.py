"""The HTTP requests of one fetch, with limits on their time and size."""

import ssl
import time
import urllib.request
from email.message import Message
from http.client import HTTPException
from typing import NamedTuple
from urllib.error import URLError
from urllib.parse import urljoin, urlsplit

from gitopsd import __version__
from gitopsd.model.findings import Failure, failure
from gitopsd.source.charts.credentials import Login
from gitopsd.source.proxies import bypasses_proxy

ARCHIVE_BYTES = 16 * 2**20
SILENCE_SECONDS = 10
TOTAL_SECONDS = 120
_REDIRECTS = 10


class Answer(NamedTuple):
    status: int
    headers: Message
    content: bytes = b""


class NoTls(Failure):
    """The server speaks plain HTTP."""


class Session:
    """Its methods raise Failure."""

    def __init__(self, login: Login) -> None:
        self.authorization = login.authorization
        self._authorities = login.authorities
        self._deadline = time.monotonic() + TOTAL_SECONDS

    def get(self, url: str, most: int, *, home: str, accept: str = "*/*") -> Answer:
        """Follows redirects. Only the origin of `home` is sent the authorization."""
        for _ in range(_REDIRECTS):
            headers = {"Accept": accept, "User-Agent": f"gitopsd/{__version__}"}
            try:
                if self.authorization and urlsplit(url)[:2] == urlsplit(home)[:2]:
                    headers["Authorization"] = self.authorization
                answer = self._request(url, headers, most)
                if not (300 <= answer.status < 400 and answer.headers["Location"]):
                    return answer
                url = urljoin(url, answer.headers["Location"])
            except (OSError, HTTPException, ValueError) as error:
                raise _unreachable(home, error) from None
        raise _unreachable(home, ValueError("it redirects without end"))

    def _request(self, url: str, headers: dict[str, str], most: int) -> Answer:
        scheme = urlsplit(url).scheme
        if scheme not in ("http", "https"):
            raise ValueError("it points to a URL that is not HTTP")
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler({} if bypasses_proxy(url) else None))
        opener.add_handler(urllib.request.HTTPHandler())
        if scheme == "https":
            opener.add_handler(urllib.request.HTTPSHandler(context=self._trust()))
        request = urllib.request.Request(url, headers=headers)
        with opener.open(request, timeout=SILENCE_SECONDS) as response:
            content = bytearray()
            while response.status == 200 and (part := response.read1(2**20)):
                content += part
                if len(content) > most:
                    message = f"{shown(url)} is larger than the limit of {most >> 20} MiB"
                    raise failure("source/chart-limit", message, "Check the repository's URL.")
                if time.monotonic() > self._deadline:
                    raise TimeoutError(f"it took longer than the limit of {TOTAL_SECONDS} s")
            if response.status == 200 and response.length:
                raise ConnectionError("its answer was cut short")
            return Answer(response.status, response.headers, bytes(content))

    def _trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        try:
            if self._authorities:
                context.load_verify_locations(cadata=self._authorities)
        except (ssl.SSLError, ValueError, TypeError):
            message = "the ca.crt of the chart's Secret holds no certificate"
            raise failure("source/chart-secret", message, "Give it in PEM.") from None
        return context


def content_of(answer: Answer, repository: str, what: str) -> bytes:
    """Raises Failure unless the request succeeded."""
    if answer.status == 200:
        return answer.content
    if answer.status in (401, 403):
        message = f"{repository} refuses access to {what} (HTTP {answer.status})"
        hint = "Check the name, and the credentials in the Secret that secretRef names."
        raise failure("source/chart-refused", message, hint)
    if answer.status == 404:
        raise missing(repository, what, "Check the repository's URL, the name and the version.")
    raise _unreachable(repository, ValueError(f"it answers with HTTP {answer.status}"))


def missing(repository: str, what: str, hint: str) -> Failure:
    return failure("source/chart-missing", f"{repository} does not have {what}", hint)


def shown(url: str) -> str:
    """Without its query, which may be a signature."""
    return url.partition("?")[0][:300]


def _unreachable(url: str, error: Exception) -> Failure:
    cause = error.reason if isinstance(error, URLError) else error
    hint = "Charts that were fetched before keep working."
    if isinstance(cause, ssl.SSLCertVerificationError):
        hint = "Put its CA's certificate under ca.crt in the Secret that secretRef names."
    # A server's first line, which an HTTPException quotes, may be anything.
    why = "its answer is not HTTP" if isinstance(cause, HTTPException) else str(cause)
    found = failure("source/chart-unreachable", f"cannot reach {shown(url)}: {why}", hint)
    no_tls = isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLCertVerificationError)
    return (NoTls if no_tls else Failure)(*found.findings, transient=True)
