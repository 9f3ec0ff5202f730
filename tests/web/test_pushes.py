"""The three webhook formats, as their hosts send them."""

import base64
import gc
import hmac
import json
import time
from urllib.parse import urlencode

import pytest

from gitopsd.model.resources import Source
from gitopsd.web.guards.refusals import Refusal
from gitopsd.web.pushes import Delivery

KEY = b"k" * 32
TOKEN = b"whsec_" + base64.b64encode(KEY)
HTTPS, SSH = "https://git.example.com/gpu/config.git", "git@git.example.com:gpu/config.git"


def payload(ref, holder="repository", keys=("clone_url", "ssh_url")):
    repository = {keys[0]: HTTPS, keys[1]: SSH, "default_branch": "main", "description": "a+b é"}
    return json.dumps({"ref": ref, holder: repository}, ensure_ascii=False).encode()


def as_form(body):
    return urlencode({"payload": body}).encode()


def mac(body):
    return hmac.digest(TOKEN, body, "sha256").hex()


def github(ref, wrap=bytes):
    body = wrap(payload(ref))
    return Delivery({"x-github-event": "push", "x-hub-signature-256": f"sha256={mac(body)}"}, body)


def gitea(ref, wrap=bytes):
    headers = {**github(ref).headers, "x-gitea-event": "push"}
    return Delivery({**headers, "x-gitea-signature": mac(payload(ref))}, wrap(payload(ref)))


def gitlab(ref):
    event = "Tag Push Hook" if "/tags/" in ref else "Push Hook"
    body = payload(ref, "project", ("git_http_url", "git_ssh_url"))
    return Delivery({"x-gitlab-event": event, "x-gitlab-token": TOKEN.decode()}, body)


def gitlab_system(ref, event_name="push"):
    plain = gitlab(ref)
    body = json.dumps({**json.loads(plain.body), "event_name": event_name}).encode()
    return Delivery({**plain.headers, "x-gitlab-event": "System Hook"}, body)


def gitlab_signed(ref, age=0):
    plain, sent = gitlab(ref), str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(KEY, f"7.{sent}.".encode() + plain.body, "sha256"))
    headers = {
        "x-gitlab-event": plain.headers["x-gitlab-event"],
        "webhook-id": "7",
        "webhook-timestamp": sent,
        "webhook-signature": f"v1,b2xkZXI= v1,{signature.decode()}",
    }
    return Delivery(headers, plain.body)


SIGNING = {
    "github": github,
    "github form": lambda ref: github(ref, as_form),
    "gitea": gitea,
    "gitea form": lambda ref: gitea(ref, as_form),
    "gitlab signed": gitlab_signed,
}
HOSTS = {**SIGNING, "gitlab": gitlab, "gitlab system": gitlab_system}


@pytest.mark.parametrize("host", HOSTS)
def test_a_push_moves_the_syncs_that_follow_its_repository_and_ref(host):
    def moves(pushed, url=HTTPS, ref=""):
        return HOSTS[host](pushed).push().moves(Source(url=url, ref=ref))

    assert moves("refs/heads/main")
    assert moves("refs/heads/main", "ssh://git@git.example.com/gpu/config", "main")
    assert moves("refs/heads/main", "http://git-http.git.svc:3000/gpu/config.git", "HEAD")
    assert moves("refs/tags/v1", ref="v1")
    assert not moves("refs/tags/main")
    assert not moves("refs/heads/feature/main")
    assert not moves("refs/heads/main", ref="prod")
    assert not moves("refs/heads/main", "https://git.example.com/gpu/other.git")


@pytest.mark.parametrize("host", HOSTS)
def test_only_the_right_token_verifies(host):
    delivery = HOSTS[host]("refs/heads/main")

    assert delivery.signed_with(TOKEN)
    assert not delivery.signed_with(b"whsec_" + base64.b64encode(b"o" * 32))
    assert not Delivery(dict.fromkeys(delivery.headers, "é"), delivery.body).signed_with(TOKEN)
    assert not Delivery({}, delivery.body).signed_with(TOKEN)


@pytest.mark.parametrize("host", SIGNING)
def test_a_changed_body_does_not_verify(host):
    delivery = SIGNING[host]("refs/heads/main")

    assert not Delivery(delivery.headers, delivery.body + b" ").signed_with(TOKEN)


def test_another_event_of_a_gitlab_instance_is_no_push():
    assert gitlab_system("", "project_create").push() is None


def test_githubs_published_example_verifies():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    delivery = Delivery({"x-hub-signature-256": signature}, b"Hello, World!")

    assert delivery.signed_with(b"It's a Secret to Everybody")


def test_an_old_gitlab_signature_does_not_verify():
    assert not gitlab_signed("refs/heads/main", age=3600).signed_with(TOKEN)


@pytest.mark.parametrize("body", [b"", b"\xff", b"[" * 5000, b'{"ref": 1, "repository": []}'])
def test_a_push_that_is_not_one_is_refused(body):
    gc.collect()  # Other tests' finalizers would fail if they ran at the recursion limit.

    with pytest.raises(Refusal, match="not a push event"):
        Delivery({"x-github-event": "push"}, body).push()


@pytest.mark.parametrize(("start", "message"), [("\ufeff", "Update"), ("", "half an emoji \ud83c")])
def test_a_bom_or_a_cut_emoji_does_not_hide_a_push(start, message):
    def push(start, message):
        repository = {"full_name": "platform/config", "clone_url": "https://git.example.com/a.git"}
        payload = {"ref": "refs/heads/main", "repository": repository, "message": message}
        return Delivery({"x-github-event": "push"}, (start + json.dumps(payload)).encode()).push()

    assert push(start, message) == push("", "Update") is not None
