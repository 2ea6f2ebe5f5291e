"""Every translated function against StarRocks' answer, on NULL, negatives and calendar edges.

Each expression runs twice: over columns, where Kylin computes it, and over each row's values as
literals, where turnout folds it.
"""

import re
from pathlib import Path

import pytest

from engines.kylin_models import Index, Model
from integration.clients import last_route, query
from integration.rounding import assert_same_within_rounding

pytestmark = pytest.mark.live

ROOT = Path(__file__).parents[2]
COLUMNS = {"d": "DATE", "t": "DATETIME", "n": "INT", "m": "DECIMAL(9,2)", "s": "VARCHAR(20)"}
ROWS = [
    (None, None, None, None, None),
    ("1999-12-31", "1999-12-31 23:59:59", -7, "-2.55", "null"),
    ("2000-01-01", "2000-01-01 00:00:00", 0, "0.00", ""),
    ("2000-02-29", "2000-02-29 12:30:45", 7, "2.45", "O'Hare"),
    ("2005-01-01", "2005-01-02 01:02:03", -1, "-0.01", " padded"),
    ("2008-12-29", "2008-12-31 23:00:00", 2147483647, "9999999.99", "100%"),
    ("2023-01-01", "2023-01-31 09:59:00", -2147483647, "-9999999.99", "a_b"),
    ("2023-02-28", "2023-03-31 00:00:01", 12, "1.50", "Größe 😀"),
    ("2024-08-31", "2024-12-31 18:05:00", 5, "-1.50", "A"),
    ("1969-12-31", "1969-12-31 23:59:59", 3, "0.05", "a"),
    ("1900-03-01", "1900-02-28 10:00:00", 100, "7.50", "b"),
]
# Some functions are translated only where the column is known to lie in these years.
MODERN = "d BETWEEN '1971-01-01' AND '2037-01-01' AND t BETWEEN '1971-01-01' AND '2037-01-01'"

