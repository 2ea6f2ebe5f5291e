"""A private MariaDB server: the storage and SQL engine behind both stand-ins."""

import inspect
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import pymysql

from engines.cache import cached_folder
from engines.process import HOST, free_port, spawn, wait_until_up

SERVER = "/usr/sbin/mariadbd"

# The StarRocks stand-in keeps its own tables here.
STANDIN_DATABASE = "_standin"

# Nothing here has to survive a crash.
OPTIONS = [
    "--character-set-server=utf8mb4",
    "--collation-server=utf8mb4_nopad_bin",
    "--default-time-zone=+00:00",
    "--skip-name-resolve",
    "--innodb-log-file-size=16M",
    "--innodb-buffer-pool-size=256M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=0",
    "--innodb-use-native-aio=0",
    "--max-allowed-packet=128M",
    "--max-connections=2000",
    "--net-write-timeout=600",
    "--tmp-table-size=256M",
    "--max-heap-table-size=256M",
    "--join-cache-level=4",
    "--join-buffer-size=8M",
]

# The StarRocks stand-in reads the binary log as its metadata journal.
JOURNAL = ["--log-bin=journal", "--binlog-checksum=NONE", "--log-bin-trust-function-creators"]

BOOTSTRAP = f"""
FLUSH PRIVILEGES;
DELETE FROM mysql.global_priv WHERE user NOT IN ('root', 'mariadb.sys');
CREATE DATABASE {STANDIN_DATABASE};
CREATE TABLE {STANDIN_DATABASE}.accounts (name VARCHAR(128) PRIMARY KEY, password TEXT,
    plugin TEXT, host TEXT);
INSERT INTO {STANDIN_DATABASE}.accounts VALUES ('root', '', 'mysql_native_password', '%');
USE mysql;
"""


def _empty_template() -> Path:
    """An initialised data folder with the named time zones."""

    def make(folder: Path) -> None:
        common = ["--no-defaults", f"--datadir={folder / 'data'}", *OPTIONS]
        install = ["--auth-root-authentication-method=normal", "--skip-test-db", "--force"]
        _run(["mariadb-install-db", *common, *install])
        zones = _run(["mariadb-tzinfo-to-sql", "--skip-write-binlog", "/usr/share/zoneinfo"])
        script = BOOTSTRAP.encode() + zones
        _run([SERVER, *common, f"--user={os.geteuid()}", "--bootstrap"], script)

    return cached_folder("mariadb", [_run([SERVER, "--version"]), _source(__file__)], make)


def filled_template(fill: Callable[["MariaDB"], None]) -> Path:
    """A template with what fill() writes. It is made again when the file of fill() changes."""

    def make(folder: Path) -> None:
        server = MariaDB(folder, options=["--skip-log-bin"]).start()
        try:
            fill(server)
        finally:
            server.shut_down()

    inputs = [os.fsencode(_empty_template()), _source(inspect.getfile(fill))]
    return cached_folder(f"mariadb-{fill.__name__}", inputs, make)


def _source(file: str) -> bytes:
    return Path(file).read_bytes()


def _run(command: list[str], stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


class MariaDB:
    """A server on loopback with binary string comparison, UTC, and `root` without a password."""

    host = HOST

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        options: Sequence[str] = (),
        template: Path | None = None,
    ) -> None:
        self._template = template
        self.folder = folder.resolve()
        self.port = port or free_port()
        self.log = self.folder / "mariadb.log"
        self._options = options
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> Self:
        data = self.folder / "data"
        if not data.exists():
            shutil.copytree((self._template or _empty_template()) / "data", data)
        command = [
            SERVER,
            "--no-defaults",
            f"--datadir={data}",
            f"--tmpdir={self.folder}",
            f"--user={os.geteuid()}",
            f"--bind-address={self.host}",
            f"--port={self.port}",
            "--socket=mariadb.sock",  # relative, as a socket's path is limited to 107 bytes
            *OPTIONS,
            *JOURNAL,
            *self._options,
        ]
        self._process = spawn(command, self.log)
        wait_until_up(self._process, self._answers, "MariaDB", self.log)
        return self

    def _answers(self) -> bool:
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def shut_down(self) -> None:
        """Ends the server in order, and keeps its data."""
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._process = None

    def stop(self) -> None:
        """Kills the server and removes its data."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
        shutil.rmtree(self.folder / "data", ignore_errors=True)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def connect(self, database: str | None = None) -> "pymysql.Connection[Any]":
        """Connects as root, past the StarRocks stand-in."""
        return pymysql.connect(
            host=self.host,
            port=self.port,
            user="root",
            database=database,
            autocommit=True,
            collation="utf8mb4_nopad_bin",
            ssl_disabled=True,
        )

    def execute(self, sql: str, args: Any = None, database: str | None = None) -> list[Any]:
        """Runs one statement as root and returns its rows."""
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(sql, args)
            return list(cursor.fetchall())

    def create_user(
        self,
        name: str,
        password: str,
        grants: Sequence[str] = (),
        *,
        plugin: str = "mysql_native_password",
        host: str = "%",
    ) -> None:
        """Makes an account for both MariaDB and the StarRocks stand-in.

        A grant reads like "SELECT ON ssb.*". Only the stand-in heeds `plugin`, where
        "mysql_clear_password" makes an LDAP-like account, and `host`: a LIKE pattern, a
        "[domain]", or "" for a user of a security integration.
        """
        self.execute("CREATE OR REPLACE USER %s IDENTIFIED BY %s", (name, password))
        self.execute(
            f"REPLACE INTO {STANDIN_DATABASE}.accounts VALUES (%s, %s, %s, %s)",
            (name, password, plugin, host),
        )
        for grant in grants:
            option = " WITH GRANT OPTION" if grant.startswith("ALL") else ""
            self.execute(f"GRANT {grant} TO %s{option}", (name,))
