"""Every command, option, module and supported Python name of the release still exists."""

import fnmatch
import json
import re
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from gitopsd.model.schema import admission
from gitopsd.moved import MOVED
from tests.released import names

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "names.json").read_bytes())
RETIRED = set((HERE / "retired.txt").read_text(encoding="utf-8").split())

pytestmark = pytest.mark.filterwarnings("ignore:gitopsd.* is now:DeprecationWarning")


def still_takes(before, now):
    """Whether each call that fitted the parameters `before` fits those `now`."""
    old, new = ([word for word in text.split(", ") if word] for text in (before, now))
    by_name = {word.strip("*="): word for word in new}
    by_position = [word.strip("=") for word in old if not word.startswith("*")]
    optional = {word.strip("*=") for word in old if word.endswith("=")}
    required = {name for name, word in by_name.items() if not word.endswith("=")}
    known = {word.strip("*=") for word in old}
    in_order = [word.strip("=") for word in new[: len(by_position)]] == by_position
    return in_order and known <= by_name.keys() and required <= known - optional


def resolves(module, name):
    try:
        return hasattr(import_module(module), name)
    except ImportError:
        return False


def problem(module, name, before):
    *owners, last = name.split(".")
    owner = reduce(lambda value, step: getattr(value, step, None), owners, module)
    if last in getattr(owner, "model_fields", ()):
        return None
    if owner is None or not hasattr(owner, last):
        return "is gone"
    now = names.parameters(getattr(owner, last))
    fits = before is None or still_takes(before, now or "")
    return None if fits else f"took ({before}), and now takes ({now})"


def test_every_command_keeps_its_arguments_options_and_choices():
    now = names.commands()
    lost = {name: set(old) - set(now.get(name, ())) for name, old in RELEASED["commands"].items()}

    assert {name: words for name, words in lost.items() if words} == {}


def test_every_internal_name_resolves_unless_it_is_retired():
    """One that has moved needs a row in gitopsd/moved.py."""
    lost = {
        f"{module.removeprefix('gitopsd.')}:{name}"
        for module, defined in RELEASED["internal"].items()
        for name in defined
        if not resolves(module, name)
    }

    assert sorted(lost - RETIRED) == []
    assert sorted(RETIRED - lost) == []


def test_each_forwarded_name_leads_somewhere_and_warns():
    for old, new in MOVED.items():
        module, _, name = f"gitopsd.{new}".partition(":")
        assert resolves(module, name or "__name__"), old

    with pytest.warns(DeprecationWarning, match="is now gitopsd.reconcile.sync.applier.Applier"):
        assert resolves("gitopsd.reconcile.writer", "Writer")


def test_a_module_that_moved_whole_is_the_same_module(monkeypatch):
    monkeypatch.delitem(sys.modules, "gitopsd.reconcile.admission", raising=False)

    with pytest.warns(DeprecationWarning, match="is now gitopsd.model.schema.admission"):
        assert import_module("gitopsd.reconcile.admission") is admission


def test_the_docs_list_the_supported_modules_and_each_name_there_imports():
    page = (HERE.parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    rows = [re.findall(r"`([\w.*]+)`", line) for line in page.splitlines() if line[:3] == "| `"]
    listed = {module: defined for module, *defined in rows}

    assert {f"gitopsd.{one}" for one in names.SUPPORTED} <= listed.keys()
    for pattern, defined in listed.items():
        modules = fnmatch.filter(names.modules(), pattern)
        assert [name for name in defined if not any(resolves(m, name) for m in modules)] == []


@pytest.mark.parametrize("name", RELEASED["supported"])
def test_a_supported_module_keeps_its_names_and_their_parameters(name):
    module, released = import_module(name), RELEASED["supported"][name]
    problems = {member: problem(module, member, before) for member, before in released.items()}

    assert {member: found for member, found in problems.items() if found} == {}


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a, b=, *c=", True),
        ("a=, b=, c=, d=", True),
        ("b=, a=, *c=", False),
        ("a, *b=, *c=", False),
        ("a, b, *c=", False),
        ("a, b=", False),
        ("a, b=, *c=, *d", False),
    ],
)
def test_a_signature_may_only_widen(now, fits):
    assert still_takes("a, b=, *c=", now) == fits
