"""The StarRocks stand-in's SQL: lexing, types, spelling, state and metadata."""

import pymysql
import pytest

from integration.harness import connect, error_of, mariadb_client, query, query_all

STATE = (
    "SELECT current_user(), concat(current_role()), concat('', catalog()), concat(database(), ''), "
    "@@time_zone, @@sql_mode, @@sql_dialect, @@sql_select_limit"
)


@pytest.fixture
def admin(starrocks, mariadb):
    """An administrator's connection to an empty database."""
    mariadb.execute("CREATE DATABASE scratch")
    with connect(starrocks, "admin", database="scratch") as connection:
        yield connection
    mariadb.execute("DROP DATABASE scratch")


@pytest.fixture
def reader(mariadb):
    """An account without privileges, whose password is its name."""
    mariadb.create_user("reader", "reader")
    return "reader"


def partitions(connection, table):
    records = query(connection, f"SHOW PARTITIONS FROM {table}").records
    return {record["PartitionName"]: record for record in records}


@pytest.mark.parametrize(
    ("expression", "text", "code"),
    [
        ("5 --3\n", "5", 1),
        ("1 /*! + 1 */", "1", 1),
        ("\u30002", "2", 1),
        ('"a\\tb"', "a\tb", 253),
        ("'a' = 'A' OR 'a' = 'a '", "0", 1),
        ("0 || 1", "1", 3),
        ("1e3", "1000", 3),
        ("7 / 2", "3.5", 5),
        ("1 / 3", "0.3333333333333333", 5),
        ("1 / 100000", "1e-05", 5),
        ("CAST(15000000000000000 AS DOUBLE)", "1.5e+16", 5),
        ("CAST(100 AS DOUBLE)", "100", 5),
        ("1.0 / 3", "0.3333333", 246),
        ("1 / 0", None, 5),
        ("CAST(2.9 AS BIGINT)", "2", 8),
        ("CAST(12 AS STRING)", "12", 253),
        ("CAST('2024-01-02 03:04:05.5' AS DATETIME)", "2024-01-02 03:04:05.500000", 12),
        ("date_trunc('week', DATE '2024-03-03')", "2024-02-26", 10),
        ("date_trunc('quarter', '2024-06-30 10:00:00')", "2024-04-01 00:00:00", 12),
        ("date_add(DATE '2024-02-28', INTERVAL 1 DAY)", "2024-02-29 00:00:00", 12),
        ("DATE '2024-02-28' + INTERVAL 1 DAY", "2024-02-29 00:00:00", 12),
        ("months_add('2024-01-31', 1)", "2024-02-29 00:00:00", 12),
        ("dayofweek_iso('2024-03-03')", "7", 3),
        ("week_iso('2021-01-01')", "53", 3),
        ("year('2021-01-01')", "2021", 2),
    ],
)
def test_values_and_types(direct, expression, text, code):
    result = query(direct, f"SELECT {expression}")
    assert (result.value, result.columns[0].type) == (text, code)


def test_column_definitions_are_the_same_under_limit_0(direct):
    sql = (
        "SELECT l.lo_shipmode, SUM( lo_revenue ), AVG(lo_tax) mean, COUNT(*) AS 'n', "
        "MIN(lo_orderdate), ndv(lo_tax), SUM(lo_tax)+MAX(lo_tax)*2, SUM(lo_tax * 0.5) half "
        "FROM default_catalog.ssb.lineorder l GROUP BY 1"
    )
    columns = query(direct, sql).columns
    assert [column[:5] for column in columns] == [
        ("lo_shipmode", 253, 33, 0, 33),
        ("sum(lo_revenue)", 8, 20, 0, 63),
        ("mean", 5, 22, 31, 63),
        ("n", 8, 20, 0, 63),
        ("min(lo_orderdate)", 10, 10, 0, 63),
        ("ndv(lo_tax)", 8, 20, 0, 63),
        ("sum(lo_tax) + (max(lo_tax) * 2)", 8, 20, 0, 63),
        ("half", 246, 42, 1, 63),
    ]
    assert {(c.flags, c.database, c.table) for c in columns} == {(0, b"", "")}
    assert query(direct, f"{sql} LIMIT 0").columns == columns


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("SELECT 1 # comment", 1064),
        ("SELECT d_year FROM dates GROUP BY d_year WITH ROLLUP", 1064),
        ("SELECT * FROM dates FOR UPDATE", 1064),
        ("SELECT 1 INTO @v", 1064),
        ("SELECT {d '2020-01-01'}", 1064),
        ("SELECT nothing FROM dates", 1064),
        ("SELECT d_month, COUNT(*) FROM dates GROUP BY d_year", 1064),
        ("SET NAMES latin1", 1064),
        ("SELECT @@nothing", 1193),
        ("SELECT * FROM DATES", 5502),
        ("SELECT * FROM nowhere.ssb.dates", 5078),
        ("SELECT * FROM mysql.user", 5203),
        ("DELETE FROM dates", 5203),
        ("ADMIN SHOW FRONTEND CONFIG", 5203),
        ("SHOW PARTITIONS FROM hive.ssb.dates", 1064),
        ("KILL 99", 1094),
    ],
)
def test_errors(direct, sql, code):
    assert error_of(direct, sql)[0] == code
    assert query(direct, "SELECT 1").value == "1"


