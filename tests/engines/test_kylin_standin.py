"""The Kylin stand-in is right where Kylin is right, and wrong where Kylin is wrong."""

import gzip
import http.client
import json
import re
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from engines import ssb
from engines.kylin_models import DEMO_MODELS, SSB_MODELS, Index, Join, Model, Segment, yearly
from engines.kylin_server import PUBLIC_JSON, KylinControl, KylinError, KylinServer
from engines.mariadb import MariaDB
from engines.process import wait_for

V4_JSON = "application/vnd.apache.kylin-v4+json"
TABLES = [
    "CREATE OR REPLACE DATABASE t",
    "CREATE TABLE t.f (d DATE, k INT, j INT, g VARCHAR(9), x INT, m DECIMAL(6,2), ts DATETIME(3))",
    """INSERT INTO t.f VALUES ('1995-02-28', 1, 2, 'a', 7, 9000.50, '1995-02-28 10:00:00.120'),
        ('1995-12-31', 2, 1, 'b', 2, 9000.25, NULL), ('1996-06-01', 1, 2, 'a', NULL, NULL, NULL),
        ('1997-01-01', 9, 9, NULL, 100, 1, NULL)""",
    "CREATE TABLE t.l (k INT, j INT, n VARCHAR(9))",
    "INSERT INTO t.l VALUES (1, 2, 'one'), (2, 1, 'two')",
]
MEASURES = ["SUM(x)", "SUM(m)", "COUNT(m)"]
FACT = Model("m", "t.f", [Index(["d", "f.k", "g"])], MEASURES, partition="d")
YEARLY = replace(FACT, segments=yearly(1995, 1997))
LOOKUP = Join("t.l", {"f.k": "k"})
TOTAL = "SELECT SUM(x) FROM t.f"
BY_NAME = "SELECT n, SUM(x) FROM t.f JOIN t.l ON f.k = l.k GROUP BY n ORDER BY n"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("source")) as server:
        ssb.load(server, lines=3000)
        yield server


@pytest.fixture(scope="module")
def server(source):
    with KylinServer(source_port=source.port) as running:
        yield running


@pytest.fixture
def kylin(server, source):
    with source.connect() as connection, connection.cursor() as cursor:
        for statement in TABLES:
            cursor.execute(statement)
    server.reset()
    return server


def rows(kylin, sql, **fields):
    reply = kylin.query(sql, **fields)
    assert not reply["isException"], reply["exceptionMessage"]
    return reply["results"]


def cell(kylin, sql, **fields):
    [[value]] = rows(kylin, sql, **fields)
    return value


def error(kylin, sql):
    reply = kylin.query(sql)
    assert reply["isException"] and reply["results"] is None
    return reply["exceptionMessage"]


def used(kylin, sql):
    return [(r["modelAlias"], r["layoutId"], r["type"]) for r in kylin.query(sql)["realizations"]]


def enable(kylin, name, value="true"):
    kylin.set_overrides({f"kylin.query.{name}": value})


def call(kylin, path, method="GET", body=None, password="KYLIN", **headers):
    """Returns the response, with its bytes in `raw`."""
    headers = {"Accept": PUBLIC_JSON, "User-Agent": "test", **headers}
    if password:
        headers["Authorization"] = "Basic " + b64encode(f"ADMIN:{password}".encode()).decode()
    connection = http.client.HTTPConnection(kylin.host, kylin.port, timeout=60)
    try:
        connection.request(method, f"/kylin/api{path}", body and json.dumps(body), headers)
        response = connection.getresponse()
        response.raw = response.read()
        return response
    finally:
        connection.close()


def data(kylin, path, **headers):
    return json.loads(call(kylin, path, **headers).raw)["data"]


def assert_like_source(kylin, source, sql):
    expected = [[None if v is None else str(v) for v in row] for row in source.execute(sql)]
    assert expected, sql
    assert sorted(rows(kylin, sql), key=str) == sorted(expected, key=str), sql


STAR = """FROM ssb.lineorder JOIN ssb.dates ON lo_orderdate = d_datekey
    JOIN ssb.customer ON c_custkey = lo_custkey JOIN ssb.supplier ON lo_suppkey = s_suppkey
    JOIN ssb.part ON lo_partkey = p_partkey"""
