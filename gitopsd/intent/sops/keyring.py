"""Puts the plaintext in place of the ciphertext in an intent's Secrets."""

import base64
import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import yaml

from gitopsd.intent.sops import formats
from gitopsd.intent.sops.formats import Encrypted, is_ciphertext
from gitopsd.intent.sops.keys import Keys, from_environment
from gitopsd.intent.sops.program import decrypt
from gitopsd.model.documents import Document, Intent
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding
from gitopsd.model.objects import digest
from gitopsd.model.secrets import SECTIONS
from gitopsd.parsing.refusal import Refusal

_OPT_OUT = ("metadata", "annotations", "kustomize.toolkit.fluxcd.io/decrypt")
_Value = str | Encrypted
"""One ciphertext, or a whole file that kustomize has made a Secret's value."""


class Keyring:
    """One Sync's keys, and what they have decrypted. Thread-safe.

    Without a key, each value gets a stand-in that changes with its ciphertext. That is an error
    if the keys are `required`, as for all that writes, and else a warning.
    """

    def __init__(
        self, keys: Callable[[], Keys | None] = from_environment, *, required: bool = False
    ) -> None:
        self._ask = keys
        self._required = required
        self._lock = threading.Lock()
        self._asked = False
        self._keys: Keys | None = None
        self._plain: dict[Encrypted, bytes] = {}
        self._values: dict[Document, Mapping[FieldPath, _Value]] = {}
        self._opened: dict[Document, Document] = {}

    def is_outdated(self) -> bool:
        """Whether the keys have changed since they were last used."""
        return self._asked and self._ask() != self._keys

    def open(self, intent: Intent, files: Sequence[Encrypted]) -> Intent:
        """Raises Failure where the keys cannot be read."""
        with self._lock:
            secrets = (one for one in intent.documents if one.body["kind"] == "Secret")
            known = self._values
            values = self._values = {
                one: known[one] if one in known else dict(_encrypted_values(one)) for one in secrets
            }
            inner = [v for each in values.values() for v in each.values() if type(v) is Encrypted]
            if not files and not any(values.values()):
                return intent
            findings = self._decrypt(list(dict.fromkeys([*files, *inner])))
            plain: dict[_Value, Any] = {file: self._plain.get(file) for file in inner}
            for file in filter(self._plain.__contains__, files):
                plain |= _by_ciphertext(file, self._plain[file])
            opened = {one: self._open(one, each, plain) for one, each in values.items() if each}
            self._opened = opened
            if all(file in self._plain for file in files):
                findings += (found for one in opened for found in _orphans(one, values[one], plain))
        documents = [opened.get(one, one) for one in intent.documents]
        return replace(intent, documents=documents, findings=[*intent.findings, *findings])

    def _decrypt(self, files: Sequence[Encrypted]) -> list[Finding]:
        keys = self._ask()
        known = self._plain if keys == self._keys else {}
        self._asked, self._keys = True, keys
        self._plain = {file: known[file] for file in files if file in known}
        findings: list[Finding] = []
        for file in files:
            if not (keys and keys.are_for(file)):
                findings.append(_no_key(file, self._required))
            elif file not in known:
                try:
                    self._plain[file] = decrypt(file, keys)
                except Refusal as refused:
                    findings += refused.findings
        return findings

    def _open(
        self, secret: Document, values: Mapping[FieldPath, _Value], plain: Mapping[_Value, Any]
    ) -> Document:
        """The same Document as before, where it is equal: later stages cache by identity."""
        body = dict(secret.body)
        for (section, key), value in values.items():
            found = plain.get(value)
            if found is None:
                # JSON, so that it passes for a .dockerconfigjson too.
                text = value if isinstance(value, str) else value.content.decode(errors="replace")
                found = json.dumps({"sops": digest(text)}).encode()
            elif body[str(section)][key] != value and not isinstance(found, bytes):
                found = str(found).encode()  # kustomize has encoded the ciphertext.
            if isinstance(found, bytes):
                found = base64.b64encode(found) if section == "data" else found
                found = found.decode(errors="replace")
            body[str(section)] = {**body[str(section)], key: found}
        earlier = self._opened.get(secret)
        return earlier if earlier and earlier.body == body else Document(body, secret.origin)


def _encrypted_values(secret: Document) -> Iterator[tuple[FieldPath, _Value]]:
    for section in SECTIONS if formats.holds_values(secret.body) else ():
        entries = secret.body.get(section)
        for key, value in entries.items() if isinstance(entries, dict) else ():
            content = _decoded(value) if section == "data" else str(value).encode(errors="replace")
            if is_ciphertext(value):
                yield (section, key), value
            elif formats.is_whole_file(content) and dig(secret.body, *_OPT_OUT) != "disabled":
                yield (section, key), Encrypted(secret.origin.locate((section, key)).file, content)
            elif formats.CIPHERTEXT.match(content):
                yield (section, key), content.decode(errors="replace")


def _decoded(value: Any) -> bytes:
    try:
        return base64.b64decode(str(value))
    except ValueError:
        return b""


def _by_ciphertext(file: Encrypted, plain: bytes) -> dict[_Value, Any]:
    def read(content: bytes) -> Any:
        if file.format == "dotenv":
            lines = content.decode(errors="replace").replace("\r\n", "\n").split("\n")
            return dict(line.partition("=")[::2] for line in lines)
        if file.format == "yaml":
            documents = yaml.load_all(content, yaml.CSafeLoader)
            return [document for document in documents if isinstance(document, dict)]
        return json.loads(content)

    return {} if file.format == "binary" else dict(_pairs(read(file.content), read(plain)))


def _pairs(encrypted: Any, plain: Any) -> Iterator[tuple[_Value, Any]]:
    if isinstance(encrypted, dict) and isinstance(plain, dict):
        for key in encrypted.keys() & plain.keys():
            yield from _pairs(encrypted[key], plain[key])
    elif isinstance(encrypted, list) and isinstance(plain, list):
        for pair in zip(encrypted, plain, strict=False):
            yield from _pairs(*pair)
    elif is_ciphertext(encrypted) and encrypted != plain:
        yield encrypted, plain if isinstance(plain, str | int | float) else str(plain)


def _orphans(
    secret: Document, values: Mapping[FieldPath, _Value], plain: Mapping[_Value, Any]
) -> Iterator[Finding]:
    for path, value in values.items():
        if isinstance(value, str) and value not in plain:
            yield formats.cut_off(secret.origin.locate(path))


def _no_key(file: Encrypted, required: bool) -> Finding:
    message = "this file is encrypted with SOPS, and there is no key to decrypt it"
    hint = "Give the Sync one with `gitopsd init NAME --age-key-file FILE`."
    if not required:
        message += ", so its values are not checked, and new ciphertext counts as a change"
        hint = "To have them compared, set SOPS_AGE_KEY_FILE. A Sync needs spec.decryption."
    return Finding(
        severity="error" if required else "warning",
        code="intent/no-key",
        message=message,
        hint=hint,
        file=file.path,
    )
