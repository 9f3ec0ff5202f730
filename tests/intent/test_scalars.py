"""Scalars mean what they mean to kubectl."""

import json

from gitopsd.intent.files import parse_file
from gitopsd.model.objects import canonical

VALUES = """
    y Y n N yes Yes YES yEs no on On OFF true True TRUE tRUE false ~ null Null NULL nULL
    0 -0 +1 007 0644 0o644 0O17 089 0362525 0x1F 0X1f -0x1f 0b101 -0b11 0b2 0x 0o8 1_000 1__0 _1 0_7
    1.0 1. .5 -.5 +.5 ._5 .5_0 570.10 31.30 1.2.3 1e3 20e5 1E+3 1e-3 1.5e300 1e999 1e e3 -0.0 1_0.5
    9223372036854775807 9223372036854775808 18446744073709551616 123456789012345678901234567890
    1e18 1.234567890123456789e18 1e20 1e21 0.000001 12e03456 0e0 . + -- = 12:30 1:2:3 190:20:30.15
    2024-01-01 2024-01-01T00:00:00Z 0x1p4 inf nan Infinity ٣ 1m 1Gi
""".split()  # noqa: SIM905
QUOTED = ['"yes"', "'1.10'", "!!str 1.10", "!!int '3'", "!!float 1", "!!binary aGk=", "! 12"]
KEYS = ["on", "n", "8080", "0x10", "1.50", "2.0", "2024-01-01", "'yes'", "12:30"]
HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\n"


def parsed(text):
    return parse_file("a.yaml", (HEAD + text).encode())


def test_values_and_keys_are_read_as_the_real_kubectl_reads_them(kubectl):
    text = "values:\n" + "".join(f"- {value}\n" for value in VALUES + QUOTED)
    text += "keys:\n" + "".join(f"  {key}: x\n" for key in KEYS)
    text += "base: &base {a: 1, b: 1}\nmerged: {<<: [*base, {a: 2, c: 2}], b: 3}\n"
    printed = kubectl(
        "patch", "--local", "-f-", "--type=merge", "-p{}", "-ojson", input=HEAD + text
    )
    theirs = json.loads(printed.stdout)

    [(_, ours)] = parsed(text).documents

    def by_text(body):
        # Past 64 bits Go holds a float, but may print it without a point.
        values = (float(v) if type(v) is int and v >= 2**63 else v for v in body["values"])
        return dict(zip(VALUES + QUOTED, map(canonical, values), strict=True))

    assert by_text(ours.body) == by_text(theirs)
    assert (ours.body["keys"], ours.body["merged"]) == (theirs["keys"], theirs["merged"])


def test_what_json_would_spell_otherwise_is_kept_as_typed():
    text = (
        "a: [570.10, 31.30, 0362525, 1e3, yes, on, 570.1, 3, true, '1.10']\nb: &b {c: 1.0}\nd: *b"
    )

    [(_, document)] = parsed(text).documents

    assert list(document.origin.respelled.values())[:6] == text[4:].split(", ")[:6]
    assert list(document.origin.respelled)[5:] == [("a", 5), ("b", "c"), ("d", "c")]


def test_a_key_that_changes_its_spelling_is_a_warning():
    [finding] = parsed("data:\n  on: push\n  8080: web\n").findings

    assert (finding.severity, finding.line) == ("warning", 5)
    assert finding.hint == 'Write "on" in quotes.'


def test_infinity_is_refused():
    assert [(f.code, f.line) for f in parsed("a: .inf\n").findings] == [("intent/syntax", 4)]
