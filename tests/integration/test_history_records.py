"""What leaves a record, what the record holds, and what it must not hold."""

import json
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pymysql
import pytest

from integration.api import Api
from integration.audit import files_of, metric, stored, texts, traffic
from integration.freshness import shared_scene_fixture, total  # noqa: F401
from integration.harness import address, error_of, last_route, query, wait_for, wait_until_routed
from integration.raw_client import INIT_DB, PING, QUERY, RawClient, error_code

PROCESS_KILL = 12


def outline(records):
    return [(r["kind"], r["sql"], r["error_code"]) for r in records]


def running(turnout, phase):
    def find():
        items = Api(turnout).send("GET", "/api/running").json["items"]
        return [item for item in items if item["phase"] == phase]

    (item,) = wait_for(find, f"a statement in the phase {phase}")
    return item


def put_policy(turnout, policy):
    return Api(turnout).send("PUT", "/api/policy", {"version": 1, **policy}, comment="why")


def test_each_statement_of_many_clients_is_recorded_once(start_relay, starrocks):
    relay = start_relay()
    starrocks.set_fault("hang", r"SELECT 20 AS busy")  # these are written down twice
    with traffic(relay, clients=6) as load:
        wait_for(lambda: len(relay.history("outcome=running")) == 6, "the slow ones")
        starrocks.clear_faults()
        load.wait_for_more(300)
    relay.stop()
    records = stored(relay, "--search", "busy")
    assert Counter(texts(records)) == Counter(load.sent)
    assert len({record["query_id"] for record in records}) == len(records)
    assert all(relay.log.count(record["query_id"]) == 1 for record in records)


def test_every_kind_of_command(start_relay):
    relay = start_relay({"clients": {"max_packet_size": "1MB"}})
    with RawClient(relay).log_in() as client:
        client.query("SELECT 1")
        client.send(QUERY, "SELECT 1; SELECT 2")
        client.read_results()
        client.query("SELEC")
        client.command(PING)
        client.command(INIT_DB, "ssb")
        statement = client.prepare("SELECT ?, ?")
        client.execute(statement, [7, None])
        client.execute(statement, ["año", 1.5])
        client.query("SET turnout_route = 'auto'")
        client.command(PROCESS_KILL, (77).to_bytes(4, "little"))
        client.command(99)
        client.query("SELECT " + " " * (2 << 20))
    relay.stop()
    records = stored(relay)
    assert outline(records) == [
        ("query", "SELECT 1", None),
        ("query", "SELECT 1; SELECT 2", None),
        ("query", "SELEC", 1064),
        ("command", "USE ssb", None),
        ("prepare", "SELECT ?, ?", None),
        ("execute", "SELECT ?, ?", None),
        ("execute", "SELECT ?, ?", None),
        ("query", "SET turnout_route = 'auto'", None),
        ("cancel", "COM_PROCESS_KILL 77", 1064),
        ("command", "", 1047),
        ("command", "", 1153),
    ]
    assert [r["parameters"] for r in records[5:7]] == [["7", None], ["año", "1.5"]]


def test_failed_logins(start_relay):
    relay = start_relay()
    for user, password, database in [("demo", "hunter2", "ssb"), ("nobody", "", None)]:
        with pytest.raises(pymysql.OperationalError):
            relay.connect(user, password, database, program_name="prober")
    RawClient(relay).socket.close()  # as a balancer's check does
    with RawClient(relay).log_in() as client:
        assert error_code(client.change_user("admin", "hunter2"))
    sign_in = {"user": "admin", "password": "hunter2"}
    Api(relay, token=None).send("POST", "/api/session", sign_in).expect(401)
    relay.stop()
    logins = stored(relay, "--kind", "login")
    assert sorted(r["user"] for r in logins) == ["admin", "admin", "demo", "nobody"]
    assert all(r["outcome"] == "error" and r["client"].startswith("127.0.0.1") for r in logins)
    assert b"hunter2" not in files_of(relay) + relay.log.encode()


@pytest.mark.parametrize("way", ["KILL", "API", "hang-up"])
def test_a_cancel_and_its_victim(start_relay, starrocks, way):
    relay = start_relay()
    starrocks.set_fault("hang", "victim")
    with RawClient(relay).log_in() as victim, RawClient(relay).log_in("admin") as killer:
        victim.send(QUERY, "SELECT 'victim'")
        query_id = running(relay, "starrocks")["query_id"]
        cancels = []
        if way == "KILL":
            cancels = [("admin", f"KILL QUERY {victim.id}")]
            assert not killer.query(cancels[0][1]).error
        elif way == "API":
            cancels = [("token:tests", f"CANCEL '{query_id}'")]
            Api(relay).send("POST", f"/api/running/{query_id}/cancel").expect(200)
        if cancels:
            assert victim.read_result().error
    wait_for(lambda: not relay.history("outcome=running"), "its end")
    relay.stop()
    assert [(r["user"], r["sql"]) for r in stored(relay, "--kind", "cancel")] == cancels
    (record,) = stored(relay, "--kind", "query")
    assert (record["query_id"], record["outcome"]) == (query_id, "error")


