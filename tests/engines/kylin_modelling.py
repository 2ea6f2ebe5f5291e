"""A front for the Kylin stand-in that adds the REST calls for projects, tables and models.

It passes every other request on. The stand-in always reads its own MariaDB, wherever the JDBC
settings point. As in Kylin's standalone image, a model's storage is Delta by default.
"""

import http.client
import json
import re
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from engines.kylin_models import Index, Join, Model
from engines.kylin_server import KylinControl, KylinError
from engines.process import HOST, free_port

JDBC_SOURCE = 8
DELTA_STORAGE = 3
JDBC = "kylin.source.jdbc."


class _RefusalError(Exception):
    def __init__(self, code: str, text: str) -> None:
        self.reply = {"code": "999", "data": None, "msg": f"{code}: {text}"}


def _measure(measure: Any) -> str:
    (parameter,) = measure["parameter_value"]
    argument = parameter["value"] if parameter["type"] == "column" else "*"
    return f"{measure['expression']}({argument}) {measure['return_type']}".strip()


def _join(table: Any) -> Join:
    keys = zip(table["join"]["foreign_key"], table["join"]["primary_key"], strict=True)
    on = {foreign: primary.partition(".")[2] for foreign, primary in keys}
    return Join(table["table"], on, table["join"]["type"], table["alias"])


def _model(request: Any) -> Model:
    dimensions = [dimension["column"] for dimension in request["simplified_dimensions"]]
    return Model(
        request["alias"],
        request["fact_table"],
        [Index(dimensions)] if request["with_base_index"] else [],
        [_measure(measure) for measure in request["simplified_measures"]],
        [_join(table) for table in request["join_tables"]],
        {column["columnName"]: column["expression"] for column in request["computed_columns"]},
        partition=request["partition_desc"]["partition_date_column"],
        partition_format=request["partition_desc"]["partition_date_format"],
        segments=(),
        dimensions=dimensions,
        storage_type=request.get("storage_type") or DELTA_STORAGE,
    )


class _Server(ThreadingHTTPServer):
    def __init__(self, kylin: KylinControl) -> None:
        super().__init__((HOST, free_port()), _Handler)
        self.kylin = kylin
        self.projects: dict[str, dict[str, str]] = {}

    def _load(self, table: str, project: str) -> bool:
        settings = self.projects[project]
        if not {f"{JDBC}{key}" for key in ("connection-url", "driver", "user")} <= settings.keys():
            return False
        try:
            self.kylin.load_table(
                table, project=project, jdbc_url=settings[f"{JDBC}connection-url"]
            )
        except KylinError:
            return False
        return True

    def change(self, method: str, path: list[str], body: Any, query: dict[str, str]) -> Any:
        match method, path:
            case "POST", ["projects"] if body["name"] not in self.projects:
                self.kylin.define_project(body["name"])
                self.projects[body["name"]] = {}
            case "PUT", ["projects", project, "config"]:
                if f"{JDBC}source.enable" in body:
                    raise _RefusalError(
                        "KE-010043215", f'Can\'t modify this configuration "{JDBC}pass".'
                    )
                self.projects[project].update(body)
            case "DELETE", ["projects", project]:
                del self.projects[project]
                self.kylin.drop_project(project)
            case "POST", ["tables"] if body["data_source_type"] == JDBC_SOURCE:
                loaded = [table for table in body["tables"] if self._load(table, body["project"])]
                return {"loaded": loaded, "failed": [t for t in body["tables"] if t not in loaded]}
            case "POST", ["models"]:
                self.kylin.define_model(_model(body), body["project"])
            case "DELETE", ["models", model]:
                self.kylin.drop_model(model, query["project"])
            case _:
                raise KylinError(f"refused: {method} {path}")
        return ""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def _handle(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        own = re.match(r"/kylin/api/(projects[^?]*|tables|models(?:/\w+)?)(\?|$)", self.path)
        status, reply = (
            self._change(own[1], body) if own and self.command != "GET" else self._pass(body)
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_DELETE = _handle

    def _change(self, path: str, body: bytes) -> tuple[int, bytes]:
        login = b64encode(f"{self.server.kylin.user}:{self.server.kylin.password}".encode())
        if self.headers["Authorization"] != f"Basic {login.decode()}":
            return HTTPStatus.UNAUTHORIZED, b'{"code": "999", "msg": "KE-010003208"}'
        query = dict(parse_qsl(urlsplit(self.path).query))
        try:
            data = self.server.change(
                self.command, path.split("/"), json.loads(body or "null"), query
            )
        except _RefusalError as refusal:
            return HTTPStatus.INTERNAL_SERVER_ERROR, json.dumps(refusal.reply).encode()
        except (KeyError, KylinError) as error:
            reply = {"code": "999", "data": None, "msg": repr(error)}
            return HTTPStatus.INTERNAL_SERVER_ERROR, json.dumps(reply).encode()
        return HTTPStatus.OK, json.dumps({"code": "000", "data": data, "msg": ""}).encode()

    def _pass(self, body: bytes) -> tuple[int, bytes]:
        headers = {key: value for key, value in self.headers.items() if key != "Accept-Encoding"}
        with closing(http.client.HTTPConnection(HOST, self.server.kylin.port)) as connection:
            connection.request(self.command, self.path, body or None, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


@contextmanager
def modelling_front(kylin: KylinControl) -> Iterator[str]:
    """Yields the URL to use in place of the stand-in's."""
    with _Server(kylin) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
