"""What is asked of the release and of this commit alike, about the same stored objects."""

import io
import json
import re
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout

import urllib3

from gitopsd.cli.main import run
from gitopsd.cli.serve import running_controller
from gitopsd.cluster.connection import connect

NAMESPACE = "released"
OFFLINE = ("validate prod", "validate broken", "render prod", "plan prod --base HEAD~1")
READING = (
    "status",
    "status prod",
    "history prod",
    "history pinned",
    "drift prod",
    "drift prod --history",
    "plan prod --sync prod",
    "import",
    "status missing",
)
ACTING = (
    "sync prod",
    "adopt prod prod",
    "approve prod --yes",
    "suspend prod --reason look --for 1h",
    "ack prod ConfigMap/healed --reason look --for 1h",
    "resume pinned",
    "rollback pinned --reason again --yes",
    "init pinned --interval 1m",
)
PAGES = ("", "/objects", "/holds", "/drift", "/history", "/sync", "/suspend", "/resume", "/ack")
ROUTES = ("/", *(f"/syncs/prod{page}" for page in PAGES), "/syncs/pinned", "/syncs/missing")
_FREE_FORM = ("before", "after", "want", "live", "items")


def gitopsd(line):
    """The exit code and the JSON. Paths are from the current folder."""
    words = [*line.split(), "-o", "json", *([] if line in OFFLINE else ["-n", NAMESPACE])]
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
        code = run(words)
    return code, json.loads(out.getvalue())


def answers(lines):
    return {line: _answer(*gitopsd(line)) for line in lines}


@contextmanager
def serving(sandbox):
    """Runs the controller. Gives a function that asks it for a path."""
    headers = {"Authorization": f"Bearer {sandbox.tokens['admin']}", "Accept": "application/json"}
    with (
        closing(connect(str(sandbox.kubeconfig))) as api,
        running_controller(api, NAMESPACE, "127.0.0.1:0") as url,
        urllib3.PoolManager(retries=False, timeout=60, headers=headers) as pool,
    ):
        yield lambda path, method="GET": pool.request(method, url + path)


def has_passed_over_both(ask):
    return len(set(re.findall(r'\ngitopsd_runs_total{.*sync="(\w+)"} [1-9]', _metrics(ask)))) == 2


def web_answers(ask):
    found = {path: _answer((got := ask(path)).status, got.json()) for path in ROUTES}
    found |= {path: _answer(ask(path).status, {}) for path in ("/healthz", "/readyz")}
    for path in ("/webhook", "/sign-in", "/sign-out"):
        found[f"POST {path} exists"] = _answer(ask(path, "POST").status not in (404, 405), {})
    paths = ask("/openapi.json").json()["paths"]
    routes = [f"{method} {path}" for path in paths for method in paths[path]]
    metrics = re.findall(r"# TYPE (gitopsd_\w+ \w+)", _metrics(ask))
    return found | {"routes": {"keys": sorted(routes)}, "metrics": {"keys": sorted(metrics)}}


def _metrics(ask):
    return ask("/metrics").data.decode()


def _answer(code, document):
    return {"code": code, "keys": sorted(set(_keys(document, "")))}


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key not in _FREE_FORM:
                yield from _keys(inner, f"{path}.{key}")
