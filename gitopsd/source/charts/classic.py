"""A chart from a repository with an index.yaml."""

import hashlib
from collections.abc import Iterator
from urllib.parse import urljoin

import yaml

from gitopsd.model.findings import failure, nearest
from gitopsd.model.helm.spec import ChartRef, same_version
from gitopsd.source.charts.session import ARCHIVE_BYTES, Session, content_of, missing

INDEX_BYTES = 64 * 2**20
_DEEPEST = 100

Path = tuple[str | int, ...]


def download(ref: ChartRef, session: Session) -> tuple[bytes, set[str]]:
    """The archive, and the digests that name it."""
    home = ref.repository
    answer = session.get(f"{home}/index.yaml", INDEX_BYTES, home=home)
    entry = _entry(ref, content_of(answer, home, "an index.yaml"))
    answer = session.get(urljoin(f"{home}/", entry.get("urls", "")), ARCHIVE_BYTES, home=home)
    archive = content_of(answer, home, f"the archive of {ref}")
    digest = hashlib.sha256(archive).hexdigest()
    if (entry.get("digest") or digest).removeprefix("sha256:") != digest and ref.digest != digest:
        message = f"the archive of {ref} is not the one that the index of {home} lists"
        hint = f"Tell the repository's owner. To trust it all the same, pin sha256:{digest}."
        raise failure("source/chart-digest", message, hint)
    return archive, {digest}


def _entry(ref: ChartRef, index: bytes) -> dict[str, str]:
    """The fields of the version's entry, with the first of its URLs."""
    names, entries = set(), dict[str | int, dict[str, str]]()
    try:
        for path, value in _scalars(index):
            if len(path) > 3 and path[0] == "entries":
                names.add(str(path[1]))
                if path[1] == ref.name and path[4:] in ((), (0,)):
                    entries.setdefault(path[2], {})[str(path[3])] = value
    except yaml.YAMLError:
        names = set()
    if not names:
        hint = (
            "Give the URL that `helm repo add` takes. That of an OCI registry starts with oci://."
        )
        raise missing(ref.repository, "an index of charts", hint)
    versions = {entry.get("version", ""): entry for entry in entries.values()}
    if not versions:
        match = nearest(ref.name, names)
        hint = f'Did you mean "{match}"?' if match else "Check the chart's name."
        raise missing(ref.repository, f"a chart called {ref.name}", hint)
    alike = (entry for version, entry in versions.items() if same_version(version, ref.version))
    if found := versions.get(ref.version) or next(alike, None):
        return found
    raise missing(ref.repository, str(ref), f"It has {', '.join(list(versions)[:5])[:200]}.")


def _scalars(index: bytes) -> Iterator[tuple[Path, str]]:
    """Straight from the parser's events, since a large index would take a gigabyte as values."""
    steps: list[str | int | None] = []  # None: a key comes next.
    for event in yaml.parse(index, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            steps.append(0 if isinstance(event, yaml.SequenceStartEvent) else None)
            if len(steps) > _DEEPEST:
                raise yaml.YAMLError
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            steps.pop()
        elif isinstance(event, yaml.ScalarEvent) and steps:
            if steps[-1] is None:
                steps[-1] = event.value
                continue
            yield tuple(step or 0 for step in steps), event.value
        if steps:
            steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None
