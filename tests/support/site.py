"""The Sync `prod`, and the server that shows it."""

import urllib3

from gitopsd.reconcile.client import Client
from gitopsd.reconcile.install import init
from tests.support.cluster import rule
from tests.support.manifests import config_map
from tests.support.waiting import eventually

LOOK = [
    rule("gitopsd.io", "syncs,inventories,operations,drifts", "get,list,watch"),
    rule("coordination.k8s.io", "leases", "get,list,watch"),
]
ON_CALL = [*LOOK, rule("gitopsd.io", "operations", "create")]


class Site:
    url = ""

    def __init__(self, api, sandbox, namespace, repo):
        self.kube, self.namespace, self.repo = sandbox.kube, namespace, repo
        self.token, self.kubeconfig = sandbox.tokens["admin"], sandbox.kubeconfig
        self.client = Client(api, namespace)
        repo.write({"other.yaml": config_map("other", namespace, size="1")})
        self.first = self.commit("safe", "Start")
        init(api, namespace, "prod", {"source": {"url": repo.url}, "interval": "1s"}, {})

    @property
    def status(self):
        return self.client.sync("prod").status

    @property
    def mode(self):
        return self.kube.get("ConfigMap", "settings", self.namespace)["data"]["mode"]

    def configure(self, **spec):
        generation = self.kube.patch("Sync", "prod", {"spec": spec}, self.namespace)["metadata"]
        seen = generation["generation"]
        eventually(lambda: self.status.observed_generation == seen, "the new spec to be seen")

    def commit(self, mode, message="Update"):
        settings = config_map("settings", self.namespace, mode=mode)
        return self.repo.commit({"settings.yaml": settings}, message)

    def apply(self, mode, message="Update"):
        commit = self.commit(mode, message)
        self.wait_until_applied()
        return commit

    def fetch(self, commit):
        eventually(lambda: self.status.fetched.id == commit, "the tip to be fetched")

    def wait_until_applied(self):
        tip = self.repo.git("rev-parse", "HEAD")
        eventually(lambda: self.status.revision == tip, "the tip to be applied")

    def edit_by_hand(self, mode):
        patch = {"data": {"mode": mode}}
        self.kube.patch("ConfigMap", "settings", patch, self.namespace, manager="kubectl-edit")

    def requests_by(self, user):
        operations = self.client.history(self.client.sync("prod"))
        specs = (one.spec for one in reversed(operations))
        return [spec for spec in specs if spec.by == user and not spec.automatic]

    def ask(self, method, path, token=None, headers=None, **options):
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        return fetch(method, self.url + path, bearer | (headers or {}), **options)

    def metrics(self):
        return self.ask("GET", "/metrics").data.decode()

    def sign_in(self, page, token, path="/syncs/prod"):
        page.goto(self.url + path)
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")


def fetch(method, url, headers=None, **options):
    with urllib3.PoolManager(retries=False, timeout=60) as pool:
        return pool.request(method, url, headers=headers, **options)


def code_of(response):
    return response.status, response.json()["findings"][0]["code"]
