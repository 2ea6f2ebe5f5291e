"""Starts and controls a frontend of the StarRocks stand-in."""

import http.client
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from engines import ssb
from engines.mariadb import MariaDB
from engines.process import HOST, ROOT, free_port, spawn, wait_until_up
from engines.starrocks.state import Json


class StarRocksServer:
    """One frontend. Several may share a MariaDB, and with it data, accounts and partitions.

    `number` is the top byte of connection ids: frontends with the same one collide, as before
    StarRocks 3.5. With a certificate and key, the frontend offers TLS.
    """

    host = HOST

    def __init__(
        self,
        mariadb: MariaDB,
        port: int = 0,
        *,
        number: int = 1,
        certificate: Path | None = None,
        key: Path | None = None,
    ) -> None:
        self.mariadb = mariadb
        self.port = port or free_port()
        self.http_port = free_port()
        self.log_file = mariadb.folder / f"starrocks-{self.port}.log"
        self._options = {
            "mariadb_port": mariadb.port,
            "port": self.port,
            "http_port": self.http_port,
            "number": number,
            "certificate": certificate,
            "key": key,
        }
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> Self:
        """Does nothing if it runs already. After stop(), it comes back on the same ports."""
        if not self._process:
            options = json.dumps(self._options, default=str)
            command = [sys.executable, "-m", "engines.starrocks.frontend", options]
            environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
            self._process = spawn(command, self.log_file, environment)
            wait_until_up(
                self._process,
                lambda: self.log() is not None,
                "the StarRocks stand-in",
                self.log_file,
            )
        return self

    def stop(self) -> None:
        """Kills the frontend, as a crash would."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _control(self, command: str, **arguments: object) -> Any:
        connection = http.client.HTTPConnection(self.host, self.http_port, timeout=120)
        try:
            connection.request("POST", f"/control/{command}", json.dumps(arguments, default=str))
            response = connection.getresponse()
            reply = json.load(response)
        finally:
            connection.close()
        if response.status != http.HTTPStatus.OK:
            raise ValueError(f"the StarRocks stand-in refused {command}: {reply}")
        return reply

    def reset(self) -> None:
        """Forgets the log and all that the other methods or SET GLOBAL changed, but partitions."""
        self._control("reset")

    def configure(self, **settings: object) -> None:
        """Changes fields of state.Settings."""
        self._control("configure", **settings)

    def add_catalog(
        self,
        name: str,
        type: str = "hive",
        properties: Mapping[str, str] | None = None,
        databases: Mapping[str, str] | None = None,
        **tables: Mapping[str, str],
    ) -> None:
        """Adds an external catalog that shows MariaDB's databases, or just those in `databases`,
        which maps the name shown to MariaDB's. The catalog `hive` is there from the start.
        `input_formats` and `partition_columns` are those of state.Catalog."""
        options = {"properties": properties or {}, "databases": databases, **tables}
        self._control("add_catalog", name=name, type=type, **options)

    def add_row_filter(self, user: str, table: str, condition: str) -> None:
        """Silently limits what a user sees of `database.table`, as a Ranger policy does."""
        self._control("add_row_filter", user=user, table=table, condition=condition)

    def add_rewrite(self, table: str, query: str, variable: str) -> None:
        """While the variable is true, aggregates of `database.table` read MariaDB's `query` in its
        place, as they can read a stale materialized view or rely on a constraint that is false."""
        self._control("add_rewrite", table=table, query=query, variable=variable)

    def partition_by(
        self, table: str, column: str = "", bounds: Sequence[object] = (), age: int = 3600
    ) -> None:
        """Gives `database.table` a range partition between each two bounds, or with no column a
        single partition, last loaded `age` seconds ago.

        A first bound of None is the type's minimum, and that partition holds the NULLs. A row
        that fits no partition is refused.
        """
        self._control("partition_by", table=table, column=column, bounds=bounds, age=age)

    def partition_ssb(self, database: str = "ssb") -> None:
        """Partitions lineorder by year, with one partition before the data and one after it."""
        years = [*ssb.YEARS, ssb.YEARS.stop, 2100]
        bounds = [None, *(f"{year}-01-01" for year in years)]
        self.partition_by(f"{database}.lineorder", "lo_orderdate", bounds)
        for lookup in ssb.TABLES.keys() - {"lineorder"}:
            self.partition_by(f"{database}.{lookup}")

    def compact(self, table: str) -> None:
        """In shared-data mode, raises VisibleVersion but not DataVersion."""
        self._control("compact", table=table)

    def set_fault(
        self,
        kind: str,
        match: str = "",
        times: int | None = None,
        rows: int = 0,
        code: int = 1064,
        seconds: float | None = None,
    ) -> None:
        """Turns on one of state.FAULT_KINDS, for statements in which the regex `match` is found."""
        self._control(
            "set_fault", kind=kind, match=match, times=times, rows=rows, code=code, seconds=seconds
        )

    def replace(self, match: str, replacement: str, times: int | None = None) -> None:
        """Rewrites text statements, as by re.sub, until the faults are cleared."""
        self._control(
            "set_fault", kind="replace", match=match, replacement=replacement, times=times
        )

    def release(self, match: str) -> None:
        """Lets go what now hangs on the fault with this `match`. Later statements hang again."""
        self._control("release", match=match)

    def clear_faults(self) -> None:
        """Turns every fault off, which releases what hangs."""
        self._control("clear_faults")

    def log(self) -> list[Json]:
        """Commands, oldest first: connection, user, peer, tls, command, sql, values, error,
        and whether a query needed a `backend`."""
        return list(self._control("log"))

    def statements(self, user: str | None = None) -> list[str]:
        """The text of the statements that ran, or of one user's."""
        return [
            entry["sql"]
            for entry in self.log()
            if entry["command"] in ("QUERY", "STMT_EXECUTE") and user in (None, entry["user"])
        ]

    def clear_log(self) -> None:
        self._control("clear_log")

    def connections(self) -> list[Json]:
        """Who is logged in: id, user, peer, and the statement that is `running`, if any."""
        return list(self._control("connections"))
