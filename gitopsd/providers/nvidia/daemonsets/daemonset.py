"""A predicted DaemonSet, and the steps by which the operator fills any of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gitopsd.model.fields.paths import FieldPath, format_path
from gitopsd.model.fields.quantities import canonical_quantity
from gitopsd.model.fleet import Node
from gitopsd.model.objects import CONFIG_MAP, SECRET, Kind, digest
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.daemonsets.components import Component, Template
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import Site

MOFED_SOURCES = "mlnx-ofed-usr-src"


class Fault(NamedTuple):
    code: str
    path: FieldPath
    """In a ClusterPolicy's spec."""
    message: str
    hint: str
    halts: bool = True
    """The operator stops here. Otherwise it makes a DaemonSet whose pods cannot start."""
    certain: bool = True


class Need(NamedTuple):
    """A ConfigMap or Secret in the operator's namespace."""

    kind: Kind
    name: str
    path: FieldPath
    halts: bool


@dataclass
class Container:
    template: Template
    image: str = ""
    untagged_image: str = ""
    """Where the image ends in an OS tag, what comes before it."""
    pull_policy: str = ""
    args: Sequence[str] = ()
    resources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    """Like the operator, a dict replaces an entry in place and appends a new one."""
    more: Json = field(default_factory=dict)
    """Other fields, such as probes."""

    @property
    def name(self) -> str:
        return self.template.name

    def set_pull_policy(self, section: Section) -> None:
        given = section["imagePullPolicy"].text()
        if given:
            self.pull_policy = given if given in ("Always", "Never") else "IfNotPresent"

    def set_resources(self, section: Section) -> None:
        resources = section["resources"]
        if resources.value is not None:
            amounts = {part: resources[part].text_map() for part in ("limits", "requests")}
            self.resources = {
                part: {name: canonical_quantity(amount) for name, amount in named.items()}
                for part, named in amounts.items()
                if named
            }

    def to_json(self) -> Json:
        fields = {
            "args": list(self.args),
            "env": [{"name": name, "value": value} for name, value in self.env.items()],
            "resources": {part: dict(named) for part, named in self.resources.items()},
            **self.more,
        }
        pull_policy = self.pull_policy or _default_pull_policy(self.image)
        identity = {"name": self.name, "image": self.image, "imagePullPolicy": pull_policy}
        return {**identity, **_present(fields)}


