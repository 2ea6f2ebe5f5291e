"""The StarRocks stand-in's protocol: login, commands, prepared statements, KILL and faults."""

import json
import socket
import struct
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
from pymysql._auth import scramble_native_password

from integration.harness import connect, error_of, query, wait_for

OK = bytes(7)
EOF = b"\xfe" + bytes(4)


def command(connection, code, argument=b"", replies=1):
    connection._execute_command(code, argument)
    return [connection._read_packet().get_all_data() for _ in range(replies)]


def refusal(action, *arguments, **options):
    with pytest.raises(pymysql.MySQLError) as caught:
        action(*arguments, **options)
    return caught.value.args[0]


def running(frontend, sql):
    return any(connection["running"] == sql for connection in frontend.connections())


def test_greeting_and_status(direct):
    assert direct.get_server_info() == "8.0.33"
    assert (direct.server_capabilities, direct.server_language) == (0x0038820C, 33)
    assert query(direct, "SELECT connection_id()").value == str(direct.thread_id())
    assert direct.thread_id() >> 24 == 1
    assert command(direct, 14) == [OK]


def test_more_results_is_set_on_the_last_packet_only(direct):
    packets = command(direct, 3, "SELECT 1; SET @a = 1", replies=6)
    assert packets[2:] == [EOF, b"\x011", b"\xfe\0\0\x08\0", OK]


@pytest.mark.parametrize(("code", "error"), [(9, 1064), (24, 1064), (27, 1047), (28, 1047)])
def test_unsupported_commands(direct, code, error):
    assert refusal(command, direct, code, bytes(6)) == error


def test_a_wrong_sequence_id_drops_the_connection(direct):
    direct._sock.sendall(b"\x01\0\0\x05\x0e")
    assert direct._rfile.read(1) == b""


def test_field_list(direct):
    packets = command(direct, 4, b"supplier\0", replies=6)
    assert b"\x03ssb\x08supplier\x08supplier\x09s_suppkey" in packets[0]
    assert packets[5] == EOF


def test_prepared_statements(direct):
    sql = "SELECT d_datekey, d_year / 2, NULL FROM dates WHERE d_year = ? AND d_datekey > ? LIMIT 1"
    head = command(direct, 22, sql, replies=8)[0]
    assert struct.unpack_from("<HH", head, 5) == (3, 2)
    execute = head[1:5] + struct.pack("<BIBB", 0, 1, 0, 1)
    values = struct.pack("<iBHBB", 1995, 4, 1995, 3, 1)
    packets = command(direct, 23, execute + struct.pack("<HH", 3, 10) + values, replies=7)
    assert packets[5] == b"\0\x10" + struct.pack("<BHBBd", 4, 1995, 3, 2, 997.5)
    assert refusal(command, direct, 23, execute + struct.pack("<HH", 0x8003, 10) + values) == 1064
    assert refusal(command, direct, 22, "SELECT 1 LIMIT ?") == 1064
    assert refusal(command, direct, 22, "DELETE FROM dates") == 1295


def test_privileges_are_checked_at_execute_but_not_at_prepare(direct):
    head = command(direct, 22, "SELECT host FROM mysql.db", replies=3)[0]
    assert refusal(command, direct, 23, head[1:5] + struct.pack("<BI", 0, 1)) == 5203


def test_reset_keeps_the_database_and_user_variables(direct):
    query(direct, "USE hive.ssb")
    query(direct, "SET @v = 7, time_zone = '+8:00'")
    assert command(direct, 31) == [OK]
    state = query(direct, "SELECT catalog(), concat(database()), @v, @@time_zone")
    assert state.text == [("default_catalog", "ssb", "7", "Etc/UTC")]


def test_change_user_with_a_wrong_password_says_ok_twice(direct):
    def change(password, replies):
        proof = scramble_native_password(password, direct.salt)
        return command(direct, 17, b"admin\0\x14" + proof + b"ssb\0", replies)

    assert change(b"wrong", 2) == [OK, OK]
    assert query(direct, "SELECT current_user()").value == "'demo'@'%'"
    assert change(b"admin", 1) == [OK]
    assert query(direct, "SELECT current_user()").value == "'admin'@'%'"


