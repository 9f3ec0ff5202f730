import pytest

from tests.cli.review.forms import OWN


@pytest.fixture
def review(cli, repo, on_path):
    """`review(before, changes)` commits the first, and gives the plan of the second as JSON."""
    on_path("kustomize")
    repo.git("remote", "add", "origin", OWN)

    def plan(before, changes):
        repo.commit(before)
        repo.write(changes)
        return cli("plan", repo.path, "--base", "main", "-o", "json", code=None).json

    return plan
