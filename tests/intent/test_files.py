"""Files as people save them, and as they get them wrong."""

import json
import os
import subprocess
import sys

import pytest

from gitopsd.intent.files import parse_file
from tests.support import config_map

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
CLEAN = HEAD + "data:\n  text: |\n    é 🎉\n    ---\n  mode: safe\n"
BODY = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "a"},
    "data": {"text": "é 🎉\n---\n", "mode": "safe"},
}
SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "BOM": "\ufeff" + CLEAN,
    "joined with its BOM": "# first\n---\n\ufeff" + CLEAN,
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "no last line break": CLEAN.rstrip(),
    "empty documents": f"---\n# nothing\n---\n--- # here\n{CLEAN}...\n---\nnull\n---",
    "a directive": f"%YAML 1.2\n---\n{CLEAN}",
    "merge keys": CLEAN.replace("  mode: safe", "  <<: [&a {mode: safe}, *a, {mode: fast}]"),
    "JSON with tabs": json.dumps(BODY, indent="\t"),
    "JSON with a BOM": "\ufeff" + json.dumps(BODY, ensure_ascii=False),
    "a List": json.dumps({"apiVersion": "v1", "kind": "List", "items": [BODY]}),
    "the API's list": json.dumps(
        {
            "apiVersion": "v1",
            "kind": "ConfigMapList",
            "items": [{"metadata": BODY["metadata"], "data": BODY["data"]}],
        }
    ),
}


def parsed(content, name="a.yaml"):
    return parse_file(name, content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_saved_gives_the_clean_files_result(way):
    file = parsed(SAVED[way])

    assert ([document.body for _, document in file.documents], file.findings) == ([BODY], [])


def test_json_objects_one_after_another_keep_their_lines():
    text = "\n".join(json.dumps(config_map(name, x="\x7f\u2028"), indent=1) for name in "ab")

    _, second = parsed(text, "a.json").documents[1]

    assert second.body["data"] == {"x": "\x7f\u2028"}
    assert text.split("\n")[second.origin.locate(("metadata", "name")).line - 1].endswith('"b"')


def test_a_kind_that_only_ends_in_list_is_an_object():
    [(id, _)] = parsed(HEAD.replace("ConfigMap", "AllowList") + "items: [a]\n").documents

    assert id.kind == "AllowList"


def test_a_value_knows_its_line_through_lists_and_anchors():
    text = (
        "# 1\n---\nkind: List\nitems:\n- apiVersion: v1\n  kind: A\n  metadata: {name: a}\n"
        "  base: &base\n    x: 1\n  env:\n  - one\n  - <<: *base\n    z: 2\n"
    )
    [(_, document)] = parsed(text).documents

    paths = [(), ("env", 0), ("env", 1, "z"), ("env", 1, "x"), ("env", 7), ("metadata", "gone")]
    assert [document.origin.locate(path).line for path in paths] == [5, 11, 13, 9, 10, 7]


@pytest.mark.parametrize(
    ("content", "code", "line", "words"),
    [
        (HEAD + "data:\n\tmode: safe\n", "intent/syntax", 6, "tab"),
        (HEAD + 'data:\n  a: "open\n  b: c\n', "intent/syntax", 6, "Close the quote"),
        (HEAD + "data:\n  a: b: c\n", "intent/syntax", 6, "quote"),
        (HEAD + "data:\n  a: b\n c: d\n", "intent/syntax", 7, "Line it up"),
        (HEAD + "data: [a,\n  b\nc: d\n", "intent/syntax", 5, "Close the bracket"),
        (HEAD + "data: \x1b[0m\n", "intent/syntax", 5, "control character"),
        (HEAD + "data:\n  a:\xa0b\n  c: d\n", "intent/syntax", 7, "non-breaking space"),
        ("```yaml\n" + HEAD + "```\n", "intent/syntax", 1, "Markdown"),
        (HEAD + "data: &a [*a]\n", "intent/syntax", 5, "alias"),
        (HEAD + "data: {[a]: b}\n", "intent/syntax", 5, "key"),
        (HEAD + "data:\n  a: b\n  'a': c\n", "intent/duplicate-key", 7, '"a"'),
        (HEAD + "data:\n  a: {{ .Values.a }}\n", "intent/template", 6, "helm template"),
        ("{{- if .Values.on }}\n" + HEAD + "{{- end }}\n", "intent/template", 1, "helm template"),
        (HEAD + "<<<<<<< HEAD\na: b\n=======\n>>>>>>> b\n", "intent/merge-conflict", 5, "merge"),
        (HEAD.encode() + b"# caf\xe9\n", "intent/encoding", 5, "UTF-8"),
        (HEAD + "  annotations:\n    helm.sh/hook: pre-delete\n", "intent/helm-hook", 6, "hooks"),
        (HEAD.replace("name: a", "name: 1.10"), "intent/identity", 4, '"1.10"'),
        (HEAD + "  namespace: no\n", "intent/identity", 5, '"no"'),
        (HEAD.replace("name", "generateName"), "intent/identity", 3, "generateName"),
        (HEAD.replace("apiVersion", "apiversion"), "intent/identity", 1, '"apiversion"'),
        ("replicas: 3\n", "intent/not-an-object", 1, "move the file"),
        ("- a\n", "intent/not-an-object", 1, "kind: List"),
        ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "intent/lfs-pointer", 1, "LFS"),
        (HEAD + "data: {a: 'ENC[AES256_GCM,data:x]'}\nsops: {}\n", "intent/encrypted", 5, "SOPS"),
    ],
)
def test_a_mistake_gets_its_line_its_cause_and_a_fix(content, code, line, words):
    [finding] = parsed(content).findings

    assert (finding.code, finding.file, finding.line) == (code, "a.yaml", line)
    assert words in f"{finding.message} {finding.hint}"
    assert finding.hint


@pytest.mark.parametrize(("text", "line"), [('{\n"a": 1,\n// why\n}', 3), ('// why\n{"a": 1}', 1)])
def test_broken_json_is_called_json(text, line):
    [finding] = parsed(text, "a.JSON").findings

    assert (finding.line, finding.message[:12]) == (line, "invalid JSON")


def test_text_is_printed_as_utf8_whatever_the_locale(repo):
    repo.write({"a.yaml": HEAD + "data: {name: Zoë 🚀}\n"})
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    command = [sys.executable, "-m", "gitopsd", "render", repo.path, "-o", "json"]
    done = subprocess.run(command, env=env, capture_output=True)

    assert json.loads(done.stdout)["items"][0]["data"] == {"name": "Zoë 🚀"}


def test_one_broken_document_hides_neither_the_next_ones_errors_nor_the_good_ones():
    file = parsed(f"a: [\n---\n{HEAD}---\na: b: c\n")

    assert [finding.line for finding in file.findings] == [1, 8]
    assert len(file.documents) == 1


@pytest.mark.parametrize(
    "value",
    ["*hunter2", "!hunter2 x", "!hunter2!a x", '"hunter2', "hunter2: x", "@hunter2", "{{hunter2}}"],
)
def test_no_error_quotes_a_secrets_value(value):
    file = parsed(HEAD.replace("ConfigMap", "Secret") + f"stringData:\n  password: {value}\n")

    assert file.findings
    assert "hunter2" not in str(file.findings)


def test_a_secrets_digits_are_not_kept_for_messages():
    [(_, secret)] = parsed(HEAD.replace("ConfigMap", "Secret") + "data: {pin: 0123}\n").documents

    assert not secret.origin.respelled
