"""Random edits of a set-up. Fields are dealt like cards, so that each gets its turn."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from random import Random
from typing import Any

from conformance.forecasts.setups import MIG_NODE, NODES, POOLS, mig_file, plugin_file
from conformance.forecasts.values import DRIVERS, Path, fields, other_value
from conformance.gpu_operator import Operator
from conformance.operands import MIG_CONFIG, PLUGIN_CONFIG
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json

Edit = list[tuple[Path, Any]]
"""None removes what is at the path."""
Field = tuple[str, Path]

POLICY = ("gpus", "policy")
_POOLS = ("gpus", "driverPools")
_SLICING = ("gpus", "timeSlicing")
_WORKLOAD = "nvidia.com/gpu.workload.config"
_KINDS = ("ClusterPolicy", "NVIDIADriver")
_EDITS_BEFORE_DEFAULTS = 14
_SWITCHES = (
    "dcgm dcgmExporter devicePlugin driver gdrcopy gds gfd migManager nodeStatusExporter toolkit "
    "sandboxDevicePlugin vfioManager"
)


def edited(setup: Json, edit: Edit) -> Json:
    result = deepcopy(setup)
    for path, value in edit:
        _put(result, path, deepcopy(value))
    return result


def _put(tree: Json, path: Path, value: Any) -> None:
    key, *rest = path
    if rest and (value is not None or key in tree):
        _put(tree.setdefault(key, {}), tuple(rest), value)
    elif value is None:
        tree.pop(key, None)
    else:
        tree[key] = value


class Editor:
    def __init__(self, operator: Operator, random: Random) -> None:
        self._random = random
        self.fields = {
            (kind, path): schema
            for kind in _KINDS
            for path, schema in fields(operator.schema(kind))
        }
        self.dealt: list[Field] = []
        """Those of the last edit."""
        self.refused: set[Field] = set()
        self._decks: dict[str, list[Field]] = {kind: [] for kind in _KINDS}
        self._age = 0
        self._setup: Json = {}
        self._live: Callable[[str, str], Json] = lambda kind, name: {}

    def next(self, setup: Json, live: Callable[[str, str], Json]) -> Edit:
        """`live` gives the spec that the cluster has for a kind and a name."""
        self._setup, self._live, self.dealt = setup, live, []
        self._age += 1
        if "gpus" not in setup or self._age % _EDITS_BEFORE_DEFAULTS == 0:
            return list(self._defaults())
        moves: dict[Callable[[], Iterator[tuple[Path, Any]]], float] = {
            self._policy_fields: 40,
            self._pool_fields: 45 if self._pools else 0,
            self._driver_version: 5,
            self._switch: 5,
            self._pool_layout: 7,
            self._sharing: 5,
            self._mig: 5,
            self._virtual_machines: 3,
            self._node_label: 5,
            self._config_map: 5,
            self._removal: 0.5,
        }
        [move] = self._random.choices(list(moves), list(moves.values()))
        return list(move())

    def put_back(self) -> None:
        """An edit was refused. Its fields get one more turn, as most are sound in other company."""
        for field in self.dealt:
            if field not in self.refused:
                deck = self._decks[field[0]]
                deck.insert(self._random.randint(0, len(deck)), field)
        self.refused.update(self.dealt)

    @property
    def _pools(self) -> list[str]:
        return list(dig(self._setup, *_POOLS, default={}))

    def _pick(self, *values: Any) -> Any:
        return self._random.choice(values)

    def _deal(self, kind: str) -> list[Field]:
        deck = self._decks[kind]
        if not deck:
            deck += [field for field in self.fields if field[0] == kind]
            self._random.shuffle(deck)
        self.dealt = [deck.pop() for _ in range(min(len(deck), self._pick(1, 2, 4, 6, 8)))]
        return self.dealt

    def _value(self, field: Field, name: str, path: Path) -> Any:
        if dig(self._setup, *path) is not None and self._random.random() < 0.3:
            return None
        current = dig(self._live(field[0], name), *field[1])
        return other_value(path, self.fields[field], current, self._random)

    def _policy_fields(self) -> Iterator[tuple[Path, Any]]:
        for field in self._deal("ClusterPolicy"):
            path = (*POLICY, *field[1])
            yield path, self._value(field, "cluster-policy", path)

    def _pool_fields(self) -> Iterator[tuple[Path, Any]]:
        pool = self._pick(*self._pools)
        for field in self._deal("NVIDIADriver"):
            within = () if field[1] == ("nodeSelector",) else ("driver",)
            path = (*_POOLS, pool, *within, *field[1])
            yield path, self._value(field, pool, path)

    def _driver_version(self) -> Iterator[tuple[Path, Any]]:
        owner = self._pick(POLICY, *((*_POOLS, pool) for pool in self._pools))
        fault = self._pick("", "", "-crashing", "-unpullable")
        yield (*owner, "driver", "version"), self._pick(*DRIVERS) + fault

    def _switch(self) -> Iterator[tuple[Path, Any]]:
        switches = [(name, "enabled") for name in _SWITCHES.split()]
        path = self._pick(*switches, *[("driver", "upgradePolicy", "autoUpgrade")] * 3)
        yield (*POLICY, *path), not dig(self._live("ClusterPolicy", "cluster-policy"), *path)

    def _pool_layout(self) -> Iterator[tuple[Path, Any]]:
        if not self._pools:
            for pool in self._pick(POOLS, POOLS, POOLS, POOLS[1:]):
                yield (*_POOLS, pool), {"nodeSelector": {"pool": pool}}
        elif (pool := self._pick(*POOLS, None)) is None:
            yield _POOLS, None
        else:
            yield (*_POOLS, pool), None if pool in self._pools else {"nodeSelector": {"pool": pool}}

    def _sharing(self) -> Iterator[tuple[Path, Any]]:
        slicing = {"replicas": self._pick(2, 4), "renameByDefault": self._pick(False, False, True)}
        own = {"name": self._pick("plugin-a", "plugin-b"), "default": self._pick("first", "second")}
        chosen = self._pick((slicing, None), (None, own), (None, own), (None, None))
        yield from zip((_SLICING, (*POLICY, "devicePlugin", "config")), chosen, strict=True)

    def _mig(self) -> Iterator[tuple[Path, Any]]:
        choices = {
            ("labels", MIG_NODE, MIG_CONFIG): ("all-disabled", "all-1g.5gb", "all-3g.20gb"),
            (*POLICY, "mig", "strategy"): ("none", "single", "mixed", "mixed"),
            (*POLICY, "migManager", "config", "name"): ("layouts-a", "layouts-b", None),
        }
        for path in self._random.sample(list(choices), self._pick(1, 2)):
            yield path, self._pick(*choices[path])

    def _virtual_machines(self) -> Iterator[tuple[Path, Any]]:
        on = not dig(self._setup, *POLICY, "sandboxWorkloads", "enabled")
        yield (*POLICY, "sandboxWorkloads", "enabled"), on
        if on:
            workload = self._pick("vm-passthrough", "vm-vgpu")
            yield ("labels", NODES[-1], _WORKLOAD), workload
            if workload == "vm-vgpu":
                image = {"repository": "registry.example.com/nvidia", "version": DRIVERS[1]}
                yield (*POLICY, "vgpuManager"), {"enabled": True, **image}

    def _node_label(self) -> Iterator[tuple[Path, Any]]:
        key, values = self._pick(
            ("pool", (*POOLS, "none")),
            (PLUGIN_CONFIG, ("first", "second", None)),
            (_WORKLOAD, ("container", "vm-passthrough", None)),
            ("nvidia.com/gpu.deploy.operands", ("false", None)),
            (f"nvidia.com/gpu.deploy.{self._pick('driver', 'device-plugin')}", ("false", "true")),
        )
        path = ("labels", self._pick(*NODES), key)
        yield path, self._pick(*(value for value in values if value != dig(self._setup, *path)))

    def _config_map(self) -> Iterator[tuple[Path, Any]]:
        """One that is in use, if any is."""
        names = [name for name in self._setup["configMaps"] if name[-2:] in ("-a", "-b")]
        name = self._pick(*([name for name in names if name in str(self._setup["gpus"])] or names))
        if name.startswith("plugin"):
            yield ("configMaps", name, self._pick("first", "second")), plugin_file(self._random)
        elif name.startswith("layouts"):
            yield ("configMaps", name, "config.yaml"), mig_file(self._random)
        else:
            yield ("configMaps", name, self._pick("a.conf", "c.conf")), self._pick("x", "y", "z")

    def _removal(self) -> Iterator[tuple[Path, Any]]:
        yield ("gpus",), None

    def _defaults(self) -> Iterator[tuple[Path, Any]]:
        """Or switched-off parts would pile up, until most edits did nothing."""
        yield ("gpus",), {}
        for index, node in enumerate(NODES):
            labels = self._setup["labels"][node]
            on = {key: "true" for key in labels if key.endswith((".driver", ".device-plugin"))}
            whole = {MIG_CONFIG: "all-disabled"} if MIG_CONFIG in labels else {}
            yield ("labels", node), {"pool": POOLS[index > 0], **on, **whole}
