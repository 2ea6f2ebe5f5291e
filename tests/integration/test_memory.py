"""The memory budget: docs/memory.md. These read its own counters, not the process's size."""

import itertools
import select
import socket
import struct
from contextlib import ExitStack, suppress

import pytest

from engines.kylin_models import Index
from integration import raw_client as raw
from integration.api import Api
from integration.freshness import Scene, model, total
from integration.harness import assert_same_answer, query, wait_for, wait_until_routed
from integration.raw_client import RawClient, RefusedError, error_code

MB = 1 << 20
NO_MEMORY = 1041
ROWS, WIDTH = 1000, 8000  # more than the sockets hold
# One user may hold 24 MB for statements, and 16 MB for Kylin's replies.
SETTINGS = {
    "memory": {"max_size": "32MB", "hold_timeout": "1h"},
    "clients": {"stall_timeout": "1h"},
    "cache": {"max_size": "64MB", "max_answer_size": "16MB", "settle_time": "0s"},
    "split": {"max_rows": 1000},
    "log": {"statements": False},
}
LONG_LIST = f"shop IN {tuple(range(3000))}"  # its plan is not small
_numbers = itertools.count(10)


class Stage:
    def __init__(self, scene, stack):
        self.scene, self.turnout, self.stack = scene, scene.turnout, stack

    def metric(self, name):
        return Api(self.turnout).metrics()[f"turnout_{name}"]

    def held(self, use):
        return self.metric(f'memory_bytes{{use="{use}"}}')

    def reload(self, changes):
        count = self.turnout.log.count(" reloaded")
        self.turnout.reload(changes)
        self.turnout.wait_for_log(" reloaded", count + 1)

    def client(self, user="demo"):
        client = self.stack.enter_context(RawClient(self.turnout).log_in(user))
        assert not client.command(raw.INIT_DB, self.scene.name).error
        return client

    def half_send(self, size, user="demo"):
        """Returns a client that lacks the last 100 KB of its statement."""
        client, before = self.client(user), self.held("statements")
        client.socket.sendall(struct.pack("<IB", size - 4, raw.QUERY) + bytes(size - 100_000))
        wait_for(lambda: self.held("statements") >= before + size, "the charge")
        return client

    def fill(self):
        """Leaves the user demo no room at all."""
        return [self.half_send(12 * MB) for _ in range(2)]

    def notes(self):
        """A query of 8 MB that no other test has asked."""
        where = f"sold < DATE '1996-01-01' AND shop <> {next(_numbers)}"
        return f"SELECT note, SUM(amount) FROM {self.scene.name}.sales WHERE {where} GROUP BY 1"

    def leave_unread(self, sql, user="demo"):
        client = self.client(user)
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        client.send(raw.QUERY, sql)
        client.socket.recv(1, socket.MSG_PEEK)
        return client


@pytest.fixture(scope="module")
def started(module_sandbox, bare_kylin):
    scene = Scene(module_sandbox, bare_kylin)
    scene.execute(f"ALTER TABLE sales ADD note VARCHAR({WIDTH})")
    scene.execute(
        "INSERT INTO sales SELECT seq, DATE '1995-01-15', 0, 'web', 1, "
        f"RPAD(seq, {WIDTH}, 'x') FROM seq_1_to_{ROWS}"
    )
    indexes = [Index(["sold", "shop"]), Index(["sold", "shop", "note"])]
    scene.partition().define(model(indexes=indexes))
    with scene.stack:
        scene.start(SETTINGS)
        scene.assert_on_kylin(total())
        yield scene


@pytest.fixture
def stage(started, starrocks):
    """Fails a test whose clients leave a charge behind."""
    starrocks.replace(r"(?s)\A/\* unread \*/.* /\* end \*/\Z", "SELECT 'reached'")
    with ExitStack() as stack:
        stage = Stage(started, stack)
        yield stage
    wait_for(lambda: not any(map(stage.held, ("statements", "prepared", "replies"))), "no charge")
    stage.reload(SETTINGS)


