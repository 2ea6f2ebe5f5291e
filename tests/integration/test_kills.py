"""The KILL that turnout sends for a client that has gone reaches the frontend."""

from contextlib import ExitStack

from integration.harness import wait_for
from integration.held_calls import HeldCalls
from integration.policies import count_running
from integration.raw_client import QUERY, RawClient

STUCK = "SELECT 'stuck'"


def start_statements(stack, turnout, starrocks, count):
    """Each of the new clients has a statement that only a KILL ends."""
    before = count_running(starrocks, STUCK)
    starrocks.set_fault("hang", STUCK)
    clients = [stack.enter_context(RawClient(turnout)).log_in() for _ in range(count)]
    for client in clients:
        client.send(QUERY, STUCK)
    wait_for(lambda: count_running(starrocks, STUCK) == before + count, "the statements")
    return clients


def kills(starrocks):
    return [sql for sql in starrocks.statements("turnout") if sql.startswith("KILL")]


def wait_for_kills(starrocks):
    wait_for(lambda: not count_running(starrocks, STUCK), "the kills")


def test_300_clients_hang_up_at_once(start_relay, starrocks):
    turnout = start_relay()
    # StarRocks answers once the connection has closed. In all, this takes over five seconds.
    starrocks.set_fault("delay", "^KILL", seconds=0.15)
    with ExitStack() as stack:
        ids = [client.id for client in start_statements(stack, turnout, starrocks, 300)]
    wait_for_kills(starrocks)
    assert sorted(kills(starrocks)) == sorted(f"KILL CONNECTION {number}" for number in ids)


def test_a_stop_kills_every_statement(start_relay, starrocks):
    turnout = start_relay({"shutdown_timeout": "10ms"})
    starrocks.set_fault("delay", "^KILL", seconds=0.3)
    with ExitStack() as stack:
        start_statements(stack, turnout, starrocks, 40)
        turnout.stop()
    assert len(kills(starrocks)) == 40
    wait_for_kills(starrocks)


def test_a_kill_waits_for_neither_the_resolver_nor_another_kill(start_relay, starrocks, tmp_path):
    calls = HeldCalls(tmp_path)
    link = {"frontends": [f"frontend.test:{starrocks.port}"], "health_interval": "50ms"}
    turnout = start_relay({"starrocks": link}, environment=calls.environment)
    starrocks.set_fault("hang", "^KILL", times=1)
    with calls.holding():
        calls.wait()
        with ExitStack() as stack:
            start_statements(stack, turnout, starrocks, 3)
        wait_for(lambda: count_running(starrocks, STUCK) == 1, "two of the kills")
        assert (count_running(starrocks, "KILL"), calls.count) == (1, 1)
    starrocks.release("^KILL")


def test_a_frontend_that_is_full_and_whose_health_check_hangs(start_relay, starrocks):
    turnout = start_relay({"starrocks": {"health_interval": "50ms", "connect_timeout": "5m"}})
    wait_for(lambda: len(starrocks.connections()) == 2, "turnout's connections")
    with ExitStack() as stack:
        start_statements(stack, turnout, starrocks, 10)
        starrocks.set_fault("refuse_login")
        starrocks.set_fault("hang", "^SELECT 1$")
        wait_for(lambda: count_running(starrocks, "SELECT 1"), "the health check")
    wait_for_kills(starrocks)


def test_a_kill_is_repeated_if_its_connection_breaks(start_relay, starrocks):
    starrocks.set_fault("drop", "^KILL", times=2)
    with ExitStack() as stack:
        start_statements(stack, start_relay(), starrocks, 1)
    wait_for_kills(starrocks)
    assert len(kills(starrocks)) == 3


def test_no_old_kill_goes_to_a_frontend_that_may_have_restarted(start_relay, starrocks):
    turnout = start_relay()
    wait_for(lambda: len(starrocks.connections()) == 2, "turnout's connections")
    with ExitStack() as stack:
        (old,) = start_statements(stack, turnout, starrocks, 1)
        starrocks.set_fault("drop", "^KILL")
        starrocks.set_fault("refuse_login")
    turnout.wait_for_log("statements could not be killed")
    starrocks.clear_faults()
    wait_for_kills(starrocks)
    with ExitStack() as stack:
        (new,) = start_statements(stack, turnout, starrocks, 1)
    wait_for_kills(starrocks)
    assert kills(starrocks) == [f"KILL CONNECTION {client.id}" for client in (old, new)]
