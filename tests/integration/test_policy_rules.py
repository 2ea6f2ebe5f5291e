"""Refusals and limits, however a statement is written or sent, and the policy's file."""

import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator

from integration import raw_client as raw
from integration.api import Api
from integration.harness import (
    ROOT,
    error_of,
    explain_route,
    last_route,
    query,
    query_all,
    run_turnout,
    wait_for,
)
from integration.policies import (
    POLICY,
    ROW_LIMIT,
    TIME_LIMIT,
    count_running,
    enforce,
    rule,
)
from integration.raw_client import RawClient, error_code

NO = {"refuse": "ask Zoë"}
on_starrocks = pytest.mark.parametrize("backend", ["starrocks"], indirect=True)
on_both = pytest.mark.parametrize("backend", ["starrocks", "mariadb"], indirect=True)

# Each gives the 200 suppliers' keys.
DISGUISES = [
    "SELECT s_suppkey FROM supplier",
    "sElEcT s_suppkey\r\nfRoM\t`supplier`;",
    "SELECT s_suppkey FROM/**/`ssb`/* . */./**/supplier -- dates",
    "SELECT s_suppkey FROM default_catalog.ssb.supplier",
    "/* turnout:starrocks */ SELECT s_suppkey FROM supplier",
    "SELECT /*+ SET_VAR(query_timeout = 300) */ s_suppkey FROM supplier",
    "WITH dates AS (SELECT s_suppkey FROM supplier) SELECT * FROM dates",
    "SELECT s_suppkey FROM (SELECT 1) x, (SELECT * FROM supplier) y",
    "SELECT s_suppkey FROM supplier WHERE s_suppkey DIV 1 RLIKE '.' XOR 0",
    "SELECT s_suppkey FROM supplier WHERE '\\'; -- ' <> \"/*\"",
    "SELECT 1; SELECT s_suppkey FROM supplier",
    "USE information_schema; USE ssb; SELECT s_suppkey FROM supplier",
    "SET CATALOG hive; USE default_catalog.ssb; SELECT s_suppkey FROM supplier",
    "USE 'catalog default_catalog'; SELECT s_suppkey FROM ssb.supplier",
]


@pytest.fixture
def client(relay):
    with relay.connect() as connection:
        yield connection


@on_starrocks
def test_a_refusal_holds_in_any_disguise(relay, client, direct, starrocks):
    enforce(relay, rule(NO, table="default_catalog.ssb.supplier"))
    unreadable = [
        "SELEC * FROM supplier WHERE )( '",
        "SELECT * FROM SUPPLIER",
        "SELECT " + "(" * 5000 + "SELECT 1 FROM supplier" + ")" * 5000,
        "SELECT " + "1 + " * 100_000 + "1 FROM supplier",
        "KILL QUERY 1; SELECT * FROM supplier",
        "SET @v = (SELECT MAX(s_name) FROM supplier)",
        "PREPARE p FROM 'SELECT * FROM supplier'",
        "EXPLAIN ANALYZE SELECT * FROM supplier",
        "CREATE VIEW v AS SELECT * FROM supplier",
        "/* turnout:kylin */ SELECT COUNT(*) FROM supplier",
    ]
    for route in ("auto", "starrocks", "kylin"):
        query(client, f"SET turnout_route = '{route}'")
        for sql in DISGUISES + unreadable:
            assert error_of(client, sql) == (POLICY, "turnout: refused by the rule 'r': ask Zoë")
    assert not [sql for sql in starrocks.statements("demo") if "supplier" in sql.lower()]

    query(client, "SET turnout_route = 'auto'")
    assert query(client, "SELECT 'supplier' FROM dates supplier LIMIT 1").value == "supplier"
    assert query(client, "SELECT COUNT(*) FROM hive.ssb.supplier").value == "200"
    assert {len(query_all(direct, sql)[-1].rows) for sql in DISGUISES} == {200}