def test_policy_changes_refusals_and_queues(start_relay, starrocks):
    relay = start_relay()
    rules = [
        {"name": "no-parts", "match": {"table": ["part"]}, "action": {"refuse": "Ask Finance."}},
        {"name": "in-turn", "match": {"table": ["dates"]}, "action": {"queue": "narrow"}},
    ]
    put_policy(relay, {"rules": rules, "queues": [{"name": "narrow", "max_running": 1}]}).expect(
        200
    )
    starrocks.set_fault("hang", "first")
    with RawClient(relay).log_in() as first, RawClient(relay).log_in() as second:
        assert first.query("SELECT * FROM part").error
        first.send(QUERY, "SELECT COUNT(*) AS first FROM dates")
        running(relay, "starrocks")
        second.send(QUERY, "SELECT COUNT(*) AS second FROM dates")
        assert "second" in running(relay, "queued")["sql"]
        starrocks.clear_faults()
        assert first.read_result().value == second.read_result().value
    Api(relay).send("POST", "/api/policy/rollback", {"version": 1}).expect(200)
    relay.stop()

    change, rollback = stored(relay, "--kind", "policy", "--user", "token:tests")
    assert (change["detail"], change["outcome"], rollback["outcome"]) == ("why", "ok", "ok")
    (refused,) = stored(relay, "--table", "part")
    assert (refused["engine"], refused["reason"], refused["rule"]) == (
        "none",
        "refused",
        "no-parts",
    )
    (queued,) = stored(relay, "--search", "second")
    assert queued["duration_us"] >= queued["queue_us"] + queued["starrocks_us"]


def test_who_acted_for_whom_and_starrocks_own_id(start_relay, starrocks):
    relay = start_relay()
    starrocks.set_fault("hang", "slow")
    with RawClient(relay).log_in("admin") as client:
        client.query("EXECUTE AS demo WITH NO REVERT")
        client.send(QUERY, "SELECT 'slow'")
        wait_for(lambda: running(relay, "starrocks")["starrocks_query_id"], "StarRocks' id")
        starrocks.clear_faults()
        client.read_result()
        theirs = client.query("SELECT last_query_id()").value.decode()
    (record,) = relay.history(f"search={theirs}&user=demo")
    assert (record["sql"], record["frontend"]) == ("SELECT 'slow'", address(starrocks))
    assert (record["user"], record["effective_user"]) == ("admin", "demo")


def test_starrocks_id_is_read_with_the_reloaded_account(start_relay, starrocks, mariadb, tmp_path):
    secret = tmp_path / "password"
    secret.write_text("old")
    mariadb.create_user("rotated_for_ids", "new", ["PROCESS ON *.*"])
    account = {"user": "rotated_for_ids", "password": {"env": None, "file": secret}}
    relay = start_relay({"starrocks": account})
    secret.write_text("new")
    relay.reload()
    relay.wait_for_log("reloaded")
    starrocks.set_fault("hang", "slow")
    with RawClient(relay).log_in() as client:
        client.send(QUERY, "SELECT 'slow'")
        wait_for(lambda: running(relay, "starrocks")["starrocks_query_id"], "StarRocks' id")
        starrocks.clear_faults()
        client.read_result()


SECRETS = [
    "CREATE USER intruder IDENTIFIED BY 'hunter2'",
    "ALTER USER intruder IDENTIFIED WITH mysql_native_password BY hunter2",
    "CREATE USER 'intruder IDENTIFIED BY 'hunter2'",
    "SET PASSWORD FOR intruder = PASSWORD('hunter2')",
    'CREATE EXTERNAL CATALOG intruder PROPERTIES ("a" = "b", "aws.s3.secret_key" = "hunter2")',
    "SELECT * FROM FILES('path' = 'ftp://intruder:hunter2@host/f')",
    "EXPLAIN ROUTE CREATE USER intruder IDENTIFIED BY 'hunter2'",
]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_secrets_reach_no_file_log_or_view(start_relay, starrocks, log_format):
    relay = start_relay({"log": {"format": log_format, "level": "debug"}})
    with RawClient(relay).log_in() as client:
        for sql in SECRETS:
            client.query(sql)
        client.execute(client.prepare("SELECT 1 FROM part WHERE 'password' = ?"), ["hunter2"])
        starrocks.set_fault("hang", "IDENTIFIED")
        client.send(QUERY, SECRETS[0])
        views = json.dumps(running(relay, "starrocks"))
        views += "".join(relay.http(f"/api/{view}")[1] for view in ("history", "fingerprints"))
        relay.wait_for_log("statement", len(SECRETS) + 2)
        relay.kill()
    assert len(stored(relay, "--search", "***")) == len(SECRETS) + 1
    assert "'***'" in relay.log
    assert b"hunter2" not in files_of(relay) + (relay.log + views).encode()


