"""Who may allow staleness, and what the operator is told of a table without versions."""

import json

import pytest

from integration.api import Api
from integration.freshness import SALES, scene_fixture, total  # noqa: F401
from integration.harness import wait_for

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
