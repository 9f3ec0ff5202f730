import pytest

from gitopsd.intent.loader import Loader
from gitopsd.source.folder import open_folder
from gitopsd.source.git import open_revision


@pytest.fixture
def load(repo):
    """Writes the files, and loads a folder of the work tree."""
    loader = Loader()

    def load_folder(files=None, folder=""):
        repo.write(files or {})
        return loader.load(open_folder(repo.path)[0], folder)

    return load_folder


@pytest.fixture(params=["on disk", "committed"])
def load_either(request, repo):
    """For what a folder on disk and a commit must agree on."""

    def load_folder(folder=""):
        if request.param == "on disk":
            return Loader().load(open_folder(repo.path)[0], folder)
        repo.commit()
        return Loader().load(open_revision(repo.path, "HEAD")[0], folder)

    return load_folder
