"""Cancelling a result that its engine has finished, and that the client has yet to read."""

import re
import socket

import pytest

from engines.kylin_models import Index
from integration import raw_client as raw
from integration.api import Api
from integration.freshness import model, scene_fixture  # noqa: F401
from integration.harness import query, wait_for, wait_until_routed
from integration.policies import INTERRUPTED
from integration.raw_client import RawClient

ROWS, WIDTH = 1500, 8000  # more than the sockets hold


def cancel_unread(turnout, killer, sql, way):
    """Returns the cancelled statement's record."""
    with RawClient(turnout).log_in() as victim:
        victim.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        victim.send(raw.QUERY, sql)
        victim.socket.recv(1, socket.MSG_PEEK)
        api = Api(turnout)
        (running,) = wait_for(lambda: api.get("/api/running")["items"], "the list")
        if way == "API":
            api.post(f"/api/running/{running['query_id']}/cancel")
        else:
            query(killer, f"KILL QUERY {victim.id}")
        wait_for(lambda: not api.get("/api/running")["items"], "its end", 20)
        reply = victim.read_results()[-1]
        assert (reply.error, len(reply.rows) < ROWS) == (INTERRUPTED, True)
        assert victim.query("SELECT 1").value == b"1"

    def records():
        return [r for r in turnout.history("outcome=error") if r["query_id"] == running["query_id"]]

    (record,) = wait_for(records, "its record")
    assert (record["error_code"], record["rows"]) == (INTERRUPTED, len(reply.rows))
    return record


@pytest.mark.parametrize(("way", "before"), [("API", ""), ("KILL", ""), ("KILL", "SET @a = 1; ")])
def test_starrocks_rows_stop(start_relay, starrocks, way, before):
    turnout = start_relay()
    sql = f"{before}SELECT repeat('x', {WIDTH}) AS x FROM lineorder LIMIT {ROWS}"
    # As when StarRocks has handed over its last row: the KILL succeeds, and stops nothing.
    starrocks.replace(r"KILL QUERY \d+", "SET @killed = 1")
    with turnout.connect() as killer:
        record = cancel_unread(turnout, killer, sql, way)
    assert record["engine"] == "starrocks"


@pytest.mark.parametrize("sql", ["SUBMIT TASK AS INSERT INTO part SELECT 1", "CALL load_part()"])
def test_a_write_that_succeeds_keeps_its_rows(start_relay, starrocks, sql):
    turnout = start_relay()
    starrocks.replace(r"KILL QUERY \d+", "SET @killed = 1")
    starrocks.replace(re.escape(sql), f"SELECT repeat('x', {WIDTH}) FROM lineorder LIMIT {ROWS}")
    with turnout.connect() as killer, RawClient(turnout).log_in() as victim:
        victim.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        victim.send(raw.QUERY, sql)
        victim.socket.recv(1, socket.MSG_PEEK)
        query(killer, f"KILL QUERY {victim.id}")
        (reply,) = victim.read_results()
    assert (reply.error, len(reply.rows)) == (None, ROWS)


def test_kylins_rows_stop(scene):
    scene.execute(f"ALTER TABLE sales ADD note VARCHAR({WIDTH})")
    scene.execute(
        "INSERT INTO sales SELECT seq, DATE '1995-01-15', 0, 'web', 1, "
        f"RPAD(seq, {WIDTH}, 'x') FROM seq_1_to_{ROWS}"
    )
    scene.partition().define(model(indexes=[Index(["sold", "note"])]))
    scene.start()
    sql = f"SELECT note, SUM(amount) FROM {scene.name}.sales GROUP BY note"
    wait_until_routed(scene.client, sql)
    for way in "KILL", "API":
        assert cancel_unread(scene.turnout, scene.client, sql, way)["engine"] == "kylin"
