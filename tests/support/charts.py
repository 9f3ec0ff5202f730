"""Charts of our own, and a loopback server that is both a chart repository and an OCI registry."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from gitopsd.model.objects import API_VERSION
from gitopsd.providers.nvidia.chart.mapping import default_spec
from tests.support.manifests import deployment, manifest

SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data: {mode: "{{ .Values.mode }}", chart: "{{ .Chart.Version }}"}
"""
_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


def chart(name="app", version="1.0.0", values=None, files=None, **templates):
    """A chart's files. A template is text or an object."""
    made = {
        "Chart.yaml": {"apiVersion": "v2", "name": name, "version": version},
        "values.yaml": {"mode": "default"} if values is None else values,
        **{
            f"templates/{key}.yaml": it for key, it in (templates or {"settings": SETTINGS}).items()
        },
        **(files or {}),
    }
    return {path: it if isinstance(it, str) else yaml.safe_dump(it) for path, it in made.items()}


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def hook(name, phases, weight=0, policy=None, **spec):
    marks = {"helm.sh/hook": phases, "helm.sh/hook-weight": str(weight)}
    marks |= {"helm.sh/hook-delete-policy": policy} if policy else {}
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/a:1"}]}
    spec = {"template": {"spec": pod}, **spec}
    return manifest("batch/v1", "Job", name, annotations=marks, spec=spec)


def release(name, namespace, source, annotations=None, **spec):
    """A HelmChart."""
    spec = {"chart": source, **spec}
    return manifest(API_VERSION, "HelmChart", name, namespace, annotations=annotations, spec=spec)


def nvidia_chart(version, driver=None, **more):
    """In the shape of NVIDIA's."""
    operator = deployment("gpu-operator", image=f"nvcr.io/nvidia/gpu-operator:{version}")
    operator["metadata"]["labels"] = {"team": "{{ .Values.operator.team }}"}
    labeller = deployment(
        "gpu-operator-node-feature-discovery-worker", replicas=None, image=version
    )
    spec = default_spec(version)
    spec["driver"]["version"] = driver or spec["driver"]["version"]
    labels = {"helm.sh/chart": f"gpu-operator-{version}", "app.kubernetes.io/version": version}
    return chart(
        "gpu-operator",
        version,
        {"operator": {"team": "none"}},
        operator=operator,
        labeller=labeller | {"kind": "DaemonSet"},
        policy=manifest(
            "nvidia.com/v1", "ClusterPolicy", "cluster-policy", labels=labels, spec=spec
        ),
        crds=hook("gpu-operator-upgrade-crd", "pre-upgrade"),
        **more,
    )


def end_job(kube, name, namespace, *, failed=False):
    """Writes the status that the Job controller would."""
    when = kube.get("Job", name, namespace)["metadata"]["creationTimestamp"]
    types = ("FailureTarget", "Failed") if failed else ("SuccessCriteriaMet", "Complete")
    conditions = [{"type": it, "status": "True", "message": "it ended"} for it in types]
    status = {"startTime": when, "conditions": conditions}
    kube.set_status("Job", name, status if failed else status | {"completionTime": when}, namespace)


def archive(files):
    name, buffer = yaml.safe_load(files["Chart.yaml"])["name"], io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


class ChartServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.oci = f"oci://127.0.0.1:{self.server_port}/charts"
        self.pages, self.asked, self._entries = {}, [], {}
        self.authorization, self.down = None, False
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self, files, *, oci=False):
        """Returns the `chart` of a HelmChart."""
        about, content = yaml.safe_load(files["Chart.yaml"]), archive(files)
        name, version, digest = about["name"], about["version"], hashlib.sha256(content).hexdigest()
        entry = {"version": version, "digest": digest, "urls": [f"{name}-{version}.tgz"]}
        self._entries.setdefault(name, {})[version] = entry
        index = {"entries": {key: list(it.values()) for key, it in self._entries.items()}}
        layers = [{"mediaType": _LAYER, "digest": f"sha256:{digest}"}]
        self.pages |= {
            "/index.yaml": yaml.safe_dump(index).encode(),
            f"/{name}-{version}.tgz": content,
            f"/v2/charts/{name}/manifests/{version}": json.dumps({"layers": layers}).encode(),
            f"/v2/charts/{name}/blobs/sha256:{digest}": content,
        }
        return {"repository": self.oci if oci else self.url, "name": name, "version": version}


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        if self.connection.recv(1, 2) == b"\x16":  # MSG_PEEK: a TLS hello gets a plain refusal.
            self.connection.recv(65536)
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def do_GET(self):
        server, page = self.server, self.server.pages.get(self.path)
        server.asked.append(self.path)
        refused = server.authorization not in (None, self.headers["Authorization"])
        status = 503 if server.down else 401 if refused else 200 if page else 404
        self.send_response(status)
        self.send_header("Content-Length", len(page) if status == 200 else 0)
        self.end_headers()
        self.wfile.write(page if status == 200 else b"")

    def log_message(self, *_):
        pass
