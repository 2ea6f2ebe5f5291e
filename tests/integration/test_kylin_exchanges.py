"""The catalog loader reads the replies of a real Kylin rightly."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from engines.kylin_exchanges import PREFIX, exchanges, source_tables
from engines.process import HOST, free_port
from integration.api import Api
from integration.clients import connect
from integration.harness import explain_route
from integration.turnout import Turnout, default_settings, merge

SELECTING = ("project", "model", "model_name", "lite", "segment_id")
# The tables lack the rows of these models.
ASKED = [("life", "mp"), ("ssb", "sales")]
EMPTY = {"code": "000", "data": {"value": [], "total_size": 0}}


def key(url):
    """Kylin has one list of sub-partitions, under a public route and one of its web UI."""
    path, query = urlsplit(url).path.removeprefix(PREFIX), dict(parse_qsl(urlsplit(url).query))
    path = "multi_partition" if path.endswith("multi_partition") else path
    return path, query.get("source_type", "9"), *map(query.get, SELECTING)


@contextmanager
def recorded_kylin(zone):
    """Gives each request the first reply that the captures have for it."""
    captured = [e for name in ("catalog", "access") for e in exchanges(name)]
    whole = [e for e in captured if e.items and e.query.get("page_size") != "1"]
    replies = {key(e.url): e.reply["body"] for e in reversed(whole)}
    replies[key("/health")] = next(e for e in captured if e.note == "health as JSON").reply["body"]
    replies[key("/admin/instance_info")] = {"code": "000", "data": {"instance.timezone": zone}}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            # The captures lack the login's route, and some lists of JDBC tables and of indexes.
            anonymous = "authentication" in self.path and not self.headers["Authorization"]
            reply = replies.get(key(self.path), EMPTY)
            body = json.dumps({"msg": "KE-010003209"} if anonymous else reply).encode()
            self.send_response(401 if anonymous else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, free_port()), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://{HOST}:{server.server_port}", user="ADMIN")
        finally:
            server.shutdown()


@contextmanager
def loaded(folder, starrocks, zone, *projects):
    with recorded_kylin(zone) as kylin:
        changes = {
            "databases": [{"database": f"{p.upper()}_KYLIN", "kylin_project": p} for p in projects],
            "models": [
                {"project": p, "name": name, "freshness": "tolerate"}
                for p, name in ASKED
                if p in projects
            ],
        }
        turnout = Turnout(folder, merge(default_settings(starrocks, kylin), changes))
        try:
            yield turnout.start().wait_for_kylin()
        finally:
            turnout.stop()


@pytest.fixture(scope="module")
def turnout(tmp_path_factory, mariadb, starrocks):
    with source_tables(mariadb):
        mariadb.execute("INSERT INTO LIFE_KYLIN.MP (D, K) VALUES ('2025-01-05', 'k1')")
        folder = tmp_path_factory.mktemp("turnout")
        with loaded(folder, starrocks, "UTC", "ssb", "fn", "life", "w27") as running:
            yield running


def spans(model):
    return [(segment["start"], segment["end"]) for segment in model["segments"]]


def test_only_the_model_that_was_not_built_yet_is_set_aside(turnout):
    models = Api(turnout).get("/api/indexes")["items"]
    assert len(models) == 12
    # The captures lack some models' indexes.
    problems = {m["name"]: m["problem"] for m in models if m["problem"] != "it has no index"}
    usable = dict.fromkeys(["edges", "m", "mp", "m1", "sales", "star", "star_left"])
    assert problems == usable | {"cells": "it is offline in Kylin"}


def test_joins_segments_and_indexes(turnout):
    star = Api(turnout).get("/api/indexes/ssb/star")
    names = [table.partition(".")[2] for table in star["tables"]]
    assert names == ["LINEORDER", "DATES", "CUSTOMER", "SUPPLIER", "PART"]
    assert spans(star) == [(f"{y}-01-01", f"{y + 1}-01-01") for y in range(1992, 1999)]
    assert all(segment["source_rows"] > 0 for segment in star["segments"])
    indexes = {i["id"]: (len(i["dimensions"]), i["built_segments"]) for i in star["indexes"]}
    assert indexes == {30001: (11, 7), 40001: (7, 7), 50001: (16, 7)}

    mixed = Api(turnout).get("/api/indexes/w27/m1")
    assert [index["kind"] for index in mixed["indexes"]] == [*["aggregate"] * 3, "table"]
    assert spans(Api(turnout).get("/api/indexes/fn/edges")) == [(None, None)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT K, SUM(V) FROM LIFE_KYLIN.MP WHERE K = 'k1' GROUP BY 1",
        "SELECT SUM(LO_EXTENDEDPRICE * LO_DISCOUNT) FROM SSB_KYLIN.LINEORDER",
    ],
    ids=["sub-partition", "computed column"],
)
def test_a_query_is_covered(turnout, sql):
    with connect(turnout, "admin") as connection:
        assert explain_route(connection, sql).reason == "covered"


def test_bounds_are_read_in_kylins_zone(turnout, starrocks, tmp_path):
    with loaded(tmp_path, starrocks, "GMT+08:00", "tz") as eastern:
        model = Api(eastern).get("/api/indexes/tz/e")
    assert spans(model) == [("2025-01-01", "2025-02-01"), ("2025-02-01", "2025-03-01")]