FUNCTIONS = {
    "and": "{n} > 0 AND {m} > 1",
    "or": "{n} > 0 OR {m} < -1 OR NULL",
    "not": "NOT ({n} > 0 AND {s} = 'A'), !{n}",
    "=": "{n} = 7, {m} = 1.5, {s} = 'a', {d} = '2000-02-29', YEAR({t}) = 2000",
    "<>": "{n} <> 7, {n} != {m}, DATE({t}) <> '2000-02-29'",
    "<": "{n} < 0.5, {s} < 'a', {d} < TIMESTAMP('2000-01-01 00:00:01')",
    "<=": "{n} <= '5', {d} <= '1999-12-31 23:59:59', {t} <= '1999-12-31 23:59:59.999999'",
    ">": "{m} > {n}, DATE_FORMAT({d}, '%Y-%m') > '2000-01'",
    ">=": "7 >= {n}, date_trunc('month', {t}) >= '2000-01-15'",
    "<=>": "{n} <=> 7, {s} <=> NULL, {n} <=> {m}",
    "is null": "{d} IS NULL, {s} IS NOT NULL, 1 / {n} IS NULL, 1 % {n} IS NULL, 1.0 / {m} IS NULL",
    "isnull": "isnull({n})",
    "in": "{n} IN (7, -7), {n} NOT IN (7, NULL), YEAR({d}) IN (1900, 2023), {n} IN (0, 2.5),"
    " {n} NOT IN (12.0, 4294967299), MONTH({d}) IN (258, 1), {m} IN (2.449, 0, 1e9)",
    "between": "{m} BETWEEN -1.5 AND 1.5, {d} NOT BETWEEN '1999-12-31 10:00:00' AND '2005-01-01'",
    "like": r"{s} LIKE '%\%', {s} LIKE 'a\_b', {s} NOT LIKE '_', {s} LIKE 'Gr__e _'",
    "case": "CASE WHEN {n} > 0 THEN {m} WHEN {n} < 0 THEN {n} END",
    "case =": "CASE {s} WHEN 'a' THEN 'short' WHEN 'A' THEN 'much longer' ELSE {s} END",
    "if": "IF({n} <> 0, {d}, DATE '2001-01-01'), IF({n}, {s}, 'x')",
    "coalesce": "COALESCE({n}, {m}, -1)",
    "ifnull": "IFNULL({s}, 'none')",
    "nullif": "NULLIF({n}, 7), NULLIF({s}, '')",
    "greatest": "GREATEST({n}, {m}, 1)",
    "least": "LEAST({t}, TIMESTAMP('2000-01-01 10:00:00')), LEAST({s}, 'b')",
    "cast": "CAST({m} AS DECIMAL(12,1)), CAST({n} AS DOUBLE), CAST({n} AS CHAR), CAST({t} AS DATE),"
    " CAST({d} AS DATETIME), CAST({d} AS CHAR), CAST({n} AS SIGNED)",
    "+": "{n} + {n}, {m} + 0.125, +{n}",
    "-": "{n} - 2, -{m}, {m} - {n}",
    "*": "{n} * {n}, {m} * {m}, {n} * 1.5",
    "/": "{n} / 8, 10 / {n}, {m} / 3, {m} / {m}, {n} / 3.0, {m} / -0.007, {m} / {n},"
    " {m} / 1234567, {m} / 123456789012.3, FLOOR({n} / 1000.0)",
    "div": "{n} DIV 2, 100 DIV {n}, {n} * {n} DIV 3",
    "mod": "{n} % 5, MOD(100, {n}), {n} MOD -5",
    "abs": "ABS({n}), ABS({m})",
    "sign": "SIGN({n}), SIGN({m})",
    "floor": "FLOOR({m}), FLOOR({n} / 2), FLOOR((MONTH({d}) - 1) / 3)",
    "ceil": "CEIL({m})",
    "ceiling": "CEILING({n} / 4)",
    "round": "ROUND({m}), ROUND({m}, 1), ROUND({m}, 3), ROUND({n} / 8, 2), ROUND({m}, 4) / 7",
    "concat": "CONCAT({s}, '-', {n}, {d})",
    "substring": "SUBSTRING({s}, 2, 3)",
    "substr": "SUBSTR({s}, 5)",
    "left": "LEFT({s}, 3)",
    "char_length": "CHAR_LENGTH({s})",
    "character_length": "CHARACTER_LENGTH({n})",
    "replace": "REPLACE({s}, 'a', 'xy'), REPLACE({s}, '', 'x')",
    "trim": "TRIM({s})",
    "ltrim": "LTRIM({s})",
    "rtrim": "RTRIM(CONCAT({s}, '  '))",
    "right": "RIGHT({s}, 3), RIGHT({n}, 1)",
    "concat_ws": "CONCAT_WS('😀 ', {s}, {n}, NULL, {d}), CONCAT_WS('', {s}, {s})",
    "lpad": "LPAD({s}, 5, 'é'), LPAD({n}, 3, '0'), LPAD(MONTH({d}), 2, 0)",
    "locate": "LOCATE('e', {s}), LOCATE('😀', {s})",
    "instr": "INSTR({s}, '_'), INSTR({n}, '7')",
    "length": "LENGTH({s}) > 0, 0 = LENGTH({s}), LENGTH({n}), LENGTH('Größe 😀')",
    "lower": "LOWER(LEFT({s}, 2)) = 'gr', LOWER(LEFT({s}, 2)) LIKE LOWER('O%')",
    "lcase": "LCASE(LEFT({s}, 1)) IN ('a', 'G', NULL), INSTR(LCASE(LEFT({s}, 2)), 'gr')",
    "upper": "UPPER(LEFT({s}, 2)) <> 'NU', 'A' <=> UPPER(LEFT({s}, 2))",
    "ucase": "CASE UCASE(LEFT({s}, 1)) WHEN 'A' THEN 1 WHEN 'b' THEN 2 END",
    "date": "DATE({t}), DATE({d})",
    "to_date": "to_date({t})",
    "timestamp": "TIMESTAMP({d})",
    "year": "YEAR({d}), EXTRACT(YEAR FROM {t})",
    "quarter": "QUARTER({d})",
    "month": "MONTH({t})",
    "day": "DAY({d})",
    "dayofmonth": "DAYOFMONTH({t})",
    "dayofweek": "DAYOFWEEK({d})",
    "dayofyear": "DAYOFYEAR({d})",
    "hour": "HOUR({t}), HOUR({d})",
    "minute": "MINUTE({t})",
    "second": "SECOND({t})",
    "weekofyear": "WEEKOFYEAR({d})",
    "week_iso": "week_iso({t})",
    "week": "WEEK({t}), " + ", ".join(f"WEEK({{d}}, {mode})" for mode in range(8)),
    "yearweek": "YEARWEEK({t}), " + ", ".join(f"YEARWEEK({{d}}, {mode})" for mode in range(8)),
    "dayofweek_iso": "dayofweek_iso({d})",
    "monthname": "MONTHNAME({d})",
    "dayname": "DAYNAME({t})",
    "date_trunc": ", ".join(
        f"date_trunc('{unit}', {{{column}}})"
        for unit in ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
        for column in ("dt" if unit[:2] not in ("ho", "mi", "se") else "t")
    ),
    "date_add": "DATE_ADD({d}, INTERVAL 1 MONTH), {d} + INTERVAL '-1' YEAR,"
    " INTERVAL 2 WEEK + {d}, DATE({t} + INTERVAL 1 QUARTER)",
    "adddate": "ADDDATE({d}, 1), ADDDATE({d}, INTERVAL 48 HOUR)",
    "date_sub": "DATE_SUB({d}, INTERVAL {n} % 40 DAY), {d} - INTERVAL 6 MONTH",
    "subdate": "SUBDATE({d}, -1)",
    **{
        f"{unit}s_{sign}": f"{unit}s_{sign}({{d}}, {{n}} % 13)"
        for unit in ("day", "week", "month", "quarter", "year")
        for sign in ("add", "sub")
    },
    "timestampadd": "TIMESTAMPADD(MONTH, 1, {d})",
    "last_day": "LAST_DAY({d}), LAST_DAY({t})",
    "makedate": "MAKEDATE(YEAR({d}), 60), MAKEDATE(2024, 365)",
    "datediff": "DATEDIFF({t}, {d}), DATEDIFF('2000-03-01', {t})",
    "timestampdiff": "TIMESTAMPDIFF(DAY, {d}, '2000-03-01'), TIMESTAMPDIFF(WEEK, DATE({t}), {d})",
    "to_days": "TO_DAYS({t})",
    "from_days": "FROM_DAYS(TO_DAYS({d}) - 1)",
    "date_format": "DATE_FORMAT({t}, '%Y%m%dT%H:%i:%s'), DATE_FORMAT({d}, '%y %c/%e %j %T'),"
    " DATE_FORMAT({t}, '%a %W %b%M %m%m %k'), DATE_FORMAT({d}, 'Q''%d'),"
    " DATE_FORMAT({d}, '%x-W%v %X%V %U %u')",
    "str_to_date": "STR_TO_DATE(DATE_FORMAT({t}, '%d.%m.%Y %H'), '%d.%m.%Y %H')",
    "str2date": "str2date(DATE_FORMAT({d}, '%Y%m15'), '%Y%m%d')",
    "unix_timestamp": "UNIX_TIMESTAMP({d}), UNIX_TIMESTAMP({t})",
    "from_unixtime": "{t} < FROM_UNIXTIME(946684800), FROM_UNIXTIME(951782400, '%Y-%m-%d')",
    "convert_tz": "{t} >= CONVERT_TZ('2000-01-01 08:00:00', '+08:00', 'Europe/London')",
    "@@time_zone": "{t} >= CONVERT_TZ('2000-01-01 08:00:00', '+08:00', @@session.time_zone)",
    "now": "{t} < NOW() - INTERVAL 1 HOUR, {t} < NOW(6), {d} < NOW(3)",
    "current_timestamp": "{t} > CURRENT_TIMESTAMP",
    "curdate": "{d} < CURDATE()",
    "current_date": "{d} >= CURRENT_DATE - INTERVAL 500 YEAR + INTERVAL 499 YEAR",
}

