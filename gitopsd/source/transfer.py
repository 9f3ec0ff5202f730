"""One fetch, in a process of its own.

libgit2 keeps trusted CAs and the place of known_hosts for the whole process, and cannot forget
a CA. This module therefore changes those settings freely, and `forks` gives it a new process.
"""

import base64
import hashlib
import re
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import pygit2
from pygit2.enums import ConfigLevel, CredentialType

from gitopsd.source import cache
from gitopsd.source.proxies import bypasses_proxy
from gitopsd.source.refs import full_names, is_commit_id, short_names

Problem = Literal[
    "missing-ref",
    "untrusted",
    "refused",
    "proxy",
    "redirect",
    "missing-repository",
    "unreachable",
    "cache",
]

_ERRORS = (pygit2.GitError, KeyError, OSError, ValueError)
_EVERYTHING = ["+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"]
_NAMES_SHOWN = 1000
_BUSY_SECONDS = 600
_NO_SPACE = re.compile(r"no space left|quota exceeded|file too large", re.IGNORECASE)
_SYMPTOMS: dict[Problem, re.Pattern[str]] = {
    problem: re.compile(pattern, re.IGNORECASE)
    for problem, pattern in dict[Problem, str](
        {
            "redirect": r"cannot redirect",
            "proxy": r"proxy (auth|requires auth)|(status code|from proxy): 407",
            "untrusted": r"certificate",
            "refused": r"status code: 40[13]|authenticat",
            "missing-repository": r"status code: 404|content-type|not found|not exported"
            r"|not appear to be a git",
        }
    ).items()
}
# libgit2 says this, and skips the callback, where a certificate has only host names and the URL
# an IP address, or the reverse. A handshake that is really cut is a "syscall failure".
_NO_NAME_TO_COMPARE = "SSL error: received early EOF"
# libgit2's classes of error that only a connection raises: NET, SSL, SSH and HTTP.
_NETWORK_CLASSES = (12, 16, 23, 34)
# What `openssl x509 -addtrust serverAuth` appends to a certificate.
_TRUSTED_FOR_SERVERS = bytes.fromhex("300c300a06082b06010505070301")


