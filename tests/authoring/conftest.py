from tests.cli.conftest import cli, gitopsd  # noqa: F401
