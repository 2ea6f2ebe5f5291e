"""The self-check keeps the operations in which the engines differ off Kylin."""

import pytest

from engines.kylin_models import Index, Model, Segment
from integration.api import Api
from integration.freshness import (
    SALES,
    model,
    scene_fixture,  # noqa: F401
    shared_scene_fixture,  # noqa: F401
    total,
)
from integration.gateway import gateway
from integration.harness import last_route, query, wait_for
from integration.turnout import merge

CHECKING = {"shadow": {"self_check": None, "time_per_hour": "1h"}}
MARK = "turnout self-check"
THIRDS = "SELECT shop / 3.0, SUM(amount) FROM {db}.sales GROUP BY shop"
YEARS = "SELECT YEAR(sold), SUM(amount) FROM {db}.sales GROUP BY 1"
SHORT_QUOTIENTS = {"operator": "/", "type": "DECIMAL"}


@pytest.fixture
def sales(shared_scene):
    yield shared_scene
    shared_scene.turnout.stop()


def start(scene, changes=None, **options):
    scene.start(merge(CHECKING, changes or {}), **options)


def findings(scene):
    return {each["family"]: each for each in Api(scene.turnout).get("/api/status")["self_check"]}


def unusual(scene):
    return {name: f["state"] for name, f in findings(scene).items() if f["state"] != "passed"}


def wait_until(scene, expected):
    try:
        wait_for(lambda: unusual(scene) == expected, "the self-check", 30)
    except TimeoutError:
        raise AssertionError(f"wanted {expected}, still {findings(scene)}") from None


def problems(scene):
    listed = Api(scene.turnout).get("/api/status")["problems"]
    return {(problem["check"], problem["subject"]): problem["detail"] for problem in listed}


def test_a_kylin_that_divides_wrongly_is_not_asked_to(sales, bare_kylin):
    bare_kylin.set_fault("miscompute", **SHORT_QUOTIENTS)
    start(sales)
    assert unusual(sales) == {"decimal_division": "differs"}
    ((problem, detail),) = problems(sales).items()
    assert problem == ("operations", "decimal_division")
    assert "give different results for MOD(shop, 1000) / 3.0 in model sales" in detail

    sales.assert_saved(THIRDS, "self_check_failed", "decimal division")
    assert sales.engine_of_right_answer(YEARS.format(db=sales.name)) == "kylin"
    explained = Api(sales.turnout).post("/api/explain", {"sql": THIRDS.format(db=sales.name)})
    assert explained["reason"] == "self_check_failed"

    # Where it may, Kylin still does the adding.
    sales.turnout.reload({"split": {"max_rows": 100}})
    sales.turnout.wait_for_log("reloaded")
    assert sales.engine_of_right_answer(THIRDS.format(db=sales.name)) == "split"


def test_each_fault_bars_its_own_family_until_an_upgrade_mends_it(sales, bare_kylin):
    start(sales)
    assert (unusual(sales), problems(sales)) == ({}, {})
    # The first two make the operands of other families' checks, and the second picks the segment.
    faults = {
        "MOD": ["integer_arithmetic"],
        "<": ["comparisons", "text_comparisons"],
        "DATE_TRUNC": ["time_grains", "times_of_day"],
    }
    for number, (operator, families) in enumerate(faults.items()):
        bare_kylin.set_fault("miscompute", operator=operator)
        bare_kylin.set_fault("version", version=f"5.1.{number}")
        wait_until(sales, dict.fromkeys(families, "differs"))
        assert problems(sales).keys() == {("operations", family) for family in families}


def test_nothing_unproven_goes_to_kylin_and_no_old_answer_returns(sales, bare_kylin, starrocks):
    thirds = THIRDS.format(db=sales.name)
    start(sales, {"cache": {"max_size": "1MB", "settle_time": 0}})
    bare_kylin.set_fault("miscompute", **SHORT_QUOTIENTS)
    wrong = query(sales.client, thirds).text
    assert (query(sales.client, thirds).text, last_route(sales.client).cached) == (wrong, "1")

    starrocks.set_fault("hang", MARK)
    starrocks.replace("@@version_comment", "'3.5.99'")
    sales.assert_refused(THIRDS, "self_check_failed")
    assert set(unusual(sales).values()) == {"pending"}
    assert sales.engine_of_right_answer(total().format(db=sales.name)) == "kylin"

    bare_kylin.clear_faults()
    starrocks.clear_faults()
    wait_until(sales, {})
    sales.assert_on_kylin(THIRDS)


def test_a_check_that_cannot_run_shows_and_is_retried(sales, starrocks):
    starrocks.set_fault("error", f"{MARK}.*DATE_FORMAT", code=5203)
    start(sales)
    assert unusual(sales) == {"date_formats": "failed"}
    assert "error 5203" in problems(sales)["self_check", "date_formats"]
    sales.assert_refused(YEARS.replace("YEAR", "MONTHNAME"), "self_check_failed")
    sales.assert_on_kylin(YEARS)

    starrocks.clear_faults()
    wait_until(sales, {})
    assert problems(sales) == {}


