"""Webhooks, notifications and metrics of a running controller, and the commands that serve."""

import hmac
import json
import signal
import socket
import subprocess
import sys

import pytest

from gitopsd.cli.serve import running_controller
from gitopsd.model.findings import Failure
from gitopsd.web.limits import WEBHOOK_BYTES
from tests.support.manifests import secret
from tests.support.receiver import receiving
from tests.support.site import Site, code_of, fetch
from tests.support.waiting import eventually

COMMAND = [sys.executable, "-X", "importtime", "-c", "from gitopsd.cli.main import main; main()"]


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
    metrics = site.ask("GET", "/metrics").data.decode()
    assert 'gitopsd_webhooks_total{result="refused"} 3.0' in metrics
    assert 'gitopsd_sync_objects{sync="prod"} 2.0' in metrics


def test_each_change_of_state_is_told_once_and_a_hanging_receiver_delays_no_sync(site):
    with receiving() as receiver, receiving() as hanging:
        hanging.answering.clear()
        site.kube.apply(secret("chat", site.namespace, address=f"{hanging.url}\n{receiver.url}"))
        site.configure(notify=[{"secretRef": {"name": "chat"}}])

        site.apply("quiet")
        site.repo.commit({"broken.yaml": "a: ["})
        eventually(lambda: receiver.received, "the failure")
        site.ask("POST", "/syncs/prod/sync", site.token)
        site.repo.commit({"broken.yaml": None})
        site.wait_until_applied()
        site.edit_by_hand("hotfix")
        eventually(lambda: site.mode == "quiet", "healing")
        site.apply("last")

        eventually(lambda: len(receiver.received) >= 3)
        headlines = [title.removeprefix("gitopsd: prod ") for title in receiver.titles]
        assert headlines == ["is failing", "has recovered", "has drifted"]
        assert "broken.yaml:" in receiver.received[0]["message"]
        assert "Next: gitopsd " in receiver.received[0]["message"]
        assert len(hanging.received) == 1


def test_run_ends_cleanly_and_without_listen_loads_no_web_stack(api, sandbox, namespace, repo):
    site = Site(api, sandbox, namespace, repo)
    arguments = ["run", "--kubeconfig", sandbox.kubeconfig, "-n", namespace, "--log-format=json"]
    with (repo.path.parent / "log").open("w+") as log:
        with subprocess.Popen([*COMMAND, *arguments], stderr=log) as process:
            try:
                site.wait_until_applied()
            finally:
                process.terminate()
        log.seek(0)
        lines = log.read().splitlines()

    assert process.returncode == 0
    assert site.client.views("prod", live=False)[0].holder is None
    imported = {line.split("|")[-1].strip() for line in lines if line.startswith("import time")}
    assert "pygit2" in imported
    assert not imported & {"starlette", "uvicorn", "jinja2", "prometheus_client", "apprise"}
    records = [json.loads(line) for line in lines if not line.startswith("import time")]
    assert any(record.get("sync") == "prod" for record in records)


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
