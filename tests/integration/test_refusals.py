"""Kylin answers no statement that StarRocks would refuse, although the probe of it passes."""

from contextlib import ExitStack

import pytest

from integration.api import Api
from integration.harness import (
    assert_same_answer,
    connect,
    error_of,
    explain_route,
    last_route,
    query,
    wait_for,
    wait_until_routed,
)
from integration.raw_client import QUERY, RawClient
from integration.turnout import UNVERSIONED, Turnout, default_settings, merge

TOTAL = "SELECT SUM(lo_revenue) FROM lineorder"
BY_MODE = "SELECT lo_shipmode, SUM(lo_revenue) FROM lineorder WHERE lo_shipmode = '{}' GROUP BY 1"
SPLIT = "SELECT lo_shipmode, SQRT(SUM(lo_revenue)) FROM lineorder GROUP BY 1"
SWITCH = "ADMIN SET FRONTEND CONFIG ('enable_sql_blacklist' = '{}')"


@pytest.fixture(scope="module")
def turnout(tmp_path_factory, starrocks, kylin):
    settings = merge(default_settings(starrocks, kylin), {"split": {"max_rows": 1000}})
    server = Turnout(tmp_path_factory.mktemp("turnout"), settings)
    try:
        server.start()
        yield server.wait_for_kylin()
    finally:
        server.stop()


@pytest.fixture
def admin(turnout):
    with turnout.connect("admin") as connection:
        yield connection
        query(connection, SWITCH.format("false"))


@pytest.fixture
def ban(admin):
    """ban(pattern) adds it through turnout, whose own account may read the list."""

    def add(pattern):
        query(admin, SWITCH.format("true"))
        query(admin, "ADD SQLBLACKLIST '{}'".format(pattern.replace("\\", "\\\\")))

    query(admin, "GRANT BLACKLIST ON SYSTEM TO USER turnout")
    yield add
    query(admin, "REVOKE BLACKLIST ON SYSTEM FROM USER turnout")


def blacklist_problems(turnout):
    listed = Api(turnout).get("/api/status")["problems"]
    return [problem["detail"] for problem in listed if problem["check"] == "blacklist"]


def warm(client, direct, sql, engine="kylin"):
    """Leaves the query's probe and its answer in the caches."""
    wait_until_routed(client, sql, engine)
    assert assert_same_answer(client, direct, sql).engine == engine


@pytest.mark.parametrize(
    ("pattern", "sql", "engine"),
    [
        (r"sum\(lo_revenue\) from lineorder$", f"{TOTAL.replace(' ', '  ')}\n", "kylin"),
        ("limit 100", f"{TOTAL} LIMIT\t100", "kylin"),
        ("nightly report", f"/* Nightly\nreport */ {TOTAL}", "kylin"),
        (r"sqrt.* by 1$", SPLIT, "split"),
        (r"\x21$|order$", TOTAL, "kylin"),
        ("café", f"/* CAFÉ */ {TOTAL}", "kylin"),
    ],
)
def test_a_blacklisted_statement(client, direct, ban, pattern, sql, engine):
    warm(client, direct, sql, engine)
    ban(pattern)
    assert error_of(client, sql) == error_of(direct, sql)
    assert error_of(client, sql)[0] == 5202
    assert explain_route(client, sql).reason == "blacklist"


def test_a_blacklisted_literal_leaves_the_shape_on_kylin(client, direct, ban):
    ban("= .air.")
    warm(client, direct, BY_MODE.format("MAIL"))
    assert error_of(client, BY_MODE.format("AIR"))[0] == 5202
    assert "blacklist" in error_of(client, f"/* turnout:kylin */ {BY_MODE.format('AIR')}")[1]


def test_a_list_that_is_switched_off_does_not_count(client, direct, admin, ban):
    ban("lineorder$")
    assert error_of(client, TOTAL)[0] == 5202
    query(admin, SWITCH.format("false"))
    warm(client, direct, TOTAL)


def test_a_pattern_that_backtracks_for_ever_is_given_up(turnout, client, admin, ban):
    ban("(a+)+b$")
    route = explain_route(client, f"{TOTAL} /* {'a' * 60} b */")
    assert (route.engine, route.reason) == ("starrocks", "blacklist")
    (detail,) = blacklist_problems(turnout)
    assert "takes too many steps" in detail
    query(admin, SWITCH.format("false"))
    wait_until_routed(client, TOTAL)
    assert blacklist_problems(turnout) == []


