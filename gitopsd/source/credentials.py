"""A Secret with the keys that Flux uses, as what a transfer needs."""

import re
import ssl
from collections.abc import Mapping

from gitopsd.model.findings import Failure, failure
from gitopsd.source.transfer import Credentials
from gitopsd.source.urls import Address

_HOST_KEY = re.compile(r"(@\S+\s+)?([^#\s]\S*)\s+((?:ssh|ecdsa)-\S+)\s+([A-Za-z0-9+/=]{20,})")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def as_text(secret: Mapping[str, bytes]) -> dict[str, str]:
    """A value that was read from a file usually ends in a line break, which is no part of it."""
    return {
        key: value.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip("\n")
        for key, value in secret.items()
    }


def read_credentials(address: Address, secret: Mapping[str, bytes]) -> Credentials:
    text = as_text(secret)
    for key in ("username", "password", "bearerToken"):
        if not text.get(key, "").isprintable():
            raise _unfit(
                f"its {key} holds a line break or a control character", "Keep it on one line."
            )
    return _for_ssh(address, text) if address.scheme == "ssh" else _for_http(address, text)


def scan_command(address: Address) -> str:
    return f"ssh-keyscan {f'-p {address.port} ' if address.port else ''}{address.host}"


def _for_http(address: Address, text: Mapping[str, str]) -> Credentials:
    password, token = text.get("password", ""), text.get("bearerToken", "")
    if password and token:
        raise _unfit("it has both a password and a bearerToken", "Keep one of them.")
    if "identity" in text:
        hint = "Use the repository's SSH URL, or a Secret with username and password."
        if not token and not text.get("username"):
            raise _unfit(f"it holds an SSH key, but the URL is {address.scheme}", hint)
    if text.keys() & {"tls.crt", "githubAppID"} and not (password or token):
        hint = "Use a token as password or bearerToken, or an SSH key."
        raise _unfit("client certificates and GitHub Apps are not supported", hint)
    return Credentials(
        username=text.get("username") or address.user or "git",
        password=password,
        bearer_token=token,
        authorities=authorities(text.get("ca.crt") or text.get("caFile", "")),
    )


def _for_ssh(address: Address, text: Mapping[str, str]) -> Credentials:
    known_hosts = _known_hosts(text.get("known_hosts", ""))
    if "PRIVATE KEY-----" not in text.get("identity", ""):
        hint = "Put the private key, not the .pub file, in the Secret that source.secretRef names."
        raise _unfit("SSH needs a private key under `identity`", hint)
    if not known_hosts:
        hint = f"Add the output of `{scan_command(address)}`, once you have checked it."
        raise _unfit(f"SSH needs the key of {address.host} under `known_hosts`", hint)
    return Credentials(
        username=address.user or text.get("username") or "git",
        password=text.get("password", ""),
        identity=text["identity"].strip() + "\n",
        known_hosts=known_hosts,
    )


def _known_hosts(text: str) -> str:
    """libssh2 knows no `@revoked`, and gives up on a file at its first odd line."""
    matches = (_HOST_KEY.match(line.strip()) for line in text.splitlines())
    entries = [match.groups(default="") for match in matches if match]
    revoked = {key for marker, _, _, key in entries if marker.startswith("@revoked")}
    return "".join(
        f"{hosts} {kind} {key}\n"
        for marker, hosts, kind, key in entries
        if not marker and key not in revoked
    )


def authorities(text: str) -> str:
    """The certificates in a `ca.crt`, as PEM."""
    certificates = "\n".join(_CERTIFICATE.findall(text))
    if text:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates)
        except (ssl.SSLError, ValueError):
            hint = (
                "Give the CA's certificate in PEM, which starts with -----BEGIN CERTIFICATE-----."
            )
            raise _unfit("its ca.crt holds no certificate", hint) from None
    return certificates


def _unfit(problem: str, hint: str) -> Failure:
    return failure("source/secret", f"the Git Secret does not fit: {problem}", hint)
