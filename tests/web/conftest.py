"""A real controller that listens on loopback, a Sync of two objects, and a real browser."""

from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from gitopsd.cli.serve import running_controller
from gitopsd.cluster.connection import connect
from tests.support.site import LOOK, ON_CALL, Site


@pytest.fixture
def api(sandbox):
    with closing(connect(str(sandbox.kubeconfig), None)) as connection:
        yield connection


@pytest.fixture
def bare_site(api, sandbox, namespace, repo):
    """No controller serves it."""
    return Site(api, sandbox, namespace, repo)


@pytest.fixture
def site(api, namespace, bare_site):
    site = bare_site
    with running_controller(api, namespace, "127.0.0.1:0", ["gitopsd.example.com"]) as site.url:
        site.wait_until_applied()
        yield site


@pytest.fixture
def viewer(make_user):
    return make_user(LOOK)


@pytest.fixture
def on_call(make_user):
    return make_user(ON_CALL)


# Not for the whole session: Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=10_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A script's error, or anything that the content security policy blocks, fails the test."""
    with browser.new_context() as context:
        context.set_default_timeout(10_000)
        page = context.new_page()
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield page
    assert faults == []
