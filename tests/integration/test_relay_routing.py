"""Kylin's answers: the same packets as the server's own, and never the wrong ones."""

import dataclasses
import datetime
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from engines.kylin_models import SSB_MODELS
from integration import raw_client as raw
from integration.harness import (
    assert_same_answer,
    error_of,
    explain_route,
    last_route,
    mariadb_client,
    query,
    wait_for,
    wait_until_routed,
)
from integration.raw_client import RawClient
from integration.ssb_queries import SSB_QUERIES
from integration.tls_front import tls_front

COVERED = "SELECT lo_shipmode, SUM(lo_revenue), COUNT(*) FROM lineorder GROUP BY 1 ORDER BY 1"
UNCOVERED = "SELECT lo_tax, COUNT(*) FROM lineorder GROUP BY 1"
BOUND = (
    "SELECT lo_orderdate, COUNT(*) AS n, SUM(lo_revenue) AS r FROM lineorder"
    " WHERE lo_orderdate >= ? AND lo_shipmode = ? AND lo_quantity < ? GROUP BY 1 ORDER BY 1"
)
DAY = datetime.date(1998, 1, 1)
# In MariaDB and MySQL these depend on how the query ran: through an index or a temporary table.
SCAN_FLAGS, PLAN_FLAGS = 0x30, 0xC088


def plain(reply):
    columns = [
        (c[:-5], int.from_bytes(c[-5:-3], "little") & ~PLAN_FLAGS, c[-3:]) for c in reply.columns
    ]
    statuses = [status & ~SCAN_FLAGS for status in reply.statuses]
    return dataclasses.replace(reply, columns=columns, statuses=statuses)


@pytest.fixture(params=[0, raw.DEPRECATE_EOF], ids=["eof", "no_eof"])
def pair(request, router, backend, kylin):
    with router.connect() as connection:
        wait_until_routed(connection, COVERED)
    with RawClient(router) as through, RawClient(backend) as direct:
        yield through.log_in(flags=request.param), direct.log_in(flags=request.param)


@pytest.fixture
def routed(client):
    wait_until_routed(client, COVERED)
    return client


def test_star_schema_benchmark(sandbox, bare_kylin):
    sandbox.load_ssb(50_000)

    def run_all(turnout, engine):
        with sandbox.connect(turnout) as client, sandbox.connect() as direct:
            for sql in SSB_QUERIES.values():
                wait_until_routed(client, sql, engine)
                assert assert_same_answer(client, direct, sql).engine == engine
        script = ";\n".join(SSB_QUERIES.values())
        through, expected = (
            mariadb_client(e, script, "--column-type-info", "--table", database=sandbox.name)
            for e in (turnout, direct)
        )
        assert sorted(through.stdout.splitlines()) == sorted(expected.stdout.splitlines())

        def records():
            found = [r for r in turnout.history() if r["sql"] in SSB_QUERIES.values()]
            return found if len(found) == 26 else None

        history = wait_for(records, "the history")[::-1]
        assert {record["engine"] for record in history} == {engine}
        return [record["kylin_sql"] for record in history if record["kylin_sql"]]

    assert run_all(sandbox.start_turnout(), "starrocks") == bare_kylin.queries() == []
    for model in SSB_MODELS:
        sandbox.define_model(model)
    assert run_all(sandbox.start_turnout(), "kylin") == [q["sql"] for q in bare_kylin.queries()]


@pytest.mark.parametrize(
    "sql",
    [
        COVERED,
        "SELECT lo_orderdate, COUNT(*) FROM lineorder GROUP BY 1 ORDER BY 1;",
        "SELECT lo_shipmode, COUNT(*) FROM lineorder WHERE lo_shipmode = 'none' GROUP BY 1",
    ],
    ids=["few", "thousands", "none"],
)
def test_answer_has_the_servers_packets(pair, sql):
    expected = plain(pair[1].query(sql))
    for _ in "probed", "from the probe cache":
        assert plain(pair[0].query(sql)) == expected
        assert pair[0].last_engine() == "kylin"