@dataclass(frozen=True, repr=False)
class Credentials:
    username: str = ""
    password: str = ""
    """With an identity, its passphrase."""
    bearer_token: str = ""
    authorities: str = ""
    identity: str = ""
    known_hosts: str = ""

    def cache_name(self, url: str) -> str:
        return hashlib.sha256(repr((url, astuple(self))).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Request:
    url: str
    ref: str
    cache: Path
    timeout: float
    """For a connection, and for each read from it."""
    credentials: Credentials = field(repr=False)


class Answer(NamedTuple):
    id: str = ""
    """Of a commit, or of an annotated tag."""
    problem: Problem | None = None
    detail: str = ""
    names: tuple[str, ...] = ()
    """With a missing ref, those that exist."""


class _Stopped(Exception):
    def __init__(self, problem: Problem, detail: str = "") -> None:
        self.answer = Answer(problem=problem, detail=detail)


class _Callbacks(pygit2.RemoteCallbacks):
    def __init__(self, credentials: Credentials) -> None:
        super().__init__()
        self._given = credentials
        self._tries = 0
        self.trusted = False

    def certificate_check(self, certificate: None, valid: bool, host: bytes) -> bool:
        """pygit2's default lets a wrong SSH host key pass."""
        if not valid:
            raise _Stopped("untrusted")
        self.trusted = True
        return True

    def credentials(
        self, url: str, username_from_url: str | None, allowed_types: CredentialType
    ) -> pygit2.Username | pygit2.UserPass | pygit2.Keypair:
        given = self._given
        if allowed_types & CredentialType.USERNAME:
            return pygit2.Username(given.username)
        # libgit2 asks again and again, which can lock an account. A redirect may cost one try.
        self._tries += 1
        if given.identity:
            if self._tries == 1 and allowed_types & CredentialType.SSH_MEMORY:
                return pygit2.KeypairFromMemory(
                    given.username, None, given.identity, given.password
                )
        elif given.password and self._tries <= 2:
            return pygit2.UserPass(given.username, given.password)
        raise _Stopped("refused")

    def custom_headers(self) -> list[str] | None:
        token = self._given.bearer_token
        return [f"Authorization: Bearer {token}"] if token else None


def fetch(request: Request) -> Answer:
    """Brings the ref's commit into the cache. A cache that fails is rebuilt, once."""
    try:
        with cache.locked(request.cache):
            try:
                return _fetch(request)
            except _ERRORS as error:
                if _NO_SPACE.search(str(error)):
                    cache.expire(request.cache.parent, _BUSY_SECONDS)
                cache.discard(request.cache)
                return _fetch(request)
    except _Stopped as stopped:
        return stopped.answer
    except _ERRORS as error:
        return Answer(problem="cache", detail=str(error))


def _fetch(request: Request) -> Answer:
    for level in (ConfigLevel.SYSTEM, ConfigLevel.XDG, ConfigLevel.GLOBAL):
        pygit2.settings.search_path[level] = ""
    repository = cache.open_cache(request.cache)
    if is_commit_id(request.ref, whole=True) and _holds(repository, request.ref):
        return Answer(request.ref)
    _configure(repository, request)
    remote = repository.remotes.create_anonymous(request.url)
    callbacks = _Callbacks(request.credentials)
    proxy: Literal[True] | None = None if bypasses_proxy(request.url) else True
    try:
        heads = {head.name or "": str(head.oid) for head in remote.list_heads(callbacks, proxy)}
    except _ERRORS as error:
        if _NO_NAME_TO_COMPARE in str(error) and not callbacks.trusted:
            raise _Stopped("untrusted") from None
        raise _stopped_by(error) from None
    name = next((name for name in full_names(request.ref) if name in heads), None)
    if name:
        wanted = heads[name]
        # Under a name of our own: a branch `a` that became `a/b` would clash with its old ref.
        refspecs = [f"+{name}:refs/tips/{hashlib.sha256(name.encode()).hexdigest()[:32]}"]
    else:
        wanted, refspecs = request.ref, _EVERYTHING
    if name or is_commit_id(wanted):
        if not _holds(repository, wanted):
            _download(remote, refspecs, callbacks, proxy)
            with suppress(*_ERRORS):  # It needs space, and the fetch is good without it.
                cache.compact(repository)
        if _holds(repository, wanted):
            return Answer(wanted)
    return Answer(problem="missing-ref", names=tuple(short_names(heads)[:_NAMES_SHOWN]))


def _holds(repository: pygit2.Repository, id: str) -> bool:
    """Raises where the commit is there but damaged."""
    try:
        found = repository.get(id)
        return found is not None and found.peel(pygit2.Commit).tree is not None
    except (pygit2.AmbiguousError, pygit2.InvalidSpecError):
        return False


def _download(
    remote: pygit2.Remote, refspecs: list[str], callbacks: _Callbacks, proxy: Literal[True] | None
) -> None:
    try:
        remote.fetch(refspecs, callbacks=callbacks, proxy=proxy)
    except _ERRORS as error:
        cut = re.search(r"socket|timed out|EOF|connection", str(error), re.IGNORECASE)
        if cut or getattr(error, "error_class", None) in _NETWORK_CLASSES:
            raise _stopped_by(error) from None
        raise


def _stopped_by(error: Exception) -> _Stopped:
    detail = str(error.args[0] if error.args else error).strip()
    problems = (problem for problem, symptom in _SYMPTOMS.items() if symptom.search(detail))
    return _Stopped(next(problems, "unreachable"), detail)


def _configure(repository: pygit2.Repository, request: Request) -> None:
    given, settings = request.credentials, pygit2.settings
    settings.server_connect_timeout = settings.server_timeout = int(request.timeout * 1000)
    settings.homedir = str(request.cache)
    if given.known_hosts:
        _write(request.cache / ".ssh" / "known_hosts", given.known_hosts)
    if given.authorities:
        _write(request.cache / "ca.crt", _as_anchors(given.authorities))
        settings.set_ssl_cert_locations(str(request.cache / "ca.crt"), None)
    # "false" still follows a redirect within the host. libgit2 would send credentials to any.
    redirects = "false" if given.password or given.bearer_token else "initial"
    config = repository.config
    if "http.followRedirects" not in config or config["http.followRedirects"] != redirects:
        config["http.followRedirects"] = redirects


def _as_anchors(authorities: str) -> str:
    """OpenSSL trusts a CA that is no root only with this mark. Flux and curl trust any."""
    anchors = (
        base64.encodebytes(base64.b64decode(certificate) + _TRUSTED_FOR_SERVERS).decode()
        for certificate in re.findall(r"BEGIN CERTIFICATE-----([^-]+)", authorities)
    )
    return "".join(
        f"-----BEGIN TRUSTED CERTIFICATE-----\n{anchor}-----END TRUSTED CERTIFICATE-----\n"
        for anchor in anchors
    )


def _write(file: Path, text: str) -> None:
    """Only when it differs, so that a full disk does not stop a poll."""
    if not file.exists() or file.read_bytes() != text.encode():
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode())
