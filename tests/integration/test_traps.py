"""Queries that Kylin answers wrongly and without complaint, and that turnout must get right.

Each test first asks the Kylin stand-in directly. The traps of holes, stale rows, snapshots,
repeated keys and sub-partitions are in test_freshness_*.py.
"""

from dataclasses import replace

import pytest

from engines.kylin_models import Index, Join, Model, Segment, yearly
from integration.clients import last_route, query
from integration.still import Still

# Kylin matches by table, so each trap has its own copy of these rows.
ROWS = """SELECT CAST(seq AS INT) id, DATE '1995-02-28' + INTERVAL seq * 2 DAY sold,
    CAST(seq MOD 4 AS INT) shop, CAST(seq MOD 3 AS INT) lot,
    CAST(ELT(seq MOD 5 + 1, 'web', 'store', 'a\\\\b', 'sum(3)') AS VARCHAR(9)) channel,
    CAST(IF(seq MOD 7, seq * 3, NULL) AS INT) amount,
    CAST(IF(seq < 300, seq, 2000000000) AS INT) units,
    CAST(9000.25 AS DECIMAL(6, 2)) price, CAST(900000000000000.125 AS DECIMAL(18, 3)) vast,
    4000000000000000000 + seq MOD 2 * 1024 nanos, seq * 1000000007 views,
    IF(seq MOD 9, seq MOD 50, NULL) grade, seq MOD 50 / 10 rate,
    IF(seq MOD 11, TIMESTAMP '2020-01-01 00:00:00' + INTERVAL seq / 8 SECOND, NULL) stamp
    FROM seq_0_to_499"""
COLUMNS = """id INT, sold DATE, shop INT, lot INT, channel VARCHAR(9), amount INT, units INT,
    price DECIMAL(6, 2) NOT NULL, vast DECIMAL(18, 3), nanos BIGINT NOT NULL,
    views BIGINT NOT NULL, grade TINYINT, rate DECIMAL(3, 2), stamp DATETIME(6)"""


def model(name, dimensions=("sold", "channel"), measures=("SUM(amount)",), **more):
    years = {"partition": "sold", "segments": yearly(1995, 1997)}
    return Model(name, name, [Index(dimensions)], measures, **(years | more))


def rival(of, **changes):
    """A model that Kylin prefers, by its cost."""
    return replace(of, name=f"{of.name}_rival", cost=1, **changes)


EXACT_AND_ESTIMATED = model("estimated", measures=["COUNT_DISTINCT(id) bitmap"])
MODELS = [
    model("joined", joins=[Join("shops", {"shop": "shop_id"})]),
    model("paired", ["tag"], joins=[Join("pairs", {"shop": "x", "lot": "y"})]),
    model("filtered", filter="channel = 'web'"),
    model("counted"),
    model("lettered"),
    model("sketched", measures=["COUNT_DISTINCT(id) hllc(10)", "PERCENTILE_APPROX(amount)"]),
    model("ranked", [], ["SUM(amount)", "TOP_N(amount, lot) topn(1,4)"]),
    replace(model("narrow"), indexes=[Index(["id", "sold"], table=True)]),
    replace(
        model("patchy", segments=[*yearly(1995, 1996), Segment("1997-01-01", "1998-01-01", [1])]),
        indexes=[Index(["sold"]), Index(["sold", "channel"])],
    ),
    model("shadowed"),
    rival(model("shadowed"), filter="amount > 500"),
    model("outgrown"),
    rival(model("outgrown"), segments=yearly(1995, 1995)),
    EXACT_AND_ESTIMATED,
    rival(EXACT_AND_ESTIMATED, measures=["COUNT_DISTINCT(id) hllc(10)"]),
    model(
        "wrapped",
        ["sold", "cc_twice"],
        ["SUM(cc_value)", "SUM(cc_wide)", "SUM(amount)"],
        computed={
            "cc_value": "units * amount",
            "cc_twice": "units + units",
            "cc_wide": "CAST(units AS BIGINT) * lot",
        },
    ),
    model("summed", ["channel"], ["SUM(vast)", "SUM(price)"]),
    model("averaged", ["channel"], ["SUM(nanos)", "SUM(views)"]),
    model("swapped", ["lot", "shop"]),
    replace(model("swapped", computed={"cc_cell": "lot * shop"}), name="swapped_computed"),
    model("stamped", ["nanos"]),
    model("listed", ["sold", "grade", "shop", "views", "rate"]),
    model("timed", ["id", "stamp"]),
    model("plain", ["sold", "channel", "shop", "units"], ["SUM(price)", "COUNT(price)"]),
]
WIDENING = {
    "match-partial-inner-join-model": "true",
    "replace-count-column-with-count-star": "true",
    "use-tableindex-answer-select-star.enabled": "true",
    "index-match-rules": "use-vacant-indexes",
}


