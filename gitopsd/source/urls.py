"""Where a repository is: an HTTP(S) or SSH URL, scp's `git@host:path`, or a local path."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from gitopsd.model.findings import Failure, failure

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_SCP = re.compile(r"(?:([^/]+)@)?(\[[0-9A-Fa-f:]+\]|[^/:@]+):(.*)")
_USER_INFO = re.compile(r"(?<=://).*@|^[^/@:]*:(?!//).*@", re.DOTALL)
_FORMS = "Use https://host/path, ssh://git@host/path, git@host:path or a local path."
_TOKEN_LIKE = re.compile(r"(?:gh[pousr]_|github_pat_|gl[a-z]+-).*|[A-Za-z0-9]{32,}")


class Address(NamedTuple):
    scheme: str
    """`https`, `http`, `ssh`, `git`, or `file` for a local path."""
    host: str
    path: str
    user: str = ""
    port: int | None = None


def check_url(url: str) -> str:
    """The URL as a Sync stores it. A local path becomes absolute."""
    url = url.strip()
    address = parse_url(url)
    if address.scheme == "file":
        return os.path.abspath(Path(address.path))  # noqa: PTH100  A symlink may be repointed.
    scheme = _SCHEME.match(url)
    return address.scheme + url[scheme.end(1) :] if scheme else url


def parse_url(url: str) -> Address:
    if not url or not url.isprintable() or url.startswith("-"):
        raise _invalid(url, "is not a repository's URL")
    if _SCHEME.match(url):
        return _parse_with_scheme(url)
    if not (scp := _SCP.fullmatch(url)):
        return Address("file", "", os.path.expanduser(url))  # noqa: PTH111  Never raises.
    user, host, path = scp.groups(default="")
    if ":" in user:
        raise _embedded_password(url)
    if not path or path.startswith(":") or host in ("http", "https", "ssh"):
        raise _invalid(url, "is not a repository's URL")
    return Address("ssh", host.strip("[]").lower(), path, user)


def redact(url: str) -> str:
    """Without whatever could be a credential: over HTTP, a user name may be a token."""
    url = re.sub(r"\?.*", "?***", url) if "://" in url and "@" not in url.partition("?")[2] else url
    found = _USER_INFO.search(url)
    if not found or (url.lower().startswith(("ssh://", "file://")) and ":" not in found[0]):
        return url
    return f"{url[: found.start()]}***@{url[found.end() :]}"


def same_path(one: str, other: str) -> bool:
    """Whatever the protocol, host and user. Git hosts ignore letter case and `.git`."""
    try:
        return _path(parse_url(one)) == _path(parse_url(other))
    except Failure:
        return False


def _path(address: Address) -> str:
    path = address.path.rstrip("/").removesuffix(".git").strip("/")
    return path.lower() if address.host else path


def _parse_with_scheme(url: str) -> Address:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise _invalid(url, "is not a repository's URL") from None
    if parts.scheme == "file" and parts.netloc in ("", "localhost"):
        return Address("file", "", unquote(parts.path))
    if parts.scheme not in ("https", "http", "ssh", "git"):
        raise _invalid(url, "has a scheme that gitopsd does not support")
    user = unquote(parts.username or "")
    if parts.password is not None or _TOKEN_LIKE.fullmatch(user):
        raise _embedded_password(url)
    try:
        port = parts.port
    except ValueError:
        raise _invalid(url, "has a colon after its host, but no port") from None
    if not parts.hostname or parts.query or parts.fragment:
        raise _invalid(url, "is not a URL to clone from")
    return Address(parts.scheme, parts.hostname, parts.path, user, port)


def _invalid(url: str, problem: str) -> Failure:
    return failure("source/url", f'"{redact(url)}" {problem}', _FORMS)


def _embedded_password(url: str) -> Failure:
    return failure(
        "source/url",
        f'"{redact(url)}" holds a password or token, which all who can read the Sync would see',
        "Take it out of the URL, and put it in the Secret that source.secretRef names.",
    )
