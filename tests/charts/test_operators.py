"""`install`, with a chart of our own in the shape of each vendor's."""

import subprocess

import pytest
import yaml

from tests.gpus.cluster import changed, definition, errors
from tests.support import deployment, gpu_node, gpu_pod, manifest
from tests.support.charts import chart, hook, nvidia_chart, under
from tests.support.cluster import unique
from tests.support.manifests import open_crd

DRIVER = {"driver": {"version": "580.126.20"}}


def nvidia(namespace, server, version, policy=DRIVER, **install):
    install = {"chart": {"repository": server.url}, **install}
    return definition(
        "NvidiaGPU", "gpus", namespace, operatorVersion=version, install=install, policy=policy
    )


def test_one_line_and_one_approval_upgrade_the_operator(cluster, server):
    group, kube = f"{unique('gpus')}.example.com", cluster.kube
    added = {"crd": open_crd(group, "v1", "Domain"), "use": manifest(f"{group}/v1", "Domain", "a")}
    server.publish(nvidia_chart("v26.3.3"))
    server.publish(nvidia_chart("v26.7.0", **added))
    kube.apply(gpu_node("gpu-1"))

    assert cluster.start(nvidia(cluster.namespace, server, "v26.3.3"))["holds"] == []
    assert [policy["metadata"]["name"] for policy in kube.list("ClusterPolicy")] == ["gpus"]
    cluster.assert_settled()

    kube.apply(gpu_pod("train", cluster.namespace, "gpu-1"))
    cluster.commit(nvidia(cluster.namespace, server, "v26.7.0"))
    plan = cluster.plan()
    assert (plan["verdict"], plan["impact"]["notAssessed"]) == ("disruptive", [])
    assert [pod["name"] for pod in plan["impact"]["pods"]] == ["train"]
    with cluster.writes() as writes:
        assert len({hold["id"] for hold in cluster.sync(code=None)["holds"]}) == 1
    assert [write for write in writes if write.resource != "secrets"] == []

    with cluster.writes() as writes:
        assert cluster.approve()["holds"] == []
    order = [write.resource for write in writes]
    assert "jobs" not in order
    assert sorted(
        ("clusterpolicies", "deployments", "customresourcedefinitions"), key=order.index
    ) == [
        "customresourcedefinitions",
        "deployments",
        "clusterpolicies",
    ]
    cluster.assert_settled()


@pytest.mark.parametrize(
    ("policy", "codes"), [({}, ["nvidia/install-values"]), ({"enabled": False}, [])]
)
def test_a_value_for_the_charts_own_policy_is_not_silently_lost(cli, repo, server, policy, codes):
    server.publish(nvidia_chart("v26.7.0"))
    values = {"driver": {"enabled": False}, "operator": {"team": "ml"}}
    repo.write({"gpus.yaml": nvidia("gpus", server, "v26.7.0", {"driver": policy}, values=values)})

    found = errors(cli("validate", repo.path, "-o", "json", code=None).json)

    assert [(it["code"], it["path"]) for it in found] == [
        (code, "spec.install.values.driver.enabled") for code in codes
    ]


@pytest.mark.parametrize("form", ["install", "flux"])
def test_a_release_that_the_tables_lack_is_forecast_from_its_chart(cli, repo, server, form):
    def intent(version):
        if form == "install":
            return nvidia("gpus", server, version, {})
        source = {"kind": "HelmRepository", "name": "nvidia"}
        spec = {
            "chart": {"spec": {"chart": "gpu-operator", "version": version, "sourceRef": source}}
        }
        return [
            manifest(
                "source.toolkit.fluxcd.io/v1", *source.values(), "gpus", spec={"url": server.url}
            ),
            manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "gpu-operator", "gpus", spec=spec),
        ]

    server.publish(nvidia_chart("v26.7.0"))
    server.publish(nvidia_chart("v27.1.0", driver="620.10.03"))
    repo.commit({"gpus.yaml": intent("v26.7.0")})
    repo.write({"gpus.yaml": intent("v27.1.0")})
    plan = ("plan", repo.path, "--base", "main", "-o", "json")

    blind = cli(*plan, "--offline", code=1)
    assert ("620.10.03" in blind.out, server.asked) == (False, [])
    assert blind.json["impact"]["notAssessed"]

    seen = cli(*plan, code=1)
    assert ("620.10.03" in seen.out, seen.json["verdict"]) == (True, "disruptive")
    assert seen.json["impact"]["notAssessed"]


def test_amds_operator_is_not_replaced_in_the_middle_of_its_rollout(cluster, server):
    def amd(version):
        operator = deployment(
            "amd-gpu-operator-controller-manager", image=f"rocm/amd-gpu-operator:{version}"
        )
        operator["metadata"]["labels"] = {"control-plane": "controller-manager"}
        own = manifest("amd.com/v1alpha1", "DeviceConfig", "default", spec={})
        check = hook("pre-upgrade-check", "pre-upgrade")
        server.publish(
            chart("gpu-operator-charts", version, operator=operator, own=own, check=check)
        )
        install = {"chart": {"repository": server.url}}
        return definition(
            "AmdGPU", "gpus", cluster.namespace, operatorVersion=version, install=install
        )

    def report(state):
        status = {"nodeModuleStatus": {"gpu-1": {"status": state}}}
        cluster.kube.set_status("DeviceConfig", "gpus", status, cluster.namespace)

    assert ("create", "default") not in changed(cluster.start(amd("v1.5.0")))
    report("Upgrade-In-Progress")
    waiting = cluster.push(amd("v1.5.1"))
    assert (waiting["changes"], waiting["holds"]) == ([], [])
    assert "ended on gpu-1" in waiting["waits"][0]["reason"]

    report("Upgrade-Complete")
    assert len({hold["id"] for hold in cluster.sync(code=None)["holds"]}) == 1
    assert len(cluster.approve()["changes"]) == 2


def test_import_takes_over_the_release_with_its_values(cluster, server, helm):
    files, repo = nvidia_chart("v26.7.0"), cluster.repo
    server.publish(files)
    repo.write(under(".chart", files))
    command = [
        helm,
        "install",
        "gpus",
        repo.path / ".chart",
        "--set",
        "operator.team=ml,gfd.unused=1",
    ]
    command += ["-n", cluster.namespace, "--kubeconfig", cluster.sandbox.kubeconfig]
    subprocess.run(command, check=True, capture_output=True)

    [imported] = yaml.safe_load_all(cluster.text("import", "--install").out)
    install = imported["spec"]["install"]
    assert install == {"releaseName": "gpus", "values": {"operator": {"team": "ml"}}}

    install["chart"] = {"repository": server.url}
    done = cluster.start(imported)
    assert {f["path"].split(".")[0] for it in done["changes"] for f in it["fields"]} == {"metadata"}
    assert (len(done["changes"]), done["holds"]) == (3, [])
