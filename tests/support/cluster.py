"""Acting on a sandbox as people do, and tidying up where no controller manager would."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from gitopsd.sandbox.kube import Kube, KubeError
from tests.support.manifests import manifest
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"


def unique(prefix):
    return f"{prefix}-{uuid4().hex[:8]}"


class Kubectl:
    """The real binary. A call returns the finished process, and fails the test on an error."""

    def __init__(self, sandbox, namespace="default", kubeconfig=None):
        self._command = [
            sandbox.binaries.kubectl,
            f"--kubeconfig={kubeconfig or sandbox.kubeconfig}",
            f"--cache-dir={sandbox.folder / 'kubectl'}",
            *([f"--namespace={namespace}"] if namespace else []),
        ]

    def __call__(self, *arguments, input=None, check=True, env=None):
        text = json.dumps(input) if isinstance(input, dict) else input
        command = [*self._command, *map(str, arguments)]
        done = subprocess.run(command, input=text, env=env, capture_output=True, encoding="utf-8")
        assert not check or done.returncode == 0, done.stderr
        return done

    def get(self, *arguments):
        return json.loads(self("get", *arguments, "-o", "json").stdout)


class User(NamedTuple):
    name: str
    token: str
    kubeconfig: Path
    kube: Kube


def rule(groups, resources, verbs):
    """An RBAC rule from words separated by commas: `rule("", "pods,nodes", "get,list")`."""
    lists = {"apiGroups": groups, "resources": resources, "verbs": verbs}
    return {key: words.split(",") for key, words in lists.items()}


def service_account_user(sandbox, name, namespace):
    """An existing ServiceAccount, with a token that the API server issues."""
    path = sandbox.kube.path("ServiceAccount", name, namespace)
    token = sandbox.kube.request("POST", f"{path}/token", {"spec": {}})["status"]["token"]
    username = f"system:serviceaccount:{namespace}:{name}"
    return User(username, token, sandbox.write_kubeconfig(token), sandbox.client(token))


def grant(kube, username, rules, namespace=""):
    """In one namespace, or in the whole cluster. Returns once it is in force."""
    kind = "Role" if namespace else "ClusterRole"
    name = unique("test")
    kube.apply(manifest(f"{RBAC}/v1", kind, name, namespace, rules=list(rules)))
    bind(kube, username, kind, name, namespace)


def bind(kube, username, kind, role, namespace=""):
    """Binds an existing Role or ClusterRole. Returns once it is in force."""
    binding = manifest(
        f"{RBAC}/v1",
        "RoleBinding" if namespace else "ClusterRoleBinding",
        unique("test"),
        namespace,
        subjects=[{"apiGroup": RBAC, "kind": "User", "name": username}],
        roleRef={"apiGroup": RBAC, "kind": kind, "name": role},
    )
    kube.apply(binding)
    first = kube.get(kind, role, namespace)["rules"][0]
    access = first["verbs"][0], first["apiGroups"][0], first["resources"][0]
    name = first.get("resourceNames", [""])[0]
    eventually(lambda: allowed(kube, username, *access, namespace, name), f"{role} to be bound")


def allowed(kube, username, verb, group, resource, namespace="", name=""):
    resource, _, subresource = resource.partition("/")
    attributes = {
        "verb": verb,
        "group": group,
        "resource": resource,
        "subresource": subresource,
        "namespace": namespace,
        "name": name,
    }
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": username, "resourceAttributes": attributes},
    }
    return kube.create(review)["status"]["allowed"]


def clear(kube, *kinds):
    """Deletes every object of these kinds, whatever its finalizers."""
    for kind in kinds:
        with suppress(KubeError):  # a test may have removed the CRD
            for body in kube.list(kind):
                _purge(kube, kind, body["metadata"])


def _purge(kube, kind, metadata):
    name, namespace = metadata["name"], metadata.get("namespace", "")
    with suppress(KubeError):
        if metadata.get("finalizers"):
            kube.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
        kube.delete(kind, name, namespace)
