"""An edit gives the document its new value, and leaves every other character alone."""

import json

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gitopsd.authoring.editing import rewrite, with_document
from gitopsd.authoring.spelling import block, inline
from gitopsd.model.fields.paths import with_value
from gitopsd.model.objects import canonical
from gitopsd.parsing.passages import passages
from gitopsd.parsing.values import ValueReader


def read(text):
    [passage] = passages("a.yaml", text.encode())
    return ValueReader().read(passage)[0]


@pytest.mark.parametrize(
    ("before", "path", "value", "after"),
    [
        ("a:   1   # why\nb: 2\n", ("a",), 3, "a:   3   # why\nb: 2\n"),
        ("a: 'x'\n", ("a",), "it's", "a: 'it''s'\n"),
        ('a: "x"\n', ("a",), "z", 'a: "z"\n'),
        ("a: x\n", ("a",), "570.10", 'a: "570.10"\n'),
        ("a: x\n", ("a",), "n", 'a: "n"\n'),
        ("a:\nb: 1\n", ("a",), "x", "a: x\nb: 1\n"),
        ("é: 🎉 # 🎉\nb: {c: 1 }\n", ("b", "d"), 2, "é: 🎉 # 🎉\nb: {c: 1, d: 2 }\n"),
        ("a:\n    b: 1 # b\n\n# c\nc: 2", ("a", "d"), 3, "a:\n    b: 1 # b\n    d: 3\n\n# c\nc: 2"),
        ("a: 1\r\n", ("b", "c"), "x\ny\n", "a: 1\r\nb:\r\n  c: |\r\n    x\r\n    y\r\n"),
        ("a: |\n  x\n\nb: 1\n", ("a",), "x\nz\n", "a: |\n  x\n  z\n\nb: 1\n"),
        ("a: 1 # a\n# b\nb: 2\n", ("a",), None, "# b\nb: 2\n"),
        ("a:\n  b: 1\nc: 2\n", ("a", "b"), None, "a: {}\nc: 2\n"),
        ("a:\n- x # x\n- w # w\n- z\n", ("a",), ["w", "z"], "a:\n- w # w\n- z\n"),
        ("a:\n  - x # x\n", ("a",), ["w", "x"], "a:\n  - w\n  - x # x\n"),
        ("a: &one 1\nb: *one\n", ("b",), 2, "a: &one 1\nb: 2\n"),
        ("a: &m {x: 1}\nb:\n  <<: *m\n", ("b", "x"), 2, "a: &m {x: 1}\nb:\n  <<: *m\n  x: 2\n"),
        (
            '{\n\t"a": "\\ud83c\\udf89"\n}',
            ("b",),
            "x",
            '{\n\t"a": "\\ud83c\\udf89",\n\t"b": "x"\n}',
        ),
    ],
)
def test_only_the_value_changes(before, path, value, after):
    assert rewrite(before, 1, lambda old: with_value(old, path, value)) == after


def test_the_other_documents_of_a_file_stay():
    text = "a: 1\n---\na: 1\n--- # last\na: 1\n"

    assert rewrite(text, 2, lambda _: {"a": 2}) == "a: 1\n---\na: 2\n--- # last\na: 1\n"


words = st.sampled_from(["a", "b", "name", "on", "1.10", "", "x\ny\n", "- #", "a: b", "<<"])
scalars = st.none() | st.booleans() | st.integers(-9, 9) | words | st.text(max_size=4)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
documents = st.dictionaries(st.sampled_from("abc"), values, min_size=1)
styles = st.sampled_from(
    [
        lambda value: with_document("", value),
        lambda value: block(value).replace("\n", "\r\n"),
        inline,
        lambda value: json.dumps(value, indent="\t"),
        lambda value: yaml.safe_dump(value, indent=4),
    ]
)


@settings(max_examples=500)
@given(documents, documents, styles)
def test_any_value_can_be_edited_into_any_other(old, new, style):
    assume("? " not in style(old))

    assert canonical(read(rewrite(style(old), 1, lambda _: new))) == canonical(new)
