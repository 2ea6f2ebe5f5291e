"""The Kylin stand-in answers the queries that a real Kylin was recorded with as that did, wrong
answers included. Those of the projects whose rows are known are replayed."""

import re
from collections import Counter
from dataclasses import replace
from decimal import Decimal, InvalidOperation

import pytest

from engines.kylin_exchanges import exchanges
from engines.kylin_models import SALES, STAR, STAR_LEFT, Index, Model
from integration.test_functions import COLUMNS, ROWS

CELLS = {
    "id": "INT",
    "b": "BOOLEAN",
    "ti": "TINYINT",
    "si": "SMALLINT",
    "bi": "BIGINT",
    "f": "DOUBLE",
    "g": "DOUBLE",
    "de": "DECIMAL(12, 4)",
    "wide": "DECIMAL(38, 10)",
    "c": "CHAR(5)",
    "v": "VARCHAR(40)",
    "d": "DATE",
    "t": "DATETIME(6)",
}
TOTALS = [f"SUM({name})" for name in ("de", "g", "f", "ti", "bi", "wide")]
TOTALS += ["MIN(t)", "MAX(t)", "MAX(f)", "MIN(d)", "MAX(v)"]
# The notes of exchanges that turn on the login, or on a source to push down to.
OTHER_MATTERS = re.compile("User-Agent|reader|outsider|no login|push-down")
# Estimates have other digits, and only the stand-in takes EXPLAIN PLAN.
NOT_IMITATED = re.compile(r'COUNT\(DISTINCT T0."LO_PARTKEY"|^explain')


def is_replayed(exchange):
    return (
        exchange.body["project"] in ("ssb", "fn")
        and not OTHER_MATTERS.search(exchange.note)
        and not NOT_IMITATED.search(exchange.body["sql"])
        and not exchange.reply["body"]["data"]["is_stop_by_user"]
    )


def recorded_cells(recorded):
    """Kylin cuts a time to milliseconds unless it is asked for as text."""

    def rows(test):
        return next(e.reply["body"]["data"]["results"] for e in recorded if test(e))

    times = dict(
        rows(lambda e: 'CAST(T0."T" AS VARCHAR) AS C1 FROM "FN_KYLIN"."CELLS"' in e.body["sql"])
    )
    cells = rows(lambda e: e.note == "every column type")
    return [[key, flag and flag == "true", *rest, times[key]] for key, flag, *rest, _ in cells]


@pytest.fixture(scope="module")
def replayed(mariadb, bare_kylin):
    recorded = [e for e in exchanges("queries") if e.method == "POST"]
    tables = {
        "edges": ({"id": "INT", **COLUMNS}, [(at, *row) for at, row in enumerate(ROWS)]),
        "cells": (CELLS, recorded_cells(recorded)),
    }
    mariadb.execute("CREATE DATABASE recorded")
    for name, (columns, rows) in tables.items():
        declared = ", ".join(map(" ".join, columns.items()))
        mariadb.execute(f"CREATE TABLE recorded.{name} ({declared})")
        mariadb.execute(f"INSERT INTO recorded.{name} VALUES {', '.join(['%s'] * len(rows))}", rows)
        measures = TOTALS if name == "cells" else []
        bare_kylin.define_model(
            Model(name, f"recorded.{name}", [Index(list(columns))], measures), "fn"
        )
    # Kylin adds an index that spans a model's groups.
    spanning = list(dict.fromkeys(name for index in STAR.indexes for name in index.dimensions))
    star = replace(STAR, indexes=[*STAR.indexes, Index(spanning)], snapshots=True)
    bare_kylin.define_models([SALES, star, STAR_LEFT], "recorded")
    yield list(filter(is_replayed, recorded))
    for project in "recorded", "fn":
        bare_kylin.drop_project(project)
    mariadb.execute("DROP DATABASE recorded")


def value(cell):
    """Doubles are added in any order."""
    try:
        return f"{Decimal(cell):.12e}" if "." in cell else cell
    except (InvalidOperation, TypeError):
        return cell


def summary(reply, sql):
    rows = [tuple(map(value, row)) for row in reply["results"] or []]
    return {
        "failed": reply["isException"],
        "rows": rows if re.search(r"(?i)order by[^()]*$", sql) else Counter(rows),
        "engine": reply["engineType"],
        "signature": re.sub(r"\d{13}(_\d{13})*", "T", (reply["signature"] or "").partition(",")[2]),
        "read": [realization["type"] for realization in reply["realizations"] or []],
    }


def test_recorded_queries_get_the_recorded_answers(bare_kylin, replayed):
    differences = []
    for exchange in replayed:
        sql = re.sub(
            "(?i)ssb_kylin", "SSB", re.sub("(?i)fn_kylin", "RECORDED", exchange.body["sql"])
        )
        project = "recorded" if exchange.body["project"] == "ssb" else "fn"
        real = summary(exchange.reply["body"]["data"], sql)
        ours = summary(bare_kylin.query(sql, project), sql)
        differences += [
            f"{exchange.place}: {sql[:300]}\n{key}: {ours[key]!s:.300}\nnot {real[key]!s:.300}"
            for key in real
            if ours[key] != real[key]
        ]
    assert len(replayed) > 100
    assert not differences, "\n\n".join(differences)
