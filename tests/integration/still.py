"""A sandbox whose tables and models are made before turnout starts, and never change."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from engines.kylin_models import Model
from engines.kylin_server import KylinServer
from integration.clients import Route, assert_same_answer, query
from integration.sandbox import Sandbox
from integration.turnout import Settings, merge

# The first check serves throughout.
UNHURRIED = {
    "freshness": {"interval": "5m"},
    "kylin": {"catalog_refresh": "5m"},
}


class Still:
    """Statements name their tables as `{db}.table`, which both engines can read."""

    def __init__(self, box: Sandbox, kylin: KylinServer) -> None:
        self.box = box
        self.kylin = kylin
        self.name = box.name

    def define(self, *models: Model, project: str | None = None) -> None:
        self.box.settle()
        for model in models:
            joins = [replace(join, table=f"{self.name}.{join.table}") for join in model.joins]
            own = replace(model, fact=f"{self.name}.{model.fact}", joins=joins)
            self.kylin.define_model(own, project or self.name)

    @contextmanager
    def serve(self, changes: Settings | None = None) -> Iterator["Still"]:
        self.turnout = self.box.start_turnout(merge(UNHURRIED, changes or {}))
        with ExitStack() as stack:
            self.client = stack.enter_context(self.box.connect(self.turnout))
            self.direct = stack.enter_context(self.box.connect())
            yield self

    def route(self, sql: str) -> Route:
        """Runs the statement, and checks turnout's answer against StarRocks'."""
        return assert_same_answer(self.client, self.direct, sql.replace("{db}", self.name))

    def assert_on_kylin(self, sql: str, model: str | None = None) -> Route:
        route = self.route(sql)
        assert route.engine == "kylin", route
        assert model in (None, route.model), route
        return route

    def assert_missed(self, sql: str, reason: str) -> Route:
        route = self.route(sql)
        assert route.engine != "kylin", route
        assert route.reason == reason, route
        return route

    def kylin_is_wrong(self, sql: str, in_kylins_words: str | None = None) -> bool:
        """Whether the Kylin stand-in, asked directly, answers and gives other rows."""
        sql = sql.replace("{db}", self.name)
        reply = self.kylin.query((in_kylins_words or sql).replace("{db}", self.name), self.name)
        assert not reply["isException"], reply["exceptionMessage"]
        return Counter(map(tuple, reply["results"])) != Counter(query(self.direct, sql).text)
