"""A user's own CRD is read as the API server reads it."""

import pytest

from tests.support import KubeError, manifest
from tests.support.manifests import open_crd

TEXT = {"type": "string"}
EITHER = [{"required": ["a"]}, {"required": ["b"]}]
PAIR = {"type": "object", "properties": {"a": TEXT, "b": TEXT}}
TEXTS = {"type": "array", "items": TEXT}

# A schema, and values on both sides of it.
FIELDS = {
    "digits": ({**TEXT, "pattern": r"^\d+$"}, ["12", "12\n", "\u0663"]),
    "word": ({**TEXT, "pattern": r"^[\w.-]+\b"}, ["a.b", "é"]),
    "space": ({**TEXT, "pattern": r"^\S+$"}, ["a\u00a0b", "a b"]),
    "quoted": ({**TEXT, "pattern": r"^\Qa.b\E\<\/$"}, ["a.b</", "axb</"]),
    "braces": ({**TEXT, "pattern": r"^{a}{2}x{,2}$"}, ["{a}}x{,2}", "aax"]),
    "bracket": ({**TEXT, "pattern": r"^[][a&&b~~]+$"}, ["[]&~a", "c"]),
    "posix": ({**TEXT, "pattern": r"(?i)^[[:alpha:]\101]\pL\z"}, ["Aé", "1a"]),
    "short": ({**TEXT, "minLength": 1, "maxLength": 2}, ["éé", "", "abc"]),
    "moment": (
        {**TEXT, "format": "date-time"},
        ["2026-01-02t03:04:05.6+01:00", "2026-02-30T00:00:00Z", "2026-01-02T24:00:00Z", ""],
    ),
    "day": ({**TEXT, "format": "date"}, ["2026-01-02", "20260102"]),
    "bytes": ({**TEXT, "format": "byte"}, ["YQ==", "YQ"]),
    "network": ({**TEXT, "format": "cidr"}, ["192.0.2.1/24", "192.0.2.1"]),
    "ratio": (
        {"type": "number", "minimum": 0, "exclusiveMinimum": True, "maximum": 1},
        [1, 0.5, 0, 1.5, True],
    ),
    "even": ({"type": "integer", "multipleOf": 2, "format": "int32"}, [2**31, 4.0, 3, 2**63, 1e22]),
    "level": ({"type": "integer", "enum": [1, 2]}, [1, 3, True]),
    "port": ({"x-kubernetes-int-or-string": True}, [80, "http", 0.5, False]),
    "few": ({**TEXTS, "maxItems": 1}, [["a"], ["a", "b"], [None], "a"]),
    "set": ({**TEXTS, "x-kubernetes-list-type": "set"}, [["a", "b"], ["a", "a"]]),
    "holes": ({"type": "array", "items": {**TEXT, "nullable": True}}, [[None], [1]]),
    "one": ({**PAIR, "oneOf": EITHER}, [{"a": ""}, {}, {"a": "", "b": ""}]),
    "any": ({**PAIR, "anyOf": EITHER}, [{"a": "", "b": ""}, {}]),
    "all": ({**PAIR, "allOf": EITHER}, [{"a": "", "b": ""}, {"a": ""}]),
    "never": ({**PAIR, "not": EITHER[0]}, [{"b": ""}, {"a": ""}]),
    "filled": ({**PAIR, "minProperties": 1}, [{"a": ""}, {}, {"c": ""}]),
    "open": ({**PAIR, "x-kubernetes-preserve-unknown-fields": True}, [{"c": [1]}, {"a": 1}]),
    "given": (
        {"type": "object", "required": ["a"], "properties": {"a": {**TEXT, "default": "x"}}},
        [{}, {"a": 1}],
    ),
}


def crd_of(**fields):
    crd = open_crd("schemas.example.com", "v1", "Widget", scope="Cluster")
    spec = {"type": "object", "properties": fields}
    schema = {"type": "object", "properties": {"spec": spec}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    return crd


def widget(**spec):
    return manifest("schemas.example.com/v1", "Widget", "w", spec=spec)


@pytest.fixture(scope="module")
def crd(kube):
    crd = crd_of(**{name: schema for name, (schema, _) in FIELDS.items()})
    kube.install_crds([crd])
    yield crd
    kube.delete(crd["kind"], crd["metadata"]["name"])


@pytest.mark.parametrize("name", FIELDS)
def test_each_keyword_gives_the_servers_verdict(kube, crd, judge, name):
    def server_accepts(body):
        try:
            return bool(kube.request("POST", f"{url}?dryRun=All&fieldValidation=Strict", body))
        except KubeError:
            return False

    url = kube.path("Widget")
    bodies = [widget(**{name: value}) for value in FIELDS[name][1]]

    ours = [not judge(body, crds=[crd]) for body in bodies]

    assert ours == [server_accepts(body) for body in bodies]
    assert set(ours) == {True, False}


def test_a_crd_in_the_intent_wins_over_one_that_is_given(judge):
    older, newer = crd_of(size=TEXT), crd_of(size=TEXT, colour=TEXT)

    [finding] = judge(widget(colour="red"), crds=[older])

    assert "widgets.schemas.example.com" in finding.hint
    assert judge(widget(colour="red"), newer, crds=[older]) == []


def test_a_given_crd_wins_over_our_models(judge):
    body = manifest("amd.com/v1alpha1", "DeviceConfig", "d", "gpu", spec={"fromTheFuture": 1})

    assert judge(body) != []
    assert judge(body, crds=[open_crd("amd.com", "v1alpha1", "DeviceConfig")]) == []


@pytest.mark.parametrize(
    "field",
    ["string", {"type": "str"}, {"properties": ["a"]}, {"required": "a"}, {"minimum": "1"}],
)
def test_a_malformed_crd_is_reported_instead_of_its_objects(judge, field):
    findings = judge(widget(size={"a": 1}), crd_of(size=field))

    assert {finding.object.kind for finding in findings} == {"CustomResourceDefinition"}


def test_a_sync_in_the_intent_is_judged_by_its_own_crd(judge):
    spec = {"source": {"url": "https://git.example.com/a"}, "policy": "heel"}

    [finding] = judge(manifest("gitopsd.io/v1alpha1", "Sync", "s", "gitopsd", spec=spec))

    assert finding.hint == 'Did you mean "heal"?'
