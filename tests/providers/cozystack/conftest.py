import pytest

from gitopsd.cluster.connection import connect
from gitopsd.cluster.listing import Listing
from gitopsd.providers.context import Context
from tests.providers.cozystack.support import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "head")


@pytest.fixture
def now(sandbox, gpu_crds):
    """Gives a context that reads the cluster as it is at that moment."""
    api = connect(str(sandbox.kubeconfig))

    def context():
        return Context(live=Listing(api))

    yield context
    api.close()