def test_leading_wildcards_on_a_long_statement(client, ban):
    for pattern in ".*secret.*", "(.*)hidden|.+?private", "x[|].*y|z(a|.*b)c", "^(.*)?q{3}":
        ban(pattern)

    def reason(words):
        return explain_route(client, f"{TOTAL} /* {'the cadet ' * 2000}{words} */").reason

    wait_until_routed(client, TOTAL)
    assert reason("") == "covered"
    for words in "secret", "hidden", "private", "x|..y", "z..bc", "qqq":
        assert reason(words) == "blacklist", words


def test_a_long_statement_is_searched_again_for_a_new_pattern(client, ban):
    sql = f"{TOTAL} /* {'the cadet ' * 2000} secret */"
    ban("hidden")
    wait_until_routed(client, sql)
    ban("secret")
    assert [explain_route(client, sql).reason for _ in range(2)] == ["blacklist"] * 2


def test_the_patterns_share_one_limit_on_steps(client, ban):
    sql = f"{TOTAL} /* {'ab' * 700} */"
    ban("a.*cb")  # about 500,000 steps
    wait_until_routed(client, sql)
    for number in range(20):
        ban(f"word{number}")
    assert "takes too many steps" in explain_route(client, sql).detail


def test_a_prepared_statement(turnout, client, ban):
    wait_until_routed(client, TOTAL)
    with RawClient(turnout).log_in() as raw:
        statement = raw.prepare(TOTAL)
        assert raw.execute(statement).rows
        assert raw.last_engine() == "kylin"
        ban("omit")
        assert raw.execute(statement).error == 5202


def test_a_list_that_turnout_may_not_read(client, direct, admin):
    warm(client, direct, TOTAL)
    query(admin, SWITCH.format("true"))
    route = assert_same_answer(client, direct, TOTAL)
    assert route.reason == "blacklist"
    assert "BLACKLIST ON SYSTEM" in route.detail


def test_a_list_that_is_hidden_from_turnout_is_a_problem(turnout, client, admin, starrocks):
    wait_until_routed(client, TOTAL)
    starrocks.set_fault("error", "enable_sql_blacklist'$", code=5203)
    query(admin, SWITCH.format("false"))
    wait_until_routed(client, TOTAL)
    (detail,) = blacklist_problems(turnout)
    assert "may be on" in detail


def test_a_list_that_cannot_be_read_now(client, direct, admin, starrocks):
    warm(client, direct, TOTAL)
    starrocks.set_fault("error", "enable_sql_blacklist'$")
    query(admin, SWITCH.format("false"))
    assert assert_same_answer(client, direct, TOTAL).reason == "blacklist"
    starrocks.clear_faults()
    assert assert_same_answer(client, direct, TOTAL).engine == "kylin"


def test_a_kill_while_the_list_is_read(turnout, client, admin, starrocks):
    wait_until_routed(client, TOTAL)
    with RawClient(turnout).log_in() as victim:
        number = victim.query("SELECT CONNECTION_ID()").value.decode()
        query(admin, SWITCH.format("false"))
        starrocks.set_fault("hang", "enable_sql_blacklist'$")
        victim.send(QUERY, TOTAL)
        wait_for(
            lambda: any("_blacklist" in str(c["running"]) for c in starrocks.connections()), "it"
        )
        query(admin, f"KILL QUERY {number}")
        query(admin, "SELECT 1")
        starrocks.clear_faults()
        assert victim.read_result().error == 1317
        assert victim.query(TOTAL).rows


def test_those_who_wait_together_share_the_next_reading(start_turnout, starrocks):
    turnout = start_turnout({"starrocks": {"probe_lifetime": "0s", "connect_timeout": "1m"}})

    def readings():
        return sum("sql_blacklist" in sql for sql in starrocks.statements("turnout"))

    with turnout.connect() as client, ExitStack() as stack:
        wait_until_routed(client, TOTAL)
        first, *rest = (stack.enter_context(RawClient(turnout)).log_in() for _ in range(21))
        starrocks.clear_log()
        starrocks.set_fault("hang", "enable_sql_blacklist'$")
        first.send(QUERY, f"EXPLAIN ROUTE {TOTAL}")
        wait_for(readings, "the first reading")
        for other in rest:
            other.send(QUERY, f"EXPLAIN ROUTE {TOTAL}")

        def have_been_probed():
            probes = [sql for sql in starrocks.statements("demo") if "LIMIT 0" in sql]
            busy = [c for c in starrocks.connections() if c["user"] == "demo" and c["running"]]
            return len(probes) == 1 + len(rest) and not busy

        wait_for(have_been_probed, "the probes")
        query(client, "SELECT 1")
        starrocks.clear_faults()
        assert all(b"covered" in each.read_result().rows[0] for each in (first, *rest))
        assert 2 <= readings() <= 3
        assert "SHOW SQLBLACKLIST" not in starrocks.statements("turnout")