GRAINS = {
    "superset hour": "DATE_ADD(DATE({t}), INTERVAL HOUR({t}) HOUR),"
    " DATE_ADD(DATE({d}), INTERVAL HOUR({d}) HOUR)",
    "superset minute": "DATE_ADD(DATE({t}), INTERVAL (HOUR({t})*60 + MINUTE({t})) MINUTE)",
    "superset second": "DATE_ADD(DATE({t}),"
    " INTERVAL (HOUR({t})*60*60 + MINUTE({t})*60 + SECOND({t})) SECOND)",
    "superset week": "DATE(DATE_SUB({t}, INTERVAL DAYOFWEEK({t}) - 1 DAY)),"
    " DATE(DATE_SUB({t}, INTERVAL DAYOFWEEK(DATE_SUB({t}, INTERVAL 1 DAY)) - 1 DAY))",
    "superset month": "DATE(DATE_SUB({t}, INTERVAL DAYOFMONTH({t}) - 1 DAY))",
    "superset quarter": "MAKEDATE(YEAR({t}), 1) + INTERVAL QUARTER({t}) QUARTER"
    " - INTERVAL 1 QUARTER",
    "superset year": "DATE(DATE_SUB({d}, INTERVAL DAYOFYEAR({d}) - 1 DAY))",
    "metabase minute": "STR_TO_DATE(DATE_FORMAT({t}, '%Y-%m-%d %H:%i'), '%Y-%m-%d %H:%i')",
    "metabase month": "STR_TO_DATE(CONCAT(DATE_FORMAT({t}, '%Y-%m'), '-01'), '%Y-%m-%d')",
    "metabase modern quarter": "STR_TO_DATE(CONCAT(YEAR({t}), '-', ((QUARTER({t}) * 3) - 2),"
    " '-01'), '%Y-%m-%d')",
    "metabase modern week": "STR_TO_DATE(CONCAT(YEARWEEK({t}), ' Sunday'), '%X%V %W'),"
    " STR_TO_DATE(CONCAT(YEARWEEK({d}, 3), ' Friday'), '%x%v %W')",
    "looker modern quarter": "DATE(CONCAT(YEAR({d}), '-', LPAD(QUARTER({d}) * 3 - 2, 2, '0'),"
    " '-01')), CONVERT_TZ(TIMESTAMP({d}), 'UTC', '+00:00')",
    "grafana modern": "UNIX_TIMESTAMP({t}) DIV 300 * 300, FLOOR(UNIX_TIMESTAMP({t}) / 60) * 60,"
    " CAST(CAST(UNIX_TIMESTAMP({d}) / (86400) AS SIGNED) * 86400 AS SIGNED)",
    "tableau year": "ADDDATE(DATE_FORMAT({d}, '%Y-01-01 00:00:00'), INTERVAL 0 SECOND)",
    "tableau quarter": "ADDDATE(CONCAT(DATE_FORMAT({t}, '%Y-'), (3*(QUARTER({t})-1)+1),"
    " '-01 00:00:00'), INTERVAL 0 SECOND)",
    "tableau week": "FROM_DAYS(TO_DAYS({t}) - (DAYOFWEEK({t}) - 1))",
    "tableau hour": "ADDDATE(DATE_FORMAT({t}, '%Y-%m-%d %H:00:00'), INTERVAL 0 SECOND)",
    "looker week": "DATE_FORMAT(DATE(DATE_ADD({t},"
    " INTERVAL (0 - MOD((DAYOFWEEK({t}) - 1) - 1 + 7, 7)) day)), '%Y-%m-%d')",
    "looker quarter": "DATE_FORMAT(DATE_ADD(TIMESTAMP(DATE_FORMAT({t}, '%Y-%m-01')),"
    " INTERVAL -1 * MOD(EXTRACT(MONTH FROM {t}) - 1, 3) month), '%Y-%m')",
    "power bi": "{{fn YEAR({d})}} * 100 + {{fn MONTH({d})}},"
    " TIMESTAMPADD(DAY, 1 - DAYOFMONTH({d}), {d})",
}

