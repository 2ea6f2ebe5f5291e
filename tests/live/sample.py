"""Loads the sample data into StarRocks, and has Kylin build the demo's models from it over JDBC.

`python -m live.sample NAME` does that for the clusters in the environment, and leaves it there."""

import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from engines import ssb
from engines.kylin_models import DEMO_MODELS, Index, Model, Segment
from engines.process import wait_for
from integration.clients import query
from live.clusters import ClusterError, Clusters

BUILD_SECONDS = 3600
# Without the second, Kylin looks for a view's name in every database, and finds the table's.
URL_PARAMETERS = "useSSL=false&nullCatalogMeansCurrent=true"
# Kylin's standalone image would choose Delta storage, which turnout does not use.
CLASSIC_STORAGE = 1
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


def _alias(table: str) -> str:
    return table.rpartition(".")[2].upper()


class Sample:
    """The database and the project are both called `name`.

    Kylin's JDBC source asks for DATABASE.TABLE in capitals, and StarRocks minds the case. So Kylin
    reads views in a second database, `views`."""

    def __init__(self, clusters: Clusters, name: str) -> None:
        self.clusters = clusters
        self.name = name
        self.views = f"{name}_kylin".upper()

    def execute(self, sql: str) -> None:
        with self.clusters.starrocks.connect() as connection:
            query(connection, sql)

    def create(self, undo: ExitStack, lines: int) -> None:
        """Fails if a name is taken. `undo` removes only what this has created."""
        for database in self.name, self.views:
            self.execute(f"CREATE DATABASE {database}")
            undo.callback(self.execute, f"DROP DATABASE {database}")
        self.clusters.kylin.call("POST", "/projects", {"name": self.name})
        undo.callback(self.clusters.kylin.call, "DELETE", f"/projects/{self.name}")

        for table, rows in {**ssb.generate(lines), "cells": CELL_ROWS}.items():
            self._load(table, rows)
        self._connect_kylin()
        time.sleep(1)  # turnout cannot order a write and a build within one second
        for model in *DEMO_MODELS, CELLS:
            self.clusters.kylin.call("POST", "/models", self._request(model))
            self._build(model)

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
            cursor.execute(
                f"CREATE VIEW {self.views}.{table.upper()} AS SELECT * FROM {self.name}.{table}"
            )

    def _connect_kylin(self) -> None:
        starrocks, kylin = self.clusters.starrocks, self.clusters.kylin
        source = {
            "source.name": "StarRocks",
            "connection-url": f"jdbc:mysql://{self.clusters.source}/{self.views}?{URL_PARAMETERS}",
            "driver": "com.mysql.jdbc.Driver",
            "dialect": "mysql",
            "adaptor": "org.apache.kylin.sdk.datasource.adaptor.MysqlAdaptor",
            "user": starrocks.user,
            "pass": starrocks.password,
        }
        settings = {f"kylin.source.jdbc.{key}": value for key, value in source.items()}
        kylin.call("PUT", f"/projects/{self.name}/config", settings)
        tables = [f"{self.views}.{table.upper()}" for table in TABLES]
        body = {"project": self.name, "tables": tables, "data_source_type": 8}
        if failed := kylin.call("POST", "/tables", body | {"need_sampling": False})["failed"]:
            raise ClusterError(f"Kylin cannot read {failed} from {self.clusters.source}")

    def _request(self, model: Model) -> dict[str, Any]:
        """A model whose one index has all the dimensions."""
        fact = _alias(model.fact)

        def column(name: str) -> str:
            owners = (t for t, columns in TABLES.items() if re.search(rf"\b{name} ", columns))
            return f"{next(owners, fact)}.{name}".upper()

        def columns(names: Iterable[str]) -> list[str]:
            return [column(name) for name in dict.fromkeys(names)]

        def measure(text: str) -> dict[str, Any]:
            function, argument, kind = re.split(r"\(|\) ?", text, maxsplit=2)
            whole = argument == "*"
            return {
                "name": "COUNT_ALL" if whole else f"{function}_{argument}".upper(),
                "expression": function,
                "parameter_value": [
                    {"type": "constant", "value": "1"}
                    if whole
                    else {"type": "column", "value": column(argument)}
                ],
                "return_type": kind,
            }

        dimensions = columns(name for index in model.indexes for name in index.dimensions)
        return {
            "project": self.name,
            "alias": model.name,
            "fact_table": f"{self.views}.{fact}",
            "management_type": "MODEL_BASED",
            "storage_type": CLASSIC_STORAGE,
            "join_tables": [
                {
                    "table": f"{self.views}.{_alias(join.table)}",
                    "alias": _alias(join.table),
                    "flattenable": "flatten",
                    "join": {
                        "type": join.type,
                        "foreign_key": columns(join.on.keys()),
                        "primary_key": columns(join.on.values()),
                    },
                }
                for join in model.joins
            ],
            "computed_columns": [
                {
                    "tableIdentity": f"{self.views}.{fact}",
                    "tableAlias": fact,
                    "columnName": name.upper(),
                    "expression": re.sub(r"\w+", lambda word: column(word[0]), expression),
                    "datatype": "INTEGER",
                }
                for name, expression in model.computed.items()
            ],
            "simplified_dimensions": [
                {"column": name, "name": name.partition(".")[2], "status": "DIMENSION"}
                for name in dimensions
            ],
            "simplified_measures": [measure(text) for text in model.measures],
            "partition_desc": {
                "partition_date_column": column(str(model.partition)),
                "partition_date_format": model.partition_format,
            },
            "with_base_index": True,
            "base_index_type": ["BASE_AGG_INDEX"],
        }

    def _build(self, model: Model) -> None:
        """One segment over the span of the model's own, since each is a Spark job."""
        kylin = self.clusters.kylin
        span = {
            "start": kylin.milliseconds(str(model.segments[0].start)),
            "end": kylin.milliseconds(str(model.segments[-1].end)),
        }
        path = f"/models/{model.name}/segments"
        (job,) = kylin.call("POST", path, {"project": self.name, **span})["jobs"]

        def finished() -> bool:
            jobs = kylin.call("GET", "/jobs", project=self.name, time_filter=4, key=job["job_id"])
            status = jobs["value"][0]["job_status"]
            if status in ("ERROR", "DISCARDED", "STOPPED"):
                raise ClusterError(f"the build of {model.name} is {status}: job {job['job_id']}")
            return bool(status == "FINISHED")

        wait_for(finished, f"the build of {model.name}", BUILD_SECONDS)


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
        Sample(clusters, name).create(undo, ssb.DEFAULT_LINES)
        undo.pop_all()
    print("Done.")


if __name__ == "__main__":
    main(*sys.argv[1:])