def test_columns_are_named_as_the_server_names_them(pair):
    for item in "SUM(lo_revenue)", "SUM( lo_revenue )":
        through, direct = (client.query(f"SELECT {item} FROM lineorder") for client in pair)
        assert plain(through) == plain(direct)
        assert pair[0].last_engine() == "kylin"


def test_prepared_statement_is_routed_on_each_execution(pair):
    client, direct = pair
    ours, theirs = client.prepare(BOUND), direct.prepare(BOUND)
    for values, types, route, engine in [
        ([DAY, "AIR", 20], True, "auto", "kylin"),
        ([DAY, "x' OR '1' = '1", 30], False, "auto", "kylin"),
        ([DAY, "RAIL", 10], False, "starrocks", "starrocks"),
        ([DAY, "SHIP", 10], False, "auto", "kylin"),
    ]:
        client.query(f"SET turnout_route = '{route}'")
        expected = plain(direct.execute(theirs, values))
        assert not expected.error
        assert plain(client.execute(ours, values, types=types)) == expected
        assert client.last_engine() == engine


def test_long_data_is_routed(pair):
    client, direct = pair
    statement = client.prepare(BOUND)
    for part in b"RA", b"IL":
        client.send(raw.LONG_DATA, statement + b"\1\0" + part)
    expected = direct.execute(direct.prepare(BOUND), [DAY, "RAIL", 20]).rows
    assert expected
    assert client.execute(statement, [DAY, "", 20], apart=[1]).rows == expected
    assert client.last_engine() == "kylin"


def test_pipelined_commands_keep_their_order_across_engines(pair):
    client, direct = pair
    texts = [COVERED, "SELECT 1", "USE ssb", COVERED, "SELECT * FROM missing", COVERED]
    for sql in texts:
        client.send(raw.QUERY, sql)
    for sql in texts:
        client.sequence = 1
        assert plain(client.read_result()) == plain(direct.query(sql))
    assert client.last_engine() == "kylin"


def test_reset_restores_the_route(pair):
    client = pair[0]
    client.query("SET turnout_route = 'starrocks'")
    assert not client.command(raw.RESET_CONNECTION).error
    assert client.query(COVERED).rows
    assert client.last_engine() == "kylin"


def test_prepared_statement_keeps_its_database(pair):
    client = pair[0]
    statement = client.prepare(COVERED)
    client.query("SET time_zone = '+00:00'")
    assert client.execute(statement).rows
    assert client.last_engine() == "kylin"
    client.query("USE information_schema")
    client.execute(statement)
    assert client.last_engine() == "starrocks"


@pytest.mark.parametrize("literal", ["AIR", "é"])
def test_latin1_connection(router, backend, literal):
    sql = f"SELECT lo_shipmode, COUNT(*) FROM lineorder WHERE lo_shipmode >= '{literal}' GROUP BY 1"
    with (
        RawClient(router).log_in(charset=8) as ours,
        RawClient(backend).log_in(charset=8) as theirs,
    ):
        through, direct = (c.query(f"{sql} ORDER BY 1".encode("latin1")) for c in (ours, theirs))
        assert plain(through) == plain(direct)
        assert ours.last_engine() == ("kylin" if literal.isascii() else "starrocks")


def test_warnings_do_not_outlive_an_answer(pair):
    client = pair[0]
    client.query(COVERED)
    assert client.query("SELECT * FROM missing").error
    client.query(COVERED)
    assert client.last_engine() == "kylin"
    assert client.query("SHOW WARNINGS").rows == []


def test_transaction_stays_on_starrocks(pair):
    for client in pair:
        client.query("BEGIN")
    assert pair[0].query(COVERED) == pair[1].query(COVERED)
    assert pair[0].last_engine() == "starrocks"
    pair[0].query("COMMIT")
    pair[0].query(COVERED)
    assert pair[0].last_engine() == "kylin"


