"""What the page shows is true, also of long values and a large fleet."""

from playwright.sync_api import expect

from gitopsd.model.objects import API_VERSION
from gitopsd.sandbox.operator import SimulatedOperator
from tests.support import config_map, deployment, eventually, gpu_node, gpu_pod, manifest
from tests.support.browsing import confirm, press


def look(site, page, path):
    page.goto(f"{site.url}/syncs/prod{path}")
    return page.locator("main")


def gpus(site, version):
    spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": version}}}
    return {"gpus.yaml": manifest(API_VERSION, "NvidiaGPU", "gpus", site.namespace, spec=spec)}


def push(site, files, message="Update"):
    commit = site.repo.commit(files, message)
    eventually(lambda: site.status.revision == commit, "the commit")
    return commit


def episodes(site):
    return site.client.drift_history(site.client.sync("prod"))


def test_each_round_of_an_edit_deep_in_a_long_text_shows_where_it_differs(site, page, on_call):
    text = "".join(f"line {n} of the settings\n" for n in range(200))
    site.apply(text)
    for word in ("first", "second"):
        site.edit_by_hand(text.replace("line 150 ", f"{word} edit "))
        eventually(lambda: site.mode == text and episodes(site)[0].state == "healed")
    site.sign_in(page, on_call.token)

    drift = look(site, page, "/drift")
    for part in ("line 150 of", "first edit of", "second edit of"):
        expect(drift).to_contain_text(part)
    look(site, page, "/history").locator("li a.strong").first.click()
    expect(page.locator("code.old")).to_have_text("second edit of the settings")
    expect(page.locator("code.new")).to_have_text("line 150 of the settings")


def test_on_call_gets_whole_counts_of_a_hold_on_a_large_fleet(gpu_crds, site, page, on_call):
    nodes = [gpu_node(f"gpu-{n}") for n in range(1, 201)]
    jobs = [gpu_pod(f"job-{n}", site.namespace, f"gpu-{n % 141 + 1}") for n in range(549)]
    site.kube.apply_all([*nodes, *jobs])
    push(site, gpus(site, "580.82.07"))
    bump = push(site, gpus(site, "595.91.07"), "Bump the driver")
    site.sign_in(page, on_call.token)
    expect(page.locator(".tiles")).to_contain_text("Not applied yet")
    site.apply("later", "Change something else")

    expect(page.locator(f"[data-key='{bump}']")).to_contain_text("held")
    holds = look(site, page, "/holds")
    expect(holds.locator("header").first).to_contain_text("Bump the driver")
    expect(holds.locator(".legend")).to_contain_text("141 losing")
    expect(holds.locator(".sums")).to_contain_text(f"{site.namespace} 549", use_inner_text=True)
    expect(holds).to_contain_text("And 449 more pods")
    expect(look(site, page, "/holds?all=1").locator("[data-key=pods] li")).to_have_count(549)
    names = look(site, page, f"/fleet?hold={site.status.holds[0].id}").locator(".machine .strong")
    assert names.all_inner_texts()[:11] == [f"gpu-{n}" for n in range(1, 12)]

    site.repo.commit({"broken.yaml": "apiVersion: v1\nkind: ["})
    eventually(lambda: not site.status.ready and site.status.findings)
    expect(look(site, page, "/holds")).to_contain_text("goes from 580.82.07 to 595.91.07")


def test_every_change_field_and_drifted_object_can_be_reached(site, page, on_call):
    def maps(value):
        wide = config_map("wide", site.namespace, **{f"k{n}": value for n in range(120)})
        return [wide, *(config_map(f"cfg-{n}", site.namespace, a=value) for n in range(60))]

    push(site, {"maps.yaml": maps("old")})
    push(site, {"maps.yaml": maps("new")}, "Renew them all")
    site.configure(policy="apply")
    site.kube.apply_all(maps("edited")[1:-1], manager="kubectl-edit")
    site.kube.delete("ConfigMap", "cfg-59", site.namespace)
    eventually(lambda: site.status.drifted == 60)
    site.sign_in(page, on_call.token)

    [made] = (o for o in site.client.history(site.client.sync("prod")) if "Renew" in str(o.status))
    operation = look(site, page, f"/history/{made.metadata.name}?all=1")
    expect(operation.locator("code.new")).to_have_count(180)
    expect(look(site, page, "/drift?page=2")).to_contain_text("51 to 60 of 60")
    deleted = look(site, page, "/drift?q=cfg-59")
    expect(deleted.locator("code.old")).to_contain_text(["new"])
    found = look(site, page, f"/objects?q=ConfigMap {site.namespace}/cfg-59")
    expect(found).to_contain_text("Deleted")
    expect(found).not_to_contain_text("Progressing")


