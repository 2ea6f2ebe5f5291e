"""The choice between the engines: rules, limits, Kylin's queue, the breaker and adaptive mode."""

from contextlib import ExitStack

import pytest

from engines.kylin_models import Index
from integration.api import Api
from integration.freshness import SALES, Scene, model
from integration.harness import error_of, last_route, query, wait_for, wait_until_routed
from integration.policies import (
    DENIED,
    INTERRUPTED,
    POLICY,
    ROW_LIMIT,
    TIME_LIMIT,
    enforce,
    rule,
    start,
    wait_for_queue,
)
from integration.raw_client import RawClient

COVERED = "SELECT shop, SUM(amount) FROM sales GROUP BY shop"
UNCOVERED = "SELECT id, SUM(amount) FROM sales GROUP BY id"
RETURNS = "SELECT shop, SUM(amount) FROM returns GROUP BY shop"
ADAPTIVE = {"mode": "adaptive", "explore": 0.2, "margin": 2, "recheck": "10ms"}


@pytest.fixture(scope="module")
def running_scene(module_sandbox, bare_kylin):
    scene = Scene(module_sandbox, bare_kylin)
    scene.execute("CREATE TABLE returns AS SELECT * FROM sales")
    scene.box.partition_by("returns")
    scene.partition().define(SALES)
    scene.define(model(name="returns", fact="returns", indexes=[Index(["sold", "shop"])]))
    with scene.stack:
        scene.start({"split": {"max_rows": 1000}, "kylin": {"timeout": "60s"}})
        scene.assert_on_kylin(COVERED)
        scene.assert_on_kylin(RETURNS)
        yield scene


@pytest.fixture
def scene(running_scene):
    enforce(running_scene.turnout)
    running_scene.assert_on_kylin(COVERED)
    running_scene.kylin.clear_requests()
    return running_scene


def route_of(scene, sql):
    scene.engine_of_right_answer(sql)
    route = last_route(scene.client)
    return route.engine, route.reason


def test_a_preference_yields_to_the_client_and_a_requirement_does_not(scene):
    enforce(scene.turnout, rule({"prefer": "starrocks"}, table="sales"))
    assert route_of(scene, COVERED) == ("starrocks", "rule")
    assert route_of(scene, RETURNS) == ("kylin", "covered")
    assert route_of(scene, f"/* turnout:kylin */ {COVERED}") == ("kylin", "covered")

    enforce(scene.turnout, rule({"require": "starrocks"}, table="sales"))
    message = error_of(scene.client, f"/* turnout:kylin */ {COVERED}")[1]
    assert message == "turnout: Kylin cannot answer (rule): the rule 'r' requires StarRocks"

    enforce(scene.turnout, rule({"require": "kylin"}, table="sales"))
    assert route_of(scene, COVERED) == ("kylin", "covered")
    for sql in [UNCOVERED, f"/* turnout:starrocks */ {COVERED}", f"SELECT 1; {COVERED}"]:
        code, message = error_of(scene.client, sql)
        assert (code, "the rule 'r' requires Kylin" in message) == (POLICY, True)
    assert query(scene.client, "DESC sales").rows


def test_a_requirement_beats_an_earlier_preference(scene):
    needs = rule({"require": "kylin"}, table="sales")
    enforce(scene.turnout, rule({"prefer": "starrocks"}, "first"), needs)
    assert route_of(scene, COVERED) == ("kylin", "covered")
    assert route_of(scene, RETURNS) == ("starrocks", "rule")
    assert "the rule 'r' requires Kylin" in error_of(scene.client, UNCOVERED)[1]

    for match in {"table": "sales"}, {"model": "sales"}:
        needs = rule({"require": "starrocks"}, **match)
        enforce(scene.turnout, rule({"prefer": "kylin"}, "first"), needs)
        assert route_of(scene, COVERED) == ("starrocks", "rule")
        assert "requires StarRocks" in error_of(scene.client, f"/* turnout:kylin */ {COVERED}")[1]


