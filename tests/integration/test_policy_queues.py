"""Queues, and the guards that send scans to them."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from integration import raw_client as raw
from integration.api import Api
from integration.harness import error_of, explain_route, last_route, query, wait_for
from integration.policies import (
    DENIED,
    INTERRUPTED,
    POLICY,
    QUEUE,
    ROW_LIMIT,
    TIME_LIMIT,
    count_running,
    enforce,
    rule,
    start,
    wait_for_queue,
)

HELD = "SELECT COUNT(*) FROM supplier /* held */"
AVRO = "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat"


@pytest.fixture(scope="module")
def backend(starrocks, mariadb):
    columns = ", ".join(f"c{number} INT" for number in range(399))
    mariadb.execute("CREATE DATABASE lake")
    mariadb.execute("GRANT SELECT ON lake.* TO demo")
    mariadb.execute(f"CREATE TABLE lake.wide (day INT, {columns})")
    mariadb.execute("INSERT INTO lake.wide (day) VALUES (1), (2)")
    mariadb.create_user("stranger", "stranger", ["SELECT ON ssb.dates"])
    yield starrocks
    mariadb.execute("DROP DATABASE lake")
    mariadb.execute("DROP USER stranger")


@pytest.fixture
def stack(starrocks, relay):
    """Holds connections. Statements that say `held` hang on StarRocks."""
    starrocks.add_catalog("paimon", "paimon")
    starrocks.add_catalog("old", input_formats={"part": AVRO}, partition_columns={"wide": "day"})
    starrocks.set_fault("hang", "held")
    with ExitStack() as stack:
        yield stack
    # A statement that was waiting may start as its client leaves. The next test must not see it.
    starrocks.clear_faults()
    wait_for(lambda: not places_taken(relay), "the queues to empty")


@pytest.fixture
def client(relay):
    with relay.connect() as connection:
        yield connection


def places_taken(relay):
    gauges = "turnout_queue_running{", "turnout_queue_waiting{"
    return sum(value for name, value in Api(relay).metrics().items() if name.startswith(gauges))


def one_place(relay, **limits):
    queue = {"name": "slow", "max_running": 1, **limits}
    enforce(relay, rule({"queue": "slow"}, table="supplier"), queues=[queue])


def test_fifty_scans_of_a_jni_table_keep_to_the_cap(start_relay, starrocks, stack):
    turnout = start_relay()  # with no policy file
    client = stack.enter_context(turnout.connect())
    query(client, "SELECT COUNT(*) FROM hive.ssb.supplier")  # until its format is known, it queues
    scans = [
        start(stack, turnout, "SELECT * FROM paimon.ssb.supplier /* held */ LIMIT 10")
        for _ in range(50)
    ]
    wait_for_queue(turnout, "jni", 4, 46)

    # Each round lets the running scans end, and holds those that take their places.
    for left in range(50, 0, -4):
        running = min(left, 4)
        wait_for_queue(turnout, "jni", running, left - running)
        wait_for(lambda n=running: count_running(starrocks, "held") >= n, "the scans")
        assert query(client, "SELECT COUNT(*) FROM hive.ssb.supplier").value == "200"
        assert count_running(starrocks, "held") == running
        assert sum("held" in sql for sql in starrocks.statements()) == min(54 - left, 50)
        starrocks.release("held")
    assert {len(scan.read_result().rows) for scan in scans} == {10}


def test_the_jni_queue_holds_however_the_table_is_reached(relay, starrocks, stack, client):
    enforce(relay, queues=[{"name": "jni", "max_running": 1}])
    query(client, "SELECT COUNT(*) FROM old.ssb.supplier")
    start(stack, relay, "SELECT 1 FROM paimon.ssb.supplier /* held */")
    wait_for_queue(relay, "jni", 1, 0)
    scans = [
        start(stack, relay, sql)
        for sql in [
            "SELECT COUNT(*) FROM old.ssb.part",
            "/* turnout:starrocks */ select count(*) from `old`/**/.`ssb`.`part`",
            "SET CATALOG paimon; SELECT COUNT(*) FROM ssb.part",
            "USE paimon.ssb; SELECT COUNT(*) FROM part",
            "USE 'catalog paimon'; SELECT COUNT(*) FROM ssb.part",
            "SELECT (SELECT COUNT(*) FROM paimon.ssb.part) FROM dates LIMIT 1",
        ]
    ]
    moved = stack.enter_context(raw.RawClient(relay)).log_in()
    moved.command(raw.INIT_DB, "paimon.ssb")
    moved.send(raw.EXECUTE, moved.prepare("SELECT COUNT(*) FROM part") + b"\0\1\0\0\0")
    wait_for_queue(relay, "jni", 1, len(scans) + 1)

    assert query(client, "SELECT COUNT(*) FROM old.ssb.supplier").value == "200"
    assert query(client, "DESC paimon.ssb.part").rows
    starrocks.clear_faults()
    assert {scan.read_results()[-1].value for scan in scans} == {b"2000"}
    assert len(moved.read_result().rows) == 1


def test_a_wide_scan_is_refused_with_advice(relay, stack, client):
    enforce(relay, guards={"wide": {"action": "refuse"}})
    advice = "wide has 400 columns: select fewer than 200 columns, or add a LIMIT of at most 10000"
    told = f"turnout: refused by a guard: {advice}, or filter on day"
    many = ", ".join(f"c{number}" for number in range(200))
    for sql in [
        "SELECT * FROM old.lake.wide",
        "SELECT w.* FROM old.lake.wide w WHERE c1 IS NULL LIMIT 10001",
        f"SELECT 1; SELECT {many} FROM old.lake.wide",
    ]:
        assert error_of(client, sql) == (POLICY, told)
    assert explain_route(client, "SELECT * FROM lake.wide").reason == "guard_refused"
    for sql in [
        "SELECT * FROM old.lake.wide LIMIT 1",
        "SELECT * FROM old.lake.wide WHERE day = 1",
        "SELECT COUNT(*) FROM (SELECT * FROM old.lake.wide) w",
        "SELECT * FROM supplier WHERE s_suppkey = 1",
    ]:
        assert len(query(client, sql).rows) == 1


def test_a_wide_scan_is_queued_or_warned_of(relay, starrocks, stack, client):
    enforce(relay)
    scans = [start(stack, relay, "SELECT * FROM lake.wide /* held */") for _ in range(3)]
    wait_for_queue(relay, "wide", 2, 1)
    enforce(relay, guards={"wide": {"action": "warn"}})
    assert len(query(client, "SELECT * FROM lake.wide").rows) == 2
    assert last_route(client).detail.startswith("warning: wide has 400 columns")
    starrocks.clear_faults()
    assert [len(scan.read_result().rows) for scan in scans] == [2, 2, 2]


def test_a_guard_tells_nothing_of_a_table_that_the_user_may_not_read(relay, stack):
    enforce(relay, guards={"wide": {"action": "refuse"}, "jni": {"action": "refuse"}})
    with relay.connect("stranger") as stranger, relay.connect() as demo:
        assert "(Avro) through its Java reader" in error_of(demo, "SELECT 1 FROM old.ssb.part")[1]
        for sql in ["SELECT * FROM lake.wide", "SELECT 1 FROM old.ssb.part"]:
            assert error_of(stranger, sql)[0] == DENIED
            told = f"{last_route(stranger)} {explain_route(stranger, sql)}"
            assert not [word for word in ("guard", "400", "Avro") if word in told]


def test_a_queue_is_bounded_in_length_and_in_time(relay, stack, client):
    one_place(relay, max_waiting=1)
    start(stack, relay, HELD)
    wait_for_queue(relay, "slow", 1, 0)
    start(stack, relay, HELD)
    wait_for_queue(relay, "slow", 1, 1)
    assert error_of(client, HELD) == (QUEUE, "turnout: the queue 'slow' is full; try again later")
    assert last_route(client).reason == "queue_full"

    one_place(relay, max_wait="100ms")
    assert error_of(client, f"/* turnout:starrocks */ {HELD}")[0] == QUEUE
    assert last_route(client).reason == "queue_timeout"
    assert query(client, "SELECT COUNT(*) FROM dates").value == "2557"


def test_a_renamed_queue_keeps_its_occupants(relay, starrocks, stack):
    def define(**queues):
        """Each rule's name, with its queue. The first one takes the statements."""
        rules = [rule({"queue": queue}, name, table="supplier") for name, queue in queues.items()]
        enforce(relay, *rules, queues=[{"name": q, "max_running": 1} for q in queues.values()])

    define(r="old", other="idle")
    clients = [start(stack, relay, HELD) for _ in range(3)]
    wait_for_queue(relay, "old", 1, 2)
    define(r="new", other="unused")
    assert Api(relay).metrics()['turnout_queue_waiting{queue="new"}'] == 2
    define(renamed="newer", other="unused")
    clients.append(start(stack, relay, HELD))
    wait_for_queue(relay, "newer", 1, 3)
    define(renamed="newer", other="unused", third="old")
    wait_for_queue(relay, "newer", 1, 3)
    wait_for_queue(relay, "old", 0, 0)
    assert wait_for(lambda: count_running(starrocks, "held"), "the statement") == 1
    starrocks.clear_faults()
    assert {client.read_result().value for client in clients} == {b"200"}


