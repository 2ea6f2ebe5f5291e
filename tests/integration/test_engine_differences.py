"""Queries that an engine reads in a way of its own, over a column of every type.

Each must get StarRocks' answer, from the engine that is named. The rows lie at the ends of months,
and the values of one year's segment lie apart from the others', so that Kylin skips by them.
"""

import pytest

from engines.kylin_models import Index, Join, Model, yearly
from integration.clients import last_route, query
from integration.rounding import assert_same_within_rounding

pytestmark = pytest.mark.live

COLUMNS = {
    "id": "INT",
    "d": "DATE",
    "shop": "INT",
    "flag": "BOOLEAN",
    "tiny": "TINYINT",
    "small": "SMALLINT",
    "n": "INT",
    "big": "BIGINT",
    "x": "DOUBLE",
    "m": "DECIMAL(9, 2)",
    "wide": "DECIMAL(30, 4)",
    "c": "CHAR(5)",
    "s": "VARCHAR(5)",
    "born": "DATE",
    "t": "DATETIME(6)",
}
ROWS = """
    1, '2021-01-28', 1, 1, 2, 1, 7, 2, 0.2, 4.60, 1, 'ab', 'ab', '0001-01-01', '2021-03-01 10:00:00.123456'
    2, '2021-01-29', 2, 0, 3, 2, 29, 9007199254740993, 0.1, 4.90, 2.5, '', 'a', '1500-03-01', '2021-03-01 10:00:30'
    3, '2021-01-31', 3, 1, -1, 3, 99, -1, 1e-5, 4.75, NULL, 'abcde', 'abcde', '1582-10-04', '2021-03-01 12:00:00'
    4, '2022-01-31', 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.0001, NULL, NULL, NULL, NULL
    5, '2022-02-28', 2, 0, 127, 32767, 2, 4294967298, 1e7, -0.01, -7, 'x', 'ｚ', '1583-01-01', '2022-06-01 00:00:00'
    6, '2022-03-31', 9, 1, -128, -32768, 3, 3, -2.5, 9999999.99, 3, 'é', '😀', '9999-12-31', '2022-06-01 23:59:59.5'
    7, '2023-01-01', 1, 0, 0, 0, -1, 0, 0, 0.00, 99999999999999999999.9999, 'ab', 'a*/b', '1900-01-01', '2023-01-01 00:00:00.5'
    8, '2023-01-31', 2, 1, 1, 1, 100, 1, 3, 2.00, 4, 'b', 'b', '2000-02-29', '2023-01-01 00:00:00'
"""  # noqa: E501
MEASURES = ["SUM(n)", "SUM(m)", "COUNT(m)", "SUM(wide)", "MIN(d)", "MAX(d)", "MIN(c)"]
YEARS = {"partition": "d", "segments": yearly(2021, 2023)}
MODELS = [
    Model("plain", "facts", [Index(list(COLUMNS))], MEASURES, **YEARS),
    Model(
        "joined",
        "facts",
        [Index(["d", "shop"])],
        ["SUM(n)", "SUM(worth)"],
        [Join("shops", {"shop": "shop_id"})],
        computed={"worth": "m * n"},
        snapshots=True,
        **YEARS,
    ),
]
DAILY = "(SELECT d, SUM(id) k, COUNT(*) n FROM facts GROUP BY d) daily"
JOINED = "facts JOIN shops ON shop = shop_id"
LATE = "d >= '2023-01-01'"


def where(*conditions):
    return [f"SELECT id FROM facts WHERE {condition} GROUP BY id" for condition in conditions]


def each(*items):
    keys = ", ".join(COLUMNS)
    return [f"SELECT id, {item}, COUNT(*) FROM facts GROUP BY {keys}" for item in items]


