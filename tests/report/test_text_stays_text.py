"""What people type shows as they typed it, and does nothing."""

import json
import unicodedata

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gitopsd.model.findings import Finding
from gitopsd.report import escape, github, manifests
from gitopsd.report.json import dumps
from gitopsd.report.markdown import blocks
from gitopsd.report.text import layout

PIECES = [*"\\`*_[]()<>&|~$!#@-+=:. \n\r\t\x1b\x9b\u202e\u2066a1é🚀", "<b>", "&lt;", "```", "www."]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inlines(markup):
    return [token.children for token in parser.parse(markup) if token.type == "inline"]


def shown(children):
    assert {child.type for child in children} <= {"text", "code_inline"}
    return "".join(child.content for child in children)


@given(texts)
def test_a_terminal_gets_no_control_or_reordering_character(text):
    plain = layout.line(f"[red]{text}[/red]").plain

    assert not any(unicodedata.category(character) in ("Cc", "Cf") for character in plain)
    assert plain.startswith("[red]")


def test_emoji_and_other_scripts_are_left_alone():
    assert escape.line("👩‍🚀 Übung 中文 می‌خواهم") == "👩‍🚀 Übung 中文 می‌خواهم"


@given(texts)
@example("1. a")
@example("a\\@b")
@example("![x](https://example.com) <script>")
def test_markdown_prose_renders_as_it_was_typed(text):
    [children] = inlines(f"- {escape.markdown(f'{text}x')}")

    assert shown(children) == escape.line(f"{text}x").strip()


@given(texts)
@example("a\\|b")
def test_a_value_stays_in_its_cell(text):
    markup = blocks.table(("a", "b"), [(blocks.code(f"x{text}x"), blocks.prose(f"x{text}x"))])
    _, _, code, prose = inlines(markup)

    assert shown(code) == escape.line(f"x{text}x")
    assert shown(prose) == escape.line(" ".join(f"x{text}x".splitlines()))


@pytest.mark.parametrize("word", ["@team", "#12", "https://example.com", "www.example.com"])
def test_nobody_is_mentioned_and_nothing_is_linked(word):
    assert escape.markdown(f"see {word} now") == f"see `{word}` now"


@given(st.lists(texts, max_size=4))
def test_nothing_leaves_a_code_block(rows):
    assert [token.type for token in parser.parse(escape.markdown_block(rows))] == ["fence"]


def test_a_message_starts_no_workflow_command_of_its_own():
    found = Finding(code="a/b", message="100%\n::add-mask::x", file="a,b:c.yaml", line=3)

    assert github.annotation(found) == (
        "::error file=a%2Cb%3Ac.yaml,line=3,title=a/b::100%25%0A::add-mask::x"
    )


@given(st.dictionaries(texts, texts))
def test_json_and_yaml_are_safe_to_print_and_read_back_the_same(value):
    as_json, as_yaml = dumps(value), manifests.dump(value)

    assert json.loads(as_json) == yaml.safe_load(as_yaml) == value
    assert not set(as_json + as_yaml) & set("\x1b\x9b\r\u202e\u2066")


def test_a_step_of_several_lines_stays_a_comment():
    assert yaml.safe_load(manifests.steps(["run this\nkind: Secret\rkind: Role\x85a: b"])) is None
