"""Rules, guards and the history see the tables beneath views."""

from contextlib import ExitStack

import pytest

from engines import ssb
from integration import raw_client as raw
from integration.api import Api
from integration.harness import (
    connect,
    error_of,
    explain_route,
    last_route,
    query,
    wait_for,
)
from integration.policies import (
    DENIED,
    POLICY,
    ROW_LIMIT,
    count_running,
    enforce,
    rule,
    start,
    wait_for_queue,
)
from integration.raw_client import RawClient, error_code

NO = rule({"refuse": "ask Zoë"}, table="ssb.supplier")
REFUSED = POLICY, "turnout: refused by the rule 'r': ask Zoë"
NO_GUARDS = {"jni": {"action": "off"}, "wide": {"action": "off"}}
on_starrocks = pytest.mark.parametrize("backend", ["starrocks"], indirect=True)
on_both = pytest.mark.parametrize("backend", ["starrocks", "mariadb"], indirect=True)


@pytest.fixture(scope="module", autouse=True)
def _reports(mariadb, starrocks):
    columns = ", ".join(f"c{number} INT" for number in range(250))
    for sql in [
        "CREATE DATABASE reports",
        "GRANT SELECT, INSERT, UPDATE, CREATE ON reports.* TO demo",
        "CREATE VIEW reports.inner_v AS SELECT s_suppkey k FROM ssb.supplier",
        "CREATE VIEW reports.outer_v AS SELECT k FROM reports.inner_v",
        "CREATE VIEW reports.days AS SELECT d_year FROM ssb.dates",
        "CREATE TABLE reports.copy (k INT)",
        f"CREATE TABLE reports.broad ({columns})",
        "CREATE VIEW reports.all_v AS SELECT * FROM reports.broad",
    ]:
        mariadb.execute(sql)
    views = [f"SELECT ON reports.{name}" for name in ("outer_v", "all_v", "days")]
    mariadb.create_user("reader", "reader", [*views, "SELECT ON ssb.part"])
    mariadb.create_user("outsider", "outsider", ["SELECT ON ssb.part"])
    yield
    mariadb.execute("DROP DATABASE reports")
    mariadb.execute("DROP USER reader, outsider")


@pytest.fixture
def client(relay):
    with relay.connect() as connection:
        yield connection


def tables_of(turnout, client):
    search = f"search={last_route(client).query_id}"
    return wait_for(lambda: turnout.history(search), "the record")[0]["tables"]


def look_ups(starrocks, user):
    return [sql for sql in starrocks.statements(user) if sql.startswith(("SHOW CREATE", "SYNC"))]


@on_both
def test_a_refusal_holds_through_views(relay, client):
    enforce(relay)
    sql = "SELECT k FROM reports.outer_v WHERE k = ?"
    with RawClient(relay).log_in() as other:
        statement = other.prepare(sql)
        assert len(other.execute(statement, [1]).rows) == 1
        enforce(relay, NO)
        assert other.execute(statement, [1]).error == POLICY
        other.send(raw.PREPARE, sql)
        assert error_code(other.read()) == POLICY
    for sql in [
        "SELECT * FROM reports.inner_v",
        "USE reports; SELECT 1 FROM days WHERE 1 IN (SELECT k FROM outer_v)",
        "INSERT INTO reports.copy SELECT k FROM reports.outer_v",
        "CREATE TABLE reports.other AS SELECT k FROM reports.outer_v",
        "PREPARE p FROM 'SELECT * FROM reports.outer_v'",
    ]:
        assert error_of(client, sql) == REFUSED, sql
    assert tables_of(relay, client) == "reports.outer_v,reports.inner_v,ssb.supplier"
    assert explain_route(client, "SELECT * FROM reports.outer_v").reason == "refused"
    told = Api(relay).post("/api/explain", {"sql": "SELECT * FROM reports.outer_v"})
    assert (told["reason"], told["rule"]) == ("refused", "r")
    assert query(client, "SELECT COUNT(*) FROM reports.days").value == "2557"
    assert query(client, "DESC reports.outer_v").rows


