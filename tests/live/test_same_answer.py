"""turnout's answers against StarRocks' own, for the statements of BI tools."""

import re
from collections import Counter

import pytest

from integration.harness import assert_same_answer, last_route, query, wait_until_routed
from integration.plain_optimizer import plain_optimizer  # noqa: F401
from integration.rounding import assert_same_within_rounding
from integration.test_bi_tools import CASES
from integration.test_routing_cases import ends_in_order

BUILT = "seen >= '1995-01-01' AND seen < '1996-01-01'"


def test_cells_come_back_as_starrocks_spells_them(client, direct):
    sql = f"SELECT id, seen, moment, label, SUM(price) FROM cells WHERE {BUILT} GROUP BY 1, 2, 3, 4"
    wait_until_routed(client, sql)
    assert assert_same_answer(client, direct, sql).engine == "kylin"


def test_unbuilt_rows_are_counted(client, direct):
    assert assert_same_answer(client, direct, "SELECT COUNT(*) FROM cells").engine != "kylin"


@pytest.mark.usefixtures("plain_optimizer")
def test_bi_tools_get_starrocks_answers_and_mostly_from_kylin(request, client, direct, sample):
    engines, wrong = Counter(), []
    # test_bi_tools.py puts all of them to the stand-ins.
    for label, name, text in CASES[:: 1 if request.config.getoption("--live") else 6]:
        sql = re.sub(r"\bssb\b", sample.name, text)
        actual, route = query(client, sql), last_route(client)
        try:
            assert_same_within_rounding(actual, query(direct, sql), ends_in_order(sql))
        except AssertionError as error:
            wrong.append(f"{name}: {route}\n{error}")
        if label == "kylin":
            engines[route.engine, route.reason] += 1
    if wrong:
        pytest.fail("\n\n".join(wrong))
    assert engines["kylin", "covered"] >= 0.8 * engines.total(), engines


def test_a_write_is_seen_at_once(client, direct):
    sql = f"SELECT SUM(price) FROM cells WHERE {BUILT}"
    wait_until_routed(client, sql)
    query(client, "INSERT INTO cells VALUES (5, '1995-03-01', NULL, 1, 'late')")
    assert assert_same_answer(client, direct, sql).engine != "kylin"