@pytest.fixture(scope="module")
def traps(module_sandbox, bare_kylin):
    box, still = module_sandbox, Still(module_sandbox, bare_kylin)
    for table in {model.fact for model in MODELS}:
        box.execute(f"CREATE TABLE {table} ({COLUMNS}) {ROWS}")
    box.execute("UPDATE lettered SET channel = 'ﾃ' WHERE id < 50")
    box.execute("CREATE TABLE shops (shop_id INT) SELECT seq shop_id FROM seq_0_to_2")
    box.execute("CREATE TABLE pairs (x INT, y INT, tag VARCHAR(9))")
    box.execute("INSERT INTO pairs VALUES (1, 2, 'up'), (2, 1, 'down')")
    bare_kylin.set_overrides({f"kylin.query.{k}": v for k, v in WIDENING.items()}, box.name)
    still.define(*MODELS)
    with still.serve():
        yield still


def assert_saved(traps, sql, reason):
    assert traps.kylin_is_wrong(sql)
    return traps.assert_missed(sql, reason)


def test_an_inner_join_that_is_left_out(traps):
    assert_saved(traps, "SELECT SUM(amount) FROM {db}.joined", "join_mismatch")
    traps.assert_on_kylin("SELECT SUM(amount) FROM {db}.joined JOIN {db}.shops ON shop = shop_id")


def test_keys_that_are_paired_otherwise(traps):
    sql = "SELECT tag, SUM(amount) FROM {db}.paired JOIN {db}.pairs ON %s GROUP BY tag"
    assert_saved(traps, sql % "shop = y AND lot = x", "join_mismatch")
    traps.assert_on_kylin(sql % "y = lot AND shop = x")


def test_a_model_with_a_filter(traps):
    assert traps.kylin_is_wrong("SELECT SUM(amount) FROM {db}.filtered")
    traps.assert_missed("SELECT SUM(amount) FROM {db}.filtered", "model_filtered")


def test_a_count_that_includes_nulls(traps):
    assert_saved(traps, "SELECT COUNT(amount) FROM {db}.counted", "approximate_measure")
    traps.assert_on_kylin("SELECT COUNT(*) FROM {db}.counted")


def test_an_estimate_for_an_exact_count(traps):
    assert_saved(traps, "SELECT COUNT(DISTINCT id) FROM {db}.sketched", "approximate_measure")


def test_top_n_forgets_keys(traps):
    sql = "SELECT lot, SUM(amount) FROM {db}.ranked GROUP BY lot ORDER BY SUM(amount) DESC LIMIT 1"
    assert traps.kylin_is_wrong(sql)
    assert traps.route(sql).engine == "starrocks"


def test_a_table_index_that_lacks_a_column(traps):
    assert_saved(traps, "SELECT id, amount FROM {db}.narrow WHERE id < 9", "missing_dimension")
    traps.assert_on_kylin("SELECT id, sold FROM {db}.narrow WHERE id < 9")


def test_segments_without_the_index_are_skipped(traps):
    sql = "SELECT channel, SUM(amount) FROM {db}.patchy GROUP BY channel"
    assert traps.kylin_is_wrong(sql)
    assert traps.route(sql).engine != "kylin"


