"""The same routes, for programs."""

import json
import re

from gitopsd.web.routes import ROUTES
from tests.support.site import code_of


def test_every_route_answers_as_the_openapi_document_says(site):
    second = site.apply("second")
    document = site.ask("GET", "/openapi.json").json()
    schemas = document["components"]["schemas"]
    done = site.ask("POST", "/syncs/prod/suspend", site.token, json={"reason": "test"})

    site.edit_by_hand("edited")
    assert (done.status, done.json()["outcome"], done.json()["by"]) == (200, "succeeded", "admin")
    assert set(re.findall(r'#/components/schemas/(\w+)"', json.dumps(document))) <= set(schemas)
    for route in ROUTES:
        described = document["paths"][route.path][route.method.lower()]["responses"]["200"]
        schema = schemas[described["content"]["application/json"]["schema"]["$ref"].split("/")[-1]]
        path = route.path.format(name="prod", operation=done.json()["name"])
        if route.method == "GET":
            query = f"to={site.first}&object=ConfigMap/settings"
            answer = site.ask("GET", f"{path}?{query}", site.token).json()
            assert set(schema["properties"]) <= set(answer), path
    assert site.ask("GET", "/syncs/prod", site.token).json()["revision"] == second


def test_a_bad_request_names_its_fault_and_asks_nothing_of_the_controller(site):
    faults = [
        ("suspend", {}, "needs: reason"),
        ("suspend", {"reason": "  "}, "needs: reason"),
        ("suspend", {"reason": "x", "duraton": "2h"}, 'Did you mean "duration"?'),
        ("suspend", {"reason": "x", "duration": "2 hours"}, "such as 15s, 1h30m or 7d"),
        ("suspend", {"reason": "x", "duration": 0}, "duration: "),
        ("suspend", {"reason": "x" * 1001}, "at most 1000"),
        ("suspend", ["reason"], "not a JSON object"),
        ("approve", {"holds": []}, "needs: holds"),
        ("ack", {"object": "ConfigMap/settings", "reason": "x"}, "needs: duration"),
        ("ack", {"object": {"name": "a"}, "reason": "x", "duration": "1h"}, "must be a string"),
    ]

    for action, body, words in faults:
        refused = site.ask("POST", f"/syncs/prod/{action}", site.token, json=body)
        [finding] = refused.json()["findings"]
        assert refused.status == 400
        assert words in f"{finding['message']} {finding['hint']}"
    assert site.ask("GET", "/syncs/prod/drift?since=ever", site.token).status == 400
    assert code_of(site.ask("GET", "/syncs/staging", site.token)) == (404, "sync/not-found")
    for path in ("/syncs/a%3Fb", "/syncs/prod/history/none"):
        assert code_of(site.ask("GET", path, site.token)) == (404, "web/not-found")
    assert code_of(site.ask("GET", "/nowhere", site.token)) == (404, "web/no-route")
    assert site.requests_by("admin") == []
    assert site.ask("POST", "/syncs/prod/approve", site.token, json={"holds": ["0"]}).status == 409
