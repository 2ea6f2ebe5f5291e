"""Several frontends, frontends that fail, and cancelling work on them."""

from contextlib import ExitStack

import pytest

from engines.mysql import MySQL
from integration import raw_client as raw
from integration.harness import address, connect, free_port, query, wait_for
from integration.raw_client import RawClient, error_code

SLOW = "SELECT sleep(200) AS slow"


def users(frontend):
    return [c["user"] for c in frontend.connections() if c["user"] != "turnout"]


def wait_for_own_connections(*frontends):
    """One is for health checks, and one for kills."""
    wait_for(lambda: all(len(f.connections()) == 2 for f in frontends), "turnout's connections")


@pytest.fixture
def is_running(request, mariadb):
    backend = request.getfixturevalue("backend") if "backend" in request.fixturenames else None
    server = backend if isinstance(backend, MySQL) else mariadb
    sql = "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'"
    return lambda: bool(server.execute(sql))


@pytest.fixture
def two(start_relay, start_frontend):
    """turnout, and two frontends whose connection ids collide."""
    frontends = start_frontend(number=0), start_frontend(number=0)
    link = {"frontends": [address(f) for f in frontends], "health_interval": "200ms"}
    return start_relay({"starrocks": link}), *frontends


def test_no_frontend_gives_a_clear_error(start_relay):
    dead = f"127.0.0.1:{free_port()}"
    turnout = start_relay({"starrocks": {"frontends": [dead]}})
    with RawClient(turnout) as client:
        assert error_code(client.greeting) == 1429
        assert f"cannot reach StarRocks: {dead}: Connection refused" in client.greeting.decode(
            errors="replace"
        )
    assert turnout.http("/readyz")[0] == 503


def test_silent_frontend_is_passed_over(start_relay, start_frontend, starrocks):
    silent = start_frontend()
    link = {"frontends": [address(silent), address(starrocks)], "connect_timeout": "1s"}
    turnout = start_relay({"starrocks": link | {"health_interval": "1m"}})
    wait_for_own_connections(silent)
    silent.set_fault("no_greeting")
    with turnout.connect(), turnout.connect():
        assert users(starrocks) == ["demo", "demo"]
    turnout.wait_for_log("did not greet in time")


def test_least_busy_then_draining_then_failure(two):
    turnout, first, second = two
    with ExitStack() as stack:

        def open_more(count):
            return [stack.enter_context(RawClient(turnout)).log_in() for _ in range(count)]

        early = open_more(4)
        assert len(users(first)) == len(users(second)) == 2

        drained = [{"address": address(first), "drain": True}, address(second)]
        turnout.reload({"starrocks": {"frontends": drained}})
        turnout.wait_for_log("reloaded")
        open_more(3)
        assert (len(users(first)), len(users(second))) == (2, 5)
        assert all(client.query("SELECT 1").rows for client in early)

        second.stop()
        wait_for(lambda: turnout.http("/readyz")[0] == 503, "the health check")
        second.start()
        wait_for(lambda: turnout.http("/readyz")[0] == 200, "the health check")
        assert open_more(1)[0].query("SELECT 1").rows


def try_login(stack, turnout):
    """Whether a new client gets in. It stays connected."""
    try:
        return bool(stack.enter_context(RawClient(turnout)).log_in())
    except ConnectionError:
        return False


def test_frontend_that_refuses_logins_is_passed_over_until_it_accepts_one(two):
    turnout, full, other = two
    wait_for_own_connections(full, other)
    full.set_fault("refuse_login")
    with ExitStack() as stack:
        # One client finds it out, and on a slow machine one or two more try it again.
        assert sum(try_login(stack, turnout) for _ in range(20)) >= 17
        assert "refuses logins: Reach cluster-wide connection limit" in turnout.log
        full.clear_faults()

        def is_back():
            with turnout.connect():
                return users(full)

        wait_for(is_back, "a trial")
        turnout.wait_for_log("accepts logins again")
        assert all(try_login(stack, turnout) for _ in range(3))
        assert len(users(full)) >= 3


def test_frontend_that_refuses_logins_for_another_cause_is_passed_over(
    start_relay, start_frontend, starrocks
):
    odd = start_frontend()
    odd.configure(require_tls=True)
    turnout = start_relay({"starrocks": {"frontends": [address(odd), address(starrocks)]}})
    with ExitStack() as stack:
        assert sum(try_login(stack, turnout) for _ in range(20)) >= 15


def test_wrong_passwords_do_not_send_clients_to_a_full_frontend(two):
    turnout, full, _ = two
    full.set_fault("refuse_login")
    with ExitStack() as stack:
        wait_for(lambda: not try_login(stack, turnout), "a refusal")
        for _ in range(8):
            with RawClient(turnout) as client:
                client.send_login(password="wrong")
                assert error_code(client.read()) == 1045
        assert sum(try_login(stack, turnout) for _ in range(10)) >= 8


