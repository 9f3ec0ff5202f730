"""The `metricsExporter` section of a DeviceConfig."""

from typing import Annotated, Literal

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.model.schema.openapi import Keywords
from gitopsd.providers.amd.models.common import (
    V1_2_2,
    V1_4,
    V1_4_1,
    V1_5,
    AbsolutePath,
    Component,
    Image,
    LocalName,
    Reference,
)
from gitopsd.providers.kubernetes.models import (
    ATOMIC_MAP,
    Flag,
    Int32,
    Named,
    Relabeling,
    Resources,
    Text,
    TextMap,
    Tolerations,
)

INTERVAL = r"^([0-9]+)(ms|s|m|h)$"
LABEL_NAME = r"^[a-zA-Z_][a-zA-Z0-9_]*$"

_KEYED_BY_NAME = Keywords({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]})
_USUAL_RESOURCES = {
    "limits": {"cpu": "2", "memory": "4G"},
    "requests": {"cpu": "500m", "memory": "512M"},
}

TlsVersion = Literal["TLS10", "TLS11", "TLS12", "TLS13"] | None


class KeyName(LocalName):
    key: str
    optional: Flag = None


KeyReference = Annotated[KeyName, ATOMIC_MAP] | None


class KeySource(Strict):
    secret: KeyReference = None
    config_map: KeyReference = None


class TlsConfig(Strict):
    ca: KeySource | None = None
    ca_file: Text = None
    cert: KeySource | None = None
    cert_file: Text = None
    key_secret: KeyReference = None
    key_file: Text = None
    server_name: Text = None
    insecure_skip_verify: Flag = None
    min_version: TlsVersion = None
    max_version: TlsVersion = None


class Authorization(Strict):
    type: Text = None
    credentials: KeyReference = None


class AttachMetadata(Strict):
    node: Flag = None


class MonitorRelabeling(Relabeling):
    source_labels: list[Annotated[str, Field(pattern=LABEL_NAME)]] | None = None


class ServiceMonitor(Strict):
    enable: Flag = None
    interval: Annotated[str, Field(pattern=INTERVAL)] | None = None
    labels: TextMap = None
    honor_labels: bool = True
    honor_timestamps: Flag = None
    attach_metadata: AttachMetadata | None = None
    relabelings: list[MonitorRelabeling] | None = None
    metric_relabelings: list[MonitorRelabeling] | None = None
    authorization: Authorization | None = None
    bearer_token_file: Text = None
    tls_config: TlsConfig | None = None


class Prometheus(Strict):
    service_monitor: ServiceMonitor | None = None


class StaticAuthorization(Strict):
    enable: Flag = None
    client_name: Text = None


class RbacProxy(Strict):
    enable: Flag = None
    image: Image = None
    disable_https: Flag = None
    secret: Reference | None = None
    client_ca_config_map: Annotated[Reference | None, V1_2_2] = Field(
        None, alias="clientCAConfigMap"
    )
    static_authorization: Annotated[StaticAuthorization | None, V1_2_2] = None


class Claim(Strict):
    name: str
    request: Text = None


class ExporterResources(Resources):
    claims: Annotated[list[Claim] | None, _KEYED_BY_NAME] = None


class MetricsExporter(Component):
    config: Named | None = None
    tolerations: Tolerations = None
    service_type: Literal["ClusterIP", "NodePort"] = "ClusterIP"
    port: Int32 = 5000
    node_port: Annotated[Int32, Field(ge=30000, le=32767)] | None = None
    prometheus: Annotated[Prometheus | None, V1_2_2] = None
    rbac_config: RbacProxy | None = None
    host_network: Annotated[Flag, V1_5] = None
    pod_annotations: Annotated[TextMap, V1_4_1] = None
    service_annotations: Annotated[TextMap, V1_4_1] = None
    pod_resource_api_socket_path: Annotated[AbsolutePath, V1_4] = Field(
        "/var/lib/kubelet/pod-resources", alias="podResourceAPISocketPath"
    )
    resource: Annotated[
        ExporterResources | None, V1_4_1, Keywords({"default": _USUAL_RESOURCES})
    ] = None
