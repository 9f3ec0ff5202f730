"""What can be checked of the manual without running it."""

import re
import shlex
from urllib.parse import unquote, urlsplit

import pytest
import typer

from gitopsd.cli.main import app
from gitopsd.parsing import limits
from tests.docs.not_run import DRY_RUN, NOT_RUN, listed
from tests.docs.pages import (
    FOR_DEVELOPERS,
    PAGES,
    ROOT,
    anchors,
    blocks,
    code_spans,
    links,
    name_of,
)

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)
GITOPSD = typer.main.get_command(app)


def commands(page):
    return [command for block in blocks(page) for command in block.commands]


def options_of(command):
    names = (name for one in command.params for name in (*one.opts, *one.secondary_opts))
    return {"-h", "--help", *names}


@pytest.mark.parametrize("page", [*PAGES, *FOR_DEVELOPERS], ids=name_of)
def test_links_resolve(page):
    for link in links(page):
        parts = urlsplit(link)
        if not parts.scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            assert target.exists(), link
            assert not parts.fragment or parts.fragment in anchors(target), link


def test_the_readme_leads_to_every_page():
    linked = {ROOT / urlsplit(link).path for link in links(ROOT / "README.md")}

    assert set(ROOT.glob("docs/*.md")) - linked == set()


@each_page
def test_no_example_escapes_the_tests_by_its_language(page):
    known = ("sh", "yaml", "json", "text", "text output")

    assert [block.where for block in blocks(page) if block.language not in known] == []


@each_page
def test_commands_in_the_text_exist_with_their_options(page):
    for span in code_spans(page):
        if mention := re.match(r"gitopsd ([a-z]+)\b(?![.=/])([^|]*)", span):
            assert mention[1] in GITOPSD.commands, span
            used = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", mention[2]))
            assert used <= options_of(GITOPSD.commands[mention[1]]), span


@each_page
def test_commands_that_are_not_run_are_still_well_formed(page):
    targets = re.findall(r"^([a-z]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for command in commands(page):
        program, *words = shlex.split(command, comments=True)
        if program == "make":
            assert {word for word in words if "=" not in word} <= {*targets}, command
        elif program == "gitopsd" and listed(NOT_RUN, command):
            GITOPSD.commands[words[0]].make_context(words[0], words[1:])


@pytest.mark.parametrize("pattern", [*NOT_RUN, *DRY_RUN])
def test_what_is_listed_as_not_run_is_in_the_manual(pattern):
    assert any(re.match(pattern, command) for page in PAGES for command in commands(page))


def test_the_stated_limits_are_the_enforced_ones():
    table = (ROOT / "docs/intent.md").read_text().partition("## Limits")[2]
    rows = re.findall(r"\| ([\d,]+)( MiB)?(?: s)? \|$", table, re.MULTILINE)
    stated = [int(number.replace(",", "")) * (limits.MIB if mib else 1) for number, mib in rows]
    unstated = ("MIB", "FINDINGS_PER_FILE", "MOST_OBJECTS")
    enforced = (v for name, v in vars(limits).items() if name.isupper() and name not in unstated)

    assert sorted(stated) == sorted(enforced)
