"""A build of NVIDIA's GPU operator, and what its Helm chart would install beside it."""

import os
import re
from functools import cached_property
from pathlib import Path

import yaml

from gitopsd.model.record import Json
from gitopsd.providers.versions import numbers
from gitopsd.sandbox.process import Process

NAMESPACE = "gpu-operator"
_CHART = "deployments/gpu-operator"
_HOST_OS = Path("/host-etc/os-release")
# The operator reads its manifests from one fixed folder. In a mount namespace of its own, several
# releases run side by side, with no root rights and nothing written to the machine's /opt.
_OWN_OPT = """
mount -t tmpfs tmpfs /opt && cp -r assets /opt/gpu-operator && cp -r manifests /opt/gpu-operator &&
exec "$@"
"""


class Operator:
    """`binary` lies in or below its release's source, where that project's Makefile puts it."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary.resolve()
        if not self.binary.is_file() or not os.access(self.binary, os.X_OK):
            raise ValueError(f"{binary} is not a program. Name a build of cmd/gpu-operator.")
        sources = [folder for folder in self.binary.parents if (folder / _CHART).is_dir()]
        if not sources:
            raise ValueError(
                f"no folder above {binary} holds {_CHART}. Keep the binary inside the source "
                "that it was built from: it needs that release's manifests and CRDs."
            )
        self.source = sources[0]
        versions = (self.source / "versions.mk").read_text()
        self.version: str = re.findall(r"^VERSION \?= (\S+)", versions, re.MULTILINE)[0]
        if numbers(self.version) < (26, 3) and not _HOST_OS.is_file():
            raise ValueError(
                f"operator {self.version} reads its host's {_HOST_OS}. Create that file, with the "
                'lines ID=ubuntu and VERSION_ID="22.04".'
            )

    @cached_property
    def crds(self) -> list[Json]:
        files = sorted((self.source / _CHART / "crds").glob("nvidia.com_*.yaml"))
        return [yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files]

    def schema(self, kind: str) -> Json:
        """Of the spec."""
        [crd] = (crd for crd in self.crds if crd["spec"]["names"]["kind"] == kind)
        spec: Json = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        return spec

    @cached_property
    def environment(self) -> dict[str, str]:
        """The images that the chart's Deployment names."""
        chart = self.source / _CHART
        values = yaml.safe_load((chart / "values.yaml").read_bytes())
        template = (chart / "templates/operator.yaml").read_text()
        parts = {
            "DRIVER_MANAGER_IMAGE": values["driver"]["manager"],
            "VALIDATOR_IMAGE": values["validator"],
        }
        return {
            name: f"{part['repository']}/{part['image']}:{part.get('version', self.version)}"
            for name, part in parts.items()
            if name in template
        }

    def deployment(self, node: str) -> Json:
        """What tells gitopsd which release runs. The program itself runs outside it."""
        labels = {"app": "gpu-operator", "nvidia.com/gpu-driver-upgrade-drain.skip": "true"}
        container = {
            "name": "gpu-operator",
            "image": f"nvcr.io/nvidia/gpu-operator:{self.version}",
            "env": [{"name": name, "value": value} for name, value in self.environment.items()],
        }
        pod = {
            "metadata": {"labels": labels},
            "spec": {"nodeName": node, "containers": [container]},
        }
        return {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "gpu-operator", "namespace": NAMESPACE},
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        }

    def start(self, kubeconfig: Path, metrics_port: int, log: Path) -> Process:
        """It sees no variable of ours, so it can find no cluster but the sandbox."""
        command = [
            *("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", _OWN_OPT, "sh"),
            f"./{self.binary.relative_to(self.source)}",
            f"--metrics-bind-address=127.0.0.1:{metrics_port}",
            "--health-probe-bind-address=0",
            "--zap-log-level=error",
        ]
        own = {"KUBECONFIG": str(kubeconfig), "OPERATOR_NAMESPACE": NAMESPACE, "GOGC": "400"}
        env = {"PATH": os.environ["PATH"], **own, **self.environment}
        return Process(command, log, env, self.source)
