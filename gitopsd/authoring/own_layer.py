"""The files of a cluster's own layer, and the edits that set a value in a document there."""

import json
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gitopsd.authoring.editing import CannotEdit, rewrite, with_document, without_document
from gitopsd.intent.kustomize.build import BuiltOrigin
from gitopsd.intent.layers import POOL_LISTS, LayeredOrigin, path_in_layer
from gitopsd.intent.tree import KUSTOMIZATION_NAMES, holds
from gitopsd.model.documents import Document, Intent
from gitopsd.model.fields.paths import FieldPath, dig, with_value
from gitopsd.model.record import Json
from gitopsd.parsing.origins import FileOrigin


class Edit(NamedTuple):
    """`file` is relative to the repository's root. An empty text stands for no file."""

    file: str
    before: str
    after: str


class OwnLayer:
    def __init__(self, root: Path, intent: Intent) -> None:
        self._root = root
        self._intent = intent
        self._originals: dict[str, bytes] = {}

    def edits(self) -> list[Edit]:
        pairs = ((file, self._decode(file, data)) for file, data in self._originals.items())
        edits = (Edit(file, before, self._read(file)) for file, before in pairs)
        return [edit for edit in edits if edit.before != edit.after]

    def write(self, file: str, text: str) -> None:
        path = self._root / file
        if text:
            path.write_bytes(text.encode(self._encoding(file)))
        else:
            path.unlink(missing_ok=True)

    def setting(self, document: Document, path: FieldPath, value: Any) -> Iterator[Edit]:
        """The ways to give the document this value, the smallest first. None removes."""
        own = self._own(document, path)
        # Where leaving it out uncovers the value of a base or a default, a null removes that.
        for value_or_null in (value, _NULL) if value is None else (value,):
            try:
                if own:
                    yield self._in_place(own, document, path, value_or_null)
                elif value_or_null is not None and not self.is_kustomized(document):
                    yield self._new_patch(document, path, value_or_null)
            except CannotEdit:
                continue

    def removal(self, document: Document) -> Edit | None:
        """None where it is not this layer's alone."""
        origin = document.origin
        if not isinstance(origin, FileOrigin) or not self._owns(origin.passage.file):
            return None
        file, line, _ = origin.passage
        text = self._read(file)
        try:
            if origin.prefix:
                after = rewrite(text, line, lambda body: with_value(body, origin.prefix, None))
            else:
                after = without_document(text, line)
        except CannotEdit:
            return None
        return Edit(file, text, after if after.strip() else "")

    def is_kustomized(self, document: Document) -> bool:
        """Then a new file here would not be read, or would be the same object twice."""
        folder = self._root / self._intent.folder
        origin = _top(document).origin
        built_here = isinstance(origin, BuiltOrigin) and self._owns(origin.fallback.file)
        return built_here or any((folder / name).exists() for name in KUSTOMIZATION_NAMES)

    def _own(self, document: Document, path: FieldPath) -> Document | None:
        top = _top(document)
        candidates = top.origin.sources if isinstance(top.origin, BuiltOrigin) else [top]
        own = [
            candidate
            for candidate in candidates
            if isinstance(candidate.origin, FileOrigin)
            and self._owns(file := candidate.origin.passage.file)
            and posixpath.basename(file) not in KUSTOMIZATION_NAMES
        ]
        setters = (candidate for candidate in own if dig(candidate.body, *path) is not None)
        return next(setters, own[-1] if own else None)

    def _owns(self, file: str) -> bool:
        layers = [layer for layer in self._intent.layers if holds(layer, file)]
        nested = (layer for layer in layers if layer != self._intent.folder)
        return self._intent.folder in layers and not any(
            holds(self._intent.folder, layer) for layer in nested
        )

    def _in_place(self, own: Document, merged: Document, path: FieldPath, value: Any) -> Edit:
        origin = own.origin
        assert isinstance(origin, FileOrigin)

        def change(root: Json) -> Any:
            body = _set(dig(root, *origin.prefix), merged, path, value)
            return with_value(root, origin.prefix, body)

        file, line, _ = origin.passage
        text = self._read(file)
        return Edit(file, text, rewrite(text, line, change))

    def _new_patch(self, document: Document, path: FieldPath, value: Any) -> Edit:
        """In a file named as the base's is, so that the two are easy to find together."""
        body, metadata = document.body, document.body["metadata"]
        identity = {key: metadata[key] for key in ("name", "namespace") if metadata.get(key)}
        patch = {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": identity}
        name = Path(document.origin.locate(()).file).stem.lstrip(".")
        stem = body["kind"].lower() if name.lower() == "kustomization" else name
        file = posixpath.join(self._intent.folder, f"{posixpath.basename(stem)}.yaml")
        if (self._root / file).is_symlink():
            raise CannotEdit
        text = self._read(file)
        return Edit(file, text, with_document(text, _set(patch, document, path, value)))

    def _read(self, file: str) -> str:
        path = self._root / file
        data = path.read_bytes() if path.exists() else b""
        self._originals.setdefault(file, data)
        return self._decode(file, data)

    def _decode(self, file: str, data: bytes) -> str:
        return data.decode(self._encoding(file))

    def _encoding(self, file: str) -> str:
        return json.detect_encoding(self._originals[file])


_NULL = object()


def _top(document: Document) -> Document:
    origin = document.origin
    return origin.patch if isinstance(origin, LayeredOrigin) else document


def _set(body: Json, merged: Document, path: FieldPath, value: Any) -> Any:
    """In one layer's body, what lies at a path of all the layers merged."""
    if merged.is_ours and path[:2] in POOL_LISTS and len(path) > 3:
        name = dig(merged.body, *path[:3], "name")
        body = with_value(body, path[:2], dig(body, *path[:2], default=[]))
        path = path_in_layer(path, merged.body, body)
        if value is None and dig(body, *path) is None:
            raise CannotEdit
        body = with_value(body, (*path[:3], "name"), name)
    if value is _NULL:
        return with_value(body, path[:-1], {**dig(body, *path[:-1], default={}), path[-1]: None})
    return with_value(body, path, value)