@pytest.mark.parametrize(
    ("table", "aggregate"),
    [("shadowed", "SUM(amount)"), ("outgrown", "SUM(amount)"), ("estimated", "COUNT(DISTINCT id)")],
    ids=["filtered", "incomplete", "approximate"],
)
def test_a_cheaper_model_that_is_wrong(traps, table, aggregate):
    sql = f"SELECT {aggregate} FROM {{db}}.{table}"
    assert traps.kylin_is_wrong(sql)
    traps.assert_on_kylin(sql, table)

    # With the good model gone, the hint no longer helps, and only the reply shows the change.
    traps.kylin.set_online(table, False, traps.name)
    traps.assert_missed(sql, "kylin_unsafe_index")


def test_a_computed_column_that_wraps_round(traps):
    product = "SELECT SUM(units * amount) FROM {db}.wrapped"
    assert "CC_VALUE" in assert_saved(traps, product, "unsupported_type").detail
    assert_saved(traps, "SELECT MAX(units + units) FROM {db}.wrapped", "unsupported_type")
    traps.assert_on_kylin(f"{product} WHERE sold < DATE '1996-01-01'")
    traps.assert_on_kylin("SELECT SUM(units * lot), SUM(amount) FROM {db}.wrapped")


def test_a_sum_that_outgrows_its_decimal(traps):
    assert_saved(traps, "SELECT SUM(vast) FROM {db}.summed", "unsupported_type")
    traps.assert_on_kylin("SELECT SUM(price) FROM {db}.summed")


@pytest.mark.parametrize(
    "total", ["AVG({})", "SUM(CAST({} AS DOUBLE))", "AVG(IF(channel = 'web', {}, NULL))"]
)
def test_a_sum_of_bigints_wraps_round_and_their_average_does_not(traps, total):
    sql = f"SELECT {total} FROM {{{{db}}}}.averaged"
    assert traps.route(sql.format("nanos")).engine == "starrocks"
    traps.assert_on_kylin(sql.format("views"))


def test_the_average_of_a_dimension_is_added_up_in_doubles(traps):
    traps.assert_on_kylin("SELECT AVG(nanos) > 3e18 FROM {db}.stamped")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT shop / 2 FROM {db}.plain GROUP BY shop",
        "SELECT MAX(units) * 3 FROM {db}.plain",
        "SELECT 1000 / SUM(4) FROM {db}.plain",
        "SELECT SUM(2) FROM {db}.plain WHERE shop = 9",
        "SELECT AVG(price) FROM {db}.plain",
        "SELECT DISTINCT CAST(TIMESTAMPADD(MONTH, 1, sold) AS DATE) FROM {db}.plain"
        " WHERE sold < DATE '1995-03-09'",
        "SELECT DISTINCT DAYOFMONTH(sold), WEEK(sold) FROM {db}.plain"
        " WHERE sold < DATE '1995-05-01'",
    ],
    ids=[
        "integer division",
        "32-bit product",
        "rewritten SUM of a constant",
        "SUM of a constant over no rows",
        "AVG that overflows",
        "end of the month",
        "week number",
    ],
)
def test_kylins_own_meaning_is_translated_away(traps, sql):
    assert traps.kylin_is_wrong(sql)
    traps.assert_on_kylin(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM {db}.plain WHERE channel = 'sum(3)'",
        "SELECT SUM(price) FROM {db}.plain WHERE shop = 1 AND shop = 2",
        "SELECT DISTINCT SUBSTRING(channel, 0, 2) FROM {db}.plain",
    ],
    ids=["rewritten string", "NULL spelled out", "position 0"],
)
def test_what_cannot_be_translated_stays_off_kylin(traps, sql):
    assert traps.kylin_is_wrong(sql)
    assert traps.route(sql).engine != "kylin"


def test_bounds_that_utf16_sorts_otherwise(traps):
    count = "SELECT COUNT(*) FROM {db}.lettered WHERE channel"
    for condition in "NOT BETWEEN 'ｚ' AND '😀'", "NOT IN ('ｚ', 'ﾃ', '😀')":
        assert_saved(traps, f"{count} {condition}", "unsupported_type")
    for condition in "NOT BETWEEN 'z' AND '😀'", "NOT IN ('ｚ', 'ﾃ', 'web')", "< '😀'":
        traps.assert_on_kylin(f"{count} {condition}")


