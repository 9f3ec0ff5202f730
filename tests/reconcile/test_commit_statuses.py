"""What the Git host hears, on a loopback server."""

import pytest

from gitopsd.model.resources import CommitStatus
from gitopsd.report.commit_statuses import CommitStatuses
from gitopsd.source.statuses import endpoint, post
from tests.support import eventually, manifest
from tests.support.receiver import receiving


@pytest.mark.parametrize(
    ("url", "settings", "api"),
    [
        ("git@github.com:org/config.git", {}, "https://api.github.com/repos/org/config"),
        ("ssh://git@ssh.github.com:443/org/config", {}, "https://api.github.com/repos/org/config"),
        ("https://gitlab.com/a/b/c.git/", {}, "https://gitlab.com/api/v4/projects/a%2Fb%2Fc"),
        ("https://git.test/o/r", {"provider": "github"}, "https://git.test/api/v3/repos/o/r"),
        (
            "ssh://git@git.test:2222/o/r.git",
            {"provider": "gitea", "address": "https://git.test:3000/sub/o/r"},
            "https://git.test:3000/sub/api/v1/repos/o/r",
        ),
    ],
)
def test_each_host_is_addressed_in_its_own_way(url, settings, api):
    assert (
        endpoint(url, CommitStatus(secret_ref={"name": "s"}, **settings)).url == f"{api}/statuses/"
    )


@pytest.mark.parametrize(
    ("provider", "failure", "scheme"),
    [("gitea", "failure", "token"), ("gitlab", "failed", "Bearer")],
)
def test_the_host_hears_each_change_once_and_delays_nothing_while_it_hangs(
    team, provider, failure, scheme
):
    def heard(commit):
        pairs = zip(host.requests, host.received, strict=False)
        return [body["state"] for (path, _), body in pairs if path.endswith(commit)]

    team.kube.create(manifest("v1", "Secret", "host", team.namespace, stringData={"token": "t\n"}))
    statuses = CommitStatuses(lambda sync, state: post(sync, team.controller.secret, state), [0.05])
    with receiving() as host:
        settings = {"provider": provider, "address": f"http://{host.address}/o/r"}
        settings |= {"secretRef": {"name": "host"}, "pageUrl": "https://page.test/"}
        first = team.start(team.settings(a="1"), team.settings("other"), commitStatus=settings)
        host.answering.clear()
        host.statuses = [503]
        with team.running(statuses):
            eventually(lambda: heard(first), "the first try")
            good = team.commit(team.settings(a="2"))
            assert team.data() == {"a": "2"}
            host.answering.set()
            eventually(lambda: heard(first) == ["success"] * 2 and heard(good), "the second try")

            bad = team.push({"bad.yaml": "kind: ["})
            eventually(lambda: heard(bad), "the refusal")
            team.configure(policy="manual")
            late = team.commit(team.settings(a="3"), remove=["bad"])
            eventually(lambda: heard(late), "the wait")
            team.sync()
            eventually(lambda: len(heard(late)) == 2, "the success")

    assert [heard(good), heard(bad), heard(late)] == [
        ["success"],
        [failure],
        ["pending", "success"],
    ]
    assert host.requests[0][1]["Authorization"] == f"{scheme} t"
    assert host.received[0]["target_url"] == "https://page.test/syncs/prod"
    assert host.received[0]["context"] == f"gitopsd/{team.namespace}/prod"
