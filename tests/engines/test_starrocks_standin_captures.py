"""Replays what a real StarRocks 3.5.0 frontend was asked, and compares the stand-in's replies.

The captures are kept outside the project. They show errors, column definitions, plans and what the
frontend computes itself, but no row of a table.
"""

import json
import re
from contextlib import ExitStack
from pathlib import Path

import pymysql
import pytest

from engines import ssb
from engines.starrocks.server import StarRocksServer
from integration.harness import connect, query, query_all

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "starrocks-captures"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"needs the captures in {FOLDER}")

# The other files hold timings, a second frontend's lag, and features that turnout does not use:
# grouping sets, the text of views, plans over materialized views, and SHOW PROC.
REPLAYED = ["login", "identity", "refusals", "types", "constants", "turnout-statements"]
ON_THE_CONNECTION = re.compile(r"SET (?!DEFAULT)|USE |BEGIN|EXECUTE AS")
# Their cells name this cluster, this moment or MariaDB's storage, so only their columns count.
OWN_CELLS = re.compile(
    r"SHOW (?!SQLBLACKLIST)|ADMIN SHOW|EXPLAIN|.*UNIX_TIMESTAMP|.*version_comment"
)

# What the stand-in does not imitate: a pattern that is found in the setup or statement, and why.
NOT_IMITATED = {
    r"'(near|far|both)'@|client_address": "a user name has one account, and so one address",
    r"SET ROLE r1, r2": "a connection has one active role",
    r"REVOKE rr FROM|SET DEFAULT ROLE rr": "MariaDB keeps a revoked role's privileges",
    r"connection_id\(\)|KILL \w+ \d{8}": "the ids are those of the captured run",
    r"^nobody: .*(lab\.missing|nope|TABLES)|`missing`\.": "MariaDB checks privileges before names",
    r"current_queries|partitions_meta": "only the columns that turnout reads, in MariaDB's widths",
    r"SELECT CAST\('[\d.e]+' AS DOUBLE\);": "doubles are spelled as by a backend, never as by Java",
    r"(?i) DIV | \^ |SUM\(li\)|MIN\(b\)": "integers that MariaDB computes have MariaDB's width",
    r"AVG\(m\)|\) / 3\b|AS DECIMAL\(27,8\)": "so have its decimals",
    r"ROUND\((lo_quantity|n), 1\)": "and so have those that it rounds",
    r"SELECT \* FROM \(SELECT DATE_FORMAT|\(VALUES \('|'mode' AS kind": (
        "text from a derived table or a UNION has MariaDB's length"
    ),
}


