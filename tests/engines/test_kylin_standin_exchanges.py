"""The stand-in answers the requests of a real Kylin's captures as that Kylin did.

Compared are the status, the error code, whether a cookie is set, and the fields that turnout
reads: by value where the stand-in can be put in the same state, otherwise by type. The source's
tables are empty, so row counts and sizes are among the latter, as are ids and times."""

import http.client
import json
import re
from base64 import b64encode
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from difflib import unified_diff
from pprint import pformat
from urllib.parse import urlsplit

import pytest

from engines.kylin_exchanges import (
    PREFIX,
    definitions,
    dimensions_of,
    exchanges,
    measures_of,
    model_of,
    source_tables,
)
from engines.kylin_modelling import modelling_front
from engines.kylin_models import Index, Segment
from engines.kylin_server import PUBLIC_JSON, KylinServer
from engines.process import wait_for

# Exchanges that are left out, by a pattern for their note or URL.
NOT_IMITATED = {
    "^(restart a job|merge segments|drop a segment)$": "turnout never sends these requests",
    "^a failed job$": "the request that started it is not in the captures",
    "whose tables are not loaded": "the stand-in loads a model's tables itself",
    "project=w13": "the captures lack the definition of that model",
}
# What `read` leaves out or evens out, beyond the fields that turnout ignores:
# - Kylin adds an index that spans a model's aggregate groups, and counts it among those added.
#   The stand-in adds only the index that was asked for.
# - The stand-in's jobs end at once, so it shows no BUILDING index, and no job on its way.
# - A model that is WARNING and one that is ONLINE are the same to turnout.
# - Kylin gives null where the stand-in gives "" for a filter, or the table's name for an alias.
# - MariaDB's BOOLEAN reaches the stand-in as a TINYINT.
JDBC_URL = "jdbc:mysql://source?nullCatalogMeansCurrent=true"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def values(entry, names):
    return {name: entry[name] for name in names.split()}


def types(entry, names):
    return {name: type(entry[name]) for name in names.split()}


def read_columns(table):
    columns = ((column["name"], column["datatype"].lower()) for column in table["columns"])
    return sorted((name, kind.replace("boolean", "tinyint")) for name, kind in columns)


def read_model(model):
    found = values(model, "alias fact_table model_type storage_type model_broken") | {
        "uuid": type(model["uuid"]),
        "served": model["status"] in ("ONLINE", "WARNING"),
        "filter": model["filter_condition"] or None,
        "alias of the fact table": model["fact_table_alias"] or model["fact_table"].split(".")[1],
        "joins": [
            values(table, "table alias flattenable join_relation_type")
            | values(table["join"], "type primary_key foreign_key non_equi_join_condition")
            for table in model["join_tables"]
        ],
        "partition": (desc := model["partition_desc"])
        and values(desc, "partition_date_column partition_date_format"),
        "parts": (desc := model["multi_partition_desc"]) and values(desc, "columns partitions"),
        "computed": [
            values(column, "tableAlias columnName expression datatype")
            for column in model["computed_columns"]
        ],
    }
    if "all_measures" in model:
        found["dimensions"] = sorted(dimensions_of(model))
        found["measures"] = [
            values(measure["function"], "expression parameters returntype")
            for measure in model["all_measures"]
        ]
        found["tables"] = {t["table"]: read_columns(t) for t in model["simplified_tables"]}
    return found


def read_segment(segment):
    return (
        values(segment, "name status index_count multi_partitions multi_partition_count")
        | values(segment["segRange"], "date_range_start date_range_end")
        | types(segment, "id create_time_utc last_build_time source_count")
    )


def read_index(index):
    order = index["col_order"]
    return types(index, "data_size") | {
        "id": index["id"],
        "built": index["status"] == "ONLINE",
        "columns": sorted(item["key"] for item in order if item["value"] == "column"),
        "measures": sum(item["value"] == "measure" for item in order),
    }


def read_table(table):
    return (
        values(table, "database name last_snapshot_path")
        | types(table, "snapshot_last_modified")
        | {"columns": read_columns(table)}
    )


LISTS = {
    "/projects": lambda p: values(p, "name") | types(p, "override_kylin_properties"),
    "/tables": read_table,
    "/models": read_model,
    "/models/.+/segments": read_segment,
    "/models/.+/multi_partition": lambda part: values(part, "id values status"),
    "/index_plans/index": read_index,
    "/jobs": lambda job: types(job, "id job_status") | {"ratio": job["step_ratio"] >= 0},
}
OTHERS = {
    "GET /admin/instance_info": lambda data: data,
    "GET /index_plans/rule": lambda data: types(data, "aggregation_groups"),
    "PUT /index_plans/rule_based_index_diff": lambda data: values(
        data, "increase_layouts decrease_layouts"
    ),
    "PUT /index_plans/agg_groups": lambda data: (
        types(data, "added_layouts_size") | values(data, "removed_layouts_size")
    ),
    "POST /models/.+/indexes": lambda data: values(data, "type") | types(data, "job_id"),
    "(POST|PUT) /models/.+/segments": lambda data: [
        values(job, "job_name") | types(job, "job_id") for job in data["jobs"]
    ],
    "POST /tables": lambda data: (sorted(data["loaded"]), sorted(data["failed"])),
}


