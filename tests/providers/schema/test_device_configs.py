"""What a real API server said of each DeviceConfig, we say offline."""

import pytest

from gitopsd.model.fields.paths import parse_path
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.providers.context import Context
from gitopsd.providers.schema import check_schemas, with_defaults
from tests.support import manifest, reference


def by_hand(operator, **spec):
    labels = {VERSION_LABEL: operator}
    return manifest("amd.com/v1alpha1", "DeviceConfig", "case", "gpu", labels=labels, **spec)


def by_definition(operator, spec=None):
    spec = {"operatorVersion": operator, "config": spec}
    return manifest("gitopsd.io/v1alpha1", "AmdGPU", "case", "gpu", spec=spec)


def as_the_server_writes(path):
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in parse_path(path))
    return "".join(steps)[1:]


@pytest.mark.parametrize("write", [by_hand, by_definition])
@pytest.mark.parametrize("case", reference.params("amd/deviceconfigs.jsonl"))
def test_the_verdict_its_fields_and_the_defaults_are_the_servers(expand, case, write):
    spec = {"spec": case["spec"]} if "spec" in case else {}
    objects = expand(write(case["operator"], **spec)).objects

    for crds in ((), reference.crds(f"amd-{case['operator']}")):
        findings = check_schemas(objects, Context(), crds)

        named = {as_the_server_writes(finding.path) for finding in findings}
        if any(finding.code == "schema/unknown-field" for finding in findings):
            # The server stops at unknown fields, where we go on.
            assert named >= set(case["fields"])
        else:
            assert named == set(case["fields"])
        assert (not findings) == case["accepted"]
    if case["accepted"]:
        [desired] = objects
        stored = with_defaults(desired.body, case["operator"]).get("spec")
        assert (stored or {}) == (case["stored"] or {})


def test_a_pattern_that_backtracks_in_python_is_judged_on_a_long_text(judge):
    image = f"registry.example.com/{'a_' * 50_000}a!"

    [finding] = judge(by_hand("v1.3.0", spec={"driver": {"image": image}}))

    assert finding.code == "schema/pattern"
    assert len(finding.message) < 300


@pytest.mark.parametrize(
    ("operator", "refused"), [("v1.3.1", True), ("v1.3.9", True), ("v1.5.0", False), ("v9", False)]
)
def test_a_version_uses_its_minor_series_else_the_newest(judge, operator, refused):
    findings = judge(by_hand(operator, spec={"draDriver": {"enable": True}}))

    message = "spec.draDriver is not a known field in operator v1.3.1; it came with v1.5.0"
    assert [finding.message for finding in findings] == [message] * refused


def test_a_mistake_in_a_pool_is_shown_at_its_line_as_it_was_typed(judge):
    [finding] = judge("""\
        apiVersion: gitopsd.io/v1alpha1
        kind: AmdGPU
        metadata: {name: gpus}
        spec:
          config: {driver: {version: "6.4.1"}}
          pools:
          - name: main
          - name: canary
            config:
              driver:
                version: 31.30
        """)

    assert (finding.code, finding.line, finding.object.name) == ("schema/unquoted", 11, "canary")
    assert '"31.30"' in finding.message