def large(size):
    return f"/* unread */ SELECT '{'x' * size}' /* end */"


def refusal(client, command, argument):
    client.send(command, argument)
    packet = client.read()
    assert error_code(packet) == NO_MEMORY and b"memory.max_size" in packet, packet[:300]


def has_ended(client):
    return bool(select.select([client.socket], [], [], 0)[0])


def test_half_sent_statements_stop_only_that_users_large_ones(stage):
    holders = stage.fill()
    refusals = stage.metric('memory_refusals_total{what="statement"}')
    client = stage.client()
    for size in MB, 17 * MB:
        refusal(client, raw.QUERY, large(size))
    assert b"memory_full" in client.query("SHOW LAST ROUTE").rows[0]
    refusal(client, raw.PREPARE, large(MB))
    assert stage.metric('memory_refusals_total{what="statement"}') == refusals + 3
    assert stage.held("statements") == 24 * MB

    assert client.query(large(64 << 10)).value == b"reached"
    assert client.execute(client.prepare("SELECT ?"), [1]).rows
    stage.scene.assert_on_kylin(total(f"shop <> {next(_numbers)}"))
    assert stage.client("admin").query(large(2 * MB)).value == b"reached"
    assert not client.query(f"KILL {holders[0].id}").error
    wait_for(lambda: stage.held("statements") == 12 * MB, "the killed client's memory")
    assert client.query(large(MB)).value == b"reached"

    def recorded():
        return {(r["sql"], r["error_code"]) for r in stage.turnout.history("reason=memory_full")}

    wanted = {("COM_QUERY", NO_MEMORY), ("COM_STMT_PREPARE", NO_MEMORY)}
    wait_for(lambda: recorded() >= wanted, "the records")


def test_a_refused_execution_leaves_its_statement_usable(stage):
    client = stage.client()
    statement = client.prepare("SELECT length(?)")
    right = client.execute(statement, ["abc"]).rows
    assert client.execute(statement, [7]).rows != right
    stage.fill()
    assert client.execute(statement, ["x" * MB]).error == NO_MEMORY
    assert client.execute(statement, ["abc"], types=False).rows == right
    for piece, count in (MB, 1), (50_000, 20):
        for _ in range(count):
            client.send(raw.LONG_DATA, statement + bytes(2 + piece))
        assert client.execute(statement, [""], apart=[0]).error == NO_MEMORY
        client.send(raw.LONG_DATA, statement + b"\0\0abc")
        assert client.execute(statement, [""], apart=[0]).rows == right


def test_any_other_command_that_finds_no_memory_closes_its_connection(stage):
    stage.fill()
    client = stage.client()
    refusal(client, raw.CHANGE_USER, bytes(MB))
    assert client.read_to_close() == b""


def test_prepared_statements_add_up(stage):
    stage.fill()
    client, sql = stage.client(), f"SELECT 1 /*{'x' * 60_000}*/"
    statements = [client.prepare(sql) for _ in range(4)]
    with pytest.raises(RefusedError, match=r"memory\.max_size"):
        client.prepare(sql)
    assert stage.held("prepared") > 4 * len(sql)
    client.send(raw.CLOSE, statements[0])
    assert client.execute(client.prepare(sql)).rows
    assert client.change_user("admin", "admin")[0] == 0
    assert client.query(large(MB)).value == b"reached"
    assert stage.held("prepared") == 0


