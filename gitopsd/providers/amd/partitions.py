"""The config manager's profiles: how a node's GPUs are partitioned."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from gitopsd.model.fleet import Node
from gitopsd.model.objects import CONFIG_MAP, ObjectId
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import CONFIG_MANAGER
from gitopsd.providers.forecast.configs import Absent, Configs, first_problem

FILE = "config.json"
PROFILE_LABEL = "dcm.amd.com/gpu-config-profile"
_DEFAULT_CONFIG = "default-dcm-config"


class Profile(NamedTuple):
    shares: tuple[tuple[str, int], ...]
    """Each kind of partition, such as `cpx_nps4`, with its number of GPUs; 0 for the rest."""
    skipped: tuple[int, ...] = ()


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, defer_build=True)


class _Share(_Part):
    compute_partition: Literal["SPX", "DPX", "TPX", "QPX", "CPX"]
    memory_partition: Literal["NPS1", "NPS2", "NPS4", "NPS8"]
    gpus: int = Field(0, ge=0, alias="numGPUsAssigned")


class _Skipped(_Part):
    ids: list[int] = []


class _Profile(_Part):
    profiles: list[_Share] = Field(min_length=1)
    skipped: _Skipped | None = Field(None, alias="skippedGPUs")


class _File(_Part):
    profiles: dict[str, _Profile] = Field(alias="gpu-config-profiles")


@lru_cache(maxsize=16)
def profiles_in(text: str) -> Mapping[str, Profile] | str:
    """By name, or what is wrong with the file."""
    try:
        file = _File.model_validate_json(text)
    except ValidationError as error:
        return first_problem(error)
    return {
        name: Profile(
            tuple(
                (f"{s.compute_partition}_{s.memory_partition}".lower(), s.gpus)
                for s in each.profiles
            ),
            tuple(sorted(each.skipped.ids)) if each.skipped else (),
        )
        for name, each in file.profiles.items()
    }


def profiles_id(config: DeviceConfig) -> ObjectId | None:
    """The ConfigMap that its config manager reads, if it runs one."""
    name = config.text(CONFIG_MANAGER.section, "config", "name") or _DEFAULT_CONFIG
    return ObjectId(*CONFIG_MAP, config.id.namespace, name) if config.runs(CONFIG_MANAGER) else None


def profiles_of(id: ObjectId, configs: Configs) -> Mapping[str, Profile] | Absent | str:
    data = configs.data(id.name, id.namespace)
    if isinstance(data, Absent):
        # The operator makes its own when that is missing.
        return Absent.UNSEEN if id.name == _DEFAULT_CONFIG else data
    return profiles_in(data[FILE]) if FILE in data else "it is missing"


def profile_name(config: DeviceConfig, node: Node) -> str:
    """Empty where the config manager leaves the node as it is."""
    managed = config.runs(CONFIG_MANAGER) and node.matches(config.selector_of(CONFIG_MANAGER))
    return node.labels.get(PROFILE_LABEL, "") if managed else ""