def test_users_take_turns(relay, starrocks, stack):
    one_place(relay)
    users, clients = ["demo"] * 4 + ["admin"] * 2, []
    for waiting, user in enumerate(users):
        clients.append(start(stack, relay, HELD, user))
        wait_for_queue(relay, "slow", 1, waiting)
    starrocks.clear_faults()
    assert {client.read_result().value for client in clients} == {b"200"}
    order = [entry["user"] for entry in starrocks.log() if entry["sql"] == HELD]
    assert order == ["demo", "demo", "admin", "demo", "admin", "demo"]


def test_a_users_queue_holds_up_neither_others_nor_chatter(relay, stack, client):
    enforce(relay, queues=[{"name": "user", "max_running_per_user": 1}])
    for waiting in range(2):
        start(stack, relay, HELD)
        wait_for_queue(relay, "user", 1, waiting)
    with relay.connect("admin") as admin:
        assert query(admin, "SELECT COUNT(*) FROM dates").value == "2557"
    assert query(client, "SELECT DATABASE()").value == "ssb"


def test_a_waiting_statement_can_be_cancelled(relay, starrocks, stack, client):
    one_place(relay)
    first = start(stack, relay, HELD)
    wait_for_queue(relay, "slow", 1, 0)
    killed, by_api, closed, gone = (
        start(stack, relay, f"SELECT {name}, 'waits' FROM supplier") for name in range(4)
    )
    wait_for_queue(relay, "slow", 1, 4)

    with relay.connect("stranger") as stranger:
        error_of(stranger, f"KILL QUERY {killed.id}")
    wait_for_queue(relay, "slow", 1, 4)
    query(client, f"KILL QUERY {killed.id}")
    assert killed.read_result().error == INTERRUPTED
    assert killed.query("SELECT 1").value == b"1"

    def find():
        running = Api(relay).get("/api/running")["items"]
        return [item["query_id"] for item in running if item["sql"].startswith("SELECT 1,")]

    Api(relay).post(f"/api/running/{wait_for(find, 'the statement')[0]}/cancel")
    assert by_api.read_result().error == INTERRUPTED
    query(client, f"KILL {closed.id}")
    closed.read_to_close()
    gone.socket.close()
    wait_for_queue(relay, "slow", 1, 0)

    starrocks.clear_faults()
    assert first.read_result().value == b"200"
    wait_for_queue(relay, "slow", 0, 0)
    assert not [sql for sql in starrocks.statements() if "waits" in sql]


