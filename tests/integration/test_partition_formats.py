"""Every partition format of docs/kylin.md, with filters on and beside a segment's bounds."""

from datetime import datetime

import pytest

from engines.kylin_models import Index, Model, Segment
from integration.harness import assert_same_answer

pytestmark = pytest.mark.live

DAYS = {
    "yyyy-MM-dd": "%Y-%m-%d",
    "yyyyMMdd": "%Y%m%d",
    "yyyy/MM/dd": "%Y/%m/%d",
    "yyyy.MM.dd": "%Y.%m.%d",
    "yyyy-MM": "%Y-%m",
    "yyyyMM": "%Y%m",
    "yyyy-MM-dd HH:mm:ss": "%Y-%m-%d %H:%M:%S",
    "yyyy-MM-dd HH:mm:ss.SSS": "%Y-%m-%d %H:%M:%S.000",
    "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'": "%Y-%m-%dT%H:%M:%S.000Z",
}
TIMES = ["yyyy-MM", "yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd HH:mm:ss.SSS"]
# The column's type, the model's format, and how the column spells a moment.
CASES = [
    *(("DATE", name, "%Y-%m-%d") for name in DAYS),
    *(("VARCHAR(30)", name, spelling) for name, spelling in DAYS.items()),
    *(("DATETIME", name, "%Y-%m-%d %H:%M:%S") for name in TIMES),
    *(("INT", name, DAYS[name]) for name in ("yyyyMMdd", "yyyyMM")),
    ("CHAR(12)", "yyyy-MM-dd", "%Y-%m-%d"),
]
MOMENTS = ["2024-01-01 00:00", "2024-01-31 23:59", "2024-02-01 00:00", "2024-02-29 12:30"]
SEGMENTS = [Segment("2024-01-01", "2024-02-01"), Segment("2024-02-01", "2024-03-01")]
# A column of text also meets text that is no date in its format.
ODD_TEXTS = ["2024-1-5", "2024", "2024-02-01 10"]


def values(kind, spelling):
    texts = [datetime.fromisoformat(moment).strftime(spelling) for moment in MOMENTS]
    return texts if kind == "INT" else [f"'{text}'" for text in texts]


@pytest.fixture(scope="module")
def connections(module_sandbox):
    box, models = module_sandbox, []
    for number, (kind, name, spelling) in enumerate(CASES):
        table = f"t{number}"
        box.execute(f"CREATE TABLE {table} (id INT, p {kind})")
        rows = (f"({at}, {value})" for at, value in enumerate(values(kind, spelling)))
        box.execute(f"INSERT INTO {table} VALUES {', '.join(rows)}")
        box.partition_by(table)
        parts = {"partition": "p", "partition_format": name, "segments": SEGMENTS}
        models.append(Model(table, table, [Index(["id", "p"])], **parts))
    box.define_models(models)
    with box.connect(box.start_turnout()) as client, box.connect() as direct:
        yield client, direct


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]} {case[1]}")
def test_filters_on_the_partition_column(connections, case):
    kind, _, spelling = case
    first, before, bound, last = values(kind, spelling)
    conditions = ["TRUE", f"p > {before}", f"p < {bound}", f"p <= {bound}", f"p = {last}"]
    conditions += [f"p IN ({first}, {last})", f"p <> {bound}"]
    conditions += [f"p < '{text}'" for text in ODD_TEXTS if "CHAR" in kind]
    for condition in conditions:
        sql = f"SELECT id, p, COUNT(*) FROM t{CASES.index(case)} WHERE {condition} GROUP BY 1, 2"
        route = assert_same_answer(*connections, sql)
        # A real source does not read '202402' as a date, so Kylin builds such a segment empty.
        empty = case[:2] == ("DATE", "yyyyMM") and "built from 0 rows" in route.detail
        assert route.engine == "kylin" or empty, f"{condition}: {route.detail}"
