"""The tour's script. Each step ends by looking into the cluster for what it has claimed."""

import json
import re
import shlex
from typing import Any

import yaml

from gitopsd.cli.demo.stage import Stage, examples
from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import DEFAULT_NAMESPACE, SYNC_LABEL
from gitopsd.model.record import Json
from gitopsd.sandbox.fleet import Vendor, gpu_node, gpu_pod
from gitopsd.sandbox.operator import SimulatedOperator

_SYNC = "demo"
_POLICY = "cluster-policy"
_DEFINITIONS = ("tour/platform.yaml", "tour/nvidia.yaml", "tour/amd.yaml")
_OLD_DRIVER, _NEW_DRIVER, _NEXT_DRIVER = "580.82.07", "580.95.05", "580.105.08"
_JOBS = {"nvidia": ("llm-pretrain", 8), "amd": ("vision-finetune", 4)}


def play(stage: Stage) -> None:
    fleet = _simulate_fleet(stage)
    _first_sync(stage)
    _push_gpu_definitions(stage)
    _edit_by_hand(stage)
    _bump_driver(stage, fleet)
    _approve(stage)
    _roll_out(stage, fleet["nvidia"])


def hand_over(stage: Stage) -> Json:
    """Starts the page and says how to go on."""
    page = stage.start("gitopsd ui --no-browser -o json")
    line = stage.wait(lambda: re.search(r'^\{"url".*\}$', page.output(), re.M), "the page")
    url = json.loads(line[0])["url"]
    before_bump = _status(stage, "applied")[1]["id"][:7]
    narrator, kubeconfig = stage.narrator, str(stage.sandbox.kubeconfig)
    narrator.heading("Your turn")
    narrator.say("It all runs until you press Ctrl-C here. The page (the link works once):")
    narrator.suggest([url])
    narrator.say("In another terminal:")
    narrator.suggest(
        [
            f"export KUBECONFIG={shlex.quote(kubeconfig)}",
            f'export PATH={shlex.quote(str(stage.programs))}:"$PATH"',
            f"cd {shlex.quote(str(stage.clone.path))}",
            "gitopsd status",
            "kubectl -n kube-amd-gpu delete deviceconfig mi300-canary",
            "gitopsd drift --history",
            f"gitopsd rollback --to {before_bump} --reason 'trying it out'",
        ]
    )
    narrator.say("Or edit tour/amd.yaml, run `gitopsd plan tour`, commit and push.")
    return {"kubeconfig": kubeconfig, "repository": str(stage.clone.path), "url": url}


def _simulate_fleet(stage: Stage) -> dict[Vendor, list[str]]:
    """The nodes that the example declares, each with one training job."""
    cluster = yaml.safe_load((examples() / "tour" / "cluster.yaml").read_bytes())
    stage.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "training"}})
    fleet: dict[Vendor, list[str]] = {"nvidia": [], "amd": []}
    for node in cluster["spec"]["facts"]["nodes"]:
        name, labels = node["name"], node["labels"]
        vendor: Vendor = "nvidia" if "nvidia.com/gpu.present" in labels else "amd"
        job, gpus = _JOBS[vendor]
        pod = gpu_pod(f"{job}-{len(fleet[vendor])}", "training", name, vendor=vendor, gpus=gpus)
        system = {"os": node["os"], "os_version": node["osVersion"]}
        stage.kube.apply_all([gpu_node(name, vendor=vendor, labels=labels, **system), pod])
        fleet[vendor].append(name)
    return fleet


def _first_sync(stage: Stage) -> None:
    stage.narrator.step("Point gitopsd at a repository")
    stage.narrator.say("So far, its folder tour/ holds two Namespaces.")
    stage.clone.write(dict.fromkeys(_DEFINITIONS))
    commit = stage.push("Start the config repo")
    stage.show(f"gitopsd init {_SYNC} --repo ../config.git --path tour --interval 1s")
    stage.narrator.command("gitopsd run &")
    stage.start("gitopsd run")
    stage.wait(lambda: _status(stage, "revision") == commit, "the first sync")
    stage.verify(
        len(_synced(stage, "Namespace")) == 2, f"Commit {commit[:7]} made both Namespaces."
    )


def _push_gpu_definitions(stage: Stage) -> None:
    stage.narrator.step("Push a commit")
    stage.narrator.say("Three short files define a Cozystack platform, and NVIDIA and AMD GPUs.")
    stage.clone.write({name: (examples() / name).read_bytes() for name in _DEFINITIONS})
    stage.show("cat tour/nvidia.yaml")
    commit = stage.push("Add the platform and the GPUs")
    stage.wait(lambda: _status(stage, "revision") == commit, "the commit to be applied")
    stage.show("kubectl get packages -o name | tail -n 3")
    stage.show("kubectl get clusterpolicies,deviceconfigs -A -o name")
    packages, configs = _synced(stage, "Package"), _synced(stage, "DeviceConfig")
    stage.verify(
        packages and configs and _policy(stage, "driver", "version") == _OLD_DRIVER,
        f"Commit {commit[:7]} arrived as {len(packages)} Packages, a ClusterPolicy "
        f"and {len(configs)} DeviceConfigs.",
    )


