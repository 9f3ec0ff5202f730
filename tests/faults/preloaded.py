"""What each controller process would otherwise spend two seconds loading."""

import importlib
import io
import pkgutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import gitopsd
from gitopsd.cli.main import run

for module in pkgutil.walk_packages(gitopsd.__path__, "gitopsd."):
    if module.name.split(".")[1] not in ("__main__", "web", "authoring", "sandbox"):
        importlib.import_module(module.name)

with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # Models are built on use.
    run(["validate", str(Path(__file__).parents[2] / "examples" / "nvidia-mixed-rhel")])