def test_a_rule_on_a_model_sees_every_part_of_a_query(scene):
    both = f"{COVERED} UNION ALL {RETURNS}"
    assert route_of(scene, both) == ("kylin", "covered")
    enforce(scene.turnout, rule({"require": "starrocks"}, model=f"{scene.name}.returns"))
    assert route_of(scene, COVERED) == ("kylin", "covered")
    assert route_of(scene, RETURNS) == route_of(scene, both) == ("starrocks", "rule")

    enforce(scene.turnout, rule({"refuse": "no"}, model="returns"))
    assert error_of(scene.client, "SELECT 1; SELECT * FROM returns")[0] == POLICY
    assert route_of(scene, COVERED) == ("kylin", "covered")


@pytest.mark.parametrize(
    ("action", "route"),
    [
        ({"prefer": "kylin"}, ("kylin", "covered")),
        ({"prefer": "starrocks"}, ("kylin", "covered")),
        ({"require": "starrocks"}, ("starrocks", "rule")),
    ],
)
def test_a_rule_on_a_model_hides_no_requirement_where_it_does_not_answer(scene, action, route):
    first, needs = rule(action, "first", model="sales"), rule({"require": "kylin"}, table="sales")
    enforce(scene.turnout, first, needs)
    assert route_of(scene, COVERED) == route
    for sql in [UNCOVERED, f"/* turnout:starrocks */ {UNCOVERED}", f"SELECT 1; {COVERED}"]:
        assert "the rule 'r' requires Kylin" in error_of(scene.client, sql)[1]
    enforce(scene.turnout, needs, first)
    assert route_of(scene, COVERED) == ("kylin", "covered")


def test_an_answer_is_dropped_if_kylin_chose_a_model_that_a_rule_excludes(sandbox, bare_kylin):
    scene = Scene(sandbox, bare_kylin)
    # turnout plans for the smaller index, but no hint can name its model, and Kylin goes by cost.
    scene.partition().define(model(name="1st", indexes=[Index(["shop"])]))
    scene.define(model(name="cheap", cost=1))
    with scene.stack:
        scene.start({"cache": {"max_size": "1MB"}})
        scene.assert_on_kylin("SELECT channel, SUM(amount) FROM sales GROUP BY channel")
        wait_for(lambda: scene.route(COVERED).model == "1st", "both models")
        assert route_of(scene, COVERED) == ("kylin", "covered")
        assert last_route(scene.client).model == "cheap"

        enforce(scene.turnout, rule({"require": "starrocks"}, model="cheap"))
        assert scene.route(COVERED).engine == "kylin"
        # The first answer is in turnout's cache, and the second is not.
        for sql in [COVERED, f"{COVERED} ORDER BY shop"]:
            assert route_of(scene, sql) == ("starrocks", "rule")
            assert "Kylin chose a model" in last_route(scene.client).detail


def test_no_rule_skips_the_permission_probe(scene, mariadb):
    mariadb.create_user("outsider", "outsider", [f"SELECT ON {scene.name}.shops"])
    for engine in ("prefer", "require"):
        enforce(scene.turnout, rule({engine: "kylin", "allow": True, "freshness": "trust"}))
        with scene.box.connect(scene.turnout, "outsider") as outsider:
            assert error_of(outsider, COVERED)[0] == DENIED
    assert not scene.kylin.requests("query")
    mariadb.execute("DROP USER outsider")


@pytest.mark.parametrize(
    ("sql", "engine"),
    [
        (COVERED, "kylin"),
        (f"/* turnout:starrocks */ {COVERED}", "starrocks"),
        ("SELECT shop, HEX(SUM(amount)) FROM sales GROUP BY shop", "split"),
    ],
    ids=["kylin", "starrocks", "split"],
)
def test_a_row_limit_is_an_error_on_every_route(scene, sql, engine):
    enforce(scene.turnout, rule({"row_limit": 4}))
    assert scene.engine_of_right_answer(sql) == engine
    enforce(scene.turnout, rule({"row_limit": 3}))
    assert error_of(scene.client, sql)[0] == ROW_LIMIT
    route = last_route(scene.client)
    assert (route.engine, route.reason) == (engine, "row_limit")
    with RawClient(scene.turnout).log_in() as client:
        client.query(f"USE {scene.name}")
        assert client.execute(client.prepare(sql)).error == ROW_LIMIT
        assert client.last_engine() == engine