def captures(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def frontend(tmp_path_factory):
    """Has the captured cluster's tables and accounts, over a MariaDB of its own."""
    with ssb.server(tmp_path_factory.mktemp("mariadb")) as mariadb, StarRocksServer(mariadb) as it:
        mariadb.execute("DROP DATABASE ssb")
        with connect(it, "admin", database=None) as admin:
            query(admin, "DROP USER turnout")
            for line in captures("schema"):
                query(admin, line["sql"])
        it.partition_by("lab.p12", "d", [f"2020-01-{day:02}" for day in range(1, 14)])
        yield it


def log_in(frontend, line, stack):
    user, password = ("admin", None) if line["user"] == "root" else (line["user"], "pw")
    return stack.enter_context(connect(frontend, user, password, line.get("database")))


def described(reply, sql):
    """The parts of a reply that must agree."""
    if "error" in reply:
        return reply["error"]["code"]
    if "ok" in reply:
        return "ok"
    if OWN_CELLS.match(sql):
        return [column["name"] for column in reply["columns"]]
    fields = "type", "length", "decimals", "charset", "flags"
    return [[column[field] for field in fields] for column in reply["columns"]]


def ask(connection, sql):
    try:
        result = query_all(connection, sql)[0]
    except pymysql.MySQLError as error:
        return {"error": {"code": error.args[0]}}
    columns = [column._asdict() for column in result.columns]
    return {"columns": columns, "rows": list(map(list, result.text))} if columns else {"ok": {}}


class Replay:
    def __init__(self, frontend, stack):
        self.frontend, self.stack = frontend, stack
        self.admin = log_in(frontend, {"user": "root"}, stack)
        self.done = []
        self.connections = {}  # by login and setup

    def set_up(self, statements):
        if statements[: len(self.done)] != self.done:
            self.frontend.reset()
            self.done = []
        for sql in statements[len(self.done) :]:
            query(self.admin, sql)
            self.done.append(sql)

    def connection_for(self, line):
        setup = line.get("setup", [])
        shared = [step for step in setup if not ON_THE_CONNECTION.match(step)]
        key = line["user"], line.get("database"), *setup
        if key not in self.connections:
            # These notes say that the user logged in before the last step.
            early = re.search("connection|before the", line.get("note", ""))
            self.set_up(shared[:-1] if early else shared)
            connection = log_in(self.frontend, line, self.stack)
            self.set_up(shared)
            for step in ["SET time_zone = 'UTC'", *filter(ON_THE_CONNECTION.match, setup)]:
                query(connection, step)
            self.connections[key] = connection
        self.set_up(shared)
        # A statement that changes the connection is the last on it.
        changes = ON_THE_CONNECTION.match(line["sql"])
        return self.connections.pop(key) if changes else self.connections[key]

    def difference(self, line):
        sql = line["sql"]
        try:
            reply = ask(self.connection_for(line), sql)
        except pymysql.MySQLError as error:
            return f"the setup fails: {error}"
        if described(reply, sql) != described(line, sql):
            return f"{described(reply, sql)} for {described(line, sql)}"
        has_rows = "rows" in line and not line.get("rows_missing") and not OWN_CELLS.match(sql)
        return has_rows and reply["rows"] != line["rows"] and f"{reply['rows']} for {line['rows']}"


def test_replies(frontend):
    check_logins(frontend)  # before any setup grants more
    differences, excuses = [], set()
    with ExitStack() as stack:
        replay = Replay(frontend, stack)
        for name in REPLAYED:
            for number, line in enumerate(captures(name), 1):
                if "sql" not in line or not (difference := replay.difference(line)):
                    continue
                address = "client_address" if "client_address" in line else ""
                text = f"{line['user']}: " + "; ".join(
                    [*line.get("setup", []), line["sql"], address]
                )
                known = {pattern for pattern in NOT_IMITATED if re.search(pattern, text)}
                excuses |= known
                differences += (
                    [] if known else [f"{name}:{number} {line['sql'][:200]}: {difference}"]
                )
    assert not differences, "\n".join(differences)
    assert excuses == NOT_IMITATED.keys()


def check_logins(frontend):
    lines = [line for line in captures("login") if line.get("command") == "login"]
    for line in (line for line in lines if "client_address" not in line):
        password = {"wrong password": "wrong", "no password": ""}.get(line["note"], "pw")
        try:
            connect(frontend, line["user"], password, line.get("database", "lab")).close()
            code = None
        except pymysql.MySQLError as error:
            code = error.args[0]
        lost = pymysql.constants.CR.CR_SERVER_LOST
        assert code == (lost if line.get("closed") else line.get("error", {}).get("code")), line


def planned(line):
    """The filter or the one computed column of a plan, as SQL."""
    text = "\n".join(row[0] for row in line["rows"])
    found = re.search(r"(?i)PREDICATES: (.*)", text) or re.search(r"<slot 17> : (.*)", text)
    sql = re.sub(r"DECIMAL\d+", "DECIMAL", found[1]) if found else ""
    return re.sub(r"\b\d+: ", "", re.sub(r"', (?=\d+: \w+ [<>=])", "' AND ", sql))


def test_predicates_keep_the_rows_that_their_plans_would(frontend):
    frontend.mariadb.execute(
        "INSERT INTO lab.t (id, d, d2, ts, n, f, x, m, s) SELECT seq + 1, "
        "DATE '2024-01-01' + INTERVAL seq DIV 2 DAY, DATE '2024-03-01', "
        "DATE '2024-01-01' + INTERVAL seq * 12 HOUR, seq, seq / 10, seq / 10, seq / 2, seq "
        "FROM lab.seq_1_to_320"
    )
    compared = 0
    with connect(frontend, "reader", "pw", "lab") as reader:
        for line in captures("predicates"):
            sql = line["sql"].removeprefix("EXPLAIN ")
            if sql == line["sql"] or re.search(r"now\(|sum\(", sql):  # no plan, or none to repeat
                continue
            filtered = " WHERE " in sql
            as_planned = ("SELECT id FROM t WHERE {}" if filtered else "SELECT {} FROM t").format(
                planned(line)
            )
            assert query(reader, sql).rows == query(reader, as_planned).rows, (sql, as_planned)
            compared += 1
    assert compared > 100
