"""A large statement is analysed beside its worker's loop. There is one worker, and so one thread
in each pool, which a test holds in the middle of a statement's text."""

import os
import signal
from contextlib import ExitStack

import pytest

from integration.api import Api
from integration.harness import assert_same_answer, query, wait_for, wait_until_routed
from integration.held_calls import HeldCalls
from integration.policies import (
    INTERRUPTED,
    POLICY,
    TIME_LIMIT,
    count_running,
    enforce,
    rule,
    start,
)
from integration.raw_client import RawClient

TOTAL = "SELECT SUM(lo_revenue) FROM lineorder"
ONE_WORKER = {"workers": 1}


def large(sql, size=70_000):
    """The comment lies past what the history keeps, so that its writer is not held."""
    return f"{sql}{' ' * size}/*held*/"


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return HeldCalls(tmp_path_factory.mktemp("held"))


@pytest.fixture
def relay(start_relay, calls):
    return start_relay(ONE_WORKER, environment=calls.environment)


@pytest.fixture
def stack():
    with ExitStack() as clients:
        yield clients


def running(turnout, text):
    def find():
        return [each for each in Api(turnout).get("/api/running")["items"] if text in each["sql"]]

    return wait_for(find, "the statement to be listed")[0]


def record(turnout, text):
    def find():
        return [r for r in turnout.history() if text in r["sql"] and r["outcome"] != "running"]

    return wait_for(find, "a record")[0]


def test_others_are_served_during_a_scan(relay, calls, stack):
    with calls.holding():
        big = start(stack, relay, large("SELECT count(*) FROM part", 1_100_000))
        calls.wait()
        assert start(stack, relay, "SELECT 1").read_result().value == b"1"
        # Nor does a statement that is merely large wait for a huge one.
        assert start(stack, relay, f"SELECT 2{' ' * 70_000}").read_result().value == b"2"
    assert big.read_result().value == big.query("SELECT COUNT(*) FROM  part").value
    assert record(relay, "FROM part")["tables"].endswith("part")


def test_rules_hold_for_a_large_statement(relay, stack):
    client = stack.enter_context(RawClient(relay)).log_in()
    sql = f"SELECT count(*){' ' * 20_000}FROM supplier"
    statement = client.prepare(sql)
    assert client.execute(statement).rows
    enforce(relay, rule({"refuse": "no"}, table="ssb.supplier"))
    assert client.execute(statement).error == POLICY
    assert client.query(sql).error == POLICY
    assert start(stack, relay, sql).read_result().error == POLICY  # its place is still to be read
    assert client.query(f"SET turnout_route ={' ' * 20_000}'kylin'").error is None
    assert client.query("SELECT @@turnout_route").value == b"kylin"


def test_cancels_and_hang_ups_during_a_scan(relay, calls, stack, starrocks):
    with calls.holding(), relay.connect() as killer:
        scanned = start(stack, relay, large("SELECT 'scanned'"))
        calls.wait()
        killed, gone = (start(stack, relay, large(f"SELECT '{n}'", 200_000)) for n in "kg")
        assert {running(relay, f"'{n}'")["phase"] for n in ("scanned", "k", "g")} == {"planning"}

        for victim in scanned, killed:
            query(killer, f"KILL QUERY {victim.id}")
        gone.socket.close()
        assert killed.read_result().error == INTERRUPTED
        assert killed.query("SELECT 1").value == b"1"
        for name in "kg":
            ended = record(relay, f"'{name}'")
            assert (ended["reason"], ended["error_code"]) == ("cancelled", INTERRUPTED)
            assert ended["error"].startswith("turnout:")
    assert scanned.read_result().error == INTERRUPTED
    assert scanned.query(large("SELECT 3")).value == b"3"
    assert not [sql for sql in starrocks.statements("demo") if sql.startswith("SELECT '")]


def test_a_hang_up_in_the_middle_of_a_scan(relay, calls, stack, starrocks):
    with calls.holding():
        gone = start(stack, relay, large("SELECT 'gone' FROM part"))
        calls.wait()
        gone.socket.close()
        assert start(stack, relay, "SELECT 1").read_result().rows
    assert record(relay, "'gone'")["reason"] == "cancelled"
    assert "'gone'" not in str(starrocks.statements("demo"))


def test_a_stop_during_a_scan(start_relay, calls, stack):
    turnout = start_relay(ONE_WORKER | {"shutdown_timeout": "10ms"}, environment=calls.environment)
    with calls.holding():
        clients = [start(stack, turnout, large(f"SELECT 'n{n}'")) for n in range(3)]
        for n in range(3):
            running(turnout, f"'n{n}'")
        os.kill(turnout.pid, signal.SIGTERM)
        turnout.wait_for_log("turnout: shutting down")
    turnout.stop()
    assert [client.read_result().error for client in clients] == [1053] * 3


def test_planning(start_turnout, calls, stack, starrocks, direct):
    turnout = start_turnout(ONE_WORKER, environment=calls.environment)
    client = stack.enter_context(turnout.connect())
    wait_until_routed(client, TOTAL)
    assert assert_same_answer(client, direct, large(TOTAL)).engine == "kylin"
    assert assert_same_answer(client, direct, large(TOTAL, 1 << 20)).reason == "too_complex"
    # A short text that costs too much for the loop.
    sums = ", ".join(f"SUM(lo_revenue + {n})" for n in range(600))
    costly = assert_same_answer(client, direct, f"SELECT {sums} FROM lineorder")
    assert costly.reason not in ("too_complex", "cancelled")

    # The session is read between the scan and the plan.
    starrocks.set_fault("hang", "current_role")
    patient = start(stack, turnout, large(TOTAL))
    wait_for(lambda: count_running(starrocks, "current_role"), "the session's reading")
    with calls.holding():
        starrocks.clear_faults()
        calls.wait()
        assert assert_same_answer(client, direct, TOTAL).engine == "kylin"
    assert patient.read_result().rows
    assert patient.last_engine() == "kylin"


def test_a_time_limit_ends_the_wait_for_a_plan(start_turnout, calls, stack, starrocks):
    turnout = start_turnout(ONE_WORKER, environment=calls.environment)
    wait_until_routed(stack.enter_context(turnout.connect()), TOTAL)
    enforce(turnout, rule({"time_limit": "2s"}, user="admin"))
    starrocks.set_fault("hang", "current_role")
    placed = TOTAL.replace("lineorder", "default_catalog.ssb.lineorder")  # so it is scanned once
    hasty = start(stack, turnout, large(placed), "admin")
    wait_for(lambda: count_running(starrocks, "current_role"), "the session's reading")
    with calls.holding():
        start(stack, turnout, large("SELECT 1"))
        calls.wait()
        starrocks.clear_faults()
        assert hasty.read_result().error == TIME_LIMIT
        assert hasty.query("SELECT 1").rows
