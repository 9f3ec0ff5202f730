"""The demo, as a whole process."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import urllib3

from gitopsd.sandbox.process import Process
from tests.support import eventually

pytestmark = pytest.mark.cluster


@contextmanager
def running_demo(tmp_path, *arguments):
    """Gives the process, and the folder in which it keeps all that it makes."""
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {"TMPDIR": scratch, "COLUMNS": "60"}
        command = [sys.executable, "-m", "gitopsd", "demo", *arguments]
        with Process(command, tmp_path / "demo.log", env, tmp_path) as demo:
            yield demo, Path(scratch)


def result_of(demo):
    with suppress(ValueError):
        output = demo.output()
        return json.loads(output[output.index("\n{\n") :])
    return None


def is_listening(url):
    address = urllib3.util.parse_url(url)
    with suppress(ConnectionRefusedError):
        urllib3.util.connection.create_connection((address.host, address.port)).close()
        return True
    return False


def test_the_tour_passes_and_stays_for_a_look_until_ctrl_c(tmp_path):
    with running_demo(tmp_path, "--keep", "-o", "json") as (demo, scratch):
        eventually(lambda: result_of(demo) or not demo.running, "the tour", timeout=600)
        assert demo.running, demo.output()
        result = result_of(demo)
        kubeconfig = Path(result["kubeconfig"])
        server = json.loads(kubeconfig.read_text())["clusters"][0]["cluster"]["server"]

        facts = " ".join(fact for step in result["steps"] for fact in step["verified"])
        for claim in (
            "Packages, a ClusterPolicy",
            "reported and healed",
            "held",
            "no job was evicted",
        ):
            assert claim in facts
        shown = {c["command"]: c["output"] for step in result["steps"] for c in step["commands"]}
        assert "h100-4" in shown["gitopsd plan tour"]
        assert "llm-pretrain-3" in shown["gitopsd plan tour"]
        assert "an operator runs, which is simulated" in " ".join(demo.output().split())
        assert re.search(r"heal +succeeded .* ClusterPolicy/", shown["gitopsd history"])
        assert f"export KUBECONFIG={kubeconfig}" in demo.output()
        kubectl = [kubeconfig.parent / "bin" / "kubectl", f"--kubeconfig={kubeconfig}"]
        read = [*kubectl, f"--cache-dir={tmp_path}", "get", "clusterpolicies", "-o", "json"]
        [policy] = json.loads(subprocess.check_output(read))["items"]
        assert policy["spec"]["driver"]["version"] == "580.105.08"
        assert urllib3.request("GET", result["url"], redirect=False).status < 400

        os.kill(demo.pid, signal.SIGINT)
        eventually(lambda: not demo.running, "the demo to end")

        assert demo.stop() == 0
        assert not is_listening(server)
        assert not is_listening(result["url"])
        assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_start_leaves_nothing_behind(tmp_path, number):
    with running_demo(tmp_path) as (demo, scratch):
        eventually(lambda: list(scratch.glob("*/apiserver.crt")), "the API server to start")

        os.kill(demo.pid, number)
        eventually(lambda: not demo.running, "the demo to end")

        assert demo.stop() == 128 + number
        assert "Traceback" not in demo.output()
        assert list(scratch.iterdir()) == []
