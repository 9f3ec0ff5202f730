"""Every button, in Chromium, against a real API server and controller."""

from playwright.sync_api import expect

from gitopsd.cli.serve import local_page
from gitopsd.sandbox.fleet import gpu_node, simulated_fleet
from tests.support.browsing import confirm, poll_now, press
from tests.support.manifests import manifest, secret
from tests.support.waiting import eventually

TYPED = '"><script>window.hit=1</script><img src=x onerror=window.hit=1> **b** [a](b) \x1b[31m'
SHOWN = TYPED.replace("\x1b", r"\x1b")


def driver(namespace, version):
    spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": version}}}
    return manifest("gitopsd.io/v1alpha1", "NvidiaGPU", "cluster-policy", namespace, spec=spec)


def test_on_call_suspends_syncs_once_and_resumes(site, page, on_call):
    site.sign_in(page, on_call.token)
    press(page, "Suspend")
    page.get_by_label("12 hours").check()
    confirm(page, "Suspend", "firmware update")

    for path in ("/", "/syncs/prod/drift", "/syncs/prod"):
        page.goto(site.url + path)
        notice = page.locator(".notice", has_text="Suspended")
        for part in (on_call.name, "firmware update", "UTC (in 1"):
            expect(notice).to_contain_text(part)

    press(page, "Extend")
    page.get_by_label("Until resumed").check()
    confirm(page, "Extend", "it takes longer")
    assert site.status.suspension.until is None

    site.fetch(site.commit("once"))
    press(page, "Sync")
    assert site.mode == "safe"
    confirm(page, "Sync now", "")
    assert site.mode == "once"

    site.fetch(site.commit("later"))
    press(page, "Resume")
    confirm(page, "Resume", "done")
    eventually(lambda: site.mode == "later")
    asked = [(spec.action, spec.reason, spec.duration) for spec in site.requests_by(on_call.name)]
    assert asked == [
        ("suspend", "firmware update", "12h"),
        ("suspend", "it takes longer", None),
        ("sync", "", None),
        ("resume", "done", None),
    ]


def test_a_rollback_shows_its_plan_and_then_pins(site, page):
    eventually(lambda: site.status.applied[0].healthy)
    site.apply("broken", "Break it")
    site.sign_in(page, site.token)

    press(page, "Roll back to this")
    expect(page.locator(".old")).to_have_text('"broken"')
    expect(page.locator(".new")).to_have_text('"safe"')
    page.get_by_role("link", name="Cancel").click()
    press(page, "Roll back")
    assert site.mode == "broken"
    confirm(page, "Roll back and pin", "latency")

    assert (site.mode, site.status.pin.commit) == ("safe", site.first)
    expect(page.locator("[data-key=pin]")).to_contain_text("latency")


def test_on_call_sees_what_a_rollback_would_undo_with_or_without_git(site, page, on_call):
    site.apply("slow", "Slow it down")
    site.apply("broken", "Break it")
    site.sign_in(page, on_call.token)

    page.goto(f"{site.url}/syncs/prod/rollback?to={site.first}")
    expect(page.locator(".diff td code")).to_have_text(['"broken"', '"safe"'])

    site.kube.apply(secret("git", site.namespace, username="bot", password="unread"))
    site.configure(source={"secretRef": {"name": "git"}})
    page.reload()

    expect(page.locator("main")).to_contain_text("Not a full plan")
    expect(page.locator(".rows li")).to_contain_text(["Break it", "Slow it down"])
    confirm(page, "Roll back and pin", "latency")
    assert (site.mode, site.status.pin.commit) == ("safe", site.first)


def test_drift_is_shown_side_by_side_and_can_be_acknowledged(site, page, on_call):
    site.configure(policy="apply")
    site.edit_by_hand("hotfix")
    eventually(lambda: site.status.drifted)
    site.sign_in(page, on_call.token, "/syncs/prod/drift")

    expect(page.locator(".diff td code")).to_have_text(['"safe"', '"hotfix"'])
    for part in ("settings.yaml:", "kubectl-edit"):
        expect(page.locator(".diff")).to_contain_text(part)
    expect(page.locator(".lane rect")).to_have_count(1)
    press(page, "Acknowledge")
    confirm(page, "Acknowledge", "incident 12")

    page.goto(f"{site.url}/syncs/prod/objects")
    page.get_by_role("searchbox").fill("other")
    press(page, "Filter")
    expect(page.locator(".rows li")).to_contain_text(["Healthy"])
    press(page, "Ack")
    confirm(page, "Acknowledge", "about to edit")
    acks = {ack.object.name: (ack.by, ack.reason) for ack in site.status.acks}
    assert acks == {
        "settings": (on_call.name, "incident 12"),
        "other": (on_call.name, "about to edit"),
    }


