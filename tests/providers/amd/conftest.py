import pytest

from gitopsd.cluster.connection import connect
from gitopsd.cluster.listing import Listing
from gitopsd.providers.context import Context


@pytest.fixture
def live(sandbox, gpu_crds):
    """Each call gives a fresh view of the real API server."""
    api = connect(str(sandbox.kubeconfig))
    yield lambda: Context(live=Listing(api))
    api.close()
