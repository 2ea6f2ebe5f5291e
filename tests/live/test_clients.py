"""Each driver of docs/clients.md logs in to a real frontend through turnout, and binds values."""

import uuid
from contextlib import closing

import pytest

from clients.driver import DRIVERS
from engines import mysql
from integration.harness import wait_for, wait_until_routed

COVERED = """SELECT lo_shipmode, MIN(lo_orderdate) AS first_day, COUNT(*) AS n,
    SUM(lo_revenue) AS revenue FROM lineorder WHERE {} GROUP BY lo_shipmode ORDER BY lo_shipmode"""
# No index has lo_tax.
QUERIES = {"kylin": COVERED, "starrocks": COVERED.replace("lo_revenue", "lo_tax")}
FILTER = "lo_orderdate < '1993-07-01'"
BOUND_FILTER = "lo_orderdate < ? AND lo_discount > ? AND lo_shipmode <> ?"
# mysql-connector-python binds a positive integer as unsigned, which StarRocks refuses.
VALUES = [["date", "1993-07-01"], ["int", "-1"], ["text", "O'Hare"]]


@pytest.fixture(scope="module", params=DRIVERS, ids=lambda driver: driver.name)
def driver(request):
    if not request.config.getoption("--live"):
        pytest.skip("tests/clients does this on the stand-ins")
    if request.param.name == "mysql-cli" and not mysql.CLIENT.exists():
        pytest.skip(mysql.MISSING)
    with closing(request.param.start()) as program:
        yield request.param, program


@pytest.mark.parametrize("engine", QUERIES)
def test_driver(driver, clusters, sample, turnout, client, engine):
    (driver, program), starrocks = driver, clusters.starrocks

    def ask(endpoint, sql, values, prepare):
        login = {"user": starrocks.user, "password": starrocks.password, "database": sample.name}
        where = {"host": endpoint.host, "port": endpoint.port}
        program.send(action="connect", prepare=prepare, **where, **login)
        if "error" in (reply := program.receive()):
            return reply
        program.send(action="query", sql=sql, values=values)
        return program.receive()

    def records(tag):
        return [r for r in turnout.history(f"search={tag}") if r["kind"] != "prepare"]

    # mysql2 sends every date with microseconds, which StarRocks refuses too.
    values = [["text", VALUES[0][1]], *VALUES[1:]] if driver.name == "node-mysql2" else VALUES
    wait_until_routed(client, COVERED.format(FILTER))
    for side in None, *driver.binds_on:
        tag = uuid.uuid4().hex
        sql = f"/* {tag} */ {QUERIES[engine].format(BOUND_FILTER if side else FILTER)}"
        actual, expected = (
            ask(endpoint, sql, values if side else [], side == "server")
            for endpoint in (turnout, starrocks)
        )
        assert actual == expected
        if "session_track_schema" in expected.get("error", ""):
            pytest.skip("this version of the driver cannot log in to StarRocks, even directly")
        assert expected.get("rows"), expected
        (record,) = wait_for(lambda tag=tag: records(tag), "the history")
        kind = "execute" if side == "server" else "query"
        assert (record["engine"], record["kind"]) == (engine, kind), record
