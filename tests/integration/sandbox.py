"""A database and a Kylin project that one test may change as it likes."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engines import ssb
from engines.kylin_models import Model, Segment
from engines.kylin_server import Json, KylinServer
from engines.starrocks.server import StarRocksServer
from integration.clients import Connection, Endpoint, connect
from integration.turnout import Settings, Turnout

_numbers = itertools.count(1)


class Sandbox:
    """The database and the project are both called `name`. `demo` may read the database."""

    has_partitions = True

    def __init__(
        self, starrocks: StarRocksServer, kylin: KylinServer, start: Callable[..., Turnout]
    ) -> None:
        self.name = f"sandbox{next(_numbers)}"
        self._starrocks = starrocks
        self._mariadb = starrocks.mariadb
        self.kylin = kylin
        self._start = start
        self._turnouts: list[Turnout] = []
        self._mariadb.execute(f"CREATE DATABASE {self.name}")
        self._mariadb.execute(f"GRANT SELECT ON {self.name}.* TO {ssb.DEMO[0]}")
        kylin.define_project(self.name)

    def close(self) -> None:
        try:
            for turnout in self._turnouts:
                turnout.stop()
        finally:
            self.kylin.start().drop_project(self.name)
            self._mariadb.execute(f"DROP DATABASE {self.name}")

    def execute(self, sql: str, args: Any = None) -> list[Any]:
        """Runs MariaDB's SQL as root, unseen by turnout."""
        return self._mariadb.execute(sql, args, self.name)

    def load_ssb(self, lines: int = 2000, seed: int = 1) -> None:
        ssb.load(self._mariadb, self.name, lines, seed)
        self._starrocks.partition_ssb(self.name)

    def partition_by(self, table: str, column: str = "", bounds: Sequence[object] = ()) -> None:
        self._starrocks.partition_by(f"{self.name}.{table}", column, bounds)

    def settle(self) -> None:
        """Lets the second of the last write pass. Version times have no finer resolution, so
        only a segment built after that is provably newer than its source."""
        time.sleep(1.01 - time.time() % 1)

    def _own(self, table: str) -> str:
        database, _, name = table.rpartition(".")
        return f"{self.name}.{name}" if database in ("", "ssb") else table

    def load_table(
        self, table: str, types: Mapping[str, str], date_formats: Mapping[str, str]
    ) -> None:
        """Gives Kylin DATE columns as text or integers."""
        self.kylin.load_table(self._own(table), types, date_formats, self.name)

    def _define(self, model: Model) -> Json:
        joins = [dataclasses.replace(join, table=self._own(join.table)) for join in model.joins]
        own = dataclasses.replace(model, fact=self._own(model.fact), joins=joins)
        return self.kylin.define_model(own, self.name)

    def define_model(self, model: Model) -> Json:
        """Defines and builds a model. Its tables in `ssb`, or in no database, are the sandbox's."""
        self.settle()
        return self._define(model)

    def define_models(self, models: Sequence[Model]) -> None:
        self.settle()
        for model in models:
            self._define(model)

    def build_segment(self, model: str, segment: Segment) -> str:
        self.settle()
        return self.kylin.build_segment(model, segment, self.name)

    def refresh_segments(
        self, model: str, containing: str | None = None, *, settle: bool = True
    ) -> None:
        if settle:
            self.settle()
        self.kylin.refresh_segments(model, containing, self.name)

    def merge_segments(self, model: str) -> None:
        self.kylin.merge_segments(model, self.name)

    def drop_segments(self, model: str, containing: str | None = None) -> None:
        self.kylin.drop_segments(model, containing, self.name)

    def take_snapshot(self, table: str) -> None:
        self.kylin.take_snapshot(self._own(table), self.name)

    def start_turnout(self, changes: Settings | None = None, **options: Any) -> Turnout:
        """A turnout that maps only this database to Kylin."""
        databases = [{"database": self.name, "kylin_project": self.name}]
        turnout = self._start({"databases": databases, **(changes or {})}, **options)
        self._turnouts.append(turnout)
        return turnout

    def connect_as_owner(self) -> Connection:
        """Straight to StarRocks, with every privilege."""
        return self.connect(user=ssb.ADMIN[0])

    def connect(
        self, endpoint: Endpoint | None = None, user: str = ssb.DEMO[0], **options: Any
    ) -> Connection:
        """Connects to this database, through `endpoint` or straight to StarRocks."""
        return connect(endpoint or self._starrocks, user, database=self.name, **options)