AGGREGATES = {
    "count": "COUNT(*), COUNT(n), COUNT(DISTINCT s), COUNT(DISTINCT YEAR(d)),"
    " COUNT(IF(n, s, NULL)), COUNT(1 / n), COALESCE(COUNT(*) / COUNT(n), -1)",
    "count_if": "count_if(n > 0)",
    "sum": "SUM(n), SUM(m), SUM(n * m), SUM(2), SUM(n > 0)",
    "avg": "AVG(n), AVG(m)",
    "min": "MIN(d), MIN(t), MIN(s), MIN(-n)",
    "max": "MAX(m), MAX(s), MAX(TIMESTAMP(d)), MAX(1)",
    "approx_count_distinct": "approx_count_distinct(n)",
    "ndv": "ndv(d)",
    "multi_distinct_count": "multi_distinct_count(s)",
}

# These need a sql_mode or an approximate measure, and are tested with those.
ELSEWHERE = {"||", "percentile_approx"}


@pytest.fixture(scope="module")
def connections(module_sandbox):
    box = module_sandbox
    columns = ", ".join(f"{name} {type}" for name, type in COLUMNS.items())
    box.execute(f"CREATE TABLE edges (id INT, {columns})")
    for number, row in enumerate(ROWS):
        box.execute("INSERT INTO edges VALUES (%s, %s, %s, %s, %s, %s)", (number, *row))
    box.partition_by("edges")
    box.define_models([Model("edges", "edges", [Index(["id", *COLUMNS])])])
    with box.connect(box.start_turnout()) as client, box.connect() as direct:
        yield client, direct