def read(exchange, status, body):
    """What turnout, or the loader of the sample data, takes from a reply."""
    if "code" not in body:
        return status, body["status"]
    if body["code"] != "000":
        return status, re.match(r"KE-\d+", body["msg"])[0]
    data = body["data"]
    for route, reader in LISTS.items():
        if exchange.method == "GET" and re.fullmatch(route, exchange.path):
            entries = [reader(entry) for entry in data["value"]]
            # Which entry comes first depends on the order of changes.
            if exchange.query.get("page_size") == "1":
                return status, [sorted(entry) for entry in entries]
            return status, data["total_size"], sorted(entries, key=str)
    for route, reader in OTHERS.items():
        if re.fullmatch(route, f"{exchange.method} {exchange.path}"):
            return status, reader(data)
    return status


class Replay:
    """The stand-in with the captures' accounts and models, and its ids for Kylin's."""

    def __init__(self, kylin):
        self.kylin, self.url, self.zone = kylin, kylin.url, UTC
        self.ids, self.cookie, self.last = {}, "", None
        self.definitions = {d["uuid"]: d for d in reversed(definitions())}
        kylin.reset()
        kylin.set_user("reader", "KYLIN", ["ssb"], "READ")
        kylin.set_user("noquery", "KYLIN", ["ssb"], "READ", data_query=False)
        kylin.set_user("outsider", "KYLIN", [], "READ")
        kylin.set_user("locked", "KYLIN")

    def load(self, *projects):
        chosen = [d for d in self.definitions.values() if d["project"] in projects]
        for project, table in {
            (d["project"], t["table"]) for d in chosen for t in d["simplified_tables"]
        }:
            self.kylin.load_table(table, project=project, jdbc_url=JDBC_URL)
        for definition in chosen:
            self.define(definition)

    def segment(self, entry):
        def day(key):
            seconds = entry["segRange"][key] / 1000
            return f"{datetime.fromtimestamp(seconds, self.zone):%Y-%m-%d %H:%M:%S}"

        whole = entry["name"] == "FULL_BUILD"
        bounds = (None, None) if whole else map(day, ("date_range_start", "date_range_end"))
        return Segment(*bounds, [*range(1, entry["index_count"] + 1)], status=entry["status"])

    def define(self, definition, segments=None, indexes=None):
        """With these entries of Kylin's lists; by default, the definition's own segments."""
        entries = definition["segments"] if segments is None else segments
        entries = sorted(entries, key=lambda entry: entry["status"] == "NEW")
        count = max((entry["index_count_total"] for entry in entries), default=1)
        layouts = [Index(dimensions_of(definition), id=n + 1) for n in range(count)]
        built = [self.segment(entry) for entry in entries]
        if indexes:
            layouts = [self.index(definition, entry) for entry in indexes]
            online = [entry["id"] for entry in indexes if entry["status"] == "ONLINE"]
            built = [Segment(built[0].start, built[0].end, online)]
        made = self.kylin.define_model(model_of(definition, layouts, built), definition["project"])
        self.ids[definition["uuid"]] = made["uuid"]
        self.ids |= zip((entry["id"] for entry in entries), made["segments"], strict=False)
        return made

    @staticmethod
    def index(definition, entry):
        keys = {
            kind: [item["key"] for item in entry["col_order"] if item["value"] == kind]
            for kind in ("column", "measure")
        }
        measures = [measures_of(definition)[name] for name in keys["measure"]]
        return Index(keys["column"], measures, not measures, entry["id"])

    def arrange(self, exchange):
        """Puts the model that a listing is about in the state that the listing shows."""
        if "GMT+8" in exchange.note and self.zone == UTC:
            self.kylin.set_time_zone("GMT+08:00")
            self.zone = timezone(timedelta(hours=8))
        if exchange.method != "GET" or not exchange.items:
            return
        about = self.definitions.get((re.findall(UUID, exchange.url) or [""])[0])
        if exchange.query.get("lite") == "false":
            self.definitions[exchange.items[0]["uuid"]] = exchange.items[0]
            self.define(exchange.items[0])
        elif exchange.path == "/models":
            for model in exchange.items:
                self.define(self.definitions[model["uuid"]], None if model["storage"] else [])
        elif exchange.path.endswith("/segments"):
            self.define(about, exchange.items)
        elif exchange.path == "/index_plans/index":
            made = self.define(about, indexes=exchange.items)
            self.ids[exchange.query.get("segment_id")] = made["segments"][0]

    def login(self, exchange):
        """The captures mask passwords and cookies, so the note or the reply tells a bad one."""
        if basic := re.fullmatch("Basic <(.+)>", exchange.headers.get("Authorization", "")):
            wrong = "wrong password" in exchange.note or exchange.reply["status"] == 401
            pair = f"{basic[1]}:{'wrong' if wrong else 'KYLIN'}"
            return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}
        if "Cookie" not in exchange.headers:
            return {}
        self.call("GET", f"{PREFIX}/projects", base=self.kylin.url)
        if exchange.path == "/projects" and not exchange.items:
            self.kylin.end_sessions("ADMIN")
        return {"Cookie": self.cookie}

    def call(self, method, url, body=None, headers=None, base=None):
        admin = {"Authorization": f"Basic {b64encode(b'ADMIN:KYLIN').decode()}"}
        headers = {"Accept": PUBLIC_JSON, **admin} if headers is None else headers
        with closing(http.client.HTTPConnection(urlsplit(base or self.url).netloc)) as connection:
            connection.request(method, url, body, {"Content-Type": "application/json", **headers})
            response = connection.getresponse()
            cookie = response.getheader("Set-Cookie")
            self.cookie = cookie.partition(";")[0] if cookie else self.cookie
            return response.status, json.load(response), bool(cookie)

    def own_ids(self, text):
        return re.sub(f"{UUID}(-{UUID})?", lambda id: self.ids.get(id[0], id[0]), text)

    def follow_jobs(self, real, own):
        def job_ids(data):
            jobs = data.get("jobs", [data]) if isinstance(data, dict) else []
            return [job["job_id"] for job in jobs if job.get("job_id")]

        def status(job):
            listed = self.call("GET", f"{PREFIX}/jobs?time_filter=4&key={job}")[1]
            return listed["data"]["value"][0]["job_status"]

        self.ids |= zip(job_ids(real), job_ids(own), strict=False)
        for job in job_ids(own):
            wait_for(lambda job=job: status(job) == "FINISHED", "the job")

    def send(self, exchange):
        """Returns what is read from the stand-in's reply, and from Kylin's."""
        self.arrange(exchange)
        sent = exchange.body
        if exchange.path.endswith("rule_based_index_diff"):  # it repeats the reply before it
            sent = sent | {"aggregation_groups": self.last["aggregation_groups"]}
        status, body, cookie = self.call(
            exchange.method,
            self.own_ids(exchange.url),
            sent and self.own_ids(json.dumps(sent)),
            {"Accept": exchange.headers["Accept"], **self.login(exchange)},
        )
        real, self.last = exchange.reply, body.get("data")
        self.follow_jobs(real["body"].get("data"), self.last)
        own, wanted = read(exchange, status, body), read(exchange, real["status"], real["body"])
        # The front for modelling passes no cookie on.
        if self.url != self.kylin.url:
            return own, wanted
        return (own, cookie), (wanted, "Set-Cookie" in real["headers"])

    def run(self, name):
        differences = []
        for exchange in exchanges(name):
            subjects = exchange.note, exchange.url
            if not any(re.search(pattern, text) for pattern in NOT_IMITATED for text in subjects):
                own, real = (pformat(side).splitlines() for side in self.send(exchange))
                differences += unified_diff(real, own, exchange.place, "stand-in", lineterm="")
        assert not differences, "\n".join(differences)


@pytest.fixture(scope="module")
def server(mariadb):
    with source_tables(mariadb), KylinServer(source_port=mariadb.port) as running:
        yield running


def test_health_signing_in_and_permissions(server):
    replay = Replay(server)
    replay.load("ssb")
    replay.run("access")


def test_the_catalog(server):
    replay = Replay(server)
    replay.load("fn", "life", "ssb", "w27", "tz")
    replay.run("catalog")


def test_modelling_and_builds(server):
    replay = Replay(server)
    replay.load("fn", "life")
    by_name = {d["alias"]: d for d in replay.definitions.values()}
    replay.define(by_name["mp"], segments=[])
    server.add_index("g", Index(["d"]), "life")
    with modelling_front(server) as replay.url:
        source = {"connection-url": JDBC_URL, "driver": "", "user": ""}
        settings = {f"kylin.source.jdbc.{key}": value for key, value in source.items()}
        replay.call("POST", f"{PREFIX}/projects", json.dumps({"name": "scratch"}))
        replay.call("PUT", f"{PREFIX}/projects/scratch/config", json.dumps(settings))
        replay.run("upkeep")
