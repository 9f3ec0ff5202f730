"""Kubeconfigs and in-cluster credentials, loaded by the Kubernetes client."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from kubernetes import client, config

from gitopsd.model.findings import failure
from gitopsd.model.paths import dig

Configuration = Any
Load = Callable[[], Configuration]

# Whoever writes the Secret must not make the controller run a program or send one of its files.
_REACH_OUT = {
    "users": ("user", ("exec", "auth-provider", "tokenFile", "client-certificate", "client-key")),
    "clusters": ("cluster", ("certificate-authority",)),
}


def from_environment(kubeconfig: str | None, context: str | None) -> Load:
    named = kubeconfig or os.environ.get("KUBECONFIG")
    candidates = (named or "~/.kube/config").split(os.pathsep)
    files = [path for name in candidates if (path := Path(name).expanduser()).is_file()]
    if files:
        return lambda: _load(f"kubeconfig {files[0]}", lambda to: _read(files, context, to))
    if not named and "KUBERNETES_SERVICE_HOST" in os.environ:
        return lambda: _load("the pod's service account", config.load_incluster_config)
    raise failure(
        "cluster/no-kubeconfig",
        f"there is no kubeconfig at {named or '~/.kube/config'}",
        "Pass --kubeconfig or set KUBECONFIG. `gitopsd demo --keep` starts a cluster to try.",
    )


def from_secret(name: str, text: bytes) -> Load:
    def read(to: Configuration) -> None:
        parsed = yaml.safe_load(text)
        for section, (inner, keys) in _REACH_OUT.items():
            for item in dig(parsed, section, default=()):
                if found := [key for key in keys if dig(item, inner, key) is not None]:
                    raise config.ConfigException(
                        f"it uses {found[0]}, and only an inline token or -data keys are allowed"
                    )
        _refuse_impersonation([parsed], dig(parsed, "current-context"))
        config.load_kube_config_from_dict(parsed, None, to, persist_config=False)

    return lambda: _load(f"the kubeconfig in Secret {name}", read)


def with_token(load: Load, token: str) -> Load:
    """The same server, and nothing of the first identity."""

    def reload() -> Configuration:
        configuration = load()
        configuration.api_key = {"BearerToken": f"Bearer {token}"}
        configuration.refresh_api_key_hook = None
        configuration.cert_file = configuration.key_file = None
        return configuration

    return reload


def identity_headers(configuration: Configuration) -> dict[str, str]:
    """Runs the credential plugin, or reads the pod's token, if the last one is about to expire."""
    try:
        settings = configuration.auth_settings().values()
    except (config.ConfigException, OSError) as error:
        message = f"cannot renew the credentials: {error}"
        raise failure("cluster/unauthorized", message, "Log in again.", transient=True) from None
    headers = {setting["key"]: (setting["value"] or "").strip() for setting in settings}
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        hint = "Remove its line breaks and other stray characters."
        raise failure("cluster/bad-kubeconfig", "the kubeconfig's token is malformed", hint)
    return {name.title(): value for name, value in headers.items() if value}


def connection_pools(configuration: Configuration) -> Any:
    configuration.connection_pool_maxsize = 64
    return client.ApiClient(configuration).rest_client.pool_manager


def _read(files: list[Path], context: str | None, to: Configuration) -> None:
    parsed = [yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files]
    # kubectl obeys the first file's current-context, the Python client the last one's.
    context = context or next(filter(None, (dig(one, "current-context") for one in parsed)), None)
    _refuse_impersonation(parsed, context)
    joined = os.pathsep.join(map(str, files))
    try:
        config.load_kube_config(joined, context, to, persist_config=False)
    except config.ConfigException as error:
        if context and str(error).endswith("/contexts list"):
            raise config.ConfigException(f'it has no context "{context}"') from None
        raise


def _refuse_impersonation(kubeconfigs: list[Any], context: str | None) -> None:
    """The Python client ignores `as`, and would act with all the rights of the user behind it."""

    def named(section: str, name: str | None) -> Any:
        items = (item for one in kubeconfigs for item in dig(one, f"{section}s", default=()))
        return next((dig(item, section) for item in items if dig(item, "name") == name), None)

    if dig(named("user", dig(named("context", context), "user")), "as"):
        raise config.ConfigException(
            "its user impersonates another (`as`), which only a Sync's serviceAccountName can do"
        )


def _load(what: str, read: Callable[[Configuration], None]) -> Configuration:
    configuration = client.Configuration()
    hint = "Check it with `kubectl config view`, and the context's name."
    try:
        read(configuration)
    except (config.ConfigException, OSError) as error:
        raise failure("cluster/bad-kubeconfig", f"cannot use {what}: {error}", hint) from None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        # These quote the text, credentials and all.
        raise failure("cluster/bad-kubeconfig", f"{what} is not a kubeconfig", hint) from None
    return configuration