def test_splitting_can_be_turned_off_and_on_again_by_rule(scene):
    sql = "SELECT shop, HEX(SUM(amount)) FROM {} GROUP BY shop"
    enforce(scene.turnout, rule({"split": True}, model="returns"), routing={"split": False})
    assert scene.engine_of_right_answer(sql.format("sales")) == "starrocks"
    assert scene.engine_of_right_answer(sql.format("returns")) == "split"


def test_a_time_limit_cancels_the_query_on_kylin(scene, starrocks):
    enforce(scene.turnout, rule({"time_limit": "2s"}))
    scene.kylin.set_fault("hang")
    starrocks.clear_log()
    assert error_of(scene.client, COVERED)[0] == TIME_LIMIT
    wait_for(lambda: scene.kylin.requests("cancel"), "the cancellation")
    assert COVERED not in starrocks.statements()


def test_a_full_kylin_spills_to_starrocks(scene):
    sql = COVERED.replace("sales", f"{scene.name}.sales")
    enforce(scene.turnout, queues=[{"name": "kylin", "max_running": 1, "max_wait": "5m"}])
    scene.kylin.set_fault("hang")
    with ExitStack() as stack:
        first = start(stack, scene.turnout, sql)
        wait_for_queue(scene.turnout, "kylin", 1, 0)
        second = start(stack, scene.turnout, sql)
        wait_for_queue(scene.turnout, "kylin", 1, 1)
        query(scene.client, f"KILL QUERY {second.id}")
        assert second.read_result().error == INTERRUPTED

        for limit in ({"max_waiting": 0}, {"max_wait": "50ms"}):
            enforce(scene.turnout, queues=[{"name": "kylin", "max_running": 1, **limit}])
            assert route_of(scene, COVERED) == ("starrocks", "kylin_busy")
        assert "kylin_busy" in error_of(scene.client, f"/* turnout:kylin */ {COVERED}")[1]
        scene.kylin.clear_faults()
        assert (len(first.read_result().rows), first.last_engine()) == (4, "kylin")


def test_the_breaker_spares_queries_a_silent_kylin_and_closes_again(scene):
    turnout = scene.box.start_turnout({"kylin": {"timeout": "1s"}})
    enforce(turnout, breaker={"failures": 2, "cooldown": "1h"})
    with scene.box.connect(turnout) as client:

        def reason():
            assert len(query(client, COVERED).rows) == 4
            return last_route(client).reason

        wait_until_routed(client, COVERED)
        scene.kylin.set_fault("hang")
        assert [reason() for _ in range(6)] == ["kylin_timeout"] * 2 + ["breaker_open"] * 4
        assert len(scene.kylin.requests("query")) == 2
        assert "the breaker has opened" in turnout.log

        enforce(turnout, breaker={"failures": 2, "cooldown": "100ms"})
        wait_for(lambda: reason() == "kylin_timeout", "a trial")
        scene.kylin.clear_faults()
        wait_for(lambda: reason() == "covered", "the breaker to close")
        turnout.wait_for_log("the breaker has closed")
    turnout.stop()


def test_a_time_limit_opens_the_breaker_for_its_user_alone(scene):
    turnout = scene.box.start_turnout({"kylin": {"timeout": "60s"}})
    rules = rule({"time_limit": "1s"}, user="demo"), rule({"time_limit": "1m"}, "s", user="admin")
    with scene.box.connect(turnout) as hasty, scene.box.connect(turnout, "admin") as other:

        def reason(client):
            assert len(query(client, COVERED).rows) == 4
            return last_route(client).reason

        def breakers():
            metrics = Api(turnout).metrics()
            names = "breaker_open", "user_breakers_open", "user_breaker_openings_total"
            return [metrics[f"turnout_kylin_{name}"] for name in names]

        wait_until_routed(hasty, COVERED)
        assert reason(hasty) == "covered"
        enforce(turnout, *rules, breaker={"failures": 2, "cooldown": "1h"})
        scene.kylin.set_fault("hang")
        assert [error_of(hasty, COVERED)[0] for _ in range(2)] == [TIME_LIMIT] * 2
        scene.kylin.clear_faults()
        assert [reason(other), reason(hasty)] == ["covered", "breaker_open"]
        assert "the breaker has opened" not in turnout.log
        assert breakers() == [0, 1, 1]

        enforce(turnout, *rules, breaker={"failures": 2, "cooldown": "100ms"})
        wait_for(lambda: reason(hasty) == "covered", "a trial")
        turnout.wait_for_log("meets a user's time limit again")
        assert breakers() == [0, 0, 1]
    turnout.stop()


