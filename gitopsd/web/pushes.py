"""The push webhooks of GitHub, GitLab and Gitea: who signed one, and what it announces."""

import base64
import binascii
import hmac
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote_to_bytes

from gitopsd.model.fields.paths import dig
from gitopsd.model.resources import Source
from gitopsd.source.refs import full_names
from gitopsd.source.urls import same_path
from gitopsd.web.guards.refusals import Refusal

# Gitea sends GitHub's event header beside its own.
_PUSH_EVENTS = ("push", "Push Hook", "Tag Push Hook", "System Hook")
_URL_KEYS = ("clone_url", "ssh_url", "git_http_url", "git_ssh_url")
_REPLAY_SECONDS = 300


@dataclass(frozen=True)
class Push:
    urls: tuple[str, ...]
    ref: str
    default_branch: str

    def moves(self, source: Source) -> bool:
        """The host is not compared: a Sync may know it by a Service's name, or an SSH alias."""
        names = full_names(source.ref)
        is_default = self.ref == f"refs/heads/{self.default_branch}"
        tracked = self.ref in names or ("HEAD" in names and is_default)
        return tracked and any(same_path(url, source.url) for url in self.urls)


@dataclass(frozen=True)
class Delivery:
    headers: Mapping[str, str]
    body: bytes

    def signed_with(self, secret: bytes) -> bool:
        if "x-gitea-signature" in self.headers:
            # Gitea signs the JSON, also where it sends it inside a form.
            return self._carries("x-gitea-signature", _hex_mac(secret, self._json))
        if "x-hub-signature-256" in self.headers:
            return self._carries("x-hub-signature-256", b"sha256=" + _hex_mac(secret, self.body))
        if secret.startswith(b"whsec_") and "webhook-signature" in self.headers:
            return self._has_gitlab_signature(secret.removeprefix(b"whsec_"))
        return self._carries("x-gitlab-token", secret)

    def push(self) -> Push | None:
        """None for any other event, such as a ping."""
        event = self.headers.get("x-gitlab-event") or self.headers.get("x-github-event")
        if event not in _PUSH_EVENTS:
            return None
        try:
            payload = json.loads(self._json)
        except (ValueError, RecursionError):
            payload = None
        # A GitLab instance's own hook has one name for all its events.
        if event == "System Hook" and _text(payload, "event_name") not in ("push", "tag_push"):
            return None
        holder = "project" if "x-gitlab-event" in self.headers else "repository"
        urls = tuple(url for key in _URL_KEYS if (url := _text(payload, holder, key)))
        if not urls or not _text(payload, "ref"):
            message = "The body is not a push event with a ref and a repository's URL"
            raise Refusal(400, "webhook/bad-payload", message, "Send the Git host's own JSON.")
        return Push(urls, _text(payload, "ref"), _text(payload, holder, "default_branch"))

    @cached_property
    def _json(self) -> bytes:
        if self.body.startswith(b"payload="):
            return unquote_to_bytes(self.body.removeprefix(b"payload=").replace(b"+", b" "))
        return self.body

    def _header(self, name: str) -> bytes:
        return self.headers.get(name, "").encode("latin-1")

    def _carries(self, name: str, expected: bytes) -> bool:
        return hmac.compare_digest(self._header(name), expected)

    def _has_gitlab_signature(self, encoded_key: bytes) -> bool:
        """GitLab's signing token, which follows the Standard Webhooks specification."""
        sent = self._header("webhook-timestamp")
        try:
            key, age = base64.b64decode(encoded_key), time.time() - float(sent)
        except (binascii.Error, ValueError):
            return False
        signed = b".".join((self._header("webhook-id"), sent, self.body))
        expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
        given = self._header("webhook-signature").split()
        valid = any(hmac.compare_digest(signature, expected) for signature in given)
        return bool(key) and valid and abs(age) <= _REPLAY_SECONDS


def _hex_mac(secret: bytes, content: bytes) -> bytes:
    return hmac.digest(secret, content, "sha256").hex().encode()


def _text(payload: object, *path: str) -> str:
    value = dig(payload, *path)
    return value if isinstance(value, str) else ""
