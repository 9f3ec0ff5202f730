"""What you saw is what runs: one person reads a page, and another acts before the click."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from gitopsd.model.clock import now
from tests.support.browsing import confirm, poll_now, press
from tests.support.manifests import manifest
from tests.support.waiting import eventually


@pytest.fixture
def other(browser, site):
    """A second browser, signed in as the admin."""
    with browser.new_context() as context:
        page = context.new_page()
        site.sign_in(page, site.token)
        yield page


def refused(page, button, cause):
    press(page, button)
    expect(page.get_by_role("alert")).to_contain_text(cause)


def test_a_sync_applies_only_the_commit_and_undoes_only_the_edits_shown(site, page, on_call):
    def push(mode):
        commit = site.commit(mode)
        eventually(lambda: site.status.fetched.id == commit)

    site.configure(policy="manual")
    push("read")
    site.sign_in(page, on_call.token, "/syncs/prod/sync")
    expect(page.locator(".diff td code")).to_have_text(['"safe"', '"read"'])
    page.get_by_label("Reason").fill("release")

    site.commit("unread")
    refused(page, "Sync now", "Git has moved on")
    expect(page.locator(".diff td code")).to_have_text(['"safe"', '"unread"'])
    expect(page.get_by_label("Reason")).to_have_value("release")

    site.edit_by_hand("hotfix")
    refused(page, "Sync now", "has a hand edit that was not shown")
    assert site.mode == "hotfix"
    expect(page.locator("main")).to_contain_text("This undoes hand edits")
    expect(page.locator("main")).not_to_contain_text("Stays held")
    confirm(page, "Sync now", "release")
    assert site.mode == "unread"


def test_a_stale_form_ends_nobodys_suspension_or_ack(site, page, other, on_call):
    site.sign_in(page, on_call.token, "/syncs/prod/suspend")
    press(other, "Suspend")
    other.get_by_label("3 days").check()
    confirm(other, "Suspend", "firmware update")

    page.get_by_label("Reason").fill("paged")
    refused(page, "Suspend", "is now suspended by admin (firmware update)")
    confirm(page, "Extend", "paged")
    suspension = site.status.suspension
    assert suspension.until - now() > timedelta(days=3, hours=1)
    assert suspension.reason == f"firmware update; extended by {on_call.name}: paged"

    press(page, "Resume")
    site.ask("POST", "/syncs/prod/suspend", site.token, json={"reason": "a new incident"})
    refused(page, "Resume", "a new incident")
    assert site.status.suspension.reason == "a new incident"
    confirm(page, "Resume", "")

    for person in (page, other):
        person.goto(f"{site.url}/syncs/prod/ack?object=cm/settings")
    expect(page.locator("main")).to_contain_text("Then a hand edit of it is undone at once")
    confirm(other, "Acknowledge", "incident 12")
    site.edit_by_hand("hotfix")
    page.get_by_label("Reason").fill("mine")
    refused(page, "Acknowledge", "is now acknowledged by admin (incident 12)")
    press(other, "End")
    assert site.mode == "hotfix"
    confirm(other, "End the ack", "")
    eventually(lambda: site.mode == "safe")


def test_no_button_slides_under_the_pointer_and_a_stale_rollback_is_refused(
    site, page, other, on_call
):
    def claim(name):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return manifest("v1", "PersistentVolumeClaim", name, site.namespace, spec=spec)

    site.repo.commit({f"{name}.yaml": claim(name) for name in "ab"})
    with_claims = site.apply("kept")
    site.repo.commit({"a.yaml": None, "b.yaml": None}, "Drop the claims")
    site.apply("last", "An innocent commit")
    site.sign_in(page, on_call.token, "/syncs/prod/holds")
    expect(page.locator("section.card header")).to_contain_text(["Drop the claims"] * 2)
    rollback = page.context.new_page()
    rollback.goto(f"{site.url}/syncs/prod/rollback?to={with_claims}")
    expect(rollback.locator(".change h3")).to_have_count(1)

    other.goto(f"{site.url}/syncs/prod/holds")
    with other.expect_navigation():
        other.get_by_role("button", name="Approve and apply").first.click()
    site.kube.patch(
        "PersistentVolumeClaim", "a", {"metadata": {"finalizers": None}}, site.namespace
    )
    eventually(lambda: site.status.objects == 3)

    page.bring_to_front()
    poll_now(page)
    expect(page.get_by_role("alert")).to_contain_text("What is held has changed")
    expect(page.locator("form.action button:disabled")).to_have_count(2)
    rollback.get_by_label("Reason").fill("incident")
    refused(rollback, "Roll back and pin", "more has been applied")
    assert site.status.pin is None
    expect(rollback.locator(".change h3")).to_contain_text(["Update", "Create"])
