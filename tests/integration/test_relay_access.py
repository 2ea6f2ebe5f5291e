"""Kylin answers only those whom StarRocks would answer.

Probes are reused here, which is the harder case. test_confirmations.py has the default."""

import itertools

import pytest

from engines.mysql import MySQL
from integration import raw_client as raw
from integration.harness import (
    connect,
    error_of,
    explain_route,
    last_route,
    mariadb_client,
    query,
    wait_for,
    wait_until_routed,
)
from integration.raw_client import RawClient

COVERED = "SELECT COUNT(*) AS n FROM lineorder"
_numbers = itertools.count()


@pytest.fixture(scope="module")
def module_settings():
    return {"starrocks": {"probe_lifetime": "1h"}}


@pytest.fixture
def accounts(request, mariadb):
    """The server that holds the accounts of this test's backend."""
    backend = request.getfixturevalue("backend") if "backend" in request.fixturenames else None
    return backend if isinstance(backend, MySQL) else mariadb


@pytest.fixture
def new_user(accounts):
    """new_user(*tables) makes a user who may read these tables and `dates`."""

    def create(*tables):
        name = f"reader{next(_numbers)}"
        accounts.create_user(name, name, [f"SELECT ON ssb.{t}" for t in ("dates", *tables)])
        return name

    return create


def answered_by_kylin(connection):
    wait_until_routed(connection, COVERED)
    return query(connection, COVERED).rows and last_route(connection).engine == "kylin"


def test_refusal_follows_another_users_answer(router, backend, new_user):
    user = new_user()
    with router.connect() as allowed, router.connect(user) as denied, connect(backend, user) as own:
        assert answered_by_kylin(allowed)
        assert error_of(denied, COVERED) == error_of(own, COVERED)
        query(denied, "SET turnout_route = 'kylin'")
        code = error_of(own, COVERED)[0]
        assert error_of(denied, COVERED)[0] == code
    done = mariadb_client(router, COVERED, user=user, password=user, check=False)
    assert f"ERROR {code}" in done.stderr


def test_probe_cannot_be_made_to_skip_the_table(router, new_user):
    """To the server, a wide space can join words into one name: here, an alias."""
    sql = "SELECT COUNT(*)\u3000FROM\u3000lineorder"
    with router.connect() as allowed, RawClient(router).log_in(new_user()) as denied:
        assert answered_by_kylin(allowed)
        denied.query(sql)
        assert denied.last_engine() == "starrocks"


def test_probe_cannot_be_aimed_at_a_temporary_table(router, backend, mariadb, new_user):
    if backend is not mariadb:
        pytest.skip("only MariaDB has SET STATEMENT")
    user = new_user()
    mariadb.execute(f"GRANT CREATE TEMPORARY TABLES ON ssb.* TO {user}")
    with router.connect() as allowed, router.connect(user) as denied:
        assert answered_by_kylin(allowed)
        query(denied, "SET STATEMENT sql_mode = '' FOR CREATE TEMPORARY TABLE lineorder (x INT)")
        assert query(denied, COVERED).value == "0"


def test_prepared_statement_is_refused_too(turnout, new_user):
    with RawClient(turnout).log_in() as allowed, RawClient(turnout).log_in(new_user()) as denied:
        assert allowed.execute(allowed.prepare(COVERED)).rows
        assert allowed.last_engine() == "kylin"
        assert denied.execute(denied.prepare(COVERED)).error == 5203


def test_routes_reveal_nothing_about_unreadable_tables(turnout, client, new_user):
    wait_until_routed(client, COVERED)
    with turnout.connect(new_user()) as denied:

        def all_that_is_told(table, sql):
            error_of(denied, sql)
            last = last_route(denied) | {"query_id": None}
            forced = error_of(denied, f"/* turnout:kylin */ {sql}")
            return str([last, explain_route(denied, sql), forced]).replace(table, "?")

        without_model = all_that_is_told("part", "SELECT COUNT(*) FROM part")
        assert all_that_is_told("lineorder", COVERED) == without_model
        assert all_that_is_told("lineorder", "SELECT MAX(lo_tax) FROM lineorder") == without_model