def test_a_waiting_query_is_spared_once_the_breaker_opens(scene):
    sql = COVERED.replace("sales", f"{scene.name}.sales")
    turnout = scene.box.start_turnout({"kylin": {"timeout": "1s"}})
    queue = {"name": "kylin", "max_running": 1, "max_wait": "5m"}
    enforce(turnout, queues=[queue], breaker={"failures": 1, "cooldown": "1h"})
    with ExitStack() as stack:
        wait_until_routed(stack.enter_context(turnout.connect()), sql)
        scene.kylin.set_fault("hang")
        clients = [start(stack, turnout, sql) for _ in range(4)]
        assert [len(client.read_result().rows) for client in clients] == [4] * 4
        routes = [client.query("SHOW LAST ROUTE").rows[0] for client in clients]
        assert sum(b"breaker_open" in route for route in routes) == 3
    turnout.stop()


def test_a_slowed_engine_loses_traffic_and_wins_it_back(scene, starrocks):
    sql = "SELECT channel, SUM(amount) FROM sales GROUP BY channel"
    enforce(scene.turnout, routing=ADAPTIVE)

    def settles_on(reason):
        """Tries never come four in a row, so that many show where the shape is at home."""
        seen = []

        def settled():
            assert len(query(scene.client, sql).rows) == 2
            seen.append(last_route(scene.client).reason)
            return seen[-4:] == [reason] * 4

        wait_for(settled, f"the reason {reason}", 120)

    scene.kylin.set_fault("delay", seconds=0.5)
    settles_on("adaptive")
    assert route_of(scene, COVERED) == ("kylin", "covered")
    assert route_of(scene, f"/* turnout:kylin */ {sql}") == ("kylin", "covered")
    scene.kylin.clear_faults()
    starrocks.set_fault("delay", "GROUP BY channel$", seconds=0.5)
    settles_on("covered")


def test_adaptive_mode_sends_nothing_into_a_guard(scene):
    guard = {"action": "refuse", "columns": 2, "unless": "nothing"}
    enforce(scene.turnout, routing=ADAPTIVE, guards={"wide": guard})
    assert error_of(scene.client, f"/* turnout:starrocks */ {RETURNS}")[0] == POLICY
    assert {route_of(scene, RETURNS) for _ in range(10)} == {("kylin", "covered")}


def test_a_split_meets_a_guard_only_if_starrocks_reads_the_table(scene, starrocks):
    sql = "SELECT shop, BIN(SUM(amount)) FROM returns GROUP BY shop"
    guard = {"action": "refuse", "columns": 2, "unless": "nothing"}
    enforce(scene.turnout, guards={"wide": guard})
    assert scene.route(sql).engine == scene.engine_of_right_answer(sql) == "split"
    starrocks.set_fault("error", "VALUES")
    assert error_of(scene.client, sql)[0] == POLICY
    assert last_route(scene.client).reason == "guard_refused"


def test_a_rule_sets_freshness_and_approximation_for_its_users(sandbox, bare_kylin):
    scene = Scene(sandbox, bare_kylin)
    scene.partition().define(model(measures=["SUM(amount)", "COUNT_DISTINCT(id) hllc(10)"]))
    distinct = "SELECT COUNT(DISTINCT id) FROM sales"
    with scene.stack:
        scene.start()
        lax = scene.stack.enter_context(sandbox.connect(scene.turnout, program_name="wall"))
        action = {"approximate": True, "freshness": "trust"}
        enforce(scene.turnout, rule(action, application="wall"))
        scene.assert_on_kylin(COVERED)
        assert scene.engine_of_right_answer(distinct) == "starrocks"
        wait_until_routed(lax, distinct)

        before = sorted(query(lax, COVERED).rows)
        scene.raise_amounts(1996)
        wait_until_routed(scene.client, COVERED, "starrocks")
        assert (
            sorted(query(lax, COVERED).rows) == before != sorted(query(scene.client, COVERED).rows)
        )
