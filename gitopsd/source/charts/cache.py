"""Chart archives by digest, and their renders. A version keeps the digest that it first had."""

import hashlib
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from gitopsd.model.helm.spec import ChartRef

_RENDERS_KEPT = 500


def folder() -> Path:
    return user_cache_path("gitopsd") / "charts"


def name_of(ref: ChartRef) -> str:
    """The same for every spelling of the version, and whichever Secret opens the repository."""
    parts = (ref.repository, ref.name, ref.version.removeprefix("v"), ref.digest)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:40]


def read(ref: ChartRef) -> bytes | None:
    """None also for an archive that is damaged."""
    with suppress(OSError, ValueError):
        digest = (folder() / "versions" / name_of(ref)).read_text("ascii")
        if re.fullmatch("[0-9a-f]{64}", digest):
            archive = (folder() / "sha256" / f"{digest}.tgz").read_bytes()
            return archive if hashlib.sha256(archive).hexdigest() == digest else None
    return None


def keep(ref: ChartRef, archive: bytes) -> None:
    digest = hashlib.sha256(archive).hexdigest()
    _write(folder() / "sha256" / f"{digest}.tgz", archive)
    _write(folder() / "versions" / name_of(ref), digest.encode())


def read_render(key: str) -> bytes | None:
    with suppress(OSError):
        file = folder() / "renders" / key
        content = file.read_bytes()
        file.touch()
        return content
    return None


def keep_render(key: str, content: bytes) -> None:
    """Drops those that were used least lately."""
    _write(folder() / "renders" / key, content)
    with suppress(OSError):
        files = [file for file in (folder() / "renders").iterdir() if file.is_file()]
        for file in sorted(files, key=lambda file: file.stat().st_mtime)[:-_RENDERS_KEPT]:
            file.unlink()


def _write(file: Path, content: bytes) -> None:
    """Whole or not at all, and for this user alone. A full disk only costs the work again."""
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            draft = Path(scratch) / "draft"
            draft.touch(0o600)
            draft.write_bytes(content)
            draft.replace(file)
