"""An Iceberg table's metadata log on the StarRocks stand-in."""

import pytest

from integration.harness import connect, error_of, query


@pytest.fixture
def admin(starrocks, mariadb):
    mariadb.execute("CREATE DATABASE lake")
    mariadb.execute("CREATE TABLE lake.t (k INT)")
    starrocks.add_catalog("cached", "iceberg")
    starrocks.add_catalog("live", "iceberg", {"iceberg_table_cache_ttl_sec": "0"})
    with connect(starrocks, "admin", database="lake") as connection:
        yield connection
    mariadb.execute("DROP DATABASE lake")


def log(catalog, table="t"):
    return f"SELECT file, latest_snapshot_id FROM {catalog}.lake.`{table}$metadata_log_entries`"


def test_each_commit_adds_a_file_unless_the_table_is_cached(admin):
    assert not query(admin, log("live")).rows
    query(admin, "INSERT INTO t VALUES (1)")
    first = query(admin, log("cached")).rows[-1]
    query(admin, "ALTER TABLE t ADD COLUMN v INT")
    altered = query(admin, log("live")).rows[-1]
    assert altered[0] != first[0] and altered[1] == first[1]
    query(admin, "INSERT INTO t VALUES (2, 2)")
    loaded = query(admin, log("live")).rows[-1]
    assert loaded[0] != altered[0] and loaded[1] != altered[1]
    assert query(admin, log("cached")).rows[-1] == first


def test_a_missing_table_has_no_log(admin):
    assert error_of(admin, log("live", "nope"))[0] == 5502
