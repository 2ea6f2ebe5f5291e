"""A new process takes over the ports and the data folder of a running one."""

import os
import re
import signal
import socket
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from engines.process import spawn
from integration import raw_client as raw
from integration.api import Api
from integration.audit_table import audit_table_fixture  # noqa: F401
from integration.freshness import SALES, scene_fixture, total  # noqa: F401
from integration.harness import BINARY, address, free_port, last_route, query, wait_for
from integration.load import Load
from integration.policies import POLICY, enforce, rule
from integration.raw_client import RawClient
from integration.test_shadow import BY_CHANNEL, REPLAY, Watch

PATIENT = {"shutdown_timeout": "2m"}


@pytest.fixture
def succeed():
    """succeed(turnout) starts a successor, which writes to the same log."""
    with ExitStack() as stack:

        def start(turnout):
            command = [BINARY, "serve", "--config", turnout.config, "--take-over"]
            process = stack.enter_context(spawn(command, turnout.log_file, turnout.environment))
            stack.callback(process.kill)
            return process

        yield start


def stop(process):
    process.terminate()
    assert process.wait(60) == 0


def wait_for_ready(turnout, pid):
    wait_for(lambda: re.search(rf"turnout is ready .*pid={pid}\n", turnout.log), f"process {pid}")


def stored(turnout, sql):
    with closing(sqlite3.connect(turnout.folder / "data/history.db", timeout=60)) as db:
        return db.execute(sql).fetchall()


def hang(turnout, starrocks):
    """A client whose statement runs until the faults are cleared, and that the file knows of."""
    client = RawClient(turnout).log_in()
    starrocks.set_fault("hang", "lasting")
    client.send(raw.QUERY, "SELECT 'lasting'")
    wait_for(lambda: stored(turnout, "SELECT 1 FROM running WHERE sql LIKE '%lasting%'"), "it")
    return client


def poll_readiness(turnout, done):
    statuses = set()
    while not done.wait(0.02):
        statuses.add(turnout.http("/readyz")[0])
    return statuses


def test_no_client_or_health_check_fails_and_each_statement_is_recorded_once(
    audit_table, start_relay, starrocks, succeed
):
    turnout = start_relay(PATIENT | audit_table.settings("one"))
    wait_for(lambda: turnout.http("/readyz")[0] == 200, "readiness")
    done = threading.Event()
    with hang(turnout, starrocks) as slow, ThreadPoolExecutor() as pool:
        statuses = pool.submit(poll_readiness, turnout, done)
        try:
            with Load(turnout.connect, per_connection=2) as load:
                load.wait_for_answers()
                second = succeed(turnout)
                wait_for_ready(turnout, second.pid)
                load.wait_for_answers()
                third = succeed(turnout)  # while the first still runs its statement
                assert second.wait(120) == 0
                load.wait_for_answers()
                starrocks.clear_faults()
                assert slow.read_result().value == b"lasting"
                turnout.wait_for_log("info stopped", 2)
                load.wait_for_answers()
        finally:
            done.set()
    wait_for(lambda: len(audit_table.numbered()) >= len(load.answered), "the shipping")
    assert (load.errors, statuses.result()) == ([], {200})
    stop(third)

    records = stored(turnout, "SELECT sql FROM history WHERE sql LIKE '%numbered'")
    assert sorted(sql for (sql,) in records) == sorted(load.answered)
    assert [sql for sql, _ in audit_table.numbered()] == sorted(load.answered)
    assert stored(turnout, "SELECT outcome FROM history WHERE sql LIKE '%lasting%'") == [("ok",)]
    assert stored(turnout, "SELECT count(*) FROM running") == [(0,)]
    assert not re.search(r"Z (warning|error) ", turnout.log)


def test_the_successor_records_what_a_crash_of_its_predecessor_left(
    start_relay, starrocks, succeed
):
    turnout = start_relay(PATIENT)
    with hang(turnout, starrocks):
        successor = succeed(turnout)
        wait_for_ready(turnout, successor.pid)
        turnout.kill()
    outcomes = "SELECT outcome FROM history WHERE sql LIKE '%lasting%'"
    assert wait_for(lambda: stored(turnout, outcomes), "the record") == [("unfinished",)]
    stop(successor)


def test_kylin_answers_the_successors_first_query(scene, succeed):
    scene.partition().define(SALES)
    scene.start()
    turnout = scene.turnout
    scene.assert_on_kylin(total())
    successor = succeed(turnout)
    wait_for_ready(turnout, successor.pid)
    turnout.wait_for_log("stopping successor=")
    with scene.box.connect(turnout) as client:
        sql = total().format(db=scene.name)
        assert query(client, sql).rows == query(scene.direct, sql).rows
        assert last_route(client).engine == "kylin"
    stop(successor)


def test_a_quarantine_that_the_successor_has_missed_calls_it_off(
    scene, starrocks, start_frontend, succeed
):
    scene.partition().define(SALES)
    scene.kylin.corrupt_index("sales", None, scene.name)
    watch = Watch(scene)
    turnout = scene.turnout
    starrocks.set_fault("hang", REPLAY)
    watch.ask(BY_CHANNEL)
    wait_for(lambda: any(REPLAY in sql for sql in starrocks.statements()), "the check")

    late = start_frontend()
    late.set_fault("no_greeting")
    turnout.write_settings({"starrocks": {"frontends": [address(late)], "connect_timeout": "5m"}})
    successor = succeed(turnout)
    turnout.wait_for_log("a new process is taking over")
    starrocks.clear_faults()
    turnout.wait_for_log("index is quarantined")
    late.clear_faults()
    assert successor.wait(120) == 1
    turnout.wait_for_log("would not know of the latest quarantine")

    wait_for((turnout.folder / "data" / "quarantine.json").exists, "the file")
    successor = succeed(turnout)
    wait_for_ready(turnout, successor.pid)
    turnout.wait_for_log("info stopped")
    assert len(watch.held()) == 1
    stop(successor)


