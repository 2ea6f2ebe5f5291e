"""Builds, runs and controls the Kylin stand-in (docs/kylin-stand-in.md)."""

import dataclasses
import http.client
import json
import os
import subprocess
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from engines.cache import cached_folder
from engines.kylin_models import PROJECT, Index, Model, Segment
from engines.process import free_port

SOURCES = Path(__file__).resolve().parent / "kylin"
PUBLIC_JSON = "application/vnd.apache.kylin-v4-public+json"
# On Calcite's code the optimising compiler costs more time than it saves in a test run.
JVM_OPTIONS = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Xms768m",
    "-Xmn384m",
    "-Xmx2g",
    # Standard output is for the port.
    "-Xlog:disable",
    "-Xlog:all=error:stderr",
)

Json = dict[str, Any]


class KylinError(RuntimeError):
    """The stand-in could not be built or started, or refused a control command."""


def build() -> Path:
    """The folder of the stand-in's jar, which is built first if its sources have changed."""

    def make(target: Path) -> None:
        command = ["mvn", "--batch-mode", "--quiet", f"-Dstandin.target={target}", "package"]
        _run(command, cwd=SOURCES, env={"MAVEN_OPTS": " ".join(JVM_OPTIONS), **os.environ})
        # A run that only warms up leaves its classes in an archive, which later runs map.
        settings = {"source_host": "", "source_user": "", "source_password": "", "port": 0}
        settings |= {"time_zone": "UTC", "user": "", "password": ""}
        _run(_java(target, "ArchiveClassesAtExit"), input=json.dumps(settings))

    files = [SOURCES / "pom.xml", *sorted((SOURCES / "src").rglob("*.java"))]
    return cached_folder("kylin", (file.name.encode() + file.read_bytes() for file in files), make)


def _java(target: Path, archive_option: str) -> list[str]:
    archive = f"-XX:{archive_option}={target / 'classes.jsa'}"
    return ["java", *JVM_OPTIONS, archive, "-jar", os.fspath(target / "kylin-stand-in.jar")]


def _run(command: Sequence[str], **options: Any) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        raise KylinError(f"cannot build the Kylin stand-in:\n{done.stdout}{done.stderr}")


