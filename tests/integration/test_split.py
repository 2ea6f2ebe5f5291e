"""Queries that both engines answer: late rows, and expressions that only StarRocks has."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from engines.kylin_models import Index, Join, Model, Segment, yearly
from integration.api import Api
from integration.harness import (
    assert_same_answer,
    error_of,
    explain_route,
    last_route,
    query,
    wait_for,
    wait_until_routed,
)
from integration.raw_client import RawClient
from integration.rounding import assert_same_within_rounding

MEASURES = ["SUM(amount)", "COUNT(amount)", "MIN(amount)", "SUM(price)", "COUNT(price)"]
MEASURES += ["MAX(price)", "SUM(weight)", "COUNT_DISTINCT(buyer) bitmap"]
SALES = Model(
    "sales",
    "sales",
    [Index(["sold", "channel", "grade"]), Index(["city"])],
    MEASURES,
    [Join("shops", {"shop": "shop_id"}, "LEFT")],
    partition="sold",
    segments=[*yearly(1995, 1997), Segment("1998-01-01", "1998-12-20")],
)
CHANNELS = ["web", "it's", "a\\", "\\'); --", "", " ", "null", "?", "😀\n", "%_"]
SETTINGS = {"split": {"max_rows": 5000, "retry_after": "0s"}, "freshness": {"interval": "200ms"}}
# turnout hears of no change to the segments unless a split tells it to look.
UNAWARE = {"kylin": {"catalog_refresh": "5m"}}

TOTAL = "SELECT channel, SUM(amount) FROM sales GROUP BY channel"
BY_CITY = "SELECT city, SUM(amount) FROM sales LEFT JOIN shops ON shop = shop_id GROUP BY 1"


def fill(box, rows):
    box.execute(
        "CREATE TABLE sales (sold DATE, shop INT, channel VARCHAR(12), grade SMALLINT, buyer INT, "
        "amount BIGINT, price DECIMAL(12, 2), weight DOUBLE, KEY (sold))"
    )
    box.execute(
        "INSERT INTO sales SELECT DATE '1995-01-01' + INTERVAL seq MOD 1440 DAY, seq MOD 4, "
        f"ELT(seq MOD 11, {', '.join(['%s'] * len(CHANNELS))}), seq MOD 3, seq MOD 97, "
        "IF(seq MOD 13, seq * 1000000007, NULL), seq / 100 - 5, seq / 8 "
        f"FROM seq_1_to_{rows}",
        CHANNELS,
    )
    box.execute("CREATE TABLE shops (shop_id INT, city VARCHAR(8))")
    box.execute("INSERT INTO shops VALUES (0, 'Oslo'), (1, 'Lima'), (2, 'Pune')")
    box.execute("CREATE TABLE rates (grade INT, rate DECIMAL(6, 3), label VARCHAR(8))")
    box.execute("INSERT INTO rates VALUES (0, 1.5, 'low'), (1, 0.125, 'mid'), (1, 2, 'mid')")
    bounds = [None, *(f"{year}-01-01" for year in range(1995, 1999)), "1998-12-20", "2100-01-01"]
    box.partition_by("sales", "sold", bounds)
    box.partition_by("shops")
    box.define_model(SALES)
    box.execute(
        "INSERT INTO sales VALUES ('1998-12-21', 1, 'web', 1, 5, 7, 1.25, 0.5), "
        "('1998-12-10' + INTERVAL 30 DAY, 9, 'new', NULL, 500, NULL, NULL, NULL)"
    )


@contextmanager
def serving(box, *changes):
    settings = {}
    for change in (SETTINGS, *changes):
        for section, values in change.items():
            settings[section] = settings.get(section, {}) | values
    turnout = box.start_turnout(settings)
    with box.connect(turnout) as client, box.connect() as direct:
        yield turnout, client, direct
    turnout.stop()


@pytest.fixture(name="box", scope="module")
def box_fixture(module_sandbox):
    fill(module_sandbox, 3000)
    return module_sandbox


@pytest.fixture(name="served", scope="module")
def served_fixture(box):
    with serving(box) as served:
        wait_until_routed(served[1], TOTAL, "split")
        yield served


def test_starrocks_reads_only_the_late_rows(served, box, mariadb):
    _, client, direct = served

    def rows_read(connection):
        mariadb.execute("FLUSH TABLE_STATISTICS")
        query(connection, TOTAL)
        return mariadb.execute(
            "SELECT COALESCE(SUM(rows_read), 0) FROM information_schema.table_statistics "
            "WHERE table_schema = %s",
            [box.name],
        )[0][0]

    route = assert_same_answer(client, direct, TOTAL)
    assert (route.engine, route.reason, route.model) == ("split", "split_range", "sales")
    mariadb.execute("SET GLOBAL userstat = 1")
    assert 0 < rows_read(client) < rows_read(direct) / 10


def test_both_parts_and_their_ranges_are_shown(served):
    turnout, client, _ = served
    planned = explain_route(client, TOTAL)
    query(client, TOTAL)
    route = last_route(client)
    record = wait_for(lambda: turnout.history(f"search={route.query_id}"), "the record")[0]

    assert "sold before 1998-12-20" in planned.detail
    assert "sold from 1998-12-20 on" in planned.detail
    assert planned.kylin_sql == route.kylin_sql == record["kylin_sql"]
    assert (record["engine"], record["model"], record["index"]) == ("split", "sales", 1)
    assert record["ranges"] == {
        "kylin": ["sold before 1998-12-20"],
        "starrocks": ["sold from 1998-12-20 on"],
    }
    assert "t0.`sold` >= '1998-12-20'" in record["starrocks_sql"]
    assert "VALUES" not in record["starrocks_sql"]
    assert record["rows"] == len(CHANNELS) + 2
    assert record["kylin_error"] is None


BUILT = "sold < '1998-01-01'"
RANGE_CASES = [
    "SELECT COUNT(*), COUNT(amount), MIN(amount), MAX(price), SUM(weight), MAX(sold) FROM sales",
    "SELECT grade, AVG(amount), AVG(price) FROM sales GROUP BY 1 ORDER BY 1 DESC",
    "SELECT channel c, SUM(price) s FROM sales GROUP BY c HAVING s > 2 ORDER BY s DESC LIMIT 1, 3",
    "SELECT COUNT(*), SUM(amount) FROM sales WHERE channel = 'new'",
    "SELECT COUNT(*), SUM(amount) FROM sales WHERE channel = 'none'",
    "SELECT 'all', COUNT(*) FROM sales WHERE channel = 'none' GROUP BY 1",
    "SELECT DISTINCT channel, grade FROM sales",
    "SELECT COUNT(DISTINCT channel), SUM(DISTINCT grade) FROM sales",
    "SELECT DATE_TRUNC('month', sold), COUNT(DISTINCT buyer) FROM sales GROUP BY 1",
    "SELECT YEAR(sold), SUM(SUM(amount)) OVER (ORDER BY YEAR(sold)) FROM sales GROUP BY 1",
    "SELECT SUM(amount) FROM sales WHERE sold BETWEEN '1998-06-01' AND NOW()",
    "SELECT SUM(amount) FROM sales WHERE sold BETWEEN '1998-06-01' AND DATE(NOW(6))",
    BY_CITY,
    "WITH v AS (SELECT s.*, price * 2 AS twice FROM sales s WHERE grade < 2) "
    "SELECT v.grade, SUM(twice) FROM v GROUP BY grade",
    "SELECT channel, SUM(amount) FROM sales JOIN (SELECT channel top FROM sales GROUP BY 1 "
    "ORDER BY COUNT(*) DESC, 1 LIMIT 3) t ON channel = top GROUP BY 1",
    "SELECT channel, SUM(amount) FROM sales GROUP BY 1 "
    "HAVING SUM(amount) > (SELECT SUM(amount) / 11 FROM sales)",
]
FINISH_CASES = [
    f"SELECT SUBSTRING_INDEX(sold, '-', -2), SUM(amount) FROM sales WHERE {BUILT} GROUP BY 1",
    f"SELECT HEX(channel), MIN(amount) FROM sales WHERE {BUILT} GROUP BY HEX(channel)",
    f"SELECT SQRT(COUNT(*)) FROM sales WHERE {BUILT} AND REVERSE(channel) = 'bew'",
    f"SELECT COUNT(*) FROM sales WHERE {BUILT} AND channel = 'a\\\\'",
    "SELECT SUM(CASE WHEN MD5(channel) < '8' THEN amount ELSE 0 END), SUM(ASCII(channel)), "
    f"COUNT(NULLIF(ASCII(channel), 0)) FROM sales WHERE {BUILT}",
    f"SELECT label, t FROM (SELECT grade, SUM(price) t FROM sales WHERE {BUILT} GROUP BY 1) a "
    "LEFT JOIN rates USING (grade)",
    "SELECT label, SUM(amount * rate), COUNT(*) FROM sales LEFT JOIN rates r "
    f"ON r.grade = sales.grade WHERE {BUILT} GROUP BY label",
    f"SELECT COUNT(*) FROM sales WHERE {BUILT} AND grade NOT IN (SELECT grade FROM rates)",
    f"SELECT grade FROM sales WHERE {BUILT} GROUP BY 1 EXCEPT SELECT grade FROM rates",
    f"SELECT UPPER(label) l, COUNT(*) FROM sales JOIN rates USING (grade) WHERE {BUILT} GROUP BY l",
    "SELECT n, label FROM (SELECT * FROM (SELECT grade g, COUNT(*) n FROM sales "
    f"WHERE {BUILT} GROUP BY 1) a JOIN rates ON grade = g) b",
    f"WITH a (g, n) AS (SELECT grade & 1, COUNT(*) FROM sales WHERE {BUILT} GROUP BY 1) "
    "SELECT x.g, y.n FROM a x, a y WHERE x.n < (SELECT MAX(rate) * 1000 FROM rates "
    "WHERE grade = x.g)",
]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [(sql, "split_range") for sql in RANGE_CASES] + [(sql, "split_finish") for sql in FINISH_CASES],
)
def test_the_answer_is_that_of_starrocks(served, sql, reason):
    _, client, direct = served
    actual = query(client, sql)
    route = last_route(client)

    assert (route.engine, route.reason) == ("split", reason), route
    assert_same_within_rounding(actual, query(direct, sql), "ORDER BY" in sql.rpartition(")")[2])


def test_late_rows_cannot_wrap_an_average_round(served):
    plan = explain_route(served[1], "SELECT AVG(amount) FROM sales")
    query(served[1], "SELECT AVG(amount) FROM sales")
    record = wait_for(lambda: served[0].history("search=AVG(amount)&engine=split"), "the record")[0]
    assert plan.engine == "split"
    assert "sum(CAST(t0.`amount` AS DOUBLE))" in record["starrocks_sql"]


def test_what_does_not_combine_is_not_split(served):
    _, client, direct = served
    for sql in (
        "SELECT channel, COUNT(DISTINCT buyer) FROM sales GROUP BY 1",
        "SELECT STDDEV(grade) FROM sales",
        "SELECT COUNT(*) FROM sales WHERE RAND() < 2",
    ):
        assert assert_same_answer(client, direct, sql).engine == "starrocks"
    assert "range_not_built" in error_of(client, f"/* turnout:kylin */ {TOTAL}")[1]


def test_an_alias_is_not_taken_for_a_column_that_a_subquery_reads(served):
    """turnout knows the columns of shops, and not those of rates."""
    _, client, direct = served
    for rows in ("shops WHERE city", "rates WHERE label"):
        sql = (
            "SELECT REVERSE(channel) AS channel, SUM(amount) FROM sales GROUP BY sales.channel "
            f"HAVING 0 < (SELECT COUNT(*) FROM {rows} > channel)"
        )
        assert assert_same_answer(client, direct, sql).engine == "starrocks"


def test_starrocks_can_sort_by_a_column_in_place_of_its_alias(served):
    _, client, direct = served
    sql = "SELECT sold grade, grade g, COUNT(*) FROM sales GROUP BY 1, 2 ORDER BY grade, 1 LIMIT 3"
    assert [g for _, g, _ in query(direct, sql).text] == [None, "0", "0"]
    assert assert_same_answer(client, direct, sql, ordered=True).reason == "unresolved_name"


def test_prepared_statements_keep_their_parameters(served, box, starrocks):
    turnout, *_ = served
    sql = (
        f"SELECT grade, YEAR(sold), SUM(price), COUNT(*) + ? FROM {box.name}.sales "
        "WHERE REVERSE(channel) <> ? AND sold >= ? GROUP BY 1, 2 ORDER BY 1, 2"
    )
    with RawClient(turnout).log_in() as ours, RawClient(starrocks).log_in() as theirs:
        statements = [(raw, raw.prepare(sql)) for raw in (ours, theirs)]
        starrocks.clear_log()
        for values, engine in [
            ([1, "s'ti", "1997-01-01"], "split"),
            ([2, "bew", "1995-06-01"], "split"),
            ([3, "bew", "1998-12-21"], "starrocks"),
        ]:
            first = values[0] == 1
            actual, expected = (raw.execute(s, values, types=first) for raw, s in statements)
            assert actual.rows
            assert (actual.columns, actual.rows) == (expected.columns, expected.rows)
            assert ours.last_engine() == engine
    commands = [entry for entry in starrocks.log() if "turnout_parts" in str(entry["sql"])]
    assert commands
    assert not any("bew" in entry["sql"] for entry in commands)


@pytest.mark.parametrize(
    ("sql", "engine"),
    [
        ("SELECT grade FROM sales WHERE grade > ? GROUP BY 1 ORDER BY grade * ?", "starrocks"),
        ("SELECT grade FROM sales GROUP BY 1 ORDER BY grade * ?, grade * ?", "split"),
        # Only the split would have a ? in ORDER BY.
        (
            "SELECT grade FROM (SELECT grade, grade * ? k FROM sales WHERE grade > ?) v "
            "GROUP BY 1 ORDER BY MIN(k)",
            "starrocks",
        ),
    ],
)
def test_starrocks_binds_order_by_first(served, box, starrocks, sql, engine):
    sql = sql.replace("sales", f"{box.name}.sales")
    with RawClient(served[0]).log_in() as ours, RawClient(starrocks).log_in() as theirs:
        actual, expected = (raw.execute(raw.prepare(sql), [1, -1]) for raw in (ours, theirs))
        assert actual.rows == expected.rows
        assert ours.last_engine() == engine


def test_bound_values_count_towards_the_size(served, box, bare_kylin):
    sql = f"SELECT SUM(amount) FROM {box.name}.sales WHERE REVERSE(channel) <> ?"
    with RawClient(served[0]).log_in() as raw:
        statement = raw.prepare(sql)
        expected = raw.execute(statement, ["x"]).rows
        assert raw.last_engine() == "split"
        bare_kylin.clear_requests()
        assert raw.execute(statement, ["x" * (5 << 20)]).rows == expected
        assert raw.last_engine() == "starrocks"
    assert not bare_kylin.queries()


def test_a_user_without_select_gets_the_refusal(served, box, mariadb):
    turnout, client, _ = served
    mariadb.create_user("splitless", "splitless", [f"SELECT ON {box.name}.shops"])
    query(client, TOTAL)
    with box.connect(turnout, "splitless") as ours, box.connect(None, "splitless") as theirs:
        assert error_of(ours, TOTAL) == error_of(theirs, TOTAL)
        assert explain_route(ours, TOTAL).reason == "probe_failed"


@pytest.mark.parametrize(
    ("kind", "match"),
    [("error", "turnout_parts"), ("error_after_rows", "turnout_parts"), ("error", "AS turnout_0")],
)
def test_a_failure_at_starrocks_falls_back(served, starrocks, kind, match):
    _, client, direct = served
    # Its types are not in the cache yet.
    sql = TOTAL if match == "turnout_parts" else "SELECT MAX(price), COUNT(price) FROM sales"
    starrocks.set_fault(kind, match, rows=2)
    route = assert_same_answer(client, direct, sql)
    assert (route.engine, route.reason) == ("starrocks", "split_failed")


@pytest.mark.parametrize(
    ("kind", "route", "reason"),
    [
        ("half_reply", "query", "kylin_bad_reply"),
        ("garbage", "metadata", "kylin_bad_reply"),
        ("http_500", "metadata", "kylin_error"),
    ],
)
def test_a_failure_at_kylin_falls_back(box, bare_kylin, kind, route, reason):
    """A new turnout knows no signature, so it has the segments listed."""
    # The catalog's loader lists segments too, with other parameters.
    listing = "/segments?project="
    with serving(box) as (_, client, direct):
        wait_until_routed(client, TOTAL, "split")
        bare_kylin.set_fault(kind, route=route, matching="" if route == "query" else listing)
        taken = assert_same_answer(client, direct, TOTAL)
        assert (taken.engine, taken.reason) == ("starrocks", reason)
        bare_kylin.clear_faults()
        wait_for(lambda: assert_same_answer(client, direct, TOTAL).engine == "split", "a split")


@pytest.mark.parametrize("way", ["KILL", "API"])
@pytest.mark.parametrize("engine", ["kylin", "starrocks"])
def test_a_killed_split_does_not_fall_back(served, box, starrocks, bare_kylin, engine, way):
    turnout, killer, _ = served

    def is_running():
        if engine == "kylin":
            return any(entry["outcome"] == "running" for entry in bare_kylin.queries())
        return any("turnout_parts" in str(entry) for entry in starrocks.connections())

    if engine == "kylin":
        bare_kylin.set_fault("hang")
    else:
        starrocks.set_fault("hang", "turnout_parts")
    with box.connect(turnout) as victim, ThreadPoolExecutor(1) as pool:
        starrocks.clear_log()
        outcome = pool.submit(error_of, victim, TOTAL)
        wait_for(is_running, "the query")
        if way == "KILL":
            query(killer, f"KILL QUERY {victim.thread_id()}")
        else:
            (running,) = wait_for(lambda: Api(turnout).get("/api/running")["items"], "the list")
            Api(turnout).post(f"/api/running/{running['query_id']}/cancel")
        assert outcome.result(60)
        assert TOTAL not in starrocks.statements()
        assert query(victim, "SELECT 1").value == "1"


def test_a_cancelled_split_fails_although_starrocks_finishes_it(served, box, starrocks):
    turnout, api = served[0], Api(served[0])
    starrocks.replace(r"KILL QUERY \d+", "SET @killed = 1")
    starrocks.set_fault("hang", "turnout_parts")
    with box.connect(turnout) as victim, ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(error_of, victim, TOTAL)
        wait_for(lambda: "turnout_parts" in str(starrocks.connections()), "the query")
        (running,) = wait_for(lambda: api.get("/api/running")["items"], "the list")
        api.post(f"/api/running/{running['query_id']}/cancel")
        starrocks.clear_faults()
        assert outcome.result(60)[0] == 1317
        assert query(victim, "SELECT 1").value == "1"


def test_a_large_answer_is_streamed(served):
    _, client, direct = served
    sql = "SELECT sold, REPEAT('x', 2000), SUM(amount) FROM sales GROUP BY 1"
    assert assert_same_answer(client, direct, sql).engine == "split"


@pytest.fixture(name="put")
def put_fixture(served):
    def put(**document):
        Api(served[0]).send("PUT", "/api/policy", {"version": 1} | document).expect(200)

    yield put
    put()


def test_the_policy_limits_rows_and_turns_splitting_off(served, put):
    _, client, direct = served
    put(rules=[{"name": "few", "match": {"table": ["sales"]}, "action": {"row_limit": 5}}])
    assert "limit of 5 rows" in error_of(client, TOTAL)[1]
    put(rules=[{"name": "off", "action": {"split": False}}])
    assert assert_same_answer(client, direct, TOTAL).reason == "range_not_built"
    put(routing={"split": False})
    assert assert_same_answer(client, direct, TOTAL).reason == "range_not_built"


@pytest.mark.parametrize("match", [{"table": ["sales"]}, {"model": ["sales"]}])
def test_a_rule_that_requires_kylin_gets_no_split(served, put, bare_kylin, match):
    _, client, _ = served
    put(rules=[{"name": "only", "match": match, "action": {"require": "kylin"}}])
    bare_kylin.clear_requests()
    assert explain_route(client, TOTAL).engine == "none"
    assert "requires Kylin" in error_of(client, TOTAL)[1]
    assert not bare_kylin.queries()


def test_a_time_limit_stops_the_finishing_statement(served, put, starrocks):
    _, client, _ = served
    put(rules=[{"name": "brief", "match": {"table": ["sales"]}, "action": {"time_limit": "1s"}}])
    starrocks.clear_log()
    starrocks.set_fault("hang", "turnout_parts")
    assert "time limit" in error_of(client, TOTAL)[1]
    assert TOTAL not in starrocks.statements()


def test_splits_wait_in_their_queue(served, box, put, starrocks):
    turnout, _, direct = served
    rule = {"name": "few", "match": {"table": ["sales"]}, "action": {"queue": "one"}}
    put(rules=[rule], queues=[{"name": "one", "max_running": 1}])
    starrocks.set_fault("hang", "turnout_parts")

    def ask():
        with box.connect(turnout) as client:
            return query(client, TOTAL), last_route(client).engine

    def waiting():
        queues = Api(turnout).get("/api/status")["queues"]
        return [(q["running"], q["waiting"]) for q in queues if q["name"] == "one"] == [(1, 2)]

    with ThreadPoolExecutor(3) as pool:
        answers = [pool.submit(ask) for _ in range(3)]
        wait_for(waiting, "two in the queue")
        starrocks.clear_faults()
        for answer, engine in (future.result(60) for future in answers):
            assert (sorted(answer.text, key=repr), engine) == (
                sorted(query(direct, TOTAL).text, key=repr),
                "split",
            )


def test_a_slow_split_loses_to_starrocks(served, put, starrocks):
    _, client, direct = served
    put(routing={"mode": "adaptive", "explore": 0.5})
    starrocks.set_fault("delay", "turnout_parts", seconds=0.5)
    wait_for(lambda: assert_same_answer(client, direct, TOTAL).reason == "adaptive", "StarRocks")


@pytest.mark.parametrize("limit", [{"max_rows": 100}, {"max_size": "4KB"}])
def test_too_much_to_inline_is_remembered(box, bare_kylin, limit):
    sql = "SELECT sold, SUM(amount) FROM sales WHERE grade < {} GROUP BY 1"
    with serving(box, {"split": {"retry_after": "1h"} | limit}) as (_, client, direct):
        wait_until_routed(client, TOTAL, "split")
        bare_kylin.clear_requests()
        for grade in (2, 3):
            route = assert_same_answer(client, direct, sql.format(grade))
            assert (route.engine, route.reason) == ("starrocks", "split_too_large")
        assert len(bare_kylin.queries()) == 1
        assert assert_same_answer(client, direct, TOTAL).engine == "split"


def test_a_revoke_during_a_split_stops_no_later_one(box, starrocks):
    with serving(box, {"split": {"retry_after": "1h"}}) as (_, client, direct):
        wait_until_routed(client, TOTAL, "split")
        for code, then in (5203, "split"), (1064, "starrocks"):
            starrocks.set_fault("error", "turnout_parts", times=1, code=code)
            assert assert_same_answer(client, direct, TOTAL).reason == "split_failed"
            assert assert_same_answer(client, direct, TOTAL).engine == then


def test_a_node_must_have_new_segments_before_it_is_asked(sandbox, bare_kylin):
    """A node that lags could answer without a segment, and list it a moment later."""
    fill(sandbox, 300)
    with serving(sandbox, UNAWARE) as (_, client, direct):
        wait_until_routed(client, TOTAL, "split")
        bare_kylin.drop_segments("sales", "1995-06-01", sandbox.name)
        bare_kylin.clear_requests()
        assert assert_same_answer(client, direct, TOTAL).reason == "segments_changed"
        assert not bare_kylin.queries()


def test_segments_that_change_after_the_decision(sandbox, bare_kylin):
    """TOTAL reads an index that has the dates, and BY_CITY one that has not."""
    fill(sandbox, 300)
    tail = Segment("1998-12-20", "2000-01-01")

    def answer_around(change, sql):
        with serving(sandbox, UNAWARE) as (_, client, direct), ThreadPoolExecutor(1) as pool:
            wait_until_routed(client, sql, "split")
            bare_kylin.clear_requests()
            bare_kylin.set_fault("hang")
            route = pool.submit(assert_same_answer, client, direct, sql)
            wait_for(bare_kylin.queries, "the query")
            change()
            bare_kylin.clear_faults()
            return route.result(60).reason

    def drop(containing):
        bare_kylin.drop_segments("sales", containing, sandbox.name)

    def build():
        sandbox.build_segment("sales", tail)

    for sql in TOTAL, BY_CITY:
        assert answer_around(build, sql) == "segments_changed"
        drop("1999-01-01")
    assert answer_around(lambda: drop("1995-06-01"), TOTAL) == "segments_changed"

    # What was dropped is now a hole, and a changed segment and a NULL date are StarRocks' too.
    sandbox.execute("INSERT INTO sales (sold, amount) VALUES (NULL, 1), ('1997-05-05', 2)")
    with serving(sandbox) as (_, client, direct):
        wait_until_routed(client, TOTAL, "split")
        detail = assert_same_answer(client, direct, TOTAL).detail
    assert "reads sold before 1996-01-01 and sold from 1997-01-01 to before 1998-01-01" in detail
    assert "sold that is NULL" in detail
