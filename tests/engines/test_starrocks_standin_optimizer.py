"""The StarRocks stand-in answers as the real optimiser plans, not as the text reads."""

import pytest

from integration.harness import connect, error_of, query

DAYS = ["2024-01-10", "2024-01-20", "2024-01-29", "2024-01-31", "2024-02-29"]


@pytest.fixture(scope="module")
def days(mariadb):
    """Row i has the day DAYS[i], at ten o'clock in `ts`."""
    rows = [f"({i}, '{day}', '{day} 10:00:00', {7 + i}, 0.2, 7)" for i, day in enumerate(DAYS)]
    mariadb.execute("CREATE DATABASE planned")
    mariadb.execute(
        "CREATE TABLE planned.t (i INT, d DATE, ts DATETIME, n INT, x DOUBLE, m DECIMAL(12, 2))"
    )
    mariadb.execute(f"INSERT INTO planned.t VALUES {', '.join(rows)}")
    yield "planned"
    mariadb.execute("DROP DATABASE planned")


@pytest.fixture
def admin(starrocks, days):
    with connect(starrocks, "admin", database=days) as connection:
        yield connection


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("d = '2024-01-10 10:00:00'", "0"),
        ("'2024-01-20 10:00:00' > d", "0"),
        ("d < DATETIME '2024-01-20 10:00:00'", "01"),
        ("d < concat('2024-01-20', ' 10:00:00')", "01"),
        ("d BETWEEN DATETIME '2024-01-10 10:00:00' AND '2024-01-20' AND i < 9", "01"),
        ("d NOT BETWEEN hours_add('2024-01-10', 1) AND '2024-01-31'", "4"),
        ("d BETWEEN ts AND ts", "01234"),
        ("date(ts) IN ('2024-01-10 10:00:00', DATETIME '2024-01-20 01:00:00')", "01"),
        ("ts BETWEEN '2024-01-10 11:00:00' AND '2024-01-20 10:00:00'", "1"),
        ("CASE d WHEN '2024-01-10 00:00:00' THEN 1 WHEN '2024-01-20' THEN 1 END = 1", "1"),
        ("date_add(d, INTERVAL 1 MONTH) = '2024-02-29'", "2"),
        ("d + INTERVAL 1 MONTH >= '2024-03-31'", "4"),
        ("months_add(d, 1) IN ('2024-02-29')", "2"),
        ("months_add(d, 1) IN ('2024-02-29', '2020-01-01')", "23"),
        ("add_months(d, 1) = '2024-02-29'", "23"),
        ("date(months_add(d, 1)) = '2024-02-29'", "23"),
        ("CAST(months_add(ts, 1) AS DATE) > '2024-03-30'", "4"),
        ("timestampadd(MONTH, 1, d) BETWEEN '2024-03-31' AND '2024-04-30'", "4"),
        ("years_add(d, 1) = '2025-02-28'", ""),
        ("day(d + INTERVAL 1 MONTH + INTERVAL 1 MONTH) = 31", "3"),
        ("day(months_sub(date_add(d, INTERVAL 1 MONTH), 1)) = 31", "3"),
        ("n / 100 = 0.07", ""),
        ("n / 100 >= 0.07", "1234"),
        ("n / -2 > -4", "0"),
        ("n / 0 > 1", "01234"),
        ("m / 100 = 0.07", "01234"),
        ("x + 0.1 > 0.3 AND 0.5 - x = 0.3", "01234"),
        ("x + 0.1 = 0.30000000000000004", ""),
    ],
)
def test_predicates(admin, condition, kept):
    for sql in (
        f"SELECT i FROM t WHERE {condition} ORDER BY i",
        f"SELECT i FROM (SELECT i, CASE WHEN {condition} THEN 1 END k FROM t) s WHERE k ORDER BY i",
    ):
        assert b"".join(row[0] for row in query(admin, sql).rows).decode() == kept


def test_a_derived_column_has_the_type_of_its_expression(admin):
    sql = "SELECT COUNT(*) FROM (SELECT date(ts) ts FROM t {}) s {}"
    late = "WHERE ts >= '2024-01-10 11:00:00'"
    assert query(admin, sql.format(late, "")).value == "4"
    assert query(admin, sql.format("", late)).value == "5"


def test_extremes_of_dates_are_numbers(admin):
    sql = "SELECT GREATEST(d, DATE '2024-01-15'), GREATEST(d, ts), LEAST(ts, ts) FROM t WHERE i = 0"
    result = query(admin, sql)
    assert list(result.rows[0]) == [b"20240115", b"20240110100000", b"2024-01-10 10:00:00"]
    assert [column.type for column in result.columns] == [3, 8, 12]


def test_there_is_no_weekday(admin):
    assert error_of(admin, "SELECT WEEKDAY(d) FROM t")[0] == 1064


@pytest.mark.parametrize(
    ("sql", "types"),
    [
        ("SELECT * FROM (SELECT SUM(i) a, SUM(i * 0.5) b FROM t) s", [8, 246]),
        ("SELECT s.*, a + 1 c FROM (SELECT SUM(i) a FROM t WHERE i > 0.5) s", [8, 8]),
        ("SELECT (SELECT SUM(i) FROM t WHERE i > 0.5), (SELECT SUM(ROUND(i)) FROM t)", [8, 246]),
        ("SELECT SUM((i = 0.5) + 0), SUM(SUM(IF(i > 0.5, 1, 0))) OVER () FROM t", [8, 8]),
        (
            "SELECT SUM(k) FROM (SELECT i k FROM t) a, (SELECT k j FROM (SELECT m k FROM t) b) c",
            [8],
        ),
        ("SELECT SUM(r) FROM (SELECT ROUND(i) + 1 r FROM t) s", [246]),
    ],
)
def test_a_sum_of_integers_is_an_integer_wherever_it_stands(admin, sql, types):
    assert [column.type for column in query(admin, sql).columns] == types


@pytest.mark.parametrize(
    "window",
    [
        "LEAD(a.i) OVER (ORDER BY a.i)",
        "SUM(a.i) OVER (ORDER BY a.i ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)",
    ],
)
def test_the_nulls_of_a_window_are_sorted_as_asked(admin, window):
    sql = f"SELECT {window} w, COUNT(DISTINCT b.n) FROM t a JOIN t b ON a.i = b.i GROUP BY a.i, b.d"
    for order, values in (("DESC NULLS FIRST", [None, *"4321"]), ("NULLS LAST", [*"1234", None])):
        assert [row[0] for row in query(admin, f"{sql} ORDER BY w {order}").text] == values
