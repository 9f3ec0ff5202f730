"""What a person does on the page."""

from playwright.sync_api import expect


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def confirm(page, name, reason):
    page.get_by_label("Reason").fill(reason)
    press(page, name)
    expect(page.locator(".notice.good[role=status]")).to_be_visible()


def poll_now(page):
    """As coming back to the tab does, which spares the test the wait for the timer."""
    with page.expect_response(page.url):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
