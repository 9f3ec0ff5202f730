"""The spec of an NvidiaGPU."""

from typing import Annotated, Any

from pydantic import Field

from gitopsd.model.helm.spec import Install
from gitopsd.model.record import Strict

_NAME = r"^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$"
_LABEL_VALUE = r"^[A-Za-z0-9]([-A-Za-z0-9_.]{0,48}[A-Za-z0-9])?$"


class TimeSlicing(Strict):
    replicas: int = Field(ge=2, description="How many pods may share one GPU.")
    resources: Annotated[list[str], Field(min_length=1)] = ["nvidia.com/gpu"]
    rename_by_default: bool = Field(False, description="Offer them as `<resource>.shared`.")
    fail_requests_greater_than_one: bool = False


class DriverPool(Strict):
    name: str = Field(pattern=_NAME, description="The name of its NVIDIADriver.")
    node_selector: dict[str, str] = Field({}, description="Empty: every GPU node.")
    driver: dict[str, Any] = Field({}, description="A merge patch on `policy.driver`.")
    time_slicing: TimeSlicing | None = Field(
        None, description="For its nodes, by their label nvidia.com/device-plugin.config."
    )


class NvidiaGPUSpec(Strict):
    operator_version: Annotated[str, Field(pattern=_LABEL_VALUE)] | None = Field(
        None, description="The operator that runs, such as v26.7.0. `install` installs it."
    )
    install: Install | None = None
    policy: dict[str, Any] = Field(
        {}, description="A merge patch on the Helm chart's default ClusterPolicy spec."
    )
    time_slicing: TimeSlicing | None = None
    driver_pools: list[DriverPool] = []
