"""Who may allow staleness, and what the operator is told of a table without versions."""

import json

import pytest

from integration.api import Api
from integration.freshness import SALES, scene_fixture, total  # noqa: F401
from integration.harness import last_route, query, wait_for
from integration.policies import enforce, rule

EXACT = {"freshness": {"max_staleness": "0"}}


@pytest.fixture
def lake(scene):
    scene.define(SALES)
    scene.start(EXACT, catalog="hive")
    scene.line = f"- {{project: {scene.name}, name: sales, max_staleness: 5m}}"
    scene.api = Api(scene.turnout)
    wait_for(lambda: state(scene) == "unversioned", "the first check")
    return scene


def state(scene):
    return "".join(model["state"] for model in scene.api.get("/api/indexes")["items"])


def versions(scene):
    lines = scene.turnout.run("doctor", "--json").stdout.splitlines()
    (finding,) = (f for f in map(json.loads, lines) if f["check"] == "versions")
    return finding


def test_the_line_that_every_view_gives_lets_the_model_answer(lake):
    (model,) = lake.api.get("/api/indexes")["items"]
    assert (model["staleness_line"], model["max_staleness_us"]) == (lake.line, 0)
    (problem,) = lake.api.get("/api/status")["problems"]
    assert problem["check"] == "unversioned" and lake.line in problem["detail"]
    assert lake.api.metrics()['turnout_models{state="unversioned"}'] == 1
    assert lake.line in versions(lake)["remedy"]

    lake.turnout.stop()
    settings = lake.turnout.config.read_text().removesuffix("}")
    lake.turnout.config.write_text(f"{settings}, models: [{lake.line.removeprefix('- ')}]}}")
    lake.client = lake.connect(lake.turnout.start())
    lake.assert_on_kylin(total())
    (model,) = lake.api.get("/api/indexes")["items"]
    assert (model["state"], model["staleness_line"]) == ("ready", None)
    assert model["max_staleness_us"] == 300_000_000
    assert lake.api.get("/api/status")["problems"] == []
    assert versions(lake)["status"] == "skipped"


def test_a_rule_that_allows_staleness_ends_the_problem(lake):
    for other in rule({"max_staleness": "5m"}, model="other"), rule({"max_staleness": "0"}):
        enforce(lake.turnout, other)
        assert state(lake) == "unversioned"
    enforce(lake.turnout, rule({"max_staleness": "5m"}, model="sales"))
    lake.assert_on_kylin(total())
    assert state(lake) == "ready" and lake.api.get("/api/status")["problems"] == []


def test_a_rule_opens_a_table_without_versions_and_a_client_cannot(lake):
    sql = total().format(db=lake.database)
    query(lake.client, "SET turnout_max_staleness = '1h'")
    lake.assert_refused(total(), "unversioned", lake.line)
    advice = wait_for(lambda: (a := lake.api.get("/api/advisor"))["obstacles"] and a, "the advice")
    assert [obstacle["reason"] for obstacle in advice["obstacles"]] == ["unversioned"]
    assert advice["proposals"] == advice["unused"] == []

    allowing = rule({"max_staleness": "5m"}, user="demo")
    replay = lake.api.send("POST", "/api/policy/replay", {"rules": [allowing]}).expect(200)
    (moved,) = replay.json["groups"]
    assert (moved["from"]["reason"], moved["to"]["engine"]) == ("unversioned", "kylin")
    enforce(lake.turnout, allowing)
    lake.assert_on_kylin(total())
    for user, reason in ("demo", "covered"), ("admin", "unversioned"):
        explained = lake.api.send("POST", "/api/explain", {"sql": sql, "user": user}).expect(200)
        assert explained.json["reason"] == reason


def test_the_record_tells_whether_older_evidence_served(scene):
    scene.partition().define(SALES)
    scene.start(EXACT)

    def age():
        scene.assert_on_kylin(total())
        route = last_route(scene.client)
        found = wait_for(lambda: scene.turnout.history(f"search={route.query_id}&outcome=ok"), "it")
        assert found[0]["evidence_age_us"] == int(route.evidence_age_us)
        return int(route.evidence_age_us)

    assert age() == 0
    query(scene.client, "SET turnout_max_staleness = '5m'")
    assert 0 < age() <= 300_000_000
    enforce(scene.turnout, rule({"max_staleness": "0"}, model="sales"))
    assert age() == 0
    enforce(scene.turnout, rule({"max_staleness": "5m"}))
    query(scene.client, "SET turnout_max_staleness = 0")
    assert age() == 0
    query(scene.client, "SET turnout_max_staleness = DEFAULT")
    assert 0 < age() <= 300_000_000
