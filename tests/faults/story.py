"""The commits of one run, and what the cluster must hold after them. It asks gitopsd nothing."""

from itertools import count

from tests.support import config_map, deployment, manifest, secret
from tests.support.manifests import open_crd

WIDGETS = "faults.example.com"
GADGETS = "gadgets.example.com"
POLICY = ("ClusterPolicy", "cluster-policy")
FROZEN = ("ConfigMap", "frozen")
VOLUME = ("PersistentVolumeClaim", "data")
GUARDED = (POLICY, FROZEN, VOLUME)
"""The second commit changes each of these in a way that needs an approval, and none comes."""
ORDINARY = ("ConfigMap", "Secret", "Deployment", "Widget")
_FIRST_OBJECTS = 12


def key_of(body):
    kind = body["kind"]
    return POLICY if kind == "NvidiaGPU" else (kind, body["metadata"]["name"])


class Story:
    def __init__(self, random, namespace, *, with_crd=False):
        self._random, self._namespace, self._serial = random, namespace, count()
        self.files = {}
        self._dropped = {}
        self._before_holds = {}
        self._kinds = (*ORDINARY, "Gadget") if with_crd else ORDINARY

    @property
    def ordinary(self):
        return [key for key in self.files if key not in GUARDED and key[0] in self._kinds]

    @property
    def held(self):
        return set(self._before_holds)

    @property
    def expected(self):
        """Git's tip, with what is held left as it was."""
        expected = self.files | self._before_holds
        if POLICY in expected:
            policy = expected[POLICY]["spec"]["policy"]
            expected[POLICY] = manifest("nvidia.com/v1", *POLICY, spec=policy)
        return expected

    def begin(self):
        for index in range(_FIRST_OBJECTS):
            self._put(self._ordinary(self._kinds[index % len(self._kinds)]))
        size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        self._put(manifest("v1", *VOLUME, self._namespace, spec=size))
        self._put_guarded("570.86.15")
        if "Gadget" in self._kinds:
            self._put(open_crd(GADGETS, "v1", "Gadget"))

    def disrupt(self):
        """A driver bump, a change of an immutable field, and the deletion of a volume."""
        self._before_holds = {key: self.files[key] for key in GUARDED}
        self._put_guarded("580.82.07")
        del self.files[VOLUME]

    def advance(self):
        """Adds, changes, drops, and takes back one drop. It also drops what it just added."""
        random, present = self._random, self.ordinary
        if self._dropped:
            self._put(self._dropped.pop(random.choice(list(self._dropped))))
        leaving = {present[-1], random.choice(present)}
        for key in sorted(leaving):
            self._dropped[key] = self.files.pop(key)
        for kind, name in random.sample([key for key in present if key not in leaving], 4):
            self._put(self._ordinary(kind, name))
        for _ in range(3):
            self._put(self._ordinary(random.choice(self._kinds)))

    def _put(self, body):
        self.files[key_of(body)] = body

    def _put_guarded(self, version):
        self._put(config_map(FROZEN[1], self._namespace, driver=version) | {"immutable": True})
        spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": version}}}
        self._put(manifest("gitopsd.io/v1alpha1", "NvidiaGPU", POLICY[1], "default", spec=spec))

    def _ordinary(self, kind, name=None):
        serial = next(self._serial)
        name = name or f"{kind.lower()}-{serial}"
        values = {"always": f"v{serial}", self._random.choice(["left", "right"]): "set"}
        if kind == "Deployment":
            return deployment(name, self._namespace, image=f"registry.example.com/app:{serial}")
        if kind in ("Widget", "Gadget"):
            group = WIDGETS if kind == "Widget" else GADGETS
            return manifest(f"{group}/v1", kind, name, self._namespace, spec=values)
        return (secret if kind == "Secret" else config_map)(name, self._namespace, **values)