def test_a_bound_that_is_rounded_to_a_second(traps):
    within = "stamp BETWEEN {0} '2020-01-01 00:00:01' AND {0} '2020-01-01 00:00:02.25'"
    sql = "SELECT DISTINCT id, CASE WHEN %s THEN 1 ELSE 0 END FROM {db}.timed"
    assert traps.kylin_is_wrong(sql % within.format(""), sql % within.format("TIMESTAMP"))
    traps.assert_on_kylin(sql % within.format(""))


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">="])
@pytest.mark.parametrize(
    "seconds", ["02.25", "02.250001", "02.249999", "02.999", "02.999999", "10.1"]
)
def test_bounds_within_a_second(traps, operator, seconds):
    bound = f"stamp {operator} '2020-01-01 00:00:{seconds}'"
    for condition in bound, f"stamp >= '2020-01-01 00:00:01' AND {bound}", f"NOT ({bound})":
        traps.assert_on_kylin(f"SELECT COUNT(*) FROM timed WHERE {condition}")
        traps.assert_on_kylin(f"SELECT {condition}, COUNT(*) FROM timed GROUP BY 1")


def test_a_listed_integer_that_is_too_large_for_the_decimal(traps):
    sql = "SELECT COUNT(*) FROM {db}.listed WHERE rate NOT IN (10, 2)"
    assert traps.kylin_is_wrong(sql)
    traps.assert_on_kylin(sql)


@pytest.mark.parametrize(
    "value",
    [
        *("grade", "shop", "views", "rate", "ABS(grade)", "grade + grade", "grade MOD 7", "-rate"),
        *("COALESCE(grade, 0)", "IF(shop = 1, grade, 3)", "ROUND(rate, 1)", "rate * shop"),
        *("DAYOFMONTH(sold)", "FLOOR(rate)", "CAST(rate AS DOUBLE)", "MAX(grade)", "MAX(rate)"),
    ],
)
def test_lists_of_numbers_of_any_type(traps, value):
    """2**8, 2**16 and 2**32 more than 1 would wrap round to 1."""
    clause = "HAVING" if value.startswith("MAX") else "WHERE"
    sql = "SELECT sold, COUNT(*) FROM {db}.listed %s GROUP BY sold %s"
    for items in [
        *("257, 2", "65537, 2", "4294967297, 2", "-255, -65535, 2", "10, 1000, 2"),
        *("1.5, 3", "1.0, 2.00"),
        *("0.101, 1.4", "1.5, 4294967297", "1.5, 2.5, 257, 65537", "2, 999999999999999999"),
    ]:
        for operator in "IN", "NOT IN":
            condition = f"{clause} {value} {operator} ({items})"
            traps.assert_on_kylin(sql % ((condition, "") if clause == "WHERE" else ("", condition)))


def test_a_key_that_another_model_computes(traps):
    sql = "SELECT lot * shop, SUM(amount) FROM {db}.swapped GROUP BY lot * shop"
    assert traps.kylin_is_wrong(sql)
    traps.assert_on_kylin(sql)


def test_a_server_that_cuts_results_short(traps):
    sql = "SELECT sold, COUNT(*) FROM {db}.plain GROUP BY sold"
    traps.kylin.set_server_settings({"kylin.query.max-result-rows": "100"})
    try:
        assert traps.kylin_is_wrong(sql)
        traps.assert_on_kylin(sql)
    finally:
        traps.kylin.set_server_settings({"kylin.query.max-result-rows": None})


def test_signed_is_32_bits_wide(traps):
    """StarRocks gives NULL past that; its stand-in does not, so only the route can be checked."""
    query(traps.client, "SELECT CAST(SUM(units) AS SIGNED) IS NULL FROM plain")
    assert last_route(traps.client).engine != "kylin"
    traps.assert_on_kylin("SELECT CAST(MAX(units) AS SIGNED) FROM plain")