def test_session_is_read_only_when_needed(routed, starrocks):
    def own_statements(*statements):
        starrocks.clear_log()
        for sql in statements:
            query(routed, sql)
        return [sql for sql in starrocks.statements("demo") if sql not in statements]

    assert own_statements("SET sql_select_limit = 900", "SELECT COUNT(*) FROM part") == []
    assert "current_user()" in own_statements(COVERED)[0]
    assert not any(entry["backend"] for entry in starrocks.log() if entry["user"] == "demo")
    added = own_statements(COVERED, UNCOVERED, "SHOW TABLES", COVERED)
    assert [sql if sql == "SYNC" else sql[-7:] for sql in added] == ["SYNC", "LIMIT 0"] * 2


@pytest.mark.parametrize(
    "change", ["SET sql_select_limit = 2", "SET sql_select_limit = 0", "USE hive.ssb"]
)
def test_session_state_is_honoured(routed, direct, change):
    for connection in routed, direct:
        query(connection, change)
    assert_same_answer(routed, direct, COVERED, ordered=True)


def test_unreadable_session_means_starrocks(routed, direct, starrocks):
    starrocks.set_fault("error", "current_role")
    query(routed, "USE ssb")
    assert assert_same_answer(routed, direct, COVERED).reason == "session_state"


def test_temporary_table_hides_the_real_one(turnout):
    with turnout.connect("admin") as client:
        query(client, "CREATE TEMPORARY TABLE scratch (a INT)")
        wait_until_routed(client, COVERED)
        query(client, "CREATE TEMPORARY TABLE lineorder (lo_shipmode VARCHAR(9), lo_revenue INT)")
        assert query(client, COVERED).rows == []
    with turnout.connect() as client:
        wait_until_routed(client, COVERED)


def test_override(routed, direct):
    assert assert_same_answer(routed, direct, f"/* turnout:starrocks */ {COVERED}").reason == (
        "override"
    )
    assert error_of(routed, "SET turnout_route = 'fast'")[0] == 1231
    query(routed, "SET turnout_route = 'kylin'")
    for sql in "SET NAMES utf8mb4", "SELECT @@version_comment LIMIT 1", "SHOW TABLES", "USE ssb":
        query(routed, sql)
    assert assert_same_answer(routed, direct, COVERED).engine == "kylin"
    assert "missing_dimension" in error_of(routed, UNCOVERED)[1]
    assert last_route(routed).engine == "none"
    assert "multi_statement" in error_of(routed, f"{COVERED}; {COVERED}")[1]
    assert assert_same_answer(routed, direct, f"/* turnout:auto */ {UNCOVERED}").model is None


def test_explain_route_runs_nothing(routed, kylin):
    route = explain_route(routed, COVERED)
    assert list(route) == ["engine", "reason", "detail", "model", "index", "kylin_sql"]
    assert explain_route(routed, "DROP TABLE lineorder").reason == "not_a_query"
    assert kylin.queries() == []
    query(routed, COVERED)
    last = last_route(routed)
    assert last_route(routed) == last
    assert list(last) == [*route, "query_id", "cached", "evidence_age_us"]
    assert last.kylin_sql == route.kylin_sql == kylin.queries()[0]["sql"]


@pytest.mark.parametrize("fault", ["hang", "half_reply", "disconnect", "garbage", "killed"])
def test_starrocks_answers_when_kylin_fails(start_turnout, kylin, direct, starrocks, fault):
    turnout = start_turnout({"kylin": {"timeout": "2s"}})
    with turnout.connect() as client:
        wait_until_routed(client, COVERED)
        if fault == "killed":
            kylin.kill()
        else:
            kylin.set_fault(fault)
        route = assert_same_answer(client, direct, COVERED, ordered=True)
        assert (route.engine, route.reason[:6]) == ("starrocks", "kylin_")
        assert mariadb_client(turnout, COVERED).stdout == mariadb_client(starrocks, COVERED).stdout