def test_the_list_is_read_while_a_health_check_hangs(start_turnout, starrocks):
    link = {"probe_lifetime": "0s", "connect_timeout": "5m", "health_interval": "50ms"}
    with start_turnout({"starrocks": link}).connect() as client:
        wait_until_routed(client, TOTAL)
        starrocks.set_fault("hang", "^SELECT 1$")
        wait_for(lambda: any(c["running"] == "SELECT 1" for c in starrocks.connections()), "it")
        assert explain_route(client, TOTAL).reason == "covered"


def test_each_frontend_has_its_own_list(start_turnout, start_frontend, starrocks, ban):
    other = start_frontend(number=2)
    with connect(other, "admin") as admin:
        query(admin, SWITCH.format("true"))
        query(admin, "ADD SQLBLACKLIST 'lineorder$'")
    frontends = [f"{frontend.host}:{frontend.port}" for frontend in (starrocks, other)]
    turnout = start_turnout({"starrocks": {"frontends": frontends}})
    with turnout.connect() as first, turnout.connect() as second:
        wait_until_routed(first, f"{TOTAL} LIMIT 5")
        reasons = {explain_route(client, TOTAL).reason for client in (first, second)}
        assert reasons == {"covered", "blacklist"}


def test_a_removed_frontend_takes_its_problem_along(start_turnout, start_frontend, starrocks):
    other = start_frontend(number=2)
    with connect(other, "admin") as admin:
        query(admin, SWITCH.format("true"))
    old, new = ({"frontends": [f"{each.host}:{each.port}"]} for each in (other, starrocks))
    turnout = start_turnout({"starrocks": old, "kylin": {"catalog_refresh": "200ms"}})
    with turnout.connect() as client:
        wait_until_routed(client, TOTAL, "starrocks", "blacklist")
        turnout.reload({"starrocks": new})
        turnout.wait_for_log("reloaded")
        assert blacklist_problems(turnout)
    wait_for(lambda: not blacklist_problems(turnout), "the problem to end")


def test_a_change_elsewhere_acts_when_the_probe_expires(start_turnout, starrocks, ban):
    turnout = start_turnout({"starrocks": {"probe_lifetime": "200ms"}})
    with turnout.connect() as client:
        wait_until_routed(client, TOTAL)
        ban("lineorder$")
        wait_until_routed(client, TOTAL, "starrocks", "blacklist")


@pytest.mark.parametrize(
    ("sql", "engine"), [(TOTAL, "kylin"), (SPLIT, "split")], ids=["whole", "split"]
)
def test_a_limit_on_partitions(client, direct, sql, engine):
    warm(client, direct, sql, engine)
    for connection in client, direct:
        query(connection, "SET scan_olap_partition_num_limit = 3")
    assert error_of(client, sql) == error_of(direct, sql)
    query(client, "SET scan_olap_partition_num_limit = 0")
    assert explain_route(client, sql).engine == engine


@pytest.mark.parametrize(
    "change", ["scan_hive_partition_num_limit = 3", "allow_hive_without_partition_filter = false"]
)
def test_a_limit_on_a_catalogs_partitions(start_turnout, direct, change):
    mapping = {"catalog": "hive", "database": "ssb", "kylin_project": "ssb"}
    sql = TOTAL.replace("lineorder", "hive.ssb.lineorder")
    with start_turnout({"databases": [mapping]} | UNVERSIONED).connect() as client:
        warm(client, direct, sql)
        for connection in client, direct:
            query(connection, f"SET {change}")
        assert error_of(client, sql) == error_of(direct, sql)


@pytest.mark.parametrize("change", ["enable_strict_type = true", "enable_strict_order_by = false"])
def test_a_probe_is_not_shared_across_variables(client, direct, starrocks, change):
    warm(client, direct, TOTAL)
    query(client, f"SET {change}")
    starrocks.set_fault("error", "lineorder")
    assert error_of(client, TOTAL)[0] == 1064


def test_a_limit_on_joined_rows_in_mariadb(start_turnout, mariadb):
    turnout = start_turnout(
        {"starrocks": {"frontends": [f"{mariadb.host}:{mariadb.port}"]}} | UNVERSIONED
    )
    with turnout.connect() as client:
        wait_until_routed(client, TOTAL)
        query(client, "SET max_join_size = 5")
        assert error_of(client, TOTAL)[0] == 1104
        assert last_route(client).engine == "starrocks"
