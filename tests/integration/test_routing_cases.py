"""SQL in the shapes that BI tools send, with model-labelled routes, on the demo's models."""

import json
import re
from pathlib import Path

import pymysql
import pytest

from integration.clients import error_of, explain_route, last_route, query
from integration.rounding import assert_same_within_rounding
from integration.turnout import Turnout, default_settings, merge

LINES = (Path(__file__).parents[1] / "cases" / "routing.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]

# Labelled `kylin`, but Kylin unescapes a backslash in a literal, or not, by a setting of its own,
# and rounds twice in dividing a decimal by a sum.
SPLITS = {"r011", "r055"}
SPLITTING = {"split": {"max_rows": 20000}}


@pytest.fixture(name="turnout", scope="module")
def turnout_fixture(tmp_path_factory, starrocks, kylin):
    settings = merge(default_settings(starrocks, kylin), SPLITTING)
    turnout = Turnout(tmp_path_factory.mktemp("turnout"), settings)
    turnout.start()
    yield turnout.wait_for_kylin()
    turnout.stop()


def ends_in_order(sql):
    """Whether the outermost query has an ORDER BY."""
    outermost, count = sql, 1
    while count:
        outermost, count = re.subn(r"\([^()]*\)", "", outermost)
    return "order by" in outermost.lower()


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['id']} {case['shape']}")
def test_answer_and_route(case, client, direct):
    sql = case["sql"]
    try:
        expected = query(direct, sql)
    except pymysql.MySQLError as refusal:
        assert error_of(client, sql) == refusal.args
        assert last_route(client).engine == "starrocks"
        return

    actual = query(client, sql)
    route = last_route(client)
    if "approx_count_distinct" in sql and route.engine == "kylin":
        # An estimate was asked for. A sketch of hllc(10) is documented to be within 9.75%.
        assert actual.columns == expected.columns
        exact = {mode: int(count) for mode, count in expected.rows}
        assert {mode: int(count) for mode, count in actual.rows} == pytest.approx(exact, rel=0.0975)
    else:
        assert_same_within_rounding(actual, expected, ends_in_order(sql))
    if case["id"] in SPLITS:
        assert route.engine == "split", route
    else:
        assert case["route"] in ("either", route.engine), route
    assert explain_route(client, sql).engine == route.engine
