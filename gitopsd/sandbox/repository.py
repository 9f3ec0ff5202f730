"""A scratch Git repository, written by the real `git`."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

import yaml

from gitopsd.model.record import Json

Content = str | bytes | Json | list[Json] | None
GIT_SETTINGS = {
    # The user's hooks, signing keys and line-ending rules have no say here.
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Sandbox",
    "GIT_AUTHOR_EMAIL": "sandbox@example.com",
    "GIT_COMMITTER_NAME": "Sandbox",
    "GIT_COMMITTER_EMAIL": "sandbox@example.com",
}


class ScratchRepository:
    """A work tree on the branch `main`, whose path also serves as a Sync's URL."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.url = str(path)
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments: str) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.path,
            env=env | GIT_SETTINGS,
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode:
            raise ChildProcessError(f"git {arguments[0]} failed: {done.stderr.strip()}")
        return done.stdout.strip()

    def write(self, files: Mapping[str, Content]) -> None:
        """A mapping becomes one YAML document and a list several. None deletes the file."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_encode(content))

    def commit(self, files: Mapping[str, Content] | None = None, message: str = "Update") -> str:
        """Writes these files, commits the whole work tree, and returns the commit's id."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")


def _encode(content: str | bytes | Json | list[Json]) -> bytes:
    if isinstance(content, dict | list):
        documents = content if isinstance(content, list) else [content]
        content = yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False)
    return content.encode() if isinstance(content, str) else content
