"""The names that a script or a program can depend on, as whichever gitopsd is loaded has them."""

import inspect
import pkgutil
from fnmatch import fnmatch
from importlib import import_module
from logging import Logger
from pathlib import Path
from typing import TypeVar, get_args

import typer

import gitopsd
from gitopsd.cli.main import app

SUPPORTED = (
    "cli.main",
    "cluster.connection",
    "model.*",
    "providers.base",
    "providers.context",
    "providers.pipeline",
    "providers.registry",
    "providers.schema",
    "reconcile.authoring",
    "reconcile.client",
    "reconcile.controller",
    "reconcile.install",
    "reconcile.offline",
    "sandbox.*",
)


def commands():
    """Each with its options, their choices, and its arguments by number."""
    root = typer.main.get_command(app)
    return {name: _words(command) for name, command in {"": root, **root.commands}.items()}


def _words(command):
    words = []
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        names = [f"#{arguments.index(one)}"] if one in arguments else one.opts + one.secondary_opts
        words += names
        choices = get_args(one.type_descriptor.annotation)
        words += [f"{names[0]}={choice}" for choice in choices if isinstance(choice, str)]
    return words


def modules():
    found = (module.name for module in pkgutil.walk_packages(gitopsd.__path__, "gitopsd."))
    return sorted(name for name in found if "._" not in name)


def supported():
    """By module, what it defines: `name` or `Class.member`, with the parameters if it has any."""
    chosen = [m for m in modules() if any(fnmatch(m, f"gitopsd.{one}") for one in SUPPORTED)]
    return {name: dict(_defined(import_module(name))) for name in chosen}


def internal():
    """By module, the public names that the other modules define."""
    others = sorted({*modules()} - supported().keys())
    return {name: [*dict(_defined(import_module(name), members=False))] for name in others}


def _defined(module, members=True):
    source = Path(module.__file__).read_text()
    for name, value in vars(module).items():
        defines = any(f"\n{start}" in source for start in (f"{name} = ", f"{name}: "))
        defines |= getattr(value, "__module__", "") == module.__name__
        public = not name.startswith("_") and not isinstance(value, Logger | TypeVar)
        if public and (defines or name in getattr(module, "__all__", ())):
            yield name, parameters(value)
            if members and inspect.isclass(value) and value.__module__ == module.__name__:
                yield from _members(name, value)


def _members(name, owner):
    fields = getattr(owner, "model_fields", ())
    for member in [*vars(owner), *fields]:
        if not member.startswith(("_", "model_")):
            yield f"{name}.{member}", parameters(getattr(owner, member, None))


def parameters(value):
    """Such as `api, namespace=, *reason=`: `=` has a default, and `*` cannot go by position."""
    own = str(getattr(value, "__module__", "")).startswith("gitopsd")
    if not (own and (inspect.isroutine(value) or inspect.isclass(value))):
        return None
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:
        return None
    if hasattr(value, "model_fields"):  # Its signature depends on whether it has been used yet.
        fields = value.model_fields.items()
        return ", ".join(f"*{name}{'' if field.is_required() else '='}" for name, field in fields)
    return ", ".join(
        f"{'*' if one.kind == one.KEYWORD_ONLY else ''}{one.name}"
        f"{'' if one.default is one.empty else '='}"
        for one in found
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    )
