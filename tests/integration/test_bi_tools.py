"""The statements of tests/cases/bi_tools.sql, over a small copy of the demo's data and models."""

import re
from pathlib import Path

import pytest

from engines.kylin_models import DEMO_MODELS
from integration.clients import last_route, query
from integration.plain_optimizer import plain_optimizer  # noqa: F401
from integration.rounding import assert_same_within_rounding
from integration.test_routing_cases import SPLITTING, ends_in_order

TEXT = (Path(__file__).parents[1] / "cases" / "bi_tools.sql").read_text()
CASES = re.findall(r"^-- (kylin|split|starrocks|either): ([^\n]+)\n(.+?);$", TEXT, re.M | re.S)

# An index holds the answer, but turnout has no translation.
MISSES = {"metabase/datetimeDiff in months", "analyst/all but the best"}


@pytest.fixture(scope="module")
def ask(module_sandbox, plain_optimizer):  # noqa: F811
    box = module_sandbox
    box.load_ssb(2000)
    for model in DEMO_MODELS:
        box.define_model(model)
    with box.connect(box.start_turnout(SPLITTING)) as client, box.connect() as direct:

        def both(sql):
            sql = re.sub(r"\bssb\b", box.name, sql)
            return query(client, sql), last_route(client), query(direct, sql)

        yield both


@pytest.mark.parametrize(("label", "name", "sql"), CASES, ids=[case[1] for case in CASES])
def test_answer_and_route(ask, label, name, sql):
    actual, route, expected = ask(sql)
    assert expected.rows
    assert_same_within_rounding(actual, expected, ends_in_order(sql))
    if label != "either" and name not in MISSES:
        assert route.engine == label, route.detail


def test_nine_in_ten_of_the_coverable_reach_kylin():
    coverable = {name for label, name, _ in CASES if label == "kylin"}
    assert len(CASES) == len(re.findall(";$", TEXT, re.M))
    assert coverable >= MISSES
    assert len(MISSES) <= len(coverable) / 10