MODES = """(SELECT lo_shipmode sm, YEAR(lo_orderdate) y, SUM(lo_revenue) r FROM ssb.lineorder
    GROUP BY lo_shipmode, YEAR(lo_orderdate))"""
EXACT = [
    "SELECT COUNT(*), COUNT(lo_revenue), MIN(lo_revenue), MAX(lo_orderdate) FROM ssb.lineorder",
    "SELECT SUM(lo_discount * lo_extendedprice), COUNT(DISTINCT lo_custkey) FROM ssb.lineorder",
    "SELECT DISTINCT lo_shipmode FROM ssb.lineorder WHERE lo_shipmode NOT IN ('AIR', 'REG AIR')",
    "SELECT COUNT(DISTINCT lo_discount) FROM ssb.lineorder WHERE lo_orderdate < '1993-02-03'",
    """SELECT COUNT(*) FROM ssb.lineorder
        WHERE lo_quantity NOT BETWEEN 5 AND 9 OR lo_shipmode IS NULL""",
    f"SELECT d_year, SUM(lo_revenue) {STAR} WHERE p_brand NOT LIKE 'MFGR#2_1%' GROUP BY d_year",
    f"SELECT d_datekey, COUNT(*) {STAR} GROUP BY d_datekey HAVING COUNT(*) > 9",
    """SELECT COALESCE(c_region, '?'), SUM(lo_quantity) FROM ssb.lineorder
        LEFT JOIN ssb.customer ON lo_custkey = c_custkey GROUP BY COALESCE(c_region, '?')""",
    f"SELECT a.sm, a.r - b.r FROM {MODES} a LEFT JOIN {MODES} b ON a.sm = b.sm AND a.y = b.y + 1",
    f"SELECT a.y, b.sm FROM {MODES} a RIGHT JOIN {MODES} b ON a.sm = b.sm AND a.r > 2 * b.r",
    f"SELECT y, MAX(r), COUNT(DISTINCT sm) FROM {MODES} a GROUP BY y",
    f"SELECT y FROM {MODES} a UNION SELECT 1 FROM {MODES} b UNION ALL SELECT r FROM {MODES} c",
    f"SELECT sm, y FROM {MODES} a WHERE r > (SELECT MAX(r) FROM {MODES} b WHERE y = 1998)",
    f"SELECT sm, r FROM {MODES} a WHERE sm IN (SELECT sm FROM {MODES} b WHERE r < 99999999)",
    f"SELECT r FROM {MODES} a ORDER BY sm DESC, y LIMIT 5 OFFSET 2",
    f"""SELECT sm, y, RANK() OVER (ORDER BY sm), DENSE_RANK() OVER (ORDER BY y DESC),
        ROW_NUMBER() OVER (ORDER BY r), LAG(r) OVER w, LEAD(r, 2) OVER w, SUM(r) OVER w,
        NTILE(3) OVER w, MIN(r) OVER (PARTITION BY y), COUNT(*) OVER (ORDER BY y RANGE 1 PRECEDING),
        MAX(r) OVER (PARTITION BY sm ORDER BY y ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)
        FROM {MODES} a WINDOW w AS (PARTITION BY sm ORDER BY y)""",
    """SELECT lo_orderdate, QUARTER(lo_orderdate), WEEKOFYEAR(lo_orderdate),
        DAYOFWEEK(lo_orderdate), DAYOFYEAR(lo_orderdate),
        TIMESTAMPADD(WEEK, -MONTH(lo_orderdate), lo_orderdate),
        lo_orderdate - INTERVAL '3' DAY, DATEDIFF(lo_orderdate, DATE '1995-01-01'),
        UNIX_TIMESTAMP(lo_orderdate), TIMESTAMPDIFF(DAY, DATE '1995-01-01', lo_orderdate)
        FROM ssb.lineorder GROUP BY lo_orderdate""",
]


def test_demo_models_answer_like_the_source(kylin, source):
    kylin.define_models(DEMO_MODELS)
    for sql in EXACT:
        assert_like_source(kylin, source, sql)
    by_part = "SELECT COUNT(DISTINCT lo_partkey) FROM ssb.lineorder"
    [(exact,)] = source.execute(by_part)
    assert 0 < abs(int(cell(kylin, by_part)) - exact) < exact / 10