ON_KYLIN = [
    *each(", ".join(list(COLUMNS)[1:])),
    *where("flag", "NOT flag", "flag = 1", "flag IS NULL", "big > 9007199254740992", "x < 0.2"),
    # StarRocks converts the bounds and items to the type of a DATE.
    *where(
        "d BETWEEN '2021-01-28 10:00:00' AND '2021-01-29 10:00:00'",
        "d NOT BETWEEN TIMESTAMP('2021-01-28 10:00:00') AND NOW()",
        "d IN ('2021-01-28 10:00:00', TIMESTAMP('2022-01-31 00:00:01'))",
        "d NOT IN (TIMESTAMP('2021-01-28 10:00:00'))",
        "d BETWEEN t AND '2030-01-01'",
        "DATE(t) BETWEEN '2021-03-01 11:00:00' AND '2022-06-01'",
        "d >= TIMESTAMP('2021-01-28 10:00:00')",
        "'2021-01-29' BETWEEN born AND d",
    ),
    # It moves arithmetic across a comparison, which does no harm to these.
    *where(
        "d + INTERVAL 1 MONTH >= '2021-02-27'",
        "DATE_TRUNC('month', d) + INTERVAL 1 MONTH <= '2021-02-28'",
        "n / 100 >= 0.25",
        "x / 2 > 1",
    ),
    # Kylin takes a filter on groups for one on the rows beneath.
    "SELECT COUNT(*) FROM facts WHERE n < 5 HAVING COUNT(*) > 1",
    f"SELECT COUNT(*) FROM facts WHERE {LATE} HAVING COUNT(*) > 1",
    "SELECT shop, MIN(d), SUM(n) FROM facts GROUP BY shop HAVING MIN(d) >= '2022-01-01'",
    "SELECT shop, MAX(d) FROM facts GROUP BY shop HAVING MAX(d) < '2023-01-01'",
    "SELECT shop, SUM(n) FROM facts WHERE n < 50 GROUP BY shop HAVING SUM(n) >= 6",
    f"SELECT d, SUM(k) OVER (ORDER BY d) FROM {DAILY}",
    "SELECT a.d, a.n FROM (SELECT d, COUNT(*) n FROM facts GROUP BY d ORDER BY d LIMIT 2) a"
    " JOIN (SELECT d FROM facts WHERE d = '2023-01-01' GROUP BY d) b ON a.d = b.d",
    "SELECT a.k, a.n FROM (SELECT DATE(t) k, COUNT(*) n FROM facts GROUP BY 1) a JOIN (SELECT d +"
    " INTERVAL 32 DAY k FROM facts WHERE d = '2021-01-28' GROUP BY 1) b ON a.k = b.k",
    # It reads no index where it sees that no row can pass.
    *where("n <> 0 + n", "DAYOFWEEK(COALESCE(born, DATE '2020-01-01')) IS NULL"),
    # It skips segments by a column's least and greatest value, overlooking casts.
    *where(
        "CAST(m AS DECIMAL(9, 0)) = 5",
        "CAST(n AS CHAR) > '100'",
        "CAST(d AS CHAR) < '2022-1'",
        "s = 'ｚ'",
        "s > 'ｚ'",
        "t < '2021-03-01 10:01:00'",
        "t < '2021-03-01 10:01:00' OR n = 100",
        "t > '2022-06-01 23:59:59.25'",
        "DATE(t) = '2021-03-01'",
    ),
    "SELECT DATE(t), COUNT(*) FROM facts GROUP BY 1 HAVING DATE(t) = '2021-03-01'",
    # It pads what meets a CHAR, and converts the items of a list.
    *where("c = 'ab'", "c <> 'ab'", "c = ''", "c IN ('ab', 'x')", "c >= 'ab'", "c = s"),
    *where("c LIKE 'a_'", "c IN ('abcdef', 'x')", "s IN ('abcdef', 'a')", "s = 'abcdef'"),
    *each("IF(flag, c, 'z') = 'ab', COALESCE(c, 'z'), CONCAT(c, '|'), CHAR_LENGTH(c)"),
    "SELECT shop, MIN(c), MAX(c), COUNT(DISTINCT c) FROM facts GROUP BY 1 HAVING MIN(c) = 'ab'",
    *where("n IN (7, 2.5)", "n NOT IN (7, 2.5)", "n IN (7, 4294967298)", "tiny IN (258, 3)"),
    *where("small NOT IN (65537, 2)", "m IN (4.604, 2)", "m NOT IN (1e12, 2)", "n + 1 IN (3.5, 8)"),
    "SELECT COUNT(DISTINCT shop, flag), COUNT(DISTINCT flag, shop) FROM facts",
    "SELECT flag, COUNT(DISTINCT shop, c) FROM facts GROUP BY flag",
    # It swaps a key for the computed column of a model that it only tried.
    "SELECT m * n, COUNT(*) FROM facts GROUP BY 1",
    # Its planner takes the remainder of a BIGINT for an INT.
    *each("DATE(d + INTERVAL (big % 7) DAY)"),
    # Its quotients have as many decimals as a setting says.
    *each("n / 3.0, FLOOR(n / 1000.0), m / 7, m / 0.003, m / n, n / m, m / m, wide / 3"),
    "SELECT shop, AVG(m), SUM(m) / COUNT(*), SUM(wide) / 7 FROM facts GROUP BY shop",
    # Decimals that no one type holds are compared as doubles. Kylin would round the finer one.
    *where("m = CAST(n - 2 AS DECIMAL(38, 0))", "ROUND(n) - 2 IN (m, 5.25)", "ROUND(n - 2) > m"),
    # StarRocks rounds an integer as a decimal.
    *each("ROUND(big), ROUND(big, 1), ROUND(n, 1) / 3, ROUND(flag, 2)"),
    # Kylin names the days before 1583 by the Julian calendar.
    *each("DAYNAME(born), DATE_FORMAT(born, '%a %j %Y-%m-%d'), DAYOFWEEK(born), YEAR(born)"),
    *where("s <> 'a*/b'", "born < '1583-01-01'"),
    # Its reply names a snapshot for a key that it reads from the other side of the join.
    f"SELECT shop_id, SUM(n) FROM {JOINED} GROUP BY shop_id",
    f"SELECT city, SUM(n) FROM {JOINED} GROUP BY city",
]
SPLIT = [
    *where(
        "d + INTERVAL 1 MONTH >= '2022-03-31'",
        "d + INTERVAL 1 MONTH = '2021-02-28'",
        "d + INTERVAL 1 MONTH BETWEEN '2021-02-01' AND '2021-02-28'",
        "CAST(MONTHS_ADD(d, 1) AS DATE) <= '2021-02-28'",
        "DATE_ADD(d + INTERVAL 1 MONTH, INTERVAL 3 DAY) = '2021-03-03'",
        "n / 100 = 0.07",
        "n / 100 <= 0.29",
        "n / 0 > 1",
        "x + 1 > 1",
        "d >= '2021-01-28 10:00:00'",
    ),
    "SELECT d + INTERVAL 1 MONTH + INTERVAL 1 MONTH, COUNT(*) FROM facts GROUP BY 1",
    "SELECT GREATEST(d, born), COUNT(*) FROM facts GROUP BY 1",
    "SELECT shop, COALESCE(SUM(m), 0.125) FROM facts GROUP BY shop",
    "SELECT SUM(IF(n / 100 = 0.07, 1, 0)) FROM facts",
    "SELECT shop, SUM(m) / SUM(wide) FROM facts GROUP BY shop",
    f"SELECT * FROM (SELECT d, SUM(k) OVER (ORDER BY d) total FROM {DAILY}) t WHERE {LATE}",
    f"SELECT * FROM (SELECT d, LAG(k) OVER (ORDER BY d) earlier FROM {DAILY}) t WHERE {LATE}",
    f"SELECT * FROM (SELECT d, RANK() OVER (ORDER BY k) place FROM {DAILY}) t WHERE {LATE}",
    f"SELECT * FROM (SELECT d, k FROM {DAILY} ORDER BY d LIMIT 7) t WHERE {LATE}",
]
# What StarRocks makes of these depends on how far it can push the condition down.
ON_STARROCKS = [
    "SELECT COUNT(*) FROM (SELECT n / 100 share FROM facts) t WHERE share = 0.07",
    "SELECT n / 100 share, COUNT(*) FROM facts GROUP BY 1 HAVING share = 0.07",
    "WITH t (due, s, n) AS (SELECT MONTHS_ADD(d, 1), REVERSE(s), COUNT(*) FROM facts GROUP BY 1, 2)"
    " SELECT * FROM t WHERE due = '2021-02-28'",
    f"SELECT a.d FROM {DAILY} JOIN (SELECT d, CAST(d + INTERVAL 1 MONTH AS DATE) due FROM facts"
    " GROUP BY 1) a ON daily.d = a.due WHERE daily.d <= '2022-02-28'",
    f"SELECT a.x FROM {DAILY} JOIN (SELECT CAST(n AS DOUBLE) + 0.1 x FROM facts GROUP BY 1) a"
    " ON daily.k = a.x WHERE daily.k > 1.3",
    *where("DATE_FORMAT(t, '%Y-%m-%d') > '9999-12-31'"),
    "SELECT MONTHS_ADD(due, 1), COUNT(*) FROM (SELECT MONTHS_ADD(d, 1) due FROM facts) t"
    " GROUP BY 1",
]


@pytest.fixture(scope="module")
def connections(module_sandbox):
    box = module_sandbox
    box.execute(f"CREATE TABLE facts ({', '.join(map(' '.join, COLUMNS.items()))})")
    box.execute(f"INSERT INTO facts VALUES ({'), ('.join(ROWS.strip().splitlines())})")
    box.execute("CREATE TABLE shops (shop_id BIGINT, city VARCHAR(9))")
    box.execute("INSERT INTO shops VALUES (1, 'Oslo'), (2, 'Rome'), (3, 'Oslo')")
    box.partition_by("facts")
    box.partition_by("shops")
    box.define_models(MODELS)
    turnout = box.start_turnout({"split": {"max_rows": 100}})
    with box.connect(turnout) as client, box.connect() as direct:
        yield client, direct


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        *(("kylin", sql) for sql in ON_KYLIN),
        *(("split", sql) for sql in SPLIT),
        *(("starrocks", sql) for sql in ON_STARROCKS),
    ],
    ids=lambda text: text[:200],
)
def test_the_answer_is_that_of_starrocks(connections, engine, sql):
    client, direct = connections
    actual, route = query(client, sql), last_route(client)
    assert_same_within_rounding(actual, query(direct, sql))
    assert route.engine == engine, route.detail