def assert_kylin_agrees(connections, sql):
    client, direct = connections
    actual = query(client, sql)
    route = last_route(client)
    assert route.engine == "kylin", f"{sql}\n{route.detail}"
    assert_same_within_rounding(actual, query(direct, sql))


def literals(row):
    def literal(value, type):
        if value is None:
            return "NULL"
        if type.startswith(("INT", "DECIMAL")):
            return f"({value})"
        text = "'" + value.replace("'", "''") + "'"
        return f"CAST({text} AS {type})" if type.startswith("DATE") else text

    return {name: literal(value, COLUMNS[name]) for name, value in zip(COLUMNS, row, strict=True)}


@pytest.mark.parametrize("name", [*FUNCTIONS, *GRAINS])
def test_scalar(connections, name):
    items = (FUNCTIONS | GRAINS)[name]
    modern = "modern" in name or name == "unix_timestamp"
    names = ", ".join(COLUMNS)
    over_columns = items.format(**{column: column for column in COLUMNS})
    where = f"WHERE {MODERN}" if modern else ""
    assert_kylin_agrees(
        connections, f"SELECT id, {over_columns} FROM edges {where} GROUP BY id, {names}"
    )
    rows = [row for row in ROWS if not modern or row[0] is None or row[0] > "1971"]
    folded = ", ".join(items.format(**literals(row)) for row in rows)
    assert_kylin_agrees(connections, f"SELECT COUNT(*), {folded} FROM edges")


@pytest.mark.parametrize("name", AGGREGATES)
@pytest.mark.parametrize("rest", ["", "GROUP BY id % 3", "WHERE id = 0", "WHERE id % 50 = 49"])
def test_aggregate(connections, name, rest):
    assert_kylin_agrees(connections, f"SELECT {AGGREGATES[name]} FROM edges {rest}")


def translated():
    source = "".join(path.read_text() for path in ROOT.glob("policy/planner/bind/functions_*.c"))
    return set(re.findall(r'^    \{"([^"]+)", \d+, \w+, ', source, re.MULTILINE))


def test_every_translated_function_has_a_case():
    assert translated() == {*FUNCTIONS, *AGGREGATES, *ELSEWHERE}


def test_the_manual_names_every_function_and_reason():
    functions = (ROOT / "docs/routing.md").read_text().lower()
    words = {name for name in translated() if name.isidentifier()}
    assert {name for name in words if not re.search(rf"\b{name}\b", functions)} == set()
    codes = re.findall(r'X\(\w+, "(\w+)"', (ROOT / "common/reason.h").read_text())
    assert re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/reasons.md").read_text(), re.M) == codes
