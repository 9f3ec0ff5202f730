"""The API server's rules for the names of objects, labels and keys."""

import re
from typing import NamedTuple

from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.objects import CONFIG_MAP, NAMESPACE, SECRET, Kind
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import Mismatches
from gitopsd.model.secrets import DATA_KEY

_WORD = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DOMAIN = rf"{_WORD}(?:\.{_WORD})*"
_VALUE = "[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ENDS = "with a letter or digit at each end"


class _Form(NamedTuple):
    pattern: re.Pattern[str]
    longest: int
    characters: str

    def check(self, found: Mismatches, path: FieldPath, text: object, what: str) -> None:
        if isinstance(text, str) and (len(text) > self.longest or not self.pattern.fullmatch(text)):
            hint = f"Use at most {self.longest} {self.characters}."
            found.add(
                "manifest/invalid-name", path, f"has the invalid {what} {found.shown(text)}", hint
            )


_SUBDOMAIN = _Form(re.compile(_DOMAIN), 253, f'lower-case letters, digits, "-" and ".", {_ENDS}')
_DNS_LABEL = _Form(re.compile(_WORD), 63, f'lower-case letters, digits and "-", {_ENDS}')
_SEGMENT = _Form(re.compile(r"(?!\.\.?\Z)[^/%]+"), 1024, 'characters other than "/" and "%"')
_LABEL_VALUE = _Form(re.compile(f"({_VALUE})?"), 63, f'letters, digits, "-", "_" and ".", {_ENDS}')
_LABEL_KEY = _Form(
    re.compile(f"((?=[^/]{{1,253}}/){_DOMAIN}/)?{_VALUE}"),
    317,
    'characters in all: an optional domain and "/", then up to 63 ' + _LABEL_VALUE.characters,
)
_ANNOTATION_KEY = _LABEL_KEY._replace(
    pattern=re.compile(_LABEL_KEY.pattern.pattern, re.IGNORECASE | re.ASCII)
)
_DATA_KEY = _Form(DATA_KEY, 253, 'letters, digits, "-", "_" and "."')

_LOOSE_GROUPS = (
    "rbac.authorization.k8s.io",
    "apiregistration.k8s.io",
    "certificates.k8s.io",
    "openshift.io",
)
_BY_KIND = {
    NAMESPACE: _DNS_LABEL,
    Kind("", "Service"): _DNS_LABEL,
    Kind("", "Event"): _SEGMENT,
    Kind("coordination.k8s.io", "LeaseCandidate"): _SEGMENT,
    Kind("networking.k8s.io", "IPAddress"): _SEGMENT,
    Kind("policy", "PodDisruptionBudget"): _SEGMENT,
    Kind("storage.k8s.io", "CSIDriver"): _SEGMENT,
}


def check_names(found: Mismatches, kind: Kind, body: Json) -> None:
    """Passes over values of the wrong type, which a schema reports."""
    metadata = body["metadata"]
    form = _SEGMENT if kind.group.endswith(_LOOSE_GROUPS) else _BY_KIND.get(kind, _SUBDOMAIN)
    form.check(found, ("metadata", "name"), metadata["name"], "value")
    _DNS_LABEL.check(found, ("metadata", "namespace"), metadata.get("namespace"), "value")
    for key, value in _map(metadata, "labels").items():
        _LABEL_KEY.check(found, ("metadata", "labels", key), key, "key")
        _LABEL_VALUE.check(found, ("metadata", "labels", key), value, "value")
    for key in _map(metadata, "annotations"):
        _ANNOTATION_KEY.check(found, ("metadata", "annotations", key), key, "key")
    if kind in (CONFIG_MAP, SECRET):
        for section in ("data", "stringData", "binaryData"):
            for key in _map(body, section):
                _DATA_KEY.check(found, (section, key), key, "key")


def _map(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}