def test_a_held_driver_shows_the_fleet_and_only_what_was_read_is_approved(gpu_crds, site, page):
    def push(version):
        site.repo.commit({"gpu.yaml": driver(site.namespace, version)})
        site.wait_until_applied()

    def running():
        return site.kube.get("ClusterPolicy", "cluster-policy")["spec"]["driver"]["version"]

    others = [gpu_node("amd-1", vendor="amd"), gpu_node("cpu-1", gpus=0)]
    site.kube.apply_all([*simulated_fleet(3, 2, site.namespace), *others])
    push("580.82.07")
    push("580.95.05")
    site.sign_in(page, site.token, "/syncs/prod/sync")
    expect(page.locator(".notice", has_text="Stays held")).to_contain_text("580.95.05")
    expect(page.locator(".diff, .node")).to_have_count(0)
    page.get_by_role("link", name="Review").click()

    expect(page.locator(".diff td code")).to_have_text(['"580.82.07"', '"580.95.05"'])
    expect(page.locator(".node .fate")).to_have_text(
        ["Stops 1 pod", "Stops 1 pod", "Affected", "Not affected"]
    )
    page.get_by_label("Reason").fill("half typ")
    poll_now(page)
    page.keyboard.type("ed")
    expect(page.get_by_label("Reason")).to_have_value("half typed")

    push("580.105.08")
    poll_now(page)
    expect(page.get_by_role("alert")).to_contain_text("What is held has changed")
    expect(page.get_by_role("button", name="Approve and apply")).to_be_disabled()
    press(page, "Reload")
    assert running() == "580.82.07"
    page.get_by_label("Reason").fill("window agreed")
    press(page, "Approve and apply")
    assert running() == "580.105.08"


def test_a_viewer_can_look_but_not_act(site, page, viewer):
    site.apply("second")
    site.sign_in(page, viewer.token)

    for tab in ("Holds", "Drift", "Objects", "History", "Overview"):
        page.get_by_role("navigation").get_by_role("link", name=tab).click()
        expect(page.locator("[aria-current=page]")).to_have_text(tab)
        assert set(page.locator("main button:enabled").all_inner_texts()) <= {"Filter"}
    expect(page.locator("main button:disabled")).to_have_count(4)

    page.goto(f"{site.url}/syncs/prod/suspend")
    page.evaluate("document.querySelectorAll(':disabled').forEach(one => one.disabled = false)")
    page.get_by_label("Reason").fill("not mine to do")
    press(page, "Suspend")
    expect(page.get_by_role("heading")).to_have_text("Not allowed")
    assert site.status.suspension is None

    press(page, "Sign out")
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    assert page.context.cookies() == []


def test_what_people_typed_stays_text_on_every_page_even_on_a_phone(site, page):
    site.apply(TYPED, TYPED)
    suspended = site.ask("POST", "/syncs/prod/suspend", site.token, json={"reason": TYPED}).json()
    site.edit_by_hand(f"{TYPED}\n{'long' * 100}")
    eventually(lambda: site.status.drifted)
    page.set_viewport_size({"width": 360, "height": 740})
    site.sign_in(page, site.token)
    tabs = ("", "/drift", "/objects", "/holds", "/history", f"/history/{suspended['name']}")
    questions = ("/sync", "/resume", f"/rollback?to={site.first}", f"/ack?object={TYPED}")

    for path in ("/", *(f"/syncs/prod{rest}" for rest in tabs + questions)):
        assert page.goto(site.url + path).status == 200, path
        expect(page.locator(".notice q").first).to_have_text(SHOWN)
        assert "\x1b" not in page.content()
        assert page.locator("main script, main img").count() == 0
        assert page.evaluate("[window.hit, document.documentElement.scrollWidth]") == [None, 360]


def test_without_a_controller_the_local_page_says_so_and_does_the_work(bare_site, api, page):
    with local_page(api, bare_site.namespace) as link:
        page.goto(link)
        page.get_by_role("link", name="prod").click()
        expect(page.locator("main")).to_contain_text("No controller serves this Sync")
        press(page, "Sync")
        confirm(page, "Sync now", "")
        assert bare_site.mode == "safe"

        bare_site.edit_by_hand("hotfix")
        page.get_by_role("navigation").get_by_role("link", name="Drift").click()
        expect(page.locator(".diff td code")).to_have_text(['"safe"', '"hotfix"'])


def test_the_local_page_updates_itself_keeps_the_focus_and_says_when_it_is_stale(site, api, page):
    with local_page(api, site.namespace) as link:
        page.goto(link)
        page.get_by_role("link", name="prod").press("Enter")
        suspend = page.get_by_role("button", name="Suspend")
        suspend.focus()

        site.commit("new", "Arrives by itself")

        expect(page.get_by_role("button", name="Roll back", exact=True)).to_be_visible()
        expect(page.locator("main")).to_contain_text("Arrives by itself")
        expect(suspend).to_be_focused()
        expect(page.get_by_role("alert")).to_be_hidden()

    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("alert")).to_contain_text("Out of date")
