"""Who gets in, from where, and with how much."""

from urllib.parse import urlencode

import pytest

from gitopsd.cli.serve import local_page, running_controller
from gitopsd.web.guards.limits import FORM_BYTES, RateLimit
from gitopsd.web.guards.refusals import Refusal
from gitopsd.web.routes import ROUTES
from tests.support.site import code_of, fetch

JSON = {"Accept": "application/json"}


def sign_in(site, token, headers=None, **form):
    return site.ask("POST", "/sign-in", headers=headers, body=urlencode({"token": token, **form}))


def cookies_of(response):
    pairs = (line.partition(";")[0] for line in response.headers.getlist("Set-Cookie"))
    return {"Cookie": "; ".join(pairs), **JSON}


def test_every_route_needs_a_token_and_never_borrows_the_controllers(site, make_user):
    powerless = make_user()

    for route in ROUTES:
        path = route.path.format(name="prod", operation="any")
        assert code_of(site.ask(route.method, path, headers=JSON)) == (401, "web/signed-out")
        assert code_of(site.ask(route.method, path, powerless.token)) == (403, "cluster/forbidden")
    for token in ("long-gone", "naïve", "x" * 8000):
        refused = sign_in(site, token)
        assert (refused.status, refused.headers.get("Set-Cookie")) == (401, None)
        assert token not in refused.data.decode()


def test_a_session_is_guarded_and_works_on_another_replica(site, api, viewer):
    wrapped = f"{viewer.token[:70]}\r\n{viewer.token[70:]}\n"
    plain = sign_in(site, wrapped, next="/syncs/prod/drift?since=7d")
    host = "gitopsd.example.com"
    behind_tls = sign_in(site, viewer.token, {"Host": host, "Origin": f"https://{host}"})

    assert plain.headers["Location"] == "/syncs/prod/drift?since=7d"
    cookie = plain.headers.getlist("Set-Cookie")[0]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "Secure" in cookie) == (1, 1, 0)
    assert "Secure" in behind_tls.headers.getlist("Set-Cookie")[0]
    for elsewhere in ("//example.com", "/\\example.com", "https://example.com", "/\r\nX: y"):
        assert sign_in(site, viewer.token, next=elsewhere).headers["Location"] == "/"
    with running_controller(api, site.namespace, "127.0.0.1:0") as replica:
        assert fetch("GET", replica, cookies_of(plain)).json()["syncs"][0]["name"] == "prod"


def test_other_hosts_and_origins_are_refused_but_probes_are_not(site):
    def suspend(headers):
        return site.ask("POST", "/syncs/prod/suspend", site.token, headers, json={"reason": "x"})

    assert code_of(suspend({"Host": "other.example.com"})) == (421, "web/unknown-host")
    for headers in (
        {"Origin": "https://other.example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ):
        assert code_of(suspend(headers)) == (403, "web/other-origin")
    assert site.status.suspension is None

    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    followed = site.ask("GET", "/", site.token, link)
    assert followed.status == 200
    assert "default-src 'none'" in followed.headers["Content-Security-Policy"]
    assert site.ask("GET", "/", site.token, link | {"Sec-Fetch-Dest": "iframe"}).status == 403
    for path in ("/healthz", "/readyz", "/metrics"):
        assert site.ask("GET", path, headers={"Host": "10.0.0.7:8080"}).status == 200


def test_the_link_of_ui_lets_one_browser_in(site, api):
    with local_page(api, site.namespace) as link:
        base = link.partition("/enter")[0]
        assert code_of(fetch("GET", base, JSON)) == (401, "web/signed-out")
        assert code_of(fetch("GET", f"{link}x", JSON)) == (401, "web/used-link")

        cookies = cookies_of(fetch("GET", link))

        assert fetch("GET", base, cookies).json()["syncs"][0]["name"] == "prod"
        assert code_of(fetch("GET", link, JSON)) == (401, "web/used-link")
        assert fetch("GET", link, cookies).status == 303


def test_too_much_or_too_often_is_refused(site):
    body = b"reason=" + b"x" * FORM_BYTES
    for sent in (body, iter([body])):
        refused = site.ask("POST", "/syncs/prod/suspend", site.token, body=sent)
        assert code_of(refused) == (413, "web/too-large")

    assert site.ask("GET", "/", site.token).status == 200
    attempts = (site.ask("GET", "/", f"mistyped-{n}") for n in range(200))
    limited = next(response for response in attempts if response.status != 401)
    assert code_of(limited) == (429, "web/too-many-requests")
    assert limited.headers["Retry-After"] == "1"
    assert site.ask("GET", "/", site.token).status == 200


def test_one_callers_rate_costs_another_nothing():
    limit = RateLimit("requests", per_second=0, burst=2)
    limit.spend("one")
    limit.spend("one")

    with pytest.raises(Refusal, match="Too many requests"):
        limit.spend("one")
    limit.spend("other")