@on_both
def test_a_change_behind_turnouts_back_holds_for_the_next_statement(relay, client, mariadb):
    enforce(relay, NO)
    sql = "SELECT COUNT(*) FROM reports.shifting"
    assert error_of(client, sql)[0] != POLICY
    mariadb.execute("CREATE VIEW reports.shifting AS SELECT * FROM reports.outer_v")
    assert error_of(client, sql) == REFUSED
    mariadb.execute("ALTER VIEW reports.shifting AS SELECT * FROM reports.days")
    assert query(client, sql).value == "2557"
    mariadb.execute("DROP VIEW reports.shifting")
    mariadb.execute("CREATE TABLE reports.shifting (k INT)")
    assert query(client, sql).value == "0"
    mariadb.execute("DROP TABLE reports.shifting")
    mariadb.execute("CREATE VIEW reports.shifting AS SELECT * FROM ssb.supplier")
    assert error_of(client, sql) == REFUSED
    mariadb.execute("DROP VIEW reports.shifting")


@pytest.mark.parametrize("backend", ["mariadb"], indirect=True)
def test_a_refusal_holds_for_a_write_through_a_view(relay, client):
    enforce(relay, rule(NO["action"], table="supplier", statement=["insert", "update"]))
    assert error_of(client, "UPDATE reports.outer_v SET k = k") == REFUSED
    assert error_of(client, "INSERT INTO reports.outer_v VALUES (1)") == REFUSED
    assert len(query(client, "SELECT * FROM reports.outer_v").rows) == 200


@on_starrocks
def test_queues_limits_and_exemptions_go_by_the_table_beneath(relay, client, starrocks):
    enforce(relay, rule({"allow": True}, "open", database="reports"), NO)
    assert error_of(client, "SELECT * FROM reports.outer_v") == REFUSED
    slow = rule({"queue": "slow", "row_limit": 199}, table="supplier")
    enforce(relay, slow, queues=[{"name": "slow", "max_running": 1}])
    assert error_of(client, "SELECT * FROM reports.outer_v")[0] == ROW_LIMIT
    starrocks.set_fault("hang", "held")
    with ExitStack() as stack:
        sql = "SELECT COUNT(*) FROM reports.outer_v /* held */"
        scans = [start(stack, relay, sql) for _ in range(2)]
        wait_for_queue(relay, "slow", 1, 1)
        assert len(query(client, "SELECT * FROM reports.days").rows) == 2557
        starrocks.clear_faults()
        assert {scan.read_result().value for scan in scans} == {b"200"}


@on_starrocks
def test_guards_meet_the_table_beneath_and_do_not_name_it(relay, starrocks):
    starrocks.add_catalog("paimon", "paimon")
    enforce(relay)
    with relay.connect("admin") as admin, ExitStack() as stack:
        reader = stack.enter_context(relay.connect("reader"))
        query(admin, "CREATE VIEW reports.lake AS SELECT p_name FROM ssb.part")
        query(admin, "GRANT SELECT ON VIEW reports.lake TO USER reader")
        query(reader, "SELECT COUNT(*) FROM reports.lake")
        query(admin, "ALTER VIEW reports.lake AS SELECT p_name FROM paimon.ssb.part")
        starrocks.set_fault("hang", "held")
        scans = [
            start(stack, relay, f"SELECT * FROM reports.{name} /* held */")
            for name in ("lake", "all_v")
        ]
        wait_for_queue(relay, "jni", 1, 0)
        wait_for_queue(relay, "wide", 1, 0)
        starrocks.clear_faults()
        assert [len(scan.read_result().rows) for scan in scans] == [2000, 0]

        enforce(relay, guards={"jni": {"action": "refuse"}, "wide": {"action": "warn"}})
        told = "refused by a guard: StarRocks may read the view lake through its Java reader"
        assert error_of(reader, "SELECT 1 FROM reports.lake") == (POLICY, f"turnout: {told}")
        assert explain_route(reader, "SELECT 1 FROM reports.lake").detail == told
        query(reader, "SELECT * FROM reports.all_v")
        assert last_route(reader).detail.startswith(
            "warning: the view all_v reads too many columns: select fewer than 200 columns, "
            "or add a LIMIT of at most 10000;"
        )
        for sql in ["SELECT c1 FROM reports.all_v", "SELECT * FROM reports.all_v LIMIT 5"]:
            query(reader, sql)
            assert "warning" not in last_route(reader).detail


