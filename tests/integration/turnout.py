"""The turnout process under test."""

import http.client
import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, Self

from engines import ssb
from engines.mariadb import MariaDB
from engines.process import HOST, ROOT, free_port, spawn, wait_for, wait_until_up
from integration.clients import Connection, Endpoint, connect

BINARY = Path(os.environ.get("TURNOUT_BIN", ROOT / "build" / "turnout")).resolve()
API_TOKEN = "test-token"
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")

Settings = Mapping[str, Any]


def merge(base: Settings, changes: Settings) -> dict[str, Any]:
    """Mappings merge, None removes a setting, and anything else replaces it."""
    merged = dict(base)
    for name, value in changes.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
            merged[name] = merge(merged[name], value)
        else:
            merged[name] = value
    return merged


def address(endpoint: Endpoint) -> str:
    return f"{endpoint.host}:{endpoint.port}"


class KylinAccount(Protocol):
    @property
    def url(self) -> str: ...

    @property
    def user(self) -> str: ...


# Lets Kylin answer for tables without versions: those of MySQL, MariaDB and external catalogs.
UNVERSIONED = {"freshness": {"max_staleness": "10m"}}


def default_settings(starrocks: Endpoint, kylin: KylinAccount | None = None) -> dict[str, Any]:
    """Free ports and short intervals. Without Kylin, turnout is a relay."""
    settings: dict[str, Any] = {
        "version": 1,
        "listen": f"{HOST}:{free_port()}",
        "data_dir": "data",
        "workers": 2,
        "shutdown_timeout": "2s",
        "starrocks": {
            "frontends": [address(starrocks)],
            "user": ssb.SERVICE[0],
            "password": {"env": "TURNOUT_STARROCKS_PASSWORD"},
        },
        "admin": {
            "listen": f"{HOST}:{free_port()}",
            "tokens": [{"name": "tests", "token": {"env": "TURNOUT_API_TOKEN"}, "role": "admin"}],
            "admins": [ssb.ADMIN[0]],
            "viewers": [ssb.DEMO[0]],
        },
    }
    if kylin:
        settings["kylin"] = {
            "nodes": [kylin.url],
            "user": kylin.user,
            "password": {"env": "TURNOUT_KYLIN_PASSWORD"},
            "catalog_refresh": "1s",
        }
        settings["databases"] = [{"database": "ssb", "kylin_project": "ssb"}]
        settings["freshness"] = {"interval": "1s"}
        if isinstance(starrocks, MariaDB):
            settings = merge(settings, UNVERSIONED)
        # Most tests count the statements that reach an engine.
        settings["shadow"] = {"one_in": 0, "self_check": False}
        # Most tests ask why Kylin alone does not answer.
        settings["split"] = {"max_rows": 0}
        # Most tests count on each query reaching Kylin.
        settings["cache"] = {"max_size": 0, "coalesce": False}
    return settings


# Changes that put the tests' settings back to what a user gets.
AS_SHIPPED: Settings = {
    **dict.fromkeys(["workers", "freshness", "shadow", "split", "cache"]),
    "starrocks": {"probe_lifetime": None},
    "kylin": {"catalog_refresh": None},
}