def test_kylin_behind_tls_must_prove_its_name(start_turnout, kylin, certificate, direct):
    with tls_front(urlsplit(kylin.url).port, *certificate) as port:
        nodes = {"nodes": [f"https://127.0.0.1:{port}"]}
        wary = start_turnout({"kylin": nodes}, wait=False)
        wary.wait_for_log("certificate")
        with wary.connect() as client:
            assert assert_same_answer(client, direct, COVERED).reason == "catalog_unavailable"
        trusting = start_turnout({"kylin": nodes | {"tls": {"ca_file": certificate[0]}}})
        with trusting.connect() as client:
            wait_until_routed(client, COVERED)
            assert assert_same_answer(client, direct, COVERED).engine == "kylin"


def test_kill_stops_kylin_and_nothing_falls_back(pair, router, kylin):
    victim = pair[0]
    kylin.set_fault("hang", times=1)
    victim.send(raw.QUERY, COVERED)
    wait_for(kylin.queries, "the query")
    with RawClient(router).log_in() as killer:
        assert not killer.query(f"KILL QUERY {victim.id}").error
    assert victim.read_result().error == 1317
    assert victim.last_engine() != "starrocks"
    wait_for(lambda: kylin.requests("cancel"), "Kylin to hear of it")
    assert victim.query(UNCOVERED).rows


def test_refused_kill_changes_nothing_and_leaving_cancels(turnout, routed, kylin):
    kylin.set_fault("hang")
    with RawClient(turnout).log_in("admin") as victim:
        victim.send(raw.QUERY, COVERED)
        wait_for(kylin.queries, "the query")
        error_of(routed, f"KILL QUERY {victim.id}")
        kylin.clear_faults()
        assert victim.read_result().rows
        assert not kylin.requests("cancel")

        kylin.set_fault("hang")
        victim.send(raw.QUERY, COVERED)
        wait_for(lambda: len(kylin.queries()) == 2, "the query")
    wait_for(lambda: kylin.requests("cancel"), "Kylin to hear of it")


def test_stream_of_kills_does_not_keep_a_query_waiting(routed, turnout, starrocks):
    killers = []

    def replace_killer():
        """One KILL is under way at every moment."""
        killers.append(stack.enter_context(RawClient(turnout)).log_in())
        killers[-1].send(raw.QUERY, f"KILL QUERY {victim.id}")
        wait_for(lambda: len(starrocks.statements("demo")) == len(killers), "the KILL")
        for older in killers[:-1]:
            older.socket.close()
        return starrocks.statements("admin")

    starrocks.set_fault("hang", "KILL QUERY")
    starrocks.clear_log()
    with RawClient(turnout).log_in("admin") as victim, ExitStack() as stack:
        replace_killer()
        victim.send(raw.QUERY, "SELECT last_query_id() FROM lineorder LIMIT 1")
        wait_for(replace_killer, "the query to reach StarRocks")
        assert victim.read_result().rows


def start_probe(victim, starrocks, alias):
    starrocks.set_fault("hang", f"(?i){alias}.*LIMIT 0")
    victim.send(raw.QUERY, f"SELECT COUNT(*) AS {alias} FROM lineorder")
    wait_for(lambda: any(alias in sql for sql in starrocks.statements("demo")), "the probe")


def test_kill_during_the_probe(routed, turnout, starrocks, kylin):
    with RawClient(turnout).log_in() as victim:
        start_probe(victim, starrocks, "unprobed")
        query(routed, f"KILL QUERY {victim.id}")
        assert victim.read_result().error == 1317
    assert kylin.queries() == []


def test_leaving_during_the_probe_is_recorded_as_a_cancel(routed, turnout, starrocks):
    with RawClient(turnout).log_in() as victim:
        start_probe(victim, starrocks, "forsaken")
    (record,) = wait_for(lambda: turnout.history("search=forsaken"), "the history")
    assert (record["engine"], record["reason"]) == ("none", "cancelled")
