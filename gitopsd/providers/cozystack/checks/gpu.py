"""The gpu-operator Package, and the ClusterPolicy that it comes to."""

from collections.abc import Iterator

from gitopsd.model.desired import Desired
from gitopsd.model.documents import Nowhere
from gitopsd.model.fields.paths import FieldPath, dig, format_path
from gitopsd.model.findings import Finding, Severity, nearest
from gitopsd.providers.cozystack import chart, live
from gitopsd.providers.cozystack.packages import (
    GPU_OPERATOR,
    HAMI,
    NAME,
    VARIANT,
    map_at,
    variant_of,
)
from gitopsd.providers.cozystack.policy import CHART_VALUES, cluster_policy, desired_policy
from gitopsd.providers.cozystack.scene import Scene
from gitopsd.providers.kubernetes.validate import by_model
from gitopsd.providers.nvidia.chart.mapping import table_of
from gitopsd.providers.nvidia.chart.rendering import vocabulary
from gitopsd.providers.nvidia.checks import check_policy
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, WORKLOAD_LABEL
from gitopsd.providers.wording import listed

_ONE_POLICY = "The operator obeys only one ClusterPolicy."


def _operator(scene: Scene) -> tuple[Desired, Desired] | None:
    """The Package and its ClusterPolicy."""
    package = scene.packages.get(GPU_OPERATOR)
    policy = desired_policy(package) if package else None
    return (package, policy) if package and policy else None


def hami(scene: Scene) -> Iterator[Finding]:
    hami, operator = scene.packages.get(HAMI), scene.packages.get(GPU_OPERATOR)
    subject = hami or operator
    if subject is None:
        return
    bodies = {} if hami and operator else dict(live.packages(scene.context))
    bodies |= {each.id.name: each.body for each in (hami, operator) if each}
    if HAMI not in bodies or variant_of(bodies.get(GPU_OPERATOR, {})) != "container":
        return
    if dig(cluster_policy(bodies[GPU_OPERATOR]), "spec", "devicePlugin", "enabled"):
        yield subject.finding(
            "cozystack/hami-with-container",
            NAME if hami else VARIANT,
            f"{HAMI} and variant container of {GPU_OPERATOR} both run a device plugin that "
            "registers nvidia.com/gpu",
            "Cozystack does not support the pair. Remove hami, or use another variant.",
            "error" if hami and operator else "warning",
        )


def vgpu_manager(scene: Scene) -> Iterator[Finding]:
    if not (found := _operator(scene)):
        return
    package, policy = found
    manager = map_at(policy.body, "spec", "vgpuManager")
    missing = [key for key in ("repository", "image", "version") if not manager.get(key)]
    whole_reference = missing == ["repository", "version"] and "/" in str(manager["image"])
    if variant_of(package.body) == "vgpu" and manager.get("enabled") and missing:
        emitted = package.writer or package.document.is_ours
        home = "gpu.vgpuManager" if emitted else format_path((*CHART_VALUES, "vgpuManager"))
        if not whole_reference:
            yield package.finding(
                "cozystack/vgpu-manager-image",
                VARIANT,
                f"variant vgpu cannot start: the vGPU manager image has no {' or '.join(missing)}",
                f"NVIDIA publishes no such image. Build one, and set {', '.join(missing)} under "
                f"{home}.",
            )


def unreached_values(scene: Scene) -> Iterator[Finding]:
    package = scene.packages.get(GPU_OPERATOR)
    if package is None:
        return
    values = map_at(package.body, *CHART_VALUES[:-1])
    if not values:
        return
    known = vocabulary(table_of(chart.OPERATOR_VERSION))
    for key in values:
        if key not in chart.WRAPPER_VALUES and not key.startswith("_"):
            match = nearest(key, chart.WRAPPER_VALUES)
            hint = f'Did you mean "{match}"?' if match else 'Nest it under the key "gpu-operator".'
            certain = bool(match) or key in known.sections[()]
            yield _unreached(package, (*CHART_VALUES[:-1], key), hint, certain)
    for it in known.ignored(map_at(package.body, *CHART_VALUES), {}):
        yield _unreached(package, (*CHART_VALUES, *it.path), it.hint, bool(it.meant))


def _unreached(package: Desired, path: FieldPath, hint: str, certain: bool) -> Finding:
    message = f"{format_path(path[len(CHART_VALUES) - 2 :])} never reaches the ClusterPolicy"
    severity: Severity = "error" if certain else "warning"
    return package.finding("cozystack/unreached-value", path, message, hint, severity)


def derived_policy(scene: Scene) -> Iterator[Finding]:
    if not (found := _operator(scene)):
        return
    package, policy = found
    # No dry run ever sees this policy. The models are slow to load, and the stock one is valid.
    if dig(package.body, *CHART_VALUES):
        from gitopsd.providers.nvidia.models import SCHEMAS

        yield from by_model(policy, SCHEMAS, chart.OPERATOR_VERSION)
    # The advice for a missing manager image is better in Cozystack's own terms.
    said = any(vgpu_manager(scene))
    for finding in check_policy(policy, scene.context):
        if not (said and (finding.path or "").startswith("spec.vgpuManager")):
            yield finding


def second_policy(scene: Scene) -> Iterator[Finding]:
    for policy in scene.objects.of_kind(CLUSTER_POLICY) if _operator(scene) else ():
        if isinstance(policy.document.origin, Nowhere) and live.is_cozystacks_policy(policy.body):
            continue
        yield policy.finding(
            "cozystack/second-cluster-policy",
            (),
            f"ClusterPolicy {policy.id.name} stands beside the Package {GPU_OPERATOR}, which makes "
            "one of its own",
            f"{_ONE_POLICY} Move these settings to the Package's values, or drop the Package.",
        )


def live_policy(scene: Scene) -> Iterator[Finding]:
    found = None if scene.objects.of_kind(CLUSTER_POLICY) else _operator(scene)
    if found is None:
        return
    for policy in scene.context.select(live.POLICIES):
        if not policy.from_cozystack:
            yield found[0].finding(
                "cozystack/second-cluster-policy",
                NAME,
                f"the cluster has the ClusterPolicy {policy.name}, and {GPU_OPERATOR} makes one of "
                "its own",
                f"{_ONE_POLICY} Remove that one and its operator first, or drop the Package.",
                "warning" if GPU_OPERATOR in live.packages(scene.context) else "error",
            )


def node_labels(scene: Scene) -> Iterator[Finding]:
    if not (found := _operator(scene)):
        return
    package, policy = found
    sandbox = map_at(policy.body, "spec", "sandboxWorkloads")
    workload = sandbox.get("defaultWorkload") if sandbox.get("enabled") else "container"
    nodes = [
        n.name for n in scene.context.nodes if n.labels.get(WORKLOAD_LABEL, workload) != workload
    ]
    if nodes:
        effect = "overrides" if sandbox.get("enabled") else "may keep them from serving"
        yield package.finding(
            "cozystack/workload-label",
            VARIANT,
            f"the label {WORKLOAD_LABEL} on {listed(nodes)} {effect} variant "
            f"{variant_of(package.body)}",
            f"If it is a leftover: kubectl label node NODE {WORKLOAD_LABEL}-",
            "warning",
        )
