"""Signing in as in production: an OIDC token, a TLS proxy, and two replicas behind it."""

import base64
import json
import ssl
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import pytest
from playwright.sync_api import expect

from gitopsd.cli.serve import running_controller
from gitopsd.cluster.connection import connect
from gitopsd.sandbox.control_plane import Sandbox
from tests.support.browsing import confirm, press
from tests.support.cluster import grant
from tests.support.site import ON_CALL, Site, fetch
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster


def openssl(*arguments, given=None):
    words = ["openssl", *map(str, arguments)]
    return subprocess.run(words, input=given, capture_output=True, check=True).stdout


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Keys:
    """One RSA key, for TLS on loopback and for signing tokens."""

    def __init__(self, folder):
        self.key, self.certificate = folder / "key.pem", folder / "certificate.pem"
        files = ("-keyout", self.key, "-out", self.certificate)
        names = ("-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1")
        openssl("req", "-x509", "-nodes", "-newkey", "rsa:2048", "-days", "2", *files, *names)
        modulus = openssl("rsa", "-in", self.key, "-noout", "-modulus").decode().split("=")[1]
        self.public = {"kty": "RSA", "kid": "1", "e": "AQAB", "n": encoded(bytes.fromhex(modulus))}

    def token(self, **claims):
        parts = ({"alg": "RS256", "kid": "1"}, claims)
        signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
        signature = openssl("dgst", "-sha256", "-sign", self.key, given=signed.encode())
        return f"{signed}.{encoded(signature)}"

    @contextmanager
    def serving(self, answer):
        """`answer` takes the request and gives the status, headers and body."""

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = answer(self)
                self.send_response_only(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

            def do_POST(self):
                self.do_GET()

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield f"https://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


def issuer_of(keys):
    def answer(request):
        url = f"https://{request.headers['Host']}"
        document = {"issuer": url, "jwks_uri": f"{url}/keys", "keys": [keys.public]}
        return 200, [("Content-Type", "application/json")], json.dumps(document).encode()

    return keys.serving(answer)


def proxy_to(keys, replicas, served):
    turns = cycle(replicas)

    def answer(request):
        replica = next(turns)
        served[replica] += 1
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        headers = {**request.headers, "X-Forwarded-Proto": "https"}
        response = fetch(request.command, replica + request.path, headers, body=body or None)
        return response.status, response.headers.items(), response.data

    return keys.serving(answer)


def test_an_oidc_user_works_through_two_replicas_and_keeps_a_form_when_the_token_expires(
    browser, tmp_path, repo
):
    keys, served = Keys(tmp_path), Counter()
    with ExitStack() as stack:
        issuer = stack.enter_context(issuer_of(keys))
        oidc = {
            "issuer-url": issuer,
            "client-id": "gitopsd",
            "ca-file": keys.certificate,
            "username-prefix": "oidc:",
        }
        # An API server takes its issuer at the start, so the shared one cannot serve here.
        sandbox = stack.enter_context(Sandbox(flags=[f"--oidc-{k}={v}" for k, v in oidc.items()]))
        api = stack.enter_context(closing(connect(str(sandbox.kubeconfig), None)))
        site = Site(api, sandbox, "default", repo)
        grant(sandbox.kube, "oidc:on-call", ON_CALL, "default")
        replicas = [
            stack.enter_context(running_controller(api, "default", "127.0.0.1:0")) for _ in range(2)
        ]
        site.url = stack.enter_context(proxy_to(keys, replicas, served))
        page = stack.enter_context(browser.new_context(ignore_https_errors=True)).new_page()

        def token(user, seconds=3600):
            # So many groups that it takes both cookies.
            groups = [f"research-team-{number}" for number in range(200)]
            expiry = int(time.time()) + seconds
            return keys.token(iss=issuer, aud="gitopsd", sub=user, exp=expiry, groups=groups)

        def enter(text):
            page.get_by_label("Token").fill(text)
            press(page, "Sign in")

        valid = token("on-call")
        bearer = {"Authorization": f"Bearer {valid}"}
        eventually(lambda: fetch("GET", replicas[0], bearer).status == 200, "the issuer's keys")
        site.wait_until_applied()

        assert page.goto(f"{site.url}/sign-in?next=/syncs/prod").status == 200
        enter(token("stranger"))
        expect(page.get_by_role("heading")).to_have_text("Not allowed")
        with page.expect_navigation():
            page.get_by_role("link", name="Back").click()
        expect(page.get_by_role("link", name="Back")).to_have_count(0)
        page.get_by_role("link", name="Sign in as someone else").click()
        enter(valid)
        cookies = page.context.cookies()
        assert [(one["secure"], one["httpOnly"]) for one in cookies] == [(True, True)] * 2

        page.get_by_role("link", name="prod").click()
        press(page, "Suspend")
        page.get_by_label("Reason").fill("rack 7 ~ 50% & rising")
        page.get_by_label("Until resumed").check()
        expired = token("on-call", seconds=-60)
        parts = {"gitopsd-token": expired[:3800], "gitopsd-token-rest": expired[3800:]}
        page.context.add_cookies([{**one, "value": parts[one["name"]]} for one in cookies])
        press(page, "Suspend")

        expect(page.locator("main")).to_contain_text("Nothing was done")
        enter(valid)
        expect(page.get_by_label("Reason")).to_have_value("rack 7 ~ 50% & rising")
        expect(page.get_by_label("Until resumed")).to_be_checked()
        assert site.status.suspension is None
        confirm(page, "Suspend", "rack 7")
        assert (site.status.suspension.by, site.status.suspension.until) == ("oidc:on-call", None)
        assert set(served) == set(replicas)