def test_clear_text_login_under_required_tls(start_frontend, mariadb, certificate):
    mariadb.create_user("ldap", "ldap", ["SELECT ON ssb.*"], plugin="mysql_clear_password")
    frontend = start_frontend(certificate=certificate[0], key=certificate[1])
    frontend.configure(require_tls=True)
    tls = {"ssl_ca": str(certificate[0]), "ssl_verify_cert": True}
    assert refusal(connect, frontend, "ldap") == 5205
    assert refusal(connect, frontend, "ldap", "wrong", **tls) == 1045
    with connect(frontend, "ldap", **tls) as connection:
        assert len(query(connection, "SELECT * FROM part").rows) == 2000
        assert frontend.log()[-1]["tls"]


def test_accounts_match_the_address_in_a_proxy_header(starrocks, mariadb):
    mariadb.create_user("remote", "remote", ["SELECT ON ssb.*"], host="192.0.2.%")
    assert refusal(connect, starrocks, "remote") == 1045
    starrocks.configure(proxy_protocol=True)
    stream = socket.create_connection((starrocks.host, starrocks.port))
    stream.sendall(b"PROXY TCP4 192.0.2.7 127.0.0.1 1000 9030\r\n")
    with connect(starrocks, "remote", defer_connect=True) as connection:
        connection.connect(stream)
        assert query(connection, "SELECT user()").value == "'remote'@'192.0.2.7'"


def test_kill_needs_the_same_frontend_and_user(starrocks, start_frontend, direct):
    sql = "SELECT sleep(100)"
    with connect(starrocks, "admin") as victim, ThreadPoolExecutor() as pool:
        outcome = pool.submit(error_of, victim, sql)
        wait_for(lambda: running(starrocks, sql), "the query")
        kill = f"KILL QUERY {victim.thread_id()}"
        assert error_of(direct, kill)[0] == 5203
        with connect(start_frontend(number=2), "admin") as elsewhere:
            assert error_of(elsewhere, kill)[0] == 1094
        with connect(starrocks, "admin") as killer:
            query(killer, kill)
            assert "cancelled" in outcome.result()[1]
            assert query(victim, "SELECT 1").value == "1"
            query(killer, f"KILL /*!50000 QUERY */ {victim.thread_id()}")
        assert error_of(victim, "SELECT 1")[0] in (2006, 2013)


def test_packets_of_16_mb_and_more(direct):
    for size in 0xFFFFFF - 4, 0xFFFFFF + 100:
        assert query(direct, f"SELECT '{'x' * size}' AS v").value == "x" * size


def test_faults(starrocks, direct):
    starrocks.set_fault("error", match="part", times=1, code=5024)
    assert error_of(direct, "SELECT * FROM part")[0] == 5024
    starrocks.set_fault("error_after_rows", times=1, rows=2)
    assert command(direct, 3, "SELECT p_partkey FROM part", replies=5)[3:] == [b"\x011", b"\x012"]
    assert refusal(direct._read_packet) == 1064

    starrocks.set_fault("hang")
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(query, direct, "SELECT 3")
        wait_for(lambda: running(starrocks, "SELECT 3"), "the query")
        starrocks.clear_faults()
        assert outcome.result().value == "3"
    assert starrocks.statements("demo")[-2:] == ["SELECT p_partkey FROM part", "SELECT 3"]

    starrocks.set_fault("drop")
    assert error_of(direct, "SELECT 1")[0] == 2013


def test_health(starrocks):
    url = f"http://{starrocks.host}:{starrocks.http_port}/api/health"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url) as response:
        assert json.load(response)["online_backend_num"] == 1
    starrocks.set_fault("shutting_down")
    with pytest.raises(urllib.error.HTTPError, match="500"):
        opener.open(url)