def test_it_keeps_within_the_budget_and_can_be_turned_off(sales):
    start(sales, {"shadow": {"time_per_hour": "1ms"}})
    assert len(unusual(sales)) == len(findings(sales)) - 1
    (detail,) = problems(sales).values()
    assert "shadow.time_per_hour" in detail
    sales.assert_refused(YEARS, "self_check_failed")

    sales.turnout.reload({"shadow": {"self_check": False}})
    sales.assert_on_kylin(YEARS)
    assert (findings(sales), problems(sales)) == ({}, {})


def test_the_samples_debt_does_not_hold_up_an_unproven_family(sales):
    start(sales, {"shadow": {"self_check": False, "one_in": 1, "time_per_hour": "1ms"}})
    sales.assert_on_kylin(total())
    metrics = Api(sales.turnout).metrics
    wait_for(lambda: metrics()['turnout_shadow_samples_total{outcome="same"}'], "a sample")

    # The first family then uses up what the self-check may borrow.
    sales.turnout.reload({"shadow": {"self_check": True}})
    wait_for(lambda: "shadow.time_per_hour" in str(problems(sales)), "the end of the credit")
    assert len(unusual(sales)) == len(findings(sales)) - 1


def test_every_node_is_tried(sales, bare_kylin):
    start(sales)
    # This one is right in a column, and wrong in a filter.
    with gateway(bare_kylin, requests={"LIKE '%e%') GROUP": "LIKE '%x%') GROUP"}) as odd:
        sales.turnout.reload({"kylin": {"nodes": [bare_kylin.url, odd]}})
        wait_until(sales, {"text_comparisons": "differs"})
        detail = findings(sales)["text_comparisons"]["detail"]
        assert f"{odd} and StarRocks keep different rows for WHERE channel LIKE '%e%'" in detail

        sales.turnout.reload({"kylin": {"nodes": [bare_kylin.url]}})
        wait_until(sales, {})


def test_mariadb_is_asked_only_what_is_translated_for_it(sales, mariadb):
    start(sales, backend=mariadb)
    assert set(unusual(sales).values()) == {"unused"}
    assert findings(sales)["date_parts"]["state"] == "passed"
    assert problems(sales) == {}


def test_wrong_or_stale_data_bars_no_family(scene, bare_kylin):
    scene.partition().define(SALES)
    bare_kylin.corrupt_index("sales", project=scene.name)
    scene.execute("UPDATE sales SET shop = 9, channel = 'new' WHERE shop = 1")
    scene.add_sale("1998-01-01", shop=-5)
    start(scene)
    assert unusual(scene) == {}


@pytest.mark.parametrize("dimension", ["channel", "sold"])
def test_one_dimension_is_enough(scene, bare_kylin, dimension):
    scene.partition().define(model(indexes=[Index([dimension])]))
    bare_kylin.set_fault("miscompute", **SHORT_QUOTIENTS)
    start(scene)
    assert unusual(scene) == {"decimal_division": "differs"}
    assert "gives 0.67 for 2 / 3.0, and StarRocks 0.666667" in str(problems(scene))


def test_a_family_with_nothing_to_try_it_on_is_barred(scene):
    scene.execute("UPDATE sales SET channel = NULL")
    scene.partition().define(model(indexes=[Index(["channel"])]))
    start(scene)
    assert {(f["state"], f["barred"]) for f in findings(scene).values()} == {("untried", True)}
    (((check, families), detail),) = problems(scene).items()
    assert (check, "decimal_division" in families) == ("self_check", True)
    assert "no values" in detail
    scene.assert_refused(total("channel = 'web'"), "self_check_failed")

    scene.define(model(name="by_shop", indexes=[Index(["shop"])]))
    wait_until(scene, {})


@pytest.mark.live
@pytest.mark.parametrize("dimensions", [["day", "n", "price", "seen", "name"], ["code"]])
def test_every_family_passes_on_sound_engines(sandbox, dimensions):
    sandbox.execute(
        "CREATE TABLE kinds (day DATE, n TINYINT, price DECIMAL(9, 2), seen DATETIME, "
        "name VARCHAR(20), code CHAR(5))"
    )
    sandbox.execute(
        "INSERT INTO kinds VALUES ('2000-01-31', -7, -2.55, '1969-12-31 23:59:59', '', 'ab'), "
        "('2000-02-29', 2, 0.05, '2000-02-29 12:30:45', 'Größe 😀', 'é'), "
        "('2000-12-31', 3, 9999999.99, '2024-12-31 00:00:00', ' it''s', 'bAcde'), "
        "('2000-12-31', NULL, NULL, NULL, NULL, NULL)"
    )
    sandbox.partition_by("kinds")
    year = [Segment("2000-01-01", "2001-01-01")]
    sandbox.define_models(
        [Model("kinds", "kinds", [Index(dimensions)], partition="day", segments=year)]
    )
    turnout = sandbox.start_turnout(CHECKING)
    status = Api(turnout).get("/api/status")
    assert {each["state"] for each in status["self_check"]} == {"passed"}, status["self_check"]
    assert status["problems"] == []
