"""Who to be at a chart repository: from a Secret with Flux's keys, or from Helm's own files."""

import base64
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import failure

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


@dataclass(frozen=True, repr=False)
class Login:
    authorization: str = ""
    """The value of that header."""
    authorities: str = ""
    """Certificates in PEM, trusted beside the system's."""


def from_secret(repository: str, name: str, secret: Mapping[str, bytes]) -> Login:
    text = {key: value.decode("utf-8-sig", "replace").strip() for key, value in secret.items()}
    if "username" in text or "password" in text:
        authorization = _basic(text.get("username", ""), text.get("password", ""))
    elif text.get("bearerToken", "").isascii() and text.get("bearerToken", "\n").isprintable():
        authorization = f"Bearer {text['bearerToken']}"
    else:
        authorization = _from_docker_config(text.get(".dockerconfigjson", ""), repository)
    login = Login(authorization, text.get("ca.crt") or text.get("caFile", ""))
    if login == Login():
        message = f"Secret {name} holds no credentials for {repository}"
        hint = "Give it username and password, bearerToken, .dockerconfigjson or ca.crt."
        raise failure("source/chart-secret", message, hint)
    return login


def from_helm(repository: str) -> Login:
    """What `helm repo add` or `helm registry login` has stored for this user."""
    home = Path.home() / ("Library/Preferences" if sys.platform == "darwin" else ".config")
    base = Path(os.environ.get("XDG_CONFIG_HOME") or home) / "helm"
    folder = Path(os.environ.get("HELM_CONFIG_HOME") or base)
    with suppress(OSError, ValueError, yaml.YAMLError):
        if repository.startswith("oci://"):
            file = os.environ.get("HELM_REGISTRY_CONFIG") or folder / "registry/config.json"
            return Login(_from_docker_config(Path(file).read_text("utf-8"), repository))
        file = os.environ.get("HELM_REPOSITORY_CONFIG") or folder / "repositories.yaml"
        added = yaml.load(Path(file).read_bytes(), yaml.CBaseLoader)
        for entry in dig(added, "repositories", default=()):
            if str(dig(entry, "url")).rstrip("/") == repository and dig(entry, "password"):
                return Login(_basic(dig(entry, "username"), dig(entry, "password")))
    return Login()


def _from_docker_config(text: str, repository: str) -> str:
    try:
        logins = dig(json.loads(text), "auths")
    except ValueError:
        return ""
    for address, entry in logins.items() if isinstance(logins, dict) else ():
        if _host(address) == _host(repository):
            if encoded := "".join(str(dig(entry, "auth", default="")).split()):
                return f"Basic {encoded}"
            if password := dig(entry, "password"):
                return _basic(dig(entry, "username"), password)
    return ""


def _host(address: str) -> str:
    host = urlsplit(address if "//" in address else f"//{address}").netloc
    return _DOCKER_HUB[0] if host in _DOCKER_HUB else host


def _basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