def test_each_benchmark_flight_has_its_model(kylin, source):
    kylin.define_models(SSB_MODELS)
    keys = {"part": "lo_partkey = p_partkey", "supplier": "lo_suppkey = s_suppkey"}
    keys |= {"customer": "lo_custkey = c_custkey", "dates": "lo_orderdate = d_datekey"}
    for model, tables, measure, group in [
        ("flight1", "dates", "lo_extendedprice * lo_discount", "d_weeknuminyear"),
        ("flight2", "dates part supplier", "lo_revenue", "p_brand, s_region"),
        ("flight3", "customer supplier dates", "lo_revenue", "c_city, d_yearmonth"),
        ("flight4", "dates customer supplier part", "lo_revenue - lo_supplycost", "s_city"),
    ]:
        names = ", ".join(f"ssb.{table}" for table in tables.split())
        joins = " AND ".join(keys[table] for table in tables.split())
        sql = f"SELECT {group}, SUM({measure}) FROM ssb.lineorder, {names} WHERE {joins}"
        sql += f" AND d_year BETWEEN 1993 AND 1997 GROUP BY {group}"
        assert_like_source(kylin, source, sql)
        assert used(kylin, sql)[0][0] == model


# Evaluated on the row (1995-02-28, k 1, j 2, 'a', x 7, m 9000.50, 10:00:00.120).
EXPRESSIONS = {
    "x / j": "3",
    "x / j * 2": "7",
    "7 / 2 * 2 + x": "13",
    "x / (k - 1)": None,
    "x * 1000000000": "-1589934592",
    "CAST(x AS BIGINT) * 1000000000": "7000000000",
    "MOD(-x, 4)": "-3",
    "m / x": "1285.7857142857143",
    "m * 0.000000 ": "0E-8",
    "CAST(m AS DECIMAL(4,1))": None,
    "ROUND(m)": "9001",
    "ROUND(m / 4, 2)": "2250.13",
    "ABS(-m) + SIGN(-x)": "8999.50",
    "FLOOR(CAST(m AS DOUBLE))": "9000.0",
    "CAST(x AS DOUBLE) * 10000000": "7.0E7",
    "CAST(g AS INTEGER)": None,
    "NULLIF(x, 7)": None,
    "CASE WHEN x > 1 THEN 'a' ELSE 'bcd' END || '|'": "a|",
    "g < 'B' OR g = 'a '": "false",
    "CONCAT(UPPER(g), 'é😀')": "Aé😀",
    "CHAR_LENGTH(g || '😀')": "2",
    "SUBSTRING(g || 'bcd', 0, 2)": "ab",
    "TRIM(REPLACE(g, 'a', ' b '))": "b",
    "g || '%' LIKE 'a!%' ESCAPE '!'": "true",
    "g || 'x\\ty'": "ax\ty",
    "g || ' sum(3)\r'": "a 3 * COUNT(1) ",
    "ts": "1995-02-28 10:00:00.12",
    "HOUR(ts) + WEEK(d) + DAYOFMONTH(d)": "47",
    "TIMESTAMPADD(MONTH, 1, d)": "1995-03-31",
    "TIMESTAMPADD(HOUR, k, ts)": "1995-02-28 11:00:00",
    "ADD_MONTHS(d, 1)": "1995-03-28",
    "DATE_SUB(d, DAYOFWEEK(d) - 1)": "1995-02-26",
    "FLOOR(d TO WEEK)": "1995-02-27",
    "DATE_TRUNC('quarter', ts)": "1995-01-01 00:00:00",
    "DATE_FORMAT(d, 'yyyy/MM')": "1995/02",
    "TO_DATE(CAST(19950220 + x AS VARCHAR), 'yyyyMMdd')": "1995-02-27",
    "COALESCE(IF(x > 9, g, NULL), 'z')": "z",
}


def test_expressions_have_sparks_meaning(kylin):
    columns = ["d", "k", "j", "g", "x", "m", "ts"]
    kylin.define_model(Model("raw", "t.f", [Index(columns, table=True)]))
    found = {e: cell(kylin, f"SELECT {e} FROM t.f WHERE ts IS NOT NULL") for e in EXPRESSIONS}
    assert found == EXPRESSIONS
    ranked = "SELECT x, ROW_NUMBER() OVER (ORDER BY x NULLS LAST) FROM t.f ORDER BY x NULLS LAST"
    assert rows(kylin, ranked) == [["2", "2"], ["7", "3"], ["100", "4"], [None, "1"]]


