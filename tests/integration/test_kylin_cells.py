"""Values from Kylin reach the client byte for byte as the backend would send them."""

import random
from collections import Counter

import pytest

from engines.kylin_models import Index, Model
from engines.mariadb import MariaDB
from integration.harness import address, assert_same_answer, last_route, query, wait_until_routed
from integration.turnout import UNVERSIONED

_random = random.Random(1)
COLUMNS = {
    "whole BIGINT": [0, -1, 2**63 - 1, -(2**63)],
    "small TINYINT": [-128, 127],
    "money DECIMAL(20,8)": ["0", "0.00000012", "-12.5", "999999999999.99999999"],
    "ratio DOUBLE": [
        *(0.0, 1.0, 0.1, 2e23, 2.0**-44, 1234567890123456.8),
        *(10.0**power for power in range(-17, 18)),
        *(_random.uniform(-1, 1) * 10 ** _random.randint(-20, 20) for _ in range(200)),
    ],
    "sold DATE": ["1969-12-31", "2020-02-29", "9999-12-31"],
    "seen DATETIME": ["1969-12-31 23:59:59", "2020-01-31 00:00:00"],
    "exact DATETIME(6)": ["2020-01-31 10:00:00.000123", "2020-01-31 10:00:00.12", "2020-01-31"],
    "label VARCHAR(400)": ["null", "", " a ", 'q"\\\n', "é😀", "x" * 300],
}
NAMES = [column.split()[0] for column in COLUMNS]
# When MariaDB groups in a temporary table, it marks the key with GROUP and no longer marks the
# count as BINARY. A probe makes no such table. StarRocks sets no flags at all.
PLAN_FLAGS = 0x8000 | 0x80


def definitions(result):
    return [column._replace(flags=column.flags & ~PLAN_FLAGS) for column in result.columns]


@pytest.fixture(scope="module")
def values(module_sandbox):
    box = module_sandbox
    box.execute(f"CREATE TABLE sample ({', '.join(COLUMNS)})")
    for name, samples in zip(NAMES, COLUMNS.values(), strict=True):
        box.execute(
            f"INSERT INTO sample ({name}) VALUES {', '.join(['(%s)'] * len(samples))}", samples
        )
    box.define_model(Model("samples", "sample", [Index(NAMES)]))
    return box


@pytest.fixture(scope="module", params=["starrocks", "mariadb"])
def connections(request, values):
    backend = request.getfixturevalue(request.param)
    settings = {"starrocks": {"frontends": [address(backend)]}}
    turnout = values.start_turnout(settings | (UNVERSIONED if isinstance(backend, MariaDB) else {}))
    with values.connect(turnout) as client, values.connect(backend) as direct:
        yield client, direct


@pytest.mark.parametrize("name", NAMES)
def test_values_are_spelled_as_the_backend_does(connections, name):
    client, direct = connections
    sql = f"SELECT {name}, COUNT(*) FROM sample GROUP BY {name}"
    wait_until_routed(client, sql)
    actual, expected = query(client, sql), query(direct, sql)
    assert last_route(client).engine == "kylin"
    assert Counter(actual.rows) == Counter(expected.rows)
    assert definitions(actual) == definitions(expected)


def test_text_that_kylin_may_have_mangled_falls_back(sandbox):
    sandbox.execute("CREATE TABLE note (label VARCHAR(10))")
    sandbox.execute("INSERT INTO note VALUES ('a'), ('\ufffd')")
    sandbox.define_model(Model("notes", "note", [Index(["label"])]))
    sql = "SELECT label, COUNT(*) FROM note GROUP BY 1"
    with sandbox.connect(sandbox.start_turnout()) as client, sandbox.connect() as direct:
        wait_until_routed(client, sql)
        assert assert_same_answer(client, direct, sql).reason == "cell_mismatch"