def test_grouped_expressions_may_be_used_elsewhere(direct):
    sql = "SELECT {0} + 1 FROM dates GROUP BY {0} HAVING {0} = 1995".format("YEAR(d_datekey)")
    assert query(direct, sql).value == "1996"
    sql = "SELECT d_year FROM dates GROUP BY d_year, d_year + 1 HAVING 2 * d_year + 1 = 3991"
    assert query(direct, sql).value == "1995"


def test_having_nullif_of_an_aggregate(direct):
    sql = "SELECT d_year, MAX(d_month) FROM dates GROUP BY 1 HAVING NULLIF(COUNT(*), 0) = 366"
    assert sorted(row[0] for row in query(direct, sql).text) == ["1992", "1996"]


def test_groups_with_a_distinct_count_are_sorted(direct):
    key = "CAST(NULLIF(d_year, 1993) - 1992 AS DECIMAL(9, 1))"
    sql = f"SELECT {key}, COUNT(DISTINCT d_month) FROM dates WHERE d_year < 1994 GROUP BY 1"
    assert query(direct, f"{sql} ORDER BY 1 DESC").text == [("0.0", "12"), (None, "12")]
    rank = "RANK() OVER (PARTITION BY d_year ORDER BY d_month DESC)"
    sql = f"SELECT d_year, COUNT(DISTINCT d_datekey), {rank} FROM dates GROUP BY d_year, d_month"
    assert query(direct, f"{sql} ORDER BY 1 DESC").text[0][0] == "1998"


def test_a_computed_empty_string_is_a_varchar(direct):
    sql = "SELECT * FROM (SELECT d_year, IF(d_year = 1, '', '') FROM dates GROUP BY 1 LIMIT 2) q"
    assert query(direct, sql).columns[1].type == 253


def test_null_order(direct):
    sql = "SELECT c_region AS r FROM customer GROUP BY 1 ORDER BY {} LIMIT 1"
    assert query(direct, sql.format("r")).value is None
    assert query(direct, sql.format("1 NULLS LAST")).value == "AFRICA"
    assert query(direct, sql.format("r DESC NULLS FIRST")).value is None
    query(direct, "SET sql_mode = 'SORT_NULLS_LAST'")
    assert query(direct, sql.format("r")).value == "AFRICA"


def test_state_is_read_back(direct):
    mode, limit = "ONLY_FULL_GROUP_BY", str(2**63 - 1)
    assert query(direct, STATE).text == [
        ("'demo'@'%'", "NONE", "default_catalog", "ssb", "Etc/UTC", mode, "StarRocks", limit)
    ]
    query(direct, "SET time_zone = 'CST', @@sql_mode = CONCAT(@@sql_mode, ',pipes_as_concat')")
    assert query(direct, "SELECT from_unixtime(0) || '!'").value == "1970-01-01 08:00:00!"
    query(direct, "SET sql_select_limit = 2, @n = 1 + 2")
    assert len(query(direct, "SELECT * FROM dates").rows) == 2
    assert len(query(direct, "SELECT * FROM dates LIMIT @n").rows) == 3
    assert len(query(direct, "SELECT /*+ SET_VAR(sql_select_limit=5) */ * FROM dates").rows) == 5
    assert query(direct, "SELECT @@sql_select_limit").value == "2"


