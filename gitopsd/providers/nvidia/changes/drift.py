"""Hand edits of the operator's DaemonSets, which it never undoes by itself."""

from collections.abc import Iterator
from typing import Any

from gitopsd.model.fields.managed import Manager
from gitopsd.model.fields.paths import FieldPath, dig, format_path, overlaps, starts_with
from gitopsd.model.impact import DaemonSets, Impact, combined
from gitopsd.model.plan import DriftField
from gitopsd.providers.base import OperandDrift, State
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.observation import TEMPLATE, Observation, Pair, observe
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, upgrade
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, HASH_ANNOTATION, NVIDIA_DRIVER

_RESTORING = "restore"
# `kubectl rollout restart` changes no setting, and undoing it would restart the pods again.
_RESTARTED = (*TEMPLATE, "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")
_VM_DRIVERS = (components.VGPU_MANAGER, components.VFIO)


def operand_drift(live: State, context: Context) -> Iterator[OperandDrift]:
    for id, body in live.items():
        if id.type not in (CLUSTER_POLICY, NVIDIA_DRIVER):
            continue
        seen = observe(body, context)
        for pair in seen.pairs:
            if not pair.want.halts and (fields := _edits(pair)):
                # The operator rewrites a DaemonSet whose hash is not that of what it renders.
                patch = {"metadata": {"annotations": {HASH_ANNOTATION: _RESTORING}}}
                yield OperandDrift(
                    {key: pair.live.body[key] for key in ("apiVersion", "kind", "metadata")},
                    fields,
                    None if pair.live.hash == _RESTORING else patch,
                    _restoration(pair, seen, context),
                )


def _edits(pair: Pair) -> list[DriftField]:
    """A difference that the operator itself wrote is its lag behind the policy, not drift."""
    edits: dict[FieldPath, DriftField] = {}
    for path, want, live in pair.differences():
        if live is None:
            if _removed_by_hand(pair, path):
                edits[path] = DriftField(path=format_path(path), want=want)
        elif editor := pair.editor(path):
            edits[path] = _field(path, want, live, editor)
    for path, editor in _added(pair):
        if not any(overlaps(path, known) for known in edits):
            edits[path] = _field(path, None, dig(pair.live.body, *path), editor)
    return list(edits.values())


def _removed_by_hand(pair: Pair, path: FieldPath) -> bool:
    """A removal leaves no manager. It is one if the operator has seen the policy as it is."""
    caught_up = pair.settled or pair.operator_wrote > pair.policy_written
    predictable = pair.want.site.known_release and path[-2] in ("env", "containers")
    return caught_up and predictable and pair.live.generation > 1


def _added(pair: Pair) -> Iterator[tuple[FieldPath, Manager]]:
    """What interactive tools set outside the prediction; of an added item, the whole."""
    wanted = pair.want.to_json()
    for manager in pair.live.managers:
        # The operator replaces the whole object, so what outlived a later write is its own.
        if not manager.interactive or pair.operator_wrote > (manager.time or ""):
            continue
        for path in sorted(manager.paths, key=lambda path: (len(path), format_path(path))):
            inside = starts_with(path, ("spec",)) and path != _RESTARTED
            unwanted = _counterpart(wanted, pair.live.body, path) != dig(pair.live.body, *path)
            if inside and unwanted and pair.editor(path) == manager:
                yield path, manager


def _counterpart(want: Any, live: Any, path: FieldPath) -> Any:
    """The predicted value at a live path. List items correspond by name, not position."""
    for step in path:
        live = dig(live, step)
        if isinstance(step, int):
            name = dig(live, "name")
            want = next((item for item in want or () if name and dig(item, "name") == name), None)
        else:
            want = dig(want, step)
    return want


def _field(path: FieldPath, want: Any, live: Any, editor: Manager) -> DriftField:
    values = {"want": want, "live": live, "manager": editor.name, "time": editor.time}
    return DriftField.model_validate({"path": format_path(path), **values})


def _restoration(pair: Pair, seen: Observation, context: Context) -> Impact:
    want, prediction = pair.want, seen.prediction
    parts = [Impact(daemon_sets=DaemonSets(rolled=(want.name,)))]
    cause = f"restoring {want.name} replaces its pods"
    if want.component is components.DRIVER:
        nodes = driver_nodes(want, prediction)
        parts.append(upgrade(want, nodes, prediction, context, cause, reinstalls=True))
        # Even with no automatic upgrade: the edit may be what keeps a driver working.
        if not parts[-1].disruptive:
            parts.append(
                Impact(disruptive=True, reasons=(f"restoring {want.name} changes a driver",))
            )
    elif want.component in _VM_DRIVERS:
        parts.append(Impact(disruptive=True, reasons=(f"{cause}: VMs lose their GPUs",)))
    elif not prediction.site.known_release:
        reason = f"{cause}, and gitopsd does not know operator {prediction.site.version}"
        parts.append(Impact(disruptive=True, reasons=(reason,)))
    return combined(parts)
