"""Ways to get an `Api`."""

from gitopsd.cluster import credentials
from gitopsd.cluster.api import Api


def connect(kubeconfig: str | None = None, context: str | None = None) -> Api:
    """By the given file, `KUBECONFIG` or `~/.kube/config`, else as the pod. Sends no request."""
    return Api.open(credentials.from_environment(kubeconfig, context))


def connect_by_secret(name: str, kubeconfig: bytes) -> Api:
    return Api.open(credentials.from_secret(name, kubeconfig))
