"""Webhooks, notifications and metrics of a running controller, and the commands that serve."""

import hmac
import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from gitopsd.cli.serve import running_controller
from gitopsd.model.findings import Failure
from gitopsd.web.guards.limits import WEBHOOK_BYTES
from tests.support.cluster import unique
from tests.support.manifests import manifest, secret
from tests.support.receiver import receiving
from tests.support.site import code_of, fetch
from tests.support.waiting import eventually

COMMAND = [sys.executable, "-X", "importtime", "-c", "from gitopsd.cli.main import main; main()"]


class Controller(NamedTuple):
    """`gitopsd run`, as its stderr shows it."""

    log: Path

    def _lines(self):
        return self.log.read_text().split("\n")[:-1]

    def imported(self):
        return {line.split("|")[-1].strip() for line in self._lines() if line.startswith("import")}

    def records(self):
        return [json.loads(line) for line in self._lines() if not line.startswith("import")]

    def url(self):
        found = re.search(r'"Listening on (\S+)"', self.log.read_text())
        return found and found[1]


@contextmanager
def running(site, *options):
    log = site.repo.path.with_name(unique("log"))
    where = ["--kubeconfig", site.kubeconfig, "-n", site.namespace]
    command = [*COMMAND, "run", *where, "--log-format=json", *options]
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
        try:
            yield Controller(log)
        finally:
            process.terminate()
    assert process.returncode == 0


def claim(namespace):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", "data", namespace, spec=spec)


def push(site, token, ref="refs/heads/main", event="push"):
    repository = {"clone_url": site.repo.url, "default_branch": "main"}
    body = json.dumps({"ref": ref, "repository": repository}).encode()
    signature = f"sha256={hmac.digest(token, body, 'sha256').hex()}"
    headers = {"Host": "hooks.example.com", "X-GitHub-Event": event}
    return site.ask(
        "POST", "/webhook", None, headers | {"X-Hub-Signature-256": signature}, body=body
    )


def test_a_signed_push_is_fetched_without_waiting_for_the_interval(site):
    site.kube.apply(secret("hook", site.namespace, token="shared\n"))
    assert code_of(push(site, b"")) == (401, "webhook/bad-signature")
    site.configure(interval="1d", source={"webhookSecretRef": {"name": "hook"}})
    site.commit("pushed")

    assert code_of(push(site, b"wrong")) == (401, "webhook/bad-signature")
    assert push(site, b"shared", event="ping").status == 200
    assert push(site, b"shared", "refs/heads/feature").json()["syncs"] == []
    too_large = {"Content-Length": str(WEBHOOK_BYTES + 1)}
    assert code_of(site.ask("POST", "/webhook", headers=too_large)) == (413, "web/too-large")
    accepted = push(site, b"shared")

    assert (accepted.status, accepted.json()["syncs"]) == (202, ["prod"])
    eventually(lambda: site.mode == "pushed")
    metrics = site.metrics()
    assert 'gitopsd_webhooks_total{result="refused"} 3.0' in metrics
    assert 'gitopsd_sync_objects{sync="prod"} 2.0' in metrics


def test_each_change_of_state_is_told_once_and_a_hanging_receiver_delays_no_sync(bare_site):
    site = bare_site
    with receiving() as receiver, receiving() as hanging:
        hanging.answering.clear()
        with running(site, "--listen", "127.0.0.1:0") as process:
            site.url = eventually(process.url, "the address in the log")
            site.kube.apply(
                secret("chat", site.namespace, address=f"{hanging.url}\n{receiver.url}")
            )
            site.configure(notify=[{"secretRef": {"name": "chat"}}])
            site.apply("quiet")
            assert [site.ask("GET", path).status for path in ("/healthz", "/readyz")] == [200, 200]
            assert "apprise" not in process.imported()

            site.repo.commit({"broken.yaml": "a: ["})
            eventually(lambda: receiver.received, "the failure")
            site.ask("POST", "/syncs/prod/sync", site.token)
            assert 'gitopsd_sync_failed{sync="prod"} 1.0' in site.metrics()
            site.repo.commit({"broken.yaml": None})
            site.wait_until_applied()
            site.edit_by_hand("hotfix")
            eventually(lambda: site.mode == "quiet", "healing")
            site.repo.commit({"claim.yaml": claim(site.namespace)})
            site.wait_until_applied()
            site.repo.commit({"claim.yaml": None})
            eventually(lambda: 'total{result="sent"} 4.0' in site.metrics(), "four messages")
            assert len(hanging.received) == 1
            hanging.answering.set()

        with running(site):
            site.apply("after a restart")

    headlines = [title.removeprefix("gitopsd: prod ") for title in receiver.titles]
    assert headlines == ["is failing", "has recovered", "has drifted", "waits for approval"]
    assert "broken.yaml:" in receiver.received[0]["message"]
    assert receiver.received[3]["message"].endswith(f"gitopsd approve prod -n {site.namespace}")
    told = ["failure", "recovery", "drift", "hold"]
    logged = [record.get("event") for record in process.records()]
    assert [event for event in logged if event not in (None, "applied")] == told
    reasons = [event["reason"].lower() for event in site.kube.list("Event", site.namespace)]
    assert sorted(reason for reason in reasons if reason != "applied") == sorted(told)
    assert "s3cret" not in process.log.read_text()


def test_run_ends_cleanly_and_without_listen_loads_no_web_stack(bare_site):
    with running(bare_site) as process:
        bare_site.wait_until_applied()

    assert bare_site.client.views("prod", live=False)[0].holder is None
    assert "pygit2" in process.imported()
    assert not process.imported() & {"starlette", "uvicorn", "jinja2", "prometheus_client"}
    assert any(record.get("sync") == "prod" for record in process.records())


def test_ui_prints_its_link_as_json_and_ends_on_ctrl_c(sandbox):
    arguments = ["ui", "--kubeconfig", sandbox.kubeconfig, "--no-browser", "-o", "json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, *arguments], **pipes) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            assert fetch("GET", url).status == 303
        finally:
            process.send_signal(signal.SIGINT)

    assert process.returncode == 0


@pytest.mark.parametrize(
    ("listen", "hosts", "words"),
    [
        ("8080", [], "is not an address to listen on"),
        ("127.0.0.1:99999", [], "is not an address to listen on"),
        ("127.0.0.1:{taken}", [], "Address already in use"),
        ("127.0.0.1:0", ["https://gitopsd.example.com"], "is not a host name"),
    ],
)
def test_an_address_that_cannot_be_used_is_a_clear_error(api, namespace, listen, hosts, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = listen.format(taken=taken.getsockname()[1])
        with pytest.raises(Failure, match=words), running_controller(api, namespace, listen, hosts):
            pass
