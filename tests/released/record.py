"""Records the gitopsd that comes first on PYTHONPATH. See README.md."""

import contextlib
import json
import os
from pathlib import Path

from gitopsd.providers.schema import gpu_crds
from gitopsd.sandbox.control_plane import Sandbox
from gitopsd.sandbox.repository import ScratchRepository
from tests.released import names, questions
from tests.released.questions import NAMESPACE, gitopsd
from tests.support import config_map, deployment, eventually, gpu_node, gpu_pod, manifest, secret

HERE = Path(__file__).parent
FOR_EVER = "9999d"
KINDS = (
    *("Namespace", "Node", "Pod", "ConfigMap", "Secret", "PersistentVolumeClaim", "Deployment"),
    *("ClusterPolicy", "DeviceConfig", "Sync", "Inventory", "Operation", "Drift"),
)


def files(second):
    """The second commit needs four approvals, and changes two other objects."""

    def defined(kind, name, **spec):
        return manifest("gitopsd.io/v1alpha1", kind, name, NAMESPACE, spec=spec)

    policy = {"driver": {"version": "580.95.05" if second else "580.82.07"}}
    driver = {"enable": True, "version": "6.4.2" if second else "6.4.1", "image": "example.com/amd"}
    driver["upgradePolicy"] = {"enable": True}
    config = {"selector": {"feature.node.kubernetes.io/amd-gpu": "true"}, "driver": driver}
    config["devicePlugin"] = {"enableDevicePlugin": True}
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volume = manifest("v1", "PersistentVolumeClaim", "data", NAMESPACE, spec=size)
    return {
        "prod/nvidia.yaml": defined(
            "NvidiaGPU", "policy", operatorVersion="v26.7.0", policy=policy
        ),
        "prod/amd.yaml": defined("AmdGPU", "mi300", operatorVersion="v1.5.1", config=config),
        "prod/volume.yaml": None if second else volume,
        "prod/frozen.yaml": config_map("frozen", NAMESPACE, release=str(1 + second))
        | {"immutable": True},
        "prod/web.yaml": deployment("web", NAMESPACE, replicas=1 + second),
        "prod/login.yaml": secret("login", NAMESPACE, password="an example"),
        "prod/settings.yaml": [config_map(n, NAMESPACE, mode="safe") for n in ("acked", "healed")],
        "pinned/app.yaml": config_map("app", NAMESPACE, release=str(1 + second)),
        "broken/app.yaml": "kind: ConfigMap\n",
    }


def do(line, code=0):
    got, document = gitopsd(line)
    assert got == code, (line, document)


def live_through(kube, repo):
    kube.create(manifest("v1", "Namespace", NAMESPACE))
    kube.create(secret("gitopsd-digest-key", NAMESPACE, key="an example") | {"immutable": True})
    for vendor in ("nvidia", "amd"):
        kube.apply(gpu_node(f"{vendor}-1", vendor=vendor))
        kube.apply(gpu_pod(f"train-{vendor}", NAMESPACE, f"{vendor}-1", vendor=vendor))
    repo.commit(files(second=False), "Start")
    for name in ("prod", "pinned"):
        do(f"init {name} --repo {repo.url} --path {name}")
        kube.patch("Sync", name, {"spec": {"retention": {"maxAge": FOR_EVER}}}, NAMESPACE)
        do(f"sync {name}")
    do(f"ack prod ConfigMap/acked --reason hotfix --for {FOR_EVER}")
    for name in ("acked", "healed"):
        kube.patch("ConfigMap", name, {"data": {"mode": "fast"}}, NAMESPACE, manager="kubectl-edit")
    repo.commit(files(second=True), "Upgrade")
    do("sync prod", code=1)
    do("sync pinned")
    do("rollback pinned --reason broken --yes")
    do(f"suspend pinned --reason incident --for {FOR_EVER}")


def stored(kube, repo):
    def ours(body):
        metadata = body["metadata"]
        return metadata.get("namespace", NAMESPACE) == NAMESPACE and (
            body["kind"] != "Namespace" or metadata["name"] == NAMESPACE
        )

    objects = [body for kind in KINDS for body in kube.list(kind) if ours(body)]
    for body in objects:
        del body["metadata"]["resourceVersion"]
    objects = json.loads(json.dumps(objects).replace(repo.url, "REPOSITORY"))
    return {"repository": repo.git("fast-export", "main") + "\n", "objects": objects}


def save(name, document):
    """One entry to a line, two levels deep."""

    def lines(value):
        if isinstance(value, list):
            return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
        if isinstance(value, dict):
            rows = (f"{json.dumps(key)}: {json.dumps(inner)}" for key, inner in value.items())
            return "{\n" + ",\n".join(rows) + "\n}"
        return json.dumps(value)

    parts = ",\n".join(f"{json.dumps(key)}: {lines(value)}" for key, value in document.items())
    (HERE / name).write_text(f"{{\n{parts}\n}}\n")


def main():
    found = {"commands": names.commands(), "supported": names.supported()}
    save("names.json", found | {"internal": names.internal()})
    with Sandbox() as sandbox:
        cache = sandbox.folder / "cache"
        os.environ.update(KUBECONFIG=str(sandbox.kubeconfig), XDG_CACHE_HOME=str(cache))
        sandbox.kube.install_crds(gpu_crds())
        repo = ScratchRepository(sandbox.folder / "repo")
        live_through(sandbox.kube, repo)
        save("stored.json", stored(sandbox.kube, repo))
        with contextlib.chdir(repo.path):
            answers = questions.answers([*questions.OFFLINE, *questions.READING])
            with questions.serving(sandbox) as ask:
                eventually(lambda: questions.has_passed_over_both(ask))
                answers |= questions.web_answers(ask)
            save("answers.json", answers | questions.answers(questions.ACTING))


if __name__ == "__main__":
    main()