@pytest.mark.parametrize("backend", ["mariadb"], indirect=True)
def test_a_refusal_holds_in_mysqls_own_disguises(relay, client):
    enforce(relay, rule(NO, table="ssb.supplier"))
    query(client, "SET @text = CONCAT('SELECT * FROM supp', 'lier')")
    query(client, "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
    for sql in [
        "SELECT 1 /*!50000 FROM supplier */",
        "SELECT 1 # '\nFROM supplier",
        "SELECT 1--1 FROM supplier",
        'SELECT 1 FROM "supplier"',
        "SELECT 'a\\' FROM supplier -- '",
        "PREPARE p FROM @text",
        "EXECUTE IMMEDIATE @text",
        "HANDLER supplier OPEN",
    ]:
        assert error_of(client, sql)[0] == POLICY, sql
    assert query(client, "SELECT COUNT(*) FROM dates").value == "2557"


@on_starrocks
def test_a_refusal_follows_the_connection_from_place_to_place(relay, client):
    enforce(relay, rule(NO, catalog="hive"))
    sql = "SELECT COUNT(*) FROM ssb.supplier"
    for move, back in [
        ("SET CATALOG hive", "SET CATALOG default_catalog"),
        ("USE hive.ssb", "USE default_catalog.ssb"),
        ("SET catalog = 'hive'", "USE 'catalog default_catalog'"),
    ]:
        assert query(client, sql).value == "200"
        query(client, move)
        assert error_of(client, sql)[0] == POLICY
        query(client, back)
    error_of(client, "USE hive.nowhere")  # which switches the catalog all the same
    assert error_of(client, sql)[0] == POLICY

    with RawClient(relay).log_in() as other:
        other.command(raw.INIT_DB, "hive.ssb")
        assert other.query(sql).error == POLICY
        other.command(raw.RESET_CONNECTION)
        assert other.query(sql).value == b"200"
    with relay.connect(database="hive.ssb") as other:
        assert error_of(other, sql)[0] == POLICY


@on_starrocks
def test_an_unknown_place_restricts_only_until_it_is_known(relay, client, starrocks):
    enforce(relay, rule(NO, database="payroll"))
    starrocks.set_fault("error", r"@@sql_mode")
    assert error_of(client, "SELECT COUNT(*) FROM supplier")[0] == POLICY
    starrocks.clear_faults()
    assert query(client, "SELECT COUNT(*) FROM supplier").value == "200"


@on_both
def test_a_prepared_statement_is_judged_each_time(relay):
    sql = "SELECT s_name FROM supplier WHERE s_suppkey <= ?"
    enforce(relay)
    with RawClient(relay).log_in() as client:
        statement = client.prepare(sql)
        enforce(relay, rule({"row_limit": 5}, table="ssb.supplier"))
        assert len(client.execute(statement, [5], cursor=True).rows) == 5
        assert client.execute(statement, [6], types=False, cursor=True).error == ROW_LIMIT

        enforce(relay, rule(NO, table="ssb.supplier"))
        client.query("USE information_schema")
        assert client.execute(statement, [1]).error == POLICY
        client.query("USE ssb")
        client.send(raw.PREPARE, sql)
        assert error_code(client.read()) == POLICY
        enforce(relay)
        assert len(client.execute(statement, [7], types=False).rows) == 7


@on_starrocks
def test_rules_know_the_caller_and_the_history_knows_the_rule(relay, client):
    sql = "SELECT COUNT(*) FROM part WHERE p_partkey > 1"
    query(client, sql)
    search = f"search={last_route(client).query_id}"
    shape = wait_for(lambda: relay.history(search), "the record")[0]["fingerprint"]
    enforce(
        relay,
        rule({"allow": True}, "staff", user="admin"),
        rule({"allow": True}, "elsewhere", network="10.0.0.0/8"),
        rule(NO, "tool", application="report*", network="127.0.0.1", statement="query"),
        rule(NO, "形", fingerprint=shape),
    )
    with relay.connect("admin") as admin, relay.connect(program_name="Reporter") as tool:
        assert query(admin, sql).value == "1999"
        assert "'tool'" in error_of(tool, "SELECT 1")[1]
        assert query(tool, "SHOW CATALOGS").rows
    route = explain_route(client, sql)
    assert (route.engine, route.reason) == ("none", "refused")
    assert error_of(client, "select count(*) from `part` where p_partkey > 7")[0] == POLICY
    search = f"search={last_route(client).query_id}"
    record = wait_for(lambda: relay.history(search), "the record")[0]
    assert (record["engine"], record["reason"], record["rule"]) == ("none", "refused", "形")

    with RawClient(relay).log_in("admin") as changing:
        changing.change_user("demo", "demo")
        assert changing.query(sql).error == POLICY


@on_starrocks
def test_a_row_limit_is_an_error_in_any_disguise(relay, client):
    enforce(relay, rule({"row_limit": 199}, table="ssb.supplier"))
    for sql in DISGUISES:
        code, message = error_of(client, sql)
        assert (code, last_route(client).reason) == (ROW_LIMIT, "row_limit"), sql
        assert "199 rows (rule 'r')" in message
    assert len(query(client, "SELECT * FROM ssb.supplier LIMIT 199").rows) == 199
    assert len(query(client, "SELECT * FROM ssb.dates").rows) == 2557


@on_both
@pytest.mark.parametrize("flags", [0, raw.DEPRECATE_EOF], ids=["eof", "no_eof"])
def test_a_row_limit_leaves_the_connection_in_step(relay, flags):
    enforce(relay, rule({"row_limit": 300}))
    with RawClient(relay).log_in(flags=flags) as client:
        for sql in ["SELECT * FROM lineorder", "SELECT REPEAT('x', 40000) FROM dates LIMIT 301"]:
            reply = client.query(sql)
            assert (len(reply.rows), reply.error) == (300, ROW_LIMIT)
            assert client.query("SELECT SLEEP(0.05) < 2").value == b"1"
        client.send(raw.QUERY, "SELECT 1 FROM supplier; SELECT 2 FROM supplier")
        replies = [(len(reply.rows), reply.error) for reply in client.read_results()]
        assert replies == [(200, None), (100, ROW_LIMIT)]
        assert client.query("SELECT nothing FROM dates").error not in (None, ROW_LIMIT)


@on_starrocks
def test_a_time_limit_stops_the_statement_and_keeps_the_connection(relay, mariadb):
    slow = "SELECT SLEEP(100) FROM supplier"
    sleeping = "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'"
    enforce(relay, rule({"time_limit": "200ms"}, table="supplier"))
    with RawClient(relay).log_in() as client:
        for sql in [slow, f"/* turnout:starrocks */ SELECT 1; {slow}"]:
            client.send(raw.QUERY, sql)
            assert client.read_results()[-1].error == TIME_LIMIT
            wait_for(lambda: not mariadb.execute(sleeping), "the statement to stop")
        assert client.execute(client.prepare(slow)).error == TIME_LIMIT
        assert client.query("SELECT SLEEP(0.7)").value == b"0"


def test_without_an_account_a_time_limit_closes_the_connection(start_relay, starrocks):
    turnout = start_relay({"starrocks": {"user": None, "password": None}})
    enforce(turnout, rule({"time_limit": "100ms"}, table="supplier"))
    turnout.wait_for_log("without starrocks.user a limit cannot stop")
    starrocks.set_fault("hang", "supplier")
    with RawClient(turnout).log_in() as client:
        assert client.query("SELECT * FROM supplier").error == TIME_LIMIT
        assert client.read_to_close() == b""
    assert count_running(starrocks, "supplier") == 1
    turnout.wait_for_log("trouble=")


def save(path, *rules, **sections):
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps({"rules": rules, **sections}, indent=2))
    draft.replace(path)