def test_frontend_that_dies_in_a_result_ends_it_with_an_error(start_relay, starrocks):
    starrocks.set_fault("drop_after_rows", "FROM part", rows=3)
    with RawClient(start_relay()).log_in() as client:
        reply = client.query("SELECT p_name FROM part")
        assert (len(reply.rows), reply.error) == (3, 1158)


@pytest.mark.parametrize("form", ["KILL QUERY {}", "KILL /*!50000 QUERY */ {}"])
def test_kill_query_leaves_the_connection(relay, is_running, form):
    with RawClient(relay).log_in() as victim, relay.connect() as killer:
        assert int(victim.query("SELECT connection_id()").value) == victim.id
        victim.send(raw.QUERY, SLOW)
        wait_for(is_running, "the query")
        query(killer, form.format(victim.id))
        victim.read_result()
        assert not is_running()
        assert victim.query("SELECT 1").value == b"1"


def test_greetings_id_still_kills_after_a_change_of_user(relay):
    with RawClient(relay).log_in("admin") as victim, relay.connect() as killer:
        victim.change_user("demo", "demo")
        query(killer, f"KILL {victim.id}")
        assert victim.read_to_close()[4:5] in (b"", b"\xff")


def test_client_that_leaves_cancels_its_query(start_relay, is_running):
    turnout = start_relay()
    with RawClient(turnout).log_in() as client:
        client.send(raw.QUERY, SLOW)
        wait_for(is_running, "the query")
    wait_for(lambda: not is_running(), "the kill")
    assert wait_for(turnout.history, "a record")[0]["error_code"] == 1317


def test_cancelling_uses_the_reloaded_account(start_relay, mariadb, is_running, tmp_path):
    secret = tmp_path / "password"
    secret.write_text("old")
    mariadb.create_user("rotated", "new", ["PROCESS ON *.*"])
    account = {"user": "rotated", "password": {"env": None, "file": secret}}
    turnout = start_relay({"starrocks": account})
    secret.write_text("new")
    turnout.reload()
    turnout.wait_for_log("reloaded")
    with RawClient(turnout).log_in() as client:
        client.send(raw.QUERY, SLOW)
        wait_for(is_running, "the query")
    wait_for(lambda: not is_running(), "the kill")


@pytest.mark.parametrize(
    ("victim_user", "killer_user", "allowed"),
    [("demo", "demo", True), ("demo", "admin", True), ("admin", "demo", False)],
)
def test_kill_reaches_another_frontend(two, is_running, victim_user, killer_user, allowed):
    turnout, *frontends = two
    with (
        RawClient(turnout).log_in(victim_user) as victim,
        RawClient(turnout).log_in(killer_user) as killer,
    ):
        assert [len(users(frontend)) for frontend in frontends] == [1, 1]
        victim.send(raw.QUERY, SLOW)
        wait_for(is_running, "the query")
        assert killer.query(f"KILL QUERY {victim.id}").error == (None if allowed else 1095)
        if allowed:
            assert victim.read_result().error
            assert victim.query("SELECT 1").rows
        assert is_running() != allowed
    wait_for(lambda: not is_running(), "the end of the query")


def test_kill_by_a_frontends_own_id(two):
    turnout, *frontends = two
    wait_for_own_connections(*frontends)
    with RawClient(turnout).log_in() as one, RawClient(turnout).log_in() as twin:
        (number,) = {int(c.query("SELECT connection_id()").value) for c in (one, twin)}
        assert one.query(f"KILL {number}").error == 1105
        assert twin.query("SELECT 1").rows

        assert twin.change_user("admin", "admin")[0] == 0
        assert not twin.query(f"KILL CONNECTION {number}").error
        assert one.read_to_close() == b""


def test_kill_as_superset_sends_it(two):
    """Both connections impersonate, and have the same id on their frontends."""
    turnout, *frontends = two
    wait_for_own_connections(*frontends)
    with RawClient(turnout).log_in("admin") as victim, RawClient(turnout).log_in("admin") as killer:
        number = int(victim.query("SELECT CONNECTION_ID()").value)
        assert all(any(c["id"] == number for c in f.connections()) for f in frontends)
        for client in victim, killer:
            assert not client.query("EXECUTE AS demo WITH NO REVERT").error
        assert not killer.query(f"KILL CONNECTION {number}").error
        assert victim.read_to_close() == b""
        assert killer.query("SELECT 1").rows


def test_stop_lets_a_statement_finish_and_ends_one_that_will_not(start_relay, starrocks):
    turnout = start_relay({"shutdown_timeout": "5s"})
    with RawClient(turnout).log_in() as brief, RawClient(turnout).log_in() as endless:
        brief.send(raw.QUERY, "SELECT sleep(1)")
        endless.send(raw.QUERY, SLOW)
        wait_for(lambda: len(starrocks.statements("demo")) == 2, "the queries")
        turnout.stop()
        assert brief.read_result().rows
        assert endless.read_result().error == 1053
    with connect(starrocks):
        wait_for(lambda: users(starrocks) == ["demo"], "the kill")
