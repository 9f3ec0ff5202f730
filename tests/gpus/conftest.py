from contextlib import suppress

import pytest

from tests.cli.conftest import cli, gitopsd
from tests.gpus.cluster import GpuCluster
from tests.providers.nvidia.conftest import installation, live
from tests.support import KubeError

__all__ = ["cli", "gitopsd", "installation", "live"]


@pytest.fixture
def cluster(gitopsd, sandbox, namespace, repo, gpu_crds):
    made = GpuCluster(gitopsd, sandbox, namespace, repo)
    yield made
    with suppress(KubeError):
        made.kube.delete("Sync", "prod", namespace)
