"""How the operator turns `repository`, `image` and `version` into a reference."""

import re

from gitopsd.model.fields.paths import format_path
from gitopsd.providers.nvidia.daemonsets.daemonset import Container, Fault, Operand
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import UNKNOWN

_PARTS = ("repository", "image", "version")
_TAG_OR_DIGEST = re.compile(r"sha256:\w+|\w[\w.-]{0,127}(@sha256:\w+)?", re.ASCII)
_HINT = "Set repository, image and version, or only image, to a whole reference."


def resolve_image(operand: Operand, section: Section, variable: str) -> str:
    repository, image, version = (section[part].text() for part in _PARTS)
    if not repository and not version:
        reference = image or operand.site.operator_env.get(variable, "")
        if not reference and operand.site.has_every_image:
            return f"olm-bundle/{variable.lower()}@sha256:{UNKNOWN}"
        if not reference and operand.site.awaits_operator:
            message = (
                f"{format_path(section.path)} names no image, so the operator needs {variable}"
            )
            hint = f"Its OLM bundle sets that, but its Helm chart does not. {_HINT}"
            operand.faults.append(Fault("nvidia/image", section.path, message, hint, False, False))
        elif not reference:
            operand.fail(
                code="nvidia/image",
                at=section,
                problem=f"names no image, and the operator's environment has no {variable}",
                hint=f"{_HINT} If the operator has {variable}, say so in the Cluster's "
                "facts.nvidiaOperatorEnv.",
            )
        return reference
    reference = f"{repository}/{image}{'@' if version.startswith('sha256:') else ':'}{version}"
    missing = next((part for part in _PARTS if not section[part].text()), None)
    if missing:
        # A precompiled driver's parts are joined unchecked in every release.
        halts = operand.site.release.refuses_partial_images and not section["usePrecompiled"].flag()
        outcome = "stops there" if halts else f'deploys the broken reference "{reference}"'
        operand.fail(
            code="nvidia/image",
            at=section[missing],
            problem=f"is not set, so the operator {outcome}",
            hint=_HINT,
            halts=halts,
        )
    elif not _TAG_OR_DIGEST.fullmatch(version):
        operand.fail(
            code="nvidia/image",
            at=section["version"],
            problem=f'is no image tag, so no node can pull "{reference}"',
            hint='A tag has only letters, digits, ".", "_" and "-".',
            halts=False,
        )
    return reference


def set_driver_image(
    operand: Operand, container: Container, section: Section, variable: str, kernel: str = ""
) -> None:
    """For images that are built for one operating system."""
    reference = resolve_image(operand, section, variable)
    if section["image"].text() == reference != "" and not set(reference) & set("/:"):
        operand.fail(
            code="nvidia/image",
            at=section,
            problem=f'has only the image "{reference}", which no registry serves',
            hint="Set repository and version to where you pushed your build of it.",
            halts=False,
        )
    container.image = f"{reference}-{kernel}" if kernel else reference
    if "sha256:" not in reference:
        # Of several tags the operator takes any; the first keeps the prediction stable.
        tag = next(iter(operand.site.nodes_by_tag(operand.nodes)), UNKNOWN)
        container.untagged_image = container.image
        container.image += f"-{tag}"
