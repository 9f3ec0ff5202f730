"""A DeviceConfig as the operator reads it, whatever types its fields turn out to have."""

import math
import re
from collections.abc import Iterable
from typing import Any

from gitopsd.model.fields.paths import dig
from gitopsd.model.fleet import Node
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.amd.releases import MODULE_VERSION_LABEL, NEWEST, Operand, release_of


class DeviceConfig:
    """Paths start under `spec`. Works with the CRD's defaults filled in or not."""

    def __init__(self, body: Json, version: str | None) -> None:
        release = release_of(version)
        self.body = body
        self.id = ObjectId.of(body)
        self.version = version
        self.is_known = release is not None
        self.release = release or NEWEST

    def __str__(self) -> str:
        return "/".join(part for part in self.id[2:] if part)

    def get(self, *path: str | int, default: Any = None) -> Any:
        return dig(self.body, "spec", *path, default=default)

    def text(self, *path: str | int) -> str:
        value = self.get(*path)
        return value if isinstance(value, str) else ""

    def fields(self, *path: str | int) -> Json:
        value = self.get(*path)
        return value if isinstance(value, dict) else {}

    def items(self, *path: str | int) -> list[Any]:
        value = self.get(*path)
        return value if isinstance(value, list) else []

    def has(self, *path: str | int) -> bool:
        return isinstance(self.get(*path), dict)

    def is_on(self, *section: str, switch: str = "enable", default: bool = False) -> bool:
        return self.has(*section) and self.get(*section, switch, default=default) is True

    @property
    def selector(self) -> dict[str, str]:
        return {key: str(value) for key, value in self.fields("selector").items()}

    def selector_of(self, operand: Operand) -> dict[str, str]:
        """Its own replaces the DeviceConfig's."""
        own = (operand.section, "selector")
        given = self.fields(*own) if self.has(*own) else self.selector
        return {key: str(value) for key, value in given.items()}

    def select(self, nodes: Iterable[Node]) -> list[Node]:
        selector = self.selector
        return [node for node in nodes if node.matches(selector)]

    @property
    def operands(self) -> list[Operand]:
        return [
            operand
            for operand in self.release.operands
            if operand.switch is None
            or self.is_on(operand.section, switch=operand.switch, default=operand.on_by_default)
            if not operand.needs or self.is_on(operand.needs)
        ]

    def runs(self, operand: Operand) -> bool:
        return any(running.suffix == operand.suffix for running in self.operands)

    @property
    def driver_type(self) -> str:
        return self.text("driver", "driverType") or "container"

    @property
    def loads_driver(self) -> bool:
        """Whether it has KMM load a kernel module."""
        return self.is_on("driver", default=True) and self.driver_type != "pf-passthrough"

    @property
    def driver_version(self) -> str:
        """Empty where the operator picks one by the node's operating system."""
        return self.text("driver", "version")

    @property
    def version_label(self) -> str:
        """The node label that says which driver KMM is to load there."""
        return MODULE_VERSION_LABEL.format(namespace=self.id.namespace, name=self.id.name)

    @property
    def has_upgrade_policy(self) -> bool:
        # The operator takes an omitted `enable` as on, although its documentation says off.
        return self.is_on("driver", "upgradePolicy", default=True)

    @property
    def max_unavailable(self) -> Any:
        return self.get("driver", "upgradePolicy", "maxUnavailableNodes", default="25%")

    @property
    def upgrades_stall(self) -> bool:
        return not self._unavailable(100)

    def upgrade_slots(self, nodes: int) -> int | None:
        """How many of so many nodes upgrade at a time; with 0 nodes, as far as that can be told."""
        parallel = self.get("driver", "upgradePolicy", "maxParallelUpgrades", default=1)
        limits = (self._unavailable(nodes), parallel if isinstance(parallel, int) else 0)
        return min((limit for limit in limits if limit > 0), default=None)

    def _unavailable(self, nodes: int) -> int:
        limit = self.max_unavailable
        if percentage := re.fullmatch(r"\+?([0-9]{1,9})%", str(limit)):
            return math.ceil(nodes * int(percentage[1]) / 100)
        return max(0, int(limit)) if isinstance(limit, int | float) else 0

    @property
    def remediates(self) -> bool:
        return "remediationWorkflow" in self.release.sections and self.is_on("remediationWorkflow")
