"""Argo CD's ApplicationSet, as far as its generators and placeholders are literal."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from gitopsd.deployers.argo import APPLICATION
from gitopsd.model.documents import Document, Origin
from gitopsd.model.fields.paths import FieldPath, dig, merge_patch, scalars_of
from gitopsd.model.findings import Location
from gitopsd.model.record import Json

Matches = Callable[[str, str, bool], list[tuple[str, Any]]]
"""For a repository and a glob: the folders, or if the flag is set the files with their content."""

_PLACEHOLDER = re.compile(r"\{\{-?\s*\.?([\w.\[\]-]+)\s*-?\}\}")
_SEGMENT = re.compile(r"\{\{-?\s*index \.path\.segments (\d+)\s*-?\}\}")
_MOST = 2_000


@dataclass(frozen=True)
class _Templated:
    origin: Origin

    @property
    def respelled(self) -> dict[FieldPath, str]:
        typed = self.origin.respelled.items()
        return {path[2:]: text for path, text in typed if path[:2] == ("spec", "template")}

    def locate(self, path: FieldPath) -> Location:
        return self.origin.locate(("spec", "template", *path))


def applications(generating: Document, matches: Matches) -> list[Document]:
    """A generator that asks a cluster or a host gives one, with its placeholders left in."""
    generators, template = (dig(generating.body, "spec", key) for key in ("generators", "template"))
    made = []
    for generator in generators if isinstance(generators, list) else ():
        own = next((dig(part, "template") for part in _parts(generator)), None)
        shape = merge_patch(template, own) if isinstance(own, dict) else template
        for parameters in islice(_generate(generator, matches), _MOST):
            filled = _fill(shape, parameters)
            name = dig(filled, "metadata", "name")
            metadata = {"name": name if isinstance(name, str) else generating.id.name}
            body = {
                "apiVersion": generating.body["apiVersion"],
                "kind": APPLICATION.kind,
                "metadata": metadata | {"namespace": generating.id.namespace},
                "spec": dig(filled, "spec"),
            }
            made.append(Document(body, _Templated(generating.origin)))
    return made


def _parts(generator: Any) -> list[Any]:
    return list(generator.values()) if isinstance(generator, dict) else []


def _generate(generator: Any, matches: Matches) -> Iterator[dict[str, str]]:
    if isinstance(elements := dig(generator, "list", "elements"), list):
        found: Iterator[dict[str, str]] = map(_flat, elements)
    elif isinstance(pair := dig(generator, "matrix", "generators"), list) and len(pair) == 2:
        found = (
            first | second
            for first in _generate(pair[0], matches)
            for second in _generate(_fill(pair[1], first), matches)
        )
    elif isinstance(git := dig(generator, "git"), dict):
        found = _from_git(git, matches)
    else:
        found = iter([{}])
    values = next((dig(part, "values") for part in _parts(generator)), None)
    return (each | _flat({"values": _fill(values, each)}) for each in found)


def _from_git(git: Json, matches: Matches) -> Iterator[dict[str, str]]:
    files = "files" in git
    listed = git.get("files" if files else "directories")
    chosen: dict[bool, dict[str, Any]] = {False: {}, True: {}}
    for rule in listed if isinstance(listed, list) else ():
        found = matches(str(git.get("repoURL")), str(dig(rule, "path")), files)
        chosen[dig(rule, "exclude") is True].update(found)
    for path, content in chosen[False].items():
        if path not in chosen[True]:
            about = _about(posixpath.dirname(path) if files else path)
            about["path.filename"] = posixpath.basename(path)
            for item in content if isinstance(content, list) else [content]:
                yield about | _flat(item)


def _about(folder: str) -> dict[str, str]:
    name = posixpath.basename(folder)
    return {
        **{f"path[{index}]": part for index, part in enumerate(folder.split("/"))},
        **dict.fromkeys(("path", "path.path"), folder),
        "path.basename": name,
        "path.basenameNormalized": re.sub(r"[^a-z0-9.-]", "-", name.lower()),
    }


def _flat(parameters: Any) -> dict[str, str]:
    return {
        ".".join(map(str, path)): str(value).lower() if isinstance(value, bool) else str(value)
        for path, value in scalars_of(parameters)
    }


def _fill(value: Any, parameters: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, parameters) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, parameters) for item in value]
    if not isinstance(value, str):
        return value
    text = _SEGMENT.sub(r"{{path[\1]}}", value)
    return _PLACEHOLDER.sub(lambda found: parameters.get(found[1], found[0]), text)
