"""A node counts as up only while it says so and turnout is signed in, and a lost login mends."""

import json

import pytest

from integration.api import Api
from integration.freshness import shared_scene_fixture, total  # noqa: F401
from integration.harness import wait_for

USER = "router"


@pytest.fixture
def scene(shared_scene):
    shared_scene.kylin.set_user(USER, "right", [shared_scene.name], "READ")
    yield shared_scene
    shared_scene.turnout.stop()


def start(scene, wait=True, **settings):
    changes = {"kylin": {"user": USER, "health_interval": "100ms", **settings}}
    scene.start(changes, wait=wait, environment={"TURNOUT_KYLIN_PASSWORD": "right"})


def state(scene):
    return json.loads(scene.turnout.http("/readyz")[1])["kylin"]


def passwords_sent(scene):
    requests = scene.kylin.requests()
    return sum(r["user"] == USER and not r.get("had_session") for r in requests)


@pytest.mark.parametrize("settings", [{}, {"time_zone": "UTC"}])
def test_a_lost_login_is_mended_and_leaves_the_catalog(scene, settings):
    start(scene, **settings)
    scene.kylin.end_sessions(USER)
    scene.turnout.wait_for_log("has ended turnout's session")
    wait_for(lambda: passwords_sent(scene) == 2, "a new sign-in")
    scene.assert_on_kylin(total())
    assert scene.turnout.log.count("loaded Kylin's catalog") == 1
    assert "no project" not in scene.turnout.log


def test_a_project_that_kylin_fails_to_list_stays_in_the_catalog(scene):
    start(scene)
    scene.kylin.set_fault("no_projects")
    scene.turnout.wait_for_log(f"Kylin leaves {scene.name} out of its list of projects")
    assert Api(scene.turnout).get("/api/status")["kylin"]["catalog"]["models"] == 1
    scene.assert_on_kylin(total())


def test_a_lost_permission_is_a_problem_and_not_a_lost_login(scene):
    start(scene)
    scene.kylin.set_user(USER, "right", [], "READ")

    def checks():
        return [problem["check"] for problem in Api(scene.turnout).get("/api/status")["problems"]]

    wait_for(lambda: checks() == ["project"], "the problem")
    scene.turnout.wait_for_log(f"Kylin has no project {scene.name} that {USER} may read")
    assert state(scene) == "up"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("unhealthy", "reports its health as DOWN"),
        ("http_500", "does not report its health (HTTP 500"),
        ("garbage", "does not report its health (HTTP 200"),
    ],
)
def test_only_up_is_healthy(scene, fault, cause):
    start(scene)
    scene.kylin.set_fault(fault, route="metadata", matching="/health")
    scene.turnout.wait_for_log(cause)
    assert state(scene) == "down"
    scene.kylin.clear_faults()
    scene.assert_on_kylin(total())
    assert passwords_sent(scene) == 1


def test_under_saml_a_reader_needs_the_time_zone_in_the_settings(scene):
    scene.kylin.set_fault("saml")
    start(scene, wait=False)
    scene.turnout.wait_for_log("only to a system administrator; set kylin.time_zone")
    scene.turnout.reload({"kylin": {"time_zone": "UTC"}})
    scene.assert_on_kylin(total())

    scene.kylin.end_sessions(USER)
    wait_for(lambda: passwords_sent(scene) == 2, "a new sign-in")
    scene.assert_on_kylin(total())


def test_under_saml_an_unhealthy_node_gets_the_password_once(scene):
    def checks():
        return sum(r["url"].endswith("/health") for r in scene.kylin.requests("metadata"))

    scene.kylin.set_fault("saml")
    scene.kylin.set_fault("unhealthy")
    start(scene, wait=False, time_zone="UTC")
    scene.turnout.wait_for_log("reports its health as DOWN")
    before = checks()
    wait_for(lambda: checks() > before + 3, "further checks")
    assert (state(scene), passwords_sent(scene)) == ("down", 1)


def test_a_disabled_account_is_named_and_a_reload_tries_again(scene):
    scene.kylin.set_user(USER, "right", disabled=True)
    start(scene, wait=False)
    scene.turnout.wait_for_log(f"the account {USER} is locked or disabled")
    scene.kylin.set_user(USER, "right")
    scene.turnout.reload()
    scene.assert_on_kylin(total())
