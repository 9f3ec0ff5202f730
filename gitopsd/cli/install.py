"""The command `init`."""

import posixpath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gitopsd.cli.options import (
    ClusterOptions,
    Output,
    check_name,
    complete_sync,
    duration_option,
    on_cluster,
)

if TYPE_CHECKING:
    from gitopsd.model.findings import Finding
    from gitopsd.model.record import Json

_LARGEST_FILE = 512 * 1024


def _text(flag: str, metavar: str, help: str) -> object:
    return typer.Option(flag, metavar=metavar, help=help)


def _file(help: str, *flags: str) -> object:
    return typer.Option(*flags, metavar="FILE", exists=True, dir_okay=False, help=help)


Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME", help="The Sync's name.", callback=check_name, autocompletion=complete_sync
    ),
]
Repo = Annotated[str | None, _text("--repo", "URL", "The repository: https, ssh or a local path.")]
Ref = Annotated[str | None, _text("--ref", "REF", "A branch, tag or commit. Default: HEAD's.")]
SourcePath = Annotated[
    str | None, _text("--path", "DIR", "The cluster's folder. Default: the root.")
]
Policy = Annotated[
    Literal["heal", "apply", "manual"] | None,
    typer.Option(
        "--policy",
        help="heal (default) applies commits and undoes drift; apply only reports drift; manual "
        "writes only on `sync`.",
    ),
]
Interval = Annotated[str | None, duration_option("--interval", "How often to fetch. Default: 15s.")]
SecretRef = Annotated[
    str | None, _text("--secret-ref", "NAME", "An existing Secret with Git credentials.")
]
Username = Annotated[str | None, _text("--username", "NAME", "For https. Default: git.")]
TokenFile = Annotated[
    Path | None,
    _file("A token or password, or the SSH key's passphrase.", "--token-file", "--password-file"),
]
CaFile = Annotated[Path | None, _file("The Git host's CA certificate.", "--ca-file")]
KeyFile = Annotated[Path | None, _file("A private SSH key.", "--ssh-key-file")]
KnownHostsFile = Annotated[Path | None, _file("The Git host's SSH keys.", "--known-hosts-file")]
SignersFile = Annotated[
    Path | None,
    _file("Apply only commits that these SSH or OpenPGP keys signed.", "--allowed-signers-file"),
]
AgeKeyFile = Annotated[
    Path | None, _file("The age identities that decrypt SOPS.", "--age-key-file")
]
KubeconfigSecret = Annotated[
    str | None,
    _text("--kubeconfig-secret", "NAME", "Sync the cluster of this Secret's kubeconfig."),
]
ServiceAccount = Annotated[
    str | None, _text("--service-account", "NAME", "Read and write as this ServiceAccount.")
]


