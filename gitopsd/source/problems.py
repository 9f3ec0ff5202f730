"""Why a repository could not be read, and what to do about it."""

from collections.abc import Sequence

from gitopsd.model.findings import Failure, failure, nearest
from gitopsd.source.credentials import scan_command
from gitopsd.source.transfer import Answer, Credentials, Request
from gitopsd.source.urls import parse_url, redact


def missing_ref(url: str, ref: str, names: Sequence[str]) -> Failure:
    if not names:
        message = f"{redact(url)} has no commits yet"
        return failure("source/missing-ref", message, "Commit the intent, and push it.")
    wanted = f'no branch, tag or commit "{ref}"' if ref else "no default branch"
    match = nearest(ref, names)
    hint = f'Did you mean "{match}"?' if match else f"Name one of: {', '.join(names[:10])}."
    return failure("source/missing-ref", f"{redact(url)} has {wanted}", hint)


def explain(request: Request, answer: Answer) -> Failure:
    url, address = redact(request.url), parse_url(request.url)
    detail = _without_secrets(answer.detail, request.credentials)
    said = f": {detail}" if detail else ""
    match answer.problem:
        case "missing-ref":
            return missing_ref(request.url, request.ref, answer.names)
        case "untrusted" if address.scheme == "ssh":
            return failure(
                "source/host-key",
                f"the SSH host key of {address.host} is not the one in the Secret's known_hosts",
                "Ask the host's owner whether it changed: someone may be posing as the host. "
                f"If it did, put the output of `{scan_command(address)}` in known_hosts.",
            )
        case "untrusted":
            return failure(
                "source/certificate",
                f"the TLS certificate of {address.host} is not trusted",
                "Put its CA's certificate under ca.crt in the Secret that source.secretRef "
                "names. If it is there, the certificate has expired or is for another name.",
            )
        case "refused":
            return _refused(url, said, request.credentials)
        case "proxy":
            hint = "Put them in HTTPS_PROXY, as http://USER:PASSWORD@HOST:PORT, or add the Git "
            hint += "host to NO_PROXY."
            return failure("source/proxy", f"the proxy to {address.host} wants credentials", hint)
        case "redirect":
            hint = "Set source.url to where the repository is now. Credentials stay with one host."
            return failure("source/redirect", f"{url} leads to another host or to HTTP{said}", hint)
        case "missing-repository":
            hint = "Check source.url. A host also says this where the credentials give no access."
            return failure(
                "source/missing-repository", f"there is no repository at {url}{said}", hint
            )
        case "cache":
            message = f"cannot write the Git cache in {request.cache.parent}{said}"
            hint = "Free some space there, or set XDG_CACHE_HOME to a writable folder."
            return failure("source/cache", message, hint, transient=True)
    hint = f"Check source.url, and that {address.host} is up and can be reached from here."
    return failure("source/unreachable", f"cannot reach {url}{said}", hint, transient=True)


def _refused(url: str, said: str, given: Credentials) -> Failure:
    if given.identity:
        message = f"{url} did not accept the SSH key{said}"
        hint = "Add its public key to the repository. A passphrase goes under `password`."
    elif given.password or given.bearer_token:
        message = f"{url} did not accept the credentials{said}"
        hint = "Check that the token in the Secret has not expired and may read this repository."
    else:
        message = f"{url} asks for credentials, or does not exist"
        hint = "Name a Secret with username and password, or bearerToken, in source.secretRef."
    return failure("source/credentials", message, hint)


def _without_secrets(detail: str, given: Credentials) -> str:
    """A server's own words can end up in it."""
    for secret in filter(None, (given.password, given.bearer_token)):
        detail = detail.replace(secret, "***")
    return " ".join(detail.encode(errors="replace").decode().split())[:300]
