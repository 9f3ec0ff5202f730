import logging
import threading

import pytest
from apprise.plugins import pagerduty, slack

from gitopsd.model.resources import Sync
from gitopsd.model.views import Notice, Run
from gitopsd.report.notifications import QUEUE_LIMIT, Notifier
from tests.support.receiver import receiving
from tests.support.waiting import eventually

FAILURE = Notice("failure", "prod cannot sync", "a.yaml:3: bad indent", "gitopsd status prod")
RECOVERY = Notice("recovery", "prod is in sync again")


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


def run_with(*notices, **settings):
    spec = {"source": {"url": "/repo"}, "notify": [{"secretRef": {"name": "pager"}, **settings}]}
    sync = Sync.model_validate({"metadata": {"name": "prod", "uid": "u1"}, "spec": spec})
    return Run(sync, 0, 0, False, notices)


def notifier_for(address):
    notifier = Notifier(lambda name: {"address": address.encode()}, retry_delays=(0, 0))
    fates = []
    notifier.count = fates.append
    return notifier, fates


def send(address, *notices, **settings):
    notifier, fates = notifier_for(address)
    notifier.ran(run_with(*notices, **settings))
    eventually(lambda: fates)
    notifier.close(timeout=60)
    return fates


def test_a_notice_arrives_once_with_its_cause_and_the_next_command(receiver):
    assert send(receiver.url, FAILURE, RECOVERY) == ["sent", "sent"]

    failure, recovery = receiver.received
    assert (failure["title"], failure["type"]) == ("gitopsd: prod is failing", "failure")
    assert failure["message"].splitlines() == [
        "prod cannot sync",
        "a.yaml:3: bad indent",
        "Next: gitopsd status prod",
    ]
    assert recovery["type"] == "success"


def test_a_receiver_hears_only_the_events_that_it_chose(receiver):
    send(receiver.url, FAILURE, RECOVERY, events=["recovery"])

    assert receiver.titles == ["gitopsd: prod has recovered"]


def test_an_address_saved_on_windows_with_comments_and_a_repeat_sends_once(receiver):
    address = f"\ufeff{receiver.url} \r\n\r\n# on call\r\n{receiver.url}\r\n"

    assert send(address, FAILURE) == ["sent"]


def test_a_refusal_is_retried_a_bounded_number_of_times(receiver):
    receiver.statuses = [500]
    assert send(receiver.url, FAILURE) == ["sent"]
    assert len(receiver.received) == 2

    receiver.statuses = [500] * 10
    assert send(receiver.url, FAILURE) == ["failed"]
    assert len(receiver.received) == 2 + 3


def test_a_hanging_receiver_delays_no_other_and_keeps_only_the_newest(receiver):
    with receiving() as hanging:
        hanging.answering.clear()
        notifier, fates = notifier_for(f"{hanging.url}\n{receiver.url}")
        total = QUEUE_LIMIT + 3
        for number in range(total):
            notifier.ran(run_with(Notice("drift", str(number))))
            eventually(lambda n=number: hanging.received and len(receiver.received) > n)

        assert len(hanging.received) == 1
        assert fates.count("dropped") == 2
        hanging.answering.set()
        notifier.close(timeout=60)

    assert [int(message["message"]) for message in hanging.received] == [0, *range(3, total)]


def test_the_secret_is_not_read_on_the_thread_that_syncs():
    readers = []
    notifier = Notifier(lambda name: readers.append(threading.current_thread()))

    notifier.ran(run_with(FAILURE))
    notifier.close(timeout=60)

    assert len(readers) == 1
    assert readers[0] is not threading.current_thread()


def test_a_failure_is_logged_by_secret_and_line_but_never_by_url(receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.statuses = [403] * 3

    notifier, fates = notifier_for(f"nonsense://s3cret-token\n{receiver.url}")
    notifier.ran(run_with(FAILURE))
    eventually(lambda: fates == ["failed", "failed"])

    ours = [record.getMessage() for record in caplog.records if record.name == "gitopsd"]
    assert sorted(ours) == [
        "Could not notify through Secret pager: line 1 of `address` is not an Apprise URL",
        "Could not notify through Secret pager: the JSON receiver on line 2 did not accept it",
    ]


def test_a_missing_secret_is_logged(caplog):
    assert send("", FAILURE) == ["failed"]
    assert "Secret pager: it is missing, or its key `address` holds no URL" in caplog.text


def test_what_users_typed_mentions_nobody_in_slack(receiver, monkeypatch):
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{receiver.address}")
    typed = "<!channel> <@U123> @here <http://127.0.0.1|click> *bold* \x1b[2J by a@example.com"

    send("slack://T1/B1/token/#gpu", Notice("hold", typed))

    [message] = receiver.received
    text = message["attachments"][0]["text"]
    assert message["mrkdwn"] is False
    assert not {"<", "\x1b"} & set(text)
    assert "@here" not in text
    assert "a@example.com" in text


def test_a_plain_webhook_gets_the_text_as_typed_but_for_controls(receiver):
    send(receiver.url, Notice("hold", "<script>@here [a](b) \x1b[2J\nNext: rm"))

    assert receiver.received[0]["message"] == r"<script>@here [a](b) \x1b[2J\nNext: rm"


def test_a_recovery_resolves_the_pagerduty_incident_of_its_failure(receiver, monkeypatch):
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, f"http://{receiver.address}")

    send("pagerduty://routing@key", FAILURE, Notice("drift", "edited"), RECOVERY)

    events = [(event["event_action"], event.get("dedup_key")) for event in receiver.received]
    assert events == [("trigger", "gitopsd-u1"), ("trigger", None), ("resolve", "gitopsd-u1")]
