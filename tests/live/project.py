"""A Kylin project whose models are built over JDBC from one StarRocks database."""

import re
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

from engines.kylin_models import Index, Model, Segment
from engines.process import wait_for
from integration.clients import query
from live.clusters import INTERNAL_JSON, ClusterError, Clusters

BUILD_SECONDS = 3600
JDBC_SOURCE = 8
CLASSIC_STORAGE = 1
# So that a model has just the indexes that it lists.
NO_SPANNING_INDEX = {"kylin.cube.aggrgroup.is-base-cuboid-always-valid": "false"}

Json = dict[str, Any]
# Two new projects that load tables at once can fail each other's transactions.
_writing = threading.Lock()


def _name(table: str) -> str:
    return table.rpartition(".")[2]


def _is_base_index(model: Model) -> bool:
    return len(model.indexes) == 1 and not model.indexes[0].table


def _spelled(column: str, kind: str, java_format: str) -> str:
    pattern = java_format.replace("yyyy", "%Y").replace("MM", "%m").replace("dd", "%d")
    text = f"DATE_FORMAT({column}, '{pattern}')"
    return f"CAST({text} AS SIGNED)" if kind == "integer" else text


class Project:
    """The database and the project are both called `name`.

    Kylin's JDBC source asks for DATABASE.TABLE in capitals, and StarRocks minds the case. So Kylin
    reads views in a second database, `views`."""

    def __init__(self, clusters: Clusters, name: str) -> None:
        self.clusters = clusters
        self.name = name
        self.views = f"{name}_kylin".upper()
        self._loaded: set[str] = set()
        self._models: dict[str, Model] = {}
        self._columns = cache(self._read_columns)

    def execute(self, sql: str, args: Any = None, database: str | None = None) -> list[Any]:
        with self.clusters.starrocks.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(sql, args)
            return list(cursor.fetchall())

    def create(self, undo: ExitStack) -> None:
        """Fails if a name is taken. `undo` removes only what this has created."""
        starrocks, kylin = self.clusters.starrocks, self.clusters.kylin
        for database in self.name, self.views:
            self.execute(f"CREATE DATABASE {database}")
            undo.callback(self.execute, f"DROP DATABASE {database}")
        with _writing:
            kylin.call("POST", "/projects", {"name": self.name})
        undo.callback(kylin.call, "DELETE", f"/projects/{self.name}")
        options = "useSSL=false&nullCatalogMeansCurrent=true"
        source = {
            "source.name": "StarRocks",
            "connection-url": f"jdbc:mysql://{self.clusters.source}/{self.views}?{options}",
            "driver": "com.mysql.jdbc.Driver",
            "dialect": "mysql",
            "adaptor": "org.apache.kylin.sdk.datasource.adaptor.MysqlAdaptor",
            "user": starrocks.user,
            "pass": starrocks.password,
        }
        settings = {f"kylin.source.jdbc.{key}": value for key, value in source.items()}
        with _writing:
            kylin.call("PUT", f"/projects/{self.name}/config", settings | NO_SPANNING_INDEX)

    def _call(self, method: str, path: str, body: Json, **options: Any) -> Any:
        with _writing:
            return self.clusters.kylin.call(method, path, {"project": self.name, **body}, **options)

    def _list(self, path: str, **parameters: Any) -> list[Json]:
        page = {"project": self.name, "page_size": 1000, **parameters}
        return list(self.clusters.kylin.call("GET", path, **page)["value"])

    # Tables

    def identity(self, table: str) -> str:
        """What Kylin calls a table of the database."""
        return f"{self.views}.{_name(table).upper()}"

    def source(self, table: str) -> str:
        return f"{self.name}.{_name(table)}"

    def _read_columns(self, table: str) -> list[str]:
        with self.clusters.starrocks.connect() as connection:
            result = query(connection, f"SELECT * FROM {self.source(table)} LIMIT 0")
        return [column.name.upper() for column in result.columns]

    def load_table(
        self,
        table: str,
        types: Mapping[str, str] | None = None,
        date_formats: Mapping[str, str] | None = None,
    ) -> None:
        """Gives Kylin the DATE columns in `date_formats` as the text or integers of `types`."""
        if self.identity(table) in self._loaded:
            return
        items = {name: f"`{name}`" for name in self._columns(table)}
        for name, java_format in (date_formats or {}).items():
            items[name.upper()] = _spelled(name, (types or {})[name], java_format)
        columns = ", ".join(f"{value} AS `{name}`" for name, value in items.items())
        view = f"SELECT {columns} FROM {self.source(table)}"
        self.execute(f"CREATE VIEW {self.identity(table)} AS {view}")
        body = {"tables": [self.identity(table)], "data_source_type": JDBC_SOURCE}
        if failed := self._call("POST", "/tables", body | {"need_sampling": False})["failed"]:
            raise ClusterError(f"Kylin cannot read {failed} from {self.clusters.source}")
        self._loaded.add(self.identity(table))

    # Models

    def _aliases(self, model: Model) -> dict[str, str]:
        """The model's tables by their aliases, the fact table first."""
        joined = {(join.alias or _name(join.table)).upper(): join.table for join in model.joins}
        return {_name(model.fact).upper(): model.fact, **joined}

    def _column(self, model: Model, name: str) -> str:
        """ALIAS.COLUMN. A name that no table has is a computed column."""
        aliases = self._aliases(model)
        owners = (alias for alias, table in aliases.items() if name.upper() in self._columns(table))
        return (name if "." in name else f"{next(owners, next(iter(aliases)))}.{name}").upper()

    def _paths(self, model: Model, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(self._column(model, name) for name in names))

    def _expression(self, model: Model, sql: str) -> str:
        """Qualifies the names of columns."""
        names = r"(?<![\w.'])[A-Za-z_][\w.]*(?![\w.(])"
        known = {name for table in self._aliases(model).values() for name in self._columns(table)}
        return re.sub(
            names,
            lambda m: self._column(model, m[0]) if _name(m[0]).upper() in known else m[0],
            sql,
        )

    def _measure(self, model: Model, text: str) -> Json:
        function, arguments, kind = re.split(r"\(|\) ?", text, maxsplit=2)
        if arguments == "*":
            name, parameters = "COUNT_ALL", [{"type": "constant", "value": "1"}]
        else:
            columns = self._paths(model, re.split(", *", arguments))
            name = "_".join([function, *columns]).replace(".", "_")
            parameters = [{"type": "column", "value": column} for column in columns]
        return {
            "name": name,
            "expression": function,
            "parameter_value": parameters,
            "return_type": kind,
        }

    def _definition(self, model: Model) -> Json:
        fact, *aliases = self._aliases(model)
        names = [*model.dimensions, *(name for index in model.indexes for name in index.dimensions)]
        measures = dict.fromkeys(["COUNT(*)", *model.measures])
        return {
            "alias": model.name,
            "fact_table": self.identity(model.fact),
            "management_type": "MODEL_BASED",
            "storage_type": CLASSIC_STORAGE,
            "filter_condition": self._expression(model, model.filter or ""),
            "join_tables": [
                {
                    "table": self.identity(join.table),
                    "alias": alias,
                    "flattenable": "flatten",
                    "join": {
                        "type": join.type,
                        "foreign_key": self._paths(model, join.on),
                        "primary_key": [f"{alias}.{key}".upper() for key in join.on.values()],
                    },
                }
                for alias, join in zip(aliases, model.joins, strict=True)
            ],
            "computed_columns": [
                {
                    "tableIdentity": self.identity(model.fact),
                    "tableAlias": fact,
                    "columnName": name.upper(),
                    "expression": self._expression(model, expression),
                    "datatype": "ANY",
                }
                for name, expression in model.computed.items()
            ],
            "simplified_dimensions": [
                {"column": path, "name": path.replace(".", "_"), "status": "DIMENSION"}
                for path in self._paths(model, names)
            ],
            "simplified_measures": [self._measure(model, text) for text in measures],
            "partition_desc": model.partition
            and {
                "partition_date_column": self._column(model, model.partition),
                "partition_date_format": model.partition_format,
            },
            "with_base_index": _is_base_index(model),
            "base_index_type": ["BASE_AGG_INDEX"] if _is_base_index(model) else [],
        }

    def _group(self, model: Model, index: Index) -> Json:
        """An aggregate group of just that index."""
        dimensions = self._paths(model, index.dimensions)
        measures = ["COUNT(*)", *(model.measures if index.measures is None else index.measures)]
        names = dict.fromkeys(self._measure(model, text)["name"] for text in measures)
        return {"dimensions": dimensions, "mandatory_dims": dimensions, "measures": list(names)}

    def _define(self, model: Model) -> None:
        for table in self._aliases(model).values():
            self.load_table(table)
        self._call("POST", "/models", self._definition(model))
        self._models[model.name] = model
        groups = [self._group(model, index) for index in model.indexes if not index.table]
        if groups and not _is_base_index(model):
            body = {"model": model.name, "aggregation_groups": groups}
            self._call("PUT", "/index_plans/agg_groups", body)
        for index in (index for index in model.indexes if index.table):
            (listed,) = self._list("/models", model_name=model.name, exact="true")
            table_index = {
                "model_id": listed["uuid"],
                "col_order": self._paths(model, index.dimensions),
                "load_data": False,
            }
            self._call("POST", "/index_plans/table_index", table_index, accept=INTERNAL_JSON)

    def define_models(self, models: Sequence[Model]) -> None:
        """Creates the models, and returns when their segments are built."""
        for model in models:
            self._define(model)
        self._wait([self._start(model, segment) for model in models for segment in model.segments])

    # Segments

    def _index_ids(self, model: Model, chosen: Sequence[int]) -> list[int]:
        """Kylin numbers the indexes itself, so they are told by their columns."""
        wanted = [set(self._paths(model, i.dimensions)) for i in model.indexes if i.id in chosen]
        listed = self.clusters.kylin.call("GET", f"/models/{model.name}/indexes", project=self.name)
        return [
            index["id"]
            for index in listed["indexes"]
            if {c["key"] for c in index["col_order"] if c["value"] == "column"} in wanted
        ]

    def _start(self, model: Model, segment: Segment) -> str:
        kylin = self.clusters.kylin
        body: Json = {}
        if segment.start and segment.end:
            body = {"start": kylin.milliseconds(segment.start)}
            body["end"] = kylin.milliseconds(segment.end)
        if segment.layouts is not None:
            body["partial_build"] = True
            body["batch_index_ids"] = self._index_ids(model, segment.layouts)
        (job,) = self._call("POST", f"/models/{model.name}/segments", body)["jobs"]
        return str(job["job_id"])

    def build_segment(self, model: str, segment: Segment) -> None:
        self._wait([self._start(self._models[model], segment)])

    def _segment_ids(self, model: str, containing: str | None) -> list[str]:
        """Of every segment, or of the one that contains a date."""
        at = int(self.clusters.kylin.milliseconds(containing)) if containing else None
        return [
            segment["id"]
            for segment in self._list(f"/models/{model}/segments")
            for bounds in [segment["segRange"]]
            if at is None or bounds["date_range_start"] <= at < bounds["date_range_end"]
        ]

    def rebuild_segments(self, model: str, kind: str, containing: str | None = None) -> None:
        """`kind` is REFRESH or MERGE."""
        body = {"type": kind, "ids": self._segment_ids(model, containing)}
        jobs = self._call("PUT", f"/models/{model}/segments", body)["jobs"]
        self._wait(job["job_id"] for job in jobs)

    def drop_segments(self, model: str, containing: str | None) -> None:
        ids = ",".join(self._segment_ids(model, containing))
        options: Json = {"project": self.name, "purge": "false", "force": "true", "ids": ids}
        self.clusters.kylin.call("DELETE", f"/models/{model}/segments", **options)

    def _wait(self, jobs: Iterable[str]) -> None:
        def has_finished(job: str) -> bool:
            status = self._list("/jobs", time_filter=4, key=job)[0]["job_status"]
            if status in ("ERROR", "DISCARDED", "STOPPED"):
                raise ClusterError(f"job {job} of project {self.name} is {status}")
            if status != "FINISHED":
                time.sleep(1)  # listing jobs is costly for Kylin
            return bool(status == "FINISHED")

        for job in jobs:
            wait_for(partial(has_finished, job), f"job {job}", BUILD_SECONDS)
