"""A stand-in for Stream Load: a frontend that redirects, and a backend with one table in memory."""

import base64
import json
import re
import threading
from collections import deque
from datetime import datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from engines.process import HOST, free_port

Json = dict[str, Any]

# What may befall the next loads. The last three come after the commit.
FAULTS = ("fail", "running", "drop_before_commit", "lose_reply", "hang", "publish_timeout")


class Table:
    """Takes its columns from a CREATE TABLE. `written` has every row that was ever committed, and
    `rows` is what the primary key leaves of them."""

    def __init__(self, ddl: str) -> None:
        self.name = ".".join(re.findall(r"`(\w+)`", ddl.partition("(")[0]))
        self.columns = re.findall(r"(?m)^  `(\w+)` ([A-Z]+)(?:\((\d+)\))?( NOT NULL)?", ddl)
        self.key = re.findall(r"\w+", ddl.partition("PRIMARY KEY (")[2].partition(")")[0])
        assert self.key == [column[0] for column in self.columns[: len(self.key)]]
        self.written: list[Json] = []

    def alter(self, statements: str) -> None:
        """Adds columns. The rows so far get NULL in them."""
        for name, kind in re.findall(r"ADD COLUMN `(\w+)` ([A-Z]+)", statements):
            assert name not in (column[0] for column in self.columns)
            self.columns = [*self.columns, (name, kind, "", "")]
            for row in self.written:
                row[name] = None

    @property
    def rows(self) -> list[Json]:
        return list({tuple(row[k] for k in self.key): row for row in list(self.written)}.values())

    def convert(self, row: Json) -> Json:
        """Drops keys that are not columns. Raises ValueError where strict mode filters the row."""
        for name, kind, length, required in self.columns:
            match row.get(name), kind:
                case None, _ if not required:
                    pass
                case int(number), "BIGINT" | "BOOLEAN" if -(2**63) <= number < 2**63:
                    pass
                case str(text), "VARCHAR" if len(text.encode()) <= int(length):
                    pass
                case str(text), "DATETIME" if datetime.fromisoformat(text).tzinfo is None:
                    pass
                case _:
                    raise ValueError(f"column {name} cannot hold {row.get(name)!r}")
        return {column[0]: row.get(column[0]) for column in self.columns}


class StreamLoadServer:
    user, password = "audit", "audit-password"

    def __init__(self) -> None:
        self.ports = free_port(), free_port()
        self.url = f"http://{HOST}:{self.ports[0]}"
        self.backend_host = HOST
        self.table: Table | None = None
        self.labels: set[str] = set()
        self.faults: deque[str] = deque()
        self.released = threading.Event()
        self._lock = threading.Lock()
        self._servers: list[ThreadingHTTPServer] = []

    def start(self) -> Self:
        for port in self.ports:
            server = ThreadingHTTPServer((HOST, port), lambda *parts: _Handler(self, *parts))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            self._servers.append(server)
        return self

    def stop(self) -> None:
        """An outage: the table and the labels stay."""
        while self._servers:
            server = self._servers.pop()
            server.shutdown()
            server.server_close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.released.set()
        self.stop()

    def load(self, table: Table, label: str, body: bytes) -> Json | None:
        """The reply, or None to close the connection without one."""
        with self._lock:
            if label in self.labels:
                return {"Status": "Label Already Exists", "ExistingJobStatus": "FINISHED"}
            fault = self.faults.popleft() if self.faults else None
            assert fault in (None, *FAULTS)
            if fault == "running":
                return {"Status": "Label Already Exists", "ExistingJobStatus": "RUNNING"}
            if fault == "fail":
                return {"Status": "Fail", "Message": "too many tablet versions"}
            if fault == "drop_before_commit":
                return None
            try:
                rows = [table.convert(row) for row in json.loads(body)]
            except ValueError as error:
                return {"Status": "Fail", "Message": f"too many filtered rows: {error}"}
            table.written += rows
            self.labels.add(label)
        if fault == "hang":
            self.released.wait(120)
        if fault in ("hang", "lose_reply"):
            return None
        status = "Publish Timeout" if fault else "Success"
        return {"Status": status, "NumberTotalRows": len(rows), "NumberLoadedRows": len(rows)}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, cluster: StreamLoadServer, *parts: Any) -> None:
        self.cluster = cluster
        super().__init__(*parts)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle_expect_100(self) -> bool:
        """Only a backend asks for the body."""
        return True

    def reply(self, status: HTTPStatus, answer: Json, location: str = "") -> None:
        body = json.dumps(answer).encode()
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def objection(self) -> str | None:
        table, headers = self.cluster.table, self.headers
        if headers["Expect"] != "100-continue":
            return "There is no 100-continue header"
        if not table or self.path != f"/api/{table.name.replace('.', '/')}/_stream_load":
            return "unknown table"
        if not re.fullmatch(r"[-\w]{1,128}", headers["label"] or "", re.ASCII):
            return "Wrong label format"
        if (headers["format"], headers["strip_outer_array"]) != ("json", "true"):
            return "The value is array type in json document stream"
        return None

    def do_PUT(self) -> None:
        cluster = self.cluster
        login = base64.b64encode(f"{cluster.user}:{cluster.password}".encode()).decode()
        self.close_connection = True
        if self.headers["Authorization"] != f"Basic {login}":
            self.reply(HTTPStatus.UNAUTHORIZED, {})
        elif (objection := self.objection()) or not cluster.table:
            self.reply(HTTPStatus.OK, {"Status": "FAILED", "Message": objection})
        elif self.connection.getsockname()[1] == cluster.ports[0]:
            backend = f"http://{cluster.backend_host}:{cluster.ports[1]}{self.path}"
            self.reply(HTTPStatus.TEMPORARY_REDIRECT, {}, backend)
        else:
            super().handle_expect_100()
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if answer := cluster.load(cluster.table, self.headers["label"], body):
                self.reply(HTTPStatus.OK, answer)