@on_both
def test_only_who_may_read_a_view_hears_of_its_rule(relay):
    enforce(relay, NO)
    sql = "SELECT * FROM reports.outer_v"
    with relay.connect("reader") as reader, relay.connect("outsider") as outsider:
        assert error_of(reader, sql) == REFUSED
        told = f"{last_route(reader)} {explain_route(reader, sql)}"
        assert "supplier" not in told
        assert "inner_v" not in told
        assert error_of(outsider, sql)[0] in (DENIED, 1142)
        assert last_route(outsider).reason == "withheld"
        assert explain_route(outsider, sql).reason != "refused"


@pytest.fixture
def admin(starrocks):
    with connect(starrocks, "admin") as connection:
        query(connection, "CREATE USER narrow IDENTIFIED BY 'narrow'")
        query(connection, "GRANT SELECT ON ALL TABLES IN ALL DATABASES TO USER narrow")
        yield connection
        query(connection, "DROP USER narrow")


@pytest.mark.parametrize("user", ["narrow", None])
def test_a_refusal_holds_where_turnouts_account_cannot_see(start_relay, admin, user):
    account = {"user": user, "password": user and {"env": "NARROW"}}
    turnout = start_relay({"starrocks": account}, environment={"NARROW": "narrow"})
    enforce(turnout, NO)
    sql = "SELECT COUNT(*) FROM reports.outer_v"
    with turnout.connect() as client, turnout.connect("reader") as reader:
        assert error_of(client, sql) == REFUSED
        assert query(client, "SELECT COUNT(*) FROM reports.days").value == "2557"
        assert tables_of(turnout, client) == "reports.days,ssb.dates"
        assert query(reader, "SELECT COUNT(*) FROM part").value == "2000"
        code, message = error_of(reader, sql)
        assert code == POLICY
        assert "cannot tell what outer_v reads" in message
        assert "GRANT SELECT ON ALL VIEWS IN ALL DATABASES" in message
        assert "inner_v" not in message
        if user:
            query(admin, "GRANT SELECT ON ALL VIEWS IN ALL DATABASES TO USER narrow")
            assert error_of(reader, sql) == REFUSED


@on_starrocks
def test_a_failed_look_up_skips_no_refusal(relay, client, starrocks):
    enforce(relay, rule(NO["action"], table="part"))
    assert query(client, "SELECT COUNT(*) FROM reports.outer_v").value == "200"
    starrocks.set_fault("error", "SHOW CREATE TABLE .*inner_v")
    code, message = error_of(client, "SELECT COUNT(*) FROM reports.outer_v")
    assert (code, "a definition cannot be read" in message) == (POLICY, True)
    starrocks.clear_faults()
    assert query(client, "SELECT COUNT(*) FROM reports.outer_v").value == "200"


def test_a_reading_is_synced_shared_and_newer_than_the_statement(start_relay, starrocks):
    turnout = start_relay({"starrocks": {"health_interval": "1m"}})  # which sends SYNC too
    enforce(turnout, NO)
    sql = "SELECT COUNT(*) FROM reports.copy"
    starrocks.set_fault("hang", "SHOW CREATE")
    starrocks.clear_log()
    with ExitStack() as stack:
        clients = [stack.enter_context(RawClient(turnout)).log_in() for _ in range(10)]
        clients[0].send(raw.QUERY, sql)
        wait_for(lambda: count_running(starrocks, "SHOW CREATE"), "the first reading")
        for client in clients[1:]:
            client.send(raw.QUERY, sql)
        api = Api(turnout)
        wait_for(
            lambda: [i["phase"] for i in api.get("/api/running")["items"]].count("queued") == 10,
            "all to wait",
        )
        starrocks.clear_faults()
        assert {client.read_result().value for client in clients} == {b"0"}
    reading = ["SYNC", "SHOW CREATE TABLE `default_catalog`.`reports`.`copy`"]
    assert look_ups(starrocks, ssb.SERVICE[0]) == 2 * reading


