"""The spec of a Cluster document."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gitopsd.model.fields.patterns import Pattern, parse_pattern
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Strict
from gitopsd.model.rollout.settings import RolloutSettings

Runtime = Literal["containerd", "cri-o", "docker"]


def _valid_path(text: str) -> str:
    if not parse_pattern(text):
        raise ValueError("a path cannot be empty")
    return text


class NodeFact(Strict):
    name: str
    os: str = ""
    os_version: str = ""
    kernel: str = ""
    ostree: str = ""
    labels: dict[str, str] = {}


class Facts(Strict):
    """Stand in for the cluster where none is at hand. Every node listed is a GPU node."""

    runtime: Runtime | None = None
    openshift: str | None = None
    nodes: list[NodeFact] = []
    nvidia_operator_env: dict[str, str] = {}
    driver_toolkit: dict[str, str] = Field({}, description="OSTree version to toolkit image.")
    dra_feature_gates: dict[str, bool] = {}


class IgnoreRule(Strict):
    kind: str
    namespace: str | None = None
    name: str | None = None
    paths: Annotated[list[Annotated[str, AfterValidator(_valid_path)]], Field(min_length=1)]

    def matches(self, id: ObjectId) -> bool:
        return (
            self.kind == id.kind
            and self.namespace in (None, id.namespace)
            and self.name in (None, id.name)
        )


class ClusterSettings(Strict):
    include: list[str] = []
    facts: Facts = Field(default_factory=Facts)
    ignore: list[IgnoreRule] = []
    allow: list[str] = []
    rollout: RolloutSettings | None = None

    def ignored_paths(self, id: ObjectId) -> tuple[Pattern, ...]:
        rules = (rule for rule in self.ignore if rule.matches(id))
        return tuple(parse_pattern(path) for rule in rules for path in rule.paths)
