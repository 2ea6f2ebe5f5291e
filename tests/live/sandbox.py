"""The sandbox of the integration tests, on the clusters that the environment names."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from engines.kylin_models import Model, Segment
from integration.clients import Connection, Endpoint, connect
from integration.turnout import Settings, Turnout, default_settings, merge
from live.clusters import Clusters
from live.project import Project


def live_settings(project: Project) -> Settings:
    """For a turnout in front of the project's clusters, with its database alone on Kylin."""
    starrocks, kylin = project.clusters.starrocks, project.clusters.kylin
    names = {"kylin_project": project.name, "kylin_database": project.views}
    changes = {
        "starrocks": {"user": starrocks.user},
        "kylin": {"timeout": "100s"},  # Spark starts with the first query
        "databases": [{"database": project.name, **names}],
        "admin": {"admins": None, "viewers": None},
    }
    return merge(default_settings(starrocks, kylin), changes)


class LiveSandbox:
    """Has those methods of `Sandbox` that need no control over an engine."""

    has_partitions = False

    def __init__(self, clusters: Clusters, start: Callable[[Settings], Turnout]) -> None:
        """`start` takes whole settings."""
        self.name = f"turnout_test_{secrets.token_hex(4)}"
        self._project = Project(clusters, self.name)
        self._starrocks = clusters.starrocks
        self._start = start
        with ExitStack() as undo:
            self._project.create(undo)
            self._undo = undo.pop_all()

    def close(self) -> None:
        self._undo.close()

    def execute(self, sql: str, args: Any = None) -> list[Any]:
        """StarRocks' DATETIME always has microseconds, and takes no precision."""
        return self._project.execute(sql.replace("DATETIME(6)", "DATETIME"), args, self.name)

    def partition_by(self, *_: object) -> None:
        """A real table has versions as it is."""

    def settle(self) -> None:
        time.sleep(1)

    def load_table(
        self, table: str, types: Mapping[str, str], date_formats: Mapping[str, str]
    ) -> None:
        self._project.load_table(table, types, date_formats)

    def define_models(self, models: Sequence[Model]) -> None:
        self.settle()
        self._project.define_models(models)

    def build_segment(self, model: str, segment: Segment) -> None:
        self.settle()
        self._project.build_segment(model, segment)

    def refresh_segments(
        self, model: str, containing: str | None = None, *, settle: bool = True
    ) -> None:
        if settle:
            self.settle()
        self._project.rebuild_segments(model, "REFRESH", containing)

    def merge_segments(self, model: str) -> None:
        self._project.rebuild_segments(model, "MERGE")

    def drop_segments(self, model: str, containing: str | None = None) -> None:
        self._project.drop_segments(model, containing)

    def start_turnout(self, changes: Settings | None = None) -> Turnout:
        turnout = self._start(merge(live_settings(self._project), changes or {}))
        self._undo.callback(turnout.stop)
        return turnout

    def connect_as_owner(self) -> Connection:
        return self.connect()

    def connect(self, endpoint: Endpoint | None = None) -> Connection:
        starrocks = self._starrocks
        return connect(endpoint or starrocks, starrocks.user, starrocks.password, self.name)
