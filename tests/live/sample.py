"""Loads the sample data into StarRocks, and has Kylin build the demo's models from it over JDBC.

`python -m live.sample NAME` does that for the clusters in the environment, and leaves it there."""

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from engines import ssb
from engines.kylin_models import DEMO_MODELS, Index, Model, Segment
from engines.process import wait_for
from live.clusters import Clusters
from live.project import Project

# StarRocks declares keys in another way.
TABLES = {
    name: re.sub(r" PRIMARY KEY|, KEY \(\w+\)", "", columns) for name, columns in ssb.TABLES.items()
} | {"cells": "id INT, seen DATE, moment DATETIME, price DECIMAL(12, 4), label VARCHAR(20)"}
CELL_ROWS: list[ssb.Row] = [
    (1, "1995-01-31", "1995-01-31 10:00:00", "12.5", "Zürich 😀"),
    (2, "1995-06-01", None, "-0.0001", ""),
    (3, "1995-06-01", "1995-06-01 23:59:59", None, None),
    (4, "1996-02-29", "1996-02-29 00:00:00", "100", "not built"),
]
CELLS = Model(
    "cells",
    "ssb.cells",
    [Index(["id", "seen", "moment", "label"])],
    ["COUNT(*)", "SUM(price)"],
    partition="seen",
    segments=[Segment("1995-01-01", "1996-01-01")],
)


def _simplified(model: Model) -> Model:
    """With one index of all its dimensions, and one segment, since each build is a Spark job."""
    dimensions = [name for index in model.indexes for name in index.dimensions]
    span = Segment(model.segments[0].start, model.segments[-1].end)
    return replace(model, indexes=[Index(dimensions)], segments=[span])


class Sample(Project):
    def fill(self, lines: int) -> None:
        for table, rows in {**ssb.generate(lines), "cells": CELL_ROWS}.items():
            self._load(table, rows)
        time.sleep(1)  # turnout cannot order a write and a build within one second
        self.define_models([_simplified(model) for model in (*DEMO_MODELS, CELLS)])

    def _load(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        with (
            self.clusters.starrocks.connect(self.name) as connection,
            connection.cursor() as cursor,
        ):
            # Without an index, the stand-in would take hours over a join.
            key = TABLES[table].split()[0]
            cursor.execute(f"CREATE TABLE {table} ({TABLES[table]}, INDEX by_key ({key}))")
            marks = ", ".join(["%s"] * len(rows[0]))
            # StarRocks takes at most 10,000 rows in one VALUES.
            for start in range(0, len(rows), 5000):
                cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", rows[start:][:5000])


def main(name: str) -> None:
    clusters = Clusters.named_in(os.environ)

    def has_started() -> bool:
        try:
            return bool(clusters.kylin.zone())
        except OSError:
            return False

    print(f"Waiting for {clusters.kylin.url}")
    wait_for(has_started, "Kylin", 1200)
    if clusters.kylin.call("GET", "/projects", project=name, exact="true")["value"]:
        print(f"Kylin has a project {name} already.")
        return
    print(f"Loading {name} and building its models")
    with ExitStack() as undo:
        sample = Sample(clusters, name)
        sample.create(undo)
        sample.fill(ssb.DEFAULT_LINES)
        undo.pop_all()
    print("Done.")


if __name__ == "__main__":
    main(*sys.argv[1:])