def test_aggregates_have_kylins_quirks(kylin):
    kylin.define_model(FACT)
    assert cell(kylin, "SELECT AVG(m) FROM t.f WHERE g = 'a'") == "9000.500000"
    assert cell(kylin, "SELECT AVG(m) FROM t.f") is None
    assert cell(kylin, "SELECT 12 / SUM(3) FROM t.f") == "16"
    assert cell(kylin, "SELECT SUM(x) FILTER (WHERE g = 'a') FROM t.f") == "109"
    assert cell(kylin, f"{TOTAL} WHERE 1 = 0") == "null"
    rolled = "SELECT g, GROUPING(g), SUM(x) FROM t.f WHERE k = 1 GROUP BY ROLLUP(g) ORDER BY 2"
    assert rows(kylin, rolled) == [["a", "0", "7"], [None, "1", "7"]]


REFUSED = {
    "SELECT SUM(k) FROM t.f": "No realization found for OlapContext",
    "SELECT SUM(x * 2) FROM t.f": "No realization found",
    "SELECT AVG(x) FROM t.f": "No realization found",
    "SELECT g FROM t.f": "No realization found",
    "SELECT j, COUNT(*) FROM t.f GROUP BY j": "No realization found",
    "SELECT COUNT(*) FROM (SELECT g FROM t.f LIMIT 2)": "No realization found",
    "SELECT COUNT(*) FROM t.f JOIN t.l ON f.k = l.k": "No model found for OlapContext",
    "SELECT SUM(DISTINCT x) FROM t.f": "Not-support aggregation",
    "SELECT `x` FROM t.f": "Lexical error",
    "SELECT 1 2": 'Encountered "2" at line 1, column 10.\nWas expecting one of:',
    f"{TOTAL} WHERE k != 1": "not allowed under the current SQL conformance",
    "SELECT g AS z FROM t.f GROUP BY z": "Column 'Z' not found in any table",
    "SELECT x FROM t.nope": "Object 'NOPE' not found within 'T'",
    "SELECT x FROM f": "Object 'F' not found",
    "SELECT GREATEST(x, k) FROM t.f": "No match found for function signature",
    "DELETE FROM t.f": "This SQL is not supported at the moment.",
}


def test_refusals(kylin):
    kylin.define_model(FACT)
    kylin.load_table("t.l")
    for sql, text in REFUSED.items():
        assert text in error(kylin, sql), sql


def test_a_miss_is_pushed_down_unless_forced(kylin):
    kylin.define_model(FACT)
    reply = kylin.query("SELECT SUM(k) FROM t.f", forced_to_index=False, forcedToIndex=True)
    assert (reply["results"], reply["pushDown"]) == ([["13"]], True)


def test_holes_and_later_changes_are_absent(kylin, source):
    kylin.define_model(YEARLY)
    source.execute("UPDATE t.f SET x = x + 1000")
    assert cell(kylin, TOTAL) == "109"
    kylin.refresh_segments("m", "1997-05-05")
    kylin.drop_segments("m", "1995-01-01")
    assert cell(kylin, TOTAL) == "1100"
    outside = "SELECT SUM(k), COUNT(*) FROM t.f WHERE d < DATE '1996-01-01'"
    assert rows(kylin, outside) == [[None, "0"]]
    assert used(kylin, outside) == [("m", None, None)]


def test_a_layout_must_be_in_every_remaining_segment(kylin):
    kylin.define_model(YEARLY)
    kylin.build_segment("m", Segment("1997-01-01", "1998-01-01", layouts=[]))
    assert "No realization" in error(kylin, TOTAL)
    assert cell(kylin, f"{TOTAL} WHERE d BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'") == "9"
    assert "No realization" in error(kylin, f"{TOTAL} WHERE d <= DATE '1997-01-01'")
    assert cell(kylin, TOTAL, partialMatchIndex=True) == "9"
    kylin.add_index("m", Index(["j"]))
    enable(kylin, "index-match-rules", "use-vacant-indexes")
    reply = kylin.query("SELECT j FROM t.f GROUP BY j")
    assert (reply["results"], reply["vacant"]) == ([], True)


