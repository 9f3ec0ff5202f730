import base64
import json
from contextlib import closing

import pytest
import urllib3

from gitopsd.cluster.connection import connect, connect_by_secret
from gitopsd.cluster.credentials import connection_pools, from_secret
from gitopsd.model.findings import Failure
from tests.support import eventually, manifest
from tests.support.cluster import service_account_user
from tests.support.git_servers import Authority, GitHttpServer

EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def _reload_at_once(monkeypatch):
    monkeypatch.setattr("gitopsd.cluster.transport.RELOAD_PAUSE", 0)


@pytest.fixture
def kubeconfig(sandbox, tmp_path):
    def write(user, **cluster):
        config = json.loads(sandbox.kubeconfig.read_text())
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] |= cluster
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        return tmp_path / "kubeconfig"

    return write


@pytest.fixture
def token(tmp_path):
    return tmp_path / "token"


@pytest.fixture
def plugin(token, tmp_path):
    """Prints the token in the file, with whatever the file `more` adds to the status."""
    answer = (
        f'{{"apiVersion":"{EXEC_VERSION}","kind":"ExecCredential","status":{{"token":"%s"%s}}}}'
    )
    (tmp_path / "more").touch()
    script = (
        f"touch {tmp_path}/ran; t=$(cat {token}) && printf '{answer}' $t $(cat {tmp_path}/more)"
    )
    return {"exec": {"apiVersion": EXEC_VERSION, "command": "/bin/sh", "args": ["-c", script]}}


@pytest.fixture
def account(sandbox, kube, namespace):
    kube.create(manifest("v1", "ServiceAccount", "robot", namespace))
    return service_account_user(sandbox, "robot", namespace)


@pytest.mark.parametrize("source", ["file", "plugin"])
def test_a_token_that_the_server_no_longer_takes_is_replaced(
    sandbox, kubeconfig, token, plugin, source
):
    token.write_text("expired\n")
    user = plugin if source == "plugin" else {"tokenFile": str(token)}
    with closing(connect(str(kubeconfig(user)))) as api:
        with pytest.raises(Failure, match="Unauthorized"):
            api.whoami()
        token.write_text(sandbox.tokens["admin"] + "\n")

        assert api.whoami() == "admin"


def test_a_plugin_runs_again_before_its_token_expires(
    sandbox, kubeconfig, token, plugin, account, tmp_path, monkeypatch
):
    monkeypatch.setattr("gitopsd.cluster.transport._TOKEN_REUSE", 0)
    token.write_text(sandbox.tokens["admin"])
    (tmp_path / "more").write_text(',"expirationTimestamp":"2001-01-01T00:00:00Z"')
    with closing(connect(str(kubeconfig(plugin)))) as api:
        assert api.whoami() == "admin"
        token.write_text(account.token)

        eventually(lambda: api.whoami() == account.name, "the new token")


def test_a_plugin_that_failed_once_is_run_again(sandbox, kubeconfig, token, plugin):
    """Without a token the server answers 403, not the 401 that asks for a new one."""
    with closing(connect(str(kubeconfig(plugin)))) as api:
        with pytest.raises(Failure, match="no credentials"):
            api.whoami()
        token.write_text(sandbox.tokens["admin"])

        assert api.whoami() == "admin"


@pytest.mark.parametrize(
    "key",
    [
        "exec",
        "auth-provider",
        "tokenFile",
        "client-certificate",
        "client-key",
        "certificate-authority",
    ],
)
def test_a_kubeconfig_in_a_secret_runs_no_program_and_reads_no_file(
    kubeconfig, token, plugin, tmp_path, key
):
    token.write_text("private")
    setting = {key: plugin.get(key, {"name": "oidc"} if key == "auth-provider" else str(token))}
    path = kubeconfig({}, **setting) if key == "certificate-authority" else kubeconfig(setting)

    with pytest.raises(Failure, match=f"Secret edge: it uses {key}, and only an inline token"):
        connect_by_secret("edge", path.read_bytes())

    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", [b"", b"s3cret", b"[s3cret", b"users: s3cret", b"\xffs3cret"])
def test_what_is_no_kubeconfig_is_refused_unquoted(text):
    with pytest.raises(Failure, match="Secret edge") as raised:
        connect_by_secret("edge", text)

    assert "s3cret" not in repr(raised.value.findings)


def test_a_token_with_a_line_break_is_refused_unquoted(kubeconfig):
    with pytest.raises(Failure, match="token is malformed") as raised:
        connect(str(kubeconfig({"token": "s3cret\nrest"}))).whoami()

    assert "s3cret" not in repr(raised.value.findings)


def test_a_user_who_impersonates_is_refused_and_not_given_full_rights(sandbox, kubeconfig):
    path = kubeconfig({"token": sandbox.tokens["admin"], "as": "reader"})

    with pytest.raises(Failure, match="impersonates"):
        connect(str(path))
    with pytest.raises(Failure, match="impersonates"):
        connect_by_secret("edge", path.read_bytes())


def test_a_ca_that_is_no_root_and_has_no_key_usage_is_trusted_and_no_other(tmp_path):
    """Python 3.13 checks strictly by default, and would refuse this CA for its extensions."""
    root = Authority(tmp_path / "root")
    issuing = Authority(tmp_path / "issuing", root=root)
    with GitHttpServer(tmp_path, authority=issuing) as server:

        def answer(authority):
            data = base64.b64encode(authority.pem).decode()
            config = {
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c"}}],
                "clusters": [
                    {
                        "name": "c",
                        "cluster": {"server": server.base, "certificate-authority-data": data},
                    }
                ],
            }
            pools = connection_pools(from_secret("c", json.dumps(config).encode())())
            return pools.request("GET", server.base, retries=False).status

        assert answer(issuing) == 404
        with pytest.raises(urllib3.exceptions.SSLError):
            answer(Authority(tmp_path / "other", root=root))


def test_a_local_cluster_is_sent_to_no_proxy_but_its_own(
    sandbox, kubeconfig, tmp_path, monkeypatch
):
    user = json.loads(sandbox.kubeconfig.read_text())["users"][0]["user"]
    for name in ("no_proxy", "NO_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    with GitHttpServer(tmp_path) as general, GitHttpServer(tmp_path) as own:
        monkeypatch.setenv("HTTPS_PROXY", general.base)
        with closing(connect(str(kubeconfig(user)), None)) as api:
            assert api.whoami()
        proxied = kubeconfig(user, **{"proxy-url": own.base})
        with pytest.raises(Failure), closing(connect(str(proxied), None)) as api:
            api.whoami()

    assert (bool(general.requests), bool(own.requests)) == (False, True)