@on_starrocks
def test_a_table_is_not_waited_for_unless_a_rule_could_restrict(relay, client, starrocks):
    sql = "SELECT * FROM ssb.part WHERE p_partkey = 1"
    enforce(relay, rule({"allow": True}, "staff", user="demo"), NO)
    query(client, sql)
    starrocks.set_fault("hang", "SHOW CREATE")
    starrocks.clear_log()
    query(client, sql)
    assert relay.history(f"search={last_route(client).query_id}")[0]["queue_us"] is None
    assert look_ups(starrocks, "demo") == []


@on_starrocks
def test_a_text_cannot_bring_in_a_view_and_read_it(relay, client):
    for rules, guards in [([NO], NO_GUARDS), ([], {"wide": {"action": "refuse"}})]:
        enforce(relay, *rules, guards=guards)
        code, message = error_of(client, "RECOVER TABLE reports.v; SELECT * FROM reports.v")
        assert (code, "send them one by one" in message) == (POLICY, True)


@pytest.mark.parametrize("fault", ["error", "hang"])
def test_without_a_leader_reads_are_judged_on_their_own_frontend(start_relay, starrocks, fault):
    turnout = start_relay({"starrocks": {"health_interval": "50ms"}})
    enforce(turnout, NO)
    days = "SELECT COUNT(*) FROM reports.days"
    with turnout.connect() as client:
        query(client, "SELECT COUNT(*) FROM part")
        starrocks.set_fault(fault, "^SYNC")
        if fault == "hang":
            wait_for(lambda: "does not catch up" in turnout.log_file.read_text(), "the check")
        starrocks.clear_log()
        assert query(client, days).value == "2557"
        assert ("SYNC" in look_ups(starrocks, "demo")) == (fault == "error")
        code, message = error_of(client, f"INSERT INTO reports.copy {days}")
        assert (code, "leader" in message, "GRANT" in message) == (POLICY, True, False)
        assert error_of(client, "SELECT * FROM reports.inner_v") == REFUSED


def test_the_default_guards_read_a_name_once_and_need_no_leader(start_relay, starrocks):
    turnout = start_relay()
    starrocks.clear_log()
    with turnout.connect() as client:
        for again in (False, True):
            if again:
                starrocks.set_fault("hang", "SHOW CREATE")
            assert error_of(client, "SELECT * FROM reports.absent")[0] != POLICY
            query(client, "SELECT COUNT(*) FROM reports.days")
        assert turnout.history(f"search={last_route(client).query_id}")[0]["queue_us"] is None
        assert tables_of(turnout, client) == "reports.days,ssb.dates"
    assert "SYNC" not in look_ups(starrocks, ssb.SERVICE[0])


def test_one_users_look_ups_do_not_hold_up_anothers(start_relay, starrocks):
    turnout = start_relay()
    starrocks.set_fault("hang", "SHOW CREATE .*absent")
    absent = ", ".join(f"reports.absent{number}" for number in range(8))
    with ExitStack() as stack, turnout.connect("reader") as reader:
        start(stack, turnout, f"SELECT 1 FROM {absent}, reports.days")
        wait_for(lambda: count_running(starrocks, "absent") >= 2, "the user's readings")
        query(reader, "SELECT COUNT(*) FROM reports.days")
        assert tables_of(turnout, reader) == "reports.days,ssb.dates"
        starrocks.clear_faults()


@pytest.mark.parametrize("durability", ["relaxed", "strict"])
def test_the_first_record_names_the_tables_beneath(start_relay, starrocks, durability):
    turnout = start_relay({"history": {"durability": durability}})
    enforce(turnout, guards=NO_GUARDS)
    if durability != "strict":  # the reply comes although the look-up has not ended
        starrocks.set_fault("hang", "SHOW CREATE")
    with turnout.connect() as client:
        query(client, "SELECT COUNT(*) FROM reports.outer_v, supplier WHERE k = s_suppkey")
        starrocks.clear_faults()
        assert tables_of(turnout, client) == "reports.outer_v,ssb.supplier,reports.inner_v"


def test_a_replay_sees_through_views(start_relay):
    turnout = start_relay()
    with turnout.connect() as client:
        for name in ("outer_v", "days"):
            query(client, f"SELECT COUNT(*) FROM reports.{name}")
        assert tables_of(turnout, client)
    replay = Api(turnout).post("/api/policy/replay", {"rules": [NO]})
    assert [group["sql"] for group in replay["groups"]] == ["SELECT COUNT(*) FROM reports.outer_v"]
