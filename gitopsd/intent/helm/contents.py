"""A chart's files, and what its templates may depend on besides the values."""

import hashlib
import io
import json
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from gitopsd.intent.tree import CHART_FILE
from gitopsd.model.fields.paths import dig, scalars_of
from gitopsd.model.objects import canonical
from gitopsd.parsing import limits
from gitopsd.parsing.refusal import Refusal, refusal

_RANDOM = re.compile(
    rb"rand(?:Alpha|Ascii|Numeric|Bytes|Int)|uuidv4|gen(?:CA|SelfSignedCert|SignedCert|PrivateKey)"
    rb"|htpasswd|bcrypt|encryptAES|shuffle"
)
_CLOCK = re.compile(rb"""now\s*(?:[|)]|-?\}\}|\.[A-Z]|"[A-Z])|[{(|-]\s*ago\s""")
_NO_TEMPLATE = re.compile(r"(?:\A|/)crds/|\.md\Z|NOTES\.txt\Z|\.schema\.json\Z")
_DOTTED = re.compile(rb"[a-z][a-z0-9.-]*")
_KNOWN_DRAFT = re.compile(
    r"https?://json-schema\.org/(?:draft-0[467]/|draft/20(?:19-09|20-12)/)?schema#?"
)
_SUBCHART_DEPTH = 8


class Traits(NamedTuple):
    """Read off the text, so each may be true of a chart that does not need it."""

    random: bool = False
    clock: bool = False
    hooks: bool = False
    asks_if_upgrade: bool = False
    asks_for_apis: bool = False
    words: frozenset[str] = frozenset()
    """Any API group that it asks for is among them."""

    @classmethod
    def of(cls, text: bytes) -> "Traits":
        return cls(
            random=_RANDOM.search(text) is not None,
            clock=_CLOCK.search(text) is not None,
            hooks=b"helm.sh/hook" in text,
            asks_if_upgrade=b"IsUpgrade" in text or b"IsInstall" in text,
            asks_for_apis=b"APIVersions" in text,
            words=frozenset(word.decode() for word in {*_DOTTED.findall(text)}),
        )

    def __or__(self, other: "Traits") -> "Traits":
        return Traits(*(ours | theirs for ours, theirs in zip(self, other, strict=True)))  # type: ignore[operator]


@dataclass(frozen=True, eq=False)
class Contents:
    files: Mapping[str, bytes]
    """What Helm is given: one archive, or a folder's files."""
    root: str
    """The archive's name among them, or `.`."""
    digest: str
    name: str
    version: str
    traits: Traits
    has_outside_schema: bool
    """Its values.schema.json would make Helm read a URL or a local file."""

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"


def of_archive(archive: bytes) -> Contents:
    """Raises Refusal."""
    digest = hashlib.sha256(archive).hexdigest()
    return _contents({"chart.tgz": archive}, "chart.tgz", digest, _Unpacker().unpack(archive))


def of_folder(files: Mapping[str, bytes]) -> Contents:
    """Raises Refusal."""
    sums = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    digest = hashlib.sha256(canonical(sums).encode()).hexdigest()
    return _contents(files, ".", digest, _Unpacker().flatten(files))


def metadata(content: bytes) -> Any:
    """A Chart.yaml or Chart.lock with each value as text. None where it cannot be read."""
    try:
        return yaml.load(content[: limits.MIB], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def _contents(
    files: Mapping[str, bytes], root: str, digest: str, flat: Iterator[tuple[str, bytes]]
) -> Contents:
    own, texts, outside = None, [], False
    for path, content in flat:
        if path == CHART_FILE:
            own = metadata(content)
        elif path.endswith("values.schema.json"):
            outside |= _leads_outside(content)
        elif "templates/" in path or not _NO_TEMPLATE.search(path):
            texts.append(b"" if path.endswith("NOTES.txt") else content)
    name, version = dig(own, "name"), dig(own, "version")
    if not (isinstance(name, str) and isinstance(version, str)):
        raise _bad(f"it has no {CHART_FILE} with a name and a version")
    traits = Traits.of(b"\n".join(texts))
    return Contents(files, root, digest, name[:100], version[:100], traits, outside)


class _Unpacker:
    """Reads archives in memory, and those of subcharts inside them, within one limit."""

    def __init__(self) -> None:
        self._size = self._count = 0

    def unpack(self, archive: bytes, depth: int = 0) -> Iterator[tuple[str, bytes]]:
        try:
            plain = zlib.decompressobj(31).decompress(archive, limits.CHART_BYTES + 1)
            self._charge(len(plain))
            files = {}
            with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as tar:
                for member in tar:
                    self._charge(member.size if member.issparse() else 0)
                    if member.isfile() and (file := tar.extractfile(member)):
                        files[member.name.removeprefix("./").partition("/")[2]] = file.read()
        except (tarfile.TarError, zlib.error, OSError, ValueError, RecursionError):
            raise _bad("it is not a gzipped tar archive") from None
        return self.flatten(files, depth)

    def flatten(self, files: Mapping[str, bytes], depth: int = 0) -> Iterator[tuple[str, bytes]]:
        for path, content in files.items():
            if not re.search(r"(?:\A|/)charts/[^/]+\.tgz\Z", path):
                yield path, content
            elif depth >= _SUBCHART_DEPTH:
                raise _bad(f"its subcharts are nested deeper than the limit of {_SUBCHART_DEPTH}")
            else:
                inner = self.unpack(content, depth + 1)
                yield from ((f"{path}/{name}", text) for name, text in inner)

    def _charge(self, size: int) -> None:
        self._size += size
        self._count += 1
        check_size(self._size, self._count)


def check_size(size: int, files: int) -> None:
    if size > limits.CHART_BYTES or files > limits.CHART_FILES:
        message = (
            f"the chart is larger than the limit of {limits.CHART_BYTES // limits.MIB} MiB, "
            f"or of {limits.CHART_FILES:,} files"
        )
        raise limits.exceeded(message, "Leave out what it does not need, or split it.")


def _leads_outside(schema: bytes) -> bool:
    try:
        texts = [(path[-1], str(value)) for path, value in scalars_of(json.loads(schema)) if path]
    except (ValueError, RecursionError):
        return True
    return any(
        not _KNOWN_DRAFT.fullmatch(text) if key == "$schema" else not text.startswith("#")
        for key, text in texts
        if key in ("$schema", "$ref", "$dynamicRef", "$recursiveRef")
    )


def _bad(problem: str) -> Refusal:
    return refusal(
        "helm/bad-chart", f"the chart cannot be read: {problem}", "Try `helm lint` on it."
    )
