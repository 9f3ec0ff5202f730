"""Someone who follows a page: saves its files and types its commands, in order."""

import json
import re
import subprocess
from pathlib import Path
from tempfile import mkdtemp

import yaml

from gitopsd.model.objects import API_VERSION
from tests.docs.not_run import DRY_RUN, NOT_RUN, listed
from tests.support import config_map

_RESOURCES = ("Sync", "Operation")
_ASKS = re.compile(r"gitopsd (approve|rollback)\b(?!.* (-y|--yes)\b)")
_SIMPLE = re.compile(r"gitopsd(?P<words>[^|&;<>]*?)(?: > (?P<file>\S+))?(?:\s+#.*)?")
_PROGRAMS = re.compile(
    r"(gitopsd|kubectl|git|perl|curl|ssh-keygen|ssh-keyscan|mkdir|cp|sed|echo|cat) "
)
_ELSEWHERE = re.compile(r"(?:://(?:\w+@)?|git@|ssh-keyscan (?:-p \d+ )?+)(?!127\.0\.0\.1|\w+@)")


class Reader:
    """`stand_ins` maps the manual's addresses to those of the test's own servers."""

    def __init__(self, cli, kube, scratch):
        self.stand_ins = {}
        self._cli, self._kube, self._scratch = cli, kube, scratch
        self._printed = ""
        self._unchecked = {}

    def follow(self, block, page):
        if block.language == "yaml":
            self._save(block, page)
        elif block.language == "json":
            json.loads(block.text)
        elif block.language == "text output":
            self._compare(block)
        elif block.commands:
            self.check_saved_files()
            for command in block.commands:
                self.type(command, block.where)

    def type(self, command, where="a scene"):
        if listed(NOT_RUN, command):
            return
        assert _PROGRAMS.match(command), f"{where}: run `{command}` here, or list it as not run"
        command = self._local(command)
        assert not _ELSEWHERE.search(command), f"{where}: `{command}` needs a stand-in address"
        if listed(DRY_RUN, command):
            command = command.replace(" -k ", " --dry-run=server -k ")
        expected = re.search(r"#.*\bexits? (\d)", command)
        code, self._printed = self._run(command)
        assert code == int(expected[1] if expected else 0), f"{where}: {command}\n{self._printed}"

    def check_saved_files(self):
        """Once all files of a step are there, since a patch is not valid alone."""
        folders = {_layer_of(file): where for file, where in self._unchecked.items()}
        self._unchecked = {}
        for folder, where in folders.items():
            self._validate(folder, where)

    def _run(self, command):
        """gitopsd runs in this process where the shell has nothing to do but split its words."""
        simple = _SIMPLE.fullmatch(command)
        if not simple:
            done = _shell(command.replace("curl ", "curl --fail-with-body --noproxy '*' ", 1))
            return done.returncode, done.stdout + done.stderr
        words = _shell(f"printf '%s\\0' {simple['words']}").stdout.split("\0")[:-1]
        result = self._cli(*words, code=None, typing="y\n" if _ASKS.match(command) else None)
        if simple["file"]:
            Path(simple["file"]).write_text(result.out)
        return result.code, result.out + result.err

    def _compare(self, block):
        printed = " ".join(self._printed.split())
        for piece in re.split(r"[…\n]", block.text):
            assert " ".join(piece.split()) in printed, f"{block.where}: {piece}\n{self._printed}"

    def _save(self, block, page):
        text = self._local(block.text)
        if block.file:
            block.file.parent.mkdir(parents=True, exist_ok=True)
            block.file.write_text(text)
        documents = list(yaml.safe_load_all(text))
        if any(map(_is_resource, documents)):
            for body in documents:
                path = self._kube.path(body["kind"], body["metadata"]["name"], "gitopsd")
                query = {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": "docs"}
                headers = {"Content-Type": "application/apply-patch+yaml"}
                self._kube.request("PATCH", path, body, query | {"force": "true"}, headers)
        elif block.file:
            self._unchecked[block.file] = block.where
        else:
            folder = Path(mkdtemp(dir=self._scratch))
            (folder / "example.yaml").write_text(text)
            (folder / "context.yaml").write_text(_context(block, page))
            self._validate(folder, block.where)

    def _validate(self, folder, where):
        result = self._cli("validate", folder, code=None)
        assert result.code == 0, f"{where}:\n{result.out}{result.err}"

    def _local(self, text):
        for address, stand_in in self.stand_ins.items():
            text = text.replace(address, stand_in)
        return text


def _shell(command):
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )


def _is_resource(body):
    return body.get("apiVersion") == API_VERSION and body.get("kind") in _RESOURCES


def _layer_of(file):
    marked = (folder for folder in file.parents if (folder / "cluster.yaml").exists())
    return next(marked, file.parent)


def _context(block, page):
    """An example may rely on the facts of its page's Cluster, which needs an object beside it."""

    def is_cluster(other):
        return other.language == "yaml" and not other.file and "\nkind: Cluster\n" in other.text

    if is_cluster(block):
        return yaml.safe_dump(config_map("beside", "default"))
    return next((other.text for other in page if is_cluster(other)), "")
