"""What shows a change on the StarRocks stand-in. The expected values are those of a real 3.5.0."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from integration.harness import connect, error_of, query, query_all

SCHEMA = "SHOW PROC '/dbs/journal/t/index_schema'"
PARTITIONS = "SHOW PARTITIONS FROM journal.t"
PROBE = "SELECT SUM(v) FROM journal.t LIMIT 0"


@pytest.fixture
def admin(starrocks, mariadb):
    """With the table journal.t, which `reader` may read."""
    mariadb.execute("CREATE DATABASE journal")
    mariadb.execute("CREATE TABLE journal.t AS SELECT 1 AS k, 0 AS v")
    mariadb.create_user("reader", "reader", ["SELECT ON journal.t"])
    starrocks.partition_by("journal.t")
    with connect(starrocks, "admin", database="journal") as connection:
        yield connection
    mariadb.execute("DROP DATABASE journal")


def journal_ids(connection):
    records = query(connection, "SHOW FRONTENDS").records
    return {record["Role"]: int(record["ReplayedJournalId"]) for record in records}


def versions(connection):
    (record,) = query(connection, PARTITIONS).records
    return record["PartitionId"], int(record["VisibleVersion"])


def test_the_schema_version_moves_with_columns_and_leaves_partitions_alone(admin, mariadb):
    (first,) = query(admin, SCHEMA).records
    before = versions(admin)
    for change, version, same_index in [
        ("ADD COLUMN x INT", "1", True),
        ("DROP COLUMN x", "2", True),
        ("RENAME COLUMN v TO w", "2", True),
        ("COMMENT = 'add x'", "2", True),
        ("ADD COLUMN y INT, ADD COLUMN z INT", "3", True),
        ("MODIFY COLUMN w BIGINT", "4", False),
    ]:
        query(admin, f"ALTER TABLE t {change}")
        (now,) = query(admin, SCHEMA).records
        assert (now["SchemaVersion"], now["IndexId"] == first["IndexId"]) == (version, same_index)
        assert versions(admin) == before
    mariadb.execute("ALTER TABLE `journal`.`t` DROP y")
    assert [row[0] for row in query(admin, "SHOW FULL COLUMNS FROM t").text] == ["k", "w", "z"]
    newest = "SHOW ALTER TABLE COLUMN WHERE TableName = 't' ORDER BY CreateTime DESC LIMIT 1"
    (job,) = query(admin, newest).records
    assert (job["State"], job["SchemaVersion"]) == ("FINISHED", f"5:{now['SchemaHash']}")
    mariadb.execute("CREATE OR REPLACE TABLE journal.t (k INT)")
    (again,) = query(admin, SCHEMA).records
    assert again["SchemaVersion"] == "0"
    assert again["IndexId"] not in (first["IndexId"], now["IndexId"])


def test_views_missing_tables_and_privileges(admin, starrocks):
    query(admin, "CREATE VIEW w AS SELECT k FROM t")
    assert query(admin, SCHEMA.replace("/t/", "/w/")).text == [("-1", "w", "", "", "", "", "")]
    assert 'unknown table id or name "no"' in error_of(admin, SCHEMA.replace("/t/", "/no/"))[1]
    with connect(starrocks, "reader", "reader", None) as reader:
        assert [error_of(reader, sql)[0] for sql in (SCHEMA, "SHOW FRONTENDS")] == [5203, 5203]
        query_all(reader, "SYNC; SHOW ALTER TABLE COLUMN FROM journal")
        query(admin, "GRANT OPERATE ON SYSTEM TO reader")
        text = f"SYNC; SHOW FRONTENDS; {PARTITIONS}; SHOW FULL COLUMNS FROM journal.t; {SCHEMA}"
        assert [len(result.columns) for result in query_all(reader, text)] == [0, 17, 21, 9, 7]


def test_the_journal_moves_with_every_change_and_no_read(admin, mariadb):
    for change in [
        "INSERT INTO journal.t VALUES (2, 0)",
        "UPDATE journal.t SET v = 1",
        "ALTER TABLE journal.t RENAME COLUMN v TO w",
        "REVOKE SELECT ON journal.t FROM reader",
        "GRANT SELECT ON journal.t TO reader",
        "TRUNCATE journal.t",
    ]:
        before = journal_ids(admin)["LEADER"]
        query_all(admin, f"SELECT * FROM t; {PARTITIONS}; SYNC")
        assert journal_ids(admin)["LEADER"] == before
        mariadb.execute(change)
        assert journal_ids(admin)["LEADER"] > before, change


def test_rows_versions_and_the_journal_change_together(admin, mariadb):
    def write():
        with mariadb.connect("journal") as connection, connection.cursor() as cursor:
            for _ in range(1000):
                cursor.execute("UPDATE t SET v = v + 1")

    first = versions(admin)[1]
    version_at = {}
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        while not writing.done():
            ((low,),) = query(admin, "SELECT v FROM t").rows
            start, version, end = journal_ids(admin), versions(admin)[1], journal_ids(admin)
            ((high,),) = query(admin, "SELECT v FROM t").rows
            # An update counts its old row and its new one.
            assert int(low) <= (version - first) // 2 <= int(high)
            if start == end:
                assert version_at.setdefault(start["LEADER"], version) == version
        writing.result()
    assert versions(admin)[1] == first + 2000


def test_a_failed_overwrite_keeps_the_rows(admin, starrocks):
    starrocks.partition_by("journal.t", "k", [0, 10])
    before = versions(admin)
    assert error_of(admin, "INSERT OVERWRITE t VALUES (10, 0)")[0] == 1064
    assert (query(admin, "SELECT k FROM t").text, versions(admin)) == ([("1",)], before)


def test_a_follower_lags_until_sync(admin, start_frontend):
    follower = start_frontend(number=2)
    follower.configure(lagging_follower=True)
    with (
        connect(follower, "admin", database=None) as there,
        connect(follower, "reader", "reader", None) as reader,
    ):
        before = versions(there), query(there, SCHEMA).rows
        query(reader, PROBE)
        query_all(admin, "UPDATE t SET v = 1; ALTER TABLE t ADD x INT")
        query(admin, "REVOKE SELECT ON t FROM reader")
        assert (versions(there), query(there, SCHEMA).rows) == before
        query(reader, PROBE)
        ids = journal_ids(there)
        assert ids["FOLLOWER"] < ids["LEADER"] == journal_ids(admin)["LEADER"]
        query(reader, "SYNC")
        assert error_of(reader, PROBE)[0] == 5203
        assert versions(there) == versions(admin) != before[0]
        assert query(there, SCHEMA).rows == query(admin, SCHEMA).rows != before[1]
