"""A real `git daemon` on loopback, which keeps count of what it serves."""

import os
import socket
from pathlib import Path
from typing import NamedTuple

from gitopsd.sandbox.process import Process, free_port
from gitopsd.sandbox.repository import ScratchRepository
from gitopsd.sandbox.waiting import wait_for


class Served(NamedTuple):
    connections: int
    packs: int

    def since(self, before: "Served") -> "Served":
        return Served(self.connections - before.connections, self.packs - before.packs)


class GitHost:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._port = free_port()
        self._trace = folder / "trace.log"
        self._trace.touch()
        options = ("--export-all", "--listen=127.0.0.1", f"--port={self._port}")
        env = {"PATH": os.environ["PATH"], "GIT_TRACE": str(self._trace)}
        command = ["git", "daemon", *options, f"--base-path={folder}"]
        self.process = Process(command, folder / "daemon.log", env)
        wait_for(self._listening, "git daemon to listen", 30)

    def repository(self, name: str) -> ScratchRepository:
        repository = ScratchRepository(self._folder / name)
        repository.url = f"git://127.0.0.1:{self._port}/{name}"
        return repository

    def served(self) -> Served:
        trace = self._trace.read_text()
        return Served(
            trace.count("built-in: git upload-pack"), trace.count("built-in: git pack-objects")
        )

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
