"""A stand-in for NVIDIA's operator."""

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.objects import digest
from tests.providers.nvidia.support import NVIDIA, daemon_sets, desired


class Installation:
    """Writes what the operator and the DaemonSet controller would, since neither runs here."""

    def __init__(self, kube, live, namespace):
        self.kube, self.live, self.namespace = kube, live, namespace

    def want(self, *args, **kwargs):
        self.objects = desired(*args, namespace=self.namespace, **kwargs)
        owned = {"metadata": {"labels": {"gitopsd.io/sync": "prod"}}}
        self.kube.apply_all([merge_patch(o.body, owned) for o in self.objects], manager="gitopsd")

    def follow(self):
        """Reconciles what the cluster holds, whoever wrote it."""
        bodies = [*self.kube.list("ClusterPolicy"), *self.kube.list("NVIDIADriver")]
        self.objects = list(map(Desired.unplaced, bodies))
        self.reconcile()

    def reconcile(self):
        resources = [each for each in self.objects if each.id.group]
        made = daemon_sets(self.objects, self.live())
        for name, body in made.items():
            owner = self.get(resources[-1] if name.startswith("nvidia-gpu-") else resources[0])
            reference = {key: owner[key] for key in ("apiVersion", "kind")}
            reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
            body["metadata"]["namespace"] = self.namespace
            body["metadata"]["ownerReferences"] = [reference]
            body["metadata"]["annotations"] = {"nvidia.com/last-applied-hash": digest(body)}
            if self.kube.get("DaemonSet", name, self.namespace):
                path = self.kube.path("DaemonSet", name, self.namespace)
                self.kube.request("PUT", f"{path}?fieldManager=gpu-operator", body)
            else:
                self.kube.create(body, manager="gpu-operator")
            self.pods(name)
        for each in resources:
            self.report("ready", "Ready", "Reconciled", of=each)
        return made

    def pods(self, name, current=2, available=2):
        generation = self.kube.get("DaemonSet", name, self.namespace)["metadata"]["generation"]
        status = {"desiredNumberScheduled": 2, "observedGeneration": generation}
        status |= {"updatedNumberScheduled": current, "numberAvailable": available}
        self.kube.set_status("DaemonSet", name, status, self.namespace)

    def report(self, state, type, reason, message="", of=None):
        condition = {"type": type, "status": "True", "reason": reason, "message": message}
        condition["lastTransitionTime"] = "2026-01-01T00:00:00Z"
        id = (of or self.objects[0]).id
        status = {"state": state, "namespace": self.namespace, "conditions": [condition]}
        self.kube.set_status(id.kind, id.name, status, manager="gpu-operator")

    def upgrade_state(self, node, label):
        labels = {"nvidia.com/gpu-driver-upgrade-state": label}
        self.kube.patch("Node", node, {"metadata": {"labels": labels}})

    def get(self, wanted):
        return self.kube.get(wanted.id.kind, wanted.id.name)

    def health(self, index=0):
        return NVIDIA.health(self.get(self.objects[index]), self.live())

    def drift(self):
        bodies = {each.id: self.get(each) for each in self.objects if each.id.group}
        return list(NVIDIA.operand_drift(bodies, self.live()))
