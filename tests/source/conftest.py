import time

import pytest

from gitopsd.model.findings import Failure
from gitopsd.source.git import Repositories
from tests.cli.conftest import cli, gitopsd  # noqa: F401
from tests.support.git_servers import GitHttpServer


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def repositories(cache):
    return Repositories(cache)


@pytest.fixture
def http(tmp_path):
    """The test's folder is in its URLs, so a port that comes again finds no old cache."""
    with GitHttpServer(tmp_path.parent) as server:
        yield server


@pytest.fixture
def tip(repositories):
    return lambda url, ref="", secret=None: repositories.open(url, secret or {}).tip(
        ref, time.monotonic()
    )


@pytest.fixture
def refusal(tip):
    """The finding of a fetch that must fail."""

    def fetch(*arguments, **options):
        with pytest.raises(Failure) as raised:
            tip(*arguments, **options)
        [finding] = raised.value.findings
        return finding

    return fetch
