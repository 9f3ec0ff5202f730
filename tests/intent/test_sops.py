"""Secrets that the real sops has encrypted."""

import base64
import json
import subprocess
import tempfile

import pytest

from gitopsd.intent.loader import Loader
from gitopsd.intent.sops import keys
from gitopsd.intent.sops.keyring import Keyring
from gitopsd.source.folder import open_folder
from tests.support import config_map, manifest
from tests.support.receiver import receiving
from tests.support.sops import IDENTITY, OTHER_IDENTITY, VALUES_ONLY, encrypt

SECRET = manifest("v1", "Secret", "db", "apps", stringData={"password": "hunter2", "on": "yes"})


@pytest.fixture(autouse=True)
def _programs(on_path):
    on_path("sops")


def ring(text=IDENTITY, name="age.agekey"):
    return Keyring(lambda: keys.from_secret("keys", {name: text.encode()}), required=True)


def load(repo, files, keyring=None, loader=None, folder=""):
    repo.write(files)
    return (loader or Loader()).load(*open_folder(repo.path / folder), keyring or ring())


def values(intent):
    assert not intent.findings
    [body] = (one.body for one in intent.documents if one.body["kind"] == "Secret")
    assert "sops" not in body
    decoded = {key: base64.b64decode(value) for key, value in body.get("data", {}).items()}
    return decoded | body.get("stringData", {})


@pytest.mark.parametrize(
    "saved",
    [
        lambda: {"a.yaml": "\ufeff" + encrypt(SECRET).replace("\n", "\r\n")},
        lambda: {"a.yaml": encrypt([manifest("v1", "Namespace", "apps"), SECRET])},
        lambda: {"a.json": encrypt(json.dumps(SECRET), *VALUES_ONLY, type="json")},
        lambda: {
            "a.yaml": encrypt(
                "---\n# Ours\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
                "stringData:\n  # Rotated\n  password: hunter2\n  'on': 'yes'\n",
                *VALUES_ONLY,
            )
        },
    ],
)
def test_a_secret_is_decrypted_however_it_was_saved(repo, saved):
    assert values(load(repo, saved())) == SECRET["stringData"]


def test_kustomize_builds_with_encrypted_resources_patches_and_generators(repo, on_path):
    on_path("kustomize")
    generator = {"name": "db", "namespace": "apps", "behavior": "merge"}
    generator |= {"envs": ["a.env", "b.env"], "files": ["key.bin", "settings.yaml"]}
    files = {
        "kustomization.yaml": {
            "namePrefix": "prod-",
            "resources": ["db.yaml"],
            "patches": [{"path": "patch.yaml"}],
            "secretGenerator": [generator],
        },
        "db.yaml": encrypt(manifest("v1", "Secret", "db", "apps", data={"first": "MQ=="})),
        "patch.yaml": encrypt(manifest("v1", "Secret", "db", "apps", stringData={"second": "2"})),
        "a.env": encrypt("# Ours\nA=x=y\n", type="env"),
        "b.env": encrypt("B=2\n", type="env"),
        "key.bin": encrypt(b"\0\x01key", type="bin"),
        "settings.yaml": encrypt("token: abc\n"),
    }

    assert values(load(repo, files)) == {
        "first": b"1",
        "second": "2",
        "A": b"x=y",
        "B": b"2",
        "key.bin": b"\0\x01key",
        "settings.yaml": b"token: abc\n",
    }

    leak = {"configMapGenerator": [{"name": "plain", "envs": ["a.env"]}]}
    [found] = load(repo, {"kustomization.yaml": leak}).findings
    assert found.code == "intent/encrypted"


@pytest.mark.parametrize(
    ("text", "identity", "said"),
    [
        (lambda: encrypt(SECRET), OTHER_IDENTITY, "no key in Secret keys fits"),
        (lambda: encrypt(SECRET).replace("name: db", "name: other"), IDENTITY, "was changed"),
        (lambda: encrypt(SECRET).replace("password:", "user:"), IDENTITY, "was changed"),
        (lambda: encrypt(SECRET).partition("sops:")[0], IDENTITY, "lacks the metadata"),
        (lambda: encrypt(SECRET, "--unencrypted-suffix=_"), IDENTITY, "only the values of a"),
        (lambda: encrypt(config_map("a", a="hunter2")), IDENTITY, "only the values of a"),
    ],
)
def test_what_cannot_be_decrypted_is_an_error_in_its_file(repo, text, identity, said):
    intent = load(repo, {"db.yaml": text()}, ring(identity))

    assert {(found.severity, found.file) for found in intent.findings} == {("error", "db.yaml")}
    assert said in intent.findings[0].message
    assert "hunter2" not in str([intent.findings, [one.body for one in intent.documents]])


def test_a_shared_loader_gives_no_sync_the_plaintext_of_another(repo):
    loader, ours = Loader(), ring()
    [first] = load(repo, {"db.yaml": encrypt(SECRET)}, ours, loader).documents

    theirs = load(repo, {}, Keyring(lambda: None, required=True), loader)

    assert [(found.severity, found.code) for found in theirs.findings] == [
        ("error", "intent/no-key")
    ]
    assert "hunter2" not in str(theirs.documents[0].body)
    assert load(repo, {}, ours, loader).documents == [first]


def test_a_vault_address_in_a_file_is_not_called(repo):
    with receiving() as vault:
        entry = {"vault_address": f"http://{vault.address}", "engine_path": "a", "key_name": "b"}
        entry |= {"created_at": "2026-01-01T00:00:00Z", "enc": "vault:v1:AAAA"}
        text = encrypt(SECRET).replace("sops:\n", f"sops:\n    hc_vault: [{json.dumps(entry)}]\n")
        calls = []
        vault.verify_request = lambda *request: calls.append(request)

        [found] = load(repo, {"db.yaml": text}, ring(OTHER_IDENTITY)).findings

    assert ("no key" in found.message, calls) == (True, [])


def test_an_openpgp_key_decrypts_from_a_secret_and_from_gnupghome(repo, program, monkeypatch):
    def gpg(*arguments):
        command = [program("gpg"), "--batch", "--passphrase=", *arguments]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("GNUPGHOME", home)
        gpg("--quick-generate-key", "ops@example.com", "future-default", "default")
        fingerprint = gpg("--with-colons", "--list-keys").partition("fpr:")[2].split(":")[8]
        repo.write({"db.yaml": encrypt(SECRET, to=("--pgp", fingerprint))})
        private = gpg("--armor", "--export-secret-keys")
        assert values(load(repo, {}, Keyring())) == SECRET["stringData"]

    assert values(load(repo, {}, ring(private, "sops.asc"))) == SECRET["stringData"]