@pytest.fixture
def routed(shared_scene):
    def start(changes=None):
        shared_scene.start(changes)
        sql = total("channel <> 'hunter2'").format(db=shared_scene.name)
        wait_until_routed(shared_scene.client, sql)
        return shared_scene.turnout, sql

    yield start
    shared_scene.turnout.stop()


def record_of(turnout, client, sql):
    query(client, sql)
    (record,) = turnout.history(f"search={last_route(client).query_id}")
    return record


def test_the_record_of_an_answer_and_of_a_failed_attempt(routed, shared_scene, bare_kylin):
    turnout, sql = routed()
    with shared_scene.box.connect(turnout, program_name="board") as client:
        hit = record_of(turnout, client, sql)
        bare_kylin.set_fault("http_500", times=1)
        fallback = record_of(turnout, client, sql.replace("hunter2", "other"))
    expected = {"user": "demo", "effective_user": "demo", "application": "board", "rows": 1}
    expected |= {"database": shared_scene.name, "tables": f"{shared_scene.name}.sales"}
    for record in hit, fallback:
        assert expected.items() <= record.items()
        assert record["fingerprint"] == hit["fingerprint"]
        assert record["bytes"] and record["kylin_sql"] and record["plan_us"] and record["kylin_us"]
        phases = (record[f"{name}_us"] or 0 for name in ("plan", "probe", "kylin", "starrocks"))
        assert record["duration_us"] >= sum(phases)
    assert (hit["engine"], hit["reason"], hit["model"]) == ("kylin", "covered", "sales")
    assert hit["index"] and hit["kylin_query_id"] and not hit["kylin_error"]
    assert (fallback["engine"], fallback["reason"]) == ("starrocks", "kylin_error")
    assert fallback["kylin_error"] and fallback["starrocks_us"] and not fallback["model"]
    assert hit["evidence_age_us"] >= 0 and fallback["evidence_age_us"] is None
    turnout.wait_for_log(f"index={hit['index']} evidence_age_us={hit['evidence_age_us']} ")


def test_a_query_that_kylin_had_at_a_crash(routed, shared_scene, bare_kylin):
    turnout, sql = routed()
    bare_kylin.set_fault("hang")
    with RawClient(turnout).log_in() as client:
        client.send(QUERY, sql)
        running(turnout, "kylin")
        turnout.history()  # waits for the writer
        turnout.kill()
    (record,) = stored(turnout, "--outcome", "unfinished")
    assert (record["sql"], record["engine"], record["model"]) == (sql, "kylin", "sales")
    assert record["kylin_sql"] and not record["kylin_error"]


def test_strict_mode_holds_back_kylins_and_the_caches_answers(routed):
    turnout, sql = routed({"history": {"durability": "strict"}, "cache": {"max_size": "1MB"}})
    sql = sql.replace("hunter2", "new to Kylin")
    with (
        RawClient(turnout).log_in() as client,
        closing(sqlite3.connect(turnout.folder / "data/history.db", timeout=60)) as other,
        ThreadPoolExecutor() as pool,
    ):
        for _ in range(2):
            other.execute("BEGIN IMMEDIATE")
            reply = pool.submit(client.query, sql)
            wait_for(lambda: metric(turnout, "queue_records"), "the record")
            early = wait([reply], 0.2).done
            other.rollback()
            assert reply.result().rows and not early
    answers = stored(turnout, "--engine", "kylin")
    assert [(r["sql"], r["cached"]) for r in answers[-2:]] == [(sql, False), (sql, True)]


def test_the_option_that_masks_all_literals(routed, shared_scene, bare_kylin):
    turnout, sql = routed({"history": {"mask": "literals"}, "log": {"level": "debug"}})
    hit = record_of(turnout, shared_scene.client, sql)
    bare_kylin.set_fault("http_500", times=1)
    query(shared_scene.client, sql + " AND shop <> 31337")
    assert "hunter2" in error_of(shared_scene.client, "SELECT 1 FROM 'hunter2'")[1]
    with RawClient(turnout).log_in() as client:
        client.execute(client.prepare("SELECT ? /* hunter2 */"), ["hunter2"])
    turnout.stop()
    assert (hit["sql"], hit["engine"]) == (sql.replace("'hunter2'", "?"), "kylin")
    assert "?" in hit["kylin_sql"]
    everything = files_of(turnout) + turnout.log.encode()
    assert b"hunter2" not in everything and b"<> 31337" not in everything