def test_a_place_stays_taken_until_starrocks_has_stopped(relay, starrocks, stack):
    one_place(relay)
    starrocks.set_fault("hang", "^KILL")
    first = start(stack, relay, HELD)
    wait_for(lambda: count_running(starrocks, "held"), "the statement")
    second = start(stack, relay, "SELECT COUNT(*) FROM supplier")
    wait_for_queue(relay, "slow", 1, 1)
    first.socket.close()
    wait_for(lambda: count_running(starrocks, "KILL"), "the KILL")
    wait_for_queue(relay, "slow", 1, 1)
    starrocks.release("^KILL")
    assert second.read_result().value == b"200"
    assert not count_running(starrocks, "held")


def test_limits_kills_and_hang_ups_together_lose_no_place(relay, stack):
    names = ["slow", "jni", "user", "starrocks"]
    enforce(
        relay,
        rule(
            {"queue": "slow", "time_limit": "150ms", "row_limit": 100}, table=["supplier", "part"]
        ),
        queues=[
            {"name": name, "max_running": 4 - at, "max_waiting": 2, "max_wait": "200ms"}
            for at, name in enumerate(names)
        ],
    )
    rows = {
        "SELECT COUNT(*) FROM paimon.ssb.part": 1,
        "SELECT * FROM supplier LIMIT 100": 100,
        "SELECT * FROM paimon.ssb.part": None,
        HELD: None,
    }

    def work(seed):
        dice = random.Random(seed)
        with relay.connect() as killer:
            for _ in range(12):
                with ExitStack() as own:
                    sql, fate = dice.choice(list(rows)), dice.choice(["read", "kill", "leave"])
                    client = start(own, relay, sql)
                    if fate == "kill":
                        query(killer, f"KILL QUERY {client.id}")
                    if fate == "leave":
                        continue
                    reply = client.read_result()
                    killed = (INTERRUPTED, 1064) if fate == "kill" else ()
                    if reply.error not in (QUEUE, ROW_LIMIT, TIME_LIMIT, *killed):
                        assert (reply.error, len(reply.rows)) == (None, rows[sql])
                    assert client.query("SELECT 7").value == b"7"

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    for name in names:
        wait_for_queue(relay, name, 0, 0)
