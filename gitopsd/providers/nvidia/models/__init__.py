"""The schemas of ClusterPolicy and NVIDIADriver."""

from gitopsd.model.schema.definitions import column
from gitopsd.providers.kubernetes.custom import Patch, Resource, Schemas
from gitopsd.providers.kubernetes.models import MEANINGS
from gitopsd.providers.nvidia.models.common import IMAGE_NAME
from gitopsd.providers.nvidia.models.driver import DEFAULT_SELECTS_NOTHING, Driver, NvidiaDriverSpec
from gitopsd.providers.nvidia.models.policy import SCRAPE_DURATION, ClusterPolicySpec
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, DEFINITION, NVIDIA_DRIVER
from gitopsd.providers.nvidia.releases import RELEASES

_STATE = [column("Status", ".status.state")]

SCHEMAS = Schemas(
    resources=[
        Resource(CLUSTER_POLICY, "v1", "clusterpolicies", ClusterPolicySpec, columns=_STATE),
        Resource(
            NVIDIA_DRIVER,
            "v1alpha1",
            "nvidiadrivers",
            NvidiaDriverSpec,
            short_names=["nvd", "nvdriver", "nvdrivers"],
            columns=_STATE,
        ),
    ],
    releases=RELEASES,
    patches=[
        Patch(DEFINITION, ("policy",), [ClusterPolicySpec]),
        Patch(DEFINITION, ("driverPools", 0, "driver"), [NvidiaDriverSpec, Driver]),
    ],
    meanings={
        **MEANINGS,
        IMAGE_NAME: "the name of an image",
        SCRAPE_DURATION: "a duration such as 30s or 1m30s",
    },
    rules=[DEFAULT_SELECTS_NOTHING],
)
