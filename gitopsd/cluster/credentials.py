"""Kubeconfigs and in-cluster credentials, loaded by the Kubernetes client."""

import os
import ssl
from collections.abc import Callable
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.request import getproxies

import yaml
from kubernetes import client, config
from urllib3.util import create_urllib3_context, parse_url

from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import failure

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
    # kubectl sends no local cluster to the environment's proxy, but obeys a proxy-url.
    if _is_loopback(configuration.host) and configuration.proxy in getproxies().values():
        configuration.proxy = None
    pools = client.ApiClient(configuration).rest_client.pool_manager
    # The context holds the client's certificate: threads must not load one into it at once.
    pools.connection_pool_kw.update(ssl_context=_tls(configuration), cert_file=None, key_file=None)
    return pools


def _is_loopback(url: str) -> bool:
    host = parse_url(url).host or ""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _tls(configuration: Configuration) -> ssl.SSLContext:
    """Verifies as kubectl does: the CA need not be a root, nor have a key identifier."""
    required = ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE
    context = create_urllib3_context(cert_reqs=required)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if configuration.verify_ssl and not configuration.ssl_ca_cert:
        context.load_default_certs()
    if configuration.cert_file:
        try:
            context.load_cert_chain(configuration.cert_file, configuration.key_file, password="")
        except OSError:
            message = "the kubeconfig's client certificate and key cannot be used"
            hint = "Give both in PEM, as a matching pair, and the key without a passphrase."
            raise failure("cluster/bad-kubeconfig", message, hint) from None
    return context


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
