from contextlib import closing

import pytest

from gitopsd.cluster.connection import connect
from tests.faults.conftest import proxy, team  # noqa: F401


@pytest.fixture
def api(proxy):  # noqa: F811
    """Through the proxy, with discovery done."""
    with closing(connect(str(proxy.kubeconfig))) as connected:
        connected.discovery.refresh()
        proxy.exchanges.clear()
        yield connected