@pytest.mark.parametrize(("kind", "bound"), [("integer", "19951231"), ("varchar(8)", "'19951231'")])
def test_partition_formats_and_zones(kylin, kind, bound):
    kylin.set_time_zone("Asia/Shanghai")
    kylin.load_table("t.f", {"d": kind}, {"d": "yyyyMMdd"})
    kylin.define_model(replace(YEARLY, partition_format="yyyyMMdd"))
    last_day = f"SELECT d, SUM(x) FROM t.f WHERE d = {bound} GROUP BY d"
    assert rows(kylin, last_day) == [["19951231", "2"]]
    first = data(kylin, "/models/m/segments?project=ssb")["value"][0]
    assert first["segRange"]["date_range_start"] == 788918400000 - 8 * 3600000
    assert data(kylin, "/admin/instance_info", password=None) == {
        "instance.timezone": "Asia/Shanghai"
    }
    kylin.set_time_zone("UTC")
    assert rows(kylin, last_day) == []


def test_multi_partition(kylin):
    model = replace(FACT, multi_partition=["g"], partition_values=[["a"], ["b"]])
    kylin.define_model(replace(model, segments=[Segment(partitions=[["a"]])]))
    assert cell(kylin, TOTAL) == cell(kylin, f"{TOTAL} WHERE g = 'a'") == "7"
    assert "No realization" in error(kylin, f"{TOTAL} WHERE g IN ('a', 'b')")
    assert cell(kylin, f"{TOTAL} WHERE g = 'c'") is None


def test_a_smaller_filtered_model_wins_and_hints_only_order(kylin):
    kylin.define_models([FACT, replace(FACT, name="small", filter="g = 'a'")])
    hinted = "SELECT /*+ MODEL_PRIORITY(m) */ SUM(x) FROM t.f"
    assert (cell(kylin, TOTAL), cell(kylin, hinted)) == ("7", "109")
    kylin.set_online("m", False)
    assert cell(kylin, hinted) == "7"
    enable(kylin, "use-only-in-priorities")
    assert "No model" in error(kylin, hinted)


def test_omitted_joins(kylin, source):
    kylin.define_model(replace(FACT, joins=[LOOKUP]))
    assert "No model" in error(kylin, TOTAL)
    enable(kylin, "match-partial-inner-join-model")
    assert cell(kylin, TOTAL) == "9"
    assert kylin.query(TOTAL)["realizations"][0]["partialMatchModel"]
    source.execute("INSERT INTO t.l VALUES (1, 0, 'again')")
    kylin.define_model(replace(FACT, joins=[replace(LOOKUP, type="LEFT")]))
    assert cell(kylin, TOTAL) == "116"
    assert "No model" in error(kylin, f"{TOTAL} JOIN t.l ON f.k = l.k")


def test_composite_and_non_equi_joins(kylin):
    kylin.define_model(replace(FACT, joins=[Join("t.l", {"f.k": "k", "f.j": "j"})], indexes=[]))
    kylin.add_index("m", Index(["n"]))
    kylin.build_segment("m", Segment())
    crossed = f"{TOTAL} JOIN t.l ON f.k = l.j AND f.j = l.k WHERE n = 'one'"
    assert cell(kylin, crossed) == "7"  # The source says 2.
    kylin.define_model(replace(FACT, joins=[replace(LOOKUP, non_equi="x > l.j")]))
    assert cell(kylin, f"{TOTAL} JOIN t.l ON f.k = l.k AND x > l.j") == "9"
    assert "No model" in error(kylin, f"{TOTAL} JOIN t.l ON f.k = l.k")


def test_snapshots(kylin, source):
    kylin.define_model(replace(FACT, joins=[LOOKUP]))
    assert "No realization" in error(kylin, BY_NAME)
    assert cell(kylin, "SELECT MAX(l.k) FROM t.l JOIN t.f ON f.k = l.k") == "2"
    source.execute("UPDATE t.l SET n = 'new' WHERE k = 1")
    kylin.take_snapshot("t.l")
    source.execute("DELETE FROM t.l")
    assert rows(kylin, BY_NAME) == [["new", "7"], ["two", "2"]]
    assert used(kylin, BY_NAME)[1:] == [("T.L", None, "Table Snapshot")]
    assert cell(kylin, "SELECT COUNT(*) FROM t.l") == "2"
    assert used(kylin, "SELECT n FROM t.l") == [("T.L", None, "Table Snapshot")]