def test_a_bad_file_is_named_and_the_old_policy_stays(start_relay, tmp_path):
    path = tmp_path / "policy.json"
    save(path, rule(NO, table="supplier"))
    turnout = start_relay({"policy_file": str(path)})
    with turnout.connect() as client:
        for count, (text, told) in enumerate(
            [
                ('{\n  "rules": [\n    {"nmae": 1}]}', ":3:6: rules[0].nmae: unknown key; did you"),
                ('{"rules": [', "policy.json:1:11: "),
                ("", "the policy is empty"),
                (None, "No such file"),
            ]
        ):
            path.unlink() if text is None else path.write_text(text)
            turnout.reload()
            turnout.wait_for_log("the old one stays in force", count + 1)
            assert told in turnout.log
            assert error_of(client, "SELECT 1 FROM supplier")[0] == POLICY
            checked = turnout.run("check")
            assert checked.returncode == 1
            assert told in checked.stderr
    turnout.stop()
    path.write_text('{"rules": [')
    assert turnout.run("serve").returncode == 1


def policy_problems(turnout):
    return [
        p["detail"] for p in Api(turnout).get("/api/status")["problems"] if p["check"] == "policy"
    ]


def refusal_holds(turnout):
    with RawClient(turnout).log_in() as client:
        return client.query("SELECT 1 FROM supplier").error == POLICY