def test_revoke_through_turnout_acts_at_once(router, new_user):
    user = new_user("lineorder")
    with router.connect(user) as reader, router.connect("admin") as admin:
        assert answered_by_kylin(reader)
        query(admin, f"REVOKE SELECT ON TABLE ssb.lineorder FROM {user}")
        error_of(reader, COVERED)


def test_revoke_that_looks_like_a_string_acts_at_once(router, backend, starrocks, new_user):
    if backend is starrocks:
        pytest.skip("StarRocks ignores NO_BACKSLASH_ESCAPES")
    user = new_user("lineorder")
    with router.connect(user) as reader, RawClient(router).log_in("admin") as admin:
        assert answered_by_kylin(reader)
        admin.query("SET sql_mode = 'NO_BACKSLASH_ESCAPES'")
        admin.send(raw.QUERY, rf"SELECT '\'; REVOKE SELECT ON ssb.lineorder FROM {user} -- '")
        assert [reply.error for reply in admin.read_results()] == [None, None]
        admin.query("SELECT 1")  # only the end of the reply shows turnout the second statement
        error_of(reader, COVERED)


def test_probe_that_overlaps_a_revoke_is_not_kept(turnout, starrocks, new_user):
    user = new_user("lineorder")
    starrocks.set_fault("hang", "REVOKE")
    with turnout.connect(user) as reader, RawClient(turnout).log_in("admin") as admin:
        admin.send(raw.QUERY, f"REVOKE SELECT ON TABLE ssb.lineorder FROM {user}")
        wait_for(lambda: starrocks.statements("admin"), "the REVOKE")
        assert answered_by_kylin(reader)
        starrocks.clear_faults()
        assert not admin.read_result().error
        assert error_of(reader, COVERED)[0] == 5203


def test_revoke_elsewhere_acts_when_the_probe_expires(start_turnout, mariadb, new_user):
    user = new_user("lineorder")
    turnout = start_turnout({"starrocks": {"probe_lifetime": "1s"}})
    with turnout.connect(user) as reader, RawClient(turnout).log_in(user) as again:
        assert answered_by_kylin(reader)
        mariadb.execute(f"REVOKE SELECT ON ssb.lineorder FROM {user}")
        wait_for(lambda: again.query(COVERED).error == 5203, "the refusal", 15)


def test_identity_follows_roles(router, accounts, new_user):
    user = new_user()
    accounts.execute(f"CREATE ROLE {user}_role")
    accounts.execute(f"GRANT SELECT ON ssb.lineorder TO {user}_role")
    accounts.execute(f"GRANT {user}_role TO {user}")
    with router.connect(user) as reader:
        query(reader, f"SET ROLE {user}_role")
        assert answered_by_kylin(reader)
        query(reader, "SET ROLE NONE")
        error_of(reader, COVERED)


def test_identity_follows_execute_as(turnout, new_user):
    with turnout.connect("admin") as admin:
        assert answered_by_kylin(admin)
        query(admin, f"EXECUTE AS {new_user()} WITH NO REVERT")
        assert error_of(admin, COVERED)[0] == 5203


def test_change_of_user_inherits_no_probe(router, new_user):
    user = new_user()
    with router.connect() as allowed, RawClient(router).log_in() as client:
        assert answered_by_kylin(allowed)
        assert client.query(COVERED).rows
        assert client.change_user(user, user)[0] == 0
        assert client.query("SHOW LAST ROUTE").rows == []
        assert client.query(COVERED).error
        assert raw.error_code(client.change_user("demo", "wrong")) == 1045
        assert client.read_to_close() == b""


def test_table_under_ranger_stays_off_kylin(start_turnout, starrocks, direct):
    starrocks.configure(access_control="ranger")
    starrocks.add_row_filter("demo", "ssb.lineorder", "lo_quantity < 5")
    with start_turnout().connect() as client:
        assert query(client, COVERED) == query(direct, COVERED)
        assert last_route(client).reason == "access_control"
