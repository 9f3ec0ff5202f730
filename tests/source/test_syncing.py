"""Private, broken and absent repositories, as a user of the command line meets them."""

import base64
import json
from contextlib import closing

import pytest

from gitopsd.cli.serve import running_controller
from gitopsd.cluster.connection import connect
from tests.support import config_map, eventually
from tests.support.git_servers import Authority, GitHttpServer, SshServer, basic

TOKEN = "s3cr3t-t0ken"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 120\n"
CIPHERTEXT = "ENC[AES256_GCM,data:Zm9v,iv:YmFy,tag:YmF6,type:str]"


class Prod:
    """The Sync `prod` of one ConfigMap. `printed` is all that the commands have shown."""

    def __init__(self, command, kube, namespace, repo, folder):
        self._command, self._folder = command, folder
        self.kube, self.namespace, self.repo = kube, namespace, repo
        self.printed = ""
        self.commit("safe")

    def __call__(self, *arguments, **options):
        result = self._command(*arguments, **options)
        self.printed += result.out + result.err
        return result

    def init(self, *arguments, **files):
        for option, content in files.items():
            (self._folder / option).write_bytes(content)
            arguments += (f"--{option.replace('_', '-')}-file", self._folder / option)
        self("init", "prod", *arguments)

    def commit(self, mode):
        self.repo.commit({"prod/settings.yaml": config_map("settings", self.namespace, mode=mode)})

    def edit(self, mode):
        patch = {"data": {"mode": mode}}
        self.kube.patch("ConfigMap", "settings", patch, self.namespace, manager="kubectl-edit")

    @property
    def mode(self):
        return self.kube.get("ConfigMap", "settings", self.namespace)["data"]["mode"]

    @property
    def status(self):
        return self("status", "-o", "json").json["syncs"][0]

    def everything_shown(self):
        for command in ("status", "history", "drift"):
            for output in ("text", "json"):
                self(command, "-o", output, code=None)
        kinds = ("Sync", "Operation", "Drift", "Event")
        return self.printed + json.dumps([self.kube.list(kind, self.namespace) for kind in kinds])


@pytest.fixture
def prod(gitopsd, kube, namespace, repo, tmp_path):
    return Prod(gitopsd, kube, namespace, repo, tmp_path)


@pytest.fixture
def https(prod, repo, tmp_path):
    authority = Authority(tmp_path / "authority")
    with GitHttpServer(tmp_path, authority=authority, authorization=basic("bot", TOKEN)) as server:
        source = ("--repo", server.url(repo), "--username", "bot")
        prod.init(*source, token=f"{TOKEN}\n".encode(), ca=authority.pem)
        prod("sync")
        yield server


@pytest.fixture
def ssh(prod, repo, tmp_path, program):
    with SshServer(program("sshd"), tmp_path / "sshd") as server:
        prod.init(
            "--repo", server.url(repo), ssh_key=server.identity, known_hosts=server.known_hosts()
        )
        prod("sync")
        yield server


def test_a_token_expires_and_is_rotated_without_ever_being_shown(prod, https):
    https.authorization = basic("bot", f"new-{TOKEN}")
    prod.commit("fast")

    prod("sync", code=2)

    assert prod.status["sourceError"]["code"] == "source/credentials"
    assert prod.mode == "safe"

    prod.init(token=f"new-{TOKEN}".encode())
    prod("sync")

    assert (prod.mode, prod.status["sourceError"]) == ("fast", None)
    shown = prod.everything_shown()
    for form in (TOKEN, base64.b64encode(TOKEN.encode()).decode(), basic("bot", TOKEN)[6:]):
        assert form not in shown


def test_credentials_from_files_do_not_follow_the_sync_to_another_url(prod, https, kube, namespace):
    prod.init("--repo", f"{https.base}/other", ca=b"another")

    assert kube.get("Secret", "prod-git", namespace)["data"].keys() == {"ca.crt"}


def test_a_changed_host_key_is_refused_until_a_person_accepts_it(prod, ssh):
    ssh.change_host_key()
    prod.commit("fast")
    prod.edit("by-hand")

    prod("sync", code=2)

    error = prod.status["sourceError"]
    assert error["code"] == "source/host-key"
    assert "127.0.0.1" in error["message"]
    assert "known_hosts" in error["message"]
    assert "stale" in prod("status").out.lower()
    assert prod.mode != "fast"

    prod.edit("by-hand")
    [drift] = prod("drift", "-o", "json", code=1).json["drifts"]
    assert [(field["want"], field["live"]) for field in drift["fields"]] == [("safe", "by-hand")]

    prod.init(known_hosts=ssh.known_hosts())
    prod("sync")

    assert prod.mode == "fast"
    assert ssh.identity.decode().splitlines()[3] not in prod.everything_shown()


@pytest.mark.parametrize("host", ["https", "ssh"])
def test_while_the_host_is_down_the_controller_still_heals(prod, sandbox, namespace, request, host):
    server = request.getfixturevalue(host)
    prod.init("--interval", "1s")
    with closing(connect(str(sandbox.kubeconfig), None)) as api, running_controller(api, namespace):
        server.stop()
        error = eventually(lambda: prod.status["sourceError"], "the source to be stale")
        prod.edit("by-hand")
        eventually(lambda: prod.mode == "safe", "the edit to be undone")

    assert error["code"] == "source/unreachable"
    assert "127.0.0.1" in error["message"]
    assert "source.url" in error["hint"]


def test_with_the_host_down_and_no_cache_drift_is_still_noticed(prod, https, tmp_path, monkeypatch):
    https.stop()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another-machine"))
    prod.edit("by-hand")

    [drift] = prod("drift", "-o", "json", code=1).json["drifts"]

    assert drift["object"]["name"] == "settings"


def as_submodule(prod):
    prod.repo.git("rm", "-r", "prod")
    (prod.repo.path / "prod").mkdir()
    commit = prod.repo.git("rev-parse", "HEAD")
    prod.repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},prod")
    prod.repo.commit()


def in_lfs(prod):
    prod.repo.commit({"prod/settings.yaml": LFS_POINTER})


def under_sops(prod):
    body = config_map("settings", prod.namespace, mode=CIPHERTEXT)
    prod.repo.commit({"prod/settings.yaml": {**body, "sops": {"mac": CIPHERTEXT}}})


@pytest.mark.parametrize(
    ("hide", "cause"), [(as_submodule, "submodule"), (in_lfs, "LFS"), (under_sops, "SOPS")]
)
def test_intent_that_git_does_not_hold_in_the_clear_changes_nothing(prod, repo, hide, cause):
    prod.init("--repo", repo.url, "--path", "prod")
    prod("sync")
    hide(prod)

    refused = prod("sync", code=2)

    assert cause in refused.out + refused.err
    assert [cause in finding["message"] for finding in prod.status["findings"]] == [True]
    assert prod.mode == "safe"
