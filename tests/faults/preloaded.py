"""What each controller process would otherwise spend two seconds importing."""

import importlib
import pkgutil

import pytest  # noqa: F401  multiprocessing imports the parent's main module in each child.

import gitopsd

for module in pkgutil.walk_packages(gitopsd.__path__, "gitopsd."):
    if module.name.split(".")[1] not in ("__main__", "web", "authoring", "sandbox"):
        importlib.import_module(module.name)
