"""A chart from an OCI registry."""

import hashlib
import json
import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlencode, urlsplit

from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import failure
from gitopsd.model.helm.spec import ChartRef
from gitopsd.source.charts.session import (
    ARCHIVE_BYTES,
    Answer,
    NoTls,
    Session,
    content_of,
    missing,
)

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_SMALL = 4 * 2**20


def download(ref: ChartRef, session: Session) -> tuple[bytes, set[str]]:
    """The archive, and the digests that name it: its own, and its manifest's."""
    registry = _Registry(ref, session)
    manifest = registry.manifest()
    layers = dig(_json(manifest), "layers")
    digests = (
        str(dig(layer, "digest"))
        for layer in (layers if isinstance(layers, list) else ())
        if dig(layer, "mediaType") in _CHART_LAYERS
    )
    digest = next(digests, "")
    if not re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
        raise missing(ref.repository, f"a Helm chart as {ref}", "That may be a container image.")
    answer = registry.get(f"blobs/{digest}", ARCHIVE_BYTES)
    archive = content_of(answer, ref.repository, f"the archive of {ref}")
    if f"sha256:{hashlib.sha256(archive).hexdigest()}" != digest:
        message = f"the archive of {ref} is not the one that its manifest in {ref.repository} lists"
        raise failure("source/chart-digest", message, "Tell the registry's owner.")
    return archive, {digest.removeprefix("sha256:"), hashlib.sha256(manifest).hexdigest()}


class _Registry:
    def __init__(self, ref: ChartRef, session: Session) -> None:
        parts = urlsplit(ref.repository)
        host = "registry-1.docker.io" if parts.netloc == "docker.io" else parts.netloc
        self._ref = ref
        self._session = session
        self._home = f"https://{host}"
        self._name = f"{parts.path}/{ref.name}".lstrip("/")
        self._asked_for_token = False

    def manifest(self) -> bytes:
        """By digest if there is one, since a tag may have moved."""
        ref = self._ref
        tag = ref.version.replace("+", "_")
        tags = [tag, tag[1:] if tag.startswith("v") else f"v{tag}"]
        for name in [f"sha256:{ref.digest}", *tags] if ref.digest else tags:
            answer = self.get(f"manifests/{name}", _SMALL)
            # Asked for a manifest by an archive's digest, registries answer with any error.
            if answer.status == 200 or (answer.status != 404 and name in tags):
                break
        return content_of(answer, ref.repository, str(ref))

    def get(self, path: str, most: int) -> Answer:
        try:
            url = f"{self._home}/v2/{self._name}/{path}"
            answer = self._session.get(url, most, home=self._home, accept=_MANIFEST)
        except NoTls:
            if not (self._home.startswith("https:") and _is_loopback(self._home)):
                raise
            self._home = self._home.replace("https:", "http:", 1)
            return self.get(path, most)
        challenge = answer.headers["WWW-Authenticate"] or ""
        if answer.status == 401 and challenge.startswith("Bearer") and not self._asked_for_token:
            self._asked_for_token = True
            self._session.authorization = f"Bearer {self._token(challenge)}"
            return self.get(path, most)
        return answer

    def _token(self, challenge: str) -> str:
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        realm = fields.get("realm", "")
        query = {"service": fields.get("service", ""), "scope": f"repository:{self._name}:pull"}
        url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
        # Credentials that came for TLS go nowhere without it.
        is_safe = realm.startswith("https:") or self._home.startswith("http:")
        answer = self._session.get(url, _SMALL, home=realm if is_safe else self._home)
        granted = _json(content_of(answer, self._ref.repository, str(self._ref)))
        return "".join(str(dig(granted, "token") or dig(granted, "access_token")).split())


def _is_loopback(url: str) -> bool:
    """As for Docker, such a registry needs no TLS."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None
