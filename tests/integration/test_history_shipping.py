"""Shipping by Stream Load. `written` counts what labels let through, without the primary key."""

import json
from datetime import datetime

import pytest

from engines.starrocks.stream_load import FAULTS, StreamLoadServer, Table
from integration.audit import metric, stored, traffic
from integration.harness import ROOT, free_port, query, wait_for
from integration.raw_client import RawClient
from integration.turnout import merge


@pytest.fixture
def cluster():
    with StreamLoadServer() as server:
        yield server


@pytest.fixture
def start(start_relay, cluster):
    """The first turnout creates the table, as an operator would."""

    def start_one(history=None, **changes):
        ship = {"urls": [cluster.url], "database": "audit", "interval": "10ms", **changes}
        ship |= {"user": cluster.user, "password": {"env": "SHIP_PASSWORD"}}
        turnout = start_relay(
            {"history": merge({"ship": ship}, history or {})},
            environment={"SHIP_PASSWORD": cluster.password},
        )
        cluster.table = cluster.table or Table(turnout.run("history", "--ddl").stdout)
        return turnout

    return start_one


def ids(rows):
    return sorted(row["query_id"] for row in rows)


def send(turnout, count, padding=0):
    with RawClient(turnout).log_in() as client:
        for n in range(count):
            client.query(f"SELECT {n} /* {'x' * padding} */")


def wait_until_shipped(cluster, *turnouts):
    """Returns the records."""
    for turnout in turnouts:
        turnout.history("limit=1")  # waits for the writer
    records = [record for turnout in turnouts for record in stored(turnout)]
    wait_for(lambda: set(ids(records)) <= set(ids(cluster.table.rows)), "the loads")
    return records


def test_a_row_is_the_record(start, cluster):
    relay = start(router="east-1")
    with RawClient(relay).log_in() as client:
        client.query(b"SELECT '\xf0\x9f\x98\x80 \"\\\\\n' /* \xff \x00 */")
        client.query(b"SELECT 1 /*" + b"\xff" * 70000 + b"*/")
        client.query("CREATE USER a IDENTIFIED BY 'hunter2'")
        client.execute(client.prepare("SELECT ?, ?"), ["a", None])
    records = wait_until_shipped(cluster, relay)
    assert len(records) == 5
    for record, row in zip(records, cluster.table.written, strict=True):
        assert datetime.fromisoformat(row["time"] + "Z") == datetime.fromisoformat(record["time"])
        parameters = row["parameters"] and json.loads(row["parameters"])
        same = {"time": None, "router": "east-1"}
        assert row | {"time": None, "parameters": parameters} == record | same
    assert "hunter2" not in repr(cluster.table.written)
    assert cluster.password not in relay.log


def test_a_table_of_the_first_format_gets_every_record_and_is_upgraded(start, cluster):
    table = cluster.table = Table((ROOT / "tests/cases/shipped-1.sql").read_text())
    relay = start()
    send(relay, 3)
    assert len(wait_until_shipped(cluster, relay)) == 3
    assert "evidence_age_us" not in table.written[0]

    upgrade = relay.run("history", "--ddl-from", "1").stdout
    assert upgrade == (
        "ALTER TABLE `audit`.`turnout_history` ADD COLUMN `evidence_age_us` BIGINT;\n"
        "ALTER TABLE `audit`.`turnout_history` COMMENT = 'turnout history, format 2';\n"
    )
    table.alter(upgrade)
    assert table.columns == Table(relay.run("history", "--ddl").stdout).columns
    send(relay, 3)
    assert len(wait_until_shipped(cluster, relay)) == len(table.written) == 6
    assert relay.run("history", "--ddl-from", "2").stdout == ""
    assert "a format from 1 to 2, not '3'" in relay.run("history", "--ddl-from", "3").stderr


def test_two_routers_ship_once_through_every_fault(start, cluster):
    cluster.released.set()
    routers = [start(router=name, batch_size="4KB") for name in ("east", "west")]
    cluster.faults.extend(FAULTS * 2)
    with traffic(routers[0], clients=1) as east, traffic(routers[1], clients=1) as west:
        east.wait_for_more(50)
        west.wait_for_more(50)
        wait_for(lambda: not cluster.faults, "the faults")
    records = wait_until_shipped(cluster, *routers)
    for router in routers:
        router.stop()
    assert ids(cluster.table.written) == ids(records)
    assert {row["router"] for row in cluster.table.rows} == {"east", "west"}


def test_an_outage_and_a_restart(start, cluster):
    relay = start({"max_age": "1s"})
    cluster.stop()
    send(relay, 20)
    wait_for(lambda: metric(relay, "unshipped_records") == 20, "the backlog")
    assert metric(relay, "ship_failing") == 1
    expected = ids(stored(relay))
    relay.stop()
    relay.start()
    wait_for(lambda: not relay.history("from=1s"), "them to be old")
    relay.stop()  # which applies retention
    assert ids(stored(relay)) == expected

    relay.start()
    cluster.start()
    wait_for(lambda: metric(relay, "shipped_records_total") == 20, "the load")
    wait_for(lambda: not metric(relay, "ship_failing") and not relay.history(), "retention")
    assert ids(cluster.table.written) == expected


@pytest.mark.parametrize("labels_expire", [False, True])
def test_a_crash_between_the_commit_and_its_reply(start, cluster, labels_expire):
    relay = start({"durability": "strict"})
    cluster.faults.append("hang")
    send(relay, 10)
    wait_for(lambda: cluster.table.written, "the commit")
    send(relay, 10)
    relay.kill()
    if labels_expire:
        cluster.labels.clear()
    records = wait_until_shipped(cluster, relay.start())
    assert len(records) == 20
    assert ids(cluster.table.rows) == ids(records)
    assert (len(cluster.table.written) > 20) == labels_expire


def test_a_stop_ships_what_is_left(start, cluster):
    relay = start(interval="1h")
    send(relay, 5)
    relay.stop()
    assert len(cluster.table.written) == 5


def test_the_next_frontend_is_tried(start, cluster):
    relay = start(urls=[f"http://127.0.0.1:{free_port()}", cluster.url])
    send(relay, 3)
    assert len(wait_until_shipped(cluster, relay)) == len(cluster.table.written) == 3


def test_what_max_size_deletes_unshipped_becomes_a_gap(start, cluster):
    relay = start({"max_size": "1MB"})
    cluster.stop()
    send(relay, 40, padding=50000)
    wait_for(lambda: len(relay.history()) <= 20, "retention")
    cluster.start()
    (gap,) = wait_for(lambda: [r for r in cluster.table.rows if r["kind"] == "gap"], "the gap")
    wait_until_shipped(cluster, relay)
    queries = [row for row in cluster.table.rows if row["kind"] == "query"]
    assert gap["rows"] + len(queries) == 40
    assert metric(relay, "lost_unshipped_records_total") == gap["rows"]


def test_refusals_name_the_cause_and_lose_nothing(start, cluster):
    relay = start()
    table, password = cluster.table, cluster.password
    cluster.password, cluster.table, cluster.backend_host = "changed", None, "localhost"
    with relay.connect() as client:
        assert query(client, "SELECT 1").value == "1"
    relay.wait_for_log("the password is wrong, or INSERT is not granted")
    cluster.password = password
    relay.wait_for_log("StarRocks refused the load: unknown table")
    cluster.table = table
    relay.wait_for_log("to localhost, which is not in history.ship.backends")
    assert not table.written

    relay.stop()
    relay.write_settings({"history": {"ship": {"backends": ["localhost"]}}})
    records = wait_until_shipped(cluster, relay.start())
    assert ids(table.written) == ids(records) != []
