"""A check that cannot run, or a catalog with nothing in it, shows in the status and the gauge."""

import pytest

from integration.api import Api
from integration.freshness import SALES, shared_scene_fixture, total  # noqa: F401
from integration.harness import query, wait_for


@pytest.fixture(scope="module")
def scene(shared_scene):
    shared_scene.start({"shadow": {"one_in": 1}})
    return shared_scene


@pytest.fixture(autouse=True)
def _all_is_well(scene):
    wait_for(lambda: not problems(scene, asking=True), "the problems to end")


def problems(scene, asking=False):
    if asking:
        query(scene.client, total().format(db=scene.name))
    return Api(scene.turnout).get("/api/status")["problems"]


def assert_problem(scene, check, subject, detail, asking=False):
    """The problem comes to show, and keeps the time at which it began."""

    def find():
        listed = problems(scene, asking)
        return [p for p in listed if (p["check"], p["subject"]) == (check, subject)]

    (first,) = wait_for(find, f"the problem {check}")
    assert detail in first["detail"]
    assert Api(scene.turnout).metrics()[f'turnout_problems{{check="{check}"}}'] >= 1
    assert [later["since"] for later in find()] == [first["since"]]


def test_a_catalog_that_does_not_load(scene):
    scene.kylin.set_fault("http_500", route="metadata", matching="/tables")
    assert_problem(scene, "catalog", None, "Kylin answered /tables with")


def test_a_catalog_that_turns_empty_or_unusable(scene):
    scene.kylin.set_online("sales", False, scene.name)
    assert_problem(scene, "project", scene.name, "offline")
    scene.kylin.drop_model("sales", scene.name)
    wait_for(lambda: "lists no model" in str(problems(scene)), "the empty project")
    scene.define(SALES)


def test_a_table_that_cannot_be_read(scene, starrocks):
    starrocks.set_fault("error", "SHOW FULL COLUMNS")
    assert_problem(scene, "freshness", f"{scene.name}/sales", "")


def test_a_table_that_is_missing(scene):
    scene.execute("RENAME TABLE sales TO gone")
    try:
        wait_for(lambda: "has no table SALES" in str(problems(scene)), "the missing table")
        assert_problem(scene, "freshness", f"{scene.name}/sales", "has no table SALES")
    finally:
        scene.execute("RENAME TABLE gone TO sales")


def test_access_control_that_cannot_be_read(scene, starrocks):
    starrocks.set_fault("error", "ADMIN SHOW FRONTEND CONFIG")
    table = f"default_catalog.{scene.name}.sales"
    assert_problem(scene, "access_control", table, "OPERATE ON SYSTEM")


def test_a_session_question_that_keeps_failing(scene, starrocks):
    client = scene.connect(scene.turnout)
    starrocks.set_fault("error", "current_role")
    query(client, total().format(db=scene.name))
    assert "session" not in str(problems(scene))
    for _ in range(2):
        query(client, total().format(db=scene.name))
    assert_problem(scene, "session", None, "told to fail")
    starrocks.clear_faults()
    query(client, total().format(db=scene.name))
    assert "session" not in str(problems(scene))


def test_samples_that_keep_failing(scene, starrocks):
    scene.assert_on_kylin(total())
    starrocks.set_fault("error", r"(?s)^(?!.*LIMIT 0).*SUM\(amount\)")
    assert_problem(scene, "shadow", None, "", asking=True)
    scene.turnout.reload({"shadow": {"one_in": 0}})
    wait_for(lambda: not problems(scene), "the problem to end with the sampling")
    scene.turnout.reload({"shadow": {"one_in": 1}})
