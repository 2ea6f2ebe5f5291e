"""The catalog stays bounded and current, and a bad model does not take the others with it."""

import pytest

from integration.api import Api
from integration.freshness import (
    by_city,
    model,
    shared_scene_fixture,  # noqa: F401
    star,
    total,
)
from integration.harness import wait_for


@pytest.fixture(scope="module")
def two_models(shared_scene):
    shared_scene.define(star("INNER", name="star"))
    return shared_scene


@pytest.fixture
def scene(two_models):
    yield two_models
    two_models.turnout.stop()


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ("broken_model", "broken"),
        ("malformed_model", "joins"),
        ("oversized_model", "the limit is 20000"),
    ],
)
def test_a_bad_model_is_set_aside_alone(scene, fault, problem):
    scene.kylin.set_fault(fault, matching="star")
    scene.start()
    scene.assert_on_kylin(total())
    assert scene.route(by_city("INNER")).engine == "starrocks"
    assert any(problem in line and "model star " in line for line in scene.turnout.log.splitlines())


def test_the_limit_on_segments_counts_no_duplicates_and_follows_a_reload(scene):
    scene.kylin.set_fault("duplicate_pages", copies=50)
    scene.start({"kylin": {"max_segments": 4}})
    scene.assert_on_kylin(total())
    scene.turnout.reload({"kylin": {"max_segments": 3}})
    scene.assert_refused(total(), "model_unusable", "more segments than the limit of 3")


def test_an_unchanged_model_is_not_read_again_and_survives_a_failed_load(scene):
    def requests(route):
        return sum(route in request["url"] for request in scene.kylin.requests("metadata"))

    scene.start()
    scene.kylin.clear_requests()
    scene.assert_on_kylin(total())
    wait_for(lambda: requests("lite=true") >= 3, "more loads of the catalog")
    assert requests("/index_plans/") == 0

    scene.kylin.set_fault("endless_pages", matching="/tables")
    scene.turnout.wait_for_log("list of tables repeats itself without end")
    assert scene.route(total()).engine == "kylin"


@pytest.mark.parametrize("route", ["/segments", "/index_plans/index"])
def test_a_passing_error_does_not_set_a_model_aside(scene, route):
    scene.kylin.set_fault("http_500", route="metadata", matching=route, times=1)
    scene.start()
    scene.assert_on_kylin(total())
    assert any(request["outcome"] == "http_500" for request in scene.kylin.requests("metadata"))
    assert "set aside" not in scene.turnout.log


def test_only_classic_storage_is_used(scene):
    for kind in 1, 3, 4, 7:
        scene.kylin.define_model(
            model(name=f"type{kind}", fact=f"{scene.name}.sales", storage_type=kind), scene.name
        )
    try:
        scene.start()
        listed = Api(scene.turnout).get("/api/indexes")["items"]
    finally:
        for kind in 1, 3, 4, 7:
            scene.kylin.drop_model(f"type{kind}", scene.name)
    unused = [item["name"] for item in listed if "storage" in (item["problem"] or "")]
    assert unused == ["type3", "type4", "type7"]


def test_kylin_4_is_named_and_gets_no_password(scene):
    scene.kylin.set_fault("kylin4")
    scene.start(wait=False, environment={"TURNOUT_KYLIN_PASSWORD": "wrong"})
    scene.turnout.wait_for_log("is not Kylin 5")
    assert scene.route(total()).reason == "catalog_unavailable"
    assert scene.kylin.requests("failed_login") == []


def test_an_unknown_project_is_reported_and_the_others_load(scene):
    projects = {"other": "no_such_project", scene.name: scene.name}
    scene.start({"databases": [{"database": d, "kylin_project": p} for d, p in projects.items()]})
    scene.turnout.wait_for_log("Kylin has no project no_such_project")
    scene.assert_on_kylin(total())
