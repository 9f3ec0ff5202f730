"""What can be told of a SOPS file without its key."""

import json
import re
from typing import Any, Literal, NamedTuple

import yaml

from gitopsd.model.fields.paths import FieldPath, scalars_of
from gitopsd.model.findings import Finding, Location
from gitopsd.model.secrets import SECTIONS
from gitopsd.parsing.texts import SOPS_MARK

Format = Literal["yaml", "json", "dotenv", "binary"]

CIPHERTEXT = re.compile(re.escape(SOPS_MARK).encode() + rb"data:[^,]*,iv:")
_DOTENV = re.compile(rb"^sops_mac=", re.MULTILINE)
_DOTENV_METADATA = re.compile(rb"^sops_.*\n?", re.MULTILINE)
_METADATA = re.compile(rb"""\b(?:sops_)?mac["']?\s*[:=]\s*["']?""" + re.escape(SOPS_MARK).encode())
_OFFLINE = re.compile(
    r"age|pgp|key_groups|shamir_threshold|lastmodified|mac|mac_only_encrypted|version"
    r"|(un)?encrypted_(suffix|regex)"
)
_DOTENV_SOURCE = re.compile(rb"sops_(?:key_groups__list_\d+__map_)?(\w*?)(?:__|=)")


class Encrypted(NamedTuple):
    """A whole file, as SOPS wrote it."""

    path: str
    content: bytes

    @property
    def format(self) -> Format:
        if _DOTENV.search(self.content):
            return "dotenv"
        try:
            keys = set(json.loads(self.content))
        except (ValueError, TypeError, RecursionError):
            return "yaml"
        return "binary" if keys == {"data", "sops"} and not self.path.endswith(".json") else "json"

    def offline(self) -> bytes:
        """Without the metadata that would send sops to a KMS or Vault of the author's choice.

        Raises ValueError, RecursionError or YAMLError.
        """
        if self.format == "dotenv":
            return _DOTENV_METADATA.sub(_offline_line, self.content.replace(b"\r\n", b"\n"))
        if self.format != "yaml":
            body = json.loads(self.content)
            return json.dumps({**body, "sops": _offline_value(body.get("sops"))}).encode()
        # As nodes, so that each value keeps the spelling that the MAC covers.
        documents = list(yaml.compose_all(self.content, yaml.CSafeLoader))
        documents = [one for one in documents if isinstance(one, yaml.MappingNode)]
        for document in documents:
            metadata = [value for key, value in document.value if key.value == "sops"]
            if not metadata and document is documents[0]:
                raise ValueError("it has no metadata")
            for node in metadata:
                _keep_offline(node)
        return str(yaml.serialize_all(documents, Dumper=yaml.CSafeDumper)).encode()


def is_whole_file(content: bytes) -> bool:
    return _METADATA.search(content) is not None


def without_metadata(dotenv: bytes) -> bytes:
    """Or kustomize would make a key of each of its lines."""
    return _DOTENV_METADATA.sub(b"", dotenv) if _DOTENV.search(dotenv) else dotenv


def is_ciphertext(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(SOPS_MARK)


def holds_values(body: Any) -> bool:
    return isinstance(body, dict) and (body.get("apiVersion"), body.get("kind")) == ("v1", "Secret")


def misplaced(body: Any) -> FieldPath | None:
    """The first ciphertext that is no value of a Secret. Its plaintext would show in plans."""
    allowed = ("sops", *SECTIONS) if holds_values(body) else ("sops",)
    found = (path for path, value in scalars_of(body) if SOPS_MARK in str(value))
    return next((path for path in found if path[0] not in allowed), None)


def encrypted(where: Location) -> Finding:
    return Finding(
        code="intent/encrypted",
        message="this is encrypted with SOPS, and gitopsd decrypts only the values of a Secret",
        hint="Keep it in a Secret, encrypted with --encrypted-regex '^(data|stringData)$'.",
        file=where.file,
        line=where.line,
    )


def cut_off(where: Location) -> Finding:
    return Finding(
        code="intent/encrypted",
        message="this value is encrypted with SOPS, but its file lacks the metadata that opens it",
        hint="Commit the whole file as sops wrote it.",
        file=where.file,
        line=where.line,
    )


def _offline_line(line: re.Match[bytes]) -> bytes:
    source = _DOTENV_SOURCE.match(line[0])
    return line[0] if source and _OFFLINE.fullmatch(source[1].decode()) else b""


def _offline_value(metadata: Any) -> dict[str, Any]:
    if not isinstance(metadata, dict):
        raise ValueError("it has no metadata")
    kept = {key: value for key, value in metadata.items() if _OFFLINE.fullmatch(key)}
    if isinstance(groups := kept.get("key_groups"), list):
        kept["key_groups"] = [_offline_value(group) for group in groups]
    return kept


def _keep_offline(metadata: yaml.Node) -> None:
    if not isinstance(metadata, yaml.MappingNode):
        raise ValueError("it has no metadata")
    metadata.value = [pair for pair in metadata.value if _OFFLINE.fullmatch(str(pair[0].value))]
    for key, value in metadata.value:
        if key.value == "key_groups" and isinstance(value, yaml.SequenceNode):
            for group in value.value:
                _keep_offline(group)
