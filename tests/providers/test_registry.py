import subprocess
import sys

import pytest
import yaml

from gitopsd.providers.registry import VENDORS
from tests.support import config_map, manifest

AMD = manifest("amd.com/v1alpha1", "DeviceConfig", "gpus", "gpu", spec={})
NVIDIA = manifest("nvidia.com/v1", "ClusterPolicy", "gpus", spec={})
LOADED = """
import sys
from gitopsd.cli.main import run
run(["validate", sys.argv[1], "-o", "json"])
vendors = "amd", "nvidia", "cozystack"
print([name for name in vendors if "gitopsd.providers." + name in sys.modules])
"""


@pytest.mark.parametrize("vendor", VENDORS, ids=lambda vendor: vendor.load.__name__)
def test_the_registry_agrees_with_each_provider(vendor):
    provider = vendor.load()

    assert ({*vendor.definitions}, {*vendor.kinds}) == (provider.definitions, provider.kinds)


@pytest.mark.parametrize(
    ("body", "loaded"), [(config_map("a", "web"), []), (AMD, ["amd"]), (NVIDIA, ["nvidia"])]
)
def test_a_command_imports_only_the_vendors_that_the_intent_uses(tmp_path, body, loaded):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(body))

    done = subprocess.run([sys.executable, "-c", LOADED, tmp_path], capture_output=True, text=True)

    assert done.stdout.splitlines()[-1] == str(loaded)
