"""Exchanges with a real Kylin 5.0.2, kept outside the project, and the models that they show."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pytest

from engines.kylin_models import Index, Join, Model, Segment
from engines.mariadb import MariaDB

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "kylin-captures"
PREFIX = "/kylin/api"


@dataclass(frozen=True)
class Exchange:
    place: str
    note: str
    from_turnout: bool
    method: str
    url: str
    headers: dict[str, str]
    body: Any
    reply: Any

    @property
    def path(self) -> str:
        return urlsplit(self.url).path.removeprefix(PREFIX)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))

    @property
    def items(self) -> list[Any]:
        """The entries of a reply that is a list."""
        data = self.reply["body"].get("data")
        return list(data.get("value", [])) if isinstance(data, dict) else []


@cache
def exchanges(name: str) -> list[Exchange]:
    """Those of one file, in order. Skips the test if it is absent."""
    file = FOLDER / f"{name}.jsonl"
    if not file.exists():
        pytest.skip(f"{file} is absent")
    return [
        Exchange(
            f"{file.name}:{number}",
            line["note"] or "",
            line["from"] == "turnout",
            line["request"]["method"],
            line["request"]["path"],
            line["request"]["headers"],
            line["request"]["body"],
            line["reply"],
        )
        for number, line in enumerate(map(json.loads, file.read_text().splitlines()), 1)
    ]


def definitions() -> list[Any]:
    """Every whole definition of a model, in order; some models have two."""
    full = (e for e in exchanges("catalog") if e.query.get("lite") == "false")
    return [model for exchange in full for model in exchange.items]


def dimensions_of(definition: Any) -> list[str]:
    return [c["column"] for c in definition["all_named_columns"] if c.get("status") == "DIMENSION"]


def measures_of(definition: Any) -> dict[str, str]:
    """By name, spelled as the stand-in takes them."""

    def spell(function: Any) -> str:
        columns = [p["value"] for p in function["parameters"] if p["type"] == "column"]
        kind = function["returntype"] if function["expression"] == "COUNT_DISTINCT" else ""
        return f"{function['expression']}({', '.join(columns) or '*'}) {kind}".strip()

    return {measure["name"]: spell(measure["function"]) for measure in definition["all_measures"]}


def model_of(definition: Any, indexes: Sequence[Index], segments: Sequence[Segment]) -> Model:
    def join(table: Any) -> Join:
        keys = dict(zip(table["join"]["foreign_key"], table["join"]["primary_key"], strict=True))
        return Join(table["table"], keys, table["join"]["type"], table["alias"])

    partition = definition["partition_desc"] or {}
    parts = definition["multi_partition_desc"] or {"columns": [], "partitions": []}
    return Model(
        definition["alias"],
        definition["fact_table"],
        indexes,
        list(measures_of(definition).values()),
        [join(table) for table in definition["join_tables"]],
        {c["columnName"]: c["expression"] for c in definition["computed_columns"]},
        dimensions_of(definition),
        partition.get("partition_date_column"),
        partition.get("partition_date_format", ""),
        parts["columns"],
        [part["values"] for part in parts["partitions"]],
        segments=segments,
        storage_type=definition["storage_type"],
    )


@contextmanager
def source_tables(mariadb: MariaDB) -> Iterator[None]:
    """The models' tables under Kylin's names, without rows."""
    tables = {t["table"]: t["columns"] for d in definitions() for t in d["simplified_tables"]}
    databases = {name.partition(".")[0] for name in tables}
    try:
        for database in databases:
            mariadb.execute(f"CREATE DATABASE {database}")
        for name, columns in tables.items():
            declared = ", ".join(
                f"`{column['name']}` {re.sub('timestamp', 'datetime', column['datatype'])}"
                for column in columns
                if not column["is_computed_column"]
            )
            mariadb.execute(f"CREATE TABLE {name} ({declared})")
        yield
    finally:
        for database in databases:
            mariadb.execute(f"DROP DATABASE IF EXISTS {database}")