class KylinControl:
    """A client of the control API, which real Kylin does not have."""

    def __init__(self, port: int, user: str = "ADMIN", password: str = "KYLIN") -> None:
        self.host = "127.0.0.1"
        self.port = port
        self.user = user
        self.password = password

    @property
    def url(self) -> str:
        """The server's address, without /kylin/api."""
        return f"http://{self.host}:{self.port}"

    def _post(self, path: str, body: Json, headers: Mapping[str, str]) -> Json:
        connection = http.client.HTTPConnection(self.host, self.port, timeout=300)
        try:
            text = json.dumps(body, default=dataclasses.asdict).encode()
            connection.request("POST", path, text, {"Content-Type": "application/json", **headers})
            response = connection.getresponse()
            reply = response.read()
        finally:
            connection.close()
        if response.status != http.HTTPStatus.OK:
            raise KylinError(f"{path}: {reply.decode()}")
        return dict(json.loads(reply))

    def _control(self, command: str, **arguments: object) -> Json:
        return self._post(f"/control/{command}", arguments, {})

    def query(self, sql: str, project: str = PROJECT, **fields: object) -> Json:
        """Runs POST /kylin/api/query, with forced_to_index unless told, and returns `data`."""
        login = b64encode(f"{self.user}:{self.password}".encode()).decode()
        headers = {"Accept": PUBLIC_JSON, "User-Agent": "tests", "Authorization": f"Basic {login}"}
        body = {"sql": sql, "project": project, "forced_to_index": True, **fields}
        return dict(self._post("/kylin/api/query", body, headers)["data"])

    def reset(self) -> None:
        """Forgets projects, faults, lock-outs, cached results, the log and a changed time zone."""
        self._control("reset")

    def set_time_zone(self, zone: str) -> None:
        """Changes the server's zone. Segments built earlier keep their epoch ranges."""
        self._control("set_time_zone", zone=zone)

    def set_user(
        self,
        user: str,
        password: str,
        projects: Sequence[str] | None = None,
        permission: str = "ADMINISTRATION",
        **flags: bool,
    ) -> None:
        """Adds or changes an account, unlocks it and ends its sessions.

        It has `permission` (READ, OPERATION, MANAGEMENT or ADMINISTRATION) in `projects`, or in
        all. The flags are `data_query` (True) and `disabled` (False).
        """
        rights = {"projects": projects, "permission": permission, **flags}
        self._control("set_user", user=user, password=password, **rights)

    def end_sessions(self, user: str) -> None:
        """Forgets the account's cookies, as Kylin does when its stored logins are lost."""
        self._control("end_sessions", user=user)

    def define_project(self, project: str = PROJECT, default_database: str = "DEFAULT") -> None:
        """Creates an empty project. Defining a model or loading a table does that too."""
        self._control("define_project", project=project, default_database=default_database)

    def drop_project(self, project: str = PROJECT) -> None:
        """Removes a project with its tables and models."""
        self._control("drop_project", project=project)

    def set_overrides(self, overrides: Mapping[str, str | None], project: str = PROJECT) -> None:
        """Sets project settings by their full names (`kylin.query.…`); None removes one."""
        self._control("set_overrides", project=project, overrides=overrides)

    def set_server_settings(self, settings: Mapping[str, str | None]) -> None:
        """Like `set_overrides`, but server-wide, where GET /projects does not show them."""
        self._control("set_server_settings", overrides=settings)

    def load_table(
        self,
        table: str,
        types: Mapping[str, str] | None = None,
        date_formats: Mapping[str, str] | None = None,
        project: str = PROJECT,
        jdbc_url: str | None = None,
    ) -> None:
        """Reads a table's columns from the source. A model loads the tables that are missing.

        `types` declares columns differently from the source (`{"lo_orderdate": "integer"}`), and
        `date_formats` says how such a column spells the source's dates (default yyyy-MM-dd for
        text, yyyyMMdd for integers). With `jdbc_url`, whose parameters alone count, it is a JDBC
        source's table; otherwise Hive's.
        """
        options = {"types": types, "date_formats": date_formats, "jdbc_url": jdbc_url}
        self._control("load_table", project=project, table=table, **options)

    def take_snapshot(self, table: str, project: str = PROJECT) -> None:
        """Copies a table's present rows as its snapshot."""
        self._control("take_snapshot", project=project, table=table)

    def drop_snapshot(self, table: str, project: str = PROJECT) -> None:
        """Removes a table's snapshot."""
        self._control("drop_snapshot", project=project, table=table)

    def define_model(self, model: Model, project: str = PROJECT) -> Json:
        """Creates or replaces a model and builds its segments: `uuid`, `layouts`, `segments`."""
        return self._control("define_model", project=project, model=model)

    def define_models(self, models: Iterable[Model], project: str = PROJECT) -> None:
        """Defines each of `models`."""
        for model in models:
            self.define_model(model, project)

    def drop_model(self, model: str, project: str = PROJECT) -> None:
        """Removes a model."""
        self._control("drop_model", project=project, model=model)

    def set_online(self, model: str, online: bool, project: str = PROJECT) -> None:
        """Takes a model offline or brings it back."""
        self._control("set_online", project=project, model=model, online=online)

    def add_index(self, model: str, index: Index, project: str = PROJECT) -> int:
        """Adds a layout, built in no segment yet, and returns its id."""
        return int(self._control("add_index", project=project, model=model, index=index)["id"])

    def build_segment(self, model: str, segment: Segment, project: str = PROJECT) -> str:
        """Copies the segment's rows now, replacing the segments it overlaps; returns its id."""
        reply = self._control("build_segment", project=project, model=model, segment=segment)
        return str(reply["id"])

    def refresh_segments(
        self, model: str, containing: str | None = None, project: str = PROJECT
    ) -> None:
        """Rebuilds every segment, or the one containing a date, with the layouts it had."""
        self._control("refresh_segments", project=project, model=model, containing=containing)

    def build_indexes(
        self, model: str, containing: str | None = None, project: str = PROJECT
    ) -> None:
        """Builds the indexes that the segments lack, or the one segment that contains a date."""
        self._control("build_indexes", project=project, model=model, containing=containing)

    def merge_segments(self, model: str, project: str = PROJECT) -> None:
        """Makes one segment of all, without reading the source."""
        self._control("merge_segments", project=project, model=model)

    def drop_segments(
        self, model: str, containing: str | None = None, project: str = PROJECT
    ) -> None:
        """Removes every segment, or the one containing a date."""
        self._control("drop_segments", project=project, model=model, containing=containing)

    def corrupt_index(self, model: str, layout: int | None = None, project: str = PROJECT) -> None:
        """Makes the sums and counts of one layout, or of all, wrong until they are rebuilt."""
        self._control("corrupt_index", project=project, model=model, layout=layout)

    def set_fault(self, kind: str, times: int | None = None, **options: object) -> None:
        """Turns a fault on, for `times` requests or until cleared; the docs list the kinds."""
        self._control("set_fault", kind=kind, times=times, **options)

    def clear_faults(self) -> None:
        """Turns every fault off, which also releases hanging requests."""
        self._control("clear_faults")

    def requests(self, kind: str | None = None) -> list[Json]:
        """The request log, oldest first; `kind` is query, cancel, metadata or failed_login."""
        return list(self._control("requests", kind=kind)["requests"])

    def queries(self) -> list[Json]:
        """The logged queries: `sql`, `project`, `stop_id`, `outcome`, `error`, `realizations`."""
        return self.requests("query")

    def clear_requests(self) -> None:
        """Empties the request log."""
        self._control("clear_requests")