class Turnout:
    """`turnout serve` in a folder of its own. The settings are written as JSON, which is YAML."""

    host = HOST

    def __init__(
        self, folder: Path, settings: Settings, environment: Mapping[str, str] | None = None
    ) -> None:
        self.folder = folder
        self.config = folder / "turnout.yaml"
        self.log_file = folder / "stderr.log"
        self.environment = {
            "TURNOUT_STARROCKS_PASSWORD": ssb.SERVICE[1],
            "TURNOUT_KYLIN_PASSWORD": "KYLIN",
            "TURNOUT_API_TOKEN": API_TOKEN,
            "UBSAN_OPTIONS": "print_stacktrace=1",
            **os.environ,
            **(environment or {}),
        }
        self.settings: dict[str, Any] = {}
        self.write_settings(settings)
        self._process: subprocess.Popen[bytes] | None = None

    def write_settings(self, changes: Settings) -> None:
        self.settings = merge(self.settings, changes)
        self.config.write_text(json.dumps(self.settings, indent=2, default=str, ensure_ascii=False))

    @property
    def port(self) -> int:
        return int(self.settings["listen"].rpartition(":")[2])

    @property
    def admin_port(self) -> int:
        return int(self.settings["admin"]["listen"].rpartition(":")[2])

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log(self) -> str:
        """Standard output and error, and the log file if one is set."""
        files = [self.log_file, self.folder / self.settings.get("log", {}).get("file", "")]
        return "".join(file.read_text(errors="replace") for file in files if file.is_file())

    def start(self) -> Self:
        """Returns once turnout listens, which may be before it has Kylin's catalog."""
        starts = self.log.count("turnout is ready")
        command = [str(BINARY), "serve", "--config", str(self.config)]
        self._process = spawn(command, self.log_file, self.environment)

        def listens() -> object:
            if "admin" in self.settings and "tls" not in self.settings["admin"]:
                return self.http("/healthz", timeout=5)
            return self.log.count("turnout is ready") > starts

        wait_until_up(self._process, listens, "turnout", self.log_file)
        return self

    def wait_for_kylin(self) -> Self:
        """Returns once the catalog is loaded and its freshness has been checked. On a real
        Kylin that has just started, the self-check can add a minute."""
        try:
            wait_for(lambda: json.loads(self.http("/readyz")[1])["kylin"] == "up", "Kylin", 180)
        except TimeoutError as error:
            error.add_note(self.log[-4000:])
            raise
        return self

    def wait_for_log(self, text: str, count: int = 1) -> None:
        wait_for(lambda: self.log.count(text) >= count, f"{text!r} in {self.log_file}")

    def reload(self, changes: Settings | None = None) -> None:
        self.write_settings(changes or {})
        os.kill(self.pid, signal.SIGHUP)

    def stop(self) -> None:
        """Sends SIGTERM, and fails unless turnout exits with 0 and no sanitizer has spoken."""
        if not self._process:
            return
        self._process.terminate()
        try:
            status: int | str = self._process.wait(60)
        except subprocess.TimeoutExpired:
            status = "none, a minute after SIGTERM"
        self.kill()
        assert status == 0, f"turnout's exit status is {status}:\n{self.log[-8000:]}"

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
        _check_sanitizers(self.log)

    def connect(
        self,
        user: str = ssb.DEMO[0],
        password: str | None = None,
        database: str | None = "ssb",
        **options: Any,
    ) -> Connection:
        return connect(self, user, password, database, **options)

    def http(
        self, path: str, token: str | None = API_TOKEN, timeout: float = 60
    ) -> tuple[int, str]:
        """The status and body of a GET on the admin port."""
        connection = http.client.HTTPConnection(self.host, self.admin_port, timeout=timeout)
        try:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def history(self, parameters: str = "limit=1000") -> list[dict[str, Any]]:
        status, body = self.http(f"/api/history?{parameters}")
        assert status == http.HTTPStatus.OK, body
        return list(json.loads(body)["items"])

    def run(self, *arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs another subcommand in this folder, where it finds turnout.yaml."""
        return run_turnout(*arguments, **{"cwd": self.folder, "env": self.environment, **options})

    def memory(self, field: str = "VmRSS") -> int:
        """A size from /proc/PID/status, in bytes."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def _check_sanitizers(output: str) -> None:
    report = SANITIZER_REPORT.search(output)
    assert not report, output[max(report.start() - 200, 0) :][:8000]


def run_turnout(*arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the program to its end. The options are those of subprocess.run."""
    done = subprocess.run(
        [BINARY, *arguments], capture_output=True, text=True, timeout=120, **options
    )
    _check_sanitizers(done.stderr)
    return done