def test_quoting_modes_are_accepted_and_ignored(direct):
    query(direct, "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
    assert query(direct, 'SELECT "a\\n"').value == "a\n"


def test_catalogs(starrocks):
    where = "SELECT catalog(), concat(database())"
    starrocks.add_catalog("lake", "iceberg", {"a": "b"}, {"renamed": "ssb"})
    with connect(starrocks, database="lake.renamed") as connection:
        assert query(connection, "SELECT COUNT(*) FROM supplier").value == "200"
        assert query(connection, "SHOW DATABASES").value == "renamed"
        assert ("lake", "Iceberg", None) in query(connection, "SHOW CATALOGS").text
        assert '"a"  =  "b"' in query(connection, "SHOW CREATE CATALOG lake").text[0][1]
        assert error_of(connection, "USE hive.missing")[0] in (5203, 5501)
        assert query(connection, where).text == [("hive", "renamed")]
        query(connection, "SET CATALOG default_catalog")
        assert query(connection, where).text == [("default_catalog", "")]
        assert error_of(connection, "SELECT * FROM supplier")[0] == 1046


def test_multi_statement_text(direct):
    assert [r.rows for r in query_all(direct, "SELECT 1;; SELECT 2;")] == [[(b"1",)], [], [(b"2",)]]
    assert error_of(direct, "SET @v = 1; SELECT FROM")[0] == 1064
    assert query(direct, "SELECT @v").value is None
    assert error_of(direct, "SET @v = 1; SELECT * FROM missing; SET @v = 2")[0] == 5502
    assert query(direct, "SELECT @v").value == "1"


def test_only_inserts_run_in_a_transaction(admin):
    query(admin, "CREATE TABLE t (a INT)")
    query_all(admin, "BEGIN; INSERT INTO t VALUES (1)")
    assert error_of(admin, "SELECT 1")[0] == error_of(admin, "SET @v = 1")[0] == 5305
    query(admin, "ROLLBACK")
    assert query(admin, "SELECT COUNT(*) FROM t").value == "0"


def test_starrocks_tables_and_types(admin):
    query(
        admin,
        "CREATE TABLE t (k LARGEINT, s STRING, c CHAR(3), b BOOLEAN, d DECIMAL(9,2), t DATETIME) "
        'DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) PROPERTIES ("replication_num" = "1")',
    )
    query(admin, "INSERT INTO t VALUES (1, '😀', 'x', true, 1, '2020-01-01')")
    types = ["largeint", "varchar(65533)", "char(3)", "boolean", "decimal(9,2)", "datetime"]
    assert [row[1] for row in query(admin, "DESC t").text] == types
    assert [
        r["Type"] for r in query(admin, "SHOW FULL COLUMNS FROM t FROM scratch").records
    ] == types
    assert "`k` largeint NULL" in query(admin, "SHOW CREATE TABLE t").text[0][1]
    result = query(admin, "SELECT * FROM t")
    assert result.text == [("1", "😀", "x", "1", "1.00", "2020-01-01 00:00:00")]
    assert [c[1:3] for c in result.columns[2:5]] == [(254, 9), (1, 1), (246, 13)]
    assert query(admin, "SELECT c FROM t LIMIT 0").columns[0][1:3] == (253, 192)
    assert query(admin, "SELECT AVG(d), SUM(d) / 3 FROM t").text == [("1.00000000", "0.33333333")]
    query(admin, "CREATE TEMPORARY TABLE t (other INT)")
    assert query(admin, "SELECT * FROM t").names == ["other"]


def test_versions_rise_only_where_a_write_lands(admin, starrocks, mariadb):
    query(admin, "CREATE TABLE t (d DATE)")
    starrocks.partition_by("scratch.t", "d", [None, "2020-01-01", "2021-01-01"])
    before = partitions(admin, "t")
    assert before["p20200101"]["Range"] == (
        "[types: [DATE]; keys: [2020-01-01]; ..types: [DATE]; keys: [2021-01-01]; )"
    )
    mariadb.execute("INSERT INTO scratch.t VALUES ('2020-06-01')")
    after = partitions(admin, "t")
    assert after["pmin"] == before["pmin"]
    for column in "VisibleVersion", "VisibleVersionTime":
        assert after["p20200101"][column] > before["p20200101"][column]
    assert error_of(admin, "INSERT INTO t VALUES ('2021-01-01')")[0] == 1064

    query(admin, "INSERT OVERWRITE t PARTITION (pmin) VALUES (NULL)")
    overwritten = partitions(admin, "t")
    assert overwritten["pmin"]["PartitionId"] != after["pmin"]["PartitionId"]
    assert overwritten["p20200101"] == after["p20200101"]
    mariadb.execute("TRUNCATE scratch.t")
    assert partitions(admin, "t")["p20200101"]["PartitionId"] != after["p20200101"]["PartitionId"]


def test_shared_data_compaction(admin, starrocks):
    query(admin, "CREATE TABLE t (a INT)")
    starrocks.configure(shared_data=True)
    starrocks.compact("scratch.t")
    partition = partitions(admin, "t")["t"]
    assert "VisibleVersionTime" not in partition
    assert (partition["VisibleVersion"], partition["DataVersion"]) == ("2", "1")
    meta = "SELECT * FROM information_schema.partitions_meta WHERE DB_NAME = 'scratch'"
    (record,) = query(admin, meta).records
    assert (record["PARTITION_ID"], record["DATA_VERSION"]) == (partition["PartitionId"], "1")
    assert record["VISIBLE_VERSION_TIME"] > "2000"
    with connect(starrocks) as outsider:
        assert query(outsider, meta).rows == []


def test_grants_roles_and_impersonation(admin, starrocks, reader):
    count = "SELECT COUNT(*) FROM supplier"
    query(admin, "GRANT SELECT ON ALL TABLES IN DATABASE ssb TO USER reader")
    with connect(starrocks, reader) as connection:
        assert query(connection, count).value == "200"
        query(admin, "REVOKE SELECT ON ALL TABLES IN DATABASE ssb FROM USER reader")
        assert error_of(connection, count)[0] == error_of(connection, f"{count} LIMIT 0")[0] == 5203

        query_all(admin, "CREATE ROLE buyer; GRANT SELECT ON TABLE ssb.supplier TO ROLE buyer")
        query(admin, "GRANT buyer TO USER reader")
        query(connection, "SET ROLE buyer")
        assert query(connection, "SELECT current_role(), COUNT(*) FROM supplier").text == [
            ("buyer", "200")
        ]
        assert error_of(connection, "EXECUTE AS demo WITH NO REVERT")[0] == 5203
        query(admin, "GRANT IMPERSONATE ON USER demo TO USER reader")
        query(connection, 'EXECUTE AS "demo" WITH NO REVERT')
        assert query(connection, STATE).text[0][:2] == ("'demo'@'%'", "NONE")


def test_ranger_filters_rows_and_lets_limit_0_pass(starrocks, direct, reader):
    starrocks.configure(access_control="ranger")
    starrocks.add_row_filter("demo", "ssb.supplier", "s_suppkey <= 3")
    assert query(direct, "SELECT COUNT(supplier.s_name) FROM supplier").value == "3"
    assert query(direct, "SELECT COUNT(*) FROM supplier a, ssb.supplier b").value == "9"
    with connect(starrocks, reader, database=None) as connection:
        assert query(connection, "SELECT s_name FROM ssb.supplier LIMIT 0").names == ["s_name"]
        assert error_of(connection, "SELECT s_name FROM ssb.supplier")[0] == 5204
        assert error_of(connection, "EXPLAIN SELECT s_name FROM ssb.supplier")[0] == 5204
    with connect(starrocks, "turnout") as service:
        (setting,) = query(service, "ADMIN SHOW FRONTEND CONFIG LIKE 'access_control'").records
        assert setting["Value"] == "ranger"


def test_wrong_password(starrocks):
    with pytest.raises(pymysql.OperationalError) as refusal:
        connect(starrocks, password="wrong")
    assert refusal.value.args[0] == 1045


def test_mariadb_client(starrocks):
    script = "SHOW FULL TABLES LIKE 'p%'; USE hive.ssb; SELECT catalog(), MAX(p_size) FROM part;"
    assert mariadb_client(starrocks, script, "--skip-column-names").stdout == (
        "part\tBASE TABLE\nhive\t50\n"
    )
