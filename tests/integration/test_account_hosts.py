"""An account's host is matched against the client's own address, and not only against turnout's."""

import pytest

from integration import raw_client as raw
from integration.api import Api
from integration.harness import address, wait_for
from integration.raw_client import RawClient, RefusedError, error_code

BEHIND = {"clients": {"proxy_protocol_from": ["127.0.0.0/8"]}}
ELSEWHERE = "192.0.2.7"
EXPIRED_PASSWORDS = 1 << 22
HOSTS = {
    "pinned": "127.0.0.1",
    "nearby": "127.0._.%",
    "named": "[localhost]",
    "directory": "",
    "demo_anywhere": "%",
}


@pytest.fixture(scope="module", autouse=True)
def _accounts(mariadb):
    for name, host in HOSTS.items():
        mariadb.create_user(name, name, ["SELECT ON ssb.*"], host=host)
    yield
    for name in HOSTS:
        mariadb.execute(f"DROP USER {name}")


def coming_from(turnout, host):
    """The address is only named in a PROXY header."""
    family, own = ("TCP6", "::1") if ":" in host else ("TCP4", "127.0.0.1")
    return RawClient(turnout, f"PROXY {family} {host} {own} 5000 9033\r\n".encode())


def gets_in(turnout, user, host):
    with coming_from(turnout, host) as client:
        try:
            return client.log_in(user).query("SELECT 1").value == b"1"
        except RefusedError as refusal:
            code = error_code(refusal.args[0])
    assert code == 1045
    return False


def test_only_a_client_at_the_accounts_host_gets_in(start_relay):
    turnout = start_relay(BEHIND)
    wanted = {
        ("pinned", "127.0.0.1"): True,
        ("pinned", "::ffff:127.0.0.1"): True,
        ("pinned", "127.0.0.10"): False,
        ("pinned", "::1"): False,
        ("pinned", ELSEWHERE): False,
        ("nearby", "127.0.3.4"): True,
        ("nearby", "::ffff:127.0.3.4"): True,
        ("nearby", "127.0.33.4"): False,
        ("named", "127.0.0.1"): True,
        ("named", ELSEWHERE): False,
        ("directory", ELSEWHERE): True,
        ("demo_anywhere", "2001:db8::7"): True,
    }
    assert {case: gets_in(turnout, *case) for case in wanted} == wanted


def test_a_domain_admits_its_own_addresses(start_relay, starrocks):
    turnout = start_relay(BEHIND)
    starrocks.replace(r"current_user\(\)$", "\"'demo'@['127.0.0.9']\"")
    assert gets_in(turnout, "demo", "127.0.0.9")
    assert not gets_in(turnout, "demo", "127.0.0.8")


def test_a_refusal_runs_nothing_hides_the_password_and_is_recorded(start_relay, starrocks):
    turnout = start_relay(BEHIND)
    with coming_from(turnout, ELSEWHERE) as client:
        client.send_login("pinned")
        client.send(raw.QUERY, "SELECT 'sent ahead'")
        client.sequence = 2
        refusal = client.read()
        assert client.read_to_close() == b""
    assert error_code(refusal) == 1045
    assert not [sql for sql in starrocks.statements() if "ahead" in sql]
    (record,) = wait_for(turnout.history, "a record")
    assert (record["kind"], record["user"], record["error_code"]) == ("login", "pinned", 1045)
    assert record["client"] == f"{ELSEWHERE}:5000"
    assert "'pinned'@'127.0.0.1' is not for the client's address" in record["error"]

    with coming_from(turnout, ELSEWHERE) as client:
        client.send_login("pinned", "wrong")
        assert client.read() == refusal


def test_a_change_of_user_is_checked(start_relay):
    with coming_from(start_relay(BEHIND), ELSEWHERE).log_in() as client:
        assert client.change_user("admin", "admin")[0] == 0
        assert client.query("SELECT 1").value == b"1"
        assert error_code(client.change_user("pinned", "pinned")) == 1045
        assert client.read_to_close() == b""


def reply_to_login(turnout, host, *login):
    with coming_from(turnout, host) as client:
        return client.try_login(*login)


def test_the_database_does_not_tell_a_refused_client_its_password(start_relay):
    turnout = start_relay(BEHIND)
    wrong = reply_to_login(turnout, "127.0.0.1", "pinned", "wrong")
    for database in "nowhere", "mysql", "no_catalog.ssb":
        assert reply_to_login(turnout, ELSEWHERE, "pinned", "pinned", database) == wrong
    with coming_from(turnout, ELSEWHERE).log_in() as client:
        assert client.change_user("pinned", "pinned", "nowhere") == wrong