def test_an_unmatched_join_is_split(kylin):
    kylin.define_model(replace(FACT, indexes=[Index(["k", "x"], table=True)]))
    kylin.take_snapshot("t.l")
    assert rows(kylin, BY_NAME) == [["one", "7"], ["two", "2"]]
    assert [kind for _, _, kind in used(kylin, BY_NAME)] == ["Table Index", "Table Snapshot"]


def test_top_n_forgets_keys(kylin, source):
    source.execute("UPDATE t.f SET x = 6, g = 'b' WHERE d = '1996-06-01'")
    source.execute("UPDATE t.f SET d = '1995-03-01' WHERE d = '1995-12-31'")
    top = replace(YEARLY, measures=["TOP_N(x, g) topn(1,4)"], indexes=[Index([])], filter="k < 9")
    kylin.define_model(top)
    best = "SELECT g, SUM(x) FROM t.f GROUP BY g ORDER BY SUM(x) DESC LIMIT 1"
    assert (rows(kylin, best), source.execute(best.replace("GROUP", "WHERE k < 9 GROUP"))) == (
        [["a", "7"]],
        [("b", 8)],
    )
    assert "No realization" in error(kylin, best.replace("LIMIT 1", "LIMIT 2"))


@pytest.mark.parametrize(
    ("name", "sql", "answer"),
    [
        ("replace-count-column-with-count-star", "SELECT COUNT(x) FROM t.f", "4"),
        ("use-tableindex-answer-select-star.enabled", "SELECT x FROM t.f WHERE j = 9", None),
        ("use-tableindex-answer-non-raw-query", "SELECT SUM(j) FROM t.f", "14"),
        ("convert-sum-expression-enabled", "SELECT SUM(x * 2) FROM t.f", "218"),
        ("convert-sum-expression-enabled", "SELECT SUM(CASE k WHEN 2 THEN x END) FROM t.f", "2"),
    ],
)
def test_overrides_widen_matching(kylin, name, sql, answer):
    kylin.define_model(replace(FACT, indexes=[*FACT.indexes, Index(["j"], table=True)]))
    assert "No realization" in error(kylin, sql)
    enable(kylin, name)
    assert cell(kylin, sql) == answer


def test_max_result_rows_cuts_silently(kylin):
    kylin.define_model(FACT)
    kylin.set_server_settings({"kylin.query.max-result-rows": "1"})
    days = "SELECT d FROM t.f GROUP BY d"
    assert (len(rows(kylin, days)), len(rows(kylin, f"{days} LIMIT 9"))) == (1, 4)


def test_computed_columns(kylin):
    computed = {"y": "YEAR(d)", "twice": "x * 2"}
    kylin.define_model(Model("m", "t.f", [Index(["y"])], ["SUM(twice)"], computed=computed))
    assert cell(kylin, "SELECT SUM(x * 2) FROM t.f WHERE YEAR(d) = 1995") == "18"
    assert cell(kylin, "SELECT SUM(twice) FROM t.f") == "218"
    [model] = data(kylin, "/models?project=ssb")["value"]
    assert model["computed_columns"][1]["innerExpression"] == "`F`.`X` * 2"


def test_reply_form_and_cache(kylin):
    kylin.define_model(FACT)
    body = {"sql": "SELECT SUM(x), '😀' AS \"e\" FROM t.f", "project": "ssb", "stopId": "s"}
    response = call(kylin, "/query", "POST", body)
    assert response.getheader("Transfer-Encoding") == "chunked"
    assert b'"results":[["109","\\uD83D\\uDE00"]]' in response.raw
    reply = json.loads(response.raw)["data"]
    assert list(reply).index("results") < list(reply).index("isException")
    assert [(c["label"], c["columnType"]) for c in reply["columnMetas"]] == [
        ("EXPR$0", -5),
        ("e", 1),
    ]
    plain = json.loads(call(kylin, "/query", "POST", body, Accept="application/json").raw)
    assert (reply["storageCacheUsed"], plain["storageCacheUsed"]) == (False, True)
    assert [(q["stop_id"], q["outcome"]) for q in kylin.queries()] == [("s", "ok")] * 2
    assert call(kylin, "/query", "POST", body, **{"User-Agent": ""}).status == 500
    assert b"KE-010001201" in call(kylin, "/query", "POST", {**body, "project": "no"}).raw
    assert "Aggregate" in kylin.query(f"explain {TOTAL}")["query_plan"]["calcite_plan"]
    kylin.corrupt_index("m")
    assert cell(kylin, TOTAL) == "112"


