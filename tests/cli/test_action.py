"""action.yml's own step, in a shallow clone as actions/checkout makes it, and the commit hook."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.support import config_map

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
BOT = {"login": "github-actions[bot]", "type": "Bot"}


class Comments(BaseHTTPRequestHandler):
    """Answers as GitHub does to a workflow's token."""

    def do_GET(self):
        if self.path == "/user":
            return self.reply(403, {})
        page = int(self.path.rpartition("&page=")[2])
        return self.reply(200, self.server.comments[(page - 1) * 100 : page * 100])

    def do_POST(self):
        sent, comments = self.sent(), self.server.comments
        if self.server.writable:
            comments.append({"id": len(comments), "user": BOT, **sent})
        self.reply(201 if self.server.writable else 403, {})

    def do_PATCH(self):
        self.server.comments[int(self.path.rpartition("/")[2])] |= self.sent()
        self.reply(200, {})

    def sent(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def github():
    with HTTPServer(("127.0.0.1", 0), Comments) as server:
        server.comments, server.writable = [], True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    return subprocess.check_output([*command, *arguments], text=True).strip()


@pytest.fixture
def pull_request(repo, github, tmp_path_factory):
    """Runs the step on a branch with these files, whose target has since moved on."""
    start = repo.commit({"a.yaml": config_map("a", "web", mode="safe")})
    target = repo.commit({"b.yaml": config_map("b", "web")})

    def run(files, ref="merge", **inputs):
        git(repo.path, "checkout", "-qB", "topic", start)
        for name, content in files.items():
            (repo.path / name).write_text(json.dumps(content))
        git(repo.path, "commit", "-qam", "change", "--allow-empty")
        head = git(repo.path, "rev-parse", "HEAD")
        git(repo.path, "checkout", "-qB", "merge", target)
        git(repo.path, "merge", "-q", "--no-edit", "topic")
        temp = tmp_path_factory.mktemp("runner")
        git(temp, "clone", "-q", "--depth=1", "-b", ref, repo.path.as_uri(), "work")
        event = {"pull_request": {"number": 7, "base": {"sha": target}, "head": {"sha": head}}}
        return run_step(temp, event, github, inputs)

    return run


def run_step(temp, event, github, inputs):
    (temp / "gitopsd").symlink_to(sys.prefix)
    (temp / "event").write_text(json.dumps(event))
    given = {name: one["default"] for name, one in ACTION["inputs"].items()} | inputs
    step = ACTION["runs"]["steps"][-1]
    env = {name: given[re.search(r"inputs\.(\S+)", text)[1]] for name, text in step["env"].items()}
    env |= {
        "PATH": os.environ["PATH"],
        "RUNNER_TEMP": temp,
        "GITHUB_ACTION_PATH": ROOT,
        "GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}",
        "GITHUB_REPOSITORY": "team/config",
        "GITHUB_EVENT_PATH": temp / "event",
        "GITHUB_OUTPUT": temp / "output",
        "GITHUB_STEP_SUMMARY": temp / "summary",
    }
    for name in ("output", "summary"):
        (temp / name).touch()
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(command, cwd=temp / "work", env=env, stdout=subprocess.PIPE, text=True)
    outputs = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
    summary = (temp / "summary").read_text()
    return SimpleNamespace(code=done.returncode, log=done.stdout, summary=summary, **outputs)


def test_one_comment_is_kept_up_to_date_and_nobody_elses_is_touched(pull_request, github):
    first = pull_request({"a.yaml": config_map("a", "web", mode="::error::$(false) @team")})
    [ours] = github.comments
    assert (first.code, first.verdict) == (0, "safe")
    assert ours["body"].startswith(first.summary)
    assert "1 to update in work when merged" in first.summary.splitlines()[0]
    assert re.fullmatch(r"::stop-commands::(\w+)\n.*\n::\1::\n", first.log, re.DOTALL)

    quotes = [{"id": n, "user": {"type": "User"}, "body": ours["body"]} for n in range(100)]
    github.comments[:] = [*quotes, {**ours, "id": 100}]
    second = pull_request({"a.yaml": config_map("Misnamed", "web")})

    assert (second.code, second.verdict) == (1, "blocked")
    assert "\n::error file=a.yaml,line=1," in second.log
    assert ["Blocked" in one["body"] for one in github.comments] == [False] * 100 + [True]


def test_a_forks_branch_is_compared_with_where_it_began_and_gates_without_a_comment(
    pull_request, github
):
    github.writable = False

    done = pull_request({"a.yaml": config_map("a", "web")}, ref="topic", **{"fail-on": "safe"})

    assert (done.code, done.verdict, github.comments) == (1, "safe", [])
    assert "delete" not in done.summary
    assert "::warning title=gitopsd::Could not comment" in done.log


def test_a_checkout_of_the_target_is_refused_and_not_called_unchanged(pull_request):
    done = pull_request({"a.yaml": config_map("a", "web")}, ref="main")

    assert done.code == 2
    assert "not the pull request" in done.log


def test_the_commit_hooks_pass_a_change_and_stop_an_error(cli, repo, monkeypatch):
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    plan, validate = (shlex.split(hook["entry"])[1:] for hook in hooks)
    repo.commit({"a.yaml": config_map("a", "web")})
    monkeypatch.chdir(repo.path)

    (repo.path / "a.yaml").write_text(json.dumps(config_map("a", "web", mode="fast")))
    cli(*validate)
    assert "1 to update" in cli(*plan).out
    cli(*plan, "--fail-on", "safe", code=1)

    (repo.path / "a.yaml").write_text(json.dumps(config_map("Misnamed", "web")))
    cli(*validate, code=2)
    cli(*plan, code=1)
