"""A `gitopsd run` process, driven from outside as a Git host and Prometheus would."""

import hmac
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import usage
from benchmarks.events import PATIENCE
from benchmarks.results import Sample, Unverified, verify
from benchmarks.rig import Rig
from gitopsd.sandbox.audit import Request
from gitopsd.sandbox.process import Process, free_port


class Controller:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.started = time.monotonic()
        log = rig.sandbox.folder / f"controller-{address}.log"
        self.process = Process([*rig.program.command, "run", "--listen", address], log, rig.env)
        self.pid = self.process.pid

    @contextmanager
    def metered(self) -> Iterator[Sample]:
        with self._rig.metered() as cost:
            before = usage.cpu_seconds(self.pid)
            yield cost
            cost.cpu = usage.cpu_seconds(self.pid) - before

    def announce_push(self, repository_url: str) -> None:
        body, headers = push_event(repository_url, self._rig.webhook_token)
        answer = urllib3.request("POST", f"{self.url}/webhook", body=body, headers=headers)
        verify(answer.status == 202, f"the webhook answered {answer.status}: {answer.data!r}")

    def await_first_pass(self) -> float:
        """The seconds from the start of the process."""
        while not self._passes():
            verify(self.process.running, f"the controller exited: {self.process.tail()}")
            late = time.monotonic() - self.started > PATIENCE
            verify(not late, f"no pass succeeded in {PATIENCE} s: {self.process.tail()}")
            time.sleep(0.05)
        return time.monotonic() - self.started

    def await_quiet(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with self._rig.sandbox.requests() as requests:
                time.sleep(self._rig.settings.quiet_seconds)
            if not beyond_renewals(requests):
                return
        raise Unverified(f"the controller did not fall quiet in {PATIENCE} s")

    def _passes(self) -> float:
        try:
            answer = urllib3.request("GET", f"{self.url}/metrics", retries=False, timeout=PATIENCE)
        except urllib3.exceptions.HTTPError:
            return 0
        return sum(
            sample.value
            for family in text_string_to_metric_families(answer.data.decode())
            for sample in family.samples
            if sample.name == "gitopsd_runs_total" and sample.labels["result"] == "succeeded"
        )


def push_event(repository_url: str, token: str) -> tuple[str, dict[str, str]]:
    """The body and headers that GitHub sends."""
    repository = {"clone_url": repository_url, "default_branch": "main"}
    body = json.dumps({"ref": "refs/heads/main", "repository": repository})
    signature = hmac.digest(token.encode(), body.encode(), "sha256").hex()
    return body, {"X-GitHub-Event": "push", "X-Hub-Signature-256": f"sha256={signature}"}


def beyond_renewals(requests: Iterable[Request]) -> list[Request]:
    """Leases and watches are renewed by the clock, whatever else happens."""
    return [
        request
        for request in requests
        if request.verb != "watch" and not (request.resource == "leases" and request.writes)
    ]
