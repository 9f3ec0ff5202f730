from typing import Annotated, Any, Literal

import pytest
from pydantic import AfterValidator, Field

from gitopsd.intent.loader import Loader
from gitopsd.model.clock import parse_duration
from gitopsd.model.record import Strict
from gitopsd.model.schema.validation import validate
from gitopsd.source.folder import open_folder


class Pool(Strict):
    name: str
    node_selector: dict[str, str] = {}


class Spec(Strict):
    version: str | None = None
    mode: Literal["on", "off", "auto"] = "auto"
    replicas: Annotated[int, Field(ge=2, le=8)] = 2
    surge: int | str = 1
    tag: Annotated[str, Field(pattern="^v[0-9]+$", max_length=5)] = "v1"
    every: Annotated[str, AfterValidator(parse_duration)] = "1s"
    pools: list[Pool] = []
    target: str | Pool = ""
    values: dict[str, Any] = {}


@pytest.fixture
def read(tmp_path):
    """Validates a spec of one line, which is line 5."""

    def run(line):
        text = f"apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\nspec:\n  {line}\n"
        (tmp_path / "a.yaml").write_text(text, encoding="utf-8")
        [document] = Loader().load(*open_folder(tmp_path)).documents
        return validate(Spec, document)

    return run


@pytest.mark.parametrize(
    ("line", "code", "path", "words"),
    [
        ("verison: a", "unknown-field", "verison", 'Did you mean "version"?'),
        ("verison:", "unknown-field", "verison", 'Did you mean "version"?'),
        ("pools: [{name: a, zzz: 1}]", "unknown-field", "pools[0].zzz", "name, nodeSelector"),
        ("pools: [{name: }]", "required", "pools[0].name", "is required"),
        ("pools: [~]", "type", "pools[0]", "must be a map, but is empty"),
        ("pools: {name: a}", "type", "pools", "must be a list"),
        ("version: 570.10", "unquoted", "version", '"570.10"'),
        ("version: 7", "unquoted", "version", '"7"'),
        ("target: {name: y}", "unquoted", "target.name", '"y"'),
        ("mode: on", "unquoted", "mode", '"on"'),
        ("mode: Auto", "enum", "mode", 'on, off, auto, but is "Auto" Did you mean "auto"?'),
        ('replicas: "4"', "type", "replicas", "Remove the quotes"),
        ("replicas: true", "type", "replicas", "a whole number"),
        ("replicas: 1", "range", "replicas", "at least 2"),
        ("replicas: 9", "range", "replicas", "at most 8"),
        ("surge: []", "type", "surge", "a whole number or a string"),
        ("target: {nmae: a, name: b}", "unknown-field", "target.nmae", '"name"'),
        ("tag: x", "pattern", "tag", "^v[0-9]+$"),
        ("tag: v123456", "length", "tag", "at most 5 characters"),
        ("every: soon", "invalid", "every", "a duration such as"),
    ],
)
def test_a_mistake_gives_one_finding_with_its_place_and_fix(read, line, code, path, words):
    value, [finding] = read(line)

    assert value is None
    assert (finding.code, finding.path, finding.line) == (f"schema/{code}", f"spec.{path}", 5)
    assert words in f"{finding.message} {finding.hint}"


def test_an_empty_value_is_absent_except_in_a_free_form_field(read):
    spec, findings = read("{mode: , pools: [{name: a, nodeSelector: {b: }}], values: {c: {d: }}}")

    assert not findings
    assert (spec.mode, spec.pools[0].node_selector) == ("auto", {})
    assert spec.values == {"c": {"d": None}}


@pytest.mark.parametrize("line", ["mode: {}", "replicas: {}", "every: {}", "{{? {} : 1}}"])
def test_a_huge_value_or_key_is_not_repeated(read, line):
    _, [finding] = read(line.format("x" * 50_000))

    assert len(finding.message + finding.hint) < 500