def _edit_by_hand(stage: Stage) -> None:
    stage.narrator.step("Edit the cluster by hand")
    stage.narrator.say("Somebody switches the GPU metrics off.")
    patch = json.dumps({"spec": {"dcgmExporter": {"enabled": False}}}, separators=(",", ":"))
    stage.show(f"kubectl patch clusterpolicy {_POLICY} --type merge -p '{patch}'")

    def healed() -> Json | None:
        drifts = stage.kube.list("Drift", DEFAULT_NAMESPACE)
        return next((d["spec"] for d in drifts if d["spec"].get("state") == "healed"), None)

    reported = [(f["path"], f["manager"]) for f in stage.wait(healed, "healing")["fields"]]
    stage.show("gitopsd drift --history")
    stage.verify(
        reported == [("spec.dcgmExporter.enabled", "kubectl-patch")]
        and _policy(stage, "dcgmExporter", "enabled") is True,
        "The edit was reported and healed: the ClusterPolicy has the metrics on again.",
    )


def _bump_driver(stage: Stage, fleet: dict[Vendor, list[str]]) -> None:
    stage.narrator.step("Change the NVIDIA driver")
    stage.narrator.say(
        f"One line of tour/nvidia.yaml goes from {_OLD_DRIVER} to {_NEW_DRIVER}. The simulated "
        f"fleet has {len(fleet['nvidia'])} NVIDIA and {len(fleet['amd'])} AMD nodes, all busy."
    )
    file = stage.clone.path / "tour" / "nvidia.yaml"
    file.write_text(file.read_text(encoding="utf-8").replace(_OLD_DRIVER, _NEW_DRIVER))
    stage.show("gitopsd plan tour", exit_code=1)
    impact = stage.ask("gitopsd plan tour", exit_code=1)["impact"]
    nodes = sorted(node["name"] for node in impact["nodes"])
    stage.verify(
        nodes == sorted(pod["node"] for pod in impact["pods"]) == fleet["nvidia"],
        f"The plan names the {len(nodes)} NVIDIA nodes and their jobs, and no AMD node.",
    )
    stage.push(f"Move to driver {_NEW_DRIVER}")
    stage.wait(lambda: _status(stage, "holds"), "the commit to be held")
    stage.show("gitopsd status")
    stage.verify(
        _policy(stage, "driver", "version") == _OLD_DRIVER,
        f"The change is held: the ClusterPolicy still asks for driver {_OLD_DRIVER}.",
    )


def _approve(stage: Stage) -> None:
    stage.narrator.step("Approve it")
    stage.show("gitopsd approve --yes")
    stage.wait(lambda: not _status(stage, "holds"), "the hold to be released")
    stage.show("gitopsd history")
    stage.verify(
        _policy(stage, "driver", "version") == _NEW_DRIVER,
        f"Applied on approval: the ClusterPolicy asks for driver {_NEW_DRIVER}.",
    )


def _roll_out(stage: Stage, nodes: list[str]) -> None:
    stage.narrator.step("Roll the next driver out, and lose no job")
    stage.narrator.say(
        "That approval lets the operator evict every job. With spec.rollout, each node waits for "
        "its own. From here on an operator runs, which is simulated, and so are the jobs' ends."
    )
    operator = stage.keep(SimulatedOperator(stage.kube, "gpu-operator"))
    for name, old, new in (
        ("cluster.yaml", "spec:\n", "spec:\n  rollout: {soak: 0s, batch: 3}\n"),
        ("nvidia.yaml", _NEW_DRIVER, _NEXT_DRIVER),
    ):
        file = stage.clone.path / "tour" / name
        file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    _end_jobs(stage, nodes[-1:])
    stage.push(f"Roll driver {_NEXT_DRIVER} out")
    stage.wait(lambda: _status(stage, "holds"), "the commit to be held")
    stage.show("gitopsd approve --yes")

    def waiting() -> list[str]:
        listed = dig(_status(stage, "rollout"), "nodes", default=())
        return [node["name"] for node in listed if node.get("state") == "waiting"]

    stage.wait(lambda: waiting() == nodes[:-1], "the canary")
    stage.show("gitopsd rollout status")
    upgraded = [name for name, version in operator.versions().items() if version == _NEXT_DRIVER]
    stage.verify(upgraded == nodes[-1:], "The idle node went first, and the others wait.")
    stage.narrator.say("The other jobs end.")
    _end_jobs(stage, nodes[:-1])
    stage.wait(lambda: _status(stage, "rollout")["phase"] == "done", "the rollout")
    stage.verify(
        set(operator.versions().values()) == {_NEXT_DRIVER} and not operator.evicted,
        f"All {len(nodes)} nodes run driver {_NEXT_DRIVER}, and no job was evicted.",
    )


def _end_jobs(stage: Stage, nodes: list[str]) -> None:
    for pod in stage.kube.list("Pod", "training"):
        if pod["spec"]["nodeName"] in nodes:
            stage.kube.set_status(
                "Pod", pod["metadata"]["name"], {"phase": "Succeeded"}, "training"
            )


def _status(stage: Stage, field: str) -> Any:
    return dig(stage.kube.get("Sync", _SYNC, DEFAULT_NAMESPACE), "status", field)


def _policy(stage: Stage, *path: str) -> Any:
    return dig(stage.kube.get("ClusterPolicy", _POLICY), "spec", *path)


def _synced(stage: Stage, kind: str) -> list[Json]:
    return stage.kube.list(kind, selector=f"{SYNC_LABEL}={_SYNC}")
