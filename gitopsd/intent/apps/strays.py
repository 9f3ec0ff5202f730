"""Changed files that no app reads: whether a script, Terraform or the like takes them to GPUs."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gitopsd.deployers.software import mentions
from gitopsd.intent.apps.files import OVERRIDES, Files, meaningful_lines
from gitopsd.intent.apps.output import Skipped
from gitopsd.model.charts import Unread
from gitopsd.model.findings import Location

_FOR_PEOPLE = re.compile(
    r"(?i)\.(md|mdx|rst|txt|adoc|png|jpe?g|gif|svg|pdf|html|drawio|ipynb)$"
    r"|(^|/)(renovate\.json5?|LICENSE|README|OWNERS|CODEOWNERS|mkdocs\.ya?ml)$|dashboard.*\.json$"
)
_OPERATORS_VALUES = re.compile(
    r"^(devicePlugin|migManager|dcgmExporter|gfd|deviceConfig|toolkit|vgpuManager):"
    r"|^driver:.*\n(?:[ #].*\n){0,20}? +version: *[\"']?[4-7]\d\d\b",
    re.MULTILINE,
)
_READ_BY_OTHERS = (".sh", ".tf", ".hcl", ".yaml", ".yml", ".gotmpl", ".jsonnet", "Makefile")


class Stanza(NamedTuple):
    line: int
    text: str


def stanzas(text: str) -> list[Stanza]:
    """Cuts at each line that is not indented, and at each item of the outermost lists."""
    found: list[tuple[int, list[str]]] = []
    items: int | None = None
    for number, line in enumerate(text.splitlines(), 1):
        if not meaningful_lines(line):
            continue
        indent, is_item = len(line) - len(line.lstrip()), line.lstrip().startswith("- ")
        continues = found and (found[-1][1][-1].endswith("\\") or line[0] in "})]")
        if not found or (indent == 0 and not is_item and not continues):
            found.append((number, []))
            items = None
        elif is_item and (indent == items or (items is None and len(found[-1][1]) == 1)):
            found.append((number, []))
            items = indent
        found[-1][1].append(line.rstrip())
    return [Stanza(number, "\n".join(lines)) for number, lines in found]


def judge(path: str, sides: Sequence[Files]) -> Skipped | None:
    """None where a change of the file can do nothing to a cluster, as far as can be told."""
    if _FOR_PEOPLE.search(path) or len({side.fingerprint(path) for side in sides}) < len(sides):
        return None
    if OVERRIDES.fullmatch(posixpath.basename(path)):
        return _override(path, sides)
    old, new = (stanzas(side.text(path)) for side in sides)
    same = {part.text for part in old} & {part.text for part in new}
    changed = [part for part in (*new, *old) if part.text not in same]
    line = next((part.line for part in changed if mentions(part.text)), 0)
    texts = [side.text(path) for side in sides]
    is_manifest = any(side.is_manifest(path) for side in sides)
    is_gpu = bool(
        line
        or mentions(path)
        or any(mentions(text) if is_manifest else _OPERATORS_VALUES.search(text) for text in texts)
        or any(mentions(part) for side in sides for part in _naming(side, path))
    )
    is_module = any(it.type == "submodule" for side in sides if (it := side.entries.get(path)))
    if not (is_gpu or is_manifest or is_module):
        broken = Unread("it is not valid YAML", "Correct it.", Location(path, 1))
        return Skipped(broken, False) if sides[-1].is_broken(path) else None
    reason = "nothing that gitopsd follows applies this file"
    hint = "Name it in a kustomization, a Flux Kustomization or an Application."
    if is_gpu and not is_manifest:
        reason = "this file has to do with GPU software, and gitopsd does not read its kind"
        hint = "Compare what the tool that reads it makes, before and after the change."
    return Skipped(Unread(reason, hint, Location(path, line or 1)), is_gpu)


def _override(path: str, sides: Sequence[Files]) -> Skipped:
    near = ((side, other) for side in sides for other in side.under(posixpath.dirname(path)))
    is_gpu = any(mentions(other) or mentions(side.text(other)) for side, other in near)
    reason = "this file changes what is made of its folder, and gitopsd does not read it"
    hint = "Compare what the tool that reads it makes, before and after the change."
    return Skipped(Unread(reason, hint, Location(path, 1)), is_gpu)


def _naming(files: Files, path: str) -> Iterator[str]:
    """The stanzas that name the file, in the scripts of the folders above it."""
    folder = path
    while folder:
        folder = posixpath.dirname(folder)
        name = posixpath.relpath(path, folder or ".")
        for script in files.tree.entries(folder):
            is_script = script.endswith(_READ_BY_OTHERS)
            if is_script and name in (text := files.text(posixpath.join(folder, script))):
                yield from (part.text for part in stanzas(text) if name in part.text)
