"""The scripts of examples/ci, run by a real shell in a real repository."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import pytest
import yaml

from tests.support import config_map

EXAMPLES = Path(__file__).parents[2] / "examples/ci"


def shell(script, folder, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env).returncode


@pytest.fixture
def gitlab():
    """Answers as GitLab's notes API does, on loopback."""
    notes = []

    class Notes(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"id": 7} if self.path == "/user" else notes).encode())

        def do_POST(self):
            notes.append({"id": len(notes), "author": {"id": 7}, "body": self.body()})
            self.do_GET()

        def do_PUT(self):
            notes[int(self.path.rpartition("/")[2])]["body"] = self.body()
            self.do_GET()

        def body(self):
            form = self.rfile.read(int(self.headers["Content-Length"])).decode()
            return parse_qs(form)["body"][0]

    with HTTPServer(("127.0.0.1", 0), Notes) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}", notes
        server.shutdown()


def test_the_gitlab_job_keeps_one_comment_up_to_date(repo, gitlab, program):
    program("curl"), program("jq")
    url, notes = gitlab
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["gitopsd-plan"]
    script = "\n".join(job["script"])
    base = repo.commit({"a.yaml": config_map("a", "web", mode="safe")})
    variables = {
        "CI_API_V4_URL": url,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": base,
        "GITOPSD_NOTE_TOKEN": "token",
    }

    repo.commit({"a.yaml": config_map("a", "web", mode="fast")})
    assert shell(script, repo.path, **variables) == 0
    assert "1 to update" in notes[0]["body"]

    repo.commit({"a.yaml": "a: ["})
    assert shell(script, repo.path, **variables) == 1
    [note] = notes
    assert "Blocked" in note["body"]