@dataclass(eq=False)
class Operand:
    component: Component
    spec: Section
    site: Site
    name: str
    nodes: Sequence[Node] = ()
    """For a driver, the nodes that it is installed on."""
    pool: str = ""
    """The NVIDIADriver that it comes from."""
    app: str = ""
    """Its pods' label, where that is not its name."""
    init_containers: list[Container] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    pull_secrets: list[str] = field(default_factory=list)
    volumes: dict[str, Json] = field(default_factory=dict)
    pod: Json = field(default_factory=dict)
    """Other fields of the pod's spec."""
    strategy: Json = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    pull_needs: list[Need] = field(default_factory=list)
    """The pull secrets. They are no install setting, and a public image is pulled without."""
    digested: str = ""
    """Settings that reach the pods through the operator's digest alone."""

    @property
    def section(self) -> Section:
        return self.spec[self.component.section]

    @property
    def main(self) -> Container:
        return self.containers[0]

    @property
    def all_containers(self) -> list[Container]:
        return [*self.init_containers, *self.containers]

    @property
    def takes_host_paths(self) -> bool:
        return self.component.name not in self.site.release.without_host_paths

    @property
    def revision(self) -> str:
        """Changes with what the operator puts in the pods beside the predicted template."""
        release = self.site.release
        same_pools = self.pool and release.version == self.site.version
        return (release.pool_template if same_pools else self.site.version) + self.digested

    @property
    def halts(self) -> bool:
        return any(fault.halts for fault in self.faults)

    def add(self, template: Template, *, init: bool = False) -> Container:
        container = Container(
            template,
            pull_policy=template.pull_policy,
            args=template.args,
            resources=template.resources,
            env=built_in_env(template),
        )
        root = self.spec["hostPaths"]["rootFS"].text("/")
        if self.component.mounts_root and self.takes_host_paths and root != "/":
            self.mount_host("host-root", root)
            if not self.pool:
                container.env["HOST_ROOT"] = root
        (self.init_containers if init else self.containers).append(container)
        return container

    def add_init(self, template: Template, sized_by: Section) -> Container:
        container = self.add(template, init=True)
        if self.site.release.sizes_init_containers:
            container.set_resources(sized_by)
        return container

    def set_env(self, container: Container, section: Section) -> None:
        entries = {entry["name"].text(): entry for entry in section["env"].items()}
        for name, entry in entries.items():
            value = entry["value"].text()
            if name not in container.template.env.split() or "=" in name:
                container.env[name] = value
            elif value:
                self.fail(
                    code="nvidia/reserved-env",
                    at=entry["name"],
                    problem=f"is {name}, which Kubernetes fills in for {container.name}, "
                    "so the API server refuses the DaemonSet",
                    hint="Remove this entry.",
                )

    def add_pull_secrets(self, section: Section) -> None:
        names = [*self.pull_secrets, *section["imagePullSecrets"].texts()]
        self.pull_secrets = list(dict.fromkeys(names))
        given = section["imagePullSecrets"].items()
        self.pull_needs += (Need(SECRET, it.text(), it.path, False) for it in given if it.text())

    def mount_host(self, volume: str, path: str) -> None:
        self.volumes[volume] = {"hostPath": {"path": path}}

    def need(self, name: Section, kind: Kind = CONFIG_MAP, *, halts: bool = False) -> str:
        if name.text():
            self.needs.append(Need(kind, name.text(), name.path, halts))
        return name.text()

    def mount_config(
        self, name: Section, volume: str = "", *, default: str = "", halts: bool = False
    ) -> bool:
        """Whether the policy names one."""
        # The operator makes the default one itself, also where the policy names it.
        config = default if name.text(default) == default else self.need(name, halts=halts)
        if config in self.volumes and not volume:
            self.fail(
                code="nvidia/config-twice",
                at=name,
                problem=f"mounts ConfigMap {config} a second time, which the API server refuses",
                hint="Give each setting a ConfigMap of its own.",
            )
        if config:
            self.volumes[volume or config] = {"configMap": {"name": config}}
        return bool(name.text())

    def fail(self, *, code: str, at: Section, problem: str, hint: str, halts: bool = True) -> None:
        self.faults.append(Fault(code, at.path, f"{format_path(at.path)} {problem}", hint, halts))

    def template(self) -> Json:
        pod = {
            **self.pod,
            "imagePullSecrets": [{"name": name} for name in self.pull_secrets],
            "initContainers": [container.to_json() for container in self.init_containers],
            "containers": [container.to_json() for container in self.containers],
            "volumes": [{"name": name, **source} for name, source in self.volumes.items()],
        }
        metadata = {"labels": {**self.labels, **self._selector()}, "annotations": self.annotations}
        return {"metadata": _present(metadata), "spec": _present(pod)}

    def to_json(self, namespace: str = "") -> Json:
        spec = {
            "selector": {"matchLabels": self._selector()},
            "updateStrategy": self.strategy,
            "template": self.template(),
        }
        metadata = _present({"name": self.name, "namespace": namespace})
        return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}

    def install_digest(self) -> str:
        """Changes when the operator's own digest of a driver's install settings does."""
        containers = {each.name: (each.image, each.args, each.env) for each in self.all_containers}
        needs = [need.name for need in self.needs]
        volumes = {name: source for name, source in self.volumes.items() if name != MOFED_SOURCES}
        return digest([containers, volumes, needs, self.revision])

    def _selector(self) -> dict[str, str]:
        return {self.component.selector_key: self.app or self.name}


def built_in_env(template: Template) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in template.env.split())
    return {name: value for name, equals, value in pairs if equals}


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _default_pull_policy(image: str) -> str:
    name, at, _ = image.rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or at) else "IfNotPresent"