def test_metadata_is_paged(kylin):
    holed = replace(YEARLY, segments=yearly(1980, 1990) + yearly(1995, 1995))
    uuid = kylin.define_model(holed)["uuid"]
    unbuilt = kylin.add_index("m", Index(["x"], table=True))
    [model] = data(kylin, "/models?project=ssb")["value"]
    assert (model["status"], len(model["segment_holes"])) == ("WARNING", 1)
    pages = [data(kylin, f"/models/m/segments?project=ssb&page_offset={n}") for n in (0, 1)]
    assert [(len(page["value"]), page["total_size"]) for page in pages] == [(10, 12), (2, 12)]
    indexes = data(kylin, "/models/m/indexes?project=ssb")["indexes"]
    assert [(i["id"], i["status"]) for i in indexes] == [(1, "ONLINE"), (unbuilt, "NO_BUILD")]
    assert data(kylin, f"/index_plans/index?project=ssb&model={uuid}")["value"] == indexes
    path = f"/models/{uuid}/segments?project=ssb&with_indexes={unbuilt}"
    assert data(kylin, path, Accept=V4_JSON)["value"] == []
    assert call(kylin, "/models").status == 400


def test_list_faults_and_gzip(kylin):
    kylin.define_model(FACT)
    kylin.set_fault("duplicate_pages", times=1, copies=3)
    assert len(data(kylin, "/projects")["value"]) == 3
    kylin.set_fault("endless_pages", times=1)
    assert len(data(kylin, "/projects?page_offset=99")["value"]) == 10
    kylin.set_fault("broken_model", times=1)
    assert data(kylin, "/models?project=ssb")["value"][0]["status"] == "BROKEN"
    kylin.set_fault("oversized_model", columns=2000)
    packed = call(kylin, "/models?project=ssb", Accept=V4_JSON, **{"Accept-Encoding": "gzip"})
    [model] = json.loads(gzip.decompress(packed.raw))["data"]["value"]
    assert len(model["all_named_columns"]) == 2007
    kylin.set_fault("kylin4")
    assert json.loads(call(kylin, "/projects").raw)[0]["version"] == "4.0.0.0"


def test_three_failures_lock_the_account(kylin):
    cookie = call(kylin, "/projects").getheader("Set-Cookie").split(";")[0]
    assert call(kylin, "/projects", password=None, Cookie=cookie).status == 200
    assert [call(kylin, "/projects", password="no").status for _ in range(3)] == [401] * 3
    locked = call(kylin, "/projects")
    assert locked.status == 400 and b"KE-010003005" in locked.raw
    assert len(kylin.requests("failed_login")) == 4


@pytest.mark.parametrize(
    ("kind", "raised"),
    [
        ("half_reply", http.client.IncompleteRead),
        ("disconnect", ConnectionError),
        ("garbage", json.JSONDecodeError),
        ("http_500", KylinError),
        ("exception", AssertionError),
        ("refuse", AssertionError),
    ],
)
def test_query_faults(kylin, kind, raised):
    kylin.define_model(FACT)
    kylin.set_fault(kind, times=1)
    with pytest.raises(raised):
        rows(kylin, TOTAL)
    assert cell(kylin, TOTAL) == "109"


def test_a_hanging_query_is_stopped_or_released(kylin):
    kylin.define_model(FACT)
    kylin.set_fault("hang")
    with ThreadPoolExecutor() as pool:
        stopped, released = (pool.submit(kylin.query, TOTAL, stopId=name) for name in "ab")
        try:
            deadline = time.monotonic() + 30
            while not stopped.done() and time.monotonic() < deadline:
                call(kylin, "/query/a", "DELETE")
            assert stopped.result(0)["is_stop_by_user"] and not released.done()
        finally:
            kylin.clear_faults()
        assert released.result()["results"] == [["109"]]


def test_a_bad_specification_names_its_fault(kylin):
    with pytest.raises(KylinError, match="has 2 columns named k"):
        kylin.define_model(replace(FACT, joins=[LOOKUP], indexes=[Index(["k"])]))


