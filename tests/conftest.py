"""Fixtures for all tests. Each pytest worker has one real control plane, started on first use."""

import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings

from gitopsd import programs
from gitopsd.sandbox.control_plane import Sandbox
from gitopsd.sandbox.repository import ScratchRepository
from tests.support import cluster, reference
from tests.support.manifests import manifest, open_crd

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=25)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and the commands under test would inherit
# that. A handler is not inherited.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The control planes collect garbage less often, which leaves more CPU to the tests.
os.environ.update(GOGC="400", GOMEMLIMIT="1GiB")

# Examples name the vendors' own chart repositories, which no test may ask.
os.environ["GITOPSD_OFFLINE"] = "1"

# What the GPU checks read across all namespaces, so that one test's would mislead the next.
FLEET_KINDS = (
    "ClusterPolicy",
    "NVIDIADriver",
    "DeviceConfig",
    "Package",
    "PackageSource",
    "HelmRelease",
    "Node",
    "Pod",
    "DaemonSet",
    "Deployment",
    "ResourceClaim",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"sandbox", "fresh_sandbox"} & set(item.fixturenames):
            item.add_marker("cluster")


@pytest.fixture(scope="session")
def sandbox():
    with Sandbox(audited=True) as running:
        yield running


@pytest.fixture
def fresh_sandbox():
    """A control plane for one test that would spoil the shared one. It costs some seconds."""
    with Sandbox(audited=True) as running:
        yield running


@pytest.fixture(scope="session")
def kube(sandbox):
    return sandbox.kube


@pytest.fixture
def namespace(kube):
    name = cluster.unique("test")
    kube.create(manifest("v1", "Namespace", name))
    return name


@pytest.fixture
def kubectl(sandbox, namespace):
    return cluster.Kubectl(sandbox, namespace)


@pytest.fixture
def repo(tmp_path):
    return ScratchRepository(tmp_path / "repo")


@pytest.fixture
def make_user(sandbox, kube, namespace):
    """Makes a user who has `rules` in the test's namespace, and `cluster_rules` everywhere."""

    def make(rules=(), cluster_rules=()):
        account = cluster.unique("user")
        kube.create(manifest("v1", "ServiceAccount", account, namespace))
        user = cluster.service_account_user(sandbox, account, namespace)
        if rules:
            cluster.grant(kube, user.name, rules, namespace)
        if cluster_rules:
            cluster.grant(kube, user.name, cluster_rules)
        return user

    return make


@pytest.fixture(scope="session")
def _installed_crds():
    return {}


@pytest.fixture
def gpu_crds(kube, _installed_crds):
    """The operators' CRDs, in a cluster with no fleet. A test may replace or delete them."""
    crds = [*reference.crds(), open_crd("helm.toolkit.fluxcd.io", "v2", "HelmRelease")]

    def generations():
        headers = {"Accept": "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"}
        listed = kube.request("GET", kube.path("CustomResourceDefinition"), headers=headers)
        found = (item["metadata"] for item in listed["items"])
        return {metadata["uid"]: metadata["generation"] for metadata in found}

    if not _installed_crds or not _installed_crds.items() <= generations().items():
        kube.install_crds(crds)
        _installed_crds.clear()
        _installed_crds.update(generations())
    cluster.clear(kube, *FLEET_KINDS)
    yield crds
    cluster.clear(kube, *FLEET_KINDS)


@pytest.fixture(scope="session")
def on_path():
    """Puts helm, kustomize or sops on PATH for the session, and downloads one that is missing."""
    cache = os.environ.get("XDG_CACHE_HOME", "")

    def put(name):
        if not programs.find(name):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("XDG_CACHE_HOME", cache)
                folder = programs.installed(name).parent
            os.environ["PATH"] += os.pathsep + str(folder)
        return programs.find(name)

    return put


@pytest.fixture(scope="session")
def program():
    """Finds a program by any of its names. Without it a test skips, or fails under CI=true."""

    def find(*names):
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
        for name in names:
            if found := shutil.which(name, path=path):
                return found
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        return stop(f"{names[0]} is not installed")

    return find
