"""A small star, and the two assertions that the freshness tests are made of."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import pytest

from engines.kylin_models import Index, Join, Model, yearly
from engines.kylin_server import KylinServer
from engines.mariadb import MariaDB
from integration.clients import Connection, Endpoint, Route
from integration.harness import (
    address,
    explain_route,
    last_route,
    query,
    wait_for,
    wait_until_routed,
)
from integration.sandbox import Sandbox
from integration.turnout import UNVERSIONED, Settings, merge

YEARLY = [None, *(f"{year}-01-01" for year in range(1995, 2000)), "2100-01-01"]
QUICK = {"freshness": {"interval": "200ms"}, "kylin": {"catalog_refresh": "200ms"}}

SALES = Model(
    "sales",
    "sales",
    [Index(["sold", "channel", "shop"])],
    ["SUM(amount)"],
    partition="sold",
    segments=yearly(1995, 1998),
)


def model(**changes: Any) -> Model:
    return dataclasses.replace(SALES, **changes)


def star(kind: str, dimensions: Sequence[str] = ("sold", "city"), **changes: Any) -> Model:
    join = Join("shops", {"shop": "shop_id"}, kind)
    return model(joins=[join], indexes=[Index(dimensions)], **changes)


def total(where: str = "", table: str = "sales") -> str:
    return f"SELECT SUM(amount) FROM {{db}}.{table}" + (f" WHERE {where}" if where else "")


def between(start: str, end: str) -> str:
    return f"sold >= DATE '{start}' AND sold < DATE '{end}'"


def in_year(year: int) -> str:
    return between(f"{year}-01-01", f"{year + 1}-01-01")


def by_city(kind: str, where: str = "") -> str:
    sql = f"SELECT city, SUM(amount) FROM {{db}}.sales {kind} JOIN {{db}}.shops ON shop = shop_id"
    return sql + (f" WHERE {where}" if where else "") + " GROUP BY city"


class Scene:
    """Tables `sales` (a row a month from 1995 to 1998; shop 3 is unknown) and `shops`."""

    def __init__(self, sandbox: Sandbox, kylin: KylinServer) -> None:
        self.box = sandbox
        self.kylin = kylin
        self.name = sandbox.name
        self.execute = sandbox.execute
        self.define = sandbox.define_model
        self.stack = ExitStack()
        self.execute(
            "CREATE TABLE sales (id INT, sold DATE, shop INT, channel VARCHAR(8), amount INT)"
        )
        self.execute(
            "INSERT INTO sales SELECT seq, DATE '1995-01-15' + INTERVAL seq MONTH, seq MOD 4, "
            "IF(seq MOD 3, 'web', 'store'), 100 + seq FROM seq_0_to_47"
        )
        self.execute("CREATE TABLE shops (shop_id INT, city VARCHAR(8))")
        self.execute("INSERT INTO shops VALUES (0, 'Oslo'), (1, 'Lima'), (2, 'Pune')")

    def partition(self, column: str = "sold", bounds: Sequence[object] = YEARLY) -> Self:
        self.box.partition_by("sales", column, bounds)
        self.box.partition_by("shops")
        return self

    def add_sale(self, sold: str | None, shop: int = 0, channel: str = "web") -> None:
        self.execute("INSERT INTO sales VALUES (99, %s, %s, %s, 7)", (sold, shop, channel))

    def raise_amounts(self, year: int) -> None:
        self.execute(f"UPDATE sales SET amount = amount + 1 WHERE {in_year(year)}")

    def start(
        self,
        changes: Settings | None = None,
        *,
        backend: Endpoint | None = None,
        catalog: str = "",
        **options: Any,
    ) -> None:
        """Starts turnout, in front of `backend` if given, with the tables seen in `catalog`."""
        settings = merge(QUICK, {"starrocks": {"frontends": [address(backend)]}} if backend else {})
        if catalog or isinstance(backend, MariaDB):
            settings = merge(settings, UNVERSIONED)
        if catalog:
            names = {"catalog": catalog, "database": self.name, "kylin_project": self.name}
            settings["databases"] = [names]
        self.database = f"{catalog}.{self.name}" if catalog else self.name
        self.turnout = self.box.start_turnout(merge(settings, changes or {}), **options)
        self.client = self.connect(self.turnout)
        self.direct = self.connect(backend)

    @contextmanager
    def down(self, crash: bool = False) -> Iterator[None]:
        """Stops turnout for the block, and starts it again on the same data folder."""
        (self.turnout.kill if crash else self.turnout.stop)()
        yield
        self.turnout.start().wait_for_kylin()
        self.client = self.connect(self.turnout)

    def connect(self, endpoint: Endpoint | None, user: str = "demo") -> Connection:
        return self.stack.enter_context(self.box.connect(endpoint, user, autocommit=True))

    def route(self, sql: str) -> Route:
        return explain_route(self.client, sql.format(db=self.database))

    def engine_of_right_answer(self, sql: str) -> str | None:
        rows = query(self.client, sql).rows
        route = last_route(self.client)
        assert Counter(rows) == Counter(query(self.direct, sql).rows), route
        return route.engine

    def assert_on_kylin(self, sql: str) -> None:
        """turnout comes to use Kylin for the query, and the answer is right."""
        sql = sql.format(db=self.database)
        wait_until_routed(self.client, sql)
        wait_for(lambda: self.engine_of_right_answer(sql) == "kylin", "Kylin")

    def assert_refused(self, sql: str, reason: str, *details: str) -> None:
        """turnout comes to keep the query from Kylin for this reason, and the answer is right."""
        route = Route()

        def refused() -> bool:
            route.update(self.route(sql))
            return route.reason == reason and all(text in str(route.detail) for text in details)

        try:
            wait_for(refused, "the route", 30)
        except TimeoutError:
            raise AssertionError(f"wanted {reason} {details} for {sql}, still {route}") from None
        assert self.engine_of_right_answer(sql.format(db=self.database)) == "starrocks"

    def kylin_is_wrong(self, sql: str) -> bool:
        """Whether the Kylin stand-in, asked directly, answers and gives other rows."""
        reply = self.kylin.query(sql.format(db=self.name), self.name)
        assert not reply["isException"], reply["exceptionMessage"]
        right = query(self.direct, sql.format(db=self.database)).text
        return sorted(map(tuple, reply["results"]), key=repr) != sorted(right, key=repr)

    def assert_saved(self, sql: str, reason: str, *details: str) -> None:
        """Kylin would give a wrong answer, and turnout gives the right one."""
        self.assert_refused(sql, reason, *details)
        assert self.kylin_is_wrong(sql)


@pytest.fixture(name="scene")
def scene_fixture(sandbox: Sandbox, bare_kylin: KylinServer) -> Iterator[Scene]:
    scene = Scene(sandbox, bare_kylin)
    with scene.stack:
        yield scene


@pytest.fixture(name="shared_scene", scope="module")
def shared_scene_fixture(module_sandbox: Sandbox, bare_kylin: KylinServer) -> Iterator[Scene]:
    """With the model SALES, for tests that change neither rows nor models."""
    scene = Scene(module_sandbox, bare_kylin)
    scene.partition().define(SALES)
    with scene.stack:
        yield scene