def test_restart_keeps_port_and_the_models_that_remain(kylin, source):
    kylin.define_model(FACT)
    joined = replace(FACT, name="joined", joins=[LOOKUP])
    kylin.define_model(joined)
    kylin.define_model(joined, "other")
    kylin.drop_model("joined")
    kylin.drop_project("other")
    source.execute("DROP TABLE t.l")
    port = kylin.port
    kylin.kill()
    with pytest.raises(ConnectionRefusedError):
        kylin.query(TOTAL)
    kylin.restart()
    assert (kylin.port, cell(kylin, TOTAL)) == (port, "109")


def signed(kylin, sql=TOTAL, **fields):
    """The first index's times: of its layout in each segment, of the tables, of the segments."""
    kind, *lists = kylin.query(sql, **fields)["signature"].split(",")[1].split(";")
    assert kind == "2"
    return [[int(time) for time in times.split("_") if time] for times in lists]


def test_the_signature_follows_every_segment(kylin):
    kylin.define_model(YEARLY)
    layouts, tables, segments = first = signed(kylin)
    assert (len(layouts), len(tables), len(set(segments))) == (3, 1, 3)
    assert signed(kylin) == signed(kylin, "SELECT g FROM t.f WHERE g = 'none' GROUP BY g") == first
    assert signed(kylin, f"{TOTAL} WHERE d < DATE '1996-01-01'") == first
    assert signed(kylin, f"{TOTAL} WHERE d > DATE '2030-01-01'") == [[], tables, segments]
    assert kylin.query("SELECT 1")["signature"] is None

    kylin.add_index("m", Index(["j"]))
    kylin.build_segment("m", replace(yearly(1998, 1998)[0], status="NEW"))
    assert signed(kylin) == first
    kylin.build_indexes("m", "1995-06-01")
    now = signed(kylin)
    assert (now[0], now[2][1:]) == (layouts, segments[1:]) and now[2][0] > segments[2]
    kylin.drop_segments("m", "1995-06-01")
    assert signed(kylin) == [layouts[1:], tables, segments[1:]]
    kylin.refresh_segments("m", "1997-06-01")
    assert [time in segments for time in signed(kylin)[2]] == [True, False]


def test_the_signature_has_the_tables_times_and_the_users_rights(kylin):
    def times():
        listed = json.loads(call(kylin, "/tables?project=ssb").raw)["data"]["value"]
        return [table["last_modified"] for table in listed]

    kylin.define_model(replace(FACT, joins=[LOOKUP], snapshots=True))
    fact, lookup = times()
    assert signed(kylin, BY_NAME)[1] == [fact, lookup]
    kylin.take_snapshot("t.l")
    assert signed(kylin, BY_NAME)[1] == times() > [fact, lookup]
    snapshot = f"0;{times()[1]}"
    assert kylin.query(BY_NAME)["signature"].split(",")[2:] == [snapshot]
    assert kylin.query("SELECT n FROM t.l")["signature"] == f"ADMIN,{snapshot}"
    kylin.set_user("reader", "pw", permission="READ")
    signature = KylinControl(kylin.port, "reader", "pw").query("SELECT n FROM t.l")["signature"]
    assert re.fullmatch(rf"ssb\.u\.reader;\d{{13}},{snapshot}", signature)


@pytest.mark.parametrize("last_segment", [False, True])
def test_a_change_during_a_query_gives_old_rows_a_new_signature(kylin, last_segment):
    kylin.define_model(YEARLY)
    kylin.set_fault("late_signature", times=1)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(kylin.query, TOTAL)
        wait_for(lambda: [q["outcome"] for q in kylin.queries()] == ["executed"], "the query")
        kylin.drop_segments("m", None if last_segment else "1997-06-01")
        kylin.clear_faults()
        reply = held.result()
    assert reply["results"] == [["109"]]
    if last_segment:
        assert reply["signature"] == "ADMIN,"
        return
    fresh = kylin.query(TOTAL, backdoorToggles={"DEBUG_TOGGLE_DISABLE_QUERY_CACHE": "true"})
    cached = kylin.query(TOTAL)
    assert (fresh["results"], cached["results"]) == ([["9"]], [["109"]])
    assert fresh["signature"] == cached["signature"] == reply["signature"]