def test_starrocks_answers_what_kylin_has_no_memory_for(stage):
    scene = stage.scene
    queries = {
        total(LONG_LIST).format(db=scene.name): "kylin",
        "SELECT shop, MD5(SUM(amount)) FROM sales GROUP BY 1 ORDER BY 1": "split",
    }
    holders = stage.fill()
    for sql in queries:
        route = assert_same_answer(scene.client, scene.direct, sql)
        assert (route.engine, route.reason) == ("starrocks", "memory_full")
        assert "memory.max_size" in route.detail
    for holder in holders:
        holder.socket.close()
    wait_for(lambda: not stage.held("statements"), "the memory")
    for sql, engine in queries.items():
        assert assert_same_answer(scene.client, scene.direct, sql).engine == engine
    query(scene.client, "SELECT 1")  # SHOW LAST ROUTE keeps Kylin's SQL


def test_slow_readers_send_that_users_large_replies_to_starrocks(stage):
    first = stage.notes()
    wait_until_routed(stage.scene.client, first)
    readers = [stage.leave_unread(sql) for sql in (first, first, first, stage.notes())]
    assert 2 * ROWS * WIDTH < stage.held("replies") < 3 * ROWS * WIDTH

    client, other = stage.client(), stage.client("admin")
    sql = stage.notes()
    rows = sorted(client.query(sql).rows)
    assert b"\x09starrocks\x0bmemory_full" in client.query("SHOW LAST ROUTE").rows[0]
    assert len(other.query(sql).rows) == len(rows) == ROWS + 1
    assert other.last_engine() == "kylin"
    for reader in readers:
        assert len(reader.read_result().rows) == len(rows)
        assert reader.last_engine() == "kylin"


def test_caches_shrink_first(stage):
    client = stage.client()
    for _ in range(2):
        assert client.query(stage.notes()).rows
    wait_for(lambda: stage.held("caches") > 2 * ROWS * WIDTH, "the answers")
    stage.fill()
    wait_for(lambda: stage.held("caches") <= 8 * MB, "smaller caches")
    stage.reload({"memory": {"max_size": "24MB"}})
    wait_for(lambda: stage.held("caches") == 0, "empty caches")
    assert stage.metric("cache_bytes") == 0
    assert stage.metric("memory_limit_bytes") == 24 * MB


def test_a_trickling_client_is_closed_once_its_memory_is_needed(stage):
    stage.reload({"memory": {"hold_timeout": "200ms"}})
    closed = stage.metric("memory_disconnects_total")
    holders, bystander = stage.fill(), stage.half_send(MB, "admin")
    client = stage.client("admin")
    assert not any(map(has_ended, holders))

    def passes():
        for holder in holders:
            with suppress(ConnectionError):
                holder.socket.sendall(b" ")
        return not client.query(large(3 * MB)).error

    wait_for(passes, "room for the statement")
    assert closed < stage.metric("memory_disconnects_total") <= closed + len(holders)
    assert "(memory.hold_timeout)" in stage.turnout.log
    assert not has_ended(bystander)


def test_an_idle_client_cannot_keep_others_from_kylin_for_ever(stage):
    holder = stage.client()
    for _ in range(8):
        holder.prepare(f"SELECT 1 /*{'x' * 2 * MB}*/")
    stage.reload({"memory": {"hold_timeout": "1s"}, "clients": {"stall_timeout": "1s"}})
    sql = f"/* turnout:kylin */ {total(LONG_LIST).format(db=stage.scene.name)}"
    client = stage.client()
    wait_for(lambda: not client.query(sql).error, "room for the plan")
    assert "its part for too long (clients.stall_timeout)" in stage.turnout.log
    assert has_ended(holder)


def test_a_slow_reader_is_closed_for_a_statement_but_not_for_speed(stage):
    stage.reload({"memory": {"hold_timeout": "100ms"}})
    closed = stage.metric("memory_disconnects_total")
    for _ in range(2):
        stage.leave_unread(stage.notes())
    client = stage.client()
    assert client.query(stage.notes()).rows and client.last_engine() == "starrocks"
    assert stage.metric("memory_disconnects_total") == closed
    wait_for(lambda: not client.query(large(5 * MB)).error, "room for the statement")
    assert stage.metric("memory_disconnects_total") > closed