def test_an_added_variable_stays_drift_under_a_held_commit(site, page, on_call):
    def web(image, *names):
        env = [{"name": name, "value": "1"} for name in names]
        return deployment("web", site.namespace, image=image, env=env)

    push(site, {"web.yaml": web("web:1", "A")})
    site.configure(policy="apply")
    site.kube.apply(web("web:hand", "DEBUG", "A"), manager="kubectl-edit")
    push(site, {"web.yaml": web("web:2", "B", "A")})
    site.sign_in(page, on_call.token)

    assert site.status.holds
    expect(look(site, page, "/drift")).to_contain_text("DEBUG")


def test_history_keeps_a_commits_author_and_an_unhealthy_sync_its_cause(
    site, page, on_call, monkeypatch
):
    monkeypatch.setattr("gitopsd.reconcile.sync.commits._COMMITS_KEPT", 1)
    site.apply("old", "The oldest subject")
    push(site, {"web.yaml": deployment("web-app", site.namespace)})
    site.apply("newest")
    stalled = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    status = {"observedGeneration": 1, "conditions": [stalled | {"message": "it timed out"}]}
    site.kube.set_status("Deployment", "web-app", status, site.namespace)
    eventually(lambda: site.status.health == "failed")

    site.sign_in(page, on_call.token, "/")
    expect(page.locator("[data-key=cause]")).to_contain_text(f"{site.namespace}/web-app")
    first = look(site, page, "/history").locator("li", has_text="Start")
    expect(first).to_contain_text("commit by")
    expect(page.locator("main")).to_contain_text("The oldest subject")


def test_a_cordoned_amd_node_is_hit_later_and_its_name_stays_as_it_is(gpu_crds, site, page):
    def amd(version):
        driver = {"version": version, "image": "r.example.com/amd", "upgradePolicy": {}}
        driver["upgradePolicy"] = {"enable": True}
        spec = {"operatorVersion": "v1.5.1", "config": {"driver": driver}}
        return {"amd.yaml": manifest(API_VERSION, "AmdGPU", "amd", site.namespace, spec=spec)}

    site.kube.apply_all(gpu_node(name, vendor="amd") for name in ("mi-1", "mi-2"))
    site.kube.patch("Node", "mi-2", {"spec": {"unschedulable": True}})
    push(site, amd("6.4.1"))
    push(site, amd("6.4.2"))
    site.sign_in(page, site.token)

    card = look(site, page, "/holds").locator("[data-key='mi-2']")
    expect(card).not_to_contain_text("ot affected")
    expect(card.locator(".strong")).to_have_text("mi-2", use_inner_text=True)


def test_the_review_offers_each_way_out(site, page):
    site.configure(policy="apply")
    site.edit_by_hand("<b>fast</b>")
    eventually(lambda: site.status.drifted)
    site.sign_in(page, site.token, "/")
    page.get_by_role("link", name="Review drift").click()
    expect(page.locator("section code")).to_have_text('data.mode: "safe" → "<b>fast</b>"')

    def download(name):
        with page.expect_download() as started:
            page.get_by_role("link", name=name).click()
        return started.value.path()

    assert "open,ConfigMap,settings" in download("CSV").read_text()
    site.repo.git("apply", str(download("Patch")))
    assert "<b>fast</b>" in (site.repo.path / "settings.yaml").read_text()
    press(page, "Heal")
    confirm(page, "Heal", "")
    eventually(lambda: site.mode == "safe")


def test_a_rollout_is_planned_followed_and_steered(gpu_crds, site, page, on_call):
    site.kube.apply_all([gpu_node("n1"), gpu_pod("train", site.namespace, "n1")])
    push(site, gpus(site, "580.82.07"))
    settings = manifest(API_VERSION, "Cluster", "prod", spec={"rollout": {"soak": "0s"}})
    with SimulatedOperator(site.kube, site.namespace):
        push(site, gpus(site, "595.91.07") | {"cluster.yaml": settings})
        site.sign_in(page, on_call.token)
        expect(look(site, page, "/holds")).to_contain_text("It waits for 1 running job")
        confirm(page, "Approve and apply", "")
        eventually(lambda: site.status.rollout.nodes[0].waiting_for)

        expect(look(site, page, "/rollout")).to_contain_text(f"Waits for {site.namespace}/train")
        press(page, "Evict")
        expect(page.locator(".names")).to_have_text(f"{site.namespace}/train")
        confirm(page, "Evict the jobs of n1", "it has a checkpoint")
        eventually(lambda: site.status.rollout.clean, "the rollout", 60)

    order = site.requests_by(on_call.name)[-1]
    assert (order.action, order.node, order.reason) == (
        "rollout-evict",
        "n1",
        "it has a checkpoint",
    )
