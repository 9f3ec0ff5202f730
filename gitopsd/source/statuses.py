"""Posts a commit status to GitHub, GitLab or Gitea."""

import json
import ssl
import urllib.request
from collections.abc import Callable, Mapping
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from gitopsd.model.findings import Failure, failure
from gitopsd.model.resources import CommitStatus, Sync
from gitopsd.model.views import CommitState
from gitopsd.source.credentials import as_text, authorities
from gitopsd.source.proxies import bypasses_proxy
from gitopsd.source.urls import parse_url

_SECONDS = 10
_PROVIDERS = {"github.com": "github", "gitlab.com": "gitlab", "codeberg.org": "gitea"}
_SSH_ALIASES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_STATES = {
    # These two have no state for a commit that was passed over.
    "github": {"superseded": "pending"},
    "gitea": {"superseded": "pending"},
    "gitlab": {"superseded": "canceled", "failure": "failed"},
}
_SCHEMES = {"github": "Bearer", "gitlab": "Bearer", "gitea": "token"}
_HINTS = {
    401: "Check that the token has not expired.",
    403: "The token needs the right to write commit statuses.",
    404: "Check commitStatus.provider and .address, and that the token may see the repository.",
}


class Endpoint(NamedTuple):
    provider: str
    url: str
    """The commit's id goes after it."""


def endpoint(repository: str, settings: CommitStatus) -> Endpoint:
    address = parse_url(settings.address or repository)
    if not address.host:
        raise _unfit("a local repository has no host", "Set commitStatus.address.")
    host = _SSH_ALIASES.get(address.host, address.host)
    provider = settings.provider or _PROVIDERS.get(host)
    if provider is None:
        hint = "Set commitStatus.provider to github, gitlab or gitea."
        raise _unfit(f"it is not known what kind of host {host} is", hint)
    web = address.scheme in ("http", "https")
    port = f":{address.port}" if web and address.port else ""
    origin = f"{address.scheme if web else 'https'}://{f'[{host}]' if ':' in host else host}{port}"
    path = unquote(address.path).strip("/").removesuffix(".git")
    if provider == "gitlab":
        return Endpoint(provider, f"{origin}/api/v4/projects/{quote(path, safe='')}/statuses/")
    parts = quote(path).split("/")
    root = "/".join([origin, *parts[:-2], "api", "v1" if provider == "gitea" else "v3"])
    if host == "github.com" or host.endswith(".ghe.com"):
        root = f"https://api.{host}"
    return Endpoint(provider, f"{root}/repos/{'/'.join(parts[-2:])}/statuses/")


def post(
    sync: Sync, secrets: Callable[[str], Mapping[str, bytes] | None], state: CommitState
) -> None:
    """Raises Failure, in words that hold neither the token nor the host's own text."""
    assert sync.spec.commit_status
    provider, url = endpoint(sync.spec.source.url, sync.spec.commit_status)
    name = sync.spec.commit_status.secret_ref.name
    text = as_text(secrets(name) or {})
    token = (text.get("token") or text.get("bearerToken") or text.get("password", "")).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise _unfit(f"Secret {name} is missing or holds no token", "Put one under `token`.")
    body = {
        "state": _STATES[provider].get(state.state, state.state),
        "context": state.context,
        "description": state.description,
        **({"target_url": state.link} if state.link else {}),
    }
    headers = {
        "Authorization": f"{_SCHEMES[provider]} {token}",
        "Content-Type": "application/json",
        "User-Agent": "gitopsd",
    }
    request = urllib.request.Request(url + state.commit, json.dumps(body).encode(), headers)
    answer = _send(request, authorities(text.get("ca.crt") or text.get("caFile", "")))
    # GitLab refuses `pending` for a status that is pending already.
    if answer >= 300 and (provider, body["state"], answer) != ("gitlab", "pending", 400):
        hint = _HINTS.get(answer, "Check source.url." if answer < 400 else "")
        raise _unfit(f"{urlsplit(url).netloc} answered {answer}", hint)


def _send(request: urllib.request.Request, trusted: str) -> int:
    tls = ssl.create_default_context()
    tls.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    if trusted:
        tls.load_verify_locations(cadata=trusted)
    # With no handler for redirects, which would carry the token to another host.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler(context=tls))
    if not bypasses_proxy(request.full_url):
        opener.add_handler(urllib.request.ProxyHandler())
    host = request.host
    try:
        with opener.open(request, timeout=_SECONDS) as response:
            return int(response.status)
    except OSError as error:
        raise _unfit(f"cannot reach {host}: {getattr(error, 'reason', error)}", "") from None
    except HTTPException:
        raise _unfit(f"{host} did not answer in HTTP", "") from None


def _unfit(problem: str, hint: str) -> Failure:
    return failure("source/commit-status", f"commit statuses cannot be posted: {problem}", hint)