@pytest.mark.parametrize(
    ("named", "text", "told"),
    [
        (False, None, "No such file"),
        (False, "", "is empty"),
        (False, " \n", "policy.json:2:1"),
        (True, None, "No such file"),
    ],
)
def test_a_policy_outlives_its_file(start_relay, tmp_path, named, text, told):
    save(tmp_path / "named.json")
    turnout = start_relay({"policy_file": str(tmp_path / "named.json")} if named else {})
    path = tmp_path / "named.json" if named else turnout.folder / "data" / "policy.json"
    enforce(turnout, rule(NO, table="supplier"))
    path.unlink() if text is None else path.write_text(text)

    turnout.reload()
    turnout.wait_for_log("reloaded")
    assert refusal_holds(turnout)
    assert told in policy_problems(turnout)[0]
    checked = turnout.run("check")
    assert (checked.returncode, told in checked.stderr) == (1, True)

    turnout.stop()
    turnout.start()
    assert refusal_holds(turnout)
    assert told in policy_problems(turnout)[0]
    assert "the policy was not loaded, and version 2 stays in force" in turnout.log

    enforce(turnout, rule(NO, table="supplier"))
    assert policy_problems(turnout) == []
    assert turnout.run("check").returncode == 0
    path.write_text('{"rules": []}')
    turnout.reload()
    wait_for(lambda: not refusal_holds(turnout), "the empty policy")


def test_no_file_is_needed_until_there_has_been_a_policy(start_relay):
    turnout = start_relay()
    turnout.stop()
    turnout.start().reload()
    turnout.wait_for_log("reloaded")
    assert policy_problems(turnout) == []
    assert turnout.run("check").returncode == 0

    enforce(turnout, rule(NO, table="supplier"))
    turnout.stop()
    (turnout.folder / "data" / "policy.json").unlink()
    (turnout.folder / "data" / "policy-versions" / "000002.json").write_text("damaged")
    assert turnout.run("serve").returncode == 1


def test_a_version_that_was_not_stored_is_not_replaced_by_an_older_one(start_relay):
    turnout = start_relay()
    path = turnout.folder / "data" / "policy.json"
    enforce(turnout, rule(NO, table="customer"))
    save(path, *(rule(NO, f"rule{n}", table="supplier") for n in range(500)))
    limits = resource.prlimit(turnout.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(turnout.pid, resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
    turnout.reload()
    turnout.wait_for_log("cannot save")
    resource.prlimit(turnout.pid, resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: refusal_holds(turnout), "the new policy")
    turnout.stop()

    aside = path.rename(path.with_suffix(".aside"))
    assert "restore it" in turnout.run("serve").stderr
    aside.rename(path)
    assert refusal_holds(turnout.start())


def test_a_hundred_reloads_under_load_fail_no_query(start_relay, tmp_path):
    path = tmp_path / "policy.json"
    closed = rule(NO, "closed", table="ssb.customer")
    save(path, closed)
    turnout = start_relay({"policy_file": str(path)})
    done, counts = threading.Event(), [0] * 4

    def work(number):
        with RawClient(turnout).log_in() as client:
            statement = client.prepare("SELECT s_name FROM supplier WHERE s_suppkey <= ?")
            while not done.is_set():
                assert client.query("SELECT COUNT(*) FROM supplier").value == b"200"
                assert len(client.execute(statement, [3]).rows) == 3
                assert client.query("SELECT COUNT(*) FROM customer").error == POLICY
                counts[number] += 1

    def reload(number):
        queue, before = f"queue {number % 3}", sum(counts)
        action = {"queue": queue, "row_limit": 3 + number, "time_limit": "5m"}
        queues = [{"name": queue, "max_running": 1 + number % 2}]
        queues += [{"name": "starrocks", "max_running": number % 3}]
        rules = rule(action, f"rule {number}"), closed
        if number % 2:
            save(path, *rules, queues=queues)
            turnout.reload()
        else:
            enforce(turnout, *rules, queues=queues)
        turnout.wait_for_log("policy in force", number + 2)
        wait_for(lambda: sum(counts) > before or any(w.done() for w in workers), "a query")

    with ThreadPoolExecutor(len(counts)) as pool:
        workers = [pool.submit(work, number) for number in range(len(counts))]
        try:
            for number in range(100):
                reload(number)
        finally:
            done.set()
        for worker in workers:
            worker.result()
    assert all(counts)


def test_the_schema_and_the_program_accept_the_same_examples(tmp_path):
    schema = json.loads((ROOT / "policy/rules/policy.schema.json").read_text())
    blocks = (ROOT / "docs/policy.md").read_text().split("```json\n")[1:]
    texts = [(ROOT / "tests/cases/policy-1.json").read_text()]
    texts += [block.partition("```")[0] for block in blocks]
    Draft202012Validator.check_schema(schema)
    assert blocks
    for text in texts:
        Draft202012Validator(schema).validate(json.loads(text))
        (tmp_path / "policy.json").write_text(text)
        assert run_turnout("check", "--policy", tmp_path / "policy.json").stderr == ""
