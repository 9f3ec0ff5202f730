"""Changes that reach the GPUs by other ways than a DaemonSet's rolling."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from gitopsd.model.fields.paths import FieldPath, dig, format_path
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.changes.rollout import Transition, at_once, serving
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.shaping import cdi_enabled, nri_enabled, runtime_class
from gitopsd.providers.nvidia.names import CLUSTER_POLICY

_RESETS = (
    (components.VGPU_DEVICES, "config", "vm-vgpu", "the vGPU devices are made anew"),
    (components.CC_MANAGER, "defaultMode", "vm-passthrough", "the GPUs are reset"),
)
_NAMES_DEVICES = (components.KUBEVIRT_PLUGIN, components.KATA_PLUGIN)


def side_effects(change: Transition) -> Iterator[Impact]:
    def differs(component: components.Component, field: str) -> bool:
        old, new = (side.get(component.name) for side in (change.old, change.new))
        return bool(
            old and new and (old.section[field].value or None) != (new.section[field].value or None)
        )

    for component, field, workload, what in _RESETS:
        if differs(component, field) and (
            nodes := serving(workload, change.after.site.nodes, change)
        ):
            reason = f"{component.section}.{field} changes: {what}, and their VMs lose them"
            yield at_once(nodes, ["withdraw-gpus"], reason, change.context)
    for component in _NAMES_DEVICES:
        if differs(component, "env") or differs(component, "args"):
            reason = f"the settings of {component.name} can rename the GPUs that VMs ask for"
            yield not_assessed(
                reason, "Compare a node's resources before and after, on a test cluster."
            )
    if not change.new:
        return
    old, new = change.before.spec, change.after.spec
    gone = nri_enabled(new) and not nri_enabled(old)
    if gone or runtime_class(old) != runtime_class(new):
        yield Impact(
            notes=(
                f"new pods that name the runtime class {runtime_class(old)} may no longer start",
            )
        )
    if cdi_enabled(new, change.after.site) and not cdi_enabled(old, change.before.site):
        note = "with CDI, pods that get GPUs through NVIDIA_VISIBLE_DEVICES need a runtimeClassName"
        yield Impact(notes=(note,))


def unknown_fields(before: Json, after: Json) -> Iterator[Impact]:
    """A cluster's CRD can be newer than our tables."""
    from gitopsd.providers.nvidia.models.driver import NvidiaDriverSpec
    from gitopsd.providers.nvidia.models.policy import ClusterPolicySpec

    model = ClusterPolicySpec if after["kind"] == CLUSTER_POLICY.kind else NvidiaDriverSpec
    for path in _unknown(before.get("spec"), after.get("spec"), model, ("spec",)):
        reason = f"gitopsd does not know what {format_path(path)} of a {after['kind']} does"
        yield not_assessed(reason, "A newer gitopsd may know this field.")


def _unknown(old: Any, new: Any, model: type[BaseModel], path: FieldPath) -> Iterator[FieldPath]:
    keys = {key for side in (old, new) if isinstance(side, dict) for key in side}
    fields = {info.alias or to_camel(name): info for name, info in model.model_fields.items()}
    for key in sorted(keys):
        was, now = dig(old, key), dig(new, key)
        if was == now:
            continue
        if key not in fields:
            yield (*path, key)
        elif inner := _model_in(fields[key].annotation):
            yield from _unknown(was, now, inner, (*path, key))


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if get_origin(annotation) in (list, dict):
        return None
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