def test_a_successor_that_cannot_serve_changes_nothing(start_relay, succeed):
    turnout = start_relay()
    policy = Api(turnout).get("/api/policy")
    dead = {"frontends": [f"127.0.0.1:{free_port()}"], "connect_timeout": "100ms"}
    turnout.write_settings({"starrocks": dead})
    with Load(turnout.connect, per_connection=2) as load:
        assert succeed(turnout).wait(60) == 1
        turnout.wait_for_log("the takeover has failed")
        load.wait_for_answers()
    assert "no StarRocks frontend answers" in turnout.log
    assert load.errors == []
    Api(turnout).send("PUT", "/api/policy", policy).expect(200)


def test_the_policy_is_frozen_only_while_a_successor_starts(start_relay, succeed):
    turnout = start_relay()
    policy = Api(turnout).get("/api/policy")
    turnout.write_settings({"starrocks": {"frontends": [f"127.0.0.1:{free_port()}"]}})
    turnout.write_settings({"starrocks": {"connect_timeout": "5m"}})
    successor = succeed(turnout)
    turnout.wait_for_log("a new process is taking over")
    api = Api(turnout)
    wait_for(lambda: api.send("PUT", "/api/policy", policy).status == 409, "a refusal")
    successor.kill()
    turnout.wait_for_log("the takeover has failed")
    api.send("PUT", "/api/policy", policy).expect(200)


def test_a_reload_during_a_takeover_reaches_the_successor(start_relay, start_frontend, succeed):
    turnout, late = start_relay(), start_frontend()
    late.set_fault("no_greeting")
    turnout.write_settings({"starrocks": {"frontends": [address(late)], "connect_timeout": "5m"}})
    successor = succeed(turnout)
    turnout.wait_for_log("a new process is taking over")
    turnout.reload({"clients": {"max_packet_size": "1KB"}})
    late.clear_faults()
    turnout.wait_for_log("info reloaded")
    turnout.wait_for_log("info stopped")
    with RawClient(turnout).log_in() as client:
        assert client.query(" " * 2000).error == 1153
    stop(successor)


def test_a_successor_may_have_other_ports_and_follows_a_crash_alone(start_relay, succeed):
    turnout = start_relay()
    control = turnout.folder / "data" / "takeover.sock"
    assert stat.S_IMODE(control.stat().st_mode) == 0o600
    refused = turnout.run("serve")
    assert (refused.returncode, "already in use" in refused.stderr) == (1, True)

    old_port = turnout.port
    turnout.write_settings({"listen": f"127.0.0.1:{free_port()}"})
    second = succeed(turnout)
    turnout.wait_for_log("info stopped")
    with turnout.connect(), pytest.raises(ConnectionRefusedError):
        socket.create_connection((turnout.host, old_port))

    second.kill()
    second.wait()
    third = succeed(turnout)
    wait_for_ready(turnout, third.pid)
    assert "there is no turnout to take over from" in turnout.log
    with turnout.connect() as client:
        assert query(client, "SELECT 1").value == "1"
    stop(third)


def test_sigusr2_starts_the_successor_and_systemd_hears_of_it(start_relay):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        name = f"turnout-test-notify-{os.getpid()}"
        manager.bind(f"\0{name}")
        manager.settimeout(120)
        turnout = start_relay(environment={"NOTIFY_SOCKET": f"@{name}"})
        assert manager.recv(99) == b"READY=1"
        turnout.write_settings({"workers": 3})
        os.kill(turnout.pid, signal.SIGUSR2)
        pattern = r"is taking over pid=(\d+)"
        pid = int(wait_for(lambda: re.search(pattern, turnout.log), "the successor")[1])
        successor = os.pidfd_open(pid)
        try:
            assert {manager.recv(99), manager.recv(99)} == {b"MAINPID=%d" % pid, b"READY=1"}
            turnout.wait_for_log("info stopped")
            assert re.search(rf"turnout is ready .*workers=3 .*pid={pid}", turnout.log)
            with turnout.connect() as client:
                assert query(client, "SELECT 1").value == "1"
            signal.pidfd_send_signal(successor, signal.SIGTERM)
            assert manager.recv(99) == b"STOPPING=1"
            turnout.wait_for_log("info stopped", 2)
        finally:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(successor, signal.SIGKILL)
            os.close(successor)


def test_a_successor_keeps_a_policy_whose_file_is_gone(start_relay, succeed):
    turnout = start_relay()
    enforce(turnout, rule({"refuse": "no"}, table="supplier"))
    (turnout.folder / "data/policy.json").unlink()
    successor = succeed(turnout)
    wait_for_ready(turnout, successor.pid)
    wait_for(lambda: not turnout.running, "the old process to end")
    with RawClient(turnout).log_in() as client:
        assert client.query("SELECT 1 FROM supplier").error == POLICY
    stop(successor)
