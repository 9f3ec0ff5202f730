import pytest

from gitopsd.cluster.connection import connect
from gitopsd.cluster.listing import Listing
from gitopsd.model.settings import Facts
from gitopsd.providers.context import Context
from tests.providers.nvidia.installation import Installation
from tests.support import gpu_node


@pytest.fixture
def live(gpu_crds, sandbox):
    """Makes a context that sees the cluster as it is now."""
    api = connect(str(sandbox.kubeconfig), None)
    yield lambda **facts: Context(Facts.model_validate(facts), Listing(api))
    api.close()


@pytest.fixture
def installation(kube, live, namespace):
    """Two GPU nodes whose drivers are up to date, and as yet no policy."""
    labels = {"nvidia.com/gpu-driver-upgrade-state": "upgrade-done", "pool": "a"}
    kube.apply_all(gpu_node(name, labels=labels) for name in ("gpu-1", "gpu-2"))
    return Installation(kube, live, namespace)
