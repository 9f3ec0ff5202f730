"""What the sections of a ClusterPolicy and an NVIDIADriver share."""

from typing import Annotated

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.model.schema.openapi import Since
from gitopsd.providers.kubernetes.models import ATOMIC_LIST, Flag, Int64, Resources, Text, Texts

V25_10, V26_3, V26_7 = Since((25, 10)), Since((26, 3)), Since((26, 7))
IMAGE_NAME = r"[a-zA-Z0-9\-]+"


class EnvVar(Strict):
    name: str
    value: Text = None


class Switch(Strict):
    enabled: Flag = None


class Environment(Strict):
    env: list[EnvVar] | None = None


class Image(Strict):
    repository: Text = None
    image: Annotated[str, Field(pattern=IMAGE_NAME)] | None = None
    version: Text = None
    image_pull_policy: Text = None
    image_pull_secrets: Texts = None


class DriverManager(Image, Environment):
    pass


class Sidecar(Switch, Image, Environment):
    args: Texts = None


class Workload(Image, Environment):
    args: Texts = None
    resources: Resources | None = None
    host_network: Annotated[Flag, Since((26, 3, 1))] = None


class Operand(Switch, Workload):
    pass


class SecurityProfile(Strict):
    type: str
    localhost_profile: Text = None


class SeLinuxOptions(Strict):
    user: Text = None
    role: Text = None
    type: Text = None
    level: Text = None


class Sysctl(Strict):
    name: str
    value: str


class WindowsOptions(Strict):
    gmsa_credential_spec: Text = None
    gmsa_credential_spec_name: Text = None
    host_process: Flag = None
    run_as_user_name: Text = None


class PodSecurityContext(Strict):
    run_as_user: Int64 | None = None
    run_as_group: Int64 | None = None
    run_as_non_root: Flag = None
    fs_group: Int64 | None = None
    fs_group_change_policy: Text = None
    supplemental_groups: Annotated[list[Int64] | None, ATOMIC_LIST] = None
    supplemental_groups_policy: Text = None
    app_armor_profile: SecurityProfile | None = None
    seccomp_profile: SecurityProfile | None = None
    se_linux_options: SeLinuxOptions | None = None
    se_linux_change_policy: Text = None
    sysctls: Annotated[list[Sysctl] | None, ATOMIC_LIST] = None
    windows_options: WindowsOptions | None = None