class KylinServer(KylinControl):
    """The stand-in's process, which copies rows from the given MariaDB and ends with its parent.

    Port 0 stands for a free port, which every start reuses. Projects live in memory, so after
    `stop` or `kill` a start replays the commands that defined them, copying rows afresh.
    """

    _TRANSIENT = frozenset({"set_fault", "clear_faults", "requests", "clear_requests"})

    def __init__(
        self,
        *,
        source_port: int,
        source_host: str = "127.0.0.1",
        source_user: str = "root",
        source_password: str = "",
        port: int = 0,
        time_zone: str = "UTC",
        user: str = "ADMIN",
        password: str = "KYLIN",
        log: Path | None = None,
    ) -> None:
        super().__init__(port or free_port(), user, password)
        self._settings = {
            "source_host": source_host,
            "source_port": source_port,
            "source_user": source_user,
            "source_password": source_password,
            "time_zone": time_zone,
            "user": user,
            "password": password,
        }
        self._log = log or Path(os.devnull)
        self._process: subprocess.Popen[str] | None = None
        self._journal: list[tuple[str, Json]] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def pid(self) -> int | None:
        """The process id, while the server runs."""
        return self._process.pid if self._process and self._process.poll() is None else None

    def _control(self, command: str, **arguments: object) -> Json:
        reply = super()._control(command, **arguments)
        if command == "reset":
            self._journal.clear()
        elif command in ("drop_project", "drop_model"):
            self._forget(arguments)
        elif command not in self._TRANSIENT:
            if command == "define_model":
                self._forget(arguments)
            self._journal.append((command, arguments))
        return reply

    def _forget(self, subject: Json) -> None:
        """Replays nothing about a project or model that is gone, as its tables may be gone too."""

        def model_name(arguments: Json) -> object:
            model = arguments.get("model")
            return model.name if isinstance(model, Model) else model

        self._journal = [
            (command, arguments)
            for command, arguments in self._journal
            if arguments.get("project") != subject["project"]
            or model_name(subject) not in (None, model_name(arguments))
        ]

    def start(self) -> Self:
        """Returns once the server answers. Does nothing if it runs already."""
        if self.pid is not None:
            return self
        self.kill()
        command = _java(build(), "SharedArchiveFile")
        with self._log.open("a") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self._process = process
        print(json.dumps({**self._settings, "port": self.port}), file=process.stdin, flush=True)
        announced = process.stdout.readline() if process.stdout else ""
        if not announced:
            self.kill()
            raise KylinError(f"the Kylin stand-in did not start; see {self._log}")
        for name, arguments in self._journal:
            super()._control(name, **arguments)
        return self

    def stop(self) -> None:
        """Ends the server by closing its input, and waits for that."""
        if self._process:
            self._process.communicate()
            self._process = None

    def kill(self) -> None:
        """Ends the server with SIGKILL, cutting off requests in progress."""
        if self._process:
            self._process.kill()
            self.stop()

    def restart(self) -> Self:
        """Stops the server if it runs, and starts it on the same port."""
        self.stop()
        return self.start()
