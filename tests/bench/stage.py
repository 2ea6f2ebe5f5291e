"""The servers that the benchmarks share, each started when it is first needed."""

import itertools
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from engines import ssb
from engines.kylin_models import DEMO_MODELS
from engines.kylin_server import KylinControl, KylinServer
from engines.mariadb import MariaDB, filled_template
from engines.process import HOST, free_port, spawn, wait_for, wait_until_up
from engines.starrocks.server import StarRocksServer
from integration.clients import Endpoint
from integration.turnout import AS_SHIPPED, Settings, Turnout, default_settings, merge

POINT_ROWS = 100_000
# A shadow check would find canned rows wrong.
NO_SHADOW = {"shadow": {"one_in": 0, "self_check": False}}
HAPROXY = """
global
    maxconn 256
listen relay
    mode tcp
    timeout connect 5s
    timeout client 1h
    timeout server 1h
    bind {host}:{port}
    server mariadb {host}:{backend}
"""


class Process(Endpoint, Protocol):
    @property
    def pid(self) -> int: ...


class Listener(NamedTuple):
    host: str
    port: int
    pid: int


def cpu_us(process: Process) -> float:
    """User and system time of all its threads, after what they have queued is done."""
    if isinstance(process, Turnout):
        drained = "turnout_history_queue_records 0\n"
        wait_for(lambda: drained in process.http("/metrics")[1], "the history")
    time.sleep(0.1)
    # The clock that clock_getcpuclockid() names on Linux.
    return time.clock_gettime_ns(~process.pid << 3 | 2) / 1000


def _with_point_table(empty: MariaDB) -> None:
    ssb.load(empty)
    ssb.create_accounts(empty)
    columns = "id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL"
    empty.execute(f"CREATE TABLE ssb.sbtest1 ({columns})")
    rows = f"SELECT seq, seq, LEFT(SHA2(seq, 512), 119), '' FROM ssb.seq_1_to_{POINT_ROWS}"
    empty.execute(f"INSERT INTO ssb.sbtest1 {rows}")


class Stage:
    def __init__(self, stack: ExitStack, folder: Path, rounds: int, seconds: int) -> None:
        folder.mkdir(parents=True)
        self.stack, self.folder, self.rounds, self.seconds = stack, folder, rounds, seconds
        self._numbers = itertools.count(1)

    @cached_property
    def mariadb(self) -> MariaDB:
        folder = self.folder / "mariadb"
        folder.mkdir()
        options = ["--max-connections=6000"]
        server = MariaDB(folder, options=options, template=filled_template(_with_point_table))
        return self.stack.enter_context(server)

    def _listener(self, name: str, port: int, command: list[str]) -> Listener:
        log = self.folder / f"{name}.log"
        process = spawn(command, log)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

        def listens() -> bool:
            socket.create_connection((HOST, port)).close()
            return True

        wait_until_up(process, listens, name, log)
        return Listener(HOST, port, process.pid)

    @cached_property
    def haproxy(self) -> Listener:
        port, config = free_port(), self.folder / "haproxy.cfg"
        config.write_text(HAPROXY.format(host=HOST, port=port, backend=self.mariadb.port))
        return self._listener("haproxy", port, ["haproxy", "-db", "-f", str(config)])

    @cached_property
    def starrocks(self) -> StarRocksServer:
        server = self.stack.enter_context(StarRocksServer(self.mariadb))
        server.partition_ssb()
        return server

    @cached_property
    def stand_in(self) -> KylinServer:
        server = KylinServer(source_port=self.mariadb.port, log=self.folder / "kylin.log")
        self.stack.enter_context(server).define_models(DEMO_MODELS)
        return server

    @cached_property
    def canned(self) -> KylinControl:
        port = free_port()
        command = [sys.executable, "-m", "bench.canned", str(port), str(self.stand_in.port)]
        return KylinControl(self._listener("canned", port, command).port)

    @contextmanager
    def turnout(
        self, changes: Settings | None = None, backend: Endpoint | None = None
    ) -> Iterator[Turnout]:
        """A new process with the catalog loaded, in front of the canned Kylin and, by default,
        MariaDB."""
        folder = self.folder / f"turnout{next(self._numbers)}"
        folder.mkdir()
        settings = merge(default_settings(backend or self.mariadb, self.canned), AS_SHIPPED)
        turnout = Turnout(folder, merge(merge(settings, NO_SHADOW), changes or {}))
        try:
            yield turnout.start().wait_for_kylin()
            lost = re.search(r"history_dropped_records_total (\d+)", turnout.http("/metrics")[1])
            assert lost and lost[1] == "0", "the history lost records"
        finally:
            turnout.stop()
        shutil.rmtree(folder)

    def sysbench(
        self, endpoint: Endpoint, connections: int, script: str | Path, *options: str
    ) -> Mapping[str, float]:
        """The number of `queries`, and their `rate` a second."""
        command = [
            *("sysbench", str(script), f"--threads={connections}", f"--time={self.seconds}"),
            *(f"--mysql-host={endpoint.host}", f"--mysql-port={endpoint.port}", "--mysql-db=ssb"),
            *(f"--mysql-user={ssb.DEMO[0]}", f"--mysql-password={ssb.DEMO[1]}", *options, "run"),
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        found = re.search(r"queries: +(\d+) +\(([\d.]+) per sec", done.stdout)
        if done.returncode or not found:
            raise RuntimeError(f"sysbench failed:\n{done.stdout}{done.stderr}")
        return {"queries": int(found[1]), "rate": float(found[2])}

    def point_selects(
        self, endpoint: Endpoint, connections: int, prepared: bool = False
    ) -> Mapping[str, float]:
        options = f"--table-size={POINT_ROWS}", f"--db-ps-mode={'auto' if prepared else 'disable'}"
        return self.sysbench(endpoint, connections, "oltp_point_select", *options)