@on_cluster
def init(
    name: Name,
    repo: Repo = None,
    ref: Ref = None,
    path: SourcePath = None,
    policy: Policy = None,
    interval: Interval = None,
    secret_ref: SecretRef = None,
    username: Username = None,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    ssh_key_file: KeyFile = None,
    known_hosts_file: KnownHostsFile = None,
    allowed_signers_file: SignersFile = None,
    age_key_file: AgeKeyFile = None,
    kubeconfig_secret: KubeconfigSecret = None,
    service_account: ServiceAccount = None,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Create or update a Sync, installing missing CRDs.

    A new Sync needs --repo. Of an existing one only what is given changes, and an empty value
    ('') unsets it. Credentials from files become the Secret NAME-git.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.reconcile import install
    from gitopsd.report import json
    from gitopsd.report.text.installation import installed
    from gitopsd.source.urls import check_url

    _check_place(name, path)
    secret = _secret(username, token_file, ca_file, ssh_key_file, known_hosts_file)
    if secret and secret_ref is not None:
        message = "name a Secret or give its files, not both"
        raise typer.BadParameter(message, param_hint="--secret-ref")
    source = {
        **_patch(url=None if repo is None else check_url(repo), ref=ref, path=path),
        **_reference("secretRef", secret_ref),
    }
    spec = {
        **_patch(source=source or None, policy=policy, interval=interval),
        **_patch(serviceAccountName=service_account),
        **_reference("kubeconfigSecretRef", kubeconfig_secret),
    }
    keys = {}
    if allowed_signers_file:
        keys["signers"] = _signers(allowed_signers_file)
    if age_key_file:
        keys["sops"] = _age_key(age_key_file)
    with open_session(output, *cluster) as session:
        with session.working("Installing"):
            written = install.init(session.client.api, cluster.namespace, name, spec, secret, keys)
        sync = session.client.sync(name)
    warnings = _missing_repository(sync.spec.source.url)
    document = {**json.installed(written), **json.findings(warnings)}
    session.console.result(document, installed(sync, written))
    session.console.complain(warnings)


def _check_place(name: str, path: str | None) -> None:
    """Before anything is installed."""
    from gitopsd.model.schema.crds import LONGEST_SYNC_NAME

    if len(name) > LONGEST_SYNC_NAME:
        raise typer.BadParameter(f"it is over {LONGEST_SYNC_NAME} characters", param_hint="NAME")
    if path and posixpath.normpath(f"./{path}").split("/")[0] == "..":
        message = f"{path} leads outside the repository; give it from the repository's root"
        raise typer.BadParameter(message, param_hint="--path")


def _missing_repository(url: str) -> "list[Finding]":
    """No error, since the controller may see other files than this machine does."""
    from gitopsd.model.findings import Finding

    if not url.startswith("/") or Path(url).exists():
        return []
    message = f"{url} does not exist on this machine"
    hint = "Run it again with the right --repo. A remote one starts with https:// or git@."
    return [
        Finding(severity="warning", code="source/missing-repository", message=message, hint=hint)
    ]


def _patch(**given: Any) -> "Json":
    """In a merge patch, what was not given is left out and what is empty becomes null."""
    return {key: value or None for key, value in given.items() if value is not None}


def _reference(key: str, name: str | None) -> "Json":
    return _patch(**{key: name and {"name": name}})


def _secret(
    username: str | None, token: Path | None, ca: Path | None, key: Path | None, hosts: Path | None
) -> dict[str, bytes]:
    """Under the keys that Flux uses."""
    if key and not hosts:
        message = "it needs --known-hosts-file, such as the checked output of ssh-keyscan"
        raise typer.BadParameter(message, param_hint="--ssh-key-file")
    if username and not token:
        raise typer.BadParameter("it needs --token-file", param_hint="--username")
    files = {"ca.crt": ca, "identity": key, "known_hosts": hosts}
    data = {name: f"{_read(file)}\n" for name, file in files.items() if file}
    if token:
        data["password"] = _read(token)
    if username:
        data["username"] = username
    return {name: value.encode() for name, value in data.items()}


def _signers(file: Path) -> dict[str, bytes]:
    from gitopsd.model.findings import failure

    text = _read(file)
    if "PRIVATE KEY" in text:
        raise failure("cli/bad-file", f"{file} holds a private key", "Give the public keys.")
    if "-----BEGIN PGP PUBLIC KEY BLOCK-----" in text:
        return {"signers.asc": f"{text}\n".encode()}
    if " AAAA" not in text.replace("\t", " "):
        hint = "Give SSH public keys, one a line, or the output of `gpg --armor --export`."
        raise failure("cli/bad-file", f"{file} holds no public key", hint)
    return {"allowed_signers": f"{text}\n".encode()}


def _age_key(file: Path) -> dict[str, bytes]:
    from gitopsd.intent.sops.keys import age_identities
    from gitopsd.model.findings import failure

    if not age_identities(text := _read(file)):
        hint = "Give the file that age-keygen wrote, which has a line AGE-SECRET-KEY-…"
        raise failure("cli/bad-file", f"{file} holds no age identity", hint)
    return {"age.agekey": f"{text}\n".encode()}


def _read(file: Path) -> str:
    """Without the BOM, CRLFs and last line break that an editor adds."""
    from gitopsd.model.findings import failure

    try:
        with file.open(encoding="utf-8-sig") as opened:
            content = opened.read(_LARGEST_FILE + 1)
    except UnicodeDecodeError:
        problem = "is not UTF-8 text"
    else:
        if content.strip() and len(content) <= _LARGEST_FILE:
            return content.strip()
        problem = f"is over {_LARGEST_FILE // 1024} KiB" if content.strip() else "is empty"
    hint = "Give a text file that holds the token, key or PEM certificate."
    raise failure("cli/bad-file", f"{file} {problem}", hint)