def test_an_admitted_client_gets_its_database_as_without_the_check(start_relay, starrocks):
    turnout = start_relay(BEHIND)

    def outcome(host, database):
        with coming_from(turnout, host) as client:
            reply = client.try_login("nearby", "nearby", database)
            if not error_code(reply):
                return reply, client.query("SELECT database()").value
            assert client.read_to_close() == b""
            return error_code(reply) if database == "mysql" else reply

    for database in "ssb", "default_catalog.ssb", "", "nowhere", "mysql", "no_catalog.ssb":
        assert outcome("127.0.3.4", database) == outcome("127.0.0.1", database), database
    assert outcome("127.0.3.4", "ssb")[1] == b"ssb"
    assert error_code(outcome("127.0.3.4", "ssb`; SELECT 1 -- ")) == 5501
    assert "USE `ssb``; SELECT 1 -- `" in starrocks.statements()


@pytest.mark.parametrize("kind", ["error", "drop"])
def test_a_question_without_an_answer_is_a_refusal(start_relay, starrocks, kind):
    turnout = start_relay(BEHIND)
    for user, question in ("demo", "current_user"), ("directory", "SHOW AUTHENTICATION"):
        starrocks.set_fault(kind, question, times=1)
        assert not gets_in(turnout, user, ELSEWHERE)
        assert gets_in(turnout, user, ELSEWHERE)


def test_the_check_counts_towards_the_logins_time(start_relay, starrocks):
    turnout = start_relay({"clients": BEHIND["clients"] | {"login_timeout": "2s"}})
    starrocks.set_fault("hang", "current_user")
    with coming_from(turnout, ELSEWHERE) as client:
        client.send_login()
        assert error_code(client.read()) == 1159


def test_mysql_accounts_are_checked_too(start_relay, mysql):
    turnout = start_relay(BEHIND | {"starrocks": {"frontends": [address(mysql)]}})
    mysql.create_user("block", "block", ["SELECT ON ssb.*"], host="127.0.0.0/255.255.255.0")
    assert gets_in(turnout, "demo", ELSEWHERE)
    assert gets_in(turnout, "block", "127.0.0.9")
    assert not gets_in(turnout, "block", ELSEWHERE)


@pytest.fixture(params=["mysql", "mariadb"])
def in_front_of_mysql(request, start_relay):
    """turnout, and a function that alters the server's account `local`."""
    server = request.getfixturevalue(request.param)
    method = "WITH mysql_native_password BY" if request.param == "mysql" else "BY"
    server.execute(f"CREATE USER local@'127.%' IDENTIFIED {method} 'local'")
    server.execute("GRANT SELECT ON ssb.* TO local@'127.%'")
    turnout = start_relay(BEHIND | {"starrocks": {"frontends": [address(server)]}})
    yield turnout, lambda change: server.execute(f"ALTER USER local@'127.%' {change}")
    server.execute("DROP USER local@'127.%'")


def test_mysqls_errors_do_not_tell_the_password(in_front_of_mysql):
    turnout, alter = in_front_of_mysql
    wrong = reply_to_login(turnout, ELSEWHERE, "local", "wrong")
    assert f"for user 'local'@'{ELSEWHERE}' (using password: YES)".encode() in wrong
    for change in "ACCOUNT UNLOCK", "PASSWORD EXPIRE", "ACCOUNT LOCK":
        alter(change)
        for flags in 0, EXPIRED_PASSWORDS:
            assert reply_to_login(turnout, ELSEWHERE, "local", "local", "no", flags) == wrong
    wait_for(lambda: "locked" in str(turnout.history()), "the cause")


@pytest.mark.parametrize("in_front_of_mysql", ["mariadb"], indirect=True)
def test_an_expired_password_can_be_reset_from_the_accounts_host(in_front_of_mysql):
    turnout, alter = in_front_of_mysql
    alter("PASSWORD EXPIRE")
    login = "local", "local", "ssb", EXPIRED_PASSWORDS
    assert error_code(reply_to_login(turnout, ELSEWHERE, *login)) == 1045
    with coming_from(turnout, "127.0.0.9") as client:
        assert client.try_login(*login)[0] == 0
        assert client.query("SELECT 1").error == 1820
        assert not client.query("SET PASSWORD = PASSWORD('new')").error
        assert client.query("SELECT 1").value == b"1"


def test_the_dashboards_sign_in_hides_the_password_when_the_check_fails(start_relay, starrocks):
    turnout = start_relay({"admin": {"viewers": ["pinned"]}})
    starrocks.set_fault("error", "current_user")
    assert Api(turnout, None, source="127.0.0.2").sign_in("pinned").status == 401


def test_the_dashboards_sign_in_is_checked(start_relay):
    turnout = start_relay({"admin": {"viewers": list(HOSTS)}})
    wanted = {
        ("pinned", "127.0.0.1"): 200,
        ("pinned", "127.0.0.2"): 401,
        ("nearby", "127.0.0.3"): 200,
        ("named", "127.0.0.1"): 200,
        ("named", "127.0.0.4"): 401,
        ("directory", "127.0.0.5"): 200,
    }
    found = {(user, at): Api(turnout, None, source=at).sign_in(user).status for user, at in wanted}
    assert found == wanted
    wait_for(lambda: "is not for the client's address" in str(turnout.history()), "a record")
