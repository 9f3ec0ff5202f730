"""The step of action.yml that plans a change, and keeps one comment on its pull request."""

import hashlib
import itertools
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from gitopsd.model.findings import Finding
from gitopsd.report.escape import github_message
from gitopsd.report.github import annotation

_PAGE = 100


class NoBase(Exception):
    """The commit to compare with cannot be found."""


def main() -> int:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    try:
        base = os.environ["BASE"] or find_base(event)
    except NoBase as problem:
        annotate("error", str(problem))
        return 2
    planned = plan(base, "markdown")
    document = json.loads(plan(base, "json").stdout or "{}")
    verdict = document.get("verdict", "")
    # One comment for each folder, so that the jobs of a matrix do not overwrite each other's.
    key = hashlib.sha256(os.environ["FOLDER"].encode()).hexdigest()[:12]
    saved = Path(os.environ["RUNNER_TEMP"], f"gitopsd-{key}.md")
    saved.write_text(planned.stdout, encoding="utf-8")
    append("GITHUB_STEP_SUMMARY", planned.stdout)
    append("GITHUB_OUTPUT", f"verdict={verdict}\nmarkdown={saved}\n")
    log(planned.stdout + planned.stderr)
    for found in document.get("findings", ()):
        print(annotation(Finding.model_validate(found)))
    if os.environ["COMMENT"].lower() != "false" and "pull_request" in event:
        number = event["pull_request"]["number"]
        try:
            comment(number, planned.stdout, f"<!-- gitopsd folder {key} -->", verdict)
        except OSError as error:
            why = "The token needs `pull-requests: write`, which a fork's never has."
            annotate("warning", f"Could not comment ({error}): see the job's summary. {why}")
    if planned.returncode:
        reached = f"The verdict is {verdict}, and fail-on is {os.environ['FAIL_ON']}."
        annotate("error", reached if verdict else "No plan could be made.")
    return planned.returncode


def plan(base: str, output: str) -> subprocess.CompletedProcess[str]:
    options = [f"--base={base}", f"--fail-on={os.environ['FAIL_ON']}", "-o", output]
    if os.environ["REVIEW"].lower() != "false":
        options.append("--review")
    command = [sys.executable, "-I", "-m", "gitopsd", "plan", *options, "--", os.environ["FOLDER"]]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def find_base(event: Any) -> str:
    """The commit that the checked-out one changes, fetched if the clone is too shallow."""
    if "pull_request" not in event:
        before = event.get("merge_group", {}).get("base_sha") or event.get("before", "")
        if not before.strip("0"):
            raise NoBase("This event has no commit to compare with. Set the input `base`.")
        return fetched(before)
    target, head = (event["pull_request"][side]["sha"] for side in ("base", "head"))
    # A shallow clone hides a commit's parents from everything but its raw text.
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0].splitlines()
    parents = [line.split()[1] for line in header if line.startswith("parent ")]
    if parents[1:] == [head]:
        return fetched(parents[0])
    if git("rev-parse", "HEAD") != head:
        raise NoBase("What is checked out is not the pull request, so its change is not there.")
    if git("rev-parse", "--is-shallow-repository") == "true":
        git("fetch", "--unshallow", "--no-tags", "origin", target, head)
    return git("merge-base", fetched(target), head)


def fetched(commit: str) -> str:
    try:
        git("cat-file", "-e", commit)
    except NoBase:
        shallow = git("rev-parse", "--is-shallow-repository") == "true"
        git("fetch", *(["--depth=1"] if shallow else []), "--no-tags", "origin", commit)
    return commit


def git(*arguments: str) -> str:
    command = ["git", "-C", os.environ["FOLDER"], *arguments]
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    if done.returncode:
        hint = "Run actions/checkout first, with `fetch-depth: 0` if it keeps no credentials."
        raise NoBase(f"git {arguments[0]} failed: {done.stderr.strip()}\n{hint}")
    return done.stdout.strip()


def comment(number: int, markdown: str, marker: str, verdict: str) -> None:
    """Edits the earlier comment, if there is one. A change of no manifest gets no new one."""
    issues = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    body = {"body": f"{markdown}{marker}"}
    login = own_login()
    for earlier in comments(f"{issues}/{number}/comments"):
        author = earlier["user"] or {}
        ours = author.get("login") == login if login else author.get("type") == "Bot"
        if ours and earlier["body"].rstrip().endswith(marker):
            api("PATCH", f"{issues}/comments/{earlier['id']}", body)
            return
    if verdict != "no-changes":
        api("POST", f"{issues}/{number}/comments", body)


def own_login() -> str | None:
    """None for the token of a workflow or an app, which is no user and writes as a bot."""
    try:
        return str(api("GET", "/user")["login"])
    except HTTPError as error:
        if error.code != 403:
            raise
        return None


def comments(path: str) -> Iterator[Any]:
    for page in itertools.count(1):
        listed = api("GET", f"{path}?per_page={_PAGE}&page={page}")
        yield from listed
        if len(listed) < _PAGE:
            return


def api(method: str, path: str, body: Any = None) -> Any:
    headers = {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {os.environ['TOKEN']}",
        "Content-Type": "application/json",
    }
    data = json.dumps(body).encode() if body else None
    request = Request(os.environ["GITHUB_API_URL"] + path, data, headers, method=method)
    with urlopen(request, timeout=30) as response:
        return json.load(response)


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def log(text: str) -> None:
    """The runner would obey a line of the repository's text that looks like a command."""
    token = secrets.token_hex()
    print(f"::stop-commands::{token}\n{text}\n::{token}::")


def annotate(level: str, message: str) -> None:
    print(f"::{level} title=gitopsd::{github_message(message)}")


if __name__ == "__main__":
    sys.exit(main())
